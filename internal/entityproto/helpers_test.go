package entityproto_test

import (
	"math"
	"slices"
	"strings"
	"testing"
	"time"

	"cloud.google.com/go/datastore/apiv1/datastorepb"
	"google.golang.org/genproto/googleapis/type/latlng"
	"google.golang.org/protobuf/encoding/protowire"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/kindsync/kindsync/internal/entityproto"
)

// wantDecoded checks the entity, and that the error says wantErr or, if that is empty, is nil.
func wantDecoded(t *testing.T, b []byte, want *datastorepb.Entity, wantErr string) {
	t.Helper()
	got, err := entityproto.Decode(b)
	if (err == nil) != (wantErr == "") || err != nil && !strings.Contains(err.Error(), wantErr) {
		t.Errorf("the error is %v, want %q", err, wantErr)
	}
	if !proto.Equal(got, want) {
		t.Errorf("Decode(%q)\n got %v\nwant %v", b, got, want)
	}
	if _, err := proto.Marshal(got); err != nil {
		t.Errorf("the entity does not marshal: %v", err)
	}
}

// These build legacy bytes field by field, so that they can be wrong.

func join(fields ...[]byte) []byte { return slices.Concat(fields...) }

func varintField(number protowire.Number, n int64) []byte {
	return protowire.AppendVarint(protowire.AppendTag(nil, number, protowire.VarintType), uint64(n))
}

func doubleField(number protowire.Number, f float64) []byte {
	return protowire.AppendFixed64(protowire.AppendTag(nil, number, protowire.Fixed64Type), math.Float64bits(f))
}

func textField(number protowire.Number, s string) []byte { return messageField(number, []byte(s)) }

func messageField(number protowire.Number, fields ...[]byte) []byte {
	return protowire.AppendBytes(protowire.AppendTag(nil, number, protowire.BytesType), join(fields...))
}

func groupField(number protowire.Number, fields ...[]byte) []byte {
	return protowire.AppendGroup(protowire.AppendTag(nil, number, protowire.StartGroupType), number, join(fields...))
}

func indexedProperty(name string, fields ...[]byte) []byte {
	return messageField(14, textField(3, name), join(fields...))
}

func rawProperty(name string, fields ...[]byte) []byte {
	return messageField(15, textField(3, name), join(fields...))
}

func valueField(fields ...[]byte) []byte { return messageField(5, fields...) }
func integerField(n int64) []byte        { return valueField(varintField(1, n)) }
func stringField(s string) []byte        { return valueField(textField(3, s)) }
func meaningField(n int64) []byte        { return varintField(1, n) }
func entityField(b []byte) []byte        { return join(meaningField(19), stringField(string(b))) }

var multipleField = varintField(4, 1)

// These build v1 values.

type members = map[string]*datastorepb.Value

func null() *datastorepb.Value {
	return &datastorepb.Value{ValueType: &datastorepb.Value_NullValue{}}
}

func boolean(b bool) *datastorepb.Value {
	return &datastorepb.Value{ValueType: &datastorepb.Value_BooleanValue{BooleanValue: b}}
}

func integer(n int64) *datastorepb.Value {
	return &datastorepb.Value{ValueType: &datastorepb.Value_IntegerValue{IntegerValue: n}}
}

func double(f float64) *datastorepb.Value {
	return &datastorepb.Value{ValueType: &datastorepb.Value_DoubleValue{DoubleValue: f}}
}

func timestamp(at time.Time) *datastorepb.Value {
	return &datastorepb.Value{ValueType: &datastorepb.Value_TimestampValue{TimestampValue: timestamppb.New(at)}}
}

func text(s string) *datastorepb.Value {
	return &datastorepb.Value{ValueType: &datastorepb.Value_StringValue{StringValue: s}}
}

func blob(s string) *datastorepb.Value {
	return &datastorepb.Value{ValueType: &datastorepb.Value_BlobValue{BlobValue: []byte(s)}}
}

func point(latitude, longitude float64) *datastorepb.Value {
	return &datastorepb.Value{ValueType: &datastorepb.Value_GeoPointValue{GeoPointValue: &latlng.LatLng{Latitude: latitude, Longitude: longitude}}}
}

func keyValue(k *datastorepb.Key) *datastorepb.Value {
	return &datastorepb.Value{ValueType: &datastorepb.Value_KeyValue{KeyValue: k}}
}

func array(elements ...*datastorepb.Value) *datastorepb.Value {
	return &datastorepb.Value{ValueType: &datastorepb.Value_ArrayValue{ArrayValue: &datastorepb.ArrayValue{Values: elements}}}
}

func embedded(properties members) *datastorepb.Value {
	return &datastorepb.Value{ValueType: &datastorepb.Value_EntityValue{EntityValue: &datastorepb.Entity{Properties: properties}}}
}

func user(properties members) *datastorepb.Value {
	for _, member := range properties {
		unindexed(member)
	}
	return meaning(20, embedded(properties))
}

func meaning(n int32, value *datastorepb.Value) *datastorepb.Value {
	value.Meaning = n
	return value
}

func unindexed(value *datastorepb.Value) *datastorepb.Value {
	value.ExcludeFromIndexes = true
	return value
}

func key(partition *datastorepb.PartitionId, path ...*datastorepb.Key_PathElement) *datastorepb.Key {
	return &datastorepb.Key{PartitionId: partition, Path: path}
}

func incomplete(kind string) *datastorepb.Key_PathElement {
	return &datastorepb.Key_PathElement{Kind: kind}
}

func named(kind, name string) *datastorepb.Key_PathElement {
	return &datastorepb.Key_PathElement{Kind: kind, IdType: &datastorepb.Key_PathElement_Name{Name: name}}
}

func numbered(kind string, id int64) *datastorepb.Key_PathElement {
	return &datastorepb.Key_PathElement{Kind: kind, IdType: &datastorepb.Key_PathElement_Id{Id: id}}
}
