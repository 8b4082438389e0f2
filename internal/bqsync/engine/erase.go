package engine

import (
	"context"
	"time"

	"github.com/kindsync/kindsync/internal/bqsync/runstate"
	"github.com/kindsync/kindsync/internal/bqsync/table"
	"github.com/kindsync/kindsync/internal/parallel"
)

// stepErase is step for an erase, which stages nothing. It shares a table's line, and the ways in which runs wait and end.
func (e *Engine) stepErase(ctx context.Context, run *runstate.Run) (waits bool, err error) {
	switch run.Phase {
	case runstate.Waiting:
		return true, nil
	case runstate.Cleanup:
		return false, e.finishErase(ctx, run)
	case runstate.Over:
		return true, parallel.Do(
			func() error { return e.handOver(ctx, run) },
			func() error { return ignoreProblem(ctx, e.Erasers.FollowUp(ctx, run)) },
		)
	}
	return e.Erasers.Step(ctx, run)
}

// finishErase leaves the table's state as it was, however the run ends.
func (e *Engine) finishErase(ctx context.Context, run *runstate.Run) error {
	note, err := e.Erasers.Finish(ctx, run)
	if err != nil {
		return err
	}
	run.Ended = time.Now().UTC()
	logEnd(ctx, run)
	err = e.State.Finish(ctx, run, nil, func(t *table.Table) {
		t.Remember(summaryOf(run))
		t.Contents.EraseSamples(run.Request.Erase.Namespace, run.Request.Erase.Keys)
		note(t)
	})
	if err != nil {
		return err
	}
	e.announceEnd(run)
	return nil
}
