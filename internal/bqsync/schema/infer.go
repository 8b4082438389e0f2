package schema

import (
	"cloud.google.com/go/bigquery"

	"github.com/kindsync/kindsync/internal/bqsync/wire"
)

// The map rule decides when an embedded entity is used as a map, and so gets a JSON column. It is a map if it has more than
// MaxRecordFields names. It is also one if it has more than mapNames names, and the average entity has fewer than one in
// mapSparseness of them. An entity with no published column is a map too if one of its names is data, such as an email address.
const (
	MaxRecordFields = 1000
	mapNames        = 64
	mapSparseness   = 10
)

// isMap applies the map rule to n. names is the number of names in all, including those that already have columns.
func (n *node) isMap(names int) bool {
	return n.crowded || names > MaxRecordFields ||
		names > mapNames && n.members*mapSparseness < uint64(names)*uint64(n.votes[wire.Entity])
}

// kind returns the kind of column that suits n best: that of most values, and
// on a tie the first. It returns wire.Null if n gives nothing to make a column of.
func (n *node) kind(depth int) wire.Kind {
	kinds := n.seen()
	if kinds == 0 {
		kinds = n.hinted
	}
	if kinds.Has(wire.Entity) && !n.hasFields(depth) {
		kinds &^= 1 << wire.Entity
	}
	best := wire.Null
	for kind := range wire.Array {
		if kinds.Has(kind) && (best == wire.Null || n.count(Family(kind)) > n.count(Family(best))) {
			best = kind
		}
	}
	switch {
	case best == wire.Integer && kinds.Has(wire.Double):
		return wire.Double
	case best == wire.String && n.votes[wire.KeyValue] > n.votes[wire.String]:
		return wire.KeyValue
	}
	return best
}

// hasFields reports whether the entities at n hold anything to make a column of.
func (n *node) hasFields(depth int) bool {
	if depth >= MaxDepth || n.keyed || n.isMap(len(n.children)) {
		return true
	}
	for _, child := range n.children {
		if child.kind(depth+1) != wire.Null {
			return true
		}
	}
	return false
}

// newColumn returns an unnamed column for a kind. The column is JSON if the kind
// is wire.Null, or if a RECORD would be nested too deep.
func newColumn(property string, kind wire.Kind, depth int) *Column {
	c := &Column{Property: property, Type: bigquery.JSONFieldType, Provisional: true}
	if kind == wire.Null || depth >= MaxDepth && kindTypes[kind].typ == bigquery.RecordFieldType {
		return c
	}
	c.Type, c.Form = kindTypes[kind].typ, kindTypes[kind].form
	return c
}

// reshape makes c REPEATED or widens it, if c allows that and the values at n need it. unzipped means
// that no column above c can repeat, so that parallel arrays reach c as arrays.
func (c *Column) reshape(n *node, unzipped bool) {
	kind := c.Kind()
	if kind == wire.Odd {
		return
	}
	if c.Provisional && n.arrays(unzipped)&Family(kind) != 0 {
		c.Repeated = true
	}
	met := n.lone
	if c.Repeated {
		met |= n.listed
	}
	for wider := range wire.Array {
		if (met & c.WidensFor()).Has(wider) {
			c.Type = kindTypes[wider].typ
		}
	}
}

// arrays returns the kinds that reach n's column in arrays.
func (n *node) arrays(unzipped bool) wire.Kinds {
	if unzipped {
		return n.listed | n.spread
	}
	return n.listed
}

// collapse makes c a JSON column, which holds any shape.
func (c *Column) collapse(form Form) {
	*c = Column{Name: c.Name, Property: c.Property, Type: bigquery.JSONFieldType, Form: form, Provisional: true, Policies: c.anyPolicies()}
}

// hash makes c a column for hashes.
func (c *Column) hash() {
	*c = Column{
		Name: c.Name, Property: c.Property, Type: bigquery.StringFieldType, Form: FormHashed, Repeated: c.Repeated,
		Provisional: c.Provisional || c.Type != bigquery.StringFieldType, Policies: c.anyPolicies(),
	}
}
