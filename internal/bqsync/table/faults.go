package table

import (
	"bytes"
	"slices"

	"github.com/kindsync/kindsync/internal/problem"
)

// maxFaults keeps a table's record small. Beyond it, the oldest faults are merged into one.
const maxFaults = 20

// A Depth is how much a run checks of the keys that it covers. Each depth includes the lower ones, except that
// Events includes no other.
type Depth int

// The depths.
const (
	Keys     Depth = iota + 1 // whether each entity exists
	Events                    // only the entities that events named
	Stamps                    // whether each entity's updatedField has changed
	Entities                  // every property of every entity
)

// Coverage is a set of keys, and the depth to which they are checked.
type Coverage struct {
	Namespaces Namespaces `json:"namespaces,omitzero"`
	// Start and End bound a range of keys, in __order__ form. A nil Start means whole namespaces, and a nil End the end of the kind.
	Start []byte `json:"start,omitempty"`
	End   []byte `json:"end,omitempty"`
	Depth Depth  `json:"depth,omitempty"`
}

// IsWhole reports whether the coverage brings every row of its namespaces up to date.
func (c Coverage) IsWhole() bool { return c.Start == nil && c.Depth >= Stamps }

// ReadsAllOf reports whether the coverage includes every property of every entity in the namespaces.
func (c Coverage) ReadsAllOf(namespaces Namespaces) bool {
	return c.Start == nil && c.Depth == Entities && c.Namespaces.Covers(namespaces)
}

func (c Coverage) reaches(needed Depth) bool {
	return c.Depth == needed || c.Depth > needed && c.Depth != Events
}

// without returns what is left of c once done has been covered.
func (c Coverage) without(done Coverage) (left []Coverage) {
	rest := c
	rest.Namespaces = c.Namespaces.Without(done.Namespaces)
	switch {
	case !done.reaches(c.Depth) || done.Start != nil && (c.Start == nil || !rest.Namespaces.IsEmpty()):
		return []Coverage{c}
	case !rest.Namespaces.IsEmpty():
		return []Coverage{rest}
	case done.Start == nil:
		return nil
	}
	if before := c; bytes.Compare(c.Start, done.Start) < 0 {
		if c.End == nil || bytes.Compare(done.Start, c.End) < 0 {
			before.End = done.Start
		}
		left = append(left, before)
	}
	if after := c; done.End != nil && (c.End == nil || bytes.Compare(done.End, c.End) < 0) {
		if bytes.Compare(c.Start, done.End) < 0 {
			after.Start = done.End
		}
		left = append(left, after)
	}
	return left
}

// A Fault is work that a run failed to do, or damage that a verification found. It stays until later runs have
// covered the keys in Owed.
type Fault struct {
	Run    string         `json:"run"`
	Error  *problem.Error `json:"error"`
	Damage bool           `json:"damage,omitempty"`
	Owed   Coverage       `json:"owed"`
}

func (t *Table) addFault(fault Fault) {
	if t.Forgotten || fault.Owed.Namespaces.IsEmpty() {
		return
	}
	// The new fault replaces older ones that it contains, since a run that clears it would clear them too.
	older := slices.DeleteFunc(t.Faults, func(f Fault) bool {
		return f.Damage == fault.Damage && len(f.Owed.without(fault.Owed)) == 0 && t.namespacesOwed(fault).Covers(t.namespacesOwed(f))
	})
	t.setFaults(append([]Fault{fault}, older...))
}

// namespacesOwed returns the namespaces in which a fault needs another run. A failed run does not store its
// namespace=*, so that stands only for the table's own namespaces.
func (t *Table) namespacesOwed(f Fault) Namespaces {
	if f.Owed.Namespaces.All {
		return t.Settings.Namespaces
	}
	return f.Owed.Namespaces
}

func (t *Table) setFaults(faults []Fault) {
	t.Faults = faults[:min(len(faults), maxFaults)]
	for _, f := range faults[len(t.Faults):] {
		last := &t.Faults[maxFaults-1]
		last.Owed = Coverage{Namespaces: t.namespacesOwed(*last).With(t.namespacesOwed(f)), Depth: max(Stamps, last.Owed.Depth, f.Owed.Depth)}
	}
}

// clearFaults subtracts a run's coverage from each fault for which clears is true, and drops the faults that
// have nothing left.
func (t *Table) clearFaults(done Coverage, clears func(Fault) bool) {
	var left []Fault
	for _, f := range t.Faults {
		if !clears(f) {
			left = append(left, f)
			continue
		}
		f.Owed.Namespaces = t.namespacesOwed(f)
		for _, owed := range f.Owed.without(done) {
			f.Owed = owed
			left = append(left, f)
		}
	}
	t.setFaults(left)
}
