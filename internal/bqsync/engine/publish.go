package engine

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/kindsync/kindsync/internal/bqsync/plan"
	"github.com/kindsync/kindsync/internal/bqsync/publish"
	"github.com/kindsync/kindsync/internal/bqsync/runstate"
	"github.com/kindsync/kindsync/internal/bqsync/table"
	"github.com/kindsync/kindsync/internal/bqsync/warehouse"
	"github.com/kindsync/kindsync/internal/plural"
)

// prepare readies the table, and stores the jobs that will publish the run. From then on the run cannot be cancelled.
func (e *Engine) prepare(ctx context.Context, run *runstate.Run, d *publish.Destination) error {
	if err := checkMaxReads(run, 0, true); err != nil {
		return err
	}
	if err := e.recountVersions(ctx, run, d); err != nil {
		return err
	}
	staged, err := e.staged(ctx, run)
	if err != nil {
		return err
	}
	rules, err := run.Plan.Settings.Rules()
	if err != nil {
		return err
	}
	out, err := d.Prepare(ctx, run.Plan, staged)
	billQueries(run, d)
	if _, run.Work.HitDeleteLimit = errors.AsType[publish.DeleteLimitError](err); err != nil {
		return err
	}

	publishing := *run
	publishing.Work.Jobs, publishing.Work.MergeJob, publishing.Work.MarkedDeleted = out.Jobs, out.MergeJob, out.Removals.Marked
	publishing.Changes.WidenedColumns, publishing.Changes.Discarded = out.Widened, out.Removals.Harmed+run.Work.HarmedVersions
	if len(out.Added) > 0 { // otherwise an earlier round may have added them
		publishing.Changes.AddedColumns = out.Added
	}
	publishing.Counts.Report.Matches = run.Counts.Report.Matches.With(rules.MatchesIn(staged.Columns))
	publishing.Warn(out.Warnings...)
	publishing.Enter(runstate.Publish)
	return e.commitUnlessOvertaken(ctx, run, &publishing)
}

// staged returns what the run has ready to publish.
func (e *Engine) staged(ctx context.Context, run *runstate.Run) (publish.Staged, error) {
	tables, columns, err := e.stagedTables(ctx, run)
	subject := strings.TrimSuffix(stagingPrefix(run), "_")
	if len(run.Work.Staging) > 0 {
		subject = lastStaging(run).Name
	}
	return publish.Staged{
		Tables: tables, Columns: columns, ReadTime: run.ReadTime, Spare: run.Request.Table.Staging(stagingName(run)),
		Keys: stagedKeys(run), HasSurplus: run.Counts.Surplus > 0, HasDeletes: run.Counts.StagedKeys > run.Counts.EntitiesRead,
		JobName: jobName(run, subject, "views"), HarmedVersions: run.Work.HarmedVersions,
		StillWanted: func(ctx context.Context) error { return e.stillCurrent(ctx, run) },
		Note: func(ctx context.Context, change func(*table.Views)) error {
			return e.State.Note(ctx, run, func(t *table.Table) { change(&t.Views) })
		},
	}, err
}

// stagedKeys returns a filter that matches every key that the run has staged, or the zero filter if some keys may be unknown.
func stagedKeys(run *runstate.Run) warehouse.KeyFilter {
	keys, listed := run.Counts.Listed, int64(0)
	for _, list := range []*runstate.KeyQuery{run.Work.Chosen, run.Work.Rereads} {
		if list != nil {
			listed += list.Count
		}
	}
	if run.Plan.DeletesUnread() || keys.Added != listed {
		return warehouse.KeyFilter{}
	}
	if run.Plan.Choice == plan.OneKey {
		keys.Add(warehouse.FilterOf(run.Plan.Keys.Start))
	}
	return keys
}

// stillCurrent keeps a worker that stalled from touching a table that later runs may have changed.
func (e *Engine) stillCurrent(ctx context.Context, run *runstate.Run) error {
	stored, err := e.State.Run(ctx, run.ID)
	if err == nil && stored.Step != run.Step {
		return runstate.ErrOvertaken
	}
	return err
}

// publish runs the stored jobs. Whoever takes over submits the same IDs, so each happens once.
func (e *Engine) publish(ctx context.Context, run *runstate.Run) error {
	for i, job := range run.Work.Jobs {
		// The job's outcome may be known only to another worker, so no failure here may end the run.
		if err := ignoreProblem(ctx, publish.CarryPolicies(ctx, e.Warehouse, job)); err != nil {
			return err
		}
		result, err := e.runJob(ctx, run, jobName(run, strings.TrimSuffix(stagingPrefix(run), "_"), fmt.Sprint("publish", i+1)), job)
		if err != nil {
			return err
		}
		run.Work.JobsEnded = result.Ended
		switch marked, changes := run.Work.MarkedDeleted, &run.Changes; {
		case i == run.Work.MergeJob:
			run.Work.Merged = result.JobID
			changes.Inserted, changes.Updated, changes.Deleted = result.Inserted, result.Updated-marked, changes.Deleted+result.Deleted+marked
		case job.Role == warehouse.Purges:
			changes.Deleted = result.Deleted - result.Inserted
			run.Warn(fmt.Sprintf("The run removed %s that repeated a key or had none. Something other than Kindsync has written to the table.", plural.Of(changes.Deleted, "row")))
		case job.Role == warehouse.Rescues && result.Updated > 0:
			run.Warn(fmt.Sprintf("%s an integer that a FLOAT column would round, so it is in __overflow__.", plural.Phrase(result.Updated, "kept row has", "kept rows have")))
		}
	}
	// Every worker that gets here has seen the same jobs succeed, so there is no need to commit before cleaning up.
	run.Conclude(runstate.Done, nil)
	return nil
}
