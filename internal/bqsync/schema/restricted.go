package schema

import "cloud.google.com/go/bigquery"

// A Place is a column, by its dotted path of column names and of property names.
type Place struct{ Column, Property string }

// Restricted says where a table could hold what the exclude rules match.
type Restricted struct {
	Columns []string // dotted paths of the columns of excluded properties
	JSON    []Place  // the other JSON columns, whose values have to be looked into
	Foreign []string // columns that are not known to hold a property, but whose names match
}

// Restricted returns the places in s that matter to r.
func (s *Schema) Restricted(r *Rules) (found Restricted) {
	var visit func(l Level, at Place)
	visit = func(l Level, at Place) {
		for _, c := range l.Fields {
			inside := Place{join(at.Column, c.Name), join(at.Property, c.Property)}
			switch {
			case r.ExcludesMember(at.Property, c.Property):
				found.Columns = append(found.Columns, inside.Column)
			case c.Type == bigquery.JSONFieldType:
				found.JSON = append(found.JSON, inside)
			case c.Form != FormPoint:
				visit(c.Level, inside)
			}
		}
		for _, name := range l.Foreign {
			if !reserved(foldCase(name)) && r.ExcludesMember(at.Property, name) {
				found.Foreign = append(found.Foreign, join(at.Column, name))
			}
		}
	}
	if r.HasExclude() {
		visit(s.Top(), Place{})
	}
	return found
}
