package exportshape

import (
	"fmt"
	"strings"

	"cloud.google.com/go/bigquery"

	"github.com/kindsync/kindsync/internal/bqsync/schema"
	"github.com/kindsync/kindsync/internal/bqsync/sqltext"
)

// member selects whichever of the names a JSON object has.
func member(object string, names ...string) string {
	if len(names) > 1 {
		return fmt.Sprintf("IFNULL(%s, %s)", member(object, names[0]), member(object, names[1:]...))
	}
	return object + "[" + sqltext.Literal(names[0]) + "]"
}

// fromText converts a scalar's text, which is the same in overflow and in a JSON column, to a type.
func fromText(text string, to bigquery.FieldType) string {
	switch to {
	case bigquery.StringFieldType:
		return text
	case bigquery.BytesFieldType:
		return "SAFE.FROM_BASE64(" + text + ")"
	case bigquery.IntegerFieldType, bigquery.FloatFieldType, bigquery.BooleanFieldType, bigquery.TimestampFieldType:
		return fmt.Sprintf("SAFE_CAST(%s AS %s)", text, sqltext.ElementType(&bigquery.FieldSchema{Type: to}))
	}
	return ""
}

// A rest is a value in overflow, which has the JSON form of Datastore's REST API.
type rest struct {
	*builder
	expression string
	// A field of this value may also be stored as a dotted name. properties is the SQL for the object that would
	// hold it, and prefix starts its name. Both are empty for an array's element or a whole property.
	properties, prefix string
}

func (b *builder) inOverflow(property string) rest {
	return rest{builder: b, expression: member(overflow, property)}
}

// within returns the value for a field, among properties whose names have the prefix.
func (r rest) within(properties, prefix string, f *bigquery.FieldSchema) rest {
	names := spellings(f.Name)
	for i := range names {
		names[i] = prefix + names[i]
	}
	return rest{r.builder, member(properties, names...), properties, prefix + propertyName(f.Name) + "."}
}

var restMembers = map[bigquery.FieldType][]string{
	bigquery.StringFieldType:    {"stringValue"},
	bigquery.IntegerFieldType:   {"integerValue"},
	bigquery.FloatFieldType:     {"doubleValue", "integerValue"},
	bigquery.BooleanFieldType:   {"booleanValue"},
	bigquery.TimestampFieldType: {"timestampValue"},
	bigquery.BytesFieldType:     {"blobValue"},
}

func (r rest) scalar(to bigquery.FieldType, _ bool) string {
	switch names := restMembers[to]; len(names) {
	case 0:
		return ""
	case 1:
		return fromText(fmt.Sprintf("JSON_VALUE(%s.%s)", r.expression, names[0]), to)
	default:
		return fromText(fmt.Sprintf("JSON_VALUE(IFNULL(%s.%s, %[1]s.%[3]s))", r.expression, names[0], names[1]), to)
	}
}

func (r rest) longText() string {
	const textMeaning = "15"
	return fmt.Sprintf("IF(JSON_VALUE(%s.meaning) = '%s', %s, NULL)", r.expression, textMeaning, r.scalar(bigquery.StringFieldType, true))
}

func (r rest) key(f *bigquery.FieldSchema) string {
	return r.keyOfREST(r.expression + ".keyValue").record(f)
}

func (r rest) isRecord(f *bigquery.FieldSchema) string {
	switch form := formOf(f); {
	case form == pointForm:
		return r.expression + ".geoPointValue IS NOT NULL"
	case form == dottedForm && r.properties != "":
		return "COALESCE(" + strings.Join(append(r.dotted(f), r.expression+".entityValue"), ", ") + ") IS NOT NULL"
	}
	return r.expression + ".entityValue IS NOT NULL"
}

// dotted returns the SQL for each property with a dotted name that belongs to a record.
func (r rest) dotted(f *bigquery.FieldSchema) (places []string) {
	for _, sub := range f.Schema {
		inside := r.within(r.properties, r.prefix, sub)
		if formOf(sub) == dottedForm {
			places = append(places, inside.dotted(sub)...)
		} else {
			places = append(places, inside.expression)
		}
	}
	return places
}

