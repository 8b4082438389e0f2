package engine

import (
	"context"
	"log/slog"
	"time"

	"cloud.google.com/go/bigquery"

	"github.com/kindsync/kindsync/internal/bqsync/runstate"
	"github.com/kindsync/kindsync/internal/bqsync/schema"
	"github.com/kindsync/kindsync/internal/bqsync/table"
	"github.com/kindsync/kindsync/internal/logging"
	"github.com/kindsync/kindsync/internal/parallel"
	"github.com/kindsync/kindsync/internal/problem"
)

// finish cleans up, ends the run and frees its table. It drops the staging tables
// first, so that a stalled worker has nothing left to publish.
func (e *Engine) finish(ctx context.Context, run *runstate.Run) error {
	noteViews, err := e.keepViews(ctx, run)
	if err != nil {
		return err
	}
	var metadata *bigquery.TableMetadata
	var columns *schema.Schema
	var unfinished runstate.Counts
	steps := []func() error{
		func() error { return e.dropStaging(ctx, run) },
		func() (err error) { _, unfinished, err = e.rangesOf(ctx, run); return err },
	}
	if run.Outcome == runstate.Done && run.Plan.Publishes && !run.IsParent() {
		steps = append(steps,
			func() error { return e.State.DeleteFlushedKeys(ctx, run) },
			func() (err error) {
				metadata, err = e.Warehouse.Find(ctx, run.Request.Table)
				return ignoreProblem(ctx, err)
			},
			func() error {
				_, staged, err := e.stagedTables(ctx, run)
				if staged != nil {
					columns = staged.Published()
				}
				return ignoreProblem(ctx, err) // the column map can be recovered from the columns' descriptions
			})
	}
	if err := parallel.Do(steps...); err != nil {
		return err
	}
	run.Counts.Add(unfinished)
	note := noteEnd(run, metadata, columns)
	// Alerts watch for this line, so it is better written twice than not at all.
	logEnd(ctx, run)
	if run.IsParent() {
		err = e.State.FinishParent(ctx, run, func(d *table.Dataset) {
			if run.Outcome == runstate.Done && run.Plan.Publishes {
				d.Succeed(run.Request.Change(), run.Source.Database)
			}
		})
	} else {
		err = e.State.Finish(ctx, run, columns, func(t *table.Table) {
			if note(t); noteViews != nil {
				noteViews(t)
			}
		})
	}
	if err != nil {
		return err
	}
	e.announceEnd(run)
	return nil
}

// noteEnd completes the run's own record, and returns the change that its end makes to its table's record.
func noteEnd(run *runstate.Run, metadata *bigquery.TableMetadata, columns *schema.Schema) func(*table.Table) {
	noteVerdict := judge(run, columns)
	run.Ended = time.Now().UTC()
	return func(t *table.Table) {
		record(t, run, metadata)
		noteVerdict(t)
	}
}

// ignoreProblem keeps a permanent error from blocking a run that can no longer fail.
func ignoreProblem(ctx context.Context, err error) error {
	if problem.From(err) == nil {
		return err
	}
	slog.WarnContext(ctx, "one of a run's last steps was skipped", "error", err)
	return nil
}

// rangesOf returns the ranges of a phase that has not finished, and what they have done that the run does not yet count.
func (e *Engine) rangesOf(ctx context.Context, run *runstate.Run) (ranges []*runstate.Range, uncounted runstate.Counts, err error) {
	if run.Ranges.Active == 0 {
		return nil, uncounted, nil
	}
	ranges, err = e.State.Ranges(ctx, run.ID, run.Ranges.ID)
	for _, r := range ranges {
		if !r.Done {
			uncounted.Add(r.Counts)
		}
	}
	return ranges, uncounted, err
}

func logEnd(ctx context.Context, run *runstate.Run) {
	ctx = logging.WithRun(ctx, run.ID)
	log := slog.With("table", run.TableID(), "mode", run.Plan.Mode)
	if run.Outcome == runstate.Failed {
		log.ErrorContext(ctx, "run failed", "error", run.Error.Message, "remedy", run.Error.Remedy)
		return
	}
	log.InfoContext(ctx, "run "+string(run.Outcome), "seconds", run.Duration().Seconds(),
		"entitiesRead", run.Counts.EntitiesRead, "billedReads", run.Counts.BilledReads,
		"inserted", run.Changes.Inserted, "updated", run.Changes.Updated, "deleted", run.Changes.Deleted)
}
