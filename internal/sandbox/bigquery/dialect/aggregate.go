package dialect

import (
	"cmp"
	"strconv"
	"strings"
)

// typedAggregates holds the aggregates with fixed signatures. A template is DuckDB's name for one.
var typedAggregates = overloads(`
SUM: INT64 -> INT64: sum
SUM: NUMERIC -> NUMERIC: sum
SUM: FLOAT64 -> FLOAT64: sum
AVG: FLOAT64 -> FLOAT64: avg
STDDEV,STDDEV_SAMP: FLOAT64 -> FLOAT64: stddev_samp
STDDEV_POP: FLOAT64 -> FLOAT64: stddev_pop
VARIANCE,VAR_SAMP: FLOAT64 -> FLOAT64: var_samp
VAR_POP: FLOAT64 -> FLOAT64: var_pop
CORR: FLOAT64 FLOAT64 -> FLOAT64: corr
COVAR_POP: FLOAT64 FLOAT64 -> FLOAT64: covar_pop
COVAR_SAMP: FLOAT64 FLOAT64 -> FLOAT64: covar_samp
COUNTIF: BOOL -> INT64: count
LOGICAL_AND: BOOL -> BOOL: bool_and
LOGICAL_OR: BOOL -> BOOL: bool_or
BIT_AND: INT64 -> INT64: bit_and
BIT_OR: INT64 -> INT64: bit_or
BIT_XOR: INT64 -> INT64: bit_xor
STRING_AGG: STRING -> STRING: string_agg
STRING_AGG: STRING STRING -> STRING: string_agg
`)

var numberingFunctions = overloads(`
ROW_NUMBER: -> INT64: row_number
RANK: -> INT64: rank
DENSE_RANK: -> INT64: dense_rank
PERCENT_RANK: -> FLOAT64: percent_rank
CUME_DIST: -> FLOAT64: cume_dist
NTILE: INT64 -> INT64: ntile
`)

var genericAggregates = wordSet("COUNT APPROX_COUNT_DISTINCT MIN MAX ANY_VALUE ARRAY_AGG MIN_BY MAX_BY APPROX_QUANTILES ARRAY_CONCAT_AGG")

var navigationFunctions = wordSet("LAG LEAD FIRST_VALUE LAST_VALUE NTH_VALUE PERCENTILE_CONT PERCENTILE_DISC")

func isAggregate(name string) bool { return genericAggregates[name] || typedAggregates[name] != nil }

// An aggregation is a translated call of an aggregate or window function.
type aggregation struct {
	name                  string // DuckDB's
	args                  []value
	distinct, ignoreNulls bool
	order                 []sortKey
	limit, filter         string
}

func (a aggregation) skipsNulls() bool {
	return a.name == "array_agg" && a.ignoreNulls || a.name == "string_agg" && a.limit != ""
}

// sql is the call, with an OVER clause or none.
func (a aggregation) sql(over string) string {
	name, inner := a.name, joinSQL(a.args, ", ")
	if a.limit != "" {
		name, inner = "array_agg", a.args[0].sql
	}
	if a.distinct {
		inner = "DISTINCT " + inner
	}
	inner += orderClause(a.order)
	filter := a.filter
	if a.skipsNulls() {
		filter = cmp.Or(filter, "true") + " AND " + a.args[0].sql + " IS NOT NULL"
	} else if a.ignoreNulls && !strings.HasPrefix(name, "quantile") {
		inner += " IGNORE NULLS"
	}
	if filter != "" {
		over = " FILTER (WHERE " + filter + ")" + over
	}
	if a.limit != "" {
		return a.ofList(name + "(" + inner + ")" + over)
	}
	return name + "(" + inner + ")" + over
}

func (a aggregation) foldable() bool {
	return !a.distinct && (len(a.args) < 2 || a.name == "string_agg" && a.args[1].literal)
}

// ofList aggregates a list of the first argument, which is in order already.
func (a aggregation) ofList(list string) string {
	if a.limit != "" {
		list = "list_slice(" + list + ", 1, " + a.limit + ")"
	}
	switch a.name {
	case "count":
		return "coalesce(list_aggregate(" + list + ", 'count'), 0)"
	case "string_agg":
		if len(a.args) == 2 {
			return "list_aggregate(" + list + ", 'string_agg', " + a.args[1].sql + ")"
		}
	}
	return "list_aggregate(" + list + ", '" + a.name + "')"
}

// aggregate translates a call of an aggregate or window function.
func (t *translator) aggregate(e *callExpr, s *scope) value {
	if e.over == nil && s != nil && s.selectAliases {
		s = s.parent // in HAVING SUM(n) > 1, n is the input column even if it is an alias too
	}
	t.aggregates++
	var fold *folding
	if s != nil && s.folding != nil {
		fold, s.folding = s.folding, nil // so that DuckDB refuses an aggregate of an aggregate
		defer func() { s.folding = fold }()
	}
	relational := t.relational
	a, typ := t.aggregation(e, s)
	var sql string
	switch {
	case fold != nil:
		sql = t.fold(fold, a, t.relational == relational)
	case e.over != nil:
		t.relational++
		sql = a.sql(t.over(e.over, s))
	default:
		t.relational++
		sql = a.sql("")
	}
	if e.name == "ARRAY_CONCAT_AGG" {
		sql = "flatten(" + sql + ")"
	}
	return computed(typ, "CAST(%s AS %s)", sql, typ.Duck()) // DuckDB's sum of BIGINT is wider
}

