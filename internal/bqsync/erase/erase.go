// Package erase removes entities' rows from every table that the service keeps, and from the tables behind
// their views. An erase is a parent run, which starts a child run for each table that could hold the keys.
// Each child waits its turn among that table's runs.
//
// choose.go, decide.go and report.go do no I/O.
package erase

import (
	"context"
	"fmt"
	"strings"

	"github.com/kindsync/kindsync/internal/bqsync/admit"
	"github.com/kindsync/kindsync/internal/bqsync/children"
	"github.com/kindsync/kindsync/internal/bqsync/publish"
	"github.com/kindsync/kindsync/internal/bqsync/queue"
	"github.com/kindsync/kindsync/internal/bqsync/runstate"
	"github.com/kindsync/kindsync/internal/bqsync/source"
	"github.com/kindsync/kindsync/internal/bqsync/table"
	"github.com/kindsync/kindsync/internal/bqsync/warehouse"
	"github.com/kindsync/kindsync/internal/config"
	"github.com/kindsync/kindsync/internal/parallel"
	"github.com/kindsync/kindsync/internal/problem"
)

// An Eraser does the work of erases.
type Eraser struct {
	Config    config.Config
	Datastore source.System
	State     *runstate.Store
	Warehouse *warehouse.Warehouse
	Queues    *queue.Queues
	Slots     *parallel.Slots // for lookups
	Gate      *admit.Gate
	Children  *children.Tender
}

// Step does a run's Plan, Kinds or Publish phase, and reports whether it then waits for its children.
func (e *Eraser) Step(ctx context.Context, run *runstate.Run) (waits bool, err error) {
	switch {
	case run.Phase == runstate.Kinds:
		return e.Children.Tend(ctx, run, e)
	case run.Phase == runstate.Publish:
		return false, e.publish(ctx, run)
	case run.IsParent():
		return false, e.planParent(ctx, run)
	}
	return false, e.planTable(ctx, run)
}

// SettleChildren cancels a parent's unfinished children, and reports whether the parent has to wait for any.
func (e *Eraser) SettleChildren(ctx context.Context, run *runstate.Run) (waits bool, err error) {
	return e.Children.Settle(ctx, run, e)
}

// Finish does a run's Cleanup phase, and returns what its end does to its table's record.
func (e *Eraser) Finish(ctx context.Context, run *runstate.Run) (func(*table.Table), error) {
	nothing := func(*table.Table) {}
	if !run.Work.Erasing.WroteTable {
		return nothing, nil
	}
	metadata, err := e.Warehouse.Find(ctx, run.Request.Table)
	if problem.From(err) != nil {
		return nothing, nil // the next run treats the erase as an outside edit, and checks the table
	}
	if metadata == nil {
		return nothing, err
	}
	return func(t *table.Table) {
		t.Published.NoteErased(run.Work.Erasing.Found, publish.StoredOf(metadata), run.Changes.Deleted)
	}, nil
}

// FollowUp schedules a flush for the time when no more late rows can reach the change logs. That flush removes
// the digests of the erased keys, and any late row that they were hiding.
func (e *Eraser) FollowUp(ctx context.Context, run *runstate.Run) error {
	if run.IsParent() || run.Work.Erasing.Done == 0 || !run.Erased.HasLogs {
		return nil
	}
	return e.Queues.Enqueue(ctx, run.Queue, queue.Task{Flush: run.Request.Table.String(), Suffix: "after " + run.ID, Due: run.Ended.Add(trimAfter)})
}

// Explain rewords a failure for an erase. The errors of BigQuery calls and of the engine are written for a
// sync, which changes everything or nothing.
func (*Eraser) Explain(run *runstate.Run, cause *problem.Error) *problem.Error {
	message := cause.Message
	if run.Phase == runstate.Publish {
		message = "the erase stopped part of the way, so some of the rows may remain: " + message
	}
	return problem.New(cause.Kind, message, fmt.Sprint(strings.TrimPrefix(cause.Remedy, "The table is unchanged. "), " ", safeToRepeat))
}

const safeToRepeat = "It is safe to send the same erase again."
