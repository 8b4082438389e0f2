package awsclient_test

import (
	"encoding/json"
	"errors"
	"fmt"
	"testing"
	"testing/synctest"
	"time"

	"github.com/aws/aws-sdk-go-v2/service/dynamodb/types"

	"github.com/kindsync/kindsync/internal/messaging/awsclient"
	"github.com/kindsync/kindsync/internal/messaging/dynamotest"
)

// batchGet reads n keys from a table that serves at most perCall of them at a time.
func batchGet(t *testing.T, n, perCall int) (distinct int, err error) {
	server := dynamotest.Serve(t, func(call dynamotest.Call) dynamotest.Reply {
		var request struct {
			RequestItems map[string]struct{ Keys []json.RawMessage }
		}
		err := json.Unmarshal(call.Body, &request)
		keys := request.RequestItems["t"].Keys
		if err != nil || len(keys) > 100 {
			return dynamotest.Refusal("ValidationException")
		}
		served, _ := json.Marshal(keys[:min(perCall, len(keys))])
		unread, _ := json.Marshal(keys[min(perCall, len(keys)):])
		return dynamotest.OK(fmt.Sprintf(`{"Responses": {"t": %s}, "UnprocessedKeys": {"t": {"Keys": %s}}}`, served, unread))
	})
	var keys []awsclient.Item
	for i := range n {
		keys = append(keys, awsclient.Item{"pk": &types.AttributeValueMemberS{Value: fmt.Sprint(i)}})
	}
	items, err := awsclient.BatchGet(t.Context(), server.Client(1), "t", keys, true)
	seen := map[string]bool{}
	for _, item := range items {
		seen[item["pk"].(*types.AttributeValueMemberS).Value] = true
	}
	return len(seen), err
}

func TestBatchGetKeepsGoingWhileItAdvances(t *testing.T) {
	t.Parallel()
	if got, err := batchGet(t, 250, 5); got != 250 || err != nil {
		t.Errorf("got %d items and error %v, want 250", got, err)
	}
}

func TestBatchGetNeverCallsUnreadKeysAbsent(t *testing.T) {
	t.Parallel()
	if _, err := batchGet(t, 3, 0); !errors.Is(err, awsclient.ErrUnprocessed) {
		t.Errorf("error %v, want ErrUnprocessed", err)
	}
}

func TestBatchGetTellsAnEmptyReplyFromAbsentItems(t *testing.T) {
	t.Parallel()
	for reply, isWhole := range map[string]bool{
		``: false, `{}`: false, `{"UnprocessedKeys": {}}`: false,
		`{"Responses": {"t": []}, "UnprocessedKeys": {}}`: true, `{"Responses": {}}`: true,
	} {
		server := dynamotest.Serve(t, func(dynamotest.Call) dynamotest.Reply { return dynamotest.OK(reply) })
		keys := []awsclient.Item{{"pk": &types.AttributeValueMemberS{Value: "a"}}}
		if _, err := awsclient.BatchGet(t.Context(), server.Client(1), "t", keys, true); (err == nil) != isWhole {
			t.Errorf("%q gave the error %v", reply, err)
		}
	}
}

func TestBackoffDoublesWithJitter(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		waits, longest := map[time.Duration]bool{}, 2*time.Millisecond
		for attempt := range 100 {
			start := time.Now()
			err := awsclient.Backoff(t.Context(), attempt)
			wait := time.Since(start)
			if err != nil || wait > longest || wait < longest/2 {
				t.Errorf("attempt %d: waited %v with error %v, want half to all of %v", attempt, wait, err, longest)
			}
			waits[wait], longest = true, min(2*longest, 100*time.Millisecond)
		}
		if len(waits) < 50 {
			t.Errorf("only %d distinct waits in 100", len(waits))
		}
	})
}
