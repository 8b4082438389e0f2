package bqsync

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	"cloud.google.com/go/bigquery"

	"github.com/kindsync/kindsync/internal/bqsync/runstate"
	"github.com/kindsync/kindsync/internal/bqsync/schema"
	"github.com/kindsync/kindsync/internal/bqsync/warehouse"
	"github.com/kindsync/kindsync/internal/problem"
)

// listedColumns bounds the lists of changed columns in a run's record.
const listedColumns = 1000

// prepare makes the last checks, readies the table, and commits the run to its jobs.
func (s *Service) prepare(ctx context.Context, run *runstate.Run, target *bigquery.TableMetadata) error {
	if err := checkMaxReads(run, 0); err != nil {
		return err
	}
	staged, columns, err := s.stagedTables(ctx, run)
	if err != nil {
		return err
	}
	scope, err := deletionScope(run)
	if err != nil {
		return err
	}
	merge := warehouse.Merge{
		Target:      warehouse.Table{Ref: run.Request.Table},
		Staged:      staged,
		Scope:       scope,
		KeepDeleted: run.Work.Settings.KeepsDeleted(),
		ReadTime:    run.ReadTime,
	}
	before := new(schema.Schema).Table() // system columns are no news
	if target == nil {
		err = s.prepareNew(ctx, run, &merge, columns)
	} else {
		before = target.Schema
		err = s.prepareExisting(ctx, run, &merge, columns, target)
	}
	if err != nil {
		return err
	}
	added, widened := warehouse.Differences(before, columns.Table())
	run.Changes.AddedColumns, run.Changes.WidenedColumns = added[:min(len(added), listedColumns)], widened[:min(len(widened), listedColumns)]
	run.Enter(runstate.Publish)
	return s.backends.State.Commit(ctx, run)
}

// stillCurrent keeps a worker that stalled from touching a table that later runs have moved on.
func (s *Service) stillCurrent(ctx context.Context, run *runstate.Run) error {
	stored, err := s.backends.State.Run(ctx, run.ID)
	if err == nil && stored.Step != run.Step {
		return runstate.ErrOvertaken
	}
	return err
}

func (s *Service) prepareNew(ctx context.Context, run *runstate.Run, merge *warehouse.Merge, columns *schema.Schema) error {
	target, err := newTarget(run.Source, run.Work.Settings, columns)
	if err != nil {
		return err
	}
	if err := s.stillCurrent(ctx, run); err != nil {
		return err
	}
	created, err := s.backends.Warehouse.Create(ctx, run.Request.Table, target)
	if err == nil && !created {
		err = fmt.Errorf("table %s appeared meanwhile", run.Request.Table) // the next attempt looks at whose it is
	}
	merge.Target.Columns = target.Schema
	run.Work.Jobs = []warehouse.Job{merge.Job()}
	return err
}

func (s *Service) prepareExisting(ctx context.Context, run *runstate.Run, merge *warehouse.Merge, columns *schema.Schema, target *bigquery.TableMetadata) error {
	merge.Target.Columns = target.Schema
	if err := s.countDeletes(ctx, run, *merge, target); err != nil {
		return err
	}
	wanted := withDeletedColumn(columns.Onto(target.Schema), run.Work.Settings)
	alteration := warehouse.Alteration{Owner: run.Source.ID(), Clustering: clusteringFor(run, columns, wanted, target)}
	if warehouse.OnlyAdds(target.Schema, wanted) {
		merge.Target.Columns, alteration.Columns = wanted, wanted
		run.Work.Jobs = []warehouse.Job{merge.Job()}
	} else if err := s.prepareSwap(ctx, run, *merge, wanted, target, &alteration); err != nil {
		return err
	}
	if alteration.IsNeeded(target) {
		// The table was read before this check, so its ETag covers the time after it.
		if err := s.stillCurrent(ctx, run); err != nil {
			return err
		}
		return s.backends.Warehouse.Alter(ctx, run.Request.Table, target, alteration)
	}
	return nil
}

// countDeletes enforces maxDeletes. It also counts for deletes=keep, which BigQuery reports as updates.
func (s *Service) countDeletes(ctx context.Context, run *runstate.Run, merge warehouse.Merge, target *bigquery.TableMetadata) error {
	if run.Request.MaxDeletes == nil && !merge.KeepDeleted || warehouse.Column(target.Schema, schema.ColKey) == nil {
		return nil
	}
	result, err := s.runJob(ctx, run, lastRound(run).Table, "deletes", merge.CountDeletes())
	if err != nil {
		return err
	}
	for count, err := range warehouse.Rows[warehouse.Count](ctx, s.backends.Warehouse, result.JobID, 0, 1) {
		if merge.KeepDeleted {
			run.Work.KeptDeletes = count.N
		}
		return cmp.Or(err, checkMaxDeletes(run, count.N))
	}
	return fmt.Errorf("job %s gave no count", result.ID)
}

