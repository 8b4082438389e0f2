package notify

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/kindsync/kindsync/internal/bqsync/runstate"
	"github.com/kindsync/kindsync/internal/parallel"
)

const (
	runsPerPage = 4 * parallel.Limit
	// sweepTime keeps an unresponsive Pub/Sub from holding the sweep past its deadline. The next sweep makes the
	// remaining attempts.
	sweepTime = time.Minute
)

// Sweep makes the attempts that are overdue, and returns how many there were.
func (n *Notifier) Sweep(ctx context.Context) (attempts int64, err error) {
	var failures []error // one failure must not stop the sweep
	for started, after := time.Now(), ""; ; {
		runs, err := n.State.RunsOwingNotices(ctx, after, runsPerPage)
		overdue := slices.DeleteFunc(slices.Clone(runs), func(run *runstate.Run) bool { return !isOverdue(run, time.Now(), n.Config.StallAfter) })
		errAttempts := parallel.All(ctx, overdue, func(ctx context.Context, run *runstate.Run) error { return n.resume(ctx, run, true) })
		attempts, failures = attempts+int64(len(overdue)), append(failures, err, errAttempts)
		if len(runs) < runsPerPage || time.Since(started) > sweepTime {
			return attempts, errors.Join(failures...)
		}
		after = runs[len(runs)-1].ID
	}
}
