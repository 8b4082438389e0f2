package warehouse

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"cloud.google.com/go/bigquery"

	"github.com/kindsync/kindsync/internal/bqsync/content"
	"github.com/kindsync/kindsync/internal/bqsync/redact"
	"github.com/kindsync/kindsync/internal/bqsync/sqltext"
)

// This file writes the SQL that finds and clears values in rows that cannot be read again.

const isKept = "_t.__deleted__ IS NOT NULL"

// A Clearing chooses values of a table by their columns' dotted paths.
type Clearing struct {
	Columns  []string // every value of these columns
	Listed   []string // the values that have one of the Digests
	Digests  []string
	Unhashed []string // the values that are not hashes
	// In Texts and Blobs, the chosen values are those whose first bytes suggest that they contain other values.
	Texts, Blobs []string
}

// A Readable is a column whose values are read back.
type Readable struct {
	Path string
	// Screen is set to the type of a STRING or BYTES column to read only the values that may contain other values.
	Screen bigquery.FieldType
}

// AddAll chooses every value that would be read of a column.
func (c *Clearing) AddAll(column Readable) {
	switch column.Screen {
	case bigquery.StringFieldType:
		c.Texts = append(c.Texts, column.Path)
	case bigquery.BytesFieldType:
		c.Blobs = append(c.Blobs, column.Path)
	default:
		c.Columns = append(c.Columns, column.Path)
	}
}

// A choice is one of a Clearing's lists of paths, with the condition that chooses a value at those paths.
type choice struct {
	paths *[]string
	test  func(value string) string
}

func (c *Clearing) choices() []choice {
	return []choice{{&c.Columns, isPresent}, {&c.Listed, hasListedDigest}, {&c.Unhashed, isUnhashed}, {&c.Texts, textMayHold}, {&c.Blobs, blobMayHold}}
}

// Paths returns every path in the clearing.
func (c Clearing) Paths() []string {
	return slices.Concat(c.Columns, c.Listed, c.Unhashed, c.Texts, c.Blobs)
}

// Without returns the clearing without the conditions on the given columns.
func (c Clearing) Without(columns []string) Clearing {
	for _, chosen := range c.choices() {
		*chosen.paths = slices.DeleteFunc(slices.Clone(*chosen.paths), func(path string) bool { return slices.Contains(columns, path) })
	}
	return c
}

func digestOf(value string) string { return "TO_HEX(MD5(TO_JSON_STRING(" + value + ")))" }

func hasListedDigest(value string) string { return digestOf(value) + " IN UNNEST(@digests)" }

func isUnhashed(value string) string {
	return fmt.Sprintf("NOT REGEXP_CONTAINS(%s, r'%s')", value, redact.HashPattern)
}

func textMayHold(value string) string {
	return fmt.Sprintf("REGEXP_CONTAINS(%s, r'%s')", value, content.TextPattern)
}

var firstBytes = func() string {
	var hex []string
	for b, may := range content.MayBegin {
		if may && b != 0xff {
			hex = append(hex, fmt.Sprintf("%02x", b))
		}
	}
	return "^(?:" + strings.Join(hex, "|") + "|fffe)" // ff fe is a byte-order mark; a JPEG begins with ff d8
}()

func blobMayHold(value string) string {
	return fmt.Sprintf("REGEXP_CONTAINS(TO_HEX(SUBSTR(%s, 1, 2)), '%s')", value, firstBytes)
}

// holds is a condition on _t that is true if the row has a chosen value.
func (c Clearing) holds(columns bigquery.Schema) string {
	var conditions []string
	for _, chosen := range c.choices() {
		conditions = append(conditions, anyValue("_t", columns, *chosen.paths, 0, chosen.test))
	}
	return anyOf(conditions...)
}

func anyOf(conditions ...string) string {
	return cmp.Or(strings.Join(slices.DeleteFunc(conditions, func(c string) bool { return c == "" }), " OR "), "FALSE")
}

// topLevel returns the top-level columns that the clearing may change.
func (c Clearing) topLevel(columns bigquery.Schema) bigquery.Schema {
	chosen := byFirstName(c.Paths())
	return slices.DeleteFunc(slices.Clone(columns), func(f *bigquery.FieldSchema) bool { return chosen[strings.ToLower(f.Name)] == nil })
}

// byColumn splits the clearing by the first name in each path, in lower case.
func (c Clearing) byColumn() map[string]*Clearing {
	inside := map[string]*Clearing{}
	for i, chosen := range c.choices() {
		for name, rests := range byFirstName(*chosen.paths) {
			inside[name] = cmp.Or(inside[name], new(Clearing))
			*inside[name].choices()[i].paths = rests
		}
	}
	return inside
}

// selectList returns a select list of row's fields, with the chosen values cleared.
func (c Clearing) selectList(row string, fields bigquery.Schema, depth int) string {
	inside := c.byColumn()
	return sqltext.List(fields, func(f *bigquery.FieldSchema) string {
		if c := inside[strings.ToLower(f.Name)]; c != nil {
			return sqltext.Named(c.apply(sqltext.Field(row, f.Name), f, depth), row, f.Name)
		}
		return sqltext.Field(row, f.Name)
	})
}

// apply returns value with the chosen values cleared. The clearing's paths are relative to f, and "" is f itself. If one element of an
// array of scalars is chosen, the whole array is cleared.
func (c Clearing) apply(value string, f *bigquery.FieldSchema, depth int) string {
	if slices.Contains(c.Columns, "") {
		return sqltext.Nothing(f)
	}
	if f.Type == bigquery.RecordFieldType {
		record := func(value string, depth int) string { return "STRUCT(" + c.selectList(value, f.Schema, depth) + ")" }
		if f.Repeated {
			return mapArray(value, depth, func(element string) string { return record(element, depth+1) })
		}
		return fmt.Sprintf("IF(%s IS NULL, NULL, %s)", value, record(value, depth))
	}
	var conditions []string
	for _, chosen := range c.choices() {
		if slices.Contains(*chosen.paths, "") {
			conditions = append(conditions, inValue(value, f, depth, chosen.test))
		}
	}
	return fmt.Sprintf("IF(%s, %s, %s)", anyOf(conditions...), sqltext.Nothing(f), value)
}
