package schema

import (
	"cmp"
	"maps"
	"slices"

	"cloud.google.com/go/bigquery"

	"github.com/kindsync/kindsync/internal/bqsync/content"
	"github.com/kindsync/kindsync/internal/bqsync/wire"
)

// Limits on a schema. Data past them goes to JSON or overflow.
const (
	// MaxDepth is the longest path of columns. What would be a RECORD there is JSON.
	MaxDepth = 15
	// MaxColumns counts nested columns too. It leaves room under BigQuery's
	// 10,000 for system columns and for a user's own.
	MaxColumns = 9_900
	// maxSQLBytes keeps a statement that names every column under BigQuery's 1 MB,
	// with room for the conversions of a run that changes them all.
	maxSQLBytes = 550_000
	// maxVacantBytes bounds the Vacant lists. Once they are full, a property that would be vacant gets a JSON column.
	maxVacantBytes = 20_000
)

// Extend returns base with columns for what p has met, and with the json and hash
// rules applied. It changes none of its arguments, any of which may be nil.
func Extend(base *Schema, p *Profile, r *Rules) *Schema {
	s := &Schema{base.Top().clone()}
	applyRules(&s.Level, "", r)

	x := extender{rules: r, room: cost{MaxColumns - len(s.Foreign), maxSQLBytes}, vacantRoom: maxVacantBytes}
	x.room.sql -= foreignSQL(&s.Level, "")
	s.walk("", func(c *Column, path string) {
		if !c.Provisional {
			x.room = x.room.minus(costOf(c.Name, path))
		}
		x.room = x.room.minus(cost{len(c.Foreign), foreignSQL(&c.Level, path)})
	})

	// Levels are filled breadth first, so that if room runs out, the deep records are the ones that
	// become JSON. Provisional columns compete for room again in each call.
	x.queue = []place{{level: &s.Level, seen: p.trimmed(), depth: 1}}
	for len(x.queue) > 0 {
		next := x.queue[0]
		x.queue = x.queue[1:]
		x.fill(next)
	}
	s.protectOverflow()
	return s
}

// applyRules resets each column that the json or hash setting has started or stopped matching.
func applyRules(l *Level, parent string, r *Rules) {
	var kept []*Column
	for _, c := range l.Fields {
		path := join(parent, c.Property)
		ruled := r.MakesJSON(c.Property, path)
		hashed := !ruled && c.isScalar() && r.Hashes(path)
		becomesJSON := ruled && c.Type != bigquery.JSONFieldType
		if !ruled && c.Kind() == wire.Entity {
			applyRules(&c.Level, path, r)
		}
		gone := !ruled && (c.Form == FormRuled || c.Form == FormHashed && !hashed || c.Kind() == wire.Entity && len(c.Fields) == 0)
		if (becomesJSON || gone || hashed && c.Type != bigquery.StringFieldType) && !c.Provisional {
			was := *c
			l.Former = append(slices.DeleteFunc(l.Former, func(f *Column) bool { return f.Name == c.Name }), &was)
		}
		if becomesJSON {
			c.collapse(FormRuled)
		} else if hashed {
			c.hash()
		}
		if gone {
			l.Closed = false
		} else {
			kept = append(kept, c)
		}
	}
	l.Fields = kept
}

// isScalar reports whether c's values have no members. A geo point counts as one value.
func (c *Column) isScalar() bool { return c.Kind() != wire.Entity && c.Kind() != wire.Odd }

// A cost is a share of the limits on columns and on SQL text.
type cost struct{ columns, sql int }

func costOf(name, path string) cost {
	if name == path {
		return cost{1, 8 * (len(name) + 6)}
	}
	return cost{1, 2 * (len(path) + len(name) + 40)}
}

func foreignSQL(l *Level, parent string) (size int) {
	for _, name := range l.Foreign {
		size += costOf(name, join(parent, name)).sql
	}
	return size
}

func (c cost) minus(d cost) cost { return cost{c.columns - d.columns, c.sql - d.sql} }

type extender struct {
	rules      *Rules
	room       cost
	vacantRoom int
	queue      []place
}

// A place is a level that is waiting in the queue to be given its columns.
type place struct {
	level        *Level
	record       *Column // nil at the top
	seen         *node
	depth        int    // of the level's columns
	propertyPath string // of the record
	columnPath   string
	unzipped     bool
}

// nothing stands for a path that the profile has not met.
var nothing = new(node)

func (x *extender) fill(at place) {
	l := at.level
	if at.record != nil && l.Closed {
		at.seen = nothing
	}
	seen := make(map[string]*node, len(at.seen.children))
	for name, n := range at.seen.children {
		seen[Label(name)] = n
	}
	seenAt := func(c *Column) *node { return cmp.Or(seen[Label(c.Property)], nothing) }

	unknown := at.unknownNames()
	if at.record != nil && at.isMap(len(unknown)) {
		if at.record.Provisional {
			at.record.collapse("")
			return
		}
		l.Closed, seen = true, nil
	}
	fields := slices.Clone(l.Fields)
	if !l.Closed {
		fields = append(fields, x.newColumns(at, unknown)...)
	}
	if !x.admit(at, fields, seenAt) {
		at.record.collapse("")
		return
	}
	l.Closed = l.Closed || at.seen.crowded

	for _, c := range l.Fields {
		n := seenAt(c)
		c.reshape(n, at.unzipped)
		if c.Type != bigquery.RecordFieldType {
			continue
		}
		inside := place{
			level: &c.Level, record: c, seen: n, depth: at.depth + 1,
			propertyPath: join(at.propertyPath, c.Property), columnPath: join(at.columnPath, c.Name),
			unzipped: !c.Repeated && n.arrays(at.unzipped).Has(wire.Entity),
		}
		if c.Form == FormPoint {
			inside.seen = nothing
		}
		x.queue = append(x.queue, inside)
	}
}

