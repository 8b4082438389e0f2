package bqsync

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"time"

	"github.com/kindsync/kindsync/internal/bqsync/queue"
	"github.com/kindsync/kindsync/internal/bqsync/runstate"
	"github.com/kindsync/kindsync/internal/config"
	"github.com/kindsync/kindsync/internal/logging"
	"github.com/kindsync/kindsync/internal/problem"
)

const (
	// workTime leaves a task time to hand over before Cloud Tasks gives up on it.
	workTime = config.TaskDeadline - time.Minute
	// troubleAfter is how many deliveries may fail before the run shows why.
	troubleAfter = 3
)

// Work does a task, which has been delivered retries times before. An error
// means that it should be delivered again; a permanent failure ends the run instead.
func (s *Service) Work(ctx context.Context, task queue.Task, retries int) error {
	if task.Run != "" {
		ctx = logging.WithRun(ctx, task.Run)
	}
	workCtx, cancel := context.WithTimeout(ctx, workTime)
	defer cancel()
	err := s.dispatch(workCtx, task)
	if err != nil && task.Run != "" && task.Fan == "" && workCtx.Err() != nil && ctx.Err() == nil {
		// A long BigQuery job is no fault, and must not use up the task's attempts.
		err = s.wakeByID(ctx, task.Run, "after "+time.Now().Truncate(workTime).UTC().String())
	}
	if err == nil {
		s.metrics.tasks.WithLabelValues("done").Inc()
		return nil
	}
	s.metrics.tasks.WithLabelValues("retried").Inc()
	if s.draining.Err() != nil {
		return problem.New(problem.Unavailable, "the instance is shutting down", "Another takes the task.")
	}
	if retries >= troubleAfter && task.Run != "" {
		_, noteErr := s.backends.State.Modify(ctx, task.Run, func(run *runstate.Run) error {
			if !run.State.Ended() {
				run.Trouble = fmt.Sprintf("attempt %d: %.500v", retries+1, err)
			}
			return nil
		})
		err = errors.Join(err, noteErr)
	}
	return err
}

func (s *Service) dispatch(ctx context.Context, task queue.Task) error {
	switch {
	case task.Flush != "":
		return s.flush(ctx, task.Flush)
	case task.Fan != "":
		return s.runLeg(ctx, task)
	}
	run, err := s.backends.State.Run(ctx, task.Run)
	if problem.From(err) != nil {
		return nil // the run has been collected
	}
	if err != nil {
		return err
	}
	ctx, cancel := s.untilDrained(ctx)
	defer cancel()
	return s.advance(ctx, run)
}

// advance takes a run through its phases until it ends or waits for other tasks.
func (s *Service) advance(ctx context.Context, run *runstate.Run) error {
	for {
		waits, err := s.step(ctx, run)
		if errors.Is(err, errReplanned) {
			continue
		}
		if p := problem.From(err); p != nil && run.Outcome == "" {
			err = s.fail(ctx, run, p)
		}
		if errors.Is(err, runstate.ErrOvertaken) {
			// The commit that overtook this worker may be its own, reported as failed, so it carries on.
			if run, err = s.backends.State.Run(ctx, run.ID); err == nil && run.Phase == runstate.Over {
				err = s.dropStaging(ctx, run) // whatever it made after the run's own cleanup
			}
		} else if waits && err == nil {
			return nil
		}
		if err != nil {
			return err
		}
	}
}

// step does the work of the run's phase, and reports whether the run then waits for other tasks.
func (s *Service) step(ctx context.Context, run *runstate.Run) (waits bool, err error) {
	switch run.Phase {
	case runstate.Plan:
		return false, s.plan(ctx, run)
	case runstate.Compare:
		return false, s.compare(ctx, run)
	case runstate.Extend:
		return false, s.extend(ctx, run)
	case runstate.Publish:
		return false, s.publish(ctx, run)
	case runstate.Cleanup:
		return false, s.finish(ctx, run)
	case runstate.Kinds:
		return s.tendMembers(ctx, run)
	case runstate.List, runstate.Copy:
		if run.Step != run.Fan.Step {
			return false, runstate.ErrOvertaken
		}
		first := make([]int, run.Fan.First)
		for i := range first {
			first[i] = i
		}
		err := s.startRanges(ctx, run, first)
		return err == nil, err
	case runstate.Over:
		return true, s.handOver(ctx, run)
	}
	return true, nil
}

func conclude(run *runstate.Run, outcome runstate.State, cause *problem.Error) {
	run.Outcome, run.Error = outcome, cause
	run.Enter(runstate.Cleanup)
}

// fail sends the run to Cleanup, unless it has moved on since the worker saw it.
func (s *Service) fail(ctx context.Context, run *runstate.Run, cause *problem.Error) error {
	failed, err := s.backends.State.Modify(ctx, run.ID, func(stored *runstate.Run) error {
		if stored.Step != run.Step {
			return runstate.ErrOvertaken
		}
		if !stored.Phase.Fanned() {
			*stored = *run // this worker alone has been counting
		}
		stored.Step++
		conclude(stored, runstate.Failed, cause)
		return nil
	})
	if err == nil {
		*run = *failed
	}
	return err
}

// abandon fails a run from outside its own chain of tasks, and cleans up after it.
func (s *Service) abandon(ctx context.Context, run *runstate.Run, cause *problem.Error) error {
	if run.Outcome == "" && run.Phase != runstate.Publish {
		err := s.fail(ctx, run, cause)
		if errors.Is(err, runstate.ErrOvertaken) {
			return nil
		}
		if err != nil {
			return err
		}
	}
	return s.advance(ctx, run)
}

// wake enqueues a task that advances the run. Each step is woken once for each occasion.
func (s *Service) wake(ctx context.Context, run *runstate.Run, occasion string) error {
	err := s.backends.Queues.Enqueue(ctx, run.Queue, queue.Task{Run: run.ID, Occasion: fmt.Sprint(run.Step, " ", occasion)})
	if p := problem.From(err); p != nil {
		slog.WarnContext(ctx, "a run's queue cannot be used", "run", run.ID, "error", err)
		return s.abandon(ctx, run, p)
	}
	return err
}

func (s *Service) wakeByID(ctx context.Context, id, occasion string) error {
	run, err := s.backends.State.Run(ctx, id)
	if problem.From(err) != nil || err == nil && run.Phase == runstate.Over {
		return nil
	}
	if err != nil {
		return err
	}
	return s.wake(ctx, run, occasion)
}

func (s *Service) startRanges(ctx context.Context, run *runstate.Run, indexes []int) error {
	return eachAtOnce(ctx, indexes, func(ctx context.Context, _, index int) error {
		return s.backends.Queues.Enqueue(ctx, run.Queue, queue.Task{Run: run.ID, Fan: run.Fan.ID, Range: index})
	})
}
