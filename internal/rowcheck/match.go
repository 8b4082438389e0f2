package rowcheck

import (
	"bytes"
	"cmp"
	"compress/zlib"
	"encoding/base64"
	"errors"
	"fmt"
	"io"
	"maps"
	"math"
	"math/big"
	"slices"
	"strings"
	"time"

	pb "cloud.google.com/go/datastore/apiv1/datastorepb"
	"google.golang.org/genproto/googleapis/type/latlng"
	"google.golang.org/protobuf/proto"
)

// Matches returns an error unless r equals want. It ignores the differences that
// docs/rows.md says a row does not keep. Overflow must match in every detail. The source's
// project and database are taken from want's key.
func (r *Rebuilt) Matches(want *pb.Entity) error {
	m := matcher{want.GetKey().GetPartitionId()}
	if !m.sameKey(want.GetKey(), r.Key) {
		return fmt.Errorf("the key is %v, want %v", r.Key, want.GetKey())
	}
	rest := maps.Clone(want.GetProperties())
	for name, got := range r.Overflow {
		if rest[name] == nil || !bytes.Equal(canonical(got), canonical(rest[name])) {
			return fmt.Errorf("overflow %q: %w", name, mismatch(rest[name], got))
		}
		delete(rest, name)
	}
	return m.members(rest, r.Columns)
}

// canonical returns bytes that tell any two values apart, 0 and -0 too.
func canonical(v *pb.Value) []byte {
	v = proto.CloneOf(v)
	tidy(v)
	b, _ := proto.MarshalOptions{Deterministic: true}.Marshal(v)
	return b
}

// tidy gives one encoding to the values that have several: NaN and an empty partition.
func tidy(v *pb.Value) {
	if math.IsNaN(v.GetDoubleValue()) {
		v.ValueType = Value(math.NaN()).ValueType
	}
	if key := cmp.Or(v.GetKeyValue(), v.GetEntityValue().GetKey()); key != nil && key.PartitionId == nil {
		key.PartitionId = new(pb.PartitionId)
	}
	for _, element := range v.GetArrayValue().GetValues() {
		tidy(element)
	}
	for _, member := range v.GetEntityValue().GetProperties() {
		tidy(member)
	}
}

func mismatch(want, got *pb.Value) error {
	return fmt.Errorf("got {%.300v}, want {%.300v}", got, want)
}

type matcher struct{ source *pb.PartitionId }

func isNull(v *pb.Value) bool {
	_, null := v.GetValueType().(*pb.Value_NullValue)
	return null || v.GetValueType() == nil
}

func absent(v *pb.Value) bool {
	return isNull(v) || v.GetArrayValue() != nil && len(v.GetArrayValue().Values) == 0
}

// members compares an entity's properties with a record's fields.
func (m matcher) members(want, got properties) error {
	plain, dotted := properties{}, map[string]properties{}
	names := maps.Clone(got)
	if names == nil {
		names = properties{}
	}
	for name, v := range want {
		path := segments(name)
		head := label(path[0])
		names[head] = v
		if len(path) == 1 {
			plain[head] = v
			continue
		}
		if dotted[head] == nil {
			dotted[head] = properties{}
		}
		dotted[head][strings.Join(path[1:], ".")] = v
	}
	for _, name := range slices.Sorted(maps.Keys(names)) {
		var err error
		switch {
		case !slices.ContainsFunc(slices.Collect(maps.Values(dotted[name])), func(v *pb.Value) bool { return !absent(v) }):
			err = m.leftover(plain[name], dotted[name], got[name])
		case absent(plain[name]):
			err = m.dotted(dotted[name], got[name])
		default:
			err = errors.New("it is both a property and the start of dotted ones, so all belong in overflow")
		}
		if err != nil {
			return fmt.Errorf("%q: %w", name, err)
		}
	}
	return nil
}

// leftover compares a column whose dotted properties, if any, are all null or empty. A JSON
// column still shows such properties if one of their siblings had a value that went to overflow.
func (m matcher) leftover(plain *pb.Value, dotted properties, got *pb.Value) error {
	if absent(plain) && len(dotted) > 0 && got.GetMeaning() == fromJSON {
		return m.dotted(dotted, got)
	}
	return m.column(plain, got)
}

