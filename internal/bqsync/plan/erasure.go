package plan

import (
	"slices"
	"strings"

	"github.com/kindsync/kindsync/internal/bqsync/table"
)

// An Erasure names the entities whose rows are to be erased.
type Erasure struct {
	Namespace   string   `json:"namespace,omitempty"`
	Keys        []string `json:"keys"` // in __key__ form, sorted
	Descendants bool     `json:"descendants,omitempty"`
}

// descendantsOf returns the prefix that the keys of a key's descendants share. The comma keeps ID 42 from matching 421.
func descendantsOf(key string) string { return strings.TrimSuffix(key, "]") + "," }

// Prefixes returns the key prefixes of the descendants to erase, or nil unless Descendants is set.
func (e Erasure) Prefixes() (prefixes []string) {
	for _, key := range e.Keys {
		if e.Descendants {
			prefixes = append(prefixes, descendantsOf(key))
		}
	}
	return prefixes
}

// Covering returns the indexes in Keys of the entries that erase key: the key itself and, with Descendants, its ancestors.
func (e Erasure) Covering(key string) (indexes []int) {
	if i, named := slices.BinarySearch(e.Keys, key); named {
		indexes = append(indexes, i)
	}
	for i, prefix := range e.Prefixes() {
		if strings.HasPrefix(key, prefix) {
			indexes = append(indexes, i)
		}
	}
	return indexes
}

// ForErase returns the plan of a request to erase. Publishes is false, because an erase stores no setting and does not make a table
// current.
func ForErase(r Request) Plan {
	p := Plan{Mode: Erasing, Choice: ByTables}
	if r.Child {
		p.Choice, p.FlushesAfter = ByErasure, true
	}
	p.Covers.Namespaces = table.Named(r.Erase.Namespace)
	return p
}
