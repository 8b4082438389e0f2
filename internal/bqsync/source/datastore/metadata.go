package datastore

import (
	"context"
	"math"
	"slices"
	"time"

	"cloud.google.com/go/datastore/apiv1/datastorepb"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/timestamppb"
	"google.golang.org/protobuf/types/known/wrapperspb"

	"github.com/kindsync/kindsync/internal/bqsync/keypath"
	"github.com/kindsync/kindsync/internal/bqsync/source"
)

// Kinds lists a namespace's kinds as they are now, less Datastore's own.
func (r *Reader) Kinds(ctx context.Context, namespace string) ([]string, error) {
	kinds, err := r.names(ctx, namespace, "__kind__", math.MaxInt32)
	return slices.DeleteFunc(kinds, keypath.IsSystemKind), err
}

func (r *Reader) names(ctx context.Context, namespace, metadataKind string, limit int) ([]string, error) {
	entities, err := r.at(time.Time{}).collect(ctx, namespace, projected(queryOf(metadataKind), keyProperty), limit)
	names := make([]string, len(entities))
	for i, entity := range entities {
		names[i] = lastElement(entity.GetKey()).GetName()
	}
	return names, err
}

func lastElement(key *datastorepb.Key) *datastorepb.Key_PathElement {
	return key.GetPath()[len(key.GetPath())-1]
}

// Exists reports whether the kind has an entity in a namespace.
func (r *Reader) Exists(ctx context.Context, namespace string) (bool, error) {
	return r.holdsAny(ctx, span{Namespace: namespace})
}

func (r *Reader) holdsAny(ctx context.Context, within span) (bool, error) {
	found, err := r.collect(ctx, within.Namespace, r.within(within, r.keysQuery()), 1)
	return len(found) > 0, err
}

// Count implements source.Reader.
func (r *Reader) Count(ctx context.Context, part source.Part, upTo int64) (int64, error) {
	at, err := placeOf(part)
	if err != nil {
		return 0, err
	}
	return r.count(ctx, part.Namespace, r.within(at.span, r.kindQuery()), upTo)
}

// CountStamped implements source.Reader.
func (r *Reader) CountStamped(ctx context.Context, namespace, property string, after time.Time, upTo int64) (int64, error) {
	var f filters
	if !after.IsZero() {
		f = f.and(property, datastorepb.PropertyFilter_GREATER_THAN,
			&datastorepb.Value{ValueType: &datastorepb.Value_TimestampValue{TimestampValue: timestamppb.New(after)}})
	}
	return r.count(ctx, namespace, f.on(ordered(r.kindQuery(), property)), upTo)
}

func (r *Reader) count(ctx context.Context, namespace string, q *datastorepb.Query, upTo int64) (int64, error) {
	const alias = "entities"
	out, err := r.invoke(ctx, datastorepb.Datastore_RunAggregationQuery_FullMethodName, &datastorepb.RunAggregationQueryRequest{
		ProjectId:   r.client.Project,
		DatabaseId:  r.database,
		PartitionId: r.partition(namespace),
		ReadOptions: r.readOptions(),
		QueryType: &datastorepb.RunAggregationQueryRequest_AggregationQuery{AggregationQuery: &datastorepb.AggregationQuery{
			QueryType: &datastorepb.AggregationQuery_NestedQuery{NestedQuery: q},
			Aggregations: []*datastorepb.AggregationQuery_Aggregation{{
				Alias: alias,
				Operator: &datastorepb.AggregationQuery_Aggregation_Count_{
					Count: &datastorepb.AggregationQuery_Aggregation_Count{UpTo: wrapperspb.Int64(upTo)},
				},
			}},
		}},
	})
	if status.Code(err) == codes.DeadlineExceeded && ctx.Err() == nil {
		return 0, source.ErrCannotCount
	}
	if err != nil {
		return 0, r.explain(ctx, err)
	}
	defer out.recycle()
	response := new(datastorepb.RunAggregationQueryResponse)
	if err := proto.Unmarshal(*out.wire, response); err != nil {
		return 0, err
	}
	var count int64
	for _, result := range response.GetBatch().GetAggregationResults() {
		count += result.GetAggregateProperties()[alias].GetIntegerValue()
	}
	r.billed.Add(max(1, (count+source.EntitiesPerCountRead-1)/source.EntitiesPerCountRead))
	return count, nil
}
