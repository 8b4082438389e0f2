package warehouse

import (
	"fmt"
	"slices"
	"strings"

	"cloud.google.com/go/bigquery"

	"github.com/kindsync/kindsync/internal/bqsync/schema"
	"github.com/kindsync/kindsync/internal/bqsync/sqltext"
)

// This file writes the SQL that turns a value of one column type into another.
// BigQuery assigns STRUCTs by position, so any difference in a record's fields,
// their order included, means building it again by name.

// Column returns the field of that name, or nil. Like BigQuery, it ignores letter case.
func Column(fields bigquery.Schema, name string) *bigquery.FieldSchema {
	if i := slices.IndexFunc(fields, func(f *bigquery.FieldSchema) bool { return strings.EqualFold(f.Name, name) }); i >= 0 {
		return fields[i]
	}
	return nil
}

// byName is Column for many look-ups in one schema.
func byName(fields bigquery.Schema) func(name string) *bigquery.FieldSchema {
	index := make(map[string]*bigquery.FieldSchema, len(fields))
	for _, f := range fields {
		index[strings.ToLower(f.Name)] = f
	}
	return func(name string) *bigquery.FieldSchema { return index[strings.ToLower(name)] }
}

func sameType(a, b *bigquery.FieldSchema) bool {
	return a.Type == b.Type && a.Repeated == b.Repeated && sameFields(a.Schema, b.Schema)
}

func sameFields(a, b bigquery.Schema) bool {
	return slices.EqualFunc(a, b, func(a, b *bigquery.FieldSchema) bool { return a.Name == b.Name && sameType(a, b) })
}

func widens(from, to *bigquery.FieldSchema) bool {
	return schema.Widens(from.Type, to.Type)
}

func convertible(from, to *bigquery.FieldSchema) bool {
	return from != nil && (from.Type == to.Type || widens(from, to)) && (to.Repeated || !from.Repeated)
}

// OnlyAdds reports whether to differs from from only by added columns, so that a table can be patched from one to the other.
func OnlyAdds(from, to bigquery.Schema) bool {
	find := byName(to)
	return !slices.ContainsFunc(from, func(f *bigquery.FieldSchema) bool {
		t := find(f.Name)
		return t == nil || f.Name != t.Name || f.Type != t.Type || f.Repeated != t.Repeated || !OnlyAdds(f.Schema, t.Schema)
	})
}

// KeepsValues reports whether every value of one schema has a place in the other.
func KeepsValues(from, to bigquery.Schema) bool { return len(Lost(from, to)) == 0 }

// Lost lists the dotted paths of the columns whose values have no place in the other schema.
func Lost(from, to bigquery.Schema) (paths []string) {
	find := byName(to)
	for _, f := range from {
		t := find(f.Name)
		if t == nil || !convertible(f, t) {
			paths = append(paths, f.Name)
			continue
		}
		for _, path := range Lost(f.Schema, t.Schema) {
			paths = append(paths, f.Name+"."+path)
		}
	}
	return paths
}

// Differences lists the dotted paths of the columns that are new in to, and of those that have widened.
func Differences(from, to bigquery.Schema) (added, widened []string) {
	find := byName(from)
	for _, t := range to {
		switch f := find(t.Name); {
		case f == nil:
			added = append(added, t.Name)
		case widens(f, t):
			widened = append(widened, t.Name)
		default:
			nestedAdded, nestedWidened := Differences(f.Schema, t.Schema)
			for _, path := range nestedAdded {
				added = append(added, t.Name+"."+path)
			}
			for _, path := range nestedWidened {
				widened = append(widened, t.Name+"."+path)
			}
		}
	}
	return added, widened
}

// convertFields returns a select list that converts row from the fields from to the fields to.
func convertFields(row string, from, to bigquery.Schema, depth int) string {
	find := byName(from)
	return sqltext.List(to, func(t *bigquery.FieldSchema) string {
		f := find(t.Name)
		if f != nil && f.Name == t.Name && sameType(f, t) {
			return sqltext.Field(row, t.Name)
		}
		return convert(sqltext.Field(row, t.Name), f, t, depth) + " AS " + sqltext.Quote(t.Name)
	})
}

