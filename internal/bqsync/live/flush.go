package live

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"sync/atomic"
	"time"

	"github.com/kindsync/kindsync/internal/bqsync/bqname"
	"github.com/kindsync/kindsync/internal/bqsync/price"
	"github.com/kindsync/kindsync/internal/bqsync/queue"
	"github.com/kindsync/kindsync/internal/bqsync/table"
	"github.com/kindsync/kindsync/internal/parallel"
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
	if t.Published.History > 0 {
		perFlush *= 2 // archiving reads the table too
	}
	days := min(perFlush/dollarsPerDay, table.MaxFreshness.Hours()/24)
	return max(shortestDefaultFreshness, time.Duration(days*24*float64(time.Hour)).Round(time.Minute))
}

// endOfInterval gives every instance the same time, so they all enqueue the same task. The margin allows for
// clock skew: without it, an instance could rely on a task that has already run.
func endOfInterval(now time.Time, interval time.Duration) time.Time {
	return now.Add(min(time.Second, interval/4)).Truncate(interval).Add(interval)
}

func nextFlush(t table.Table) time.Time { return endOfInterval(time.Now(), Freshness(t)) }

func flushTask(ref bqname.Ref, due time.Time) queue.Task {
	return queue.Task{Flush: ref.String(), Suffix: fmt.Sprint(due.UnixNano()), Due: due}
}

// schedule enqueues a task, in the default queue if the table's own cannot be used. The flush then fails as a
// run, which makes the problem visible.
func (f *Follower) schedule(ctx context.Context, t table.Table, task queue.Task) error {
	id := cmp.Or(t.Flushing.Queue, f.Config.TasksQueue)
	err := f.Queues.Enqueue(ctx, id, task)
	if problem.From(err) == nil || id == f.Config.TasksQueue {
		return err
	}
	slog.ErrorContext(ctx, "a table's queue cannot be used", "table", t.Ref.String(), "queue", id, "error", err)
	return f.Queues.Enqueue(ctx, f.Config.TasksQueue, task)
}

func (f *Follower) takesFlushes(t table.Table) bool {
	return t.TakesFlushes() && f.Config.AllowsDestination(t.Ref.Project, t.Ref.Dataset)
}

// logsNeedFlush reports whether a table's change logs have rows to merge or trim, or whether one of them can
// be dropped. A log that cannot be read counts as needing a flush.
func (f *Follower) logsNeedFlush(ctx context.Context, t table.Table) bool {
	return slices.ContainsFunc(t.Views.Logs, func(log table.Log) bool {
		if log.IsClosed(time.Now()) {
			return true
		}
		empty, err := f.Warehouse.IsEmpty(ctx, t.Ref.Staging(log.Name))
		return !empty || err != nil
	})
}

func (f *Follower) stored(ctx context.Context, ref bqname.Ref) (t table.Table, hasKeys bool, err error) {
	err = parallel.Do(
		func() (err error) { t, err = f.State.Table(ctx, ref); return err },
		func() error {
			batches, err := f.State.ChangedKeyBatches(ctx, ref, 1)
			hasKeys = len(batches) > 0
			return err
		},
	)
	return t, hasKeys, err
}

// Flush starts a flush now, if the table has changes.
func (f *Follower) Flush(ctx context.Context, ref bqname.Ref) error {
	t, hasKeys, err := f.stored(ctx, ref)
	if err != nil || !f.takesFlushes(t) || !hasKeys && !f.logsNeedFlush(ctx, t) {
		return err
	}
	if err = f.Runs.SubmitFlush(ctx, t); problem.From(err) == nil {
		return err
	}
	slog.WarnContext(ctx, "a flush was refused; the sweep will try again", "table", ref.String(), "error", err)
	return nil
}

// Resume schedules the catch-up and the flush for changes that may have been waiting for a run to end.
func (f *Follower) Resume(ctx context.Context, ref bqname.Ref) error {
	t, hasKeys, err := f.stored(ctx, ref)
	if err != nil {
		return err
	}
	if hasKeys && f.hasView(t) {
		if err := f.schedule(ctx, t, f.catchUpTask(t)); err != nil {
			return err
		}
	}
	due := nextFlush(t)
	switch p := t.Published; {
	case !f.takesFlushes(t):
		return nil
	case t.Views.Floor.Equal(p.ReadTime) && f.logsNeedFlush(ctx, t):
		due = p.ReadTime // what was logged during a rewrite has the old columns and rules
	case !hasKeys && (p.Flushed.Equal(p.ReadTime) || !f.logsNeedFlush(ctx, t)):
		return nil // whoever logs a change schedules its flush
	}
	return f.schedule(ctx, t, flushTask(ref, due))
}

// Sweep schedules every flush and catch-up that is owed, in case its task was lost, and returns how many flushes there are.
func (f *Follower) Sweep(ctx context.Context) (int64, error) {
	withKeys, errKeys := f.State.TablesWithChangedKeys(ctx)
	withLogs, errLogs := f.State.TablesWithLogs(ctx)
	hasKeys := map[bqname.Ref]bool{}
	for _, t := range withKeys {
		hasKeys[t.Ref] = true
	}
	tables := append(slices.DeleteFunc(withLogs, func(t *table.Table) bool { return hasKeys[t.Ref] }), withKeys...)
	var flushes atomic.Int64
	errTables := parallel.All(ctx, tables, func(ctx context.Context, t *table.Table) (err error) {
		if f.hasView(*t) && (hasKeys[t.Ref] || t.Flushing.ViewBehind != nil) {
			err = f.schedule(ctx, *t, f.catchUpTask(*t))
		}
		if t.TakesFlushes() && (hasKeys[t.Ref] || f.logsNeedFlush(ctx, *t)) {
			flushes.Add(1)
			err = errors.Join(err, f.schedule(ctx, *t, flushTask(t.Ref, nextFlush(*t))))
		}
		return err
	})
	return flushes.Load(), errors.Join(errTables, errKeys, errLogs)
}
