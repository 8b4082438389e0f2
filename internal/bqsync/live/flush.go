package live

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"time"

	"github.com/kindsync/kindsync/internal/bqsync/bqname"
	"github.com/kindsync/kindsync/internal/bqsync/price"
	"github.com/kindsync/kindsync/internal/bqsync/queue"
	"github.com/kindsync/kindsync/internal/bqsync/table"
	"github.com/kindsync/kindsync/internal/problem"
)

const (
	shortestDefaultFreshness = time.Minute
	dollarsPerDay            = 1.0
)

// Freshness returns the time between a table's flushes. Each MERGE bills the
// whole table, so by default that grows with the table to hold the cost steady.
func Freshness(t table.Table) time.Duration {
	if t.Flushing.Freshness > 0 {
		return t.Flushing.Freshness
	}
	perFlush := price.Usage{BigQueryBytes: t.Published.Bytes}.Dollars()
	days := min(perFlush/dollarsPerDay, table.MaxFreshness.Hours()/24)
	return max(shortestDefaultFreshness, time.Duration(days*24*float64(time.Hour)).Round(time.Minute))
}

// nextFlush returns the end of the current interval. Every instance gets the same one, so
// they enqueue one task. The margin is for their clocks: a task that has run must not be counted on.
func nextFlush(t table.Table) time.Time {
	interval := Freshness(t)
	return time.Now().Add(min(time.Second, interval/4)).Truncate(interval).Add(interval)
}

// schedule falls back on the default queue if the table's is gone. The flush then fails as a run, where people look.
func (f *Follower) schedule(ctx context.Context, t table.Table, due time.Time) error {
	task, id := queue.Task{Flush: t.Ref.String(), Suffix: fmt.Sprint(due.UnixNano()), Due: due}, cmp.Or(t.Flushing.Queue, f.config.TasksQueue)
	err := f.queues.Enqueue(ctx, id, task)
	if problem.From(err) == nil || id == f.config.TasksQueue {
		return err
	}
	slog.ErrorContext(ctx, "a table's queue cannot be used", "table", t.Ref.String(), "queue", id, "error", err)
	return f.queues.Enqueue(ctx, f.config.TasksQueue, task)
}

// flushable returns the table, and whether it has changed keys and can take a flush.
func (f *Follower) flushable(ctx context.Context, ref bqname.Ref) (table.Table, bool, error) {
	batches, err := f.state.ChangedKeyBatches(ctx, ref, 1)
	if err != nil || len(batches) == 0 {
		return table.Table{}, false, err
	}
	t, err := f.state.Table(ctx, ref)
	return t, err == nil && t.TakesFlushes() && f.config.AllowsDestination(ref.Project, ref.Dataset), err
}

// Flush starts a flush now, if the table has changed keys.
func (f *Follower) Flush(ctx context.Context, ref bqname.Ref) error {
	t, ok, err := f.flushable(ctx, ref)
	if !ok {
		return err
	}
	if err = f.runs.SubmitFlush(ctx, t); problem.From(err) == nil {
		return err
	}
	slog.WarnContext(ctx, "a flush was refused; the sweep will try again", "table", ref.String(), "error", err)
	return nil
}

// Resume schedules a flush, if the table has changed keys.
func (f *Follower) Resume(ctx context.Context, ref bqname.Ref) error {
	t, ok, err := f.flushable(ctx, ref)
	if !ok {
		return err
	}
	return f.schedule(ctx, t, nextFlush(t))
}

// Sweep schedules every flush that is owed, in case its task was lost, and returns how many there are.
func (f *Follower) Sweep(ctx context.Context) (flushes int64, err error) {
	tables, err := f.state.TablesWithChangedKeys(ctx)
	failures := []error{err}
	for _, t := range tables {
		if t.TakesFlushes() {
			failures, flushes = append(failures, f.schedule(ctx, *t, nextFlush(*t))), flushes+1
		}
	}
	return flushes, errors.Join(failures...)
}
