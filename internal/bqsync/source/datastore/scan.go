package datastore

import (
	"cmp"
	"context"
	"errors"
	"iter"

	"cloud.google.com/go/datastore/apiv1/datastorepb"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/kindsync/kindsync/internal/bqsync/source"
)

// A span is the keys in [Start, End) of one namespace, less those up to and
// including After. A nil key leaves that side open.
type span struct {
	Namespace         string
	Start, End, After *datastorepb.Key
}

func (r *Reader) within(within span, q *datastorepb.Query) *datastorepb.Query {
	value := func(key *datastorepb.Key) *datastorepb.Value {
		if key == nil {
			return nil
		}
		return &datastorepb.Value{ValueType: &datastorepb.Value_KeyValue{KeyValue: r.keyIn(within.Namespace, key)}}
	}
	f := filters{}.and(keyProperty, datastorepb.PropertyFilter_GREATER_THAN, value(within.After))
	if within.After == nil {
		f = f.and(keyProperty, datastorepb.PropertyFilter_GREATER_THAN_OR_EQUAL, value(within.Start))
	}
	return f.and(keyProperty, datastorepb.PropertyFilter_LESS_THAN, value(within.End)).on(q)
}

// A scan pages through one query.
type scan struct {
	reader    *Reader
	namespace string
	query     *datastorepb.Query
	span      *span // what is left of a scan in key order
	done      bool
	restarted bool
	fits      int // the limit to use since a reply was too large, or 0 if none has been
}

func (r *Reader) newScan(namespace string, q *datastorepb.Query) *scan {
	return &scan{reader: r, namespace: namespace, query: q}
}

// scanSpan reads a span in key order.
func (r *Reader) scanSpan(within span, q *datastorepb.Query) *scan {
	s := r.newScan(within.Namespace, r.within(within, ordered(q, keyProperty)))
	s.span = &within
	return s
}

// scanProperty reads (key, value) from a property's built-in index, for values
// in [low, high), at one billed read a page. It may repeat results.
func (r *Reader) scanProperty(namespace, property string, low, high *datastorepb.Value, cursor []byte) *scan {
	q := filters{}.
		and(property, datastorepb.PropertyFilter_GREATER_THAN_OR_EQUAL, low).
		and(property, datastorepb.PropertyFilter_LESS_THAN, high).
		on(ordered(projected(r.kindQuery(), property), property))
	q.StartCursor = cursor
	return r.newScan(namespace, q)
}

// next reads the next page, of at most limit results. It may be empty before the end.
func (s *scan) next(ctx context.Context, limit int) (batch, error) {
	limit = min(limit, cmp.Or(s.fits, limit))
	page, err := s.reader.tryQuery(ctx, s.namespace, limited(s.query, limit))
	if isTooLarge(err) && limit > 1 {
		s.fits = min(limit, source.KeysPerPage) / 2
		return s.next(ctx, limit)
	}
	if status.Code(err) == codes.InvalidArgument && s.query.StartCursor != nil {
		// A release of Datastore may invalidate cursors. A scan in key order goes on from its last key, and any other scan starts again.
		s.query.StartCursor, s.restarted = nil, s.span == nil
		if s.span != nil {
			s.reader.within(*s.span, s.query)
		}
		page, err = s.reader.tryQuery(ctx, s.namespace, s.query)
	}
	if err != nil {
		return batch{}, s.reader.explain(ctx, err)
	}
	if s.span != nil && len(page.Entities) > 0 {
		last, err := keyAt(page.Entities[len(page.Entities)-1], resultEntityField, entityKeyField)
		if last == nil || err != nil {
			return batch{}, errors.Join(errors.New("an entity in Datastore's reply has no readable key"), err)
		}
		s.span.After = last
	}
	if cursor := page.info.GetEndCursor(); len(cursor) > 0 {
		s.query.StartCursor = cursor
	}
	s.done = page.last()
	return page, nil
}

// Lookup reads entities by key, in any order. Each key's namespace is its own.
func (r *Reader) Lookup(ctx context.Context, keys []*datastorepb.Key) iter.Seq2[source.Page, error] {
	return func(yield func(source.Page, error) bool) {
		pending := make([]*datastorepb.Key, len(keys))
		for i, key := range keys {
			pending[i] = r.keyIn(key.GetPartitionId().GetNamespaceId(), key)
		}
		for fits := source.LookupSize; len(pending) > 0; {
			n := min(len(pending), fits)
			page, deferred, err := r.lookup(ctx, pending[:n])
			if isTooLarge(err) && n > 1 {
				fits = n / 2
				continue
			}
			if !yield(page, err) || err != nil {
				return
			}
			pending = append(pending[n:], deferred...)
		}
	}
}

func (r *Reader) lookup(ctx context.Context, keys []*datastorepb.Key) (source.Page, []*datastorepb.Key, error) {
	out, err := r.invoke(ctx, datastorepb.Datastore_Lookup_FullMethodName, &datastorepb.LookupRequest{
		ProjectId: r.client.Project, DatabaseId: r.database, ReadOptions: r.readOptions(), Keys: keys,
	})
	if err != nil {
		return source.Page{}, nil, r.explain(ctx, err)
	}
	page, deferred, err := out.lookupPage()
	r.billed.Add(int64(len(page.Entities) + len(page.Missing)))
	return page, deferred, err
}
