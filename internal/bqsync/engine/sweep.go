package engine

import (
	"context"
	"errors"
	"fmt"
	"sync/atomic"
	"time"

	"github.com/kindsync/kindsync/internal/bqsync/queue"
	"github.com/kindsync/kindsync/internal/bqsync/runstate"
	"github.com/kindsync/kindsync/internal/logging"
	"github.com/kindsync/kindsync/internal/parallel"
	"github.com/kindsync/kindsync/internal/problem"
)

const (
	// hopelessAfter is longer than a BigQuery job may run.
	hopelessAfter = 7 * time.Hour
	runsPerPage   = 300
)

// Sweep enqueues again, under new names, the work of runs that have stalled, and
// returns how many tasks that took. Cloud Tasks drops a task whose attempts run out, and tells nobody.
func (e *Engine) Sweep(ctx context.Context) (int64, error) {
	var requeued atomic.Int64
	suffix := fmt.Sprint("sweep ", time.Now().Truncate(e.Config.StallAfter).UnixNano())
	var failures []error // one run's trouble must not keep the sweep from the others
	for _, state := range []runstate.State{runstate.Running, runstate.Queued} {
		for filter := (runstate.Filter{State: state, Limit: runsPerPage}); ; {
			runs, err := e.State.Runs(ctx, filter)
			if err != nil {
				return requeued.Load(), err
			}
			err = parallel.All(ctx, runs, func(ctx context.Context, run *runstate.Run) error {
				n, err := e.sweepRun(logging.WithRun(ctx, run.ID), run, suffix)
				requeued.Add(n)
				return err
			})
			if failures = append(failures, err); len(runs) < runsPerPage {
				break
			}
			filter.After = runs[len(runs)-1].ID
		}
	}
	return requeued.Load(), errors.Join(failures...)
}

func (e *Engine) sweepRun(ctx context.Context, run *runstate.Run, suffix string) (requeued int64, err error) {
	progressed := run.PhaseStarted()
	if run.Phase == runstate.Waiting || time.Since(progressed) < e.Config.StallAfter {
		return 0, nil
	}
	ranges, _, err := e.rangesOf(ctx, run)
	if err != nil {
		return 0, err
	}
	for _, r := range ranges {
		if r.Touched.After(progressed) {
			progressed = r.Touched
		}
	}
	patience := hopelessAfter
	if run.Retrying() != "" {
		patience = runstate.Patience
	}
	if time.Since(progressed) > patience && run.Phase != runstate.Kinds && run.Phase != runstate.Publish && run.Outcome == "" {
		return 0, e.abandon(ctx, run, problem.New(problem.Permanent,
			fmt.Sprintf("the run made no progress for %v. %s", patience, run.Retrying()),
			"The table is unchanged. Check that the queue is running and that /preflight passes, then run again."))
	}
	if !run.Phase.HasRanges() {
		return 1, e.Wake(ctx, run, suffix)
	}
	for _, r := range ranges {
		if r.Done || r.Index >= run.Ranges.Started || time.Since(r.Touched) < e.Config.StallAfter {
			continue
		}
		err := e.Queues.Enqueue(ctx, run.Queue, queue.Task{Run: run.ID, RangeSet: r.Set, Range: r.Index, Leg: r.Leg, Suffix: suffix})
		if p := problem.From(err); p != nil {
			return requeued, e.abandon(ctx, run, p)
		}
		if err != nil {
			return requeued, err
		}
		requeued++
	}
	return requeued, nil
}
