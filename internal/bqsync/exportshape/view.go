package exportshape

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"cloud.google.com/go/bigquery"

	"github.com/kindsync/kindsync/internal/bqsync/schema"
	"github.com/kindsync/kindsync/internal/bqsync/sqltext"
	"github.com/kindsync/kindsync/internal/bqsync/warehouse"
)

// Aliases have the form of Datastore's reserved names, so that no property hides one.
const (
	row      = "__t__"
	overflow = row + ".__overflow__"
	pooled   = "__keys__"
)

// A Source is a synced table.
type Source struct {
	Table   warehouse.Table
	Columns *schema.Schema
	Project string
	// Overflowing names the properties that are in the overflow of some row. Only their fields read that column.
	Overflowing []string
}

// A View is a query that shows a Source with a given list of fields.
type View struct {
	SQL string
	// Unfilled lists, by dotted path, the fields that are always NULL: no property has the name, or none has values of the type.
	Unfilled []string
	// Partial lists the fields whose type cannot hold all of the property's values. They are NULL for those values.
	Partial []string
}

// View returns the query of an export view with the given fields. It leaves out the kept rows of deleted entities.
func (s Source) View(fields bigquery.Schema) View {
	where := ""
	if warehouse.Column(s.Table.Columns, schema.ColDeleted) != nil {
		where = " WHERE " + row + ".__deleted__ IS NULL"
	}
	return s.query(fields, "", where)
}

// query is View with extra columns, more, after the fields, and with where as its last clause. If the SQL is
// too long for a view, it tries again with pooled keys.
func (s Source) query(fields bigquery.Schema, more, where string) (v View) {
	for _, pools := range []bool{false, true} {
		b := &builder{Source: s, pools: pools, overflowing: map[string]string{}}
		for _, name := range s.Overflowing {
			b.overflowing[loadedPath(name)] = name
		}
		list := b.selectList(fields)
		if v = (View{SQL: fmt.Sprintf("SELECT %s%s FROM %s AS %s%s", list, more, b.from(), row, where), Unfilled: b.unfilled, Partial: b.partial}); len(v.SQL) <= warehouse.MaxViewBytes {
			break
		}
	}
	return v
}

func loadedPath(property string) string {
	names := strings.Split(property, ".")
	if slices.Contains(names, "") {
		return loadedName(property)
	}
	for i, name := range names {
		names[i] = loadedName(name)
	}
	return strings.Join(names, ".")
}

// A builder writes one query.
type builder struct {
	Source
	overflowing map[string]string // properties, by their fields' paths
	// With pools, all key properties outside arrays are converted by one shared expression. That SQL is far
	// shorter, but a query of one such column is billed for all of them.
	pools bool
	pool  []string

	aliases           int
	unfilled, partial []string
}

func (b *builder) from() string {
	if len(b.pool) == 0 {
		return sqltext.Table(b.Table.Ref)
	}
	return fmt.Sprintf("(SELECT *, ARRAY(SELECT %s FROM UNNEST([%s]) AS __k__ WITH OFFSET AS __i__ ORDER BY __i__) AS %s FROM %s AS %s)",
		b.keyOfText("__k__").record(keyField(colKey)), strings.Join(b.pool, ", "), pooled, sqltext.Table(b.Table.Ref), row)
}

func (b *builder) selectList(fields bigquery.Schema) string {
	members := typed{builder: b, expression: row, column: &schema.Column{Type: bigquery.RecordFieldType, Level: b.Columns.Top()}}.members(fields, dottedForm)
	return sqltext.List(fields, func(f *bigquery.FieldSchema) string {
		var expression string
		switch {
		case f.Name == colKey:
			expression = b.keyOfText(row + ".__key__").record(f)
		case f.Name == colHasError && f.Type == bigquery.BooleanFieldType:
			expression = "FALSE"
		case isSystem(f.Name):
			expression = sqltext.Nothing(f)
		default:
			expression = b.field(members(f), f, place{path: f.Name})
		}
		return sqltext.Named(expression, row, f.Name)
	})
}

// A place is the position of a field. deep means that it is inside an array or inside an overflow value, where
// __overflow__ has no entry of its own for it.
type place struct {
	path string
	deep bool
}

func (p place) inside(f *bigquery.FieldSchema) place { return place{p.path + "." + f.Name, p.deep} }

// field returns the SQL for f. It reads overflow in the rows that have the property there. v is nil if the
// property has no column.
func (b *builder) field(v value, f *bigquery.FieldSchema, at place) string {
	property, overflows := b.overflowing[at.path]
	if overflows = overflows && !at.deep; (overflows || narrows(v, f)) && formOf(f) != mixedForm {
		b.partial = append(b.partial, at.path)
	}
	if stored, ok := v.(interface {
		as(*bigquery.FieldSchema) string
	}); ok && stored.as(f) != "" {
		return stored.as(f)
	}
	if !overflows {
		expression := b.convert(v, f, at)
		if expression == "" && f.Name != colKey {
			b.unfilled = append(b.unfilled, at.path)
		}
		return cmp.Or(expression, sqltext.Nothing(f))
	}
	listed, whole := len(b.unfilled), b.inOverflow(property)
	expression := fmt.Sprintf("IF(%s IS NULL, %s, %s)", whole.expression,
		cmp.Or(b.convert(v, f, at), sqltext.Nothing(f)), cmp.Or(b.convert(whole, f, place{at.path, true}), sqltext.Nothing(f)))
	b.unfilled = b.unfilled[:listed]
	return expression
}

