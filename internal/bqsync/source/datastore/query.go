package datastore

import (
	"context"
	"errors"

	"cloud.google.com/go/datastore/apiv1/datastorepb"
	"google.golang.org/protobuf/types/known/wrapperspb"

	"github.com/kindsync/kindsync/internal/bqsync/source"
)

const keyProperty = "__key__"

type filters []*datastorepb.Filter

func (r *Reader) kindQuery() *datastorepb.Query { return queryOf(r.kind) }

func (r *Reader) keysQuery() *datastorepb.Query { return projected(r.kindQuery(), keyProperty) }

func queryOf(kind string) *datastorepb.Query {
	return &datastorepb.Query{Kind: []*datastorepb.KindExpression{{Name: kind}}}
}

func projected(q *datastorepb.Query, property string) *datastorepb.Query {
	q.Projection = []*datastorepb.Projection{{Property: &datastorepb.PropertyReference{Name: property}}}
	return q
}

func ordered(q *datastorepb.Query, property string) *datastorepb.Query {
	q.Order = []*datastorepb.PropertyOrder{{
		Property:  &datastorepb.PropertyReference{Name: property},
		Direction: datastorepb.PropertyOrder_ASCENDING,
	}}
	return q
}

func limited(q *datastorepb.Query, limit int) *datastorepb.Query {
	q.Limit = wrapperspb.Int32(int32(limit))
	return q
}

// and adds a comparison, unless there is no value to compare with.
func (f filters) and(property string, op datastorepb.PropertyFilter_Operator, value *datastorepb.Value) filters {
	if value == nil {
		return f
	}
	return append(f, &datastorepb.Filter{FilterType: &datastorepb.Filter_PropertyFilter{
		PropertyFilter: &datastorepb.PropertyFilter{Property: &datastorepb.PropertyReference{Name: property}, Op: op, Value: value},
	}})
}

func (f filters) on(q *datastorepb.Query) *datastorepb.Query {
	switch {
	case len(f) == 1:
		q.Filter = f[0]
	case len(f) > 1:
		q.Filter = &datastorepb.Filter{FilterType: &datastorepb.Filter_CompositeFilter{
			CompositeFilter: &datastorepb.CompositeFilter{Op: datastorepb.CompositeFilter_AND, Filters: f},
		}}
	}
	return q
}

// tryQuery reads one page and returns Datastore's own error.
func (r *Reader) tryQuery(ctx context.Context, namespace string, q *datastorepb.Query) (batch, error) {
	out, err := r.invoke(ctx, datastorepb.Datastore_RunQuery_FullMethodName, &datastorepb.RunQueryRequest{
		ProjectId:   r.client.Project,
		DatabaseId:  r.database,
		PartitionId: r.partition(namespace),
		ReadOptions: r.readOptions(),
		QueryType:   &datastorepb.RunQueryRequest_Query{Query: q},
	})
	if err != nil {
		return batch{}, err
	}
	page, err := out.queryBatch()
	if err != nil {
		return batch{}, err
	}
	// If such a reply were taken for the end of the kind, the run would delete the rows of the unread entities.
	if page.info.GetMoreResults() == datastorepb.QueryResultBatch_MORE_RESULTS_TYPE_UNSPECIFIED {
		return batch{}, errors.New("a reply from Datastore does not say whether more results follow")
	}
	if len(q.Projection) > 0 {
		r.billed.Add(1)
	} else {
		r.billed.Add(int64(max(1, len(page.Entities))))
	}
	return page, nil
}

func (r *Reader) runQuery(ctx context.Context, namespace string, q *datastorepb.Query) (batch, error) {
	page, err := r.tryQuery(ctx, namespace, q)
	if err != nil {
		return batch{}, r.explain(ctx, err)
	}
	return page, nil
}

// last reports whether no page follows this one. Datastore often says
// MORE_RESULTS_AFTER_LIMIT when there are none, so only an empty page ends such a scan.
func (p batch) last() bool {
	switch p.info.GetMoreResults() {
	case datastorepb.QueryResultBatch_NO_MORE_RESULTS:
		return true
	case datastorepb.QueryResultBatch_NOT_FINISHED:
		return false
	}
	return len(p.Entities) == 0
}

// collect returns up to limit results of a small query, decoded.
func (r *Reader) collect(ctx context.Context, namespace string, q *datastorepb.Query, limit int) ([]*datastorepb.Entity, error) {
	var entities []*datastorepb.Entity
	for scan := r.newScan(namespace, q); !scan.done && len(entities) < limit; {
		page, err := scan.next(ctx, limit-len(entities))
		if err != nil {
			return nil, err
		}
		if scan.restarted {
			entities, scan.restarted = entities[:0], false
		}
		for _, wire := range page.Entities {
			result, err := source.Decode(wire)
			if err != nil {
				return nil, err
			}
			entities = append(entities, result.GetEntity())
		}
		page.Release()
	}
	return entities, nil
}
