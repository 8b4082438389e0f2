package bqload

import (
	"slices"
	"strings"

	"cloud.google.com/go/bigquery"
)

const providedField = "provided"

// A shape is the union of the properties of all the records at one place in the schema.
type shape struct {
	columns map[string]*column // by property name
	keyed   bool               // some were entities, and not just dotted names
}

type column struct {
	repeated bool
	types    []valueType // in order
	entity   shape
}

func (s *shape) observe(r *record) {
	if s.columns == nil {
		s.columns = map[string]*column{}
	}
	s.keyed = s.keyed || r.isEntity
	for name, p := range r.properties {
		c := s.columns[name]
		if c == nil {
			c = new(column)
			s.columns[name] = c
		}
		c.repeated = c.repeated || p.isArray
		for _, v := range p.values {
			if i, found := slices.BinarySearch(c.types, v.typ); !found {
				c.types = slices.Insert(c.types, i, v.typ)
			}
			if v.record != nil {
				c.entity.observe(v.record)
			}
		}
	}
}

func (s *shape) schema() (schema bigquery.Schema) {
	for name, c := range s.columns {
		schema = append(schema, c.field(columnName(name)))
	}
	slices.SortFunc(schema, func(a, b *bigquery.FieldSchema) int { return strings.Compare(a.Name, b.Name) })
	if s.keyed {
		schema = append(schema, &bigquery.FieldSchema{Name: keyColumn, Type: bigquery.RecordFieldType, Schema: keySchema()})
	}
	return schema
}

func (c *column) field(name string) (field *bigquery.FieldSchema) {
	switch len(c.types) {
	case 0:
		field = c.fieldOf(name, stringType)
	case 1:
		field = c.fieldOf(name, c.types[0])
	default:
		field = &bigquery.FieldSchema{Name: name, Type: bigquery.RecordFieldType}
		for _, typ := range c.types {
			field.Schema = append(field.Schema, c.fieldOf(typ.String(), typ))
		}
		field.Schema = append(field.Schema, c.fieldOf(providedField, stringType))
	}
	field.Repeated = c.repeated
	return field
}

func (c *column) fieldOf(name string, typ valueType) *bigquery.FieldSchema {
	field := &bigquery.FieldSchema{Name: name, Type: valueTypes[typ].column}
	switch typ {
	case keyType:
		field.Schema = keySchema()
	case geoPointType:
		field.Schema = bigquery.Schema{{Name: "lat", Type: bigquery.FloatFieldType}, {Name: "long", Type: bigquery.FloatFieldType}}
	case entityType:
		field.Schema = c.entity.schema()
	}
	return field
}

func (s *shape) row(r *record) Row {
	row := Row{}
	for name, c := range s.columns {
		cells := []bigquery.Value{}
		if p := r.properties[name]; p != nil {
			for _, v := range p.values {
				cells = append(cells, c.cell(v))
			}
		}
		switch name := columnName(name); {
		case c.repeated:
			row[name] = cells
		case len(cells) == 0:
			row[name] = nil
		default:
			row[name] = cells[0]
		}
	}
	if s.keyed {
		row[keyColumn] = r.key
	}
	return row
}

func (c *column) cell(v value) bigquery.Value {
	cell := v.cell
	if v.record != nil {
		cell = c.entity.row(v.record)
	}
	if len(c.types) == 1 {
		return cell
	}
	union := Row{providedField: v.typ.String()}
	for _, typ := range c.types {
		union[typ.String()] = nil
	}
	union[v.typ.String()] = cell
	return union
}