// unknownNames returns, in order, the names met here that have no column.
func (at place) unknownNames() []string {
	known := byLabel(at.level.Fields)
	return slices.DeleteFunc(slices.Sorted(maps.Keys(at.seen.children)), func(name string) bool {
		return known[Label(name)] != nil
	})
}

// isMap applies the map rule to a record in which the profile has unknown names that have no column. A
// profile may hold only the entities that did not fit, where the existing fields can look rarer than
// they are. A published record is therefore judged by its new names alone.
func (at place) isMap(unknown int) bool {
	names := unknown + len(at.level.Fields)
	switch {
	case at.seen.keyed && (at.record.Provisional || unknown > 0 && !at.level.hasDataNames()):
		return true
	case unknown == 0:
		return at.seen.crowded
	case at.record.Provisional || names > MaxRecordFields:
		return at.seen.isMap(names)
	}
	return at.seen.isMap(unknown)
}

// hasDataNames reports whether a record already has columns for names that are data, as one that an
// earlier release published can. Such a record keeps getting columns for new names.
func (l *Level) hasDataNames() bool {
	return slices.ContainsFunc(l.Fields, func(c *Column) bool { return content.IsData([]byte(c.Property)) || c.hasDataNames() })
}

// newColumns returns nameless columns for names, and lists those that cannot
// have one yet as vacant.
func (x *extender) newColumns(at place, names []string) (columns []*Column) {
	l := at.level
	vacant := make(map[string]bool)
	for _, name := range l.Vacant {
		vacant[name] = true
		x.vacantRoom -= len(name)
	}
	former, earlier := byLabel(l.Former), byLabel(l.Earlier)
	for _, name := range names {
		kind := at.seen.children[name].kind(at.depth)
		c := newColumn(name, kind, at.depth)
		switch path := join(at.propertyPath, name); {
		case x.rules.MakesJSON(name, path):
			c.collapse(FormRuled)
		case c.isScalar() && x.rules.Hashes(path):
			c.hash()
		case kind == wire.Integer && at.seen.children[name].exact:
			c.Type, c.Form = bigquery.NumericFieldType, FormExact
		case kind == wire.Null && vacant[name]:
			continue
		case kind == wire.Null && len(name) <= x.vacantRoom:
			vacant[name] = true
			x.vacantRoom -= len(name)
			continue
		}
		if was := former[Label(name)]; was != nil && c.Type == bigquery.RecordFieldType {
			c.Level = was.clone().forgotten()
		}
		if was := earlier[Label(name)]; was != nil && c.Type == bigquery.RecordFieldType {
			c.Earlier = slices.Concat(was.Earlier, was.Fields)
		}
		if c.inherit(cmp.Or(former[Label(name)], earlier[Label(name)])); c.Policies == nil {
			c.Policies = l.Namesakes[foldCase(legalName(name))]
		}
		if c.Policies == nil && at.record != nil {
			c.Policies = at.record.Policies
		}
		if c.Form == FormPoint {
			c.Fields = []*Column{newColumn(PointLat, wire.Double, 0), newColumn(PointLong, wire.Double, 0)}
		}
		delete(vacant, name)
		columns = append(columns, c)
	}
	l.Vacant = slices.Sorted(maps.Keys(vacant))
	return columns
}

// admit names the fields and makes them the level's columns, as far as there is room. Existing columns come first, and then the new
// ones with the most values. If they do not all fit in a record that can still become JSON, it admits none and returns false.
func (x *extender) admit(at place, fields []*Column, seenAt func(*Column) *node) bool {
	l := at.level
	nameColumns(l, fields, at.record == nil)
	ranked := slices.Clone(fields)
	slices.SortStableFunc(ranked[len(l.Fields):], func(a, b *Column) int {
		return cmp.Compare(seenAt(b).count(wire.Typed), seenAt(a).count(wire.Typed))
	})
	room, refused := x.room, make(map[*Column]bool)
	for _, c := range ranked {
		if !c.Provisional {
			continue
		}
		if left := room.minus(costOf(c.Name, join(at.columnPath, c.Name))); left.columns >= 0 && left.sql >= 0 {
			room = left
		} else {
			refused[c] = true
		}
	}
	if len(refused) > 0 {
		if at.record != nil && at.record.Provisional {
			return false
		}
		fields = slices.DeleteFunc(fields, func(c *Column) bool { return refused[c] })
		nameColumns(l, fields, at.record == nil) // a refused column frees its name for one that collided with it
		l.Closed = true
	}
	x.room, l.Fields = room, fields
	return true
}
