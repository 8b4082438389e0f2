package bigquery

import (
	"context"
	"fmt"
	"net/http"
	"time"

	bq "google.golang.org/api/bigquery/v2"
)

const maxPartitionsPerJob = 4000

// changes are what a DML statement would do to its target, held in a relation of their own.
type changes struct {
	relation string
	schema   *bq.TableSchema
	counts   bq.DmlStatistics
}

func (c *changes) onlyInserts() bool { return c.counts.UpdatedRowCount+c.counts.DeletedRowCount == 0 }

func (s *Server) computeChanges(ctx context.Context, p *plan) (*changes, error) {
	if p.Ambiguous != "" && p.tables[p.target].rows > 0 {
		n, err := p.tx.numbers(ctx, 1, "SELECT count(*) FROM ("+p.Ambiguous+")")
		if err != nil {
			return nil, err
		}
		if n[0] > 0 {
			return nil, errInvalidQuery("UPDATE/MERGE must match at most one source row for each target row")
		}
	}
	c := &changes{relation: s.unique("changes"), schema: p.tables[p.target].version.schema}
	if err := p.tx.createAs(ctx, c.relation, p.SQL); err != nil {
		return nil, err
	}
	n, err := p.tx.numbers(ctx, 3,
		"SELECT count(*) FILTER (verb = 'I'), count(*) FILTER (verb = 'U'), count(DISTINCT rid) FILTER (verb = 'D') FROM "+c.relation)
	if err != nil {
		return nil, err
	}
	c.counts = bq.DmlStatistics{InsertedRowCount: n[0], UpdatedRowCount: n[1], DeletedRowCount: n[2]}
	return c, nil
}

// planEarly computes a job's changes from the tables as they are when the job starts,
// for the ConcurrentInserts fault. It returns nil for anything but DML.
func (s *Server) planEarly(ctx context.Context, j *job) (*changes, error) {
	p, err := s.prepare(j)
	if err != nil || !p.isDML() {
		return nil, err
	}
	if err := s.begin(p); err != nil {
		return nil, err
	}
	defer p.tx.end()
	c, err := s.computeChanges(ctx, p)
	if err != nil {
		return nil, err
	}
	return c, p.tx.commit()
}

// runDML changes the rows of its snapshot. Rows that were appended since are left as they are.
func (s *Server) runDML(ctx context.Context, p *plan, early *changes, stats *bq.JobStatistics2) error {
	target := p.tables[p.target]
	t := target.table
	counts, sizes, err := s.applyChanges(ctx, p, early)

	t.locks.store.Lock()
	defer t.locks.store.Unlock()
	if found, _, _ := s.lookUp(t.id); found != t || t.replacements != target.seen.replacements {
		return errOvertaken // checked before err, which the replacement may have caused
	}
	if err != nil {
		return err
	}
	if err := p.tx.commit(); err != nil {
		return err
	}
	stats.DmlStats, stats.NumDmlAffectedRows = counts, affectedRows(counts)
	stats.ForceSendFields = append(stats.ForceSendFields, "NumDmlAffectedRows")
	s.mu.Lock()
	t.updates = append(t.updates, time.Now()) // DML counts toward the limit on metadata updates, but is never refused by it
	s.revise(t, *t.meta)
	s.mu.Unlock()
	switch {
	case sizes == nil:
	case t.loads == target.seen.loads:
		s.setSizes(t, sizes)
	default:
		t.columnBytes = nil
	}
	return s.measure(t)
}

func affectedRows(counts *bq.DmlStatistics) int64 {
	return counts.InsertedRowCount + counts.UpdatedRowCount + counts.DeletedRowCount
}

// applyChanges does the slow part of DML, in its transaction and without any table's store lock.
// It returns the target's new sizes, or nil if no row changes.
func (s *Server) applyChanges(ctx context.Context, p *plan, early *changes) (counts *bq.DmlStatistics, sizes []int64, err error) {
	target, c := p.tables[p.target], early
	// Early changes that touch existing rows may conflict, and BigQuery would run the statement again.
	if c == nil || !c.onlyInserts() || c.schema != target.version.schema {
		if c, err = s.computeChanges(ctx, p); err != nil {
			return nil, nil, err
		}
	}
	s.mu.Lock()
	buffered := time.Since(target.table.insertedAt) < s.faults.StreamingBuffer
	s.mu.Unlock()
	if buffered && !c.onlyInserts() {
		return nil, nil, errInvalidQuery("UPDATE or DELETE statement over table %s would affect rows in the streaming buffer, which is not supported", target.table.id)
	}
	added := "SELECT * EXCLUDE (rid, verb) FROM " + c.relation + " WHERE verb != 'D'"
	removed := "FROM " + target.Relation + " WHERE rowid IN (SELECT rid FROM " + c.relation + ")"
	if err := p.tx.checkPartitionCount(ctx, target.meta, added+" UNION ALL SELECT * "+removed); err != nil {
		return nil, nil, err
	}
	var statements []string
	if !c.onlyInserts() {
		statements = append(statements, "DELETE "+removed)
	}
	if c.counts.InsertedRowCount+c.counts.UpdatedRowCount > 0 {
		statements = append(statements, "INSERT INTO "+target.Relation+" "+added)
	}
	if c != early {
		statements = append(statements, "DROP TABLE "+c.relation)
	}
	for _, statement := range statements {
		if err := p.tx.exec(ctx, statement); err != nil {
			return nil, nil, err
		}
	}
	if affectedRows(&c.counts) > 0 {
		sizes, err = p.tx.sizesOf(ctx, target.Fields, target.Relation)
	}
	return &c.counts, sizes, err
}

// checkPartitionCount refuses a job whose rows, given as a query, lie in too many partitions.
func (s session) checkPartitionCount(ctx context.Context, meta *bq.Table, rows string) error {
	if partitioningOf(meta).column == "" {
		return nil
	}
	// Times outside these years share one partition.
	n, err := s.numbers(ctx, 1, fmt.Sprintf(
		"SELECT count(DISTINCT %s) FROM (%s) WHERE year(%[1]s) BETWEEN 1960 AND 2159", partitionOf(meta), rows))
	if err == nil && n[0] > maxPartitionsPerJob {
		return apiError(http.StatusBadRequest, "resourcesExceeded", "Too many partitions produced by query, allowed %d, query produces at least %d partitions", maxPartitionsPerJob, n[0])
	}
	return err
}
