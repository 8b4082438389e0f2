package datastore

import (
	"context"
	"testing"
	"testing/synctest"
	"time"

	"cloud.google.com/go/datastore/apiv1/datastorepb"
	"google.golang.org/grpc"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/timestamppb"
)

// A slowClock answers every query with no results, at a time that lags ours more and more.
type slowClock struct {
	grpc.ClientConnInterface
	since time.Time
}

func (c slowClock) Invoke(_ context.Context, _ string, _, out any, _ ...grpc.CallOption) error {
	wire, err := proto.Marshal(&datastorepb.RunQueryResponse{Batch: &datastorepb.QueryResultBatch{
		MoreResults: datastorepb.QueryResultBatch_NO_MORE_RESULTS,
		ReadTime:    timestamppb.New(time.Now().Add(-min(time.Since(c.since), time.Second))),
	}})
	out.(*reply).wire = &wire
	return err
}

func TestLastingTimeIsNeverInDatastoresFutureOrBeforeNow(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		minute := time.Now().Truncate(time.Minute)
		reader := (&Client{Conn: slowClock{since: time.Now()}}).Reader("", "K")
		if got, err := reader.LastingTime(t.Context(), minute); err != nil || !got.Equal(minute) {
			t.Errorf("on the minute: got %v, %v", got, err)
		}
		got, err := reader.LastingTime(t.Context(), minute.Add(time.Microsecond))
		now, _ := reader.Now(t.Context())
		if err != nil || !got.Equal(minute.Add(time.Minute)) || now.Before(got) {
			t.Errorf("just after it: got %v, %v, while Datastore is at %v", got, err, now)
		}
	})
}
