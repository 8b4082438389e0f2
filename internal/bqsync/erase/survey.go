package erase

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"time"

	"cloud.google.com/go/datastore/apiv1/datastorepb"

	"github.com/kindsync/kindsync/internal/bqsync/keypath"
	"github.com/kindsync/kindsync/internal/bqsync/plan"
	"github.com/kindsync/kindsync/internal/bqsync/publish"
	"github.com/kindsync/kindsync/internal/bqsync/runstate"
	"github.com/kindsync/kindsync/internal/bqsync/source"
	"github.com/kindsync/kindsync/internal/bqsync/table"
	"github.com/kindsync/kindsync/internal/problem"
)

// maxEntities bounds what one erase finds in one table. Each is looked up, and has a digest in the run's record.
const maxEntities = 10_000

// survey decides one table's erase, and adds what that costs to used. It changes nothing.
func (e *Eraser) survey(ctx context.Context, erasure plan.Erasure, t table.Table, used *runstate.Counts) (_ decision, err error) {
	if err := e.Gate.CheckErasable(t.Ref); err != nil {
		return decision{}, err
	}
	f := findings{erasure: erasure, ref: t.Ref, kind: t.Source.Kind}
	// The changed keys are read before the logs, because a catch-up could move a key from the former to the latter
	// in between.
	batches, err := e.batchesWith(ctx, t.Ref, erasure)
	if err != nil {
		return decision{}, err
	}
	f.changed = coveredIn(batches, erasure)
	f.Holdings, err = publish.FindHoldings(ctx, e.Warehouse, t, chosenBy(erasure), maxEntities+1)
	if used.BigQueryBytes += f.BytesBilled; err != nil {
		return decision{}, err
	}
	keys := slices.Collect(maps.Keys(f.held()))
	if len(keys) > maxEntities {
		return decision{}, problem.New(problem.OverLimit, fmt.Sprintf("table %s has more than %d of the entities to erase, so none of its rows was removed", t.Ref, maxEntities),
			"Give fewer keys, or first erase some of the descendants by their own keys.")
	}
	// The read time comes last, so that every row that was found is older.
	if f.readTime, f.versions, err = e.lookUp(ctx, t.Source, erasure.Namespace, keys, used); err != nil {
		return decision{}, err
	}
	return decide(f), nil
}

// lookUp returns a time that covers every finished write, and the versions of those entities that existed then.
func (e *Eraser) lookUp(ctx context.Context, of table.Source, namespace string, texts []string, used *runstate.Counts) (at time.Time, versions map[string]int64, err error) {
	var keys []*datastorepb.Key
	for _, text := range texts {
		if key, err := keypath.ParseText(text, namespace); err == nil { // text that is not a valid key cannot name an entity
			keys = append(keys, key)
		}
	}
	if len(keys) == 0 {
		return at, nil, nil
	}
	reader, err := e.Datastore.Open(of.Database, of.Kind)
	if err != nil {
		return at, nil, err
	}
	defer func() { used.BilledReads += reader.Billed() }()
	release, err := e.Slots.Take(ctx)
	if err != nil {
		return at, nil, err
	}
	defer release()
	if at, err = reader.Now(ctx); err != nil {
		return at, nil, err
	}
	versions = map[string]int64{}
	for page, err := range reader.At(at).Lookup(ctx, keys) {
		if err != nil {
			return at, nil, err
		}
		for _, entity := range page.Entities {
			result, err := source.Decode(entity)
			if err != nil {
				return at, nil, err
			}
			versions[keypath.Text(result.GetEntity().GetKey())] = result.GetVersion()
		}
		page.Release()
	}
	used.EntitiesRead += int64(len(versions))
	return at, versions, nil
}
