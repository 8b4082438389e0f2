package schema

import (
	"slices"

	"cloud.google.com/go/bigquery"
)

// Recreated returns the base from which Extend infers the columns of a table
// that was dropped. Where properties compete for one name, the one that had it gets it again.
func (s *Schema) Recreated() *Schema {
	top := s.Top().clone()
	return &Schema{Level{Earlier: slices.Concat(top.Earlier, top.Fields), System: top.System}}
}

// AgreeingWith returns s without the columns whose descriptions in actual name
// another property. It is for a table that has replaced the one that s describes.
func (s *Schema) AgreeingWith(actual bigquery.Schema) *Schema {
	return &Schema{s.Top().clone().agreeingWith(actual)}
}

func (l Level) agreeingWith(actual bigquery.Schema) Level {
	known := byName(l.Fields)
	contradicted := map[*Column]bool{}
	for _, f := range actual {
		c := known[foldCase(f.Name)]
		if c == nil {
			continue
		}
		property, _, _, described := parseDescription(f.Description)
		contradicted[c], c.Level = described && property != Label(c.Property), c.agreeingWith(f.Schema)
	}
	l.Fields = slices.DeleteFunc(l.Fields, func(c *Column) bool { return contradicted[c] })
	return l
}
