package dialect

import (
	"cmp"
	"slices"
	"strconv"
	"strings"
)

// A relation is a translated query.
type relation struct {
	sql     string
	columns []column
	// valueTable marks SELECT AS STRUCT and SELECT AS VALUE.
	valueTable bool
	// list is the first column as a list expression, if the query only filters and maps one array.
	list string
	// scalar is the same for its only row.
	scalar string
	// rows is what a WITH query reads to choose its rows.
	rows *need
}

func (r relation) only(form string) value {
	if len(r.columns) != 1 {
		panic(invalid("%s subquery cannot have more than one column unless using SELECT AS STRUCT to build STRUCT values", form))
	}
	return r.columns[0].value
}

// flattened returns the columns that a consumer of whole rows sees.
func (r relation) flattened() []column {
	if r.valueTable && r.columns[0].typ.Kind == Struct {
		return r.columns[0].fields()
	}
	return r.columns
}

// project returns a select list for the columns, and the columns as seen from outside it.
func (t *translator) project(columns []column) (string, []column) {
	items := make([]string, len(columns))
	out := make([]column, len(columns))
	for i, c := range columns {
		out[i] = column{c.name, c.renamed(t.freshFor(c.name))}
		out[i].literal, out[i].text = c.literal, c.text
		out[i].need = t.apart(func() { t.read(c.value) })
		items[i] = c.sql + " AS " + out[i].sql
	}
	return strings.Join(items, ", "), out
}

func (t *translator) query(q *query, outer *scope) relation {
	s := &scope{parent: outer, ctes: map[string]relation{}}
	var with []string
	for _, named := range q.with {
		var r relation
		rows, name := t.apart(func() { r = t.query(named.query, s) }), t.fresh()
		with = append(with, name+" AS ("+r.sql+")")
		r.sql, r.rows = name, rows
		s.ctes[strings.ToLower(named.name)] = r
	}
	var r relation
	if q.selection != nil {
		r = t.selection(q.selection, q.orderBy, s)
	} else {
		r = t.setOperation(q, s)
	}
	if q.limit != nil {
		limit, offset := t.typed(q.limit, nil, Int64, "LIMIT").sql, "0"
		if q.offset != nil {
			offset = t.typed(q.offset, nil, Int64, "OFFSET").sql
		}
		r.sql, r.scalar = r.sql+" LIMIT "+limit+" OFFSET "+offset, ""
		if r.list != "" {
			r.list = "list_slice(list_slice(" + r.list + ", " + offset + " + 1, -1), 1, " + limit + ")"
			r.scalar = onlyElement(r.list)
		}
	}
	if with != nil {
		r.sql, r.list, r.scalar = "WITH "+strings.Join(with, ", ")+" "+r.sql, "", ""
	}
	return r
}

func (t *translator) setOperation(q *query, s *scope) relation {
	operands := mapped(q.operands, func(operand *query) relation { return t.query(operand, s) })
	for i, operand := range operands {
		if want := len(operands[0].columns); len(operand.columns) != want {
			panic(invalid("Queries in %s have mismatched column count; query 1 has %d columns, query %d has %d columns", q.setOp, want, i+1, len(operand.columns)))
		}
	}
	tidy := make([]bool, len(operands[0].columns))
	needs := make([]*need, len(tidy))
	for c := range tidy {
		inputs := mapped(operands, func(r relation) column { return r.columns[c] })
		needs[c] = t.apart(func() { t.readAll(inputs) })
		values := unify("column "+strconv.Itoa(c+1)+" in "+q.setOp, valuesOf(inputs)...)
		if q.setOp != "" && q.setOp != "UNION ALL" {
			checkGroupable(q.setOp, values[0])
			t.readAll(inputs)
		}
		for i, v := range values {
			operands[i].columns[c].value = v
		}
		tidy[c] = allTidy(values)
	}
	list, columns := t.project(operands[0].columns)
	for c := range columns {
		columns[c].literal, columns[c].tidy, columns[c].need = false, tidy[c], needs[c]
	}
	selects := mapped(operands, func(r relation) string {
		return "SELECT " + joinSQL(valuesOf(r.columns), ", ") + " FROM (" + r.sql + ")"
	})
	selects[0] = "SELECT " + list + " FROM (" + operands[0].sql + ")"
	sql := "SELECT * FROM (" + strings.Join(selects, " "+q.setOp+" ") + ")"
	sql += orderClause(t.sortKeys(q.orderBy, &scope{parent: s, columns: columns}, columns))
	return relation{sql: sql, columns: columns, valueTable: operands[0].valueTable}
}

