// Package sample learns about a kind cheaply: its first entities, its columns, its size and the namespaces that hold it.
package sample

import (
	"context"
	"sync/atomic"
	"time"

	"cloud.google.com/go/datastore/apiv1/datastorepb"

	"github.com/kindsync/kindsync/internal/bqsync/plan"
	"github.com/kindsync/kindsync/internal/bqsync/schema"
	"github.com/kindsync/kindsync/internal/bqsync/source"
	"github.com/kindsync/kindsync/internal/bqsync/table"
	"github.com/kindsync/kindsync/internal/parallel"
)

const (
	// scatteredWeight makes a scattered entity count for more than one from the head, because it represents the rest of the kind.
	scatteredWeight = 30
	// scatteredWorkers is the number of workers to split a part for, so that Split returns about plan.ScatteredEntities keys.
	scatteredWorkers = 3
	schemaSample     = 2000
	maxNamespaces    = 400
)

// Observe adds the pages' entities to a profile.
func Observe(profile *schema.Profile, pages ...source.Page) error {
	for _, page := range pages {
		for _, entity := range page.Entities {
			if err := profile.Observe(entity); err != nil {
				return source.Unreadable(err)
			}
		}
	}
	return nil
}

// ObserveScattered adds the entities of some of the keys to a profile. It reads fewer if the entities in h are large.
func ObserveScattered(ctx context.Context, reader source.Reader, profile *schema.Profile, keys []*datastorepb.Key, h *Head) error {
	entities, bytes := h.Size()
	wanted := min(plan.ScatteredEntities, headBytes/(1+bytes/max(1, entities)))
	profile.Weight = scatteredWeight
	defer func() { profile.Weight = 1 }()
	for page, err := range reader.Lookup(ctx, source.Evenly(keys, wanted+1)) {
		if err == nil {
			err = Observe(profile, page)
		}
		if err != nil {
			return err
		}
		page.Release()
	}
	return nil
}

// ObserveKind adds about limit of a kind's first entities to a profile, and some scattered ones. whole reports whether it read the entire
// kind.
func ObserveKind(ctx context.Context, reader source.Reader, namespaces []string, profile *schema.Profile, limit int) (whole bool, err error) {
	h, err := ReadHead(ctx, reader, source.Whole(namespaces, source.Part{}), limit, maxNamespaces)
	if err != nil {
		return false, err
	}
	if err := Observe(profile, h.Pages...); err != nil || len(h.Rest) == 0 {
		return true, err
	}
	division, err := reader.Split(ctx, h.Rest[:1], scatteredWorkers)
	if err != nil {
		return false, err
	}
	return false, ObserveScattered(ctx, reader, profile, division.Scattered, h)
}

// Profile fills a profile from a sample of a kind and from the source's statistics. It holds one of the slots while it reads.
//
// Statistics name every property, but they may be stale or absent, and they do not describe arrays or embedded entities. The sample
// therefore decides the types, and the statistics only add the properties that it missed.
func Profile(ctx context.Context, slots *parallel.Slots, reader source.Reader, scope table.Namespaces, profile *schema.Profile) error {
	release, err := slots.Take(ctx)
	if err != nil {
		return err
	}
	defer release()
	if err := ObserveDeclared(reader, profile); err != nil {
		return err
	}
	namespaces, err := Resolve(ctx, reader, scope)
	if err != nil {
		return err
	}
	var whole bool
	var types []source.PropertyType
	err = parallel.Do(
		func() (err error) {
			whole, err = ObserveKind(ctx, reader, namespaces, profile, schemaSample)
			return err
		},
		func() error {
			types = Optional(ctx, "the properties' statistics", func(ctx context.Context) ([]source.PropertyType, error) {
				return reader.PropertyTypes(ctx, scope.Only())
			})
			return nil
		},
	)
	if err == nil && !whole {
		for _, t := range types {
			profile.Hint(t.Property, t.Type)
		}
	}
	return err
}

// Count returns how many entities the parts hold. It may stop counting once it reaches upTo.
func Count(ctx context.Context, reader source.Reader, parts []source.Part, upTo int64) (int64, error) {
	return sum(ctx, parts, upTo, reader.Count)
}

// CountStamped is like Count, but counts the entries in a property's index. If after is not nil, it counts only values later than the time
// that after returns for their namespace.
func CountStamped(ctx context.Context, reader source.Reader, namespaces []string, property string, after func(namespace string) time.Time, upTo int64) (int64, error) {
	return sum(ctx, namespaces, upTo, func(ctx context.Context, namespace string, upTo int64) (int64, error) {
		var since time.Time
		if after != nil {
			since = after(namespace)
		}
		return reader.CountStamped(ctx, namespace, property, since, upTo)
	})
}

func sum[T any](ctx context.Context, items []T, upTo int64, count func(context.Context, T, int64) (int64, error)) (int64, error) {
	var total atomic.Int64
	err := parallel.Each(ctx, items, func(ctx context.Context, _ int, item T) error {
		left := upTo - total.Load()
		if left <= 0 {
			return nil
		}
		n, err := count(ctx, item, left)
		total.Add(n)
		return err
	})
	return total.Load(), err
}
