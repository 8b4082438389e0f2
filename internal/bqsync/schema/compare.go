package schema

import (
	"slices"
	"strings"

	"cloud.google.com/go/bigquery"

	"github.com/kindsync/kindsync/internal/bqsync/wire"
)

// Changes are the differences between two schemas.
type Changes struct {
	// Retyped has the dotted path of each column that is gone, holds another
	// property, or changed in any way but by widening or by starting to repeat.
	Retyped []string
	// Convertible means that a row written under the old schema becomes the row
	// that the new one gives, by matching columns by name, filling new ones with
	// NULL or [], casting to FLOAT and wrapping lone values in arrays.
	//
	// Convertible can be false when nothing is Retyped, for example when an empty embedded entity
	// that was in overflow gets a column. The old rows have still lost nothing.
	Convertible bool
}

// Compare returns what changed from old to extended. Either may be nil.
func Compare(old, extended *Schema) Changes {
	changes := Changes{Convertible: true}
	changes.compare(old.Top(), extended.Top(), nil)
	return changes
}

func (ch *Changes) compare(old, extended Level, parent []string) {
	before, after := byName(old.Fields), byName(extended.Fields)
	for _, c := range old.Fields {
		if after[foldCase(c.Name)] == nil {
			ch.retype(slices.Concat(parent, []string{c.Name}))
		}
	}
	for _, c := range extended.Fields {
		path := slices.Concat(parent, []string{c.Name})
		was := before[foldCase(c.Name)]
		if was == nil {
			holdsEntities := c.Kind() == wire.Entity || c.Type == bigquery.JSONFieldType
			if old.Closed || holdsEntities && slices.Contains(old.Vacant, c.Property) {
				ch.Convertible = false
			}
			continue
		}
		widened := Widens(was.Type, c.Type)
		if was.Name != c.Name || Label(was.Property) != Label(c.Property) || was.Repeated && !c.Repeated || was.Kind() != c.Kind() && !widened {
			ch.retype(path)
			continue
		}
		ch.compare(was.Level, c.Level, path)
	}
}

func (ch *Changes) retype(path []string) {
	ch.Retyped = append(ch.Retyped, strings.Join(path, "."))
	ch.Convertible = false
}
