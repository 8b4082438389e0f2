package datastore

import (
	"cmp"
	"context"
	"slices"
	"time"

	"cloud.google.com/go/datastore/apiv1/datastorepb"

	"github.com/kindsync/kindsync/internal/bqsync/source"
)

// maxStatistics bounds what is read of one statistics kind.
const maxStatistics = 5000

// A Statistic is an entry in Datastore's built-in statistics, which are up to two days old and often absent.
type Statistic struct {
	Kind, Property, PropertyType string
	Count, Bytes                 int64
}

// KindStatistics returns the size of the reader's kind, or of every kind if
// that is empty. A nil namespace is the whole database.
func (r *Reader) KindStatistics(ctx context.Context, namespace *string) ([]Statistic, error) {
	return r.statistics(ctx, namespace, "Kind__")
}

// Size implements source.Reader.
func (r *Reader) Size(ctx context.Context, namespace *string) (size source.Size, err error) {
	statistics, err := r.KindStatistics(ctx, namespace)
	for _, s := range statistics {
		size.Entities, size.Bytes = size.Entities+s.Count, size.Bytes+s.Bytes
	}
	return size, err
}

// PropertyTypes implements source.Reader.
func (r *Reader) PropertyTypes(ctx context.Context, namespace *string) (types []source.PropertyType, err error) {
	statistics, err := r.statistics(ctx, namespace, "PropertyType_PropertyName_Kind__")
	slices.SortStableFunc(statistics, func(a, b Statistic) int { return cmp.Compare(b.Count, a.Count) })
	for _, s := range statistics {
		types = append(types, source.PropertyType{Property: s.Property, Type: s.PropertyType})
	}
	return types, err
}

func (r *Reader) statistics(ctx context.Context, namespace *string, suffix string) ([]Statistic, error) {
	if namespace == nil {
		return r.newestStatistics(ctx, "", "__Stat_"+suffix)
	}
	found, err := r.newestStatistics(ctx, *namespace, "__Stat_Ns_"+suffix)
	if err != nil || len(found) > 0 || *namespace != "" {
		return found, err
	}
	// A database that uses no namespaces keeps only the totals.
	return r.statistics(ctx, nil, suffix)
}

func (r *Reader) newestStatistics(ctx context.Context, namespace, statisticsKind string) ([]Statistic, error) {
	var f filters
	if r.kind != "" {
		f = f.and("kind_name", datastorepb.PropertyFilter_EQUAL,
			&datastorepb.Value{ValueType: &datastorepb.Value_StringValue{StringValue: r.kind}})
	}
	entities, err := r.at(time.Time{}).collect(ctx, namespace, f.on(queryOf(statisticsKind)), maxStatistics)
	if err != nil || len(entities) == 0 {
		return nil, err
	}
	generation := func(e *datastorepb.Entity) time.Time {
		return e.GetProperties()["timestamp"].GetTimestampValue().AsTime()
	}
	newest := generation(slices.MaxFunc(entities, func(a, b *datastorepb.Entity) int { return generation(a).Compare(generation(b)) }))
	var found []Statistic
	for _, entity := range entities {
		if p := entity.GetProperties(); generation(entity).Equal(newest) {
			found = append(found, Statistic{
				Kind:         p["kind_name"].GetStringValue(),
				Property:     p["property_name"].GetStringValue(),
				PropertyType: p["property_type"].GetStringValue(),
				Count:        p["count"].GetIntegerValue(),
				Bytes:        p["bytes"].GetIntegerValue(),
			})
		}
	}
	return found, nil
}