// dotted compares properties that share a first segment with its column.
func (m matcher) dotted(want properties, got *pb.Value) error {
	if got.GetMeaning() == fromJSON || got.GetEntityValue() != nil {
		return m.column(Value(want), got)
	}
	err := m.zipped(want, got)
	if err != nil && m.column(Value(want), got) == nil {
		return nil
	}
	return err
}

// zipped compares dotted arrays, such as a.x and a.y, with a repeated record that pairs their elements by position.
func (m matcher) zipped(want properties, got *pb.Value) error {
	if got != nil && got.GetArrayValue() == nil {
		return mismatch(Value(want), got)
	}
	records := got.GetArrayValue().GetValues()
	length := len(records)
	for _, v := range want {
		if v.GetArrayValue() == nil {
			return mismatch(Value(want), got)
		}
		length = max(length, len(v.GetArrayValue().Values))
	}
	for i := range length {
		wanted, record := properties{}, properties{}
		for name, v := range want {
			if elements := v.GetArrayValue().Values; i < len(elements) {
				wanted[name] = elements[i]
			}
		}
		if i < len(records) {
			if records[i].GetEntityValue() == nil {
				return mismatch(Value(wanted), records[i])
			}
			record = records[i].GetEntityValue().Properties
		}
		if err := m.members(wanted, record); err != nil {
			return fmt.Errorf("[%d]: %w", i, err)
		}
	}
	return nil
}

// column compares a value with what its column holds, which is nil for NULL.
func (m matcher) column(want, got *pb.Value) error {
	switch {
	case absent(want) && got == nil:
		return nil
	case absent(want) || got == nil:
		return mismatch(want, got)
	case got.Meaning == fromJSON:
		return m.value(want, got, true)
	case got.GetArrayValue() != nil && want.GetArrayValue() == nil:
		want = Value([]*pb.Value{want})
	}
	return m.value(want, got, false)
}

func (m matcher) value(want, got *pb.Value, inJSON bool) error {
	want = interpret(want)
	if inJSON {
		// The json rules open a string or a blob that holds JSON text.
		if opened, err := ParseJSON(want.GetStringValue() + string(want.GetBlobValue())); err == nil && m.value(opened, got, true) == nil {
			return nil
		}
		if key, err := parseKey(got.GetStringValue(), m.source.GetNamespaceId()); want.GetKeyValue() != nil && err == nil {
			got = Value(key)
		}
		want = plainJSON(want, got)
	}
	same := false
	switch w := want.ValueType.(type) {
	case *pb.Value_ArrayValue:
		elements := got.GetArrayValue().GetValues()
		if same = got.GetArrayValue() != nil && len(elements) == len(w.ArrayValue.Values); same {
			for i, element := range w.ArrayValue.Values {
				if err := m.value(element, elements[i], inJSON); err != nil {
					return fmt.Errorf("[%d]: %w", i, err)
				}
			}
		}
	case *pb.Value_EntityValue:
		if got.GetEntityValue() != nil {
			return m.entity(w.EntityValue, got.GetEntityValue().Properties, inJSON)
		}
	case *pb.Value_KeyValue:
		same = got.GetKeyValue() != nil && m.sameKey(w.KeyValue, got.GetKeyValue())
	default:
		same = isNull(want) && isNull(got) || sameNumber(want, got) ||
			bytes.Equal(canonical(&pb.Value{ValueType: want.ValueType}), canonical(&pb.Value{ValueType: got.ValueType}))
	}
	if !same {
		return mismatch(want, got)
	}
	return nil
}

func (m matcher) entity(e *pb.Entity, got properties, inJSON bool) error {
	want := properties{}
	if e.Key != nil {
		want["__key__"] = Value(e.Key)
	}
	maps.Copy(want, e.Properties)
	if !inJSON {
		return m.members(want, got)
	}
	if !slices.Equal(slices.Sorted(maps.Keys(want)), slices.Sorted(maps.Keys(got))) {
		return mismatch(Value(want), Value(got))
	}
	for name, v := range want {
		if err := m.value(v, got[name], true); err != nil {
			return fmt.Errorf("%q: %w", name, err)
		}
	}
	return nil
}

