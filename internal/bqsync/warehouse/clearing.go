package warehouse

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"cloud.google.com/go/bigquery"

	"github.com/kindsync/kindsync/internal/bqsync/bqname"
)

// This file writes the SQL that finds, and takes out, values in rows that cannot be read again.

const isKept = "_t.__deleted__ IS NOT NULL"

// A Clearing chooses values of a table by their columns' dotted paths.
type Clearing struct {
	Columns []string // all of their values
	JSON    []string // those of their values that have one of the Digests
	Digests []string
}

func digestOf(value string) string { return "TO_HEX(MD5(TO_JSON_STRING(" + value + ")))" }

func hasListedDigest(value string) string { return digestOf(value) + " IN UNNEST(@digests)" }

// holds is a condition on _t that is true if the row has a chosen value.
func (c Clearing) holds(columns bigquery.Schema) string {
	return anyOf(anyValue("_t", columns, c.Columns, 0, isPresent), anyValue("_t", columns, c.JSON, 0, hasListedDigest))
}

func anyOf(conditions ...string) string {
	return cmp.Or(strings.Join(slices.DeleteFunc(conditions, func(c string) bool { return c == "" }), " OR "), "FALSE")
}

// topLevel returns those of the columns that may change.
func (c Clearing) topLevel(columns bigquery.Schema) bigquery.Schema {
	chosen := byFirstName(slices.Concat(c.Columns, c.JSON))
	return slices.DeleteFunc(slices.Clone(columns), func(f *bigquery.FieldSchema) bool { return chosen[strings.ToLower(f.Name)] == nil })
}

// selectList gives the fields of row without the chosen values.
func (c Clearing) selectList(row string, fields bigquery.Schema, depth int) string {
	columns, json := byFirstName(c.Columns), byFirstName(c.JSON)
	return list(fields, func(f *bigquery.FieldSchema) string {
		inside := Clearing{Columns: columns[strings.ToLower(f.Name)], JSON: json[strings.ToLower(f.Name)]}
		return named(inside.apply(field(row, f.Name), f, depth), row, f.Name)
	})
}

// apply takes paths from f downwards, with "" for f itself.
func (c Clearing) apply(value string, f *bigquery.FieldSchema, depth int) string {
	record := func(value string, depth int) string { return "STRUCT(" + c.selectList(value, f.Schema, depth) + ")" }
	switch {
	case slices.Contains(c.Columns, ""):
		return nothing(f)
	case slices.Contains(c.JSON, ""):
		return fmt.Sprintf("IF(%s, NULL, %s)", hasListedDigest(value), value)
	case len(c.Columns)+len(c.JSON) == 0 || f.Type != bigquery.RecordFieldType:
		return value
	case f.Repeated:
		return mapArray(value, depth, func(element string) string { return record(element, depth+1) })
	}
	return fmt.Sprintf("IF(%s IS NULL, NULL, %s)", value, record(value, depth))
}

// A RowSet is some rows of a table. With none of its conditions set, it is all of them.
type RowSet struct {
	Table     Table
	Kept      bool
	NotKept   bool
	NotStaged bqname.Ref // without a row in this staging table
}

func (r RowSet) condition() string {
	switch marks := r.Table.keepsDeleted(); {
	case r.Kept && !marks:
		return "FALSE"
	case r.Kept:
		return isKept
	case r.NotKept && marks:
		return "NOT (" + isKept + ")"
	case r.NotStaged != bqname.Ref{}:
		return notStaged(r.NotStaged)
	}
	return "TRUE"
}

// A JSONValue is a row of JSONValues.
type JSONValue struct {
	Column int    `bigquery:"place"` // an index into the paths
	Text   string `bigquery:"text"`
	Digest string `bigquery:"digest"`
}

// JSONValues lists up to limit of the distinct values that the rows have in the JSON columns at the dotted paths.
func (r RowSet) JSONValues(paths []string, limit int) Job {
	selects := make([]string, len(paths))
	for i, path := range paths {
		from, value, fields := tableSQL(r.Table.Ref)+" AS _t", "_t", r.Table.Columns
		for depth, name := range strings.Split(path, ".") {
			f := Column(fields, name)
			if value, fields = field(value, name), f.Schema; f.Repeated {
				from += fmt.Sprintf(", UNNEST(%s) AS _e%d", value, depth)
				value = fmt.Sprintf("_e%d", depth)
			}
		}
		selects[i] = fmt.Sprintf("SELECT DISTINCT %d AS place, TO_JSON_STRING(%s) AS text, %s AS digest FROM %s WHERE %s AND %s",
			i, value, digestOf(value), from, isPresent(value), r.condition())
	}
	return Job{SQL: fmt.Sprintf("SELECT * FROM (%s) LIMIT %d", strings.Join(selects, "\nUNION ALL "), limit)}
}

// A Search chooses rows that are in Scope or outside it, or that have one of the Values.
type Search struct {
	Scope           Scope
	Inside, Outside bool
	Values          Clearing
}

// Found is the one row of Count.
type Found struct {
	Rows   int64                  `bigquery:"n"`
	Newest bigquery.NullTimestamp `bigquery:"newest"` // the latest __timestamp__ in the whole table
}

// Count returns a query for how many of the rows a search finds.
func (r RowSet) Count(s Search) Job {
	found, parameters := []string{s.Values.holds(r.Table.Columns)}, s.Scope.parameters()
	if s.Inside {
		found = append(found, s.Scope.condition())
	}
	if s.Outside {
		found = append(found, "NOT ("+s.Scope.condition()+")")
	}
	parameters.Digests = s.Values.Digests
	newest := "CAST(NULL AS TIMESTAMP)"
	if Column(r.Table.Columns, "__timestamp__") != nil {
		newest = "_t.__timestamp__"
	}
	return Job{Parameters: parameters, SQL: fmt.Sprintf(
		"SELECT COUNTIF(_r.found) AS n, MAX(_r.written) AS newest FROM (SELECT (%s AND (%s)) AS found, %s AS written FROM %s AS _t) AS _r",
		r.condition(), anyOf(found...), newest, tableSQL(r.Table.Ref))}
}
