package datastore

import (
	"bytes"
	"math"
	"slices"
	"unicode/utf8"

	pb "cloud.google.com/go/datastore/apiv1/datastorepb"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/proto"
)

const (
	// MaxIndexedBytes is the longest string or blob that can be indexed.
	MaxIndexedBytes = 1500
	// MaxNesting is how deep embedded entities can go.
	MaxNesting = 20

	maxEntityBytes    = 1_048_572
	maxUnindexedBytes = 1_048_487
	maxIndexedValues  = 20_000

	meaningIndexValue = 18
)

// Validate reports why the service would refuse to store e, or nil.
func Validate(e *pb.Entity) error {
	if err := checkKey(e.GetKey(), keyRules{incomplete: true}); err != nil {
		return err
	}
	return new(inspection).entity(e.Key, e.Properties)
}

// encodeEntity checks properties and returns the stored form: the key, then
// the properties in no particular order. It leaves its arguments unchanged.
func encodeEntity(db database, key *pb.Key, properties map[string]*pb.Value) ([]byte, error) {
	var found inspection
	if err := found.entity(key, properties); err != nil {
		return nil, err
	}
	body := &pb.Entity{Properties: properties}
	if found.abnormal {
		body = proto.CloneOf(body)
		for _, v := range body.Properties {
			normalize(db, v)
		}
	}
	return storedForm(key, body), nil
}

func storedForm(key *pb.Key, body *pb.Entity) []byte {
	scratch := replyBuffers.Get(0)
	defer replyBuffers.Put(scratch)
	*scratch = appendMessage(appendMessage(*scratch, &pb.Entity{Key: key}), body)
	return bytes.Clone(*scratch)
}

// sameEntity compares stored entities regardless of property order, and
// unlike proto.Equal tells the two zeros apart.
func sameEntity(a, b []byte) bool {
	canonical := func(stored []byte) []byte {
		sorted, _ := proto.MarshalOptions{Deterministic: true}.Marshal(decodeStored(stored, new(pb.Entity))) // it was encoded before
		return sorted
	}
	return len(a) == len(b) && bytes.Equal(canonical(a), canonical(b))
}

// An inspection checks values against the limits and tallies them.
type inspection struct {
	size     int // by the service's storage size calculation
	indexed  int
	abnormal bool // some value has to be normalized before it is stored
}

func (in *inspection) entity(key *pb.Key, properties map[string]*pb.Value) error {
	in.size += keySize(key)
	if err := in.properties(properties, true, 0); err != nil {
		return err
	}
	switch {
	case in.size > maxEntityBytes:
		return invalid("the entity is too big: %d bytes, and the limit is %d", in.size, maxEntityBytes)
	case in.indexed > maxIndexedValues:
		return invalid("too many indexed properties: %d values, and the limit is %d", in.indexed, maxIndexedValues)
	}
	return nil
}

func (in *inspection) properties(properties map[string]*pb.Value, indexed bool, depth int) error {
	in.size += 32
	for name, v := range properties {
		if err := checkName("property name", name, false); err != nil {
			return err
		}
		in.size += len(name) + 1
		if err := in.value(v, indexed, depth); err != nil {
			return invalid("property %q: %s", name, status.Convert(err).Message())
		}
	}
	return nil
}

func (in *inspection) value(v *pb.Value, indexed bool, depth int) error {
	if v.GetMeaning() == meaningIndexValue {
		return invalid("a value read from an index (meaning %d) cannot be written", meaningIndexValue)
	}
	indexed = indexed && !v.GetExcludeFromIndexes()
	switch x := v.GetValueType().(type) {
	case nil:
		return invalid("the value has no type")
	case *pb.Value_ArrayValue:
		return in.array(v, indexed, depth)
	case *pb.Value_EntityValue:
		return in.embedded(x.EntityValue, indexed, depth+1)
	}
	if indexed {
		in.indexed++
	}
	return in.scalar(v, indexed)
}

