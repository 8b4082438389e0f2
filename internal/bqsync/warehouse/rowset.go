package warehouse

import (
	"fmt"
	"strings"
	"time"

	"cloud.google.com/go/bigquery"

	"github.com/kindsync/kindsync/internal/bqsync/bqname"
	"github.com/kindsync/kindsync/internal/bqsync/sqltext"
)

// A RowSet is a subset of a table's rows. With no condition set, it is all of them.
type RowSet struct {
	Table     Table
	Kept      bool
	NotKept   bool
	NotStaged bqname.Ref // without a row in this staging table

	query string // if set, the rows come from this query, and Table only describes their columns
}

func (r RowSet) from() string {
	if r.query != "" {
		return "(" + r.query + ")"
	}
	return sqltext.Table(r.Table.Ref)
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

// A ReadValue is a row of Values.
type ReadValue struct {
	Column int    `bigquery:"place"` // an index into the columns
	Text   string `bigquery:"text"`  // as JSON
	Digest string `bigquery:"digest"`
}

// Values lists up to limit of the distinct values that the rows have in the columns.
func (r RowSet) Values(columns []Readable, limit int) Job {
	selects := make([]string, len(columns))
	for i, column := range columns {
		from, value, fields := r.from()+" AS _t", "_t", r.Table.Columns
		for depth, name := range strings.Split(column.Path, ".") {
			f := Column(fields, name)
			if value, fields = sqltext.Field(value, name), f.Schema; f.Repeated {
				from += fmt.Sprintf(", UNNEST(%s) AS _e%d", value, depth)
				value = fmt.Sprintf("_e%d", depth)
			}
		}
		wanted := isPresent
		switch column.Screen {
		case bigquery.StringFieldType:
			wanted = textMayHold
		case bigquery.BytesFieldType:
			wanted = blobMayHold
		}
		selects[i] = fmt.Sprintf("SELECT DISTINCT %d AS place, TO_JSON_STRING(%s) AS text, %s AS digest FROM %s WHERE %s AND %s",
			i, value, digestOf(value), from, wanted(value), r.condition())
	}
	return Job{SQL: fmt.Sprintf("SELECT * FROM (%s) LIMIT %d", strings.Join(selects, "\nUNION ALL "), limit)}
}

// A Search matches a row that meets any of its conditions: the row is Inside or Outside of Scope, has one of the Values, or is a version
// that ended by ClosedBy.
type Search struct {
	Scope           Scope
	Inside, Outside bool
	Values          Clearing
	ClosedBy        time.Time
}

// IsEmpty reports whether the search can find nothing.
func (s Search) IsEmpty() bool {
	return !s.Inside && !s.Outside && len(s.Values.Paths()) == 0 && s.ClosedBy.IsZero()
}

func (s Search) condition(columns bigquery.Schema) (string, Parameters) {
	found, parameters := []string{s.Values.holds(columns)}, s.Scope.parameters()
	if s.Inside {
		found = append(found, s.Scope.condition())
	}
	if s.Outside {
		found = append(found, "NOT ("+s.Scope.condition()+")")
	}
	if !s.ClosedBy.IsZero() {
		found = append(found, "_t.__valid_to__ <= "+timestampSQL(s.ClosedBy))
	}
	parameters.Digests = s.Values.Digests
	return anyOf(found...), parameters
}

// Found is the one row of Count.
type Found struct {
	Rows   int64                  `bigquery:"n"`
	Newest bigquery.NullTimestamp `bigquery:"newest"` // the latest __timestamp__ in the whole table
}

// Count returns a query for how many of the rows a search finds.
func (r RowSet) Count(s Search) Job {
	found, parameters := s.condition(r.Table.Columns)
	newest := noTime
	if Column(r.Table.Columns, "__timestamp__") != nil {
		newest = "_t.__timestamp__"
	}
	return Job{Parameters: parameters, SQL: fmt.Sprintf(
		"SELECT COUNTIF(_r.found) AS n, MAX(_r.written) AS newest FROM (SELECT (%s AND (%s)) AS found, %s AS written FROM %s AS _t) AS _r",
		r.condition(), found, newest, r.from())}
}