func (t *translator) selection(sel *selection, orderBy []ordering, outer *scope) relation {
	from := source{scope: &scope{parent: outer}}
	var clauses string
	if sel.from != nil {
		from = t.from(sel.from, outer)
		clauses = " FROM " + from.sql
	}
	windows, relational := t.windows, t.relational
	filter := ""
	if sel.where != nil {
		filter = t.typed(sel.where, from.scope, Bool, "WHERE clause").sql
		clauses += " WHERE " + filter
		for _, scan := range from.scans {
			scan.Filter = t.partitionFilter(scan, sel.where)
		}
	}
	rowByRow := !sel.distinct && sel.groupBy == nil && sel.having == nil && sel.qualify == nil
	var fold folding
	if from.unnest != nil && rowByRow && orderBy == nil && !sel.analytic {
		fold = folding{unnesting: from.unnest, filter: filter, plainFilter: t.relational == relational}
		from.scope.folding = &fold
	}
	items, keys := t.itemsAndKeys(sel, from.scope)
	aliases := &scope{parent: from.scope, columns: items, selectAliases: true}
	if sel.groupBy != nil {
		keys = append(keys, mapped(sel.groupBy, func(e expr) value { return t.key(e, aliases, items) })...)
		clauses += groupClause(sel.grouping, keys)
	}
	if sel.having != nil {
		clauses += " HAVING " + t.typed(sel.having, aliases, Bool, "HAVING clause").sql
	}
	if sel.qualify != nil {
		clauses += " QUALIFY " + t.typed(sel.qualify, aliases, Bool, "QUALIFY clause").sql
		if t.windows == windows {
			panic(invalid("QUALIFY clause can only be used with an analytic function"))
		}
	}
	order := t.sortKeys(orderBy, aliases, items)
	if sel.as == "STRUCT" {
		items = []column{{value: structOf(items)}}
	}
	keyword := "SELECT "
	if sel.distinct {
		keyword += "DISTINCT "
		for _, item := range items {
			checkGroupable("SELECT DISTINCT", t.read(item.value))
		}
	}
	list, columns := t.project(items)
	if fold.used {
		clauses = ""
	}
	r := relation{sql: keyword + list + clauses + orderClause(order), columns: columns, valueTable: sel.as != ""}
	switch item := items[0].sql; {
	case !rowByRow:
	case clauses == "":
		r.list, r.scalar = "["+item+"]", item
	case from.unnest != nil:
		r.list, r.scalar = from.unnest.asList(item, filter, order), from.unnest.asScalar(item, filter)
	}
	return r
}

// itemsAndKeys translates a select list, and returns too what GROUP BY ALL groups by:
// the items that name something of the FROM clause and hold no aggregate or window function.
func (t *translator) itemsAndKeys(sel *selection, s *scope) (items []column, keys []value) {
	for i, item := range sel.items {
		aggregates, named := t.aggregates, len(s.named)
		columns := t.selectList(sel.items[i:i+1], s)
		if sel.grouping == "ALL" && t.aggregates == aggregates && (item.star || len(s.named) > named) {
			keys = append(keys, valuesOf(t.readAll(columns))...)
		}
		items = append(items, columns...)
	}
	return items, keys
}

func groupClause(grouping string, keys []value) string {
	for _, key := range keys {
		checkGroupable("GROUP BY", key)
	}
	list := joinSQL(keys, ", ")
	if grouping == "ROLLUP" || grouping == "CUBE" {
		return " GROUP BY " + grouping + " (" + list + ")"
	}
	return " GROUP BY " + cmp.Or(list, "()")
}

func checkGroupable(place string, v value) value {
	if v.typ.contains(JSON, Geography) {
		panic(invalid("Expressions of type %s cannot be used in %s", v.typ, place))
	}
	return v
}

// key translates a GROUP BY or ORDER BY item, which may be the number of a select item.
func (t *translator) key(e expr, s *scope, items []column) value {
	if l, ok := e.(*literalExpr); ok && l.value.typ.Kind == Int64 && items != nil {
		n, _ := strconv.Atoi(l.value.text)
		if n < 1 || n > len(items) {
			panic(invalid("Column number %d is out of range", n))
		}
		return t.read(items[n-1].value)
	}
	return e.translate(t, s)
}

