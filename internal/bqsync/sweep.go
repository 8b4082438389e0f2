package bqsync

import (
	"context"
	"errors"
	"fmt"
	"sync/atomic"
	"time"

	"github.com/kindsync/kindsync/internal/bqsync/queue"
	"github.com/kindsync/kindsync/internal/bqsync/runstate"
	"github.com/kindsync/kindsync/internal/logging"
	"github.com/kindsync/kindsync/internal/problem"
)

const (
	// hopelessAfter is longer than a BigQuery job may run.
	hopelessAfter = 7 * time.Hour
	runsPerPage   = 300
)

// Swept is what a sweep did.
type Swept struct {
	Requeued int64 `json:"requeued"`
	Flushes  int64 `json:"flushes"`
}

// Sweep enqueues again, under new names, the work of runs that have stalled,
// and flushes that are owed. Cloud Tasks drops a task whose attempts run out, and tells nobody.
func (s *Service) Sweep(ctx context.Context) (Swept, error) {
	var requeued, flushes atomic.Int64
	occasion := fmt.Sprint("sweep ", time.Now().Truncate(s.config.StallAfter).UnixNano())
	var failures []error // one run's trouble must not keep the sweep from the others
	for _, state := range []runstate.State{runstate.Running, runstate.Queued} {
		for filter := (runstate.Filter{State: state, Limit: runsPerPage}); ; {
			runs, err := s.backends.State.Runs(ctx, filter)
			if err != nil {
				return Swept{}, err
			}
			errs := make([]error, len(runs))
			_ = eachAtOnce(ctx, runs, func(ctx context.Context, i int, run *runstate.Run) error {
				n, err := s.sweepRun(logging.WithRun(ctx, run.ID), run, occasion)
				requeued.Add(n)
				errs[i] = err
				return nil
			})
			if failures = append(failures, errs...); len(runs) < runsPerPage {
				break
			}
			filter.After = runs[len(runs)-1].ID
		}
	}
	tables, err := s.backends.State.MarkedTables(ctx)
	for _, table := range tables {
		if flushable(table) {
			failures = append(failures, s.enqueueFlush(ctx, table, nextFlush(table)))
			flushes.Add(1)
		}
	}
	return Swept{Requeued: requeued.Load(), Flushes: flushes.Load()}, errors.Join(append(failures, err)...)
}

func (s *Service) sweepRun(ctx context.Context, run *runstate.Run, occasion string) (requeued int64, err error) {
	progressed := run.PhaseStarted()
	if run.Phase == runstate.Waiting || time.Since(progressed) < s.config.StallAfter {
		return 0, nil
	}
	ranges, _, err := s.rangesOf(ctx, run)
	if err != nil {
		return 0, err
	}
	for _, r := range ranges {
		if r.Touched.After(progressed) {
			progressed = r.Touched
		}
	}
	if time.Since(progressed) > hopelessAfter && run.Phase != runstate.Kinds && run.Phase != runstate.Publish && run.Outcome == "" {
		return 0, s.abandon(ctx, run, problem.New(problem.Permanent,
			fmt.Sprintf("the run made no progress for %v. %s", hopelessAfter, run.Trouble),
			"The table is unchanged. Check that the queue is running and that /preflight passes, then run again."))
	}
	if !run.Phase.Fanned() {
		return 1, s.wake(ctx, run, occasion)
	}
	for _, r := range ranges {
		if r.Done || r.Index >= run.Fan.Started || time.Since(r.Touched) < s.config.StallAfter {
			continue
		}
		err := s.backends.Queues.Enqueue(ctx, run.Queue, queue.Task{Run: run.ID, Fan: r.Fan, Range: r.Index, Leg: r.Leg, Occasion: occasion})
		if p := problem.From(err); p != nil {
			return requeued, s.abandon(ctx, run, p)
		}
		if err != nil {
			return requeued, err
		}
		requeued++
	}
	return requeued, nil
}
