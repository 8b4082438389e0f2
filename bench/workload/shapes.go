// Package workload generates the benchmark's entities, and knows what a table that holds them must add up to.
package workload

import (
	"fmt"

	"cloud.google.com/go/bigquery"
)

// A Shape describes the entities of a kind, and the rules that it is synced under.
type Shape struct {
	Name    string
	fields  []field
	rules   rules
	isItems bool // of DynamoDB
}

// A field is a property and its column.
type field struct {
	name        string
	typ         bigquery.FieldType
	least, most int     // bytes in a string or blob
	elements    int     // if set, it is an array of up to this many
	absent      float64 // how often an entity lacks it
	stray       float64 // how often an integer is a string instead, and so overflows
	dotted      bool    // a record stored as "name.member" properties, as App Engine's libraries did
	members     []field
}

func text(name string, least, most int) field {
	return field{name: name, typ: bigquery.StringFieldType, least: least, most: most}
}

func blob(name string, least, most int) field {
	return field{name: name, typ: bigquery.BytesFieldType, least: least, most: most}
}

func integer(name string) field { return field{name: name, typ: bigquery.IntegerFieldType} }
func double(name string) field  { return field{name: name, typ: bigquery.FloatFieldType} }
func boolean(name string) field { return field{name: name, typ: bigquery.BooleanFieldType} }
func instant(name string) field { return field{name: name, typ: bigquery.TimestampFieldType} }

// document is a blob of JSON text, as ndb's JsonProperty stores it.
func document(name string) field { return field{name: name, typ: bigquery.JSONFieldType} }

func record(name string, members ...field) field {
	return field{name: name, typ: bigquery.RecordFieldType, members: members}
}

func (f field) upTo(elements int) field     { f.elements = elements; return f }
func (f field) missing(share float64) field { f.absent = share; return f }
func (f field) strays(share float64) field  { f.stray = share; return f }
func (f field) flattened() field            { f.dotted = true; return f }

// UpdatedField is an indexed property of Flat that every write changes.
const UpdatedField = "updated"

// The shapes.
var (
	Flat = Shape{Name: "flat", fields: []field{
		text("email", 12, 40), text("name", 4, 30), text("status", 3, 10), text("country", 2, 2),
		text("title", 10, 90), text("url", 20, 120).missing(0.1), text("description", 40, 560), text("note", 0, 160).missing(0.3),
		text("tags", 3, 12).upTo(5), blob("token", 16, 48).missing(0.1),
		integer("account"), integer("quantity"), integer("visits").missing(0.2), double("price"), double("score").missing(0.1),
		boolean("active"), boolean("verified"), instant("created"), instant(UpdatedField), instant("expires").missing(0.3),
	}}
	Nested = Shape{Name: "deeply nested", fields: []field{
		text("number", 6, 14), instant("placed"), record("customer", text("name", 4, 30), address("billing"), address("shipping").missing(0.3)),
		record("lines", text("sku", 6, 14), integer("quantity"), record("price", double("amount"), text("currency", 3, 3))).upTo(6),
		chain(8),
	}}
	Wide   = Shape{Name: "300-column", fields: columns(300)}
	Dotted = Shape{Name: "dotted legacy", fields: []field{
		text("number", 6, 14), instant("placed"), text("note", 0, 200).missing(0.3),
		record("customer", text("name", 4, 30), text("email", 12, 40), address("address")).flattened(),
		record("payment", text("method", 3, 10), double("amount"), instant("settled").missing(0.2)).flattened(),
		record("lines", text("sku", 6, 14), text("title", 10, 60), integer("quantity"), double("price")).upTo(6).flattened(),
	}}
	Blobs    = Shape{Name: "100 KB blob", fields: []field{text("name", 8, 60), instant("uploaded"), blob("content", 50_000, 150_000)}}
	Overflow = Shape{Name: "overflow-heavy", fields: []field{
		text("name", 4, 30), text("description", 40, 400), instant("created"), double("price"),
		integer("zip").strays(0.3), integer("phone").strays(0.4), integer("age").strays(0.2), integer("owner").strays(0.3),
		integer("size").strays(0.3), integer("rank").strays(0.3), integer("code").strays(0.4), integer("year").strays(0.2),
	}}
	Largest = Shape{Name: "1 MB blob", fields: []field{text("name", 8, 60), blob("content", 950_000, 1_040_000)}}

	Documents = Shape{Name: "1 KB of JSON", rules: rules{json: []string{"state"}}, fields: []field{
		text("owner", 12, 40), integer("revision"), boolean("active"), instant("created"), instant(UpdatedField), document("state"),
	}}
	RedactedDocuments = Documents.with(rules{json: []string{"state"}, exclude: []string{"phone"}})
	RedactedFlat      = Flat.with(rules{exclude: []string{"note", "token"}, hash: []string{"email", "name"}})
)

func address(name string) field {
	return record(name, text("street", 8, 40), text("city", 3, 20), text("zip", 4, 10).missing(0.1), record("position", double("north"), double("east")))
}

func chain(depth int) field {
	f := record("reply", text("author", 4, 20), integer("votes").missing(0.2))
	if depth > 1 {
		f.members = append(f.members, chain(depth-1).missing(0.05))
	}
	return f
}

func columns(n int) []field {
	kinds := []field{text("label", 0, 24), integer("count"), double("ratio"), boolean("flag"), instant("seen")}
	fields := make([]field, n)
	for i := range fields {
		fields[i] = kinds[i%len(kinds)].missing(0.15)
		fields[i].name += fmt.Sprint("_", i)
	}
	return fields
}

// Schema is the table that a baseline fills. It has fewer system columns than the service's.
func (s Shape) Schema() bigquery.Schema {
	system := []field{text("__key__", 0, 0), integer(s.idColumn()), instant("__timestamp__"), {name: "__overflow__", typ: bigquery.JSONFieldType}}
	return schemaOf(append(system, s.kept()...))
}

func schemaOf(fields []field) (schema bigquery.Schema) {
	for _, f := range fields {
		schema = append(schema, &bigquery.FieldSchema{Name: f.name, Type: f.typ, Repeated: f.elements > 0, Schema: schemaOf(f.members)})
	}
	return schema
}
