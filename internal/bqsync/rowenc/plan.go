// Package rowenc turns Datastore's EntityResult bytes into row bytes for
// BigQuery's Storage Write API, building no message, map or string on the way.
package rowenc

import (
	"fmt"
	"slices"

	"cloud.google.com/go/bigquery"
	"google.golang.org/protobuf/encoding/protowire"
	"google.golang.org/protobuf/types/descriptorpb"

	"github.com/kindsync/kindsync/internal/bqsync/schema"
	"github.com/kindsync/kindsync/internal/bqsync/wire"
)

// What a staging row's __op__ column says.
const (
	OpRow          = 0 // the entity's row
	OpDelete       = 1 // Datastore has no such entity
	OpNeedsColumns = 2 // the entity must be read again once the schema is extended
)

// Options adjust a Plan.
type Options struct {
	// Project and Database name the source, to tell keys that point elsewhere.
	Project, Database string
	// Final means that the schema will not be extended again. A value with no column then overflows, and no marker is staged.
	Final bool
	// Guarded lists the properties that must stay out of overflow, by their dotted paths.
	Guarded []string
}

// A Plan says how entities become rows of one schema. It never changes, so
// goroutines may share it.
type Plan struct {
	options Options
	rules   *schema.Rules
	staging bigquery.Schema
	top     *level
	levels  int
	ballots int // provisional columns
	system  systemTags
}

// systemTags has the protobuf tag of each system column.
type systemTags struct {
	key, order, namespace, parent, id, name, version, created, updated, timestamp, overflow, op uint64
}

// A level is the top of the row or the inside of a record.
type level struct {
	id      int
	columns []column
	slots   map[string]int32 // by property label: 1 + its index in columns
	vacant  map[string]bool
	open    bool // Extend can add columns to this level
}

// The slots of properties that have no column. slotVacant is for those in schema.Level.Vacant.
const (
	slotNone   = -1
	slotVacant = -2
)

type column struct {
	tag      uint64
	kind     wire.Kind // wire.Odd for JSON
	repeated bool
	numeric  bool // it is NUMERIC, so its integers are written as text
	// Extend would widen the column if it met a kind in widenFor, and make it REPEATED if it met an array of one in repeatFor.
	widenFor, repeatFor wire.Kinds
	// ballot numbers the provisional columns from 1, in the order of schema.Recount. It is 0 for the others.
	ballot    int
	fields    *level
	lat, long uint64 // a point's tags
}

// Compile returns the plan for rows of s.Staging(). Nil s and r are empty.
func Compile(s *schema.Schema, r *schema.Rules, o Options) (*Plan, error) {
	p := &Plan{options: o, rules: r, staging: s.Staging()}
	tag := func(name string) uint64 { return tagOf(p.staging, name) }
	p.system = systemTags{
		key: tag(schema.ColKey), order: tag(schema.ColOrder), namespace: tag(schema.ColNamespace),
		parent: tag(schema.ColParent), id: tag(schema.ColID), name: tag(schema.ColName),
		version: tag(schema.ColVersion), created: tag(schema.ColCreated),
		updated: tag(schema.ColUpdated), timestamp: tag(schema.ColTimestamp),
		overflow: tag(schema.ColOverflow), op: tag(schema.ColOp),
	}
	top := s.Top()
	var err error
	if p.top, err = p.compile(&top, len(p.staging)-1-len(top.Fields), !o.Final); err != nil {
		return nil, err
	}
	return p, nil
}

// compile plans a level whose first column comes after skip others.
func (p *Plan) compile(from *schema.Level, skip int, mutable bool) (*level, error) {
	l := &level{id: p.levels, open: mutable && !from.Closed, slots: make(map[string]int32), vacant: make(map[string]bool)}
	p.levels++
	for _, name := range from.Vacant {
		l.vacant[name] = true
	}
	for i, f := range from.Fields {
		c := column{tag: tagAt(skip+i, f.Type), kind: f.Kind(), repeated: f.Repeated, numeric: f.Form == schema.FormExact}
		if c.kind == wire.Odd && (f.Type != bigquery.JSONFieldType || f.Repeated) {
			return nil, fmt.Errorf("column %s: cannot write type %s", f.Name, f.Type)
		}
		if mutable {
			c.widenFor = f.WidensFor()
		}
		if mutable && f.Provisional {
			c.repeatFor = schema.Family(c.kind)
		}
		if f.Provisional && !p.options.Final {
			p.ballots++
			c.ballot = p.ballots
		}
		if f.Type == bigquery.RecordFieldType {
			var err error
			if c.fields, err = p.compile(&f.Level, 0, mutable && !f.Closed); err != nil {
				return nil, err
			}
		}
		if c.kind == wire.Point {
			lat, long := c.fields.slots[schema.PointLat], c.fields.slots[schema.PointLong]
			if lat == 0 || long == 0 {
				return nil, fmt.Errorf("column %s: a geo point needs %s and %s", f.Name, schema.PointLat, schema.PointLong)
			}
			c.lat, c.long = c.fields.columns[lat-1].tag, c.fields.columns[long-1].tag
		}
		l.columns = append(l.columns, c)
		l.slots[schema.Label(f.Property)] = int32(len(l.columns))
	}
	return l, nil
}

// slot returns 1 + the index of name's column, or slotNone or slotVacant.
func (l *level) slot(name *wire.Name) int32 {
	if name.Slot == 0 {
		name.Slot = l.find(name.Text)
	}
	return name.Slot
}

func (l *level) find(name []byte) int32 {
	if slot, ok := l.slots[string(name)]; ok {
		return slot
	}
	if l.vacant[string(name)] {
		return slotVacant
	}
	if len(name) > schema.MaxPlainLabel {
		if slot, ok := l.slots[schema.Label(string(name))]; ok {
			return slot
		}
	}
	return slotNone
}

// Descriptor describes the plan's rows to the Storage Write API.
func (p *Plan) Descriptor() *descriptorpb.DescriptorProto { return describe(p.staging) }

// tagAt returns the tag of the column at an index. Descriptors number fields
// the same way.
func tagAt(index int, typ bigquery.FieldType) uint64 {
	return protowire.EncodeTag(protowire.Number(index+1), protoTypes[typ].wire)
}

// tagOf returns 0 if there is no such column.
func tagOf(fields bigquery.Schema, name string) uint64 {
	index := slices.IndexFunc(fields, func(f *bigquery.FieldSchema) bool { return f.Name == name })
	if index < 0 {
		return 0
	}
	return tagAt(index, fields[index].Type)
}
