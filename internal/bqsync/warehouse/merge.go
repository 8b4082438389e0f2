package warehouse

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"cloud.google.com/go/bigquery"

	"github.com/kindsync/kindsync/internal/bqsync/bqname"
	"github.com/kindsync/kindsync/internal/bqsync/rowenc"
	"github.com/kindsync/kindsync/internal/bqsync/sqltext"
)

// Statements call the destination _t and what is staged _s. System columns are
// written out by name, so that the SQL reads as BigQuery will see it.

// A Table is a table with its columns.
type Table struct {
	Ref     bqname.Ref
	Columns bigquery.Schema
}

func (t Table) keepsDeleted() bool { return Column(t.Columns, "__deleted__") != nil }

// nameList returns the columns' quoted names, for an INSERT.
func nameList(columns bigquery.Schema) string {
	return sqltext.List(columns, func(f *bigquery.FieldSchema) string { return sqltext.Quote(f.Name) })
}

// fieldList returns a select list of the columns of row.
func fieldList(row string, columns bigquery.Schema) string {
	return sqltext.List(columns, func(f *bigquery.FieldSchema) string { return sqltext.Field(row, f.Name) })
}

// A Scope is a set of rows whose entities a run has read completely. If a row in the scope was not staged, its entity has been deleted.
type Scope struct {
	AllNamespaces bool
	Namespaces    []string
	Start, End    []byte // in __order__ form; nil leaves that side open
}

func (s Scope) condition() string {
	conditions := []string{"_t.__namespace__ IN UNNEST(@namespaces)"}
	if s.AllNamespaces {
		conditions = []string{"TRUE"}
	}
	if s.Start != nil {
		conditions = append(conditions, "_t.__order__ >= @first_key")
	}
	if s.End != nil {
		conditions = append(conditions, "_t.__order__ < @end_key")
	}
	return strings.Join(conditions, " AND ")
}

func (s *Scope) parameters() Parameters {
	if s == nil {
		return Parameters{}
	}
	p := Parameters{Start: s.Start, End: s.End}
	if !s.AllNamespaces {
		p.Namespaces = s.Namespaces
	}
	return p
}

// A Merge publishes staged rows.
type Merge struct {
	Target Table
	Staged []Staged // in the order they were written; the last has every column that we write
	Scope  *Scope   // nil if rows are deleted only by delete markers
	// DeletesOutside removes the rows of the namespaces that Scope does not have, kept ones too.
	DeletesOutside bool
	KeepDeleted    bool
	// Clearing applies to the rows that are kept. It needs a Scope.
	Clearing Clearing
	ReadTime time.Time

	// Keys matches at least every staged key, or is zero. It must be zero if Scope is set.
	Keys KeyFilter
	// Compared names the columns that tell whether a row has changed. If it is nil, all columns are compared, which BigQuery bills more
	// for.
	Compared []string
	// LostMarks means that the table no longer says which of its rows are kept.
	LostMarks bool
}

// opClear is an operation in addition to rowenc's. It marks a kept row with some values cleared.
const opClear = 3

const sameKey = "_t.__namespace__ = _s.__namespace__ AND _t.__key__ = _s.__key__"

// Job returns the one statement that applies the run.
func (m Merge) Job() Job {
	ours := byName(m.Staged[len(m.Staged)-1].Columns)
	written := slices.DeleteFunc(slices.Clone(m.Target.Columns), func(f *bigquery.FieldSchema) bool { return ours(f.Name) == nil })
	compared := slices.DeleteFunc(slices.Clone(written), func(f *bigquery.FieldSchema) bool {
		return f.Name == "__timestamp__" || m.Compared != nil && !slices.Contains(m.Compared, f.Name)
	})
	updated := func(f *bigquery.FieldSchema) string {
		return keepingForeign(sqltext.Field("_s", f.Name), sqltext.Field("_t", f.Name), ours(f.Name), f)
	}

	differs := fmt.Sprintf("TO_JSON_STRING(STRUCT(%s)) != TO_JSON_STRING(STRUCT(%s))",
		fieldList("_t", compared),
		sqltext.List(compared, func(f *bigquery.FieldSchema) string { return sqltext.Named(updated(f), "_s", f.Name) }))
	assignments := sqltext.List(written, func(f *bigquery.FieldSchema) string { return sqltext.Field("_t", f.Name) + " = " + updated(f) })
	if m.Target.keepsDeleted() {
		differs = "(_t.__deleted__ IS NOT NULL OR " + differs + ")"
		assignments += ", __deleted__ = NULL"
	}
	parameters := m.parameters()
	remove := "THEN DELETE"
	if m.KeepDeleted {
		remove = "AND _t.__deleted__ IS NULL THEN UPDATE SET __deleted__ = @read_time, __timestamp__ = @read_time"
		parameters.ReadTime = m.ReadTime
	}

	rows, cleared := m.latest(written), m.Clearing.topLevel(written)
	if len(cleared) > 0 {
		rows, parameters.Digests = m.withCleared(rows, written), m.Clearing.Digests
	}

	var sql strings.Builder
	fmt.Fprintf(&sql, "MERGE %s AS _t\nUSING (%s) AS _s\nON %s AND %s\n", sqltext.Table(m.Target.Ref), rows, sameKey, m.Keys.condition("_t"))
	if len(cleared) > 0 {
		fmt.Fprintf(&sql, "WHEN MATCHED AND _s.__op__ = %d THEN UPDATE SET %s, __deleted__ = IFNULL(_t.__deleted__, @read_time), __timestamp__ = @read_time\n", opClear,
			sqltext.List(cleared, func(f *bigquery.FieldSchema) string {
				return sqltext.Field("_t", f.Name) + " = " + sqltext.Field("_s", f.Name)
			}))
	}
	fmt.Fprintf(&sql, "WHEN MATCHED AND _s.__op__ = %d %s\n", rowenc.OpDelete, remove)
	fmt.Fprintf(&sql, "WHEN MATCHED AND _s.__op__ = %d AND %s THEN UPDATE SET %s\n", rowenc.OpRow, differs, assignments)
	fmt.Fprintf(&sql, "WHEN NOT MATCHED AND _s.__op__ = %d THEN INSERT (%s) VALUES (%s)", rowenc.OpRow,
		nameList(written),
		fieldList("_s", written))
	if m.Scope != nil {
		fmt.Fprintf(&sql, "\nWHEN NOT MATCHED BY SOURCE AND %s %s", m.Scope.condition(), remove)
	}
	if m.deletesOutside() {
		fmt.Fprintf(&sql, "\nWHEN NOT MATCHED BY SOURCE AND NOT (%s) THEN DELETE", m.Scope.condition())
	}
	return Job{SQL: sql.String(), Parameters: parameters}
}

