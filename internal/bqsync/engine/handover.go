package engine

import (
	"context"

	"github.com/kindsync/kindsync/internal/bqsync/children"
	"github.com/kindsync/kindsync/internal/bqsync/runstate"
	"github.com/kindsync/kindsync/internal/parallel"
)

// handOver wakes whatever was waiting for a run to end. The steps run in parallel, so that Pub/Sub cannot hold up the next run.
func (e *Engine) handOver(ctx context.Context, run *runstate.Run) error {
	return parallel.Do(
		func() error {
			if run.Next == "" {
				return nil
			}
			return e.wakeByID(ctx, run.Next, func(*runstate.Run) string { return "" })
		},
		func() error {
			if run.Request.Parent == "" {
				return nil
			}
			return e.wakeByID(ctx, run.Request.Parent, func(parent *runstate.Run) string { return children.WakeSuffix(parent, run.ID) })
		},
		func() error {
			if run.State != runstate.Done || !run.Plan.FlushesAfter {
				return nil
			}
			return ignoreProblem(ctx, e.Flushes.Resume(ctx, run.Request.Table))
		},
		func() error { return e.Schedules.Continue(ctx, run.Then) },
		func() error { return e.Notices.Announce(ctx, run) },
	)
}
