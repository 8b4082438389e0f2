package workload

import (
	"slices"
	"strconv"

	"cloud.google.com/go/bigquery"
	pb "cloud.google.com/go/datastore/apiv1/datastorepb"
	"github.com/aws/aws-sdk-go-v2/service/dynamodb/types"
)

// ItemKey is the attribute that holds an item's ID. It is the whole key.
const ItemKey = "id"

// AsItems returns the shape for a DynamoDB table. DynamoDB has no type for times, so each becomes a string as long as RFC 3339's.
func (s Shape) AsItems() Shape {
	s.fields, s.isItems = withTextTimes(s.fields), true
	return s
}

func withTextTimes(fields []field) []field {
	fields = slices.Clone(fields)
	for i := range fields {
		f := &fields[i]
		if f.members = withTextTimes(f.members); f.typ == bigquery.TimestampFieldType {
			f.typ, f.least, f.most = bigquery.StringFieldType, 20, 27
		}
	}
	return fields
}

// idColumn names the column that has the ID of a row's entity or item.
func (s Shape) idColumn() string {
	if s.isItems {
		return ItemKey
	}
	return "__id__"
}

// Item returns an item of a shape from AsItems, always the same, and its share of the table's checksum.
func (s Shape) Item(id int64) (map[string]types.AttributeValue, int64) {
	entity, digest := s.Entity("", id, 0)
	item := attributesOf(entity)
	item[ItemKey] = &types.AttributeValueMemberN{Value: strconv.FormatInt(id, 10)}
	return item, digest
}

func attributesOf(entity *pb.Entity) map[string]types.AttributeValue {
	attributes := make(map[string]types.AttributeValue, len(entity.Properties)+1)
	for name, value := range entity.Properties {
		attributes[name] = attributeOf(value)
	}
	return attributes
}

func attributeOf(value *pb.Value) types.AttributeValue {
	switch v := value.ValueType.(type) {
	case *pb.Value_StringValue:
		return &types.AttributeValueMemberS{Value: v.StringValue}
	case *pb.Value_BlobValue:
		return &types.AttributeValueMemberB{Value: v.BlobValue}
	case *pb.Value_IntegerValue:
		return &types.AttributeValueMemberN{Value: strconv.FormatInt(v.IntegerValue, 10)}
	case *pb.Value_DoubleValue:
		return &types.AttributeValueMemberN{Value: strconv.FormatFloat(v.DoubleValue, 'f', -1, 64)}
	case *pb.Value_BooleanValue:
		return &types.AttributeValueMemberBOOL{Value: v.BooleanValue}
	case *pb.Value_ArrayValue:
		list := &types.AttributeValueMemberL{}
		for _, element := range v.ArrayValue.Values {
			list.Value = append(list.Value, attributeOf(element))
		}
		return list
	}
	return &types.AttributeValueMemberM{Value: attributesOf(value.GetEntityValue())}
}
