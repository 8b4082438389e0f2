package main

import (
	"context"
	"fmt"
	"net/url"
	"runtime"
	"slices"

	"github.com/kindsync/kindsync/bench/itemserver"
	"github.com/kindsync/kindsync/bench/workload"
	"github.com/kindsync/kindsync/internal/config"
)

// mirroredItems compares first syncs of DynamoDB tables: their CPU with no latency, and their wall time with it.
func mirroredItems(ctx context.Context, r *rig) (*table, error) {
	t := newTable(fmt.Sprintf("The service beside %s, with up to %d segments each. The wall times have %v added to every backend call.", itemScanner.name, config.CopySlots, addedLatency),
		"Items", "CPU per row", "(d)", "Ratio", "Target", "Peak memory", "(d)", "Wall time", "Of which the MERGE", "(d)")
	for _, c := range []cpuCase{
		{workload.Flat, 1000, 0},
		{workload.Flat, 300_000, 9},
		{workload.Nested, 40_000, 5},
		{workload.Wide, 10_000, 5},
		{workload.Blobs, 1000, 1.5},
	} {
		k, err := r.loadItems(ctx, c.shape, scatteredIDs(r.scaled(c.rows)))
		if err != nil {
			return nil, err
		}
		results, err := r.interleave(r.serviceSync(ctx, k, 0, equalReaders), r.baselineSync(ctx, k, 0, itemScanner),
			r.serviceSync(ctx, k, addedLatency, equalReaders), r.baselineSync(ctx, k, addedLatency, itemScanner))
		if err != nil {
			return nil, fmt.Errorf("%s: %w", c.shape.Name, err)
		}
		service, d := results[0], results[1]
		t.add(slices.Concat([]string{k.String()}, c.cells(k, service, d),
			[]string{service.peak(), d.peak(), results[2].wall(), duration(results[2].publishSeconds), results[3].wall()})...)
	}
	return t, nil
}

// loadItems is load for a DynamoDB table.
func (r *rig) loadItems(ctx context.Context, shape workload.Shape, ids []int64) (*kind, error) {
	k := &kind{name: r.unique("items"), shape: shape.AsItems(), settings: url.Values{"source": {"dynamodb"}}, digests: make(map[int64]int64, len(ids))}
	items := make([]itemserver.Item, len(ids))
	err := concurrently(ctx, len(ids), runtime.NumCPU(), func(i int) (err error) {
		attributes, digest := k.shape.Item(ids[i])
		items[i], err = itemserver.NewItem(ids[i], attributes)
		k.note(ids[i], digest, items[i].Bytes)
		return err
	})
	r.dynamoDB.AddTable(k.name, items)
	return k, err
}
