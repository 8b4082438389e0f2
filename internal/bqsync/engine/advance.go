package engine

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"time"

	"github.com/kindsync/kindsync/internal/bqsync/bqname"
	"github.com/kindsync/kindsync/internal/bqsync/queue"
	"github.com/kindsync/kindsync/internal/bqsync/runstate"
	"github.com/kindsync/kindsync/internal/bqsync/warehouse"
	"github.com/kindsync/kindsync/internal/config"
	"github.com/kindsync/kindsync/internal/logging"
	"github.com/kindsync/kindsync/internal/parallel"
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
func (e *Engine) Work(ctx context.Context, task queue.Task, retries int) error {
	if task.Run != "" {
		ctx = logging.WithRun(ctx, task.Run)
	}
	workCtx, cancel := context.WithTimeout(ctx, workTime)
	defer cancel()
	err := e.dispatch(workCtx, task)
	if err != nil && task.Run != "" && task.RangeSet == "" && workCtx.Err() != nil && ctx.Err() == nil {
		// A long BigQuery job is not a failure, so a new task waits for it instead of this one using up its attempts.
		err = e.wakeByID(ctx, task.Run, "after "+time.Now().Truncate(workTime).UTC().String())
	}
	if err == nil {
		e.metrics.tasks.WithLabelValues("done").Inc()
		return nil
	}
	e.metrics.tasks.WithLabelValues("retried").Inc()
	if e.Draining.Err() != nil {
		return problem.New(problem.Unavailable, "the instance is shutting down", "Cloud Tasks will deliver the task to another instance.")
	}
	if retries >= troubleAfter && task.Run != "" {
		err = errors.Join(err, e.noteTrouble(ctx, task.Run, fmt.Sprintf("attempt %d: %.500v", retries+1, err)))
	}
	return err
}

func (e *Engine) dispatch(ctx context.Context, task queue.Task) error {
	switch {
	case task.Flush != "":
		ref, _ := bqname.Parse(task.Flush)
		if task.CatchUp {
			return e.Flushes.CatchUp(ctx, ref)
		}
		return e.Flushes.Flush(ctx, ref)
	case task.RangeSet != "":
		return e.runLeg(ctx, task)
	}
	run, err := e.State.Run(ctx, task.Run)
	if problem.From(err) != nil {
		return nil // the run's record has expired and been deleted
	}
	if err != nil {
		return err
	}
	ctx, cancel := parallel.Until(ctx, e.Draining)
	defer cancel()
	return e.advance(ctx, run)
}

