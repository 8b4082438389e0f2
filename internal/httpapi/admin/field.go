package admin

import (
	"maps"
	"net/url"
	"slices"
	"strings"
)

// A field is a labelled control: a menu if it has choices, and otherwise a text box for each value of its parameter.
type field struct {
	control
	Name   string
	Values []string
}

func newField(form url.Values, name string) field {
	f := field{control: controls[name], Name: name, Values: form[name]}
	if len(f.Values) == 0 {
		f.Values = []string{""}
	}
	return f
}

// Hinted returns the field with a different hint, for use outside the sync form.
func (f field) Hinted(hint string) field {
	f.Hint, f.IsSetting = hint, false
	return f
}

// IsFiled reports whether a dataset with a settings file would refuse any change to the field. Namespace is exempt,
// because a request may name namespaces that the file has.
func (f field) IsFiled() bool { return f.IsSetting && !f.Restriction && f.Name != "namespace" }

// A fold is a group of fields that is collapsed unless one of them has a value.
type fold struct {
	ID, Title string
	Fields    []field
}

func (f fold) InUse() bool {
	return slices.ContainsFunc(f.Fields, func(f field) bool { return f.Values[0] != "" })
}

// valuesFor returns those of a form's values that a route of the API takes.
func valuesFor(form url.Values, names []string) url.Values {
	values := url.Values{}
	for _, name := range names {
		if form.Has(name) {
			values[name] = form[name]
		}
	}
	return values
}

// filledIn leaves out a form's empty controls, to keep its address short.
func filledIn(form url.Values) url.Values {
	values := maps.Clone(form)
	maps.DeleteFunc(values, func(_ string, given []string) bool { return strings.Join(given, "") == "" })
	return values
}