// convert returns "" if v never has a value for f.
func (b *builder) convert(v value, f *bigquery.FieldSchema, at place) string {
	if !f.Repeated {
		return b.single(cmp.Or[value](v, absent{}), f, at)
	}
	if v == nil {
		return ""
	}
	each := v.elements()
	element := b.single(each.value, f, place{at.path, at.deep || len(each.from) > 0})
	if element == "" {
		return ""
	}
	alias := b.alias()
	return fmt.Sprintf("ARRAY(SELECT %s FROM %s WHERE %[1]s IS NOT NULL%[3]s)", alias,
		strings.Join(append(slices.Clip(each.from), fmt.Sprintf("UNNEST([%s]) AS %s", element, alias)), ", "), each.orderBy())
}

func (b *builder) alias() string {
	b.aliases++
	return fmt.Sprintf("__e%d__", b.aliases)
}

// single converts one value that is not an array.
func (b *builder) single(v value, f *bigquery.FieldSchema, at place) string {
	switch form := formOf(f); form {
	case scalarForm:
		return lone(v, at, func(v value, _ place) string { return v.scalar(f.Type, false) })
	case keyForm:
		return lone(v, at, func(v value, _ place) string { return v.key(f) })
	case pointForm:
		return lone(v, at, func(v value, at place) string { return b.record(v, f, form, at) })
	case mixedForm:
		return b.mixed(v, f, at)
	default:
		return b.record(v, f, form, at)
	}
}

// lone converts a value for a field that is not repeated. An array fits such a field only if it has exactly
// one element.
func lone(v value, at place, convert func(value, place) string) string {
	switch v.(type) {
	case spread, typedArray:
		each := v.elements()
		return wrap("(SELECT IF(COUNT(*) = 1, ANY_VALUE(%s), NULL) FROM ", convert(each.value, place{at.path, true}), strings.Join(each.from, ", ")+")")
	}
	return convert(v, at)
}

// wrap puts inner into format, unless it is empty.
func wrap(format, inner, after string) string {
	if inner == "" {
		return ""
	}
	return fmt.Sprintf(format, inner) + after
}

func (b *builder) record(v value, f *bigquery.FieldSchema, form form, at place) string {
	var present []string
	if condition := v.isRecord(f); condition != "" {
		present = append(present, condition)
	}
	for _, path := range slices.Sorted(maps.Keys(b.overflowing)) {
		below, isInside := strings.CutPrefix(path, at.path+".")
		if name, _, _ := strings.Cut(below, "."); isInside && !at.deep && warehouse.Column(f.Schema, name) != nil {
			present = append(present, b.inOverflow(b.overflowing[path]).expression+" IS NOT NULL")
		}
	}
	if len(present) == 0 {
		return ""
	}
	members := v.members(f.Schema, form)
	return fmt.Sprintf("IF(%s, STRUCT(%s), NULL)", strings.Join(present, " OR "), sqltext.List(f.Schema, func(sub *bigquery.FieldSchema) string {
		return b.field(members(sub), sub, at.inside(sub)) + " AS " + sqltext.Quote(sub.Name)
	}))
}

// likelihood is the order in which types are tried for a stored value that could be of several. So a whole
// number counts as an integer.
var likelihood = []bigquery.FieldType{
	bigquery.RecordFieldType, bigquery.TimestampFieldType, bigquery.BooleanFieldType, bigquery.IntegerFieldType, bigquery.FloatFieldType, bigquery.StringFieldType,
}

func isText(f *bigquery.FieldSchema) bool { return f.Name == "text" }

// mixed returns the record that bq load makes for a property with several types. It sets the field for the
// value's type, and names that field in provided.
func (b *builder) mixed(v value, f *bigquery.FieldSchema, at place) string {
	rank := func(f *bigquery.FieldSchema) int {
		if i := slices.Index(likelihood, f.Type); i >= 0 {
			return i
		}
		return len(likelihood)
	}
	candidates := slices.DeleteFunc(slices.Clone(f.Schema), func(sub *bigquery.FieldSchema) bool { return sub.Name == provided })
	// Text comes before string, and an embedded entity after the records that it could pass for.
	slices.SortStableFunc(candidates, func(x, y *bigquery.FieldSchema) int {
		return cmp.Or(rank(x)-rank(y), int(formOf(x)-formOf(y)), strings.Compare(y.Name, x.Name))
	})
	var values, choices []string
	filled := map[string]bool{}
	for _, sub := range candidates {
		var expression string
		if isText(sub) && warehouse.Column(f.Schema, "string") != nil {
			expression = lone(v, at, func(v value, _ place) string { return v.longText() })
		} else if formOf(sub) == scalarForm {
			expression = lone(v, at, func(v value, _ place) string { return v.scalar(sub.Type, true) })
		} else {
			expression = b.single(v, sub, at)
		}
		if filled[sub.Name] = expression != ""; filled[sub.Name] {
			values = append(values, expression+" AS "+sqltext.Quote(sub.Name))
			choices = append(choices, fmt.Sprintf("WHEN %s IS NOT NULL THEN %s", sqltext.Field("__m__", sub.Name), sqltext.Literal(sub.Name)))
		}
	}
	if len(values) == 0 {
		return ""
	}
	return fmt.Sprintf("(SELECT AS STRUCT %s FROM UNNEST([STRUCT(%s)]) AS __m__, UNNEST([CASE %s END]) AS __p__ WHERE __p__ IS NOT NULL)",
		sqltext.List(f.Schema, func(sub *bigquery.FieldSchema) string {
			expression := sqltext.Nothing(sub)
			if sub.Name == provided {
				expression = "__p__"
			} else if filled[sub.Name] {
				expression = fmt.Sprintf("IF(__p__ = %s, %s, NULL)", sqltext.Literal(sub.Name), sqltext.Field("__m__", sub.Name))
			}
			return expression + " AS " + sqltext.Quote(sub.Name)
		}), strings.Join(values, ", "), strings.Join(choices, " "))
}
