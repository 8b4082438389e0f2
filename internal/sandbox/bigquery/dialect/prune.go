package dialect

import (
	"slices"
	"strings"
)

// A Scan is one place where a statement reads a table.
type Scan struct {
	// Filter is a DuckDB condition on the table's partitioning column. Partitions
	// with no row that passes it are not read. It is empty if all are.
	Filter string

	table *Table
	alias string
}

func (table *Table) scanAs(alias string) *Scan {
	scan := &Scan{table: table, alias: alias}
	table.Scans = append(table.Scans, scan)
	return scan
}

// concerned is a condition that holds for each target row that some clause has to look at.
func (stmt *mergeStatement) concerned() expr {
	return operator("OR", mapped(stmt.clauses, func(c whenClause) expr {
		switch c.match {
		case matched:
			return operator("AND", stmt.on, c.condition)
		case sourceOnly:
			return stmt.on
		}
		return c.condition
	})...)
}

// partitionFilter returns the part of a condition that compares the partitioning column with
// constants, as DuckDB SQL. It returns "" if there is no such part, or if the condition is nil.
func (t *translator) partitionFilter(scan *Scan, condition expr) string {
	if scan.table.PartitionedBy == "" {
		return ""
	}
	var operands []expr
	switch e := condition.(type) {
	case *literalExpr:
		if strings.EqualFold(e.value.text, "FALSE") {
			return "false"
		}
	case *inExpr:
		if e.query == nil {
			operands = []expr{e.needle}
		}
	case *operatorExpr:
		switch e.op {
		case "AND", "OR":
			return joinFilters(e.op, mapped(e.args, func(arg expr) string { return t.partitionFilter(scan, arg) }))
		case "=", "<", "<=", ">", ">=", "IS NULL":
			operands = e.args
		case "NOT":
			if inner, ok := e.args[0].(*operatorExpr); ok && inner.op == "IS NULL" {
				operands = inner.args
			}
		}
	}
	if !slices.ContainsFunc(operands, scan.isPartitioning) {
		return ""
	}
	return t.onPartitioningAlone(scan, condition)
}

func joinFilters(op string, filters []string) string {
	known := slices.DeleteFunc(slices.Clone(filters), func(filter string) bool { return filter == "" })
	if len(known) == 0 || op == "OR" && len(known) < len(filters) {
		return ""
	}
	return "(" + strings.Join(known, " "+op+" ") + ")"
}

// isPartitioning reports whether e is the partitioning column, or a truncation of it.
func (scan *Scan) isPartitioning(e expr) bool {
	if call, ok := e.(*callExpr); ok {
		return containsFold([]string{"DATE", "DATE_TRUNC", "TIMESTAMP_TRUNC"}, call.name) && len(call.args) > 0 && scan.isPartitioning(call.args[0])
	}
	return strings.EqualFold(implicitAlias(e), scan.table.PartitionedBy)
}

// onPartitioningAlone translates a condition on the partitioning column. It returns "" if the condition names a table or another column.
func (t *translator) onPartitioningAlone(scan *Scan, condition expr) (sql string) {
	defer func() {
		if r := recover(); r != nil {
			if _, refused := r.(refusal); !refused {
				panic(r)
			}
		}
	}()
	i := FieldIndex(scan.table.Fields, scan.table.PartitionedBy)
	columns := []column{{scan.table.PartitionedBy, value{sql: ColumnName(i), typ: scan.table.Fields[i].Type}}}
	alone := &translator{params: t.params, catalog: func([]string) (*Table, error) { return nil, &Error{} }}
	return condition.translate(alone, &scope{columns: columns, ranges: []column{{scan.alias, structOf(columns)}}}).sql
}
