package warehouse

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"cloud.google.com/go/bigquery"

	"github.com/kindsync/kindsync/internal/bqsync/rowenc"
	"github.com/kindsync/kindsync/internal/bqsync/schema"
	"github.com/kindsync/kindsync/internal/bqsync/sqltext"
)

// This file writes the SQL of change logs. A log gets a row each time that an event causes an entity to be read: the entity's state, or a
// delete marker. Of all the rows that the logs and the table have for a key, the one with the latest __timestamp__ is current.

// The operations that a log has besides rowenc.OpRow and rowenc.OpDelete. Such rows stay for a while, to hide any older row that arrives
// late.
const (
	opSettled = 4 // a delete that has been applied to the table
	opErased  = 5 // hides the older rows of an erased key; its __key__ holds only that key's digest
)

// Logs are a table's change logs.
type Logs struct {
	Tables []Mapped // the last takes new rows
	// Floor is the read time of the last rewrite. Log rows that were read at or before it are void, which means that they are ignored.
	Floor time.Time

	onlyMarkers func(log Mapped) bool // if set, chooses the logs whose entity rows are left out
}

func (l Logs) last() Table { return l.Tables[len(l.Tables)-1].Table }

func timestampSQL(t time.Time) string { return fmt.Sprintf("TIMESTAMP_MICROS(%d)", t.UnixMicro()) }

func keyDigest(key string) string { return "TO_HEX(SHA256(" + key + "))" }

// keyColumns say which entity a row is about, and when it was read.
var keyColumns = bigquery.Schema{
	{Name: schema.ColNamespace, Type: bigquery.StringFieldType},
	{Name: schema.ColKey, Type: bigquery.StringFieldType},
	{Name: schema.ColTimestamp, Type: bigquery.TimestampFieldType},
}

// rows selects the log rows that are not void, with the given columns and __op__.
func (l Logs) rows(columns bigquery.Schema) string {
	selects := make([]string, len(l.Tables))
	for i, log := range l.Tables {
		selects[i] = fmt.Sprintf("SELECT %s, _s.__op__ FROM %s AS _s WHERE _s.__timestamp__ > %s", log.as("_s", columns), sqltext.Table(log.Ref), timestampSQL(l.Floor))
		if l.onlyMarkers != nil && l.onlyMarkers(log) {
			selects[i] += fmt.Sprintf(" AND _s.__op__ != %d", rowenc.OpRow)
		}
	}
	return fmt.Sprintf("SELECT * FROM (%s) WHERE TRUE QUALIFY IFNULL(__timestamp__ > MAX(IF(__op__ = %d, __timestamp__, NULL)) "+
		"OVER (PARTITION BY __namespace__, IF(__op__ = %[2]d, __key__, %s)), TRUE)", strings.Join(selects, "\nUNION ALL "), opErased, keyDigest("__key__"))
}

// LiveView returns the query that combines the logs with their table. Its subqueries select only key columns, because a property named _t
// would shadow the table's alias.
func (l Logs) LiveView(table Mapped, columns bigquery.Schema) string {
	exists := "TRUE"
	if table.keepsDeleted() {
		exists = "_t.__deleted__ IS NULL"
	}
	// On equal timestamps a delete wins. That hides a row that was marked as kept before the view knew of __deleted__.
	return fmt.Sprintf(`SELECT %s FROM %s AS _t
WHERE %s AND NOT EXISTS(SELECT 1 FROM (%s) AS _s WHERE %s AND
  IFNULL(_s.__timestamp__ > _t.__timestamp__ OR _s.__timestamp__ = _t.__timestamp__ AND _s.__op__ != %[7]d, TRUE))
UNION ALL SELECT _s.* EXCEPT (__op__) FROM (
  SELECT * FROM (%[6]s) WHERE TRUE QUALIFY ROW_NUMBER() OVER (PARTITION BY __namespace__, __key__ ORDER BY __timestamp__ DESC) = 1) AS _s
WHERE _s.__op__ = %[7]d AND NOT EXISTS(
  SELECT 1 FROM (SELECT __namespace__, __key__, __timestamp__ FROM %[2]s) AS _t WHERE %[5]s AND _t.__timestamp__ >= _s.__timestamp__)`,
		table.as("_t", columns), sqltext.Table(table.Ref), exists, l.rows(keyColumns), sameKey, l.rows(columns), rowenc.OpRow)
}