func (t *translator) aggregation(e *callExpr, s *scope) (aggregation, *Type) {
	args := t.exprs(e.args, s)
	for i := range args[:min(len(args), 2)] { // a third is a default, which takes the type of the first
		args[i] = settle(args[i])
	}
	if e.distinct && len(args) > 0 && !args[0].typ.orderable() {
		panic(invalid("Aggregate functions with DISTINCT cannot be used with arguments of type %s", args[0].typ))
	}
	name, typ, args := aggregateSignature(e, args)
	if e.name == "COUNTIF" {
		args[0].sql = "nullif(" + args[0].sql + ", false)"
	}
	a := aggregation{
		name: name, args: args, distinct: e.distinct || e.name == "APPROX_COUNT_DISTINCT", ignoreNulls: e.ignoreNulls,
		order: t.sortKeys(e.orderBy, s, nil),
	}
	if e.name == "ARRAY_CONCAT_AGG" {
		a.ignoreNulls = true
	}
	if e.filter != nil {
		a.filter = e.filter.translate(t, s).sql
	}
	if e.limit != nil {
		if e.name != "ARRAY_AGG" && e.name != "STRING_AGG" {
			panic(invalid("LIMIT in arguments is not supported on %s", e.name))
		}
		a.limit = t.typed(e.limit, nil, Int64, "LIMIT").sql
	}
	return a, typ
}

// aggregateSignature returns DuckDB's name for the function, its result and its coerced arguments.
func aggregateSignature(e *callExpr, args []value) (string, *Type, []value) {
	need := func(ok bool) {
		if !ok {
			panic(noSignature(e.name, args))
		}
	}
	name := strings.ToLower(e.name)
	switch e.name {
	case "COUNT", "APPROX_COUNT_DISTINCT":
		need(e.star || len(args) == 1)
		return "count", scalar(Int64), args
	case "MIN", "MAX":
		need(len(args) == 1 && args[0].typ.orderable())
	case "MIN_BY", "MAX_BY":
		need(len(args) == 2 && args[1].typ.orderable())
	case "APPROX_QUANTILES", "PERCENTILE_CONT", "PERCENTILE_DISC":
		need(len(args) == 2 && args[0].typ.orderable() && isNumber(args[1].typ.Kind) && (e.name != "PERCENTILE_CONT" || isNumber(args[0].typ.Kind)))
		return quantiles(e, args[0], args[1])
	case "ARRAY_CONCAT_AGG":
		need(len(args) == 1 && args[0].typ.Kind == Array)
		name = "array_agg"
	case "ANY_VALUE", "FIRST_VALUE", "LAST_VALUE":
		need(len(args) == 1)
	case "LAG", "LEAD":
		need(len(args) == 1 || len(args) > 1 && len(args) <= 3 && args[1].typ.Kind == Int64)
		if e.over.orderBy == nil {
			panic(invalid("Window ORDER BY is required for analytic function %s", name))
		}
		if len(args) == 3 {
			args[2] = assign(args[2], args[0].typ, "the default of "+e.name)
		}
	case "NTH_VALUE":
		need(len(args) > 0)
	case "ARRAY_AGG":
		need(len(args) == 1)
		return name, checkedArrayOf(args[0].typ), args
	default:
		candidates := typedAggregates[e.name]
		if candidates == nil {
			candidates = numberingFunctions[e.name]
		}
		o, args := resolve(e.name, candidates, args)
		return o.template, o.result, args
	}
	return name, args[0].typ, args
}

// maxQuantiles is BigQuery's limit for APPROX_QUANTILES.
const maxQuantiles = 100000

// quantiles is aggregateSignature for the percentiles. The approximate ones are exact here.
func quantiles(e *callExpr, v, which value) (string, *Type, []value) {
	n, _ := strconv.ParseFloat(which.text, 64)
	switch {
	case e.respectNulls:
		panic(unimplemented("RESPECT NULLS in " + e.name))
	case !which.literal:
		panic(invalid("Argument 2 to %s must be a literal or query parameter", e.name))
	case e.name == "APPROX_QUANTILES":
		if which.typ.Kind != Int64 || n < 1 || n > maxQuantiles || e.over != nil {
			panic(invalid("APPROX_QUANTILES takes a number from 1 to %d, and no OVER clause", maxQuantiles))
		}
		// Slightly less than each fraction, so that rounding never moves on to the next row.
		fractions := computed(nil, "list_transform(range(%[1]s + 1), lambda e: greatest(0, e / %[1]s - 1e-15))", which.sql)
		return "quantile_disc", ArrayOf(v.typ), []value{v, fractions}
	case n < 0 || n > 1:
		panic(invalid("The percentile of %s must be in [0, 1]", e.name))
	case e.over.orderBy != nil || e.over.frame != "":
		panic(invalid("Window ORDER BY and framing are not allowed for analytic function %s", e.name))
	case e.name == "PERCENTILE_CONT":
		return "quantile_cont", scalar(Float64), []value{coerce(v, scalar(Float64)), coerce(which, scalar(Float64))}
	}
	return "quantile_disc", v.typ, []value{v, coerce(which, scalar(Float64))}
}

func (t *translator) over(w *window, s *scope) string {
	t.windows++
	keys := t.exprs(w.partitionBy, s)
	for _, key := range keys {
		if !key.typ.orderable() || key.typ.Kind == Float64 {
			panic(invalid("Partitioning by expressions of type %s is not allowed", key.typ))
		}
	}
	var partition string
	if len(keys) > 0 {
		partition = "PARTITION BY " + joinSQL(keys, ", ")
	}
	order := t.sortKeys(w.orderBy, s, nil)
	if len(w.orderBy) == 1 && strings.Contains(strings.ToUpper(w.frame), "RANGE") {
		order = order[len(order)-1:] // a range has one key, so NaN sorts as DuckDB has it
	}
	return " OVER (" + partition + orderClause(order) + w.frame + ")"
}
