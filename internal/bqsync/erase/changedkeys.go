package erase

import (
	"context"
	"maps"
	"slices"

	"github.com/kindsync/kindsync/internal/bqsync/bqname"
	"github.com/kindsync/kindsync/internal/bqsync/plan"
	"github.com/kindsync/kindsync/internal/bqsync/runstate"
	"github.com/kindsync/kindsync/internal/bqsync/warehouse"
)

// This file removes erased keys from the changed keys that wait for a flush. Otherwise they would be written
// to a change log again.

const (
	maxBatches    = 500_000
	batchesAtOnce = 100
)

// batchesWith returns the table's batches that have a key to erase.
func (e *Eraser) batchesWith(ctx context.Context, ref bqname.Ref, erasure plan.Erasure) (found []*runstate.ChangedKeys, err error) {
	names, err := e.State.ChangedKeyBatches(ctx, ref, maxBatches)
	if err != nil {
		return nil, err
	}
	for some := range slices.Chunk(names, batchesAtOnce) {
		batches, err := e.State.ChangedKeys(ctx, some)
		if err != nil {
			return nil, err
		}
		for _, batch := range batches {
			if batch != nil && len(coveredIn([]*runstate.ChangedKeys{batch}, erasure)) > 0 {
				found = append(found, batch)
			}
		}
	}
	return found, nil
}

func coveredIn(batches []*runstate.ChangedKeys, erasure plan.Erasure) (keys []string) {
	for _, batch := range batches {
		for _, key := range batch.Keys[erasure.Namespace] {
			if len(erasure.Covering(key)) > 0 {
				keys = append(keys, key)
			}
		}
	}
	slices.Sort(keys)
	return slices.Compact(keys)
}

// dropChangedKeys runs after the erase's statements. It looks the keys up again, because an event may be for
// an entity that has been created since.
func (e *Eraser) dropChangedKeys(ctx context.Context, run *runstate.Run) error {
	erasure, ref := *run.Request.Erase, run.Request.Table
	batches, err := e.batchesWith(ctx, ref, erasure)
	if err != nil || len(batches) == 0 {
		return err
	}
	gone := slices.Sorted(slices.Values(run.Work.Erasing.Statements.Gone))
	keys := slices.DeleteFunc(coveredIn(batches, erasure), func(key string) bool {
		_, erased := slices.BinarySearch(gone, warehouse.DigestOfKey(key))
		return !erased
	})
	_, versions, err := e.lookUp(ctx, run.Source, erasure.Namespace, keys, &run.Counts)
	if err != nil {
		return err
	}
	var replaced []string
	var replacements []*runstate.ChangedKeys
	for _, batch := range batches {
		rest := maps.Clone(batch.Keys)
		rest[erasure.Namespace] = slices.DeleteFunc(slices.Clone(rest[erasure.Namespace]), func(key string) bool {
			_, erased := slices.BinarySearch(keys, key)
			_, exists := versions[key]
			return erased && !exists
		})
		if len(rest[erasure.Namespace]) == len(batch.Keys[erasure.Namespace]) {
			continue
		}
		maps.DeleteFunc(rest, func(_ string, keys []string) bool { return len(keys) == 0 })
		if replaced = append(replaced, batch.Name); len(rest) > 0 {
			replacements = append(replacements, runstate.NewChangedKeys(ref, rest))
		}
	}
	// This commit fails for a worker that stalled until its run was over. The batches that it listed may be for a
	// row that the table has gained since.
	if err := e.State.Commit(ctx, run); err != nil {
		return err
	}
	if err := e.State.PutChangedKeys(ctx, replacements); err != nil {
		return err
	}
	return e.State.DeleteBatches(ctx, replaced)
}
