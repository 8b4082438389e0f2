// Package exportshape shows a table in the shape that bq load gives a Datastore
// export, and compares it with a table that has that shape. It writes SQL, and does no I/O.
package exportshape

import (
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"unicode"
	"unicode/utf8"

	"cloud.google.com/go/bigquery"

	"github.com/kindsync/kindsync/internal/bqsync/schema"
	"github.com/kindsync/kindsync/internal/bqsync/warehouse"
)

// The columns that a loaded table has in addition to those of its properties.
const (
	colKey      = schema.ColKey
	colError    = "__error__"
	colHasError = "__has_error__"
)

// provided is the field in which bq load names the type of a value, for a property that has several types.
const provided = "provided"

const maxNameBytes = 300

func keyField(name string) *bigquery.FieldSchema {
	f := &bigquery.FieldSchema{Name: name, Type: bigquery.RecordFieldType}
	for _, part := range []string{"namespace", "app", "path", "kind", "name"} {
		f.Schema = append(f.Schema, &bigquery.FieldSchema{Name: part, Type: bigquery.StringFieldType})
	}
	f.Schema = append(f.Schema, &bigquery.FieldSchema{Name: "id", Type: bigquery.IntegerFieldType})
	return f
}

func systemFields() bigquery.Schema {
	return bigquery.Schema{
		keyField(colKey),
		{Name: colError, Type: bigquery.StringFieldType, Repeated: true},
		{Name: colHasError, Type: bigquery.BooleanFieldType},
	}
}

func isSystem(name string) bool { return name == colKey || name == colError || name == colHasError }

// A form is what a field of a loaded table stands for.
type form int

const (
	scalarForm form = iota
	keyForm
	pointForm
	mixedForm  // a record with a field for each type that the property has
	entityForm // an embedded entity
	dottedForm // the properties whose names start with this one and a dot
)

func formOf(f *bigquery.FieldSchema) form {
	has := func(names ...string) bool {
		return !slices.ContainsFunc(names, func(name string) bool { return warehouse.Column(f.Schema, name) == nil })
	}
	switch {
	case f.Type != bigquery.RecordFieldType:
		return scalarForm
	case has(colKey):
		return entityForm
	case has("namespace", "app", "path", "kind"):
		return keyForm
	case has(schema.PointLat, schema.PointLong) && len(f.Schema) == 2:
		return pointForm
	case has(provided) && len(f.Schema) > 2 && !slices.ContainsFunc(f.Schema, func(sub *bigquery.FieldSchema) bool { return sub.Repeated }):
		return mixedForm
	}
	return dottedForm
}

// IsLoaded reports whether a table has the key that bq load gives it.
func IsLoaded(fields bigquery.Schema) bool {
	key := warehouse.Column(fields, colKey)
	return key != nil && !key.Repeated && formOf(key) == keyForm
}

// Bare returns only the names, types and modes of a table's fields.
func Bare(fields bigquery.Schema) (bare bigquery.Schema) {
	for _, f := range fields {
		bare = append(bare, &bigquery.FieldSchema{Name: f.Name, Type: f.Type, Repeated: f.Repeated, Schema: Bare(f.Schema), RangeElementType: f.RangeElementType})
	}
	return bare
}

var (
	unloadable = regexp.MustCompile(`^[0-9]|\W`)
	escape     = regexp.MustCompile(`u[0-9a-f]{1,6}_`)
)

// loadedName returns the name that bq load gives a property's column.
func loadedName(property string) string {
	return unloadable.ReplaceAllStringFunc(property, func(char string) string { return fmt.Sprintf("u%x_", []rune(char)[0]) })
}

// propertyName is the likeliest inverse of loadedName. It leaves text that only resembles an escape, such as
// "menu1_", unchanged.
func propertyName(name string) string { return unescaped(name, unicode.IsGraphic) }

