// Package sqltext writes identifiers, string literals and types in GoogleSQL.
package sqltext

import (
	"cmp"
	"strconv"
	"strings"

	"cloud.google.com/go/bigquery"

	"github.com/kindsync/kindsync/internal/bqsync/bqname"
)

var identifierEscapes = strings.NewReplacer(`\`, `\\`, "`", "\\`", "\n", `\n`, "\r", `\r`)

// Quote returns a name as an identifier.
func Quote(name string) string { return "`" + identifierEscapes.Replace(name) + "`" }

// Table returns a table's full name as an identifier.
func Table(r bqname.Ref) string { return Quote(r.Project + "." + r.Dataset + "." + r.Table) }

// Field selects a field of a row or of a STRUCT.
func Field(expression, name string) string { return expression + "." + Quote(name) }

// Literal returns UTF-8 text as a string literal. It is for views, which cannot have query parameters.
// GoogleSQL accepts all of Go's escapes.
func Literal(text string) string { return strconv.QuoteToASCII(text) }

// Named adds AS name to an expression, unless the expression is just the field of row with that name.
func Named(expression, row, name string) string {
	if expression == Field(row, name) {
		return expression
	}
	return expression + " AS " + Quote(name)
}

// List joins an item for each field with commas.
func List(fields bigquery.Schema, item func(*bigquery.FieldSchema) string) string {
	items := make([]string, len(fields))
	for i, f := range fields {
		items[i] = item(f)
	}
	return strings.Join(items, ", ")
}

var sqlTypes = map[bigquery.FieldType]string{
	bigquery.IntegerFieldType: "INT64",
	bigquery.FloatFieldType:   "FLOAT64",
	bigquery.BooleanFieldType: "BOOL",
}

// ElementType returns a field's type or, if it repeats, that of its elements.
func ElementType(f *bigquery.FieldSchema) string {
	switch f.Type {
	case bigquery.RecordFieldType:
		return "STRUCT<" + List(f.Schema, func(sub *bigquery.FieldSchema) string {
			if sub.Repeated {
				return Quote(sub.Name) + " ARRAY<" + ElementType(sub) + ">"
			}
			return Quote(sub.Name) + " " + ElementType(sub)
		}) + ">"
	case bigquery.RangeFieldType:
		return "RANGE<" + string(f.RangeElementType.Type) + ">"
	}
	return cmp.Or(sqlTypes[f.Type], string(f.Type))
}

// Nothing returns the SQL for a field that has no value: a typed NULL, or an empty array.
func Nothing(f *bigquery.FieldSchema) string {
	if f.Repeated {
		return "ARRAY<" + ElementType(f) + ">[]"
	}
	return "CAST(NULL AS " + ElementType(f) + ")"
}
