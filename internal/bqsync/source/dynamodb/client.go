// Package dynamodb reads a DynamoDB table as Datastore entities, so that
// it can be mirrored by the same schema, encoder and MERGE as a kind.
//
// Entities are marshalled datastorepb.EntityResult messages with no version and
// no update time. Every read is strongly consistent, but DynamoDB has no
// snapshot that spans several of them.
package dynamodb

import (
	"bytes"
	"context"
	"errors"
	"fmt"

	"cloud.google.com/go/datastore/apiv1/datastorepb"
	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/feature/dynamodb/attributevalue"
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
	items, err := awsclient.BatchGet(ctx, c.client, table, wanted, true)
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
	found, err = entitiesOf(schema, items)
	return found, missing, err
}

// entitiesOf writes the SDK's items as JSON again, so that they are converted by the same code as a scan's.
func entitiesOf(schema keySchema, items []item) ([][]byte, error) {
	encoded := make([][]byte, len(items))
	for i, it := range items {
		var err error
		if encoded[i], err = attributevalue.MarshalMapJSON(it); err != nil {
			return nil, err
		}
	}
	entities, err := new(itemjson.Converter).Items(schema.conversion(), fmt.Appendf(nil, "[%s]", bytes.Join(encoded, []byte{','})))
	return entities, explainConversion(err)
}

func explainConversion(err error) error {
	if errors.Is(err, itemjson.ErrUnknownType) {
		return problem.New(problem.Permanent, err.Error(), "Upgrade Kindsync.")
	}
	return err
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
