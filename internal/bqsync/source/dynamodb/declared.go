package dynamodb

import (
	"context"
	"slices"

	"cloud.google.com/go/datastore/apiv1/datastorepb"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/kindsync/kindsync/internal/bqsync/schema"
	"github.com/kindsync/kindsync/internal/bqsync/source/dynamodb/itemjson"
	"github.com/kindsync/kindsync/internal/bqsync/wire"
)

// A layout is what is known in advance about the items of a chat table. Other tables have the zero layout.
type layout struct {
	attributes
	copies []schema.Copy // where attributes are repeated, other than the key attributes in the key
}

// attributes lists by type the attributes of an item, or of the maps in a list.
type attributes struct {
	texts    []string
	integers []string
	amounts  []string // whole numbers that can exceed an int64, and that queries add up
	times    []string // RFC 3339 text
	lists    map[string]attributes
	private  []string // derived from another attribute, so a restriction of that one would not cover them
}

func (a attributes) example() *datastorepb.Entity {
	properties := map[string]*datastorepb.Value{}
	add := func(names []string, value *datastorepb.Value) {
		for _, name := range names {
			properties[name] = value
		}
	}
	add(a.texts, &datastorepb.Value{ValueType: &datastorepb.Value_StringValue{}})
	add(a.integers, &datastorepb.Value{ValueType: &datastorepb.Value_IntegerValue{}})
	add(a.amounts, &datastorepb.Value{ValueType: &datastorepb.Value_IntegerValue{}, Meaning: wire.MeaningExactNumber})
	add(a.times, &datastorepb.Value{ValueType: &datastorepb.Value_TimestampValue{TimestampValue: new(timestamppb.Timestamp)}, Meaning: wire.MeaningTextTime})
	for name, inner := range a.lists {
		elements := []*datastorepb.Value{{ValueType: &datastorepb.Value_EntityValue{EntityValue: inner.example()}}}
		properties[name] = &datastorepb.Value{ValueType: &datastorepb.Value_ArrayValue{ArrayValue: &datastorepb.ArrayValue{Values: elements}}}
	}
	return &datastorepb.Entity{Properties: properties}
}

// rules give an item's values their declared types, and take out the private ones.
func (a attributes) rules() itemjson.Rules {
	rules := itemjson.Rules{}
	add := func(names []string, rule itemjson.Rule) {
		for _, name := range names {
			rules[name] = rule
		}
	}
	add(slices.Concat(a.integers, a.amounts), itemjson.Rule{Whole: true}) // one large round number must not turn its column into FLOAT
	add(a.times, itemjson.Rule{Time: true})
	add(a.private, itemjson.Rule{Omit: true})
	for name, inner := range a.lists {
		rules[name] = itemjson.Rule{Elements: inner.rules()}
	}
	return rules
}

// Example implements source.Declarer.
func (r reader) Example() ([]byte, error) {
	known, ok := r.Client.layouts[r.table]
	if !ok {
		return nil, nil
	}
	entity := known.example()
	entity.Key = &datastorepb.Key{Path: []*datastorepb.Key_PathElement{{Kind: r.table, IdType: &datastorepb.Key_PathElement_Name{Name: "example"}}}}
	return proto.Marshal(&datastorepb.EntityResult{Entity: entity})
}

// ReusedKeys implements source.Declarer.
func (r reader) ReusedKeys() string {
	if _, isChatTable := r.Client.layouts[r.table]; isChatTable {
		return "a deleted chat's name is used again"
	}
	return ""
}

// Copies implements source.Declarer.
func (r reader) Copies(ctx context.Context) ([]schema.Copy, error) {
	keys, err := r.Client.keySchema(ctx, r.table)
	copies := slices.Clone(keys.layout.copies)
	for _, part := range keys.parts {
		copies = append(copies, schema.Copy{Property: part.attribute, In: schema.ColKey})
	}
	return copies, err
}
