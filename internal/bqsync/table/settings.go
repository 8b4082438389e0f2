package table

import (
	"maps"
	"slices"

	"github.com/kindsync/kindsync/internal/bqsync/pattern"
)

// A Change is what one request does to settings.
type Change struct {
	Values Values
	Reset  []string
	// ForDataset makes it a change to the dataset's settings, as kind=* does.
	ForDataset bool
	// KeysIn is the namespace of the keys, in a request for a range or one entity.
	KeysIn *string
	// Generation is the generation of the settings just after the request was accepted.
	Generation int64

	// Whole marks a sync or a repair of a whole kind. Only such a run applies the removal of a setting from a file.
	Whole bool
	// Passing marks a run that stores no setting, such as a verification.
	Passing bool
	// File is a settings file to use in place of the dataset's, to preview its effect. It is never stored from here.
	File *File
}

// NewChange returns the change that a request's parameters ask for.
func NewChange(given Values, reset []string) Change {
	c := Change{Values: given.WithImpliedMode(), Reset: slices.Clone(reset)}
	for _, s := range Registry {
		if s.IsPatterns {
			s.set(&c.Values, pattern.Split(s.get(given)...))
		}
	}
	if given.Deletes == Remove {
		c.Values.Deletes, c.Reset = "", append(c.Reset, deletesName)
	}
	if c.resets(updatedFieldName) {
		c.Reset = append(c.Reset, modeName)
	}
	return c
}

// IsEmpty reports whether the change leaves every setting alone.
func (c Change) IsEmpty() bool { return len(c.Reset) == 0 && len(c.Values.Names()) == 0 }

// Additions returns the change without what it resets, and without its namespaces.
func (c Change) Additions() Change {
	c.Reset, c.Values.Namespaces = nil, Namespaces{}
	return c
}

// ResetsNamespaces reports whether the change has reset=namespace.
func (c Change) ResetsNamespaces() bool { return c.resets(namespaceName) }

// ResetsUpdatedField reports whether the change has reset=updatedField, which also discards the evidence for auto.
func (c Change) ResetsUpdatedField() bool { return c.resets(updatedFieldName) }

func (c Change) resets(name string) bool { return slices.Contains(c.Reset, name) }

// Settings are the values that one table or one dataset has stored.
type Settings struct {
	Values
	// Generation counts the accepted requests that change settings.
	Generation int64 `json:"generation,omitempty"`
	// GivenAt has the generation in which each restriction was last given, so that an earlier reset leaves it alone.
	GivenAt map[string]int64 `json:"givenAt,omitempty"`
	// Offered has the generation in which each property was last named in raw, even if that run failed. The failed
	// request's restrictions stay in force, but its author did not agree to clearing those pickles from kept rows.
	Offered map[string]int64 `json:"offered,omitempty"`
	// Spared lists the exclude patterns that were stored in format 1. That release did not apply them to kept
	// rows, so nobody has agreed to clearing those values.
	Spared []string `json:"spared,omitempty"`
}

func givenAtKey(s Setting, value string) string { return s.Name + "=" + value }

// NextGeneration is the generation that a change would get if it were accepted now.
func (s Settings) NextGeneration() int64 { return s.Generation + 1 }

// Accept stores the restrictions of a change, and returns the generation that its run has to carry.
func (s *Settings) Accept(c Change) (generation int64) {
	if !c.IsEmpty() {
		s.Generation++
		s.Restrict(c)
	}
	return s.Generation
}

// Restrict stores the restrictions of a change, as given in the present generation.
func (s *Settings) Restrict(c Change) {
	s.Values = s.with(c.Values, isRestriction)
	givenAt := map[string]int64{}
	maps.Copy(givenAt, s.GivenAt)
	for _, setting := range Registry {
		if setting.Restriction {
			for _, value := range setting.get(c.Values) {
				givenAt[givenAtKey(setting, value)] = s.Generation
			}
		}
	}
	s.GivenAt = givenAt
	if len(c.Values.Raw) > 0 {
		offered := map[string]int64{}
		maps.Copy(offered, s.Offered)
		for _, name := range c.Values.Raw {
			offered[name] = s.Generation
		}
		s.Offered = offered
	}
}

// succeeded returns the settings once the change's run has succeeded.
func (s Settings) succeeded(c Change) Settings {
	s.GivenAt = maps.Clone(s.GivenAt)
	for _, setting := range Registry {
		if !c.resets(setting.Name) {
			continue
		}
		var newer []string
		for _, value := range setting.get(s.Values) {
			if setting.Restriction && s.GivenAt[givenAtKey(setting, value)] >= c.Generation {
				newer = append(newer, value)
			} else {
				delete(s.GivenAt, givenAtKey(setting, value))
			}
		}
		setting.set(&s.Values, newer)
	}
	s.Values = s.with(c.Values, func(setting Setting) bool { return !setting.Restriction })
	if c.resets(rawName) {
		s.Offered = maps.Clone(s.Offered)
		maps.DeleteFunc(s.Offered, func(_ string, generation int64) bool { return generation < c.Generation })
	}
	s.Spared = intersect(s.Spared, s.Exclude)
	return s
}

// during returns the values that the change's own run works with.
func (s Settings) during(c Change) Values { return s.succeeded(c).with(c.Values, isRestriction) }