func (r rest) members(_ bigquery.Schema, of form) func(*bigquery.FieldSchema) value {
	return func(f *bigquery.FieldSchema) value {
		switch {
		case of == pointForm && f.Name == schema.PointLat:
			return plain{r.builder, r.expression + ".geoPointValue.latitude"}
		case of == pointForm:
			return plain{r.builder, r.expression + ".geoPointValue.longitude"}
		case f.Name == colKey:
			return ownKey{json: r.expression + ".entityValue.key", builder: r.builder}
		}
		embedded := r.within(r.expression+".entityValue.properties", "", f)
		if of != dottedForm || r.properties == "" {
			return embedded
		}
		// A record without a key may stand for an embedded entity too.
		either := r.within(r.properties, r.prefix, f)
		either.expression = fmt.Sprintf("IFNULL(%s, %s)", either.expression, embedded.expression)
		return either
	}
}

func (r rest) elements() spread {
	array := fmt.Sprintf("IFNULL(JSON_QUERY_ARRAY(%s.arrayValue.values), [%[1]s])", r.expression)
	return r.spreadOver(array, func(alias string) value { return rest{builder: r.builder, expression: alias} })
}

// An ownKey is the key of an embedded entity in overflow.
type ownKey struct {
	absent
	builder *builder
	json    string
}

func (k ownKey) key(f *bigquery.FieldSchema) string { return k.builder.keyOfREST(k.json).record(f) }

// A plain value is in a JSON column, where a timestamp, a blob and a key are all strings.
type plain struct {
	*builder
	expression string
}

func (p plain) as(f *bigquery.FieldSchema) string {
	if f.Type != bigquery.JSONFieldType || f.Repeated {
		return ""
	}
	return p.expression
}

func (p plain) scalar(to bigquery.FieldType, strict bool) string {
	text := "JSON_VALUE(" + p.expression + ")"
	switch isContainer := fmt.Sprintf("JSON_TYPE(%s) IN ('object', 'array')", p.expression); {
	case strict && (to == bigquery.IntegerFieldType || to == bigquery.FloatFieldType):
		return fmt.Sprintf("IF(JSON_TYPE(%s) = 'number' OR %s IN ('NaN', 'Infinity', '-Infinity'), %s, NULL)", p.expression, text, fromText(text, to))
	case strict && to == bigquery.BooleanFieldType:
		return fmt.Sprintf("IF(JSON_TYPE(%s) = 'boolean', %s, NULL)", p.expression, fromText(text, to))
	case strict && to == bigquery.TimestampFieldType:
		return fmt.Sprintf("IF(%s LIKE '%%T%%Z', %s, NULL)", text, fromText(text, to))
	// These two are for the text that the json setting has parsed.
	case !strict && to == bigquery.StringFieldType:
		return fmt.Sprintf("IF(%s, TO_JSON_STRING(%s), %s)", isContainer, p.expression, text)
	case !strict && to == bigquery.BytesFieldType:
		return fmt.Sprintf("IF(%s, CAST(TO_JSON_STRING(%s) AS BYTES), %s)", isContainer, p.expression, fromText(text, to))
	}
	return fromText(text, to)
}

func (p plain) longText() string { return ifLong(p.scalar(bigquery.StringFieldType, true)) }

func (p plain) key(f *bigquery.FieldSchema) string {
	k := p.keyOfText("JSON_VALUE(" + p.expression + ")")
	k.isSet = fmt.Sprintf(`JSON_VALUE(%s) LIKE '["%%]'`, p.expression)
	return k.record(f)
}

func (p plain) isRecord(f *bigquery.FieldSchema) string {
	switch formOf(f) {
	case pointForm:
		return member(p.expression, schema.PointLat) + " IS NOT NULL"
	case dottedForm:
		return fmt.Sprintf("JSON_TYPE(%s) IN ('object', 'array')", p.expression)
	}
	return fmt.Sprintf("JSON_TYPE(%s) = 'object'", p.expression)
}

func (p plain) members(bigquery.Schema, form) func(*bigquery.FieldSchema) value {
	return func(f *bigquery.FieldSchema) value {
		return plain{p.builder, member(p.expression, spellings(f.Name)...)}
	}
}

func (p plain) elements() spread {
	array := fmt.Sprintf("IFNULL(JSON_QUERY_ARRAY(%s), [%[1]s])", p.expression)
	return p.spreadOver(array, func(alias string) value { return plain{p.builder, alias} })
}
