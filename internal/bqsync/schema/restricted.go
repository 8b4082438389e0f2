package schema

import (
	"slices"
	"strings"

	"cloud.google.com/go/bigquery"
)

// A Place is a column whose values have to be inspected for restricted members.
type Place struct {
	Column     string   // the dotted path of column names
	Properties []string // the name of each property on the way
	// Screened means that a value can hold something restricted only if package content recognizes its format.
	Screened bool
}

// Restricted says where a table could hold what some rules restrict. Its strings are dotted paths of column names.
type Restricted struct {
	Columns []string // none of their values may stay
	Hashed  []string // only their hashes may stay
	Places  []Place
	Foreign []string // columns that a user added, whose names match exclude or hash
}

// Inspecting returns the rules for rows in which the given hash patterns have been applied already.
func (r *Rules) Inspecting(hashed []string) (_ *Rules, err error) {
	inspecting := *r
	inspecting.hashed, err = compile(hashed)
	return &inspecting, err
}

// Restricted returns the columns of s that could hold something which r restricts.
func (s *Schema) Restricted(r *Rules) (found Restricted) {
	if r.Restricts() {
		found.add(r, s.Top(), Place{})
	}
	return found
}

func (found *Restricted) add(r *Rules, l Level, at Place) {
	parent := strings.Join(at.Properties, ".")
	for _, c := range l.Fields {
		inside := Place{Column: join(at.Column, c.Name), Properties: append(slices.Clip(at.Properties), c.Property)}
		v := r.judge("", join(parent, c.Property))
		isBytes := c.Type == bigquery.BytesFieldType || c.Type == bigquery.StringFieldType && c.Form != FormKey
		switch {
		case v.Drop:
			found.Columns = append(found.Columns, inside.Column)
		case v.Clear && !v.Partial:
		case c.Type == bigquery.RecordFieldType && c.Form != FormPoint:
			found.add(r, c.Level, inside)
		case c.Type == bigquery.JSONFieldType || isBytes && v.Partial:
			found.Places = append(found.Places, inside)
		case v.Hashed && c.Type == bigquery.StringFieldType:
			found.Hashed = append(found.Hashed, inside.Column)
		case v.Hash || v.Partial:
			found.Columns = append(found.Columns, inside.Column)
		case isBytes:
			inside.Screened = true
			found.Places = append(found.Places, inside)
		}
	}
	for _, name := range l.Foreign {
		if !reserved(foldCase(name)) && (r.exclude.matchMember(parent, name, first) || r.hash.matchMember(parent, name, first)) {
			found.Foreign = append(found.Foreign, join(at.Column, name))
		}
	}
}
