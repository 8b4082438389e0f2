package datastore

import (
	"cmp"
	"context"
	"slices"

	"cloud.google.com/go/datastore/apiv1/datastorepb"
	"google.golang.org/protobuf/proto"

	"github.com/kindsync/kindsync/internal/bqsync/keypath"
	"github.com/kindsync/kindsync/internal/bqsync/source"
	"github.com/kindsync/kindsync/internal/parallel"
	"github.com/kindsync/kindsync/internal/problem"
)

const (
	// scatterPerPart is the oversampling that makes parts about equal.
	scatterPerPart = 32
	// A part is not worth a task unless this many scatter keys, each standing for 128 entities or more, fall in it.
	fewestScatterKeys        = 8
	fewestScatterKeysListing = 32

	namespacesPerPart = 1000
)

// Split implements source.Reader. If there are more parts than workers, it only groups
// them. A part that turns out to be large is cut while it is being read.
func (r *Reader) Split(ctx context.Context, parts []source.Part, workers int) (d source.Division, err error) {
	places := make([]place, len(parts))
	for i, part := range parts {
		if places[i], err = placeOf(part); err != nil {
			return d, err
		}
	}
	if len(places) > workers {
		places = shareOut(places, workers)
	} else if places, d.Scattered, err = r.cutAtScatterKeys(ctx, places, workers); err != nil {
		return d, err
	}
	if len(parts) > 0 && parts[0].Stamp != "" {
		byValue, err := r.splitIndex(ctx, places)
		if err != nil {
			return d, err
		}
		places = append(byValue, places...)
	}
	for _, p := range places {
		d.Parts = append(d.Parts, p.encode())
	}
	return d, nil
}

func (r *Reader) cutAtScatterKeys(ctx context.Context, places []place, workers int) ([]place, []*datastorepb.Key, error) {
	pieces, scattered := make([][]place, len(places)), make([][]*datastorepb.Key, len(places))
	err := parallel.Each(ctx, places, func(ctx context.Context, i int, p place) error {
		fewest := fewestScatterKeys
		if p.part.Content == source.Keys {
			fewest = fewestScatterKeysListing
		}
		keys, err := r.scatter(ctx, p.span.Namespace, scatterPerPart*workers)
		scattered[i] = p.span.inside(keys)
		for _, piece := range p.span.cut(source.Evenly(scattered[i], min(workers, len(scattered[i])/fewest))) {
			pieces[i] = append(pieces[i], p.over(piece))
		}
		pieces[i][0].Then = p.Then
		return err
	})
	return slices.Concat(pieces...), slices.Concat(scattered...), err
}

// shareOut gives each part several whole namespaces, so that thousands of small ones do not cost a task each.
func shareOut(places []place, workers int) (shared []place) {
	perPart := min(namespacesPerPart, (len(places)+workers-1)/workers)
	for _, p := range places {
		whole := p.span == span{Namespace: p.span.Namespace} && len(p.Then) == 0
		if n := len(shared); n > 0 && whole && len(shared[n-1].Then)+1 < perPart {
			shared[n-1].Then = append(shared[n-1].Then, p.span.Namespace)
		} else {
			shared = append(shared, p)
		}
	}
	return shared
}

// scatter returns up to limit keys of a namespace, picked at random by
// Datastore and sorted. A small kind may have none.
func (r *Reader) scatter(ctx context.Context, namespace string, limit int) ([]*datastorepb.Key, error) {
	entities, err := r.collect(ctx, namespace, ordered(r.keysQuery(), "__scatter__"), limit)
	if problem.From(err) != nil {
		return nil, nil // __scatter__ is undocumented, and without it the ranges are still split as they run
	}
	keys := make([]*datastorepb.Key, len(entities))
	for i, entity := range entities {
		keys[i] = entity.GetKey()
	}
	slices.SortFunc(keys, keypath.Compare)
	return keys, err
}

// inside returns the keys that would cut the span in two.
func (s span) inside(keys []*datastorepb.Key) []*datastorepb.Key {
	low := cmp.Or(s.After, s.Start)
	return slices.DeleteFunc(slices.Clone(keys), func(key *datastorepb.Key) bool {
		return low != nil && keypath.Compare(key, low) <= 0 || s.End != nil && keypath.Compare(key, s.End) >= 0
	})
}

// cut divides the span at sorted keys inside it, with no gap and no overlap.
func (s span) cut(points []*datastorepb.Key) []span {
	spans := []span{s}
	for _, point := range points {
		spans[len(spans)-1].End = point
		spans = append(spans, span{Namespace: s.Namespace, Start: point, End: s.End})
	}
	return spans
}

// splitIndex divides a property's index into about as many pieces as byKey has. Filtering that index by key would need a composite
// index, so it is cut by value instead. The values are those of the entities at the boundaries of the key ranges.
func (r *Reader) splitIndex(ctx context.Context, byKey []place) (places []place, err error) {
	meetings := map[string][]*datastorepb.Key{}
	for _, p := range byKey {
		if p.span.Start != nil {
			meetings[p.span.Namespace] = append(meetings[p.span.Namespace], p.span.Start)
		}
	}
	for _, p := range byKey {
		if p.span.Start != nil {
			continue
		}
		values, err := r.propertyValues(ctx, meetings[p.span.Namespace], p.part.Stamp)
		if err != nil {
			return nil, err
		}
		whole := p.over(span{Namespace: p.span.Namespace})
		whole.part.Content = source.Stamps
		places = append(places, whole)
		places[len(places)-1].Then = p.Then
		for _, value := range values {
			if whole.Low, err = proto.Marshal(value); err != nil {
				return nil, err
			}
			places[len(places)-1].High = whole.Low
			places = append(places, whole)
		}
	}
	return places, nil
}

// propertyValues returns the distinct values that a property has on the given
// entities, in index order, to split a property scan by. Only one type is
// returned, so that the order does not depend on how types interleave.
func (r *Reader) propertyValues(ctx context.Context, keys []*datastorepb.Key, property string) ([]*datastorepb.Value, error) {
	var times, integers, texts []*datastorepb.Value
	for page, err := range r.Lookup(ctx, keys) {
		if err != nil {
			return nil, err
		}
		for _, wire := range page.Entities {
			result, err := source.Decode(wire)
			if err != nil {
				return nil, err
			}
			value := result.GetEntity().GetProperties()[property]
			if value.GetExcludeFromIndexes() {
				continue
			}
			bare := &datastorepb.Value{ValueType: value.GetValueType()}
			switch bare.ValueType.(type) {
			case *datastorepb.Value_TimestampValue:
				times = append(times, bare)
			case *datastorepb.Value_IntegerValue:
				integers = append(integers, bare)
			case *datastorepb.Value_StringValue:
				texts = append(texts, bare)
			}
		}
		page.Release()
	}
	values := slices.MaxFunc([][]*datastorepb.Value{times, integers, texts}, func(a, b []*datastorepb.Value) int { return len(a) - len(b) })
	compare := func(a, b *datastorepb.Value) int {
		return cmp.Or(a.GetTimestampValue().AsTime().Compare(b.GetTimestampValue().AsTime()),
			cmp.Compare(a.GetIntegerValue(), b.GetIntegerValue()), cmp.Compare(a.GetStringValue(), b.GetStringValue()))
	}
	slices.SortFunc(values, compare)
	return slices.CompactFunc(values, func(a, b *datastorepb.Value) bool { return compare(a, b) == 0 }), nil
}
