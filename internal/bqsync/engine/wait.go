package engine

import (
	"context"
	"time"

	"github.com/kindsync/kindsync/internal/bqsync/runstate"
	"github.com/kindsync/kindsync/internal/parallel"
)

const shortestPoll, longestPoll = 50 * time.Millisecond, 2 * time.Second

// An ending is an item in a linked list of the runs that end on this instance. Waiters follow the list,
// and also poll Datastore, because their run may end on another instance.
type ending struct {
	happened chan struct{}
	run      runstate.Run
	next     *ending
}

func newEnding() *ending { return &ending{happened: make(chan struct{})} }

func (e *Engine) announceEnd(run *runstate.Run) {
	e.metrics.ended(run)
	next := newEnding()
	this := e.nextEnding.Swap(next)
	this.run, this.next = *run, next
	close(this.happened)
}

// Wait returns the run when it has ended, or as it stands when ctx ends or the service drains.
func (e *Engine) Wait(ctx context.Context, run *runstate.Run) *runstate.Run {
	ctx, cancel := parallel.Until(ctx, e.Draining)
	defer cancel()
	started, here := time.Now(), e.nextEnding.Load()
	poll := time.NewTimer(shortestPoll)
	defer poll.Stop()
	for !run.State.Ended() {
		select {
		case <-here.happened:
			if here.run.ID == run.ID {
				return &here.run
			}
			here = here.next
		case <-poll.C:
			if latest, err := e.State.Run(ctx, run.ID); err == nil {
				run = latest
			}
			poll.Reset(min(longestPoll, shortestPoll+time.Since(started)/10))
		case <-ctx.Done():
			return run
		}
	}
	return run
}
