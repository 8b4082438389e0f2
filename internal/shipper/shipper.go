// Package shipper sends items to an exporter in batches, from one goroutine,
// with a bounded queue and retries. Batches leave one at a time, in order.
//
// There are two ways in. Add never waits, and drops what does not fit: it suits
// items that matter less than the caller's latency. Send waits for room and
// returns a Receipt: it suits items that must not be lost.
package shipper

import (
	"cmp"
	"context"
	"errors"
	"runtime"
	"sync"
	"sync/atomic"
	"time"
)

// abortGrace is how long Close waits for an exporter whose context it has cancelled.
const abortGrace = time.Second

// A Shipper is safe for concurrent use. It must be closed.
type Shipper[T any] struct {
	// Sleep pauses between tries and reports false if the context ended first.
	// A test may replace it before adding the first item.
	Sleep func(context.Context, time.Duration) bool

	config  Config
	options Options
	export  func(context.Context, []T) error

	mu      sync.Mutex
	queue   queue[T]
	waiting int // Send calls that are waiting for room
	closed  bool

	work    chan struct{} // tells the goroutine to look at the queue
	turn    chan struct{} // held by the first waiting Send, so that small items cannot starve a large one
	room    chan struct{} // tells the holder of turn to look at the queue
	stopped chan struct{} // closed when the goroutine has ended
	abort   context.CancelFunc

	dropped, failed atomic.Int64

	// Written only by the goroutine.
	lastReport time.Time
	closeErr   error
}

// New starts a Shipper. The export function must return when its context ends,
// and must neither change the slice nor keep it after returning.
func New[T any](config Config, export func(context.Context, []T) error, options Options) *Shipper[T] {
	options = options.WithDefaults()
	ctx, abort := context.WithCancel(context.Background())
	s := &Shipper[T]{
		Sleep:   sleep,
		config:  config,
		options: options,
		export:  export,
		queue:   queue[T]{limits: options},
		work:    make(chan struct{}, 1),
		turn:    make(chan struct{}, 1),
		room:    make(chan struct{}, 1),
		stopped: make(chan struct{}),
		abort:   abort,
	}
	go s.run(ctx)
	return s
}

// Add queues item without waiting. If the queue is full or the Shipper is
// closed, the item is dropped and counted by Dropped.
func (s *Shipper[T]) Add(item T) {
	if !s.mu.TryLock() {
		// The lock is held for nanoseconds. Spinning on it would move its cache line between cores
		// for every item. Yielding lets the holder add many items in a row.
		runtime.Gosched()
		s.mu.Lock()
	}
	if s.closed || !s.queue.fits(0) {
		s.dropped.Add(1)
	} else {
		s.push(item, 0)
	}
	s.mu.Unlock()
}

// Send queues an item of the given size in bytes, waiting for room. An item
// larger than the byte bounds still goes, alone. Send fails only if ctx ends or
// the Shipper is closed, and then the item was not queued.
//
// The items of one batch share a Receipt. A failed batch does not hold back
// later ones, so a caller must wait for each distinct Receipt.
func (s *Shipper[T]) Send(ctx context.Context, item T, size int) (*Receipt, error) {
	if err := ctx.Err(); err != nil {
		return nil, err
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.waiting > 0 || !s.queue.fits(size) {
		if err := s.awaitRoom(ctx, size); err != nil {
			return nil, err
		}
	}
	if s.closed {
		return nil, ErrClosed
	}
	return s.push(item, size).receipt(), nil
}

// awaitRoom returns nil once size fits or the Shipper is closed. It is called,
// and returns, with s.mu held.
func (s *Shipper[T]) awaitRoom(ctx context.Context, size int) error {
	s.waiting++
	defer func() { s.waiting-- }()

	s.mu.Unlock()
	select {
	case s.turn <- struct{}{}:
		s.mu.Lock()
		defer func() { <-s.turn }()
	case <-ctx.Done():
		s.mu.Lock()
		return ctx.Err()
	}

	for !s.closed && !s.queue.fits(size) {
		s.queue.sealIfAlone()
		signal(s.work)
		s.mu.Unlock()
		select {
		case <-s.room:
			s.mu.Lock()
		case <-ctx.Done():
			s.mu.Lock()
			return ctx.Err()
		}
	}
	return nil
}

// push queues item, and wakes the goroutine only if it has a new batch to time or to send.
func (s *Shipper[T]) push(item T, size int) *batch[T] {
	b := s.queue.push(item, size)
	if len(b.items) == 1 || b.sealed {
		signal(s.work)
	}
	return b
}

// Flush waits until every item queued before the call has been exported or
// given up on. Its only error is ctx's: failures show in Failed and in Receipts.
func (s *Shipper[T]) Flush(ctx context.Context) error {
	s.mu.Lock()
	last := s.queue.newest()
	if last == nil {
		s.mu.Unlock()
		return nil
	}
	last.sealed = true
	receipt := last.receipt()
	s.mu.Unlock()

	signal(s.work)
	return await(ctx, receipt.done)
}

// Close sends what is queued, stops the goroutine and returns Config.Close's
// error. If ctx ends first, the export in flight is cancelled, everything not
// yet exported fails, and ctx's error is returned too. Close may be repeated.
func (s *Shipper[T]) Close(ctx context.Context) error {
	defer s.abort()
	err := ctx.Err()
	if err != nil {
		s.abort() // before the goroutine wakes, so that it starts no further export
	}
	s.mu.Lock()
	s.closed = true
	s.mu.Unlock()
	signal(s.work)
	signal(s.room)

	if err = cmp.Or(err, await(ctx, s.stopped)); err == nil {
		return s.closeErr
	}
	s.abort()
	select {
	case <-s.stopped:
		return errors.Join(err, s.closeErr)
	case <-time.After(abortGrace):
		return err
	}
}

// Dropped returns how many items Add has turned away.
func (s *Shipper[T]) Dropped() int64 { return s.dropped.Load() }

// Failed returns how many queued items were given up on.
func (s *Shipper[T]) Failed() int64 { return s.failed.Load() }

// A Receipt tells what became of one batch.
type Receipt struct {
	done chan struct{}
	err  error
}

// Wait returns nil once the batch has been exported, the export's last error if
// it was given up on, or ctx's error if that ends first.
func (r *Receipt) Wait(ctx context.Context) error {
	if err := await(ctx, r.done); err != nil {
		return err
	}
	return r.err
}

// await waits for done to close. A finished result wins over an ended context.
func await(ctx context.Context, done <-chan struct{}) error {
	select {
	case <-done:
	case <-ctx.Done():
	}
	select {
	case <-done:
		return nil
	default:
		return ctx.Err()
	}
}

func signal(c chan<- struct{}) {
	select {
	case c <- struct{}{}:
	default:
	}
}
