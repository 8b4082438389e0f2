// Package dynamodb reads a DynamoDB table as Datastore entities, so that
// it can be mirrored by the same schema, encoder and MERGE as a kind.
//
// Entities are marshalled datastorepb.EntityResult messages with no version and
// no update time. Every read is strongly consistent, but DynamoDB has no
// snapshot that spans several of them.
package dynamodb

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"sync"

	"cloud.google.com/go/datastore/apiv1/datastorepb"
	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/dynamodb"
	"github.com/aws/aws-sdk-go-v2/service/dynamodb/types"

	"github.com/kindsync/kindsync/internal/bqsync/source/dynamodb/itemjson"
	"github.com/kindsync/kindsync/internal/messaging/awsclient"
	"github.com/kindsync/kindsync/internal/problem"
)

type item = map[string]types.AttributeValue

// A Client reads any table that its credentials allow. A failure that a retry cannot fix is a *problem.Error.
type Client struct {
	client  *dynamodb.Client
	layouts map[string]layout // by table
}

// New returns a Client. It does no I/O.
func New(client *dynamodb.Client) *Client { return &Client{client: client} }

// Describe returns DynamoDB's estimate of the table's size, which can be six hours old.
func (c *Client) Describe(ctx context.Context, table string) (items, bytes int64, err error) {
	description, err := c.describe(ctx, table)
	if err != nil {
		return 0, 0, err
	}
	return aws.ToInt64(description.ItemCount), aws.ToInt64(description.TableSizeBytes), nil
}

// Lookup reads the items with those keys, each once and in no set order. A key
// that no item of the table could have is missing.
func (c *Client) Lookup(ctx context.Context, table string, keys []*datastorepb.Key) (found [][]byte, missing []*datastorepb.Key, err error) {
	if len(keys) == 0 {
		return nil, nil, nil
	}
	schema, err := c.keySchema(ctx, table)
	if err != nil {
		return nil, nil, err
	}
	var wanted []item
	unseen := map[[2]string]*datastorepb.Key{}
	for _, key := range keys {
		itemKey := schema.itemKey(schema.pathNames(key))
		if itemKey == nil {
			missing = append(missing, key)
		} else if id := schema.identity(itemKey); unseen[id] == nil {
			unseen[id] = key
			wanted = append(wanted, itemKey)
		}
	}
	var mu sync.Mutex
	var replies [][]byte
	items, err := awsclient.BatchGet(ctx, c.client, table, wanted, true, withRawReply(func(body []byte) bool {
		mu.Lock()
		defer mu.Unlock()
		replies = append(replies, body)
		return true
	}))
	if err != nil {
		return nil, nil, explain(err, table)
	}
	for _, it := range items {
		delete(unseen, schema.identity(it))
	}
	for _, itemKey := range wanted {
		if key := unseen[schema.identity(itemKey)]; key != nil {
			missing = append(missing, key)
		}
	}
	if found, err = entitiesIn(replies, schema); err != nil {
		return nil, nil, explainReply(err, table)
	}
	return found, missing, nil
}

// entitiesIn converts replies to BatchGetItem. The SDK's items are not used, because it gives a value of an unknown type
// the value of the attribute before it.
func entitiesIn(replies [][]byte, schema keySchema) (all [][]byte, err error) {
	for _, body := range replies {
		var reply struct{ Responses map[string]json.RawMessage }
		if err := json.Unmarshal(body, &reply); err != nil {
			return nil, err
		}
		if items, has := reply.Responses[schema.table]; has {
			entities, err := new(itemjson.Converter).Items(schema.conversion(), items)
			if err != nil {
				return nil, err
			}
			all = append(all, entities...)
		}
	}
	return all, nil
}

// explainReply is explain for a successful call whose reply cannot be used.
func explainReply(err error, table string) error {
	if err = fmt.Errorf("table %q: %w", table, err); errors.Is(err, itemjson.ErrUnknownType) {
		return problem.New(problem.Permanent, "DynamoDB "+err.Error(), "Upgrade Kindsync.")
	}
	return awsclient.Unreadable(err)
}

// keySchema describes the table for every scan and lookup. That costs no capacity, and a table that was
// re-created with other key attributes is then never read with the old ones.
func (c *Client) keySchema(ctx context.Context, table string) (keySchema, error) {
	description, err := c.describe(ctx, table)
	if err != nil {
		return keySchema{}, err
	}
	schema := newKeySchema(table, description)
	schema.layout = c.layouts[table]
	return schema, nil
}

func (c *Client) describe(ctx context.Context, table string) (*types.TableDescription, error) {
	out, err := c.client.DescribeTable(ctx, &dynamodb.DescribeTableInput{TableName: &table})
	if awsclient.ErrorCode(err) == "ValidationException" {
		return nil, problem.New(problem.Invalid, fmt.Sprintf("%.300q is not a DynamoDB table name", table),
			"A name has 3 to 255 letters, digits, dots, hyphens and underscores.")
	}
	if err != nil {
		return nil, explain(err, table)
	}
	if out.Table == nil || len(out.Table.KeySchema) == 0 {
		return nil, explainReply(errors.New("its description has no key"), table)
	}
	return out.Table, nil
}

func explain(err error, table string) error {
	subject := fmt.Sprintf("DynamoDB table %q", table)
	if awsclient.ErrorCode(err) == "ResourceNotFoundException" {
		return problem.New(problem.NotFound, subject+" does not exist",
			"Check the name and AWS_REGION. The chat tables are created by the chat-tables command.")
	}
	return awsclient.Explain(fmt.Errorf("read %s: %w", subject, err), subject)
}
