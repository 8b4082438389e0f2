package stamp

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/kindsync/kindsync/internal/plural"
)

const (
	// Distrust is how long auto chooses no property after the chosen one has missed a write. The entities that
	// showed the miss may soon be written again or deleted, while the code that caused it is still deployed.
	Distrust = 90 * 24 * time.Hour
	// Concurrent writers leave a few stamps unmoved in any large kind. More than one in racesShare means that the
	// app does not always set the property.
	racesShare = 1000
	// maxReasons limits how many rejected properties a message explains.
	maxReasons = 3
)

// Trust is what a table's record keeps of the evidence. It holds no entity's key, because it outlives runs and
// an erase would not remove the key.
type Trust struct {
	// Property is the one that auto stands for. If there is none, Why says why.
	Property string `json:"property,omitempty"`
	Why      string `json:"why,omitempty"`
	// Broken is when a property that runs relied on was found to miss writes.
	Broken time.Time `json:"broken,omitzero"`

	// These come from the last run that read every entity. Clocks lists the properties that were set by some later
	// write, and Unindexed those that no entity had indexed.
	Clocks    []string `json:"clocks,omitempty"`
	Unindexed []string `json:"unindexed,omitempty"`
}

// A Reading describes the run that gathered some evidence.
type Reading struct {
	At    time.Time
	Whole bool // it read every entity in all of the table's namespaces
	// Property is the table's updatedField during the run, if it had one.
	Property string
}

// Objection describes the evidence that some writes leave the run's updatedField unchanged, or returns "" if
// there is none.
func (t Trust) Objection(e Evidence, r Reading) string {
	if r.Property == "" {
		return ""
	}
	if e.Missed.Entities > 0 {
		return fmt.Sprintf("%s written without a change to %.200q", plural.Phrase(e.Missed.Entities, "entity was", "entities were"), r.Property)
	}
	// A timestamp can change with every write without holding the time of the write, and a partial run has read
	// only entities in which it changed. So such a run judges only properties that are known to follow the clock.
	if !r.Whole && !slices.Contains(t.Clocks, r.Property) {
		return ""
	}
	return e.of(r.Property).objection(r.Whole)
}

func (t Tally) objection(whole bool) string {
	against := t.Behind
	if whole && t.Unmoved*racesShare > t.rewritten() {
		against += t.Unmoved
	}
	if against == 0 {
		return ""
	}
	return fmt.Sprintf("%.200q is not the time of the last write in %d of the %d entities that were written again after their creation (the latest on %s)",
		t.Property, against, t.rewritten(), t.SampleTime.Format(time.DateOnly))
}

// Example returns a sentence with the key of an entity whose last write did not set the property. With no
// property, it uses the likeliest candidate. It returns "" if there is no such key.
func (e Evidence) Example(property string) string {
	t := e.of(property)
	if ranked := e.ranked(); property == "" && len(ranked) > 0 {
		t = ranked[0]
	}
	if key := cmp.Or(e.Missed.SampleKey, t.SampleKey); key != "" {
		return fmt.Sprintf(" A sample key for %.200q is %.200s.", t.Property, key)
	}
	return ""
}

// ranked returns the tallies, the likeliest first.
func (e Evidence) ranked() []Tally {
	return slices.SortedFunc(slices.Values(e.Tallies), func(a, b Tally) int {
		return cmp.Or(cmp.Compare(b.Moved, a.Moved), cmp.Compare(b.Indexed, a.Indexed), cmp.Compare(a.LagMillis, b.LagMillis), likelierFirst(a.Property, b.Property))
	})
}

// After returns the trust once a run's evidence is in.
func (t Trust) After(e Evidence, r Reading) Trust {
	if objection := t.Objection(e, r); objection != "" && r.Property == t.Property {
		t.Property, t.Why, t.Broken = "", objection, r.At
	}
	if !r.Whole {
		return t
	}
	t.Clocks, t.Unindexed = nil, nil
	for _, tally := range e.Tallies {
		if tally.Moved > 0 {
			t.Clocks = append(t.Clocks, tally.Property)
		}
		if tally.Indexed == 0 {
			t.Unindexed = append(t.Unindexed, tally.Property)
		}
	}
	if r.At.Sub(t.Broken) >= Distrust {
		if e.Missed.Entities > 0 {
			e.Tallies = slices.DeleteFunc(slices.Clone(e.Tallies), func(tally Tally) bool { return tally.Property == r.Property })
		}
		t.Broken = time.Time{}
		t.Property, t.Why = Choose(e, t.Property)
	}
	return t
}

// Choose returns the property that every write is seen to change, or says why there is none. The preferred one wins if it qualifies.
func Choose(e Evidence, preferred string) (property, whyNone string) {
	switch {
	case e.Entities == 0:
		return "", "the kind has no entities to judge by"
	case len(e.Tallies) == 0:
		return "", "the kind has no timestamp property that is published unchanged"
	case e.Rewritten == 0:
		return "", "no entity has been written again since its creation, so an update time cannot be told from a creation time"
	}
	var faults []string
	for _, t := range e.ranked() {
		switch fault := t.fault(e); {
		case fault != "":
			faults = append(faults, fault)
		case property == "" || t.Property == preferred:
			property = t.Property
		}
	}
	if property != "" {
		return property, ""
	}
	return "", strings.Join(faults[:min(len(faults), maxReasons)], "; ")
}

// fault says why the property cannot be chosen, or returns "".
func (t Tally) fault(e Evidence) string {
	// With a fast clock, a stamp that was set at creation also looks later than the creation. Entities that were
	// written once reveal such a clock.
	clockIsSound := t.Ahead == 0 && t.Indexed > t.rewritten()
	switch objection := t.objection(true); {
	case t.Indexed == 0:
		return fmt.Sprintf("%.200q is not indexed", t.Property)
	case objection != "":
		return objection
	case 2*t.Indexed < e.Entities:
		return fmt.Sprintf("only %d of %d entities have %.200q indexed", t.Indexed, e.Entities, t.Property)
	case t.Moved == 0 || 2*t.Clear < t.Moved && !clockIsSound:
		return fmt.Sprintf("%.200q cannot yet be told from a creation time", t.Property)
	case 2*t.Prompt < t.Moved && t.LagMillis/t.Moved > atOnce.Milliseconds()+2*t.FreshLagMillis/max(1, t.Fresh):
		// In an entity that is written only a few times in quick succession, any timestamp is near the last write.
		return fmt.Sprintf("%.200q is on average %v from the last write, so an earlier write may have set it", t.Property, time.Duration(t.LagMillis/t.Moved)*time.Millisecond)
	}
	return ""
}
