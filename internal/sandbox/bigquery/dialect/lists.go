package dialect

import (
	"fmt"
	"strings"
)

// A query over one array is also translated into list functions. DuckDB makes a join of each
// correlated subquery, and hundreds of those, or a few nested ones, take it minutes to plan.

// An unnesting names an array's element and its position from 1. The names
// serve as columns of a join and as parameters of a lambda alike.
type unnesting struct {
	array, element, ordinal string
	// single marks an array that is written out with one element.
	single bool
	// numbered marks WITH OFFSET.
	numbered bool
}

func (u *unnesting) offset() string { return "(" + u.ordinal + " - 1)" }

// columns is a select list that yields a row for each element.
func (u *unnesting) columns() string {
	list := "unnest(" + u.array + ") AS " + u.element
	if u.numbered {
		list += ", generate_subscripts(" + u.array + ", 1) AS " + u.ordinal
	}
	return list
}

func (u *unnesting) inOrder(keys []sortKey) bool {
	return len(keys) == 0 || keys[0] == sortKey{u.offset(), ascending}
}

// asList is the list of item for the elements that pass the filter, if any, in the order of the keys.
func (u *unnesting) asList(item, filter string, keys []sortKey) string {
	switch {
	case !u.inOrder(keys):
		key := strings.Join(mapped(keys, func(k sortKey) string { return k.sql + ", '" + k.direction + "'" }), ", ")
		keyed := u.asList(fmt.Sprintf("{'k': create_sort_key(%s), 'o': %s, 'v': %s}", key, u.ordinal, item), filter, nil)
		return "list_transform(list_sort(" + keyed + "), lambda e: struct_extract(e, 'v'))"
	case filter != "":
		return "flatten(" + u.asList("CASE WHEN "+filter+" THEN ["+item+"] ELSE [] END", "", nil) + ")"
	}
	return fmt.Sprintf("list_transform(%s, lambda %s, %s: %s)", u.array, u.element, u.ordinal, item)
}

// asScalar is item for the one element that passes the filter, or NULL if none does.
func (u *unnesting) asScalar(item, filter string) string {
	if !u.single {
		return onlyElement(u.asList(item, filter, nil))
	}
	if filter != "" {
		item = "CASE WHEN " + filter + " THEN " + item + " END"
	}
	return "(" + u.asList(item, "", nil) + "[1])"
}

func onlyElement(list string) string {
	return bind(value{sql: list}, func(list value) value {
		return expand("CASE WHEN len($1) < 2 THEN $1[1] WHEN len($1) > 1 AND bq_fail('Scalar subquery produced more than one element', '') = '' THEN $1[1] END", nil, list)
	}).sql
}

// A folding is a SELECT over one array with no GROUP BY. Each of its aggregates
// is computed from the array by itself, which leaves the SELECT with no FROM.
type folding struct {
	*unnesting
	filter      string
	plainFilter bool // the filter has no subquery, aggregate or window call, so it can go in a lambda
	used        bool
}

// fold computes an aggregate with list functions if it can, and else with a subquery.
func (t *translator) fold(f *folding, a aggregation, plain bool) string {
	f.used = true
	if !plain || !f.plainFilter || !a.foldable() {
		t.relational++
		sql := "(SELECT " + a.sql("") + " FROM (SELECT " + f.columns() + ")"
		if f.filter != "" {
			sql += " WHERE " + f.filter
		}
		return sql + ")"
	}
	item := "true"
	if len(a.args) > 0 {
		item = a.args[0].sql
	}
	list := f.asList(item, f.filter, a.order)
	if a.skipsNulls() {
		list = "list_filter(" + list + ", lambda e: e IS NOT NULL)"
	}
	return a.ofList(list)
}