// The legacy meanings that change what a value stands for.
const (
	meaningTimestamp = 7
	meaningPoint     = 21
	meaningZlib      = 22
)

// interpret returns what a value with a legacy meaning stands for.
func interpret(v *pb.Value) *pb.Value {
	switch t := v.ValueType.(type) {
	case *pb.Value_IntegerValue:
		if v.Meaning == meaningTimestamp {
			return Value(time.UnixMicro(t.IntegerValue))
		}
	case *pb.Value_BlobValue:
		if v.Meaning != meaningZlib {
			break
		}
		if stream, err := zlib.NewReader(bytes.NewReader(t.BlobValue)); err == nil {
			if inflated, err := io.ReadAll(stream); err == nil {
				return Value(inflated)
			}
		}
	case *pb.Value_EntityValue:
		x, isX := t.EntityValue.Properties["x"].GetValueType().(*pb.Value_DoubleValue)
		y, isY := t.EntityValue.Properties["y"].GetValueType().(*pb.Value_DoubleValue)
		if v.Meaning == meaningPoint && isX && isY && len(t.EntityValue.Properties) == 2 && t.EntityValue.Key == nil {
			return Value(&latlng.LatLng{Latitude: x.DoubleValue, Longitude: y.DoubleValue})
		}
	}
	return v
}

// plainJSON returns v as a JSON column would show it. For a timestamp it accepts got's spelling of the same instant.
func plainJSON(v, got *pb.Value) *pb.Value {
	switch t := v.ValueType.(type) {
	case *pb.Value_TimestampValue:
		if shown, err := time.Parse(time.RFC3339Nano, got.GetStringValue()); err == nil && shown.Equal(t.TimestampValue.AsTime()) {
			return got
		}
	case *pb.Value_BlobValue:
		return Value(base64.StdEncoding.EncodeToString(t.BlobValue))
	case *pb.Value_GeoPointValue:
		return Value(map[string]any{"lat": t.GeoPointValue.Latitude, "long": t.GeoPointValue.Longitude})
	case *pb.Value_DoubleValue:
		if name := map[string]string{"NaN": "NaN", "+Inf": "Infinity", "-Inf": "-Infinity"}[fmt.Sprint(t.DoubleValue)]; name != "" {
			return Value(name)
		}
	}
	return v
}

// sameNumber reports whether an integer and a double are exactly equal.
func sameNumber(a, b *pb.Value) bool {
	if _, ok := a.ValueType.(*pb.Value_DoubleValue); ok {
		a, b = b, a
	}
	n, isInteger := a.ValueType.(*pb.Value_IntegerValue)
	f, isDouble := b.ValueType.(*pb.Value_DoubleValue)
	return isInteger && isDouble && !math.IsNaN(f.DoubleValue) &&
		new(big.Float).SetInt64(n.IntegerValue).Cmp(big.NewFloat(f.DoubleValue)) == 0
}

// sameKey compares a key with one that a column gave, which is in the source.
func (m matcher) sameKey(want, got *pb.Key) bool {
	p := want.GetPartitionId()
	local := p.GetProjectId() == "" && p.GetDatabaseId() == "" ||
		cmp.Or(p.GetProjectId(), m.source.GetProjectId()) == m.source.GetProjectId() && p.GetDatabaseId() == m.source.GetDatabaseId()
	return local && p.GetNamespaceId() == got.GetPartitionId().GetNamespaceId() && samePath(want.GetPath(), got.GetPath())
}

func samePath(a, b []*pb.Key_PathElement) bool {
	return slices.EqualFunc(a, b, func(a, b *pb.Key_PathElement) bool {
		return a.GetKind() == b.GetKind() && a.GetId() == b.GetId() && a.GetName() == b.GetName()
	})
}