func (in *inspection) array(v *pb.Value, indexed bool, depth int) error {
	if v.Meaning != 0 || v.ExcludeFromIndexes {
		return invalid("an array cannot have a meaning or be excluded from indexes; set these on its elements")
	}
	elements := v.GetArrayValue().GetValues()
	for _, element := range elements {
		if element.GetArrayValue() != nil {
			return invalid("an array cannot hold another array")
		}
		if err := in.value(element, indexed, depth); err != nil {
			return err
		}
		in.abnormal = in.abnormal || element.ExcludeFromIndexes != elements[0].ExcludeFromIndexes
	}
	return nil
}

func (in *inspection) embedded(e *pb.Entity, indexed bool, depth int) error {
	if depth > MaxNesting {
		return invalid("entities are nested more than %d deep", MaxNesting)
	}
	if len(e.GetKey().GetPath()) > 0 {
		if err := in.key(e.Key, keyRules{incomplete: true, reserved: true}); err != nil {
			return err
		}
	}
	return in.properties(e.GetProperties(), indexed, depth)
}

func (in *inspection) key(k *pb.Key, allow keyRules) error {
	in.size += keySize(k)
	in.abnormal = in.abnormal || k.GetPartitionId().GetProjectId() == ""
	return checkKey(k, allow)
}

func (in *inspection) scalar(v *pb.Value, indexed bool) error {
	switch x := v.ValueType.(type) {
	case *pb.Value_NullValue, *pb.Value_BooleanValue:
		in.size++
	case *pb.Value_IntegerValue, *pb.Value_DoubleValue:
		in.size += 8
	case *pb.Value_TimestampValue:
		in.size += 8
		if !x.TimestampValue.IsValid() {
			return invalid("the timestamp is outside the years 1 to 9999")
		}
		in.abnormal = in.abnormal || x.TimestampValue.Nanos%1000 != 0
	case *pb.Value_GeoPointValue:
		in.size += 16
		if p := x.GeoPointValue; math.Abs(p.GetLatitude()) <= 90 && math.Abs(p.GetLongitude()) <= 180 {
			return nil
		}
		return invalid("the geo point is outside latitude ±90 or longitude ±180")
	case *pb.Value_KeyValue:
		return in.key(x.KeyValue, keyRules{reserved: true})
	case *pb.Value_StringValue:
		if !utf8.ValidString(x.StringValue) {
			return invalid("the string is not valid UTF-8")
		}
		in.size++
		return in.bytes(len(x.StringValue), indexed)
	case *pb.Value_BlobValue:
		return in.bytes(len(x.BlobValue), indexed)
	}
	return nil
}

func (in *inspection) bytes(n int, indexed bool) error {
	in.size += n
	switch {
	case n > maxUnindexedBytes:
		return invalid("the value is longer than %d bytes", maxUnindexedBytes)
	case indexed && n > MaxIndexedBytes:
		return invalid("the value is longer than %d bytes and not excluded from indexes", MaxIndexedBytes)
	}
	return nil
}

// normalize changes a checked value as the service does on the way in.
func normalize(db database, v *pb.Value) {
	switch x := v.ValueType.(type) {
	case *pb.Value_TimestampValue:
		x.TimestampValue.Nanos -= x.TimestampValue.Nanos % 1000
	case *pb.Value_KeyValue:
		x.KeyValue.PartitionId = db.resolve(x.KeyValue.PartitionId).proto()
	case *pb.Value_EntityValue:
		if key := x.EntityValue.GetKey(); len(key.GetPath()) > 0 {
			key.PartitionId = db.resolve(key.PartitionId).proto()
		}
		for _, property := range x.EntityValue.GetProperties() {
			normalize(db, property)
		}
	case *pb.Value_ArrayValue:
		// Indexed and unindexed elements are stored apart, so a mix loses its order.
		var indexed, unindexed []*pb.Value
		for _, element := range x.ArrayValue.GetValues() {
			normalize(db, element)
			if element.ExcludeFromIndexes {
				unindexed = append(unindexed, element)
			} else {
				indexed = append(indexed, element)
			}
		}
		x.ArrayValue = &pb.ArrayValue{Values: slices.Concat(indexed, unindexed)}
	}
}
