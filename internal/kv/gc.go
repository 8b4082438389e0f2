package kv

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"sync/atomic"
	"time"

	"cloud.google.com/go/datastore"
	"golang.org/x/sync/errgroup"
	"golang.org/x/sync/semaphore"
	"google.golang.org/api/iterator"
)

// CollectGarbageTimeout means that GC.Ttl ran out. The next collection takes up what is left.
var CollectGarbageTimeout = errors.New("CollectGarbage timed out") //nolint:staticcheck // callers rely on this name

// GC tunes CollectGarbage. Zero fields take their defaults.
type GC struct {
	Ttl    time.Duration // how long to work; default 50 s
	Leeway time.Duration // how long an expired entry is kept; default 24 h
}

const (
	// A database that still has App Engine's entity groups allows a transaction 25 of them.
	gcBatchSize = 25
	// One round trip lists about 300 keys, which is too few to keep the deletes busy, but it can skip 1,000. So one
	// query skips ahead to cut the garbage into spans, and several others list those spans.
	gcSpanSize = 1000
	gcScanners = 8
	// Rechecking an entry loads its value, so the batches in flight share a memory budget. The minimum charge for a
	// batch limits how many there are.
	gcBudgetBytes   = 64 << 20
	gcMinBatchBytes = gcBudgetBytes / 128
	// Batches in flight when Ttl runs out get this long to finish, so that they are counted.
	gcGrace = 5 * time.Second
)

// CollectGarbage removes entries that expired more than gc.Leeway ago. It returns how many it removed, even if it fails.
// It never removes an entry that has no expiry, or one that has been renewed meanwhile. A nil gc means the defaults.
func (s *Store) CollectGarbage(ctx context.Context, gc *GC) (int, error) {
	gc = cmp.Or(gc, &GC{})
	if gc.Leeway < 0 {
		return 0, fmt.Errorf("a leeway of %v would remove entries that have not expired", gc.Leeway)
	}
	now := time.Now()
	deadline := now.Add(cmp.Or(gc.Ttl, 50*time.Second))
	c := &collection{
		store:  s,
		cutoff: now.Add(-cmp.Or(gc.Leeway, 24*time.Hour)),
	}
	c.batchBytes.Store(gcBatchSize * MaxValueBytes)

	err := c.run(ctx, deadline)
	switch {
	case err == nil:
	case ctx.Err() != nil:
		err = ctx.Err()
	case !time.Now().Before(deadline):
		err = CollectGarbageTimeout
	}
	return int(c.removed.Load()), err
}

// A collection is one call of CollectGarbage.
type collection struct {
	store      *Store
	cutoff     time.Time
	batchBytes atomic.Int64 // what a batch is charged: the worst case at first, then the size of the latest
	removed    atomic.Int64
}

func (c *collection) run(ctx context.Context, deadline time.Time) error {
	ctx, cancel := context.WithDeadline(ctx, deadline.Add(gcGrace))
	defer cancel()
	scanCtx, stopScans := context.WithDeadline(ctx, deadline)
	defer stopScans()

	// A failure stops the scans, but lets the other batches finish and be counted.
	group, scanCtx := errgroup.WithContext(scanCtx)
	start := func(limit *semaphore.Weighted, charge int64, work func() error) error {
		if err := limit.Acquire(scanCtx, charge); err != nil {
			return err
		}
		group.Go(func() error {
			defer limit.Release(charge)
			return work()
		})
		return nil
	}
	budget := semaphore.NewWeighted(gcBudgetBytes)
	startBatch := func(keys []*datastore.Key) error {
		return start(budget, c.batchBytes.Load(), func() error { return c.removeExpired(ctx, keys) })
	}
	scanners := semaphore.NewWeighted(gcScanners)
	startScan := func(span *datastore.Query) error {
		return start(scanners, 1, func() error { return c.scan(scanCtx, span, startBatch) })
	}
	group.Go(func() error { return c.divide(scanCtx, startScan) })
	return group.Wait()
}

// divide hands emit queries that together select the garbage, oldest first.
func (c *collection) divide(ctx context.Context, emit func(*datastore.Query) error) error {
	// Other writers store "never" as the zero time, which sorts before every cutoff.
	rest := datastore.NewQuery(c.store.kind).KeysOnly().Order(expiresProperty).
		FilterField(expiresProperty, ">", time.Time{}).FilterField(expiresProperty, "<", c.cutoff)
	for {
		ahead := c.store.client.Run(ctx, rest.Offset(gcSpanSize-1).Limit(1))
		_, err := ahead.Next(nil)
		if errors.Is(err, iterator.Done) {
			return emit(rest)
		}
		if err != nil {
			return err
		}
		end, err := ahead.Cursor()
		if err != nil {
			return err
		}
		if err := emit(rest.End(end)); err != nil {
			return err
		}
		rest = rest.Start(end)
	}
}

// scan hands the keys that span selects to emit, in batches.
func (c *collection) scan(ctx context.Context, span *datastore.Query, emit func([]*datastore.Key) error) error {
	results := c.store.client.Run(ctx, span)
	var keys []*datastore.Key
	for {
		key, err := results.Next(nil)
		if errors.Is(err, iterator.Done) {
			break
		}
		if err != nil {
			return err
		}
		if keys = append(keys, key); len(keys) == gcBatchSize {
			if err := emit(keys); err != nil {
				return err
			}
			keys = nil
		}
	}
	if len(keys) == 0 {
		return nil
	}
	return emit(keys)
}

// removeExpired deletes those of keys that are still garbage when read in a transaction.
func (c *collection) removeExpired(ctx context.Context, keys []*datastore.Key) error {
	var garbage []*datastore.Key
	// With BeginLater, the client would fetch deferred keys in a second transaction, whose locks would block this one.
	err := c.store.transact(ctx, func(tx *datastore.Transaction) error {
		entities := make([]datastore.PropertyList, len(keys))
		// A MultiError means that some entities no longer exist. Those load as empty, so they have no expiry and are skipped.
		if err := tx.GetMulti(keys, entities); err != nil {
			if _, ok := errors.AsType[datastore.MultiError](err); !ok {
				return err
			}
		}
		garbage = nil
		size := 0
		for i, entity := range entities {
			if kv, err := fromEntity("", entity); err == nil && kv.expiredBy(c.cutoff) {
				garbage = append(garbage, keys[i])
				size += len(kv.Value)
			}
		}
		c.batchBytes.Store(int64(max(size, gcMinBatchBytes)))
		return tx.DeleteMulti(garbage)
	})
	if err == nil {
		c.removed.Add(int64(len(garbage)))
	}
	return err
}
