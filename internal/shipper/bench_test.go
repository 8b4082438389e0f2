package shipper_test

import (
	"context"
	"fmt"
	"slices"
	"sync"
	"testing"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/kindsync/kindsync/internal/shipper"
)

type batcher interface {
	Add(int)
	Flush(context.Context) error
	Close(context.Context) error
}

// A channelBatcher is the baseline: a buffered channel that one goroutine drains, with a ticker.
type channelBatcher struct {
	items   chan int
	flushes chan chan struct{}
}

func newChannelBatcher(export func(context.Context, []int) error, options shipper.Options) batcher {
	c := channelBatcher{make(chan int, options.Queue), make(chan chan struct{})}
	batch := make([]int, 0, options.Size)
	ship := func() {
		_ = export(context.Background(), batch)
		batch = batch[:0]
	}
	gather := func(item int) {
		if batch = append(batch, item); len(batch) == options.Size {
			ship()
		}
	}
	go func() {
		tick := time.Tick(options.Interval)
		for {
			select {
			case item := <-c.items:
				gather(item)
			case <-tick:
				ship()
			case done, open := <-c.flushes:
				if !open {
					return
				}
				for range len(c.items) {
					gather(<-c.items)
				}
				ship()
				close(done)
			}
		}
	}()
	return c
}

// Add blocks on a full queue, which is how a plain batcher avoids dropping.
func (c channelBatcher) Add(item int) { c.items <- item }

func (c channelBatcher) Flush(context.Context) error {
	done := make(chan struct{})
	c.flushes <- done
	<-done
	return nil
}

func (c channelBatcher) Close(context.Context) error {
	close(c.flushes)
	return nil
}

// BenchmarkAdd measures items delivered, not items accepted. The shipper's Add
// cannot block, so its producers avoid drops by flushing after their share of
// the queue. The baseline runs both that way and on its own backpressure.
func BenchmarkAdd(b *testing.B) {
	options := shipper.Options{}.WithDefaults()
	newShipper := func(export func(context.Context, []int) error, options shipper.Options) batcher {
		return shipper.New(shipper.Config{}, export, options)
	}
	for _, producers := range []int{1, 8} {
		for _, contender := range []struct {
			name    string
			start   func(func(context.Context, []int) error, shipper.Options) batcher
			flushes bool
		}{
			{"shipper", newShipper, true},
			{"channel", newChannelBatcher, false},
			{"channel-flushing", newChannelBatcher, true},
		} {
			b.Run(fmt.Sprintf("producers=%d/%s", producers, contender.name), func(b *testing.B) {
				delivered := 0
				s := contender.start(func(_ context.Context, items []int) error { delivered += len(items); return nil }, options)
				each, share := b.N/producers+1, options.Queue/producers
				b.ReportAllocs()
				var group sync.WaitGroup
				for range producers {
					group.Go(func() {
						for left := each; left > 0; left -= share {
							for item := range min(left, share) {
								s.Add(item)
							}
							if contender.flushes || left <= share {
								_ = s.Flush(b.Context())
							}
						}
					})
				}
				group.Wait()
				if err := s.Close(b.Context()); err != nil || delivered != each*producers {
					b.Fatalf("delivered %d of %d items: %v", delivered, each*producers, err)
				}
				b.ReportMetric(float64(delivered)/b.Elapsed().Seconds(), "items/s")
			})
		}
	}
}

// A sender queues an item, waiting for room, and returns the means to wait for its export.
type sender[R receipt] func(ctx context.Context, item, size int) (R, error)

type receipt interface {
	comparable
	Wait(context.Context) error
}

// A channelReceipt tells one item's producer what became of it.
type channelReceipt chan error

func (r channelReceipt) Wait(ctx context.Context) error {
	select {
	case err := <-r:
		return err
	case <-ctx.Done():
		return ctx.Err()
	}
}

// newChannelSender is the baseline for Send: a buffered channel that one goroutine drains, and a reply channel
// for each item. It exports whatever has gathered, as an Eager shipper does. It has no bound on bytes and no retries.
func newChannelSender(export func(context.Context, []int) error, options shipper.Options) (_ sender[channelReceipt], stop func()) {
	type request struct {
		item  int
		reply channelReceipt
	}
	requests := make(chan request, options.Queue)
	go func() {
		var items []int
		var replies []channelReceipt
		for r := range requests {
			if items, replies = append(items, r.item), append(replies, r.reply); len(items) < options.Size && len(requests) > 0 {
				continue
			}
			err := export(context.Background(), items)
			for _, reply := range replies {
				reply <- err
			}
			items, replies = items[:0], replies[:0]
		}
	}()
	return func(ctx context.Context, item, _ int) (channelReceipt, error) {
		reply := make(channelReceipt, 1)
		select {
		case requests <- request{item, reply}:
			return reply, nil
		case <-ctx.Done():
			return nil, ctx.Err()
		}
	}, func() { close(requests) }
}

// BenchmarkSend measures items whose producers know that they were exported. A producer either
// waits for each item, as a request does, or for a thousand at a time, as a copy does.
func BenchmarkSend(b *testing.B) {
	options := shipper.Options{Eager: true}.WithDefaults()
	for _, load := range []struct{ producers, window int }{{1, 1000}, {8, 1000}, {1, 1}, {16, 1}} {
		name := fmt.Sprintf("producers=%d/window=%d/", load.producers, load.window)
		delivered := 0
		export := func(_ context.Context, items []int) error { delivered += len(items); return nil }
		b.Run(name+"shipper", func(b *testing.B) {
			s := shipper.New(shipper.Config{}, export, options)
			defer s.Close(b.Context())
			measureSend(b, s.Send, load.producers, load.window, &delivered)
		})
		b.Run(name+"channel", func(b *testing.B) {
			send, stop := newChannelSender(export, options)
			defer stop()
			measureSend(b, send, load.producers, load.window, &delivered)
		})
	}
}

func measureSend[R receipt](b *testing.B, send sender[R], producers, window int, delivered *int) {
	*delivered = 0
	each := b.N/producers + 1
	b.ReportAllocs()
	group, ctx := errgroup.WithContext(b.Context())
	for range producers {
		group.Go(func() error {
			var receipts []R
			for left := each; left > 0; left -= window {
				receipts = receipts[:0]
				for item := range min(left, window) {
					r, err := send(ctx, item, 1)
					if err != nil {
						return err
					}
					receipts = append(receipts, r)
				}
				for _, r := range slices.Compact(receipts) {
					if err := r.Wait(ctx); err != nil {
						return err
					}
				}
			}
			return nil
		})
	}
	if err := group.Wait(); err != nil || *delivered != each*producers {
		b.Fatalf("delivered %d of %d items: %v", *delivered, each*producers, err)
	}
	b.ReportMetric(float64(*delivered)/b.Elapsed().Seconds(), "items/s")
}