func (m Merge) parameters() Parameters {
	parameters := m.Scope.parameters()
	parameters.Keys = m.Keys
	return parameters
}

// isGone is a condition on _t, left-joined to what is staged: its entity is deleted.
func (m Merge) isGone() string {
	gone := fmt.Sprintf("_s.__op__ = %d", rowenc.OpDelete)
	if m.Scope != nil {
		gone += " OR (_s.__key__ IS NULL AND " + m.Scope.condition() + ")"
	}
	return gone
}

func (m Merge) deletesOutside() bool { return m.DeletesOutside && !m.Scope.AllNamespaces }

// withCleared adds to the staged rows a cleared copy of each unstaged table row that has a value to clear. This happens in the MERGE's
// source, because its actions cannot contain the subqueries that arrays need. Delete markers are left out, since Scope already covers those
// rows.
func (m Merge) withCleared(staged string, columns bigquery.Schema) string {
	return fmt.Sprintf("SELECT * FROM (SELECT * FROM (%s) WHERE __op__ != %d\nUNION ALL SELECT %s, %d, 0 FROM %s AS _t WHERE %s AND (%s)) "+
		"WHERE TRUE QUALIFY ROW_NUMBER() OVER (PARTITION BY __namespace__, __key__ ORDER BY __op__) = 1",
		staged, rowenc.OpDelete, m.Clearing.selectList("_t", columns, 0), opClear, sqltext.Table(m.Target.Ref), m.Scope.condition(), m.Clearing.holds(columns))
}

// latest selects one staged row for each key, with the given columns. The marker of an entity that needs new columns is chosen only if the
// key has no other row, and the MERGE then leaves the table's row unchanged.
func (m Merge) latest(columns bigquery.Schema) string {
	rounds := make([]string, len(m.Staged))
	for i, staged := range m.Staged {
		rounds[i] = fmt.Sprintf("SELECT %s, _s.__op__, %d AS __round__ FROM %s AS _s WHERE %s\nUNION ALL %s",
			convertFields("_s", staged.Columns, columns, 0), i, sqltext.Table(staged.Ref), m.Keys.condition("_s"), staged.guard(len(columns)+2))
	}
	return fmt.Sprintf("SELECT * FROM (%s) WHERE TRUE QUALIFY ROW_NUMBER() OVER "+
		"(PARTITION BY __namespace__, __key__ ORDER BY __op__ = %d, __round__ DESC, __timestamp__ DESC) = 1",
		strings.Join(rounds, "\nUNION ALL "), rowenc.OpNeedsColumns)
}

// keepingForeign returns the staged value. If a user has added fields inside a record, they keep their current values.
func keepingForeign(staged, current string, ours, target *bigquery.FieldSchema) string {
	if ours == nil {
		return current
	}
	if target.Repeated || OnlyAdds(target.Schema, ours.Schema) {
		return staged
	}
	find := byName(ours.Schema)
	return fmt.Sprintf("IF(%s IS NULL, NULL, STRUCT(%s))", staged, sqltext.List(target.Schema, func(f *bigquery.FieldSchema) string {
		return sqltext.Named(keepingForeign(sqltext.Field(staged, f.Name), sqltext.Field(current, f.Name), find(f.Name), f), staged, f.Name)
	}))
}

// Refill returns a statement that copies every row of one table into another with other column types.
func Refill(from, to Table) Job {
	return Job{SQL: fmt.Sprintf("INSERT INTO %s (%s) SELECT %s FROM %s AS _t", sqltext.Table(to.Ref),
		nameList(to.Columns),
		convertFields("_t", from.Columns, to.Columns, 0), sqltext.Table(from.Ref))}
}
