package notify

import (
	"fmt"
	"time"

	"github.com/kindsync/kindsync/internal/bqsync/runstate"
	"github.com/kindsync/kindsync/internal/problem"
)

const (
	// With these pauses, maxFailures outlasts an outage of a day.
	firstPause, longestPause = time.Second, 30 * time.Minute
	maxFailures              = 60
	// maxRefusals attempts are spread over about an hour of sweeps, which is long enough for a new IAM grant to
	// take effect.
	maxRefusals = 5
)

// afterAttempt returns the state of a notice after an attempt to publish it has returned err.
func afterAttempt(n runstate.Notice, err error, now time.Time) runstate.Notice {
	n.Retry = time.Time{}
	if err == nil {
		n.Delivered, n.GivenUp, n.Error = true, false, nil
		return n
	}
	n.Failures++
	n.Failed, n.Error = now, problem.From(err)
	refused := n.Error != nil
	if refused {
		n.Refusals++
	} else {
		n.Error = problem.New(problem.Unavailable, fmt.Sprintf("%.500v", err),
			"Call /preflight to test the topic. If the service gives up on the message, start any job that depends on it yourself.")
	}
	if n.GivenUp = n.Failures >= maxFailures || n.Refusals >= maxRefusals; !n.GivenUp && !refused {
		n.Retry = now.Add(pause(n.Failures))
	}
	return n
}

func pause(failures int) time.Duration {
	d := firstPause
	for ; failures > 1 && d < longestPause; failures-- {
		d *= 2
	}
	return min(d, longestPause)
}

// isOverdue reports whether the sweep should make the next attempt, because no worker or task has made it in time.
func isOverdue(run *runstate.Run, now time.Time, stallAfter time.Duration) bool {
	cutoff := now.Add(-stallAfter)
	return run.Ended.Before(cutoff) && run.Notice.Failed.Before(cutoff) && run.Notice.Retry.Before(cutoff)
}