const ascending = "ASC NULLS FIRST"

type sortKey struct{ sql, direction string }

func (t *translator) sortKeys(orderings []ordering, s *scope, items []column) []sortKey {
	var keys []sortKey
	for _, o := range orderings {
		v := t.key(o.expr, s, items)
		if !v.typ.orderable() {
			panic(invalid("ORDER BY does not support expressions of type %s", v.typ))
		}
		direction := ascending
		if o.descending {
			direction = strings.Replace(direction, "ASC", "DESC", 1)
		}
		if o.nullsLast {
			direction = strings.Replace(direction, "FIRST", "LAST", 1)
		}
		if v.typ.Kind == Float64 { // NaN sorts below every number
			keys = append(keys, sortKey{"(NOT isnan(" + v.sql + "))", direction})
		}
		keys = append(keys, sortKey{v.sql, direction})
	}
	return keys
}

func orderClause(keys []sortKey) string {
	if keys == nil {
		return ""
	}
	return " ORDER BY " + strings.Join(mapped(keys, func(k sortKey) string { return k.sql + " " + k.direction }), ", ")
}

func (t *translator) selectList(items []selectItem, s *scope) []column {
	var columns []column
	for _, item := range items {
		if item.star {
			columns = append(columns, t.star(item, s)...)
		} else {
			columns = append(columns, column{cmp.Or(item.alias, implicitAlias(item.expr)), t.item(item.expr, s)})
		}
	}
	return columns
}

func (t *translator) star(item selectItem, s *scope) []column {
	columns := slices.Clone(s.columns)
	if item.expr != nil {
		v := t.unread(item.expr, s)
		if v.typ.Kind != Struct {
			panic(invalid("Dot-star is not supported for type %s", v.typ))
		}
		columns = v.fields()
	}
	find := func(name, modifier string) int {
		i := columnIndex(columns, name)
		if i < 0 {
			panic(invalid("Column %s in SELECT * %s list does not exist", name, modifier))
		}
		return i
	}
	for _, name := range item.except {
		find(name, "EXCEPT")
	}
	columns = slices.DeleteFunc(columns, func(c column) bool { return containsFold(item.except, c.name) })
	for _, replacement := range item.replace {
		columns[find(replacement.alias, "REPLACE")].value = t.item(replacement.expr, s)
	}
	if len(columns) == 0 {
		panic(invalid("SELECT * expands to zero columns"))
	}
	return columns
}

func (stmt *selectStatement) translate(t *translator) *Statement {
	return t.result(t.query(stmt.query, nil))
}

func (t *translator) result(r relation) *Statement {
	out := &Statement{Type: "SELECT", Fields: resultFields(t.readAll(r.flattened()))}
	out.SQL = "SELECT " + storedRow(mapped(valuesOf(r.flattened()), settle), out.Fields) + " FROM (" + r.sql + ")"
	return out
}

// resultFields names the columns of a result as BigQuery does: f0_ if anonymous, a_1 if repeated.
func resultFields(columns []column) []Field {
	fields := make([]Field, len(columns))
	seen := map[string]int{}
	for i, c := range columns {
		key := strings.ToLower(c.name)
		if n := strconv.Itoa(seen[key]); key == "" {
			c.name = "f" + n + "_"
		} else if n != "0" {
			c.name += "_" + n
		}
		seen[key]++
		fields[i] = Field{Name: c.name, Type: resultType(c.typ.settled())}
	}
	return fields
}

func resultType(typ *Type) *Type {
	if typ.Kind == Array {
		return ArrayOf(resultType(typ.Elem))
	}
	out := &Type{Kind: typ.Kind}
	for i, f := range typ.Fields {
		out.Fields = append(out.Fields, Field{Name: cmp.Or(f.Name, "_field_"+strconv.Itoa(i+1)), Type: resultType(f.Type)})
	}
	return out
}

// storedRow is the select list that stores values in fields.
func storedRow(values []value, fields []Field) string {
	items := make([]string, len(values))
	for i, v := range values {
		items[i] = storable(v, fields[i]).sql + " AS " + ColumnName(i)
	}
	return strings.Join(items, ", ")
}
