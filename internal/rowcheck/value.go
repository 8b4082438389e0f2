package rowcheck

import (
	"encoding/json"
	"fmt"
	"strings"
	"time"

	pb "cloud.google.com/go/datastore/apiv1/datastorepb"
	"google.golang.org/genproto/googleapis/type/latlng"
	"google.golang.org/protobuf/types/known/timestamppb"
)

// ParseJSON returns plain JSON as a value, in which 2 is an integer and 2.0 a double.
func ParseJSON(text string) (*pb.Value, error) {
	if !json.Valid([]byte(text)) {
		return nil, fmt.Errorf("%q is not JSON", text)
	}
	decoder := json.NewDecoder(strings.NewReader(text))
	decoder.UseNumber()
	var parsed any
	if err := decoder.Decode(&parsed); err != nil {
		return nil, err
	}
	return Value(parsed), nil
}

// Value returns the Datastore value for a Go one: nil, a scalar, a time, a key,
// a point, an entity, a value, or a slice or map of those.
func Value(x any) *pb.Value {
	switch x := x.(type) {
	case nil:
		return &pb.Value{ValueType: &pb.Value_NullValue{}}
	case *pb.Value:
		return x
	case bool:
		return &pb.Value{ValueType: &pb.Value_BooleanValue{BooleanValue: x}}
	case int:
		return Value(int64(x))
	case int64:
		return &pb.Value{ValueType: &pb.Value_IntegerValue{IntegerValue: x}}
	case float64:
		return &pb.Value{ValueType: &pb.Value_DoubleValue{DoubleValue: x}}
	case json.Number:
		if n, err := x.Int64(); err == nil {
			return Value(n)
		}
		f, _ := x.Float64()
		return Value(f)
	case string:
		return &pb.Value{ValueType: &pb.Value_StringValue{StringValue: x}}
	case []byte:
		return &pb.Value{ValueType: &pb.Value_BlobValue{BlobValue: x}}
	case time.Time:
		return &pb.Value{ValueType: &pb.Value_TimestampValue{TimestampValue: timestamppb.New(x)}}
	case *pb.Key:
		return &pb.Value{ValueType: &pb.Value_KeyValue{KeyValue: x}}
	case *latlng.LatLng:
		return &pb.Value{ValueType: &pb.Value_GeoPointValue{GeoPointValue: x}}
	case *pb.Entity:
		return &pb.Value{ValueType: &pb.Value_EntityValue{EntityValue: x}}
	case properties:
		return Value(&pb.Entity{Properties: x})
	case map[string]any:
		members := make(properties, len(x))
		for name, member := range x {
			members[name] = Value(member)
		}
		return Value(members)
	case []*pb.Value:
		return &pb.Value{ValueType: &pb.Value_ArrayValue{ArrayValue: &pb.ArrayValue{Values: x}}}
	case []any:
		elements := make([]*pb.Value, len(x))
		for i, element := range x {
			elements[i] = Value(element)
		}
		return Value(elements)
	}
	panic(fmt.Sprintf("rowcheck: Datastore has no value of type %T", x))
}