func convert(value string, from, to *bigquery.FieldSchema, depth int) string {
	switch {
	case !convertible(from, to):
		return sqltext.Nothing(to)
	case sameType(from, to):
		return value
	case widens(from, to):
		return widen(value, from, to, depth)
	case from.Repeated:
		return mapArray(value, depth, func(element string) string { return convertPresent(element, from, to, depth+1) })
	case to.Repeated:
		return fmt.Sprintf("IF(%s IS NULL, %s, [%s])", value, sqltext.Nothing(to), convertPresent(value, from, to, depth))
	case to.Type == bigquery.RecordFieldType:
		return fmt.Sprintf("IF(%s IS NULL, NULL, %s)", value, convertPresent(value, from, to, depth))
	}
	return convertPresent(value, from, to, depth)
}

// widen converts INTEGER to FLOAT. Like the row encoder, it leaves out an integer that would be rounded.
func widen(value string, from, to *bigquery.FieldSchema, depth int) string {
	if !to.Repeated {
		return fmt.Sprintf("IF(%s, NULL, CAST(%s AS FLOAT64))", roundsAsFloat(value), value)
	}
	if !from.Repeated {
		value = "[" + value + "]"
	}
	element, offset := fmt.Sprintf("_e%d", depth), fmt.Sprintf("__offset%d__", depth)
	return fmt.Sprintf("ARRAY(SELECT CAST(%s AS FLOAT64) FROM UNNEST(%s) AS %[1]s WITH OFFSET AS %[3]s WHERE %[1]s IS NOT NULL AND NOT (%[4]s) ORDER BY %[3]s)",
		element, value, offset, roundsAsFloat(element))
}

func mapArray(array string, depth int, each func(element string) string) string {
	element, offset := fmt.Sprintf("_e%d", depth), fmt.Sprintf("__offset%d__", depth)
	return fmt.Sprintf("ARRAY(SELECT %s FROM UNNEST(%s) AS %s WITH OFFSET AS %s ORDER BY %[4]s)", each(element), array, element, offset)
}

// convertPresent converts one value that is neither an array nor a NULL record.
func convertPresent(value string, from, to *bigquery.FieldSchema, depth int) string {
	if to.Type == bigquery.RecordFieldType && !sameFields(from.Schema, to.Schema) {
		return "STRUCT(" + convertFields(value, from.Schema, to.Schema, depth) + ")"
	}
	return value
}

// wouldRound is a condition that holds where converting row changes an integer; it is empty if none can change.
func wouldRound(row string, from, to bigquery.Schema) string {
	_, widened := Differences(from, to)
	return anyValue(row, from, widened, 0, roundsAsFloat)
}

func roundsAsFloat(integer string) string {
	return fmt.Sprintf("SAFE_CAST(CAST(%s AS FLOAT64) AS INT64) IS DISTINCT FROM %[1]s", integer)
}

func isPresent(value string) string { return value + " IS NOT NULL" }

// byFirstName groups dotted paths by their first name, and keeps the remainder of each, all in lower case. A single name leaves "".
func byFirstName(paths []string) map[string][]string {
	below := map[string][]string{}
	for _, path := range paths {
		first, rest, _ := strings.Cut(strings.ToLower(path), ".")
		below[first] = append(below[first], rest)
	}
	return below
}

// anyValue is a condition that holds where a value at one of the dotted paths,
// inside arrays too, passes test. It is empty if row has none of the paths.
func anyValue(row string, fields bigquery.Schema, paths []string, depth int, test func(value string) string) string {
	below := byFirstName(paths)
	var conditions []string
	for _, f := range fields {
		rest := below[strings.ToLower(f.Name)]
		condition := inValue(sqltext.Field(row, f.Name), f, depth, func(value string) string {
			if slices.Contains(rest, "") {
				return test(value)
			}
			return anyValue(value, f.Schema, rest, depth+1, test)
		})
		if condition != "" {
			conditions = append(conditions, "("+condition+")")
		}
	}
	return strings.Join(conditions, " OR ")
}

// inValue applies test to a field's value or, if it repeats, to its elements. It is empty if test gives no condition.
func inValue(value string, f *bigquery.FieldSchema, depth int, test func(value string) string) string {
	if !f.Repeated {
		return test(value)
	}
	element := fmt.Sprintf("_e%d", depth)
	if condition := test(element); condition != "" {
		return fmt.Sprintf("EXISTS(SELECT 1 FROM UNNEST(%s) AS %s WHERE %s)", value, element, condition)
	}
	return ""
}