// clusteringFor returns the clustering that the table should change to, or nil to leave it.
func clusteringFor(run *runstate.Run, columns *schema.Schema, wanted bigquery.Schema, target *bigquery.TableMetadata) []string {
	clustering := warehouse.ClusteringOf(target)
	if l, err := layoutOf(runstate.Settings{ClusterBy: run.Work.Settings.ClusterBy}, columns); err != nil {
		run.Warn("clusterBy no longer applies: " + err.Error() + ".")
	} else if l.clustering != nil {
		return l.clustering
	}
	// A column that has widened to FLOAT cannot be clustered by.
	clustering = slices.DeleteFunc(slices.Clone(clustering), func(name string) bool {
		now, was := warehouse.Column(wanted, name), warehouse.Column(target.Schema, name)
		return now == nil || now.Repeated || now.Type != was.Type && !slices.Contains(clusterable, now.Type)
	})
	if len(clustering) == 0 && warehouse.Column(target.Schema, schema.ColKey) != nil && (target.Clustering != nil || target.NumRows == 0) {
		return []string{schema.ColKey}
	}
	return clustering
}

// prepareSwap is for a change of type, which BigQuery cannot make in place. The
// run fills and merges a new table in staging, then copies that over the old
// one, which keeps the old one's grants and is atomic for readers.
func (s *Service) prepareSwap(ctx context.Context, run *runstate.Run, merge warehouse.Merge, wanted bigquery.Schema, target *bigquery.TableMetadata, alteration *warehouse.Alteration) error {
	ref, old := run.Request.Table, merge.Target
	guarded, err := s.backends.Warehouse.HasRowAccessPolicies(ctx, ref)
	if err != nil {
		return err
	}
	if guarded {
		return problem.New(problem.Conflict,
			fmt.Sprintf("a column of %s has to change type, and replacing the table's contents would drop its row access policies", ref),
			"Take away readers' access, drop the row access policies, run again, then create the policies and restore access.")
	}
	if !warehouse.KeepsValues(target.Schema, wanted) {
		if run.Mode != runstate.Full || merge.KeepDeleted {
			return problem.New(problem.Conflict, fmt.Sprintf("a column of %s has to change type, and not every row can be read again", ref),
				"Run with mode=full and without deletes=keep, or sync into a new table.")
		}
	}
	if by := target.TimePartitioning; by != nil && by.Field != "" {
		if f := warehouse.Column(wanted, by.Field); f == nil || f.Repeated || f.Type != warehouse.Column(target.Schema, by.Field).Type {
			return problem.New(problem.Conflict, fmt.Sprintf("%s is partitioned by %s, which would no longer be a TIMESTAMP", ref, by.Field),
				"Drop the table and run again with reset=partitionBy.")
		}
	}
	// The copy needs both tables clustered alike, so only columns that the old one has can be used yet.
	if slices.ContainsFunc(alteration.Clustering, func(name string) bool { return warehouse.Column(target.Schema, name) == nil }) {
		alteration.Clustering = []string{schema.ColKey}
	}
	merge.Target = warehouse.Table{Ref: ref.Staging(stagingName(run)), Columns: wanted}
	// It has no expiry, lest the copy pass that on.
	replacement := &bigquery.TableMetadata{
		Schema: wanted, Description: target.Description, Labels: target.Labels,
		TimePartitioning: target.TimePartitioning, RangePartitioning: target.RangePartitioning,
	}
	if len(alteration.Clustering) > 0 {
		replacement.Clustering = &bigquery.Clustering{Fields: alteration.Clustering}
	}
	run.Work.Jobs = []warehouse.Job{warehouse.Refill(old, merge.Target), merge.Job(), {From: merge.Target.Ref, To: ref}}
	run.Work.MergeJob = 1
	_, err = s.backends.Warehouse.Create(ctx, merge.Target.Ref, replacement)
	return err
}

// publish runs the stored jobs. Whoever takes over submits the same IDs, so each happens once.
func (s *Service) publish(ctx context.Context, run *runstate.Run) error {
	for i, job := range run.Work.Jobs {
		result, err := s.runJob(ctx, run, strings.TrimSuffix(stagingPrefix(run), "_"), fmt.Sprint("publish", i+1), job)
		if err != nil {
			return err
		}
		if kept := run.Work.KeptDeletes; i == run.Work.MergeJob {
			run.Changes.Inserted, run.Changes.Updated, run.Changes.Deleted = result.Inserted, result.Updated-kept, result.Deleted+kept
		}
	}
	// Every worker that gets here has seen the same jobs succeed, so there is no need to commit before cleaning up.
	conclude(run, runstate.Done, nil)
	return nil
}
