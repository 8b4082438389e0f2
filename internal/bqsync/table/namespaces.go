package table

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/kindsync/kindsync/internal/bqsync/keypath"
	"github.com/kindsync/kindsync/internal/problem"
)

// DefaultName is how a request names the default database or namespace explicitly.
const DefaultName = "(default)"

// MaxNamedNamespaces is how many namespaces the settings of a table or a dataset can list by name.
const MaxNamedNamespaces = 3000

const everyNamespace = "*"

// Namespaces is a set of Datastore namespaces.
type Namespaces struct {
	All   bool     `json:"all,omitempty"`
	Names []string `json:"names,omitempty"` // sorted; "" is the default one
}

// Named returns the set of those namespaces.
func Named(names ...string) Namespaces { return Namespaces{Names: union(names, nil)} }

// NamespaceLabel returns a namespace as a request names it.
func NamespaceLabel(name string) string { return cmp.Or(name, DefaultName) }

// Has reports whether the set holds name.
func (n Namespaces) Has(name string) bool {
	_, found := slices.BinarySearch(n.Names, name)
	return n.All || found
}

// Covers reports whether n holds all of other.
func (n Namespaces) Covers(other Namespaces) bool { return other.Without(n).IsEmpty() }

// IsEmpty reports whether the set holds nothing.
func (n Namespaces) IsEmpty() bool { return !n.All && len(n.Names) == 0 }

// With returns the union of two sets.
func (n Namespaces) With(other Namespaces) Namespaces {
	if n.All || other.All {
		return Namespaces{All: true}
	}
	return Namespaces{Names: union(n.Names, other.Names)}
}

// Within returns the intersection of two sets.
func (n Namespaces) Within(other Namespaces) Namespaces {
	switch {
	case n.All:
		return other
	case other.All:
		return n
	}
	return Namespaces{Names: intersect(n.Names, other.Names)}
}

// Without returns n minus other. The set of all namespaces minus some named ones is still the set of all.
func (n Namespaces) Without(other Namespaces) Namespaces {
	if other.All {
		return Namespaces{}
	}
	return Namespaces{All: n.All, Names: Subtract(n.Names, other.Names)}
}

// OrDefault returns n, or the default namespace if n is empty.
func (n Namespaces) OrDefault() Namespaces {
	if n.IsEmpty() {
		return Named("")
	}
	return n
}

// Only returns the set's one namespace, or nil if it has several.
func (n Namespaces) Only() *string {
	if len(n.Names) != 1 {
		return nil
	}
	return &n.Names[0]
}

// Labels returns the set as a request names it.
func (n Namespaces) Labels() (labels []string) {
	if n.All {
		return []string{everyNamespace}
	}
	for _, name := range n.Names {
		labels = append(labels, NamespaceLabel(name))
	}
	return labels
}

func namespaces() field {
	return field{
		IsList: true,
		addsUp: true,
		get:    func(v Values) []string { return v.Namespaces.Labels() },
		set: func(v *Values, labels []string) {
			names := slices.Clone(labels)
			if i := slices.Index(names, DefaultName); i >= 0 {
				names[i] = ""
			}
			v.Namespaces = Named(names...).With(Namespaces{All: slices.Contains(labels, everyNamespace)})
		},
		parse: func(parameter string, given []string) ([]string, error) {
			labels := commaList(given)
			for _, label := range labels {
				if label != everyNamespace && label != DefaultName && !keypath.IsNamespace(label) {
					return nil, problem.BadParameter(parameter, fmt.Sprintf("%.120q is not a namespace", label),
						"Give up to 100 letters, digits, dots, hyphens and underscores, or * or (default).")
				}
			}
			return labels, nil
		},
	}
}
