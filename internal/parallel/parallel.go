// Package parallel makes independent calls at the same time.
package parallel

import (
	"cmp"
	"context"
	"sync"

	"golang.org/x/sync/errgroup"
	"golang.org/x/sync/semaphore"
)

// Limit is how many calls Each makes at once.
const Limit = 16

// Do runs every step to its end, and returns the error of the first, in the order given, that fails.
func Do(steps ...func() error) error {
	errs := make([]error, len(steps))
	var group sync.WaitGroup
	for i, step := range steps {
		group.Go(func() { errs[i] = step() })
	}
	group.Wait()
	return cmp.Or(errs...)
}

// Each calls visit for every item. The first error cancels the other calls.
func Each[T any](ctx context.Context, items []T, visit func(ctx context.Context, i int, item T) error) error {
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(Limit)
	for i, item := range items {
		group.Go(func() error { return visit(ctx, i, item) })
	}
	return group.Wait()
}

// Until returns a context that also ends when stop does.
func Until(ctx, stop context.Context) (context.Context, context.CancelFunc) {
	ctx, cancel := context.WithCancel(ctx)
	unwatch := context.AfterFunc(stop, cancel)
	return ctx, func() { unwatch(); cancel() }
}

// Slots bound how many callers do something at once.
type Slots struct {
	free *semaphore.Weighted
	stop context.Context
}

// NewSlots returns n slots, which nobody waits for once stop has ended.
func NewSlots(stop context.Context, n int64) *Slots {
	return &Slots{free: semaphore.NewWeighted(n), stop: stop}
}

// Take waits for a slot. Calling release more than once is harmless.
func (s *Slots) Take(ctx context.Context) (release func(), err error) {
	ctx, cancel := Until(ctx, s.stop)
	defer cancel()
	if err := s.free.Acquire(ctx, 1); err != nil {
		return nil, err
	}
	return sync.OnceFunc(func() { s.free.Release(1) }), nil
}
