package erase

import (
	"context"
	"fmt"

	"github.com/kindsync/kindsync/internal/bqsync/publish"
	"github.com/kindsync/kindsync/internal/bqsync/runstate"
	"github.com/kindsync/kindsync/internal/bqsync/table"
	"github.com/kindsync/kindsync/internal/bqsync/warehouse"
	"github.com/kindsync/kindsync/internal/problem"
)

// planTable decides the statements that erase from one table, and stores them in the run, which holds the
// table's lock. The run can be cancelled until then.
func (e *Eraser) planTable(ctx context.Context, run *runstate.Run) error {
	stored, err := e.State.Start(ctx, run, func(stored *runstate.Records) {
		if !stored.Table.Forgotten {
			run.Notice = runstate.Notice{Topic: table.Apply(stored.Dataset, stored.Table, table.Change{}).Notify, OnlyIfChanged: true}
		}
	})
	if err != nil {
		return err
	}
	if !stored.HasTable() {
		return problem.New(problem.Conflict, "the table's record was deleted from the state database during the run", "Sync the table, so that it has one again.")
	}
	if err := publish.AwaitArchiving(ctx, e.Warehouse, stored.Table.Views.Archiving); err != nil {
		return err
	}
	d, err := e.survey(ctx, *run.Request.Erase, stored.Table, &run.Counts)
	if err != nil {
		return err
	}
	run.ReadTime, run.Erased, run.Work = d.work.Statements.ReadTime, d.found, runstate.Work{Location: d.location, Erasing: d.work}
	run.Warnings = d.warnings
	run.Enter(runstate.Publish)
	return e.State.Commit(ctx, run)
}

// publish runs the next statement, or ends the run. Every worker submits the same job ID. The run stores each
// result, so that it can continue after an outage with the right counts.
func (e *Eraser) publish(ctx context.Context, run *runstate.Run) error {
	work := &run.Work.Erasing
	if jobs := work.Statements.Jobs(); work.Done < len(jobs) {
		id := warehouse.JobID{ID: fmt.Sprintf("kindsync_run_%s_erase%d_round%d", run.ID, work.Done+1, run.Round), Location: run.Work.Location}
		result, err := e.Warehouse.Run(ctx, id, jobs[work.Done])
		if err != nil {
			return err
		}
		recordResult(run, jobs[work.Done].Role, result)
		run.Outage, run.Trouble = nil, ""
		return e.State.Commit(ctx, run)
	}
	if work.Refusal != nil {
		return work.Refusal
	}
	if err := e.dropChangedKeys(ctx, run); err != nil {
		return err
	}
	run.Conclude(runstate.Done, nil)
	return e.State.Commit(ctx, run)
}
