package dialect

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
)

// A value is a translated expression. Its SQL needs no further parentheses.
type value struct {
	sql string
	typ *Type
	// literal marks literals and parameters, which coerce more freely; text is their source.
	literal bool
	text    string
	// parts are the operands of an ARRAY or STRUCT constructor.
	parts []value
	// tidy promises that nothing inside the value is a NULL array or a NULL element.
	tidy bool
	// raises marks a call of ERROR, which like NULL takes any type.
	raises bool
	// need tracks the columns that are billed if the value is read.
	need *need
}

func computed(typ *Type, format string, args ...any) value {
	return value{sql: fmt.Sprintf(format, args...), typ: typ}
}

func boolean(format string, args ...any) value { return computed(scalar(Bool), format, args...) }

func nullOf(typ *Type) value {
	return value{sql: "CAST(NULL AS " + typ.Duck() + ")", typ: typ, tidy: true}
}

func joinSQL(values []value, separator string) string {
	return strings.Join(mapped(values, func(v value) string { return v.sql }), separator)
}

func typeList(values []value) string {
	return strings.Join(mapped(values, func(v value) string { return v.typ.String() }), ", ")
}

func allTidy(values []value) bool {
	return !slices.ContainsFunc(values, func(v value) bool { return !v.tidy })
}

// renamed is v as seen from outside the query that computes it.
func (v value) renamed(name string) value {
	return value{sql: name, typ: v.typ, tidy: v.tidy, raises: v.raises}
}

func checkedArrayOf(elem *Type) *Type {
	if elem.Kind == Array {
		panic(invalid("Cannot construct array with element type %s because nested arrays are not supported", elem))
	}
	return ArrayOf(elem)
}

func arrayValue(typ *Type, elems []value) value {
	v := computed(typ, "[%s]", joinSQL(elems, ", "))
	if len(elems) == 0 {
		v.sql, v.tidy = "CAST([] AS "+typ.Duck()+")", true
	}
	v.parts = elems
	return v
}

func structValue(typ *Type, fields []value) value {
	entries := make([]string, len(fields))
	for i, f := range fields {
		entries[i] = "'" + FieldName(i) + "': " + f.sql
	}
	return value{sql: "{" + strings.Join(entries, ", ") + "}", typ: typ, parts: fields}
}

func structOf(columns []column) value {
	fields := mapped(columns, func(c column) Field { return Field{Name: c.name, Type: c.typ} })
	return structValue(&Type{Kind: Struct, Fields: fields}, valuesOf(columns))
}

func (v value) field(i int) value {
	if v.parts != nil {
		part := v.parts[i]
		part.need = cmp.Or(v.need, part.need)
		return part
	}
	return value{sql: "struct_extract(" + v.sql + ", '" + FieldName(i) + "')", typ: v.typ.Fields[i].Type, tidy: v.tidy, need: v.need}
}

func (v value) fields() []column {
	columns := make([]column, len(v.typ.Fields))
	for i, f := range v.typ.Fields {
		columns[i] = column{f.Name, v.field(i)}
	}
	return columns
}

// shortSQL is the length up to which an expression is copied rather than named.
const shortSQL = 600

// share lets body use v many times without copying a long expression each time.
func share(v value, body func(value) value) value {
	if len(v.sql) <= shortSQL || v.parts != nil && v.typ.Kind == Struct {
		return body(v)
	}
	return bind(v, body)
}

// bind evaluates v once and hands it to body by name.
func bind(v value, body func(value) value) value {
	out := body(v.renamed("x"))
	return value{sql: "(list_transform([" + v.sql + "], lambda x: " + out.sql + ")[1])", typ: out.typ, tidy: out.tidy}
}

// bindAll is bind for several values. Literals stay as they are, since some functions want constants.
func bindAll(values []value, body func([]value) value) value {
	return bind(structOf(mapped(values, func(v value) column { return column{value: v} })), func(all value) value {
		named := valuesOf(all.fields())
		for i, v := range values {
			if v.literal {
				named[i] = v
			}
		}
		return body(named)
	})
}

// eachElement applies f to the elements of an array.
func eachElement(v value, f func(value) value) value {
	out := f(value{sql: "e", typ: v.typ.Elem, tidy: v.tidy})
	return computed(ArrayOf(out.typ), "list_transform(%s, lambda e: %s)", v.sql, out.sql)
}

// rebuild makes a STRUCT of type typ from the STRUCT v, one field at a time. NULL stays NULL.
func rebuild(v value, typ *Type, field func(v value, i int) value) value {
	return share(v, func(v value) value {
		fields := make([]value, len(typ.Fields))
		for i := range fields {
			fields[i] = field(v, i)
		}
		return unlessNull(v, structValue(typ, fields))
	})
}

// unlessNull is then, or NULL where the STRUCT v is.
func unlessNull(v, then value) value {
	if v.parts != nil {
		return then
	}
	return computed(then.typ, "(CASE WHEN %s IS NOT NULL THEN %s END)", v.sql, then.sql)
}
