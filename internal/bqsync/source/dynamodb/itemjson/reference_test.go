package itemjson_test

import (
	"bytes"
	"fmt"
	"math/big"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"cloud.google.com/go/datastore/apiv1/datastorepb"
	"github.com/aws/aws-sdk-go-v2/service/dynamodb/types"
	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/kindsync/kindsync/internal/bqsync/source/dynamodb/itemjson"
	"github.com/kindsync/kindsync/internal/bqsync/wire"
)

// This file is the reference that the Converter is checked against. It builds Datastore's messages from the SDK's values.

var looksLikeWrapper = regexp.MustCompile(`^_+list$`)

func toEntity(attributes map[string]types.AttributeValue) (*datastorepb.Entity, error) {
	properties := make(map[string]*datastorepb.Value, len(attributes))
	for name, attribute := range attributes {
		value, err := toValue(attribute)
		if err != nil {
			return nil, err
		}
		properties[name] = value
	}
	return &datastorepb.Entity{Properties: properties}, nil
}

func toValue(attribute types.AttributeValue) (*datastorepb.Value, error) {
	switch v := attribute.(type) {
	case *types.AttributeValueMemberNULL:
		return &datastorepb.Value{ValueType: &datastorepb.Value_NullValue{}}, nil
	case *types.AttributeValueMemberBOOL:
		return &datastorepb.Value{ValueType: &datastorepb.Value_BooleanValue{BooleanValue: v.Value}}, nil
	case *types.AttributeValueMemberS:
		return stringValue(v.Value), nil
	case *types.AttributeValueMemberN:
		return numberValue(v.Value), nil
	case *types.AttributeValueMemberB:
		return blobValue(v.Value), nil
	case *types.AttributeValueMemberSS:
		return setValue(v.Value, strings.Compare, stringValue), nil
	case *types.AttributeValueMemberNS:
		return setValue(v.Value, func(a, b string) int { return exact(a).Cmp(exact(b)) }, numberValue), nil
	case *types.AttributeValueMemberBS:
		return setValue(v.Value, bytes.Compare, blobValue), nil
	case *types.AttributeValueMemberL:
		return listValue(v.Value)
	case *types.AttributeValueMemberM:
		entity, err := toEntity(v.Value)
		return entityValue(entity), err
	}
	return nil, fmt.Errorf("unknown type %T", attribute)
}

func listValue(list []types.AttributeValue) (*datastorepb.Value, error) {
	values := make([]*datastorepb.Value, len(list))
	for i, element := range list {
		value, err := toValue(element)
		if err != nil {
			return nil, err
		}
		if value.GetArrayValue() != nil {
			value = soleProperty("_list", value)
		} else if properties := value.GetEntityValue().GetProperties(); len(properties) == 1 {
			// One more underscore keeps a real map apart from a wrapper.
			for name, inner := range properties {
				if looksLikeWrapper.MatchString(name) {
					value = soleProperty("_"+name, inner)
				}
			}
		}
		values[i] = value
	}
	return arrayValue(values), nil
}

// setValue sorts the members, which DynamoDB returns in no set order.
func setValue[T any](members []T, compare func(a, b T) int, convert func(T) *datastorepb.Value) *datastorepb.Value {
	values := make([]*datastorepb.Value, len(members))
	for i, member := range slices.SortedFunc(slices.Values(members), compare) {
		values[i] = convert(member)
	}
	return arrayValue(values)
}

func numberValue(text string) *datastorepb.Value {
	n, err := strconv.ParseInt(text, 10, 64)
	if err != nil {
		text = plainDecimal(text)
		n, err = strconv.ParseInt(text, 10, 64)
	}
	if err == nil {
		return &datastorepb.Value{ValueType: &datastorepb.Value_IntegerValue{IntegerValue: n}}
	}
	if f, err := strconv.ParseFloat(text, 64); err == nil && decimalOf(f) == text {
		return &datastorepb.Value{ValueType: &datastorepb.Value_DoubleValue{DoubleValue: f}}
	}
	return exactValue(text)
}

func decimalOf(f float64) string { return strconv.FormatFloat(f, 'f', -1, 64) }

func exactValue(digits string) *datastorepb.Value {
	value := stringValue(digits)
	value.Meaning = wire.MeaningExactNumber
	return value
}

// plainDecimal writes one of DynamoDB's numbers with no exponent and no spare zeros.
func plainDecimal(text string) string {
	n := exact(text)
	decimals, _ := n.FloatPrec()
	return n.FloatString(decimals)
}

func exact(text string) *big.Rat {
	n, _ := new(big.Rat).SetString(text)
	return n
}

func stringValue(s string) *datastorepb.Value {
	return &datastorepb.Value{ValueType: &datastorepb.Value_StringValue{StringValue: s}}
}

func blobValue(b []byte) *datastorepb.Value {
	return &datastorepb.Value{ValueType: &datastorepb.Value_BlobValue{BlobValue: b}}
}

func arrayValue(values []*datastorepb.Value) *datastorepb.Value {
	return &datastorepb.Value{ValueType: &datastorepb.Value_ArrayValue{ArrayValue: &datastorepb.ArrayValue{Values: values}}}
}

func entityValue(entity *datastorepb.Entity) *datastorepb.Value {
	return &datastorepb.Value{ValueType: &datastorepb.Value_EntityValue{EntityValue: entity}}
}

func soleProperty(name string, value *datastorepb.Value) *datastorepb.Value {
	return entityValue(&datastorepb.Entity{Properties: map[string]*datastorepb.Value{name: value}})
}

func applyRules(rules itemjson.Rules, entity *datastorepb.Entity) {
	properties := entity.GetProperties()
	for name, rule := range rules {
		text := properties[name].GetStringValue()
		t, err := time.Parse(time.RFC3339Nano, text)
		if rule.Time && err == nil && t.Year() > 0 && t.UTC().Truncate(time.Microsecond).Format(time.RFC3339Nano) == text {
			properties[name] = &datastorepb.Value{ValueType: &datastorepb.Value_TimestampValue{TimestampValue: timestamppb.New(t)}, Meaning: wire.MeaningTextTime}
		}
		if double, is := properties[name].GetValueType().(*datastorepb.Value_DoubleValue); is && rule.Whole {
			properties[name] = exactValue(decimalOf(double.DoubleValue))
		}
		for _, element := range properties[name].GetArrayValue().GetValues() {
			applyRules(rule.Elements, element.GetEntityValue())
		}
		if rule.Omit {
			delete(properties, name)
		}
	}
}
