// Package notify publishes runs to Pub/Sub when they end, at least once.
//
// The message for a run is called its notice. The transaction that ends a run also records that its notice is
// due. The worker that ended the run makes the first attempt, and tasks retry during an outage. The sweep
// makes any attempt that is overdue, so delivery depends on neither that worker nor the queue.
package notify

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"strings"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promauto"

	"github.com/kindsync/kindsync/internal/bqsync/queue"
	"github.com/kindsync/kindsync/internal/bqsync/runstate"
	"github.com/kindsync/kindsync/internal/config"
	"github.com/kindsync/kindsync/internal/logging"
	"github.com/kindsync/kindsync/internal/problem"
)

const (
	attemptTimeout = 30 * time.Second
	// headStart is how long other workers leave the first attempt to the one that ended the run.
	headStart = 3 * time.Second
	// retrySuffix marks the tasks of this package. An older release takes one for the task of a finished run, and
	// ignores it.
	retrySuffix = "notice "
)

// The values of the metric's label.
const (
	delivered = "delivered"
	failed    = "failed"
	givenUp   = "given_up"
)

// Dependencies are what a Notifier works with.
type Dependencies struct {
	Config config.Config
	State  *runstate.Store
	Queues *queue.Queues
	Topics *Topics
	// Render returns a run's JSON, as /runs/ID gives it.
	Render func(context.Context, *runstate.Run) ([]byte, error)
}

// A Notifier delivers the notices of runs. Any number can share one state database.
type Notifier struct {
	Dependencies
	attempts *prometheus.CounterVec
}

// New returns a notifier. It does no I/O.
func New(d Dependencies, registry prometheus.Registerer) *Notifier {
	attempts := promauto.With(registry).NewCounterVec(prometheus.CounterOpts{
		Namespace: "kindsync", Name: "notifications_total", Help: "Attempts to publish a run to Pub/Sub.",
	}, []string{"result"})
	for _, result := range []string{delivered, failed, givenUp} {
		attempts.WithLabelValues(result) // an alert on an increase needs the zero before it
	}
	return &Notifier{Dependencies: d, attempts: attempts}
}

// Announce makes the first attempt for a run that has ended, if it owes a notice.
// Pub/Sub's failures are stored on the run, and are not returned.
func (n *Notifier) Announce(ctx context.Context, run *runstate.Run) error {
	if run.EndedHere || run.Notice.Failures > 0 {
		return n.resume(ctx, run, run.EndedHere)
	}
	// Several workers see the end of a cancelled run. The one that ended it may have died, so the others leave a task to check.
	later := *run
	later.Notice.Retry = run.Ended.Add(headStart)
	return n.resume(ctx, &later, false)
}

// IsRetry reports whether a task is for Retry.
func IsRetry(task queue.Task) bool { return strings.HasPrefix(task.Suffix, retrySuffix) }

func retryOf(run *runstate.Run) queue.Task {
	return queue.Task{Run: run.ID, Suffix: fmt.Sprint(retrySuffix, run.Notice.Failures), Due: run.Notice.Retry}
}

// Retry makes the attempt that a task stands for. An error means that the task should be delivered again.
func (n *Notifier) Retry(ctx context.Context, task queue.Task) error {
	run, err := n.State.Run(ctx, task.Run)
	if err != nil {
		return unlessProblem(err) // the run has been collected
	}
	return n.resume(ctx, run, task.Suffix == retryOf(run).Suffix)
}

// resume makes an attempt if isTurn, and then schedules the next. Duplicate tasks pass false, so that they
// cannot use up the attempts.
func (n *Notifier) resume(ctx context.Context, run *runstate.Run, isTurn bool) (err error) {
	if !run.OwesNotice() {
		return nil
	}
	// A caller that hangs up must not count as a failure, or leave a delivery unrecorded.
	ctx, cancel := context.WithTimeout(context.WithoutCancel(logging.WithRun(ctx, run.ID)), attemptTimeout)
	defer cancel()
	if isTurn {
		run, err = n.attempt(ctx, run)
	}
	if err == nil && !run.Notice.Retry.IsZero() {
		err = n.Queues.Enqueue(ctx, n.Config.TasksQueue, retryOf(run))
	}
	return unlessProblem(err) // if the queue cannot be used, the sweep makes the next attempt
}

// attempt publishes a run, and returns it with the outcome stored.
func (n *Notifier) attempt(ctx context.Context, run *runstate.Run) (*runstate.Run, error) {
	shown := *run
	shown.Notice = runstate.Notice{} // a delivered message must not warn about its own delivery
	body, err := n.Render(ctx, &shown)
	if err != nil {
		return nil, err
	}
	message, outcome := messageOf(run, body)
	if outcome == nil {
		outcome = n.Topics.Publish(ctx, run.Notice.Topic, message)
	}
	notice := afterAttempt(run.Notice, outcome, time.Now().UTC())
	n.report(ctx, run, notice)
	latest, err := n.State.Modify(ctx, run.ID, func(stored *runstate.Run) error {
		if !notice.Delivered && (stored.Notice.Delivered || stored.Notice.Failures != run.Notice.Failures) {
			return runstate.ErrOvertaken
		}
		stored.Notice = notice
		return nil
	})
	if errors.Is(err, runstate.ErrOvertaken) {
		return latest, nil
	}
	return latest, err
}

func (n *Notifier) report(ctx context.Context, run *runstate.Run, notice runstate.Notice) {
	log := slog.With("table", run.Request.Table.String(), "topic", notice.Topic)
	switch {
	case notice.Delivered:
		n.attempts.WithLabelValues(delivered).Inc()
	case notice.GivenUp:
		n.attempts.WithLabelValues(givenUp).Inc()
		log.ErrorContext(ctx, "notification given up", "attempts", notice.Failures, "error", notice.Error.Message, "remedy", notice.Error.Remedy)
	default:
		n.attempts.WithLabelValues(failed).Inc()
		log.WarnContext(ctx, "notification failed", "attempts", notice.Failures, "error", notice.Error.Message, "remedy", notice.Error.Remedy)
	}
}

func unlessProblem(err error) error {
	if problem.From(err) != nil {
		return nil
	}
	return err
}
