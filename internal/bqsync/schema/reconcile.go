package schema

import (
	"fmt"
	"slices"

	"cloud.google.com/go/bigquery"

	"github.com/kindsync/kindsync/internal/bqsync/wire"
	"github.com/kindsync/kindsync/internal/problem"
)

// Reconcile returns the published schema as the real table has it. Types and
// order come from actual. Which property a column holds comes from stored,
// which may be nil, or else from the column's description; other columns are
// foreign. Its error is a *problem.Error.
func Reconcile(stored *Schema, actual bigquery.Schema) (*Schema, error) {
	var rest bigquery.Schema
	system := map[string]Policies{}
	for _, f := range actual {
		want := systemColumn(foldCase(f.Name))
		switch {
		case want == nil:
			rest = append(rest, f)
		case f.Type != want.Type || f.Repeated || f.Required:
			return nil, problem.New(problem.Conflict,
				fmt.Sprintf("the table's column %s must be a NULLABLE %s", f.Name, want.Type),
				"Drop the table so that the next run rebuilds it, or pass table= with an unused name.")
		case PoliciesOf(f) != nil:
			system[want.Name] = PoliciesOf(f)
		}
	}
	s := &Schema{reconcile(stored.Top(), rest, 1)}
	if len(system) > 0 {
		s.System = system
	}
	s.protectOverflow()
	return s, nil
}

func reconcile(stored Level, actual bigquery.Schema, depth int) Level {
	known := byName(stored.Fields)
	// Stored columns claim their properties first, because a user can copy a description to another column.
	columns, claimed := make([]*Column, len(actual)), make(map[string]bool)
	kept := 0
	for _, fromStored := range []bool{true, false} {
		for i, f := range actual {
			was := known[foldCase(f.Name)]
			if (was != nil) != fromStored || depth == 1 && reserved(foldCase(f.Name)) {
				continue
			}
			if c := adopt(was, f, depth); c != nil && !claimed[Label(c.Property)] {
				columns[i], claimed[Label(c.Property)] = c, true
				if fromStored {
					kept++
				}
			}
		}
	}
	// A level that was closed has room again if one of its columns has been dropped.
	l := Level{Closed: stored.Closed && kept == len(stored.Fields)}
	for i, c := range columns {
		if c != nil {
			l.Fields = append(l.Fields, c)
		} else {
			l.addForeign(actual[i])
		}
	}
	l.Earlier = Level{Fields: l.Fields, Earlier: stored.Earlier, Former: stored.Fields}.protectedAndGone()
	for _, name := range stored.Vacant {
		if !claimed[Label(name)] {
			l.Vacant = append(l.Vacant, name)
		}
	}
	return l
}

func (l *Level) addForeign(f *bigquery.FieldSchema) {
	l.Foreign = append(l.Foreign, f.Name)
	if policies := PoliciesOf(f); policies != nil {
		if l.Namesakes == nil {
			l.Namesakes = map[string]Policies{}
		}
		l.Namesakes[foldCase(f.Name)] = policies
	}
}

// adopt returns the Column for a field of the real table, or nil if the field holds no known property or cannot be written to.
func adopt(was *Column, f *bigquery.FieldSchema, depth int) *Column {
	property, form, _, described := parseDescription(f.Description)
	var inside Level
	switch {
	case was != nil && was.Type == f.Type:
		property, form, inside = was.Property, was.Form, was.Level
	case was != nil:
		property = was.Property
	case !described:
		return nil
	}
	c := &Column{Name: f.Name, Property: property, Type: f.Type, Form: form, Repeated: f.Repeated, Policies: PoliciesOf(f)}
	usable := c.Kind() != wire.Odd
	switch f.Type {
	case bigquery.JSONFieldType:
		usable = !f.Repeated && (form == "" || form == FormRuled)
	case bigquery.RecordFieldType:
		c.Level = reconcile(inside, f.Schema, depth+1)
		if was != nil && !slices.ContainsFunc(c.Fields, func(inner *Column) bool { return !slices.Equal(inner.anyPolicies(), was.Policies) }) {
			c.Policies = was.Policies
		}
		usable = usable && depth < MaxDepth && len(c.Fields) > 0 && (form != FormPoint || isPoint(c.Fields))
	}
	if !usable || f.Required {
		return nil
	}
	return c
}

func isPoint(fields []*Column) bool {
	has := func(property string) bool {
		return slices.ContainsFunc(fields, func(c *Column) bool {
			return c.Property == property && c.Kind() == wire.Double && !c.Repeated
		})
	}
	return len(fields) == 2 && has(PointLat) && has(PointLong)
}

// Onto returns what a table whose schema is actual must become to hold s. It
// keeps actual's order, descriptions, policy tags and foreign columns, applies
// s's types, puts new columns at the end of their level, and drops the Former
// columns that were not inferred again.
func (s *Schema) Onto(actual bigquery.Schema) bigquery.Schema {
	table := slices.Clone(actual)
	for _, f := range s.system() {
		if at := slices.IndexFunc(actual, func(a *bigquery.FieldSchema) bool { return foldCase(a.Name) == f.Name }); at < 0 {
			table = append(table, f)
		} else if PoliciesOf(actual[at]) == nil {
			table[at] = new(*actual[at])
			table[at].PolicyTags = f.PolicyTags
		}
	}
	return s.Top().onto(table)
}

func (l Level) onto(actual bigquery.Schema) (fields bigquery.Schema) {
	pending, former := byName(l.Fields), byName(l.Former)
	for _, f := range actual {
		name := foldCase(f.Name)
		next := *f
		if c := pending[name]; c != nil {
			next = c.ontoField(f)
			delete(pending, name)
		} else if was := former[name]; was != nil {
			// A record that Kindsync does not need any more stays if a user has added fields to it.
			if next.Schema = was.forgotten().onto(f.Schema); len(next.Schema) == 0 {
				continue
			}
		}
		fields = append(fields, &next)
	}
	for _, c := range l.Fields {
		if pending[foldCase(c.Name)] != nil {
			fields = append(fields, c.field())
		}
	}
	return fields
}

func (c *Column) ontoField(f *bigquery.FieldSchema) bigquery.FieldSchema {
	const maxDescription = 1024
	next := *f
	if f.Type != c.Type {
		// Settings such as a collation belong to the old type.
		next = *c.field()
		next.Name, next.Description = f.Name, f.Description
	} else if c.Type == bigquery.RecordFieldType {
		next.Schema = c.onto(f.Schema)
	}
	next.Repeated = c.Repeated
	if _, form, rest, ours := parseDescription(f.Description); ours && form != c.Form {
		next.Description = firstRunes(c.description()+rest, maxDescription)
	}
	return next
}
