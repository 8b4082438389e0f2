package dialect

import (
	"regexp"
	"slices"
	"strconv"
	"strings"
)

var unitMicros = map[string]string{
	"MICROSECOND": "1", "MILLISECOND": "1000", "SECOND": "1000000", "MINUTE": "60000000", "HOUR": "3600000000", "DAY": "86400000000",
}

var (
	calendarUnits = wordSet("DAY WEEK MONTH QUARTER YEAR")
	weekdays      = strings.Fields("SUNDAY MONDAY TUESDAY WEDNESDAY THURSDAY FRIDAY SATURDAY")
)

// A datePart is a unit of time. For WEEK and ISOWEEK it has the day on which weeks start, from 0 for Sunday.
type datePart struct {
	unit     string
	firstDay int
}

func datePartOf(e expr) datePart {
	switch e := e.(type) {
	case *nameExpr:
		if unit := strings.ToUpper(e.name); unit != "ISOWEEK" {
			return datePart{unit: unit}
		}
		return datePart{"ISOWEEK", 1}
	case *callExpr:
		if e.name == "WEEK" && len(e.args) == 1 {
			if day := slices.Index(weekdays, strings.ToUpper(implicitAlias(e.args[0]))); day >= 0 {
				return datePart{"WEEK", day}
			}
		}
	}
	panic(invalid("A valid date part name is required"))
}

func (p datePart) isWeek() bool { return p.unit == "WEEK" || p.unit == "ISOWEEK" }

// divides reports whether values of a kind can be truncated to the part.
func (p datePart) divides(kind Kind) bool {
	return calendarUnits[p.unit] || p.isWeek() || p.unit == "ISOYEAR" || kind != Date && unitMicros[p.unit] != ""
}

func (p datePart) check(function string, ok bool) {
	if !ok {
		panic(invalid("%s does not support the %s date part", function, p.unit))
	}
}

// daysIntoWeek returns a template for how many days $1 lies after the start of its week.
func (p datePart) daysIntoWeek() string {
	return "((dayofweek($1) + " + strconv.Itoa(7-p.firstDay) + ") % 7)"
}

var timeFunctionName = regexp.MustCompile(`^(TIMESTAMP|DATETIME|DATE)_(ADD|SUB|DIFF|TRUNC)$`)

// timeFunction translates the functions that take a date part or an interval.
func (t *translator) timeFunction(e *callExpr, s *scope) (value, bool) {
	arity := func(least, most int) {
		if len(e.args) < least || len(e.args) > most {
			panic(invalid("No matching signature for %s with %d arguments", e.name, len(e.args)))
		}
	}
	switch e.name {
	case "EXTRACT":
		arity(2, 3)
		return extract(datePartOf(e.args[1]), inZone(t.temporal(e, 0, s, Timestamp), t.exprs(e.args[2:], s))), true
	case "LAST_DAY":
		arity(1, 2)
		return lastDay(t.temporal(e, 0, s, Date), datePartOf(append(slices.Clone(e.args), &nameExpr{"MONTH"})[1])), true
	case "GENERATE_DATE_ARRAY":
		arity(2, 3)
		return t.timeSeries(e, s, Date), true
	case "GENERATE_TIMESTAMP_ARRAY":
		arity(3, 3)
		return t.timeSeries(e, s, Timestamp), true
	}
	m := timeFunctionName.FindStringSubmatch(e.name)
	if m == nil {
		return value{}, false
	}
	arity(2, 3)
	v := t.temporal(e, 0, s, Kind(m[1]))
	switch m[2] {
	case "TRUNC":
		part, zone := datePartOf(e.args[1]), t.exprs(e.args[2:], s)
		part.check(e.name, part.divides(v.typ.Kind))
		if len(zone) == 0 {
			return truncate(v, part), true
		}
		return apply("TIMESTAMP", truncate(inZone(v, zone), part), zone[0]), true
	case "DIFF":
		arity(3, 3)
		ends := unify(e.name, v, t.temporal(e, 1, s, v.typ.Kind))
		return difference(e.name, ends[0], ends[1], datePartOf(e.args[2])), true
	}
	arity(2, 2)
	sign := map[string]string{"ADD": "+", "SUB": "-"}[m[2]]
	return computed(v.typ, "CAST(%s %s %s AS %s)", v.sql, sign, t.interval(e.name, e.args[1], s, v.typ.Kind), v.typ.Duck()), true
}

// temporal translates an argument that may be a DATE, a DATETIME or a TIMESTAMP, whichever the function is named for.
func (t *translator) temporal(e *callExpr, i int, s *scope, fallback Kind) value {
	v := e.args[i].translate(t, s)
	if kind := v.typ.Kind; kind == Date || kind == Datetime || kind == Timestamp || kind == Time && e.name == "EXTRACT" {
		return v
	}
	if !coercible(v, scalar(fallback)) {
		panic(noSignature(e.name, []value{v}))
	}
	return coerce(v, scalar(fallback))
}