// spellings lists the names that a field's property may have.
func spellings(name string) []string {
	return slices.Compact([]string{name, propertyName(name), unescaped(name, utf8.ValidRune)})
}

func unescaped(name string, isMeant func(rune) bool) string {
	decoded := escape.ReplaceAllStringFunc(name, func(escaped string) string {
		code, _ := strconv.ParseInt(escaped[1:len(escaped)-1], 16, 32)
		if char := rune(code); isMeant(char) {
			return string(char)
		}
		return escaped
	})
	if loadedName(decoded) != name {
		return name
	}
	return decoded
}

// namesOf returns the name that each column has in an export view. That is the name from bq load or, if that
// is taken or too long, one based on the synced column's name.
func namesOf(columns []*schema.Column) []string {
	names, taken := make([]string, len(columns)), map[string]bool{colError: true, colHasError: true}
	for i, c := range columns {
		name := loadedName(c.Property)
		if name == c.Property || len(name) > maxNameBytes || taken[strings.ToLower(name)] {
			name = c.Name
		}
		for taken[strings.ToLower(name)] {
			name += "_"
		}
		names[i], taken[strings.ToLower(name)] = name, true
	}
	return names
}

// match finds the synced column for each field of a loaded table. The result is indexed by the field's name.
func match(fields bigquery.Schema, columns []*schema.Column) map[string]*schema.Column {
	matched, claimed, names := map[string]*schema.Column{}, map[*schema.Column]bool{}, namesOf(columns)
	same := func(name string) string { return name }
	for _, pass := range []struct {
		fold func(string) string
		own  bool
	}{{same, false}, {strings.ToLower, false}, {strings.ToLower, true}} {
		index := map[string]*schema.Column{}
		for i, c := range columns {
			if index[pass.fold(names[i])] = c; pass.own {
				index[pass.fold(c.Name)] = c
			}
		}
		for _, f := range fields {
			if c := index[pass.fold(f.Name)]; c != nil && matched[f.Name] == nil && !claimed[c] {
				matched[f.Name], claimed[c] = c, true
			}
		}
	}
	return matched
}

// Shape returns the fields of an export view: those of the loaded table like, which may be nil, and then one
// for each synced column that like lacks.
func Shape(columns *schema.Schema, like bigquery.Schema) bigquery.Schema {
	return withFields(extended(like, columns.Top().Fields), systemFields()...)
}

func withFields(fields bigquery.Schema, wanted ...*bigquery.FieldSchema) bigquery.Schema {
	for _, f := range wanted {
		if warehouse.Column(fields, f.Name) == nil {
			fields = append(fields, f)
		}
	}
	return fields
}

func extended(like bigquery.Schema, columns []*schema.Column) (fields bigquery.Schema) {
	matched, shown, taken := match(like, columns), map[*schema.Column]bool{}, map[string]bool{}
	for _, f := range like {
		c := matched[f.Name]
		if shown[c], taken[strings.ToLower(f.Name)] = true, true; c != nil && (formOf(f) == entityForm || formOf(f) == dottedForm) {
			wider := *f
			wider.Schema = extended(f.Schema, c.Fields)
			f = &wider
		}
		fields = append(fields, f)
	}
	for i, name := range namesOf(columns) {
		if c := columns[i]; !shown[c] && !taken[strings.ToLower(name)] && c.Property != colKey {
			fields = append(fields, fieldOf(c, name))
		}
	}
	return fields
}

func fieldOf(c *schema.Column, name string) *bigquery.FieldSchema {
	f := &bigquery.FieldSchema{Name: name, Type: c.Type, Schema: extended(nil, c.Fields)}
	switch {
	case c.Form == schema.FormKey:
		f = keyField(name)
	case c.Type == bigquery.RecordFieldType && c.Form != schema.FormPoint:
		f.Schema = withFields(f.Schema, keyField(colKey))
	}
	f.Repeated = c.Repeated
	return f
}
