package engine

import (
	"context"

	"github.com/kindsync/kindsync/internal/bqsync/plan"
	"github.com/kindsync/kindsync/internal/bqsync/publish"
	"github.com/kindsync/kindsync/internal/bqsync/runstate"
	"github.com/kindsync/kindsync/internal/bqsync/schema"
	"github.com/kindsync/kindsync/internal/bqsync/stamp"
	"github.com/kindsync/kindsync/internal/bqsync/table"
	"github.com/kindsync/kindsync/internal/bqsync/warehouse"
)

// This file gathers the evidence on whether updatedField changes with every write, and acts on it.

// watcherOf returns nil for a phase that reads no whole entity, or only those that the run has seen already.
func watcherOf(run *runstate.Run) *stamp.Watcher {
	if !run.Plan.JudgesStamps || run.Work.Rereads != nil || (run.Phase == runstate.List) != (run.Plan.Choice == plan.ByVersions) {
		return nil
	}
	return stamp.NewWatcher(run.Work.Watched)
}

// countMisses counts the entities that changed while their updatedField did not. It must come before the MERGE, which removes the evidence.
func (e *Engine) countMisses(ctx context.Context, run *runstate.Run, d *publish.Destination, read warehouse.Staged) error {
	if !run.Plan.LooksForMisses() || d.Target.Rows == 0 || run.Counts.Stamps.Rewritten == 0 {
		return nil
	}
	job, usable := warehouse.Misses(d.Table(), read, d.Columns.PathOf(run.Plan.Stamp))
	if job.Key = run.Work.Key; !usable {
		return nil
	}
	result, err := e.runJob(ctx, run, jobName(run, read.Ref.Table, "misses"), job)
	if err != nil {
		return err
	}
	for missed, err := range warehouse.Rows[stamp.Missed](ctx, e.Warehouse, result.JobID, 0, 1) {
		run.Counts.Stamps.Missed = missed
		return err
	}
	return nil
}

// reconsider starts an incremental run again as a full one, if what it has read shows that its chosen property misses writes.
func (e *Engine) reconsider(ctx context.Context, run *runstate.Run) error {
	verdict := run.Plan.Judge(run.Counts.Stamps, run.ReadTime, nil)
	if run.Plan.Choice != plan.ByStamps || !verdict.Turned {
		return nil
	}
	if err := e.State.Note(ctx, run, func(t *table.Table) { t.Weigh(run.ID, verdict.Trust, verdict.Stamp, true) }); err != nil {
		return err
	}
	return e.redirect(ctx, run, replan("it found that updatedField misses writes"))
}

// judge adds advice and warnings about updatedField to a run that has succeeded, and returns the change to make to its table's record.
func judge(run *runstate.Run, columns *schema.Schema) func(*table.Table) {
	if run.Outcome != runstate.Done || !run.Plan.JudgesStamps {
		return func(*table.Table) {}
	}
	verdict, read := run.Plan.Judge(run.Counts.Stamps, run.ReadTime, columns), run.Counts.EntitiesRead
	advice, warnings := run.Plan.Advise(verdict, plan.Measure{
		Entities: read, Unstamped: run.Counts.Stamps.Lacking(verdict.Trust.Property, read),
		EntityBytes: run.Counts.StagedBytes / max(1, read), Namespaces: int64(max(1, len(run.Plan.Scope().Names))), Workers: int64(run.Work.Parallelism),
	})
	run.UpdatedField, run.Advice = verdict.Stamp.Property, advice
	run.Warn(append(verdict.Warnings, warnings...)...)
	return func(t *table.Table) { t.Weigh(run.ID, verdict.Trust, verdict.Stamp, verdict.Doubts) }
}
