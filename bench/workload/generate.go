package workload

import (
	"math/rand/v2"
	"strings"
	"time"
	"unicode/utf8"

	"cloud.google.com/go/bigquery"
	pb "cloud.google.com/go/datastore/apiv1/datastorepb"
	"google.golang.org/protobuf/types/known/timestamppb"
)

const (
	maxIndexedBytes = 1500
	// IDSpace bounds IDs, as it does those that Datastore allocates.
	IDSpace = 1 << 53
)

type properties = map[string]*pb.Value

// Strings and blobs are random cuts of these.
var prose, noise = func() (string, []byte) {
	source := rand.NewChaCha8([32]byte{})
	noise := make([]byte, 4<<20)
	_, _ = source.Read(noise) // it never fails
	r, rare := rand.New(source), []string{"é", "ß", "ж", "語", "🙂", `"`, "\n"}
	var prose strings.Builder
	for prose.Len() < 1<<20 {
		for range 1 + r.IntN(9) {
			prose.WriteByte(byte('a' + r.IntN(26)))
		}
		if r.IntN(40) == 0 {
			prose.WriteString(rare[r.IntN(len(rare))])
		}
		prose.WriteByte(' ')
	}
	return prose.String(), noise
}()

// RandomIDs returns n distinct IDs from low up to high. The same arguments give the same IDs.
func RandomIDs(n int, low, high int64) []int64 {
	r := rand.New(rand.NewPCG(uint64(low), uint64(high)))
	ids, seen := make([]int64, 0, n), make(map[int64]bool, n)
	for len(ids) < n {
		if id := low + r.Int64N(high-low); !seen[id] {
			ids, seen[id] = append(ids, id), true
		}
	}
	return ids
}

// Key returns the key of an entity in the default namespace.
func Key(kind string, id int64) *pb.Key {
	return &pb.Key{Path: []*pb.Key_PathElement{{Kind: kind, IdType: &pb.Key_PathElement_Id{Id: id}}}}
}

// Entity returns one revision of an entity, always the same, and its share of the table's checksum.
func (s Shape) Entity(kind string, id int64, revision int) (*pb.Entity, int64) {
	values := generate(rand.New(rand.NewPCG(uint64(id), uint64(revision))), s.fields)
	digest := s.digest(id, values)
	for _, f := range s.fields {
		if value := values[f.name]; f.dotted && value != nil {
			delete(values, f.name)
			flatten(values, f.name, value)
		}
	}
	return &pb.Entity{Key: Key(kind, id), Properties: values}, digest
}

func generate(r *rand.Rand, fields []field) properties {
	values := make(properties, len(fields))
	for i := range fields {
		switch f := &fields[i]; {
		case r.Float64() < f.absent:
		case f.elements > 0:
			elements := make([]*pb.Value, 1+r.IntN(f.elements))
			for i := range elements {
				elements[i] = f.value(r)
			}
			values[f.name] = array(elements)
		default:
			values[f.name] = f.value(r)
		}
	}
	return values
}

func (f *field) value(r *rand.Rand) *pb.Value {
	v := &pb.Value{ExcludeFromIndexes: f.most > maxIndexedBytes}
	size := f.least + r.IntN(f.most-f.least+1)
	switch f.typ {
	case bigquery.StringFieldType:
		v.ValueType = &pb.Value_StringValue{StringValue: phrase(r, size)}
	case bigquery.BytesFieldType:
		v.ValueType = &pb.Value_BlobValue{BlobValue: noise[r.IntN(len(noise)-size):][:size]}
	case bigquery.JSONFieldType:
		v.ValueType, v.ExcludeFromIndexes = &pb.Value_BlobValue{BlobValue: appendPython(nil, shopperState(r))}, true
	case bigquery.IntegerFieldType:
		v.ValueType = &pb.Value_IntegerValue{IntegerValue: r.Int64N(2<<r.IntN(48)) - 2}
		if r.Float64() < f.stray {
			v.ValueType = &pb.Value_StringValue{StringValue: phrase(r, 3+r.IntN(30))}
		}
	case bigquery.FloatFieldType:
		v.ValueType = &pb.Value_DoubleValue{DoubleValue: r.NormFloat64() * 100}
	case bigquery.BooleanFieldType:
		v.ValueType = &pb.Value_BooleanValue{BooleanValue: r.IntN(2) == 0}
	case bigquery.TimestampFieldType:
		v.ValueType = &pb.Value_TimestampValue{TimestampValue: timestamppb.New(time.UnixMicro(1.3e15 + r.Int64N(4e14)))}
	default:
		v.ValueType = &pb.Value_EntityValue{EntityValue: &pb.Entity{Properties: generate(r, f.members)}}
	}
	return v
}

func phrase(r *rand.Rand, size int) string {
	boundary := func(at int) int {
		for !utf8.RuneStart(prose[at]) {
			at--
		}
		return at
	}
	start := r.IntN(len(prose) - size)
	return prose[boundary(start):boundary(start+size)]
}

func array(elements []*pb.Value) *pb.Value {
	return &pb.Value{ValueType: &pb.Value_ArrayValue{ArrayValue: &pb.ArrayValue{Values: elements}}}
}

// flatten stores a record under dotted names, and an array of records as parallel arrays.
func flatten(into properties, name string, value *pb.Value) {
	switch v := value.ValueType.(type) {
	case *pb.Value_EntityValue:
		for member, inner := range v.EntityValue.Properties {
			flatten(into, name+"."+member, inner)
		}
	case *pb.Value_ArrayValue:
		for _, element := range v.ArrayValue.Values {
			for member, inner := range element.GetEntityValue().GetProperties() {
				into[name+"."+member] = array(append(into[name+"."+member].GetArrayValue().GetValues(), inner))
			}
		}
	default:
		into[name] = value
	}
}
