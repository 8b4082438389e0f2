package dynamodb

import (
	"cmp"
	"context"
	"slices"

	"github.com/aws/aws-sdk-go-v2/service/dynamodb"
	"github.com/aws/aws-sdk-go-v2/service/dynamodb/types"

	"github.com/kindsync/kindsync/internal/messaging/awsclient"
)

type consistency bool

const (
	strong consistency = true
	mayLag consistency = false // half the price
)

// A target is a row to read, and where to decode it. A missing row leaves into as it is.
type target struct {
	table string
	key   key
	into  row
}

// get reads one row strongly.
func (s *store) get(ctx context.Context, t target) error {
	out, err := s.client.GetItem(ctx, &dynamodb.GetItemInput{TableName: &t.table, Key: t.key.item(), ConsistentRead: new(true)})
	if err != nil {
		return err
	}
	return decode(out.Item, t.into)
}

// getEach reads at most 100 rows with distinct keys strongly, in one round trip but not as a
// snapshot. Unlike a snapshot it is not cancelled by a write in progress.
func (s *store) getEach(ctx context.Context, targets ...target) error {
	keys := map[string][]item{}
	for _, t := range targets {
		keys[t.table] = append(keys[t.table], t.key.item())
	}
	items, err := awsclient.GetBatch(ctx, s.client, keys, true)
	if err != nil {
		return err
	}
	for _, it := range items {
		var found header
		if err := decode(it, &found); err != nil {
			return err
		}
		i := slices.IndexFunc(targets, func(t target) bool { return t.key == found.key })
		if err := decode(it, targets[i].into); err != nil {
			return err
		}
	}
	return nil
}

// snapshot reads rows as they all were at one instant.
func (s *store) snapshot(ctx context.Context, targets ...target) error {
	out, err := s.client.TransactGetItems(ctx, &dynamodb.TransactGetItemsInput{
		TransactItems: convert(targets, func(t target) types.TransactGetItem {
			get := &types.Get{TableName: &t.table, Key: t.key.item()}
			if part, ok := t.into.(interface{ projection() string }); ok {
				get.ProjectionExpression = new(part.projection())
			}
			return types.TransactGetItem{Get: get}
		}),
	})
	if err != nil {
		return err
	}
	for i, response := range out.Responses {
		if err := decode(response.Item, targets[i].into); err != nil {
			return err
		}
	}
	return nil
}

// getAll returns the rows that exist among the keys, each once and in no set order.
func getAll[R any, P rowPointer[R]](ctx context.Context, s *store, table string, keys []key, c consistency) ([]R, error) {
	distinct := slices.Compact(slices.SortedFunc(slices.Values(keys), func(a, b key) int {
		return cmp.Or(cmp.Compare(a.PK, b.PK), cmp.Compare(a.SK, b.SK))
	}))
	var items []item
	err := retry(ctx, otherAttempts, func() (err error) {
		items, err = awsclient.BatchGet(ctx, s.client, table, convert(distinct, key.item), bool(c))
		return err
	})
	if err != nil {
		return nil, err
	}
	return decodeAll[R, P](items)
}

// A span is the rows of one partition whose sort keys are in [from, to].
type span struct {
	table, partition string
	from, to         string
	index, sortedBy  string // empty for the table's own order
	descending       bool
	limit            int // 0 for all
	consistency      consistency
}

// query follows DynamoDB's 1 MB pages until it has the limit or the span ends.
func query[R any, P rowPointer[R]](ctx context.Context, s *store, sp span) ([]R, error) {
	var rows []R
	var start item
	for rest := sp; ; {
		page, next, err := queryPage[R, P](ctx, s, rest, start)
		if err != nil {
			return nil, err
		}
		if rows, start = append(rows, page...), next; next == nil || sp.limit > 0 && len(rows) >= sp.limit {
			return rows, nil
		}
		rest.limit = max(0, sp.limit-len(rows))
	}
}

// queryPage reads at most 1 MB of a span, from its beginning if start is nil. At the span's end next is nil.
func queryPage[R any, P rowPointer[R]](ctx context.Context, s *store, sp span, start item) (rows []R, next item, err error) {
	input := &dynamodb.QueryInput{
		TableName:                 &sp.table,
		KeyConditionExpression:    new("pk = :pk AND " + cmp.Or(sp.sortedBy, "sk") + " BETWEEN :from AND :to"),
		ExpressionAttributeValues: item{":pk": text(sp.partition), ":from": text(sp.from), ":to": text(sp.to)},
		ScanIndexForward:          new(!sp.descending),
		ConsistentRead:            new(bool(sp.consistency)),
		ExclusiveStartKey:         start,
	}
	if sp.index != "" {
		input.IndexName = &sp.index
	}
	if sp.limit > 0 {
		input.Limit = new(int32(sp.limit))
	}
	var out *dynamodb.QueryOutput
	err = retry(ctx, otherAttempts, func() (err error) {
		out, err = s.client.Query(ctx, input)
		return explainIndex(err, sp.index)
	})
	if err != nil {
		return nil, nil, err
	}
	if len(out.LastEvaluatedKey) > 0 {
		next = out.LastEvaluatedKey
	}
	rows, err = decodeAll[R, P](out.Items)
	return rows, next, err
}

// widestGap is how far apart two message IDs may be and still share a query.
// It bounds the unwanted rows that are read, however long the chat is.
const widestGap = 32

// queryMessages reads the rows under prefix(id) for each of the sorted IDs, and those of some messages between them.
func queryMessages[R any, P rowPointer[R]](ctx context.Context, s *store, table, partition string, prefix func(id uint64) string, ids []uint64) ([]R, error) {
	var spans []span
	for i, id := range ids {
		if i == 0 || id-ids[i-1] > widestGap {
			spans = append(spans, span{table: table, partition: partition, from: prefix(id), consistency: strong})
		}
		spans[len(spans)-1].to = pastPrefix(prefix(id))
	}
	return awsclient.ReadAll(ctx, spans, func(ctx context.Context, sp span) ([]R, error) { return query[R, P](ctx, s, sp) })
}

func sortedSet(ids []uint64) []uint64 { return slices.Compact(slices.Sorted(slices.Values(ids))) }