// advance takes a run through its phases until it ends or waits for other tasks.
func (e *Engine) advance(ctx context.Context, run *runstate.Run) error {
	for {
		waits, err := e.step(ctx, run)
		if outage, ok := errors.AsType[*warehouse.OutageError](err); ok && !run.IsParent() {
			waits, err = e.postpone(ctx, run, outage)
		}
		if errors.Is(err, errRedirected) {
			continue
		}
		if p := problem.From(err); p != nil && run.Outcome == "" {
			err = e.fail(ctx, run, p)
		}
		if errors.Is(err, runstate.ErrOvertaken) {
			// The commit that overtook this worker may be its own, reported as failed, so it carries on.
			if run, err = e.State.Run(ctx, run.ID); err == nil && run.Phase == runstate.Over {
				err = e.dropStaging(ctx, run) // this worker may have made tables after the run's cleanup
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
func (e *Engine) step(ctx context.Context, run *runstate.Run) (waits bool, err error) {
	if run.IsPaused(time.Now()) { // a duplicate task must not hurry it
		return true, e.wakeAt(ctx, run, "", run.Outage.Retry)
	}
	if run.IsParent() && run.Phase == runstate.Cleanup {
		if waits, err := e.parentsFor(run).SettleChildren(ctx, run); waits || err != nil {
			return waits, err
		}
	}
	if run.Erases() {
		return e.stepErase(ctx, run)
	}
	switch run.Phase {
	case runstate.Plan:
		if run.IsParent() {
			return e.Parents.Step(ctx, run)
		}
		return false, e.plan(ctx, run)
	case runstate.Compare:
		return false, e.compare(ctx, run)
	case runstate.Extend:
		return false, e.extend(ctx, run)
	case runstate.Publish:
		return false, e.publish(ctx, run)
	case runstate.Cleanup:
		return false, e.finish(ctx, run)
	case runstate.Kinds:
		return e.Parents.Step(ctx, run)
	case runstate.List, runstate.Copy:
		if run.Step != run.Ranges.Step {
			return false, runstate.ErrOvertaken
		}
		first := make([]int, run.Ranges.First)
		for i := range first {
			first[i] = i
		}
		err := e.startRanges(ctx, run, first)
		return err == nil, err
	case runstate.Over:
		return true, e.handOver(ctx, run)
	}
	return true, nil
}

func (e *Engine) parentsFor(run *runstate.Run) Parents {
	if run.Erases() {
		return e.Erasers
	}
	return e.Parents
}

// override stores a change to the run and advances its step, unless another worker has already advanced it.
func (e *Engine) override(ctx context.Context, run *runstate.Run, change func(*runstate.Run)) error {
	changed, err := e.State.Modify(ctx, run.ID, func(stored *runstate.Run) error {
		if stored.Step != run.Step {
			return runstate.ErrOvertaken
		}
		if !stored.Phase.HasRanges() {
			*stored = *run // without ranges, this worker's copy has the latest counts
		}
		stored.Step++
		change(stored)
		return nil
	})
	if err == nil {
		*run = *changed
	}
	return err
}

func (e *Engine) fail(ctx context.Context, run *runstate.Run, cause *problem.Error) error {
	if run.Erases() {
		cause = e.Erasers.Explain(run, cause)
	}
	return e.override(ctx, run, func(run *runstate.Run) { run.Conclude(runstate.Failed, cause) })
}

// abandon fails a run from outside its own chain of tasks, and cleans up after it.
func (e *Engine) abandon(ctx context.Context, run *runstate.Run, cause *problem.Error) error {
	// A run that is paused has no job under way.
	if run.Outcome == "" && (run.Phase != runstate.Publish || run.IsPaused(time.Now())) {
		if err := e.refreshTopic(ctx, run); err != nil {
			return err
		}
		err := e.fail(ctx, run, cause)
		if errors.Is(err, runstate.ErrOvertaken) {
			return nil
		}
		if err != nil {
			return err
		}
	}
	return e.advance(ctx, run)
}

// Wake enqueues a task that advances the run. Cloud Tasks deduplicates on run, step and suffix,
// so pass a new suffix to force another delivery.
func (e *Engine) Wake(ctx context.Context, run *runstate.Run, suffix string) error {
	return e.wakeAt(ctx, run, suffix, time.Time{})
}

func (e *Engine) wakeAt(ctx context.Context, run *runstate.Run, suffix string, due time.Time) error {
	err := e.Queues.Enqueue(ctx, run.Queue, queue.Task{Run: run.ID, Suffix: fmt.Sprint(run.Step, " ", suffix), Due: due})
	if p := problem.From(err); p != nil {
		slog.WarnContext(ctx, "a run's queue cannot be used", "run", run.ID, "error", err)
		return e.abandon(ctx, run, p)
	}
	return err
}

func (e *Engine) wakeByID(ctx context.Context, id, suffix string) error {
	run, err := e.unfinished(ctx, id)
	if run == nil {
		return err
	}
	return e.Wake(ctx, run, suffix)
}

// unfinished returns a run, or nil if it has ended or is gone.
func (e *Engine) unfinished(ctx context.Context, id string) (*runstate.Run, error) {
	run, err := e.State.Run(ctx, id)
	if problem.From(err) != nil || err == nil && run.Phase == runstate.Over {
		return nil, nil
	}
	return run, err
}

func (e *Engine) startRanges(ctx context.Context, run *runstate.Run, indexes []int) error {
	return parallel.Each(ctx, indexes, func(ctx context.Context, _, index int) error {
		return e.Queues.Enqueue(ctx, run.Queue, queue.Task{Run: run.ID, RangeSet: run.Ranges.ID, Range: index})
	})
}
