package dynamodb

import (
	"context"
	"slices"
	"time"

	"cloud.google.com/go/datastore/apiv1/datastorepb"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/kindsync/kindsync/internal/bqsync/schema"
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
	for _, name := range a.texts {
		properties[name] = stringValue("")
	}
	for _, name := range slices.Concat(a.integers, a.amounts) {
		properties[name] = numberValue("0")
	}
	for _, name := range a.amounts {
		properties[name].Meaning = wire.MeaningExactNumber
	}
	for _, name := range a.times {
		properties[name] = timeValue(time.Unix(0, 0))
	}
	for name, inner := range a.lists {
		properties[name] = arrayValue([]*datastorepb.Value{entityValue(inner.example())})
	}
	return &datastorepb.Entity{Properties: properties}
}

// refine gives an entity's values their declared types, where that loses nothing, and takes out the private ones.
func (a attributes) refine(entity *datastorepb.Entity) {
	properties := entity.GetProperties()
	for _, name := range a.private {
		delete(properties, name)
	}
	for _, name := range a.times {
		text := properties[name].GetStringValue()
		t, err := time.Parse(time.RFC3339Nano, text)
		if err == nil && t.Year() > 0 && t.UTC().Truncate(time.Microsecond).Format(time.RFC3339Nano) == text {
			properties[name] = timeValue(t)
		}
	}
	for _, name := range slices.Concat(a.integers, a.amounts) {
		// One large round number must not turn its column into FLOAT.
		if double, is := properties[name].GetValueType().(*datastorepb.Value_DoubleValue); is {
			properties[name] = exactValue(decimalOf(double.DoubleValue))
		}
	}
	for name, inner := range a.lists {
		for _, element := range properties[name].GetArrayValue().GetValues() {
			inner.refine(element.GetEntityValue())
		}
	}
}

func timeValue(t time.Time) *datastorepb.Value {
	return &datastorepb.Value{ValueType: &datastorepb.Value_TimestampValue{TimestampValue: timestamppb.New(t)}, Meaning: wire.MeaningTextTime}
}

// Example implements source.Declarer.
func (r reader) Example() ([]byte, error) {
	known, ok := r.Client.layouts[r.table]
	if !ok {
		return nil, nil
	}
	entity := known.example()
	entity.Key = keyOf(r.table, []string{"example"})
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