// unmerged selects the keys of the log rows that were read by readTime, and that no run has applied to the table.
func (l Logs) unmerged(scope Scope, readTime time.Time) (selects []string) {
	for _, log := range l.Tables {
		selects = append(selects, fmt.Sprintf(
			"SELECT _t.__namespace__, _t.__key__, _t.__order__ FROM %s AS _t WHERE _t.__op__ < %d AND _t.__timestamp__ > %s AND _t.__timestamp__ <= %s AND %s",
			sqltext.Table(log.Ref), opSettled, timestampSQL(l.Floor), timestampSQL(readTime), scope.condition()))
	}
	return selects
}

func (m Merge) stagedKeys() string {
	return m.latest(append(slices.Clip(keyColumns), &bigquery.FieldSchema{Name: schema.ColOrder, Type: bigquery.BytesFieldType}))
}

// MarkDeletes returns a statement that writes a merge's deletes to the log. It must run before the MERGE, because an older log row would
// show in the live view once the table's row was gone. table is the zero Table if there is none yet.
func (l Logs) MarkDeletes(m Merge, table Table) Job {
	gone := fmt.Sprintf("SELECT _s.__namespace__, _s.__key__, _s.__order__, _s.__timestamp__ FROM (%s) AS _s WHERE _s.__op__ = %d", m.stagedKeys(), rowenc.OpDelete)
	if m.Scope != nil {
		known := l.unmerged(*m.Scope, m.ReadTime)
		if Column(table.Columns, schema.ColOrder) != nil {
			known = append(known, fmt.Sprintf("SELECT _t.__namespace__, _t.__key__, _t.__order__ FROM %s AS _t WHERE NOT %s AND %s AND %s",
				sqltext.Table(table.Ref), isKeyless, RowSet{Table: table, NotKept: true}.condition(), m.Scope.condition()))
		}
		gone += fmt.Sprintf("\nUNION ALL SELECT DISTINCT _t.__namespace__, _t.__key__, _t.__order__, %s FROM (%s) AS _t LEFT JOIN (%s) AS _s ON %s WHERE _s.__key__ IS NULL",
			timestampSQL(m.ReadTime), strings.Join(known, "\nUNION ALL "), m.stagedKeys(), sameKey)
	}
	return Job{Parameters: m.parameters(), SQL: fmt.Sprintf(
		"INSERT INTO %s (__namespace__, __key__, __order__, __timestamp__, __op__) SELECT *, %d FROM (%s)", sqltext.Table(l.last().Ref), rowenc.OpDelete, gone)}
}

// Trim returns one statement for each log, to be run in order, that removes the rows that a merge has applied to the table. If nothing was
// staged, it removes only void rows. It also removes settled deletes that were read before expired.
//
// The row of a key that was not staged stays until a flush. It may have arrived after MarkDeletes, so nothing else would hide an older row.
func (l Logs) Trim(m Merge, expired time.Time) (jobs []Job) {
	for i, log := range l.Tables {
		void := "_t.__timestamp__ <= " + timestampSQL(l.Floor)
		if i == len(l.Tables)-1 { // the other logs were trimmed first, so they have no row left that these deletes hide
			void = fmt.Sprintf("(%s OR _t.__op__ >= %d AND _t.__timestamp__ < %s)", void, opSettled, timestampSQL(expired))
		}
		if len(m.Staged) == 0 {
			jobs = append(jobs, Job{SQL: fmt.Sprintf("DELETE FROM %s AS _t WHERE %s", sqltext.Table(log.Ref), void)})
			continue
		}
		readAs := func(op int, covered string) string {
			return fmt.Sprintf("%s AND _t.__timestamp__ <= %s AND _t.__op__ = %d", covered, timestampSQL(m.ReadTime), op)
		}
		clauses := func(when, removed, covered string) string {
			return fmt.Sprintf("\n%s AND (%s) THEN DELETE\n%[1]s AND %[3]s THEN UPDATE SET __op__ = %d", when, removed, readAs(rowenc.OpDelete, covered), opSettled)
		}
		merged, inScope := fmt.Sprintf("_s.__op__ != %d", rowenc.OpNeedsColumns), "FALSE"
		if m.Scope != nil {
			inScope = m.Scope.condition()
		}
		jobs = append(jobs, Job{Parameters: m.parameters(), SQL: fmt.Sprintf("MERGE %s AS _t\nUSING (%s) AS _s\nON %s", sqltext.Table(log.Ref), m.latest(keyColumns), sameKey) +
			clauses("WHEN MATCHED", void+" OR "+readAs(rowenc.OpRow, merged), merged) + clauses("WHEN NOT MATCHED BY SOURCE", void, inScope)})
	}
	return jobs
}
