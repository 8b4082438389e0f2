package admin

import (
	"slices"

	"github.com/kindsync/kindsync/internal/bqsync/table"
)

// A setting is a table's values for one parameter that all have the same origin, such as the dataset.
type setting struct {
	Name   string
	Values []string
	From   string // as in table.Origin
	Drift  bool
}

// settingsOf leaves out the namespaces, which the pages show apart.
func settingsOf(origins []table.Origin) (settings []setting) {
	for _, o := range origins {
		switch i := slices.IndexFunc(settings, func(s setting) bool { return s.Name == o.Name && s.From == o.From && s.Drift == o.Drift }); {
		case o.Name == "namespace":
		case i >= 0:
			settings[i].Values = append(settings[i].Values, o.Value)
		default:
			settings = append(settings, setting{o.Name, []string{o.Value}, o.From, o.Drift})
		}
	}
	return settings
}

// IsOwn reports whether the setting belongs to the table or dataset that is shown, so that a request for it can reset the setting.
func (s setting) IsOwn() bool { return s.From == "" || s.From == table.FromTable }

// HasPatterns reports whether the setting has several patterns, which can be cleared one by one.
func (s setting) HasPatterns() bool {
	return len(s.Values) > 1 && slices.ContainsFunc(table.Parameters, func(p table.Setting) bool { return p.Name == s.Name && p.IsPatterns })
}

// Origin says where the values come from, in a dataset that has a file or in one that has none.
func (s setting) Origin(filed bool) string {
	switch {
	case s.Drift:
		return "added by a request, and not in the file"
	case s.From == table.FromAuto:
		return "implied by Updated field auto"
	case s.From == table.FromMaxDeletes:
		return "from Most deletes allowed"
	case s.From == table.FromDataset && filed:
		return "from the file’s defaults"
	case s.From == table.FromDataset:
		return "from the dataset"
	case filed:
		return "from the kind’s entry in the file"
	}
	return "the table’s own"
}
