package baseline

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"os"
	"strconv"

	"github.com/aws/aws-sdk-go-v2/service/dynamodb"
	"github.com/aws/aws-sdk-go-v2/service/dynamodb/types"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protoreflect"
	"google.golang.org/protobuf/types/dynamicpb"

	"github.com/kindsync/kindsync/internal/messaging/awsclient"
)

// itemKey is the attribute that is the key of the benchmark's DynamoDB tables.
const itemKey = "id"

// appendSegments copies a DynamoDB table with the SDK's paginator, over one segment for each worker.
func (b *baseline) appendSegments(r *http.Request) error {
	if os.Getenv("AWS_ENDPOINT_URL_DYNAMODB") == "" {
		return errors.New("the baselines need a stand-in for DynamoDB")
	}
	j, workers, err := jobOf(r)
	if err != nil {
		return err
	}
	client, err := awsclient.New(r.Context())
	if err != nil {
		return err
	}
	d, err := b.describe(r.Context(), j)
	if err != nil {
		return err
	}
	segments := make([]*dynamodb.ScanPaginator, workers)
	for i := range segments {
		segments[i] = dynamodb.NewScanPaginator(client,
			&dynamodb.ScanInput{TableName: &j.Kind, ConsistentRead: new(true), Segment: new(int32(i)), TotalSegments: new(int32(workers))})
	}
	return inParallel(r.Context(), segments, func(ctx context.Context, pages *dynamodb.ScanPaginator) error {
		return b.write(ctx, d, func(out *appender) error {
			for pages.HasMorePages() {
				page, err := pages.NextPage(ctx)
				if err != nil {
					return err
				}
				for _, item := range page.Items {
					row, err := d.encodeItem(j.Kind, item)
					if err == nil {
						err = out.add(ctx, row)
					}
					if err != nil {
						return err
					}
				}
			}
			return nil
		})
	})
}

func (e *encoder) encodeItem(table string, item map[string]types.AttributeValue) ([]byte, error) {
	row := dynamicpb.NewMessage(e.message)
	if id, is := item[itemKey].(*types.AttributeValueMemberN); is {
		row.Set(e.key, protoreflect.ValueOfString(`["`+table+`","`+id.Value+`"]`))
	}
	row.Set(e.timestamp, e.readTime)
	if err := e.columns.setAttributes(row, item); err != nil {
		return nil, err
	}
	return proto.MarshalOptions{AllowPartial: true}.Marshal(row)
}

func (l layout) setAttributes(message protoreflect.Message, attributes map[string]types.AttributeValue) error {
	for name, attribute := range attributes {
		c := l[name]
		if c == nil {
			return fmt.Errorf("attribute %q has no column", name)
		}
		list, isList := attribute.(*types.AttributeValueMemberL)
		if !isList {
			value, err := c.convertAttribute(attribute)
			if err != nil {
				return err
			}
			message.Set(c.field, value)
			continue
		}
		elements := message.Mutable(c.field).List()
		for _, element := range list.Value {
			value, err := c.convertAttribute(element)
			if err != nil {
				return err
			}
			elements.Append(value)
		}
	}
	return nil
}

// convertAttribute trusts the column's type, and does not check that a double holds a number exactly.
func (c *column) convertAttribute(attribute types.AttributeValue) (protoreflect.Value, error) {
	switch v := attribute.(type) {
	case *types.AttributeValueMemberS:
		return protoreflect.ValueOfString(v.Value), nil
	case *types.AttributeValueMemberB:
		return protoreflect.ValueOfBytes(v.Value), nil
	case *types.AttributeValueMemberBOOL:
		return protoreflect.ValueOfBool(v.Value), nil
	case *types.AttributeValueMemberN:
		if c.field.Kind() == protoreflect.DoubleKind {
			f, err := strconv.ParseFloat(v.Value, 64)
			return protoreflect.ValueOfFloat64(f), err
		}
		n, err := strconv.ParseInt(v.Value, 10, 64)
		return protoreflect.ValueOfInt64(n), err
	case *types.AttributeValueMemberM:
		record := dynamicpb.NewMessage(c.field.Message())
		return protoreflect.ValueOfMessage(record), c.members.setAttributes(record, v.Value)
	}
	return protoreflect.Value{}, fmt.Errorf("column %s cannot hold a %T", c.field.Name(), attribute)
}
