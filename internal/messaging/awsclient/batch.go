package awsclient

import (
	"context"
	"errors"
	"math/rand/v2"
	"slices"
	"time"

	"github.com/aws/aws-sdk-go-v2/service/dynamodb"
	"github.com/aws/aws-sdk-go-v2/service/dynamodb/types"
	"golang.org/x/sync/errgroup"
)

const (
	// ParallelReads bounds the requests that one call has in flight.
	ParallelReads = 8

	keysPerBatch    = 100
	stalledAttempts = 16
	firstWait       = 2 * time.Millisecond
	longestWait     = 100 * time.Millisecond
)

// ErrUnprocessed means that DynamoDB kept leaving the same keys unread.
var ErrUnprocessed = errors.New("DynamoDB left keys unprocessed")

// An Item is a row of a table, or its key.
type Item = map[string]types.AttributeValue

// BatchGet returns the items that exist among any number of distinct keys, in no set order.
func BatchGet(ctx context.Context, client *dynamodb.Client, table string, keys []Item, strong bool, options ...func(*dynamodb.Options)) ([]Item, error) {
	return ReadAll(ctx, slices.Collect(slices.Chunk(keys, keysPerBatch)), func(ctx context.Context, batch []Item) ([]Item, error) {
		return GetBatch(ctx, client, map[string][]Item{table: batch}, strong, options...)
	})
}

// ReadAll calls read for each part, ParallelReads at a time, and joins the results in order. The first error cancels the rest.
func ReadAll[Part, Row any](ctx context.Context, parts []Part, read func(context.Context, Part) ([]Row, error)) ([]Row, error) {
	rows := make([][]Row, len(parts))
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(ParallelReads)
	for i, part := range parts {
		group.Go(func() (err error) {
			rows[i], err = read(ctx, part)
			return err
		})
	}
	if err := group.Wait(); err != nil {
		return nil, err
	}
	return slices.Concat(rows...), nil
}

// GetBatch is BatchGet for at most 100 keys, given by table. It asks again for unprocessed keys, which are unread rather than absent.
func GetBatch(ctx context.Context, client *dynamodb.Client, keys map[string][]Item, strong bool, options ...func(*dynamodb.Options)) ([]Item, error) {
	var items []Item
	for attempt, stalled := 0, 0; ; attempt++ {
		request, asked := map[string]types.KeysAndAttributes{}, 0
		for table, wanted := range keys {
			request[table], asked = types.KeysAndAttributes{Keys: wanted, ConsistentRead: &strong}, asked+len(wanted)
		}
		out, err := client.BatchGetItem(ctx, &dynamodb.BatchGetItemInput{RequestItems: request}, options...)
		if err != nil {
			return nil, err
		}
		if out.Responses == nil && len(out.UnprocessedKeys) == 0 {
			return nil, Unreadable(errors.New("a reply to BatchGetItem is empty")) // which does not mean that the items are absent
		}
		unread, left := map[string][]Item{}, 0
		for table := range keys {
			items = append(items, out.Responses[table]...)
			if again := out.UnprocessedKeys[table].Keys; len(again) > 0 {
				unread[table], left = again, left+len(again)
			}
		}
		if left == 0 {
			return items, nil
		}
		if left == asked {
			if stalled++; stalled == stalledAttempts {
				return nil, ErrUnprocessed
			}
		}
		keys = unread
		if err := Backoff(ctx, attempt); err != nil {
			return nil, err
		}
	}
}

// Backoff waits after a failed attempt, counted from 0, or until ctx ends. The wait doubles from 2 ms to 100 ms. Up to
// half of it is taken off at random, so that competing writers do not retry in step.
func Backoff(ctx context.Context, attempt int) error {
	wait := min(firstWait<<min(attempt, 16), longestWait)
	select {
	case <-ctx.Done():
		return ctx.Err()
	case <-time.After(wait - rand.N(wait/2)):
		return nil
	}
}
