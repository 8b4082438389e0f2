package dialect

import "slices"

// coercible reports whether v converts to a type without a CAST.
func coercible(v value, to *Type) bool {
	from := v.typ
	switch {
	case from.Kind == untyped, equivalent(from, to), Widens(from.Kind, to.Kind):
		return true
	case from.Kind == String:
		return v.literal && isTemporal(to.Kind)
	case from.Kind == Float64:
		return v.literal && to.Kind == Numeric
	case from.Kind == Array && to.Kind == Array:
		return from.Elem.Kind == untyped || len(v.parts) > 0 && !slices.ContainsFunc(v.parts, func(e value) bool {
			return !e.constant() || !coercible(e, to.Elem)
		})
	case from.Kind == Struct && len(from.Fields) == len(to.Fields):
		for i, f := range to.Fields {
			if !coercible(v.field(i), f.Type) {
				return false
			}
		}
		return true
	}
	return false
}

func (v value) constant() bool {
	return v.literal || v.typ.Kind == untyped ||
		len(v.parts) > 0 && !slices.ContainsFunc(v.parts, func(p value) bool { return !p.constant() })
}

// coerce converts a value for which coercible holds.
func coerce(v value, to *Type) value {
	if v.literal && v.typ.Kind == String && isTemporal(to.Kind) {
		return literal(to.Kind, v.text)
	}
	return cast(v, to, false)
}

// unify coerces values to their supertype. what names the construct that needs one.
func unify(what string, values ...value) []value {
	typ := scalar(untyped)
	for _, v := range values {
		typ = wider(typ, v.typ)
	}
	return mapped(values, func(v value) value {
		if !coercible(v, typ) {
			panic(noSignature(what, values))
		}
		return coerce(v, typ)
	})
}

func settle(v value) value { return coerce(v, v.typ.settled()) }

func cast(v value, to *Type, safe bool) value {
	from := v.typ
	switch {
	case equivalent(from, to):
		if v.parts != nil && to.Kind == Struct {
			break // the parts take their new names too
		}
		v.typ = to
		return v
	case v.raises:
		return computed(to, "(CASE WHEN %s IS NULL THEN %s END)", v.sql, nullOf(to).sql)
	case from.Kind == untyped:
		return nullOf(to)
	case from.Kind == Array && coercible(v, to):
		if len(v.parts) > 0 {
			return arrayValue(to, mapped(v.parts, func(e value) value { return coerce(e, to.Elem) }))
		}
		return computed(to, "CAST(%s AS %s)", v.sql, to.Duck())
	}
	if from.Kind == Struct && len(from.Fields) == len(to.Fields) {
		return rebuild(v, to, func(v value, i int) value { return cast(v.field(i), to.Fields[i].Type, safe) })
	}
	if from.Kind == String && (isNumber(to.Kind) || isTemporal(to.Kind) || to.Kind == Bool) {
		helper := map[bool]string{false: "bq_cast", true: "bq_safe_cast"}[safe]
		return computed(to, "CAST(%s(%s, '%s') AS %s)", helper, v.sql, to.Kind, to.Duck())
	}
	template, ok := castTemplates[[2]Kind{from.Kind, to.Kind}]
	if isNumber(from.Kind) && isNumber(to.Kind) && !ok {
		template, ok = plainCast, true
	}
	if !ok {
		panic(invalid("Invalid cast from %s to %s", from, to))
	}
	if template == plainCast {
		template = "CAST($1 AS " + to.Duck() + ")"
	}
	if safe { // the operand stays outside TRY, which takes no aggregate and would hide its errors
		return bind(v, func(v value) value { return guarded(true, expand(template, to, v)) })
	}
	return expandOnce(template, to, v)
}

// guarded turns the errors of v into NULL if safe is set.
func guarded(safe bool, v value) value {
	if safe {
		return computed(v.typ, "TRY(%s)", v.sql)
	}
	return v
}

const (
	plainCast = ""
	// DuckDB writes 1.0 where BigQuery writes 1.
	floatText = `regexp_replace(CAST($1 AS VARCHAR), '\.0$|^-(nan)$', '\1')`
)

var castTemplates = map[[2]Kind]string{
	{Int64, Bool}: plainCast, {Bool, Int64}: plainCast, {Bool, String}: plainCast, {Int64, String}: plainCast,
	{Float64, Int64}:    "CAST(round($1) AS BIGINT)",
	{Float64, String}:   floatText,
	{Numeric, String}:   `regexp_replace(CAST($1 AS VARCHAR), '\.?0*$', '')`,
	{String, Bytes}:     "encode($1)",
	{Bytes, String}:     "decode($1)",
	{Timestamp, String}: "(CAST($1 AS VARCHAR) || '+00')",
	{Timestamp, Date}:   plainCast, {Timestamp, Datetime}: plainCast, {Timestamp, Time}: plainCast,
	{Date, String}: plainCast, {Date, Timestamp}: plainCast, {Date, Datetime}: plainCast,
	{Datetime, String}: plainCast, {Datetime, Timestamp}: plainCast, {Datetime, Date}: plainCast, {Datetime, Time}: plainCast,
	{Time, String}: plainCast,
}
