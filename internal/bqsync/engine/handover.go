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
			return e.wakeByID(ctx, run.Next, "")
		},
		func() error { return e.wakeParent(ctx, run) },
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

func (e *Engine) wakeParent(ctx context.Context, child *runstate.Run) error {
	if child.Request.Parent == "" {
		return nil
	}
	parent, err := e.unfinished(ctx, child.Request.Parent)
	if parent == nil {
		return err
	}
	if suffix, needed := children.WakeSuffix(parent, child.ID); needed {
		return e.Wake(ctx, parent, suffix)
	}
	return nil
}