// interval is DuckDB's form of an INTERVAL that is added to values of a kind.
func (t *translator) interval(function string, e expr, s *scope, kind Kind) string {
	interval, ok := e.(*intervalExpr)
	if !ok {
		panic(invalid("No matching signature for %s: expected INTERVAL", function))
	}
	unit := interval.unit
	datePart{unit: unit}.check(function, kind != Timestamp && calendarUnits[unit] || kind != Date && unitMicros[unit] != "")
	return "INTERVAL (" + t.typed(interval.amount, s, Int64, "INTERVAL").sql + ") " + unit
}

// shifted is a time plus or minus an INTERVAL. A DATE becomes a DATETIME.
func (t *translator) shifted(e *operatorExpr, s *scope) value {
	v := e.args[0].translate(t, s)
	if v.typ.Kind == Date {
		v = coerce(v, scalar(Datetime))
	}
	if v.typ.Kind != Datetime && v.typ.Kind != Timestamp {
		panic(invalid("No matching signature for operator %s for argument types: %s, INTERVAL", e.op, v.typ))
	}
	return computed(v.typ, "(%s %s %s)", v.sql, e.op, t.interval("operator "+e.op, e.args[1], s, v.typ.Kind))
}

func (t *translator) timeSeries(e *callExpr, s *scope, kind Kind) value {
	step, typ := "INTERVAL 1 DAY", ArrayOf(scalar(kind))
	if len(e.args) == 3 {
		step = t.interval(e.name, e.args[2], s, kind)
	}
	first, last := t.typed(e.args[0], s, kind, "Argument 1 of "+e.name), t.typed(e.args[1], s, kind, "Argument 2 of "+e.name)
	return computed(typ, "CAST(generate_series(CAST(%s AS TIMESTAMP), CAST(%s AS TIMESTAMP), %s) AS %s)", first.sql, last.sql, step, typ.Duck())
}

// inZone is what clocks show at a TIMESTAMP in the zone, if one is given.
func inZone(v value, zone []value) value {
	if len(zone) == 0 {
		return v
	}
	return apply("DATETIME", v, zone[0])
}

func truncate(v value, part datePart) value {
	template := "date_trunc('" + part.unit + "', $1)"
	if part.isWeek() {
		template = "CAST($1 AS DATE) - CAST(" + part.daysIntoWeek() + " AS INT)"
	}
	return expandOnce("CAST("+template+" AS "+v.typ.Duck()+")", v.typ, v)
}

// difference counts whole units between TIMESTAMPs, and otherwise the boundaries that lie between.
func difference(function string, end, start value, part datePart) value {
	part.check(function, part.divides(end.typ.Kind) && (end.typ.Kind != Timestamp || unitMicros[part.unit] != ""))
	template := "date_diff('" + part.unit + "', $2, $1)"
	switch {
	case end.typ.Kind == Timestamp:
		template = "((epoch_us($1) - epoch_us($2)) // " + unitMicros[part.unit] + ")"
	case part.isWeek():
		template, end, start = "(date_diff('DAY', $2, $1) // 7)", truncate(end, part), truncate(start, part)
	}
	return expand(template, scalar(Int64), end, start)
}

func lastDay(v value, part datePart) value {
	part.check("LAST_DAY", part.divides(Date) && part.unit != "DAY")
	if v.typ.Kind == Timestamp {
		panic(noSignature("LAST_DAY", []value{v}))
	}
	// This many days after a period's start always fall in the next period, whatever the length of this one.
	days := map[string]int{"WEEK": 7, "ISOWEEK": 7, "MONTH": 31, "QUARTER": 92, "YEAR": 366, "ISOYEAR": 371}[part.unit]
	next := truncate(computed(scalar(Date), "(CAST(%s AS DATE) + %d)", truncate(v, part).sql, days), part)
	return computed(next.typ, "(%s - 1)", next.sql)
}

func extract(part datePart, v value) value {
	if kind := Kind(part.unit); kind == Date || kind == Time || kind == Datetime {
		return cast(v, scalar(kind), false)
	}
	part.check("EXTRACT from "+v.typ.String(), part.divides(v.typ.Kind) || part.unit == "DAYOFWEEK" || part.unit == "DAYOFYEAR")
	template, ok := map[string]string{
		"MICROSECOND": "(microsecond($1) % 1000000)", "MILLISECOND": "(millisecond($1) % 1000)", "DAYOFWEEK": "(dayofweek($1) + 1)",
		"ISOWEEK": "week($1)", "WEEK": "((dayofyear($1) + 6 - " + part.daysIntoWeek() + ") // 7)",
	}[part.unit]
	if !ok {
		template = part.unit + "($1)"
	}
	return expandOnce(template, scalar(Int64), v)
}
