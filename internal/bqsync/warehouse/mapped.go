package warehouse

import (
	"cmp"
	"fmt"
	"strings"

	"cloud.google.com/go/bigquery"

	"github.com/kindsync/kindsync/internal/bqsync/keypath"
	"github.com/kindsync/kindsync/internal/bqsync/schema"
	"github.com/kindsync/kindsync/internal/bqsync/sqltext"
)

// A Mapped table is one whose rows a view may show under different columns than they were written with.
type Mapped struct {
	Table
	// Map says which property each column holds.
	Map *schema.Schema
	// Aliases maps a name in the view to the table's own column, for each column that is shown under a second name because its type has
	// changed.
	Aliases map[string]string
}

// as returns a select list that converts row to the columns. An integer that a FLOAT column would round goes to overflow.
func (m Mapped) as(row string, columns bigquery.Schema) string {
	find, rescued := byName(m.Columns), m.rescued(row, columns)
	return sqltext.List(columns, func(to *bigquery.FieldSchema) string {
		name := cmp.Or(m.Aliases[to.Name], to.Name)
		if name == schema.ColOverflow && rescued != "" {
			return sqltext.Named(rescued, row, name)
		}
		return sqltext.Named(convert(sqltext.Field(row, name), find(name), to, 0), row, to.Name)
	})
}

// rescued returns row's overflow with those integers added, or "" if no column has widened.
func (m Mapped) rescued(row string, columns bigquery.Schema) string {
	var members, conditions []string
	for _, w := range WidenedIn(m.Columns, columns, m.Map) {
		name := sqltext.Literal(string(keypath.AppendQuoted(nil, []byte(w.Property))))
		rounds, member := w.member(row, m.Columns, name)
		members, conditions = append(members, member), append(conditions, rounds)
	}
	if len(members) == 0 {
		return ""
	}
	return fmt.Sprintf("IF(%s, %s, %s.__overflow__)", anyOf(conditions...), withOverflow(row, "ARRAY_TO_STRING(["+strings.Join(members, ", ")+"], ',')"), row)
}
