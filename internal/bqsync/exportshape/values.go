package exportshape

import (
	"fmt"
	"slices"
	"strconv"
	"strings"

	"cloud.google.com/go/bigquery"

	"github.com/kindsync/kindsync/internal/bqsync/schema"
	"github.com/kindsync/kindsync/internal/bqsync/sqltext"
)

// A value writes the SQL that reads a property's value. There is one implementation for each place where a
// synced table can have it, such as a typed column, a JSON column or overflow.
//
// A method returns "" if the value is never of the requested sort. If that varies by row, its SQL gives NULL
// in the rows where it is not.
type value interface {
	// scalar converts to a type. With strict, it does not fall back on the value's text.
	scalar(to bigquery.FieldType, strict bool) string
	// longText gives the string, if it is known to be of App Engine's Text type.
	longText() string
	key(f *bigquery.FieldSchema) string
	// isRecord is the condition that the value is a record like f. members returns a function that finds the value
	// for each field of such a record, or nil for a field that has none.
	isRecord(f *bigquery.FieldSchema) string
	members(fields bigquery.Schema, of form) func(*bigquery.FieldSchema) value
	// elements returns the value as an array. A single value counts as an array of one.
	elements() spread
}

// maxIndexedBytes is the longest that a string can be without being Text.
const maxIndexedBytes = 1500

func ifLong(text string) string {
	return wrap("IF(BYTE_LENGTH(%s) > "+strconv.Itoa(maxIndexedBytes)+", %[1]s, NULL)", text, "")
}

// absent is the value of a property that has no column.
type absent struct{}

func (absent) scalar(bigquery.FieldType, bool) string { return "" }
func (absent) longText() string                       { return "" }
func (absent) key(*bigquery.FieldSchema) string       { return "" }
func (absent) isRecord(*bigquery.FieldSchema) string  { return "" }
func (a absent) elements() spread                     { return spread{value: a} }

func (absent) members(bigquery.Schema, form) func(*bigquery.FieldSchema) value {
	return func(*bigquery.FieldSchema) value { return nil }
}

// A spread is a value that is read once for each element of some arrays. When it is converted to a record,
// each field becomes an array, because bq load keeps parallel arrays that the synced table turns into an array
// of records.
type spread struct {
	value
	from, offsets []string
}

func (b *builder) spreadOver(array string, element func(alias string) value) spread {
	alias, offset := b.alias(), b.alias()
	return spread{element(alias), []string{fmt.Sprintf("UNNEST(%s) AS %s WITH OFFSET AS %s", array, alias, offset)}, []string{offset}}
}

func (s spread) orderBy() string { return wrap(" ORDER BY %s", strings.Join(s.offsets, ", "), "") }

func (s spread) elements() spread { return s }

func (s spread) isRecord(f *bigquery.FieldSchema) string {
	return wrap("EXISTS(SELECT 1 FROM "+strings.ReplaceAll(strings.Join(s.from, ", "), "%", "%%")+" WHERE %s)", s.value.isRecord(f), "")
}

func (s spread) members(fields bigquery.Schema, of form) func(*bigquery.FieldSchema) value {
	inside := s.value.members(fields, of)
	return func(f *bigquery.FieldSchema) value {
		member := inside(f)
		if member == nil {
			return nil
		}
		each := member.elements()
		return spread{each.value, slices.Concat(s.from, each.from), slices.Concat(s.offsets, each.offsets)}
	}
}

// A typed value is in a column, or is an element of one.
type typed struct {
	*builder
	expression string
	column     *schema.Column
	inArray    bool
}

// A typedArray is a REPEATED column.
type typedArray struct {
	spread
	whole typed
}

func (t typed) valueOf(c *schema.Column) value {
	inside := typed{t.builder, sqltext.Field(t.expression, c.Name), c, t.inArray}
	switch {
	case c.Type == bigquery.JSONFieldType:
		return plain{t.builder, inside.expression}
	case c.Repeated:
		return typedArray{t.spreadOver(inside.expression, func(alias string) value { return typed{t.builder, alias, c, true} }), inside}
	}
	return inside
}

// as returns the column itself if it has the field's type. Overflow need not be read then, since it holds only
// values of other types.
func (t typed) as(f *bigquery.FieldSchema) string {
	if c := t.column; c.Type != f.Type || c.Repeated != f.Repeated || c.Type == bigquery.RecordFieldType {
		return ""
	}
	return t.expression
}

func (a typedArray) as(f *bigquery.FieldSchema) string { return a.whole.as(f) }

func (t typed) scalar(to bigquery.FieldType, strict bool) string {
	switch from := t.column.Type; {
	case from == to && (t.column.Form != schema.FormKey || !strict):
		return t.expression
	case from == bigquery.IntegerFieldType && to == bigquery.FloatFieldType:
		return "CAST(" + t.expression + " AS FLOAT64)"
	case from == bigquery.FloatFieldType && to == bigquery.IntegerFieldType:
		return wholeNumber(t.expression)
	case to == bigquery.StringFieldType && !strict && slices.Contains(haveText, from):
		return "CAST(" + t.expression + " AS STRING)"
	}
	return ""
}

// haveText lists the types that are converted to text for a STRING field. bq load gives that type to a
// property that has only ever been null.
var haveText = []bigquery.FieldType{bigquery.IntegerFieldType, bigquery.FloatFieldType, bigquery.BooleanFieldType, bigquery.TimestampFieldType}

func wholeNumber(float string) string {
	return fmt.Sprintf("IF(%s = TRUNC(%[1]s), SAFE_CAST(%[1]s AS INT64), NULL)", float)
}

func (t typed) longText() string { return ifLong(t.scalar(bigquery.StringFieldType, true)) }

func (t typed) key(f *bigquery.FieldSchema) string {
	switch {
	case t.column.Form != schema.FormKey:
		return ""
	case t.pools && !t.inArray && sqltext.ElementType(f) == sqltext.ElementType(keyField(colKey)):
		t.pool = append(t.pool, t.expression)
		return fmt.Sprintf("%s.%s[OFFSET(%d)]", row, pooled, len(t.pool)-1)
	}
	return t.keyOfText(t.expression).record(f)
}

func (t typed) isRecord(field *bigquery.FieldSchema) string {
	f := formOf(field)
	// Dotted names can spell a geo point, but a geo point is no entity.
	if t.column.Type != bigquery.RecordFieldType || t.column.Form == schema.FormPoint && f != pointForm ||
		f == pointForm && (len(t.column.Fields) != 2 || len(match(bigquery.Schema{{Name: schema.PointLat}, {Name: schema.PointLong}}, t.column.Fields)) != 2) {
		return ""
	}
	return t.expression + " IS NOT NULL"
}

func (t typed) members(fields bigquery.Schema, _ form) func(*bigquery.FieldSchema) value {
	matched := match(fields, t.column.Fields)
	return func(f *bigquery.FieldSchema) value {
		if c := matched[f.Name]; c != nil {
			return t.valueOf(c)
		}
		return nil
	}
}

func (t typed) elements() spread { return spread{value: t} }

// narrows reports whether a column can hold values that the field cannot: an array for a single value, or
// fractions for an integer.
func narrows(v value, f *bigquery.FieldSchema) bool {
	switch v := v.(type) {
	case typed:
		return v.column.Type == bigquery.FloatFieldType && f.Type == bigquery.IntegerFieldType
	case typedArray:
		return narrows(v.whole, f) || !f.Repeated && formOf(f) != dottedForm
	case spread:
		return narrows(v.value, f)
	}
	return false
}
