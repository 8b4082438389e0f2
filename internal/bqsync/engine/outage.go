package engine

import (
	"context"
	"log/slog"
	"time"

	"github.com/kindsync/kindsync/internal/bqsync/runstate"
	"github.com/kindsync/kindsync/internal/bqsync/warehouse"
	"github.com/kindsync/kindsync/internal/problem"
)

// postpone schedules another try for a run whose job has failed, and keeps what it has staged. It reports whether the run then waits.
func (e *Engine) postpone(ctx context.Context, run *runstate.Run, cause *warehouse.OutageError) (waits bool, err error) {
	now := time.Now().UTC()
	// The worker's own copy may be half way through a phase, so only its costs are kept.
	stored, err := e.State.Modify(ctx, run.ID, func(stored *runstate.Run) error {
		if stored.Step != run.Step {
			return runstate.ErrOvertaken
		}
		stored.Step++
		stored.Counts.Usage = run.Counts.Usage
		stored.Postpone(cause, now)
		return nil
	})
	if err != nil {
		return false, err
	}
	switch *run = *stored; {
	case !run.HasWaitedEnough(cause, now):
		slog.WarnContext(ctx, "a job failed; the run will try again", "error", cause)
		return true, e.wakeAt(ctx, run, "", run.Outage.Retry)
	case cause.UnseenRows && !run.Restaged:
		return false, e.redirect(ctx, run, func(run *runstate.Run) {
			run.Restaged, run.Outage = true, nil
			run.Replan(cause.Message)
		})
	}
	return false, problem.New(problem.Permanent, "the run gave up on trouble that it has had "+run.Retrying(),
		"The table is unchanged. Run again once BigQuery has recovered, or its quota has been raised.")
}

// noteTrouble stores what is being retried, for the run's page and its JSON to show.
func (e *Engine) noteTrouble(ctx context.Context, id, trouble string) error {
	_, err := e.State.Modify(ctx, id, func(run *runstate.Run) error {
		if !run.State.Ended() {
			run.Trouble = trouble
		}
		return nil
	})
	return err
}
