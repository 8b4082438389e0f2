package baseline

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"strconv"

	"cloud.google.com/go/datastore"
	"golang.org/x/sync/errgroup"
	"google.golang.org/api/iterator"
)

// scatterPerRange is the oversampling that Google's own query splitter uses.
const scatterPerRange = 32

// A keyRange holds the IDs above After, through Last. Zero is no bound.
type keyRange struct{ After, Last int64 }

func (b *baseline) split(ctx context.Context, kind string, parts int) ([]keyRange, error) {
	keys, err := b.datastore.GetAll(ctx, datastore.NewQuery(kind).Order("__scatter__").KeysOnly().Limit(parts*scatterPerRange), nil)
	slices.SortFunc(keys, func(a, b *datastore.Key) int { return cmp.Compare(a.ID, b.ID) })
	ranges := make([]keyRange, max(1, min(parts, len(keys))))
	for i := 1; i < len(ranges); i++ {
		cut := keys[i*len(keys)/len(ranges)].ID
		ranges[i-1].Last, ranges[i].After = cut, cut
	}
	return ranges, err
}

func (r keyRange) query(kind string) *datastore.Query {
	q := datastore.NewQuery(kind).Order("__key__")
	if r.After != 0 {
		q = q.FilterField("__key__", ">", datastore.IDKey(kind, r.After, nil))
	}
	if r.Last != 0 {
		q = q.FilterField("__key__", "<=", datastore.IDKey(kind, r.Last, nil))
	}
	return q
}

func inParallel[Part any](ctx context.Context, parts []Part, work func(context.Context, Part) error) error {
	group, ctx := errgroup.WithContext(ctx)
	for _, part := range parts {
		group.Go(func() error { return work(ctx, part) })
	}
	return group.Wait()
}

// loaded takes the client's properties as they are, where a PropertyList would copy them.
type loaded []datastore.Property

func (l *loaded) Load(properties []datastore.Property) error { *l = properties; return nil }
func (l *loaded) Save() ([]datastore.Property, error)        { return *l, nil }

func (b *baseline) scan(ctx context.Context, q *datastore.Query, visit func(*datastore.Key, []datastore.Property) error) error {
	var properties loaded
	for entities := b.datastore.Run(ctx, q); ; {
		key, err := entities.Next(&properties)
		if errors.Is(err, iterator.Done) {
			return nil
		}
		if err == nil {
			err = visit(key, properties)
		}
		if err != nil {
			return err
		}
	}
}

func keyText(key *datastore.Key) string {
	return `["` + key.Kind + `",` + strconv.FormatInt(key.ID, 10) + "]"
}
