package engine

import (
	"context"
	"errors"
	"fmt"
	"log/slog"

	"github.com/kindsync/kindsync/internal/bqsync/plan"
	"github.com/kindsync/kindsync/internal/bqsync/runstate"
	"github.com/kindsync/kindsync/internal/problem"
)

// Launch enqueues the first task of an accepted run, unless the run is waiting for another or has begun.
func (e *Engine) Launch(ctx context.Context, run *runstate.Run) error {
	if run.Phase != runstate.Plan {
		return nil
	}
	err := e.Wake(ctx, run, "")
	if err != nil {
		slog.WarnContext(ctx, "a run is stored but not enqueued; the sweep will start it", "run", run.ID, "error", err)
	}
	return err
}

// Cancel ends a run that has not begun to publish, and returns it.
func (e *Engine) Cancel(ctx context.Context, id string) (*runstate.Run, error) {
	errAlreadyCancelled := errors.New("already cancelled")
	run, err := e.State.Modify(ctx, id, func(run *runstate.Run) error {
		switch {
		case run.Outcome == runstate.Cancelled:
			return errAlreadyCancelled
		case run.Outcome != "":
			return problem.New(problem.Conflict, fmt.Sprintf("the run has already ended as %s", run.Outcome), "There is nothing to cancel.")
		case run.Phase == runstate.Publish:
			return problem.New(problem.Conflict, "the run is publishing, which cannot be cancelled", "Wait for it to end.")
		}
		run.Step++
		run.Conclude(runstate.Cancelled, nil)
		return e.refreshTopic(ctx, run)
	})
	if err != nil && !errors.Is(err, errAlreadyCancelled) {
		return nil, err
	}
	if err := e.advance(ctx, run); err != nil {
		return nil, errors.Join(err, e.Wake(ctx, run, ""))
	}
	if run.State.Ended() {
		return run, nil
	}
	return e.State.Run(ctx, id) // another worker ended it
}

// refreshTopic sets the Pub/Sub topic of a run that ends before it is planned. The runs before it may have changed notify.
func (e *Engine) refreshTopic(ctx context.Context, run *runstate.Run) error {
	if run.State != runstate.Queued || run.IsParent() || run.Erases() {
		return nil
	}
	stored, err := e.State.Settings(ctx, run.Request.Table)
	if err == nil && !stored.Table.Stops(run.ID) { // forgetting the table has cleared its notify
		run.Notice.Topic = plan.Intend(e.inputOf(run, stored)).Settings.Notify
	}
	return err
}
