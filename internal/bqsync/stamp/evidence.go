// Package stamp decides whether a property changes with every write, and so can serve as updatedField. It
// compares the property's value, called a stamp, with Datastore's own create and update times, which come with
// every entity that is read in full. It does no I/O.
package stamp

import (
	"cmp"
	"slices"
	"strings"
	"time"
)

// Evidence is what the entities that a run read have shown. It holds names, counts and keys, never values.
type Evidence struct {
	Entities int64 `json:"entities,omitempty"`
	// Rewritten counts those that were written again after their creation. Only they can tell an update time from a creation time.
	Rewritten int64   `json:"rewritten,omitempty"`
	Tallies   []Tally `json:"tallies,omitempty"` // by property
	Missed    Missed  `json:"missed,omitzero"`
}

// Missed counts the entities that an incremental run would miss: they were written after their row was, but
// their updatedField still equals the row's.
type Missed struct {
	Entities  int64  `json:"entities" bigquery:"entities"`
	SampleKey string `json:"sampleKey" bigquery:"sample_key"`
}

// A Tally is the evidence about one timestamp property.
type Tally struct {
	Property  string `json:"property"`
	Indexed   int64  `json:"indexed,omitempty"`
	Unindexed int64  `json:"unindexed,omitempty"`

	// Each rewritten entity in which the property is indexed counts as one of these three.
	Moved   int64 `json:"moved,omitempty"`   // the stamp is after the creation, and near the last write
	Unmoved int64 `json:"unmoved,omitempty"` // the stamp is not after the creation, but the last write followed that within a second
	Behind  int64 `json:"behind,omitempty"`  // the last write did not set the stamp

	// Clear counts the Moved entities whose stamp is nearer to the last write than to the creation.
	Clear int64 `json:"clear,omitempty"`
	// Ahead counts the entities that were written once, and whose stamp is after that write. They show that the
	// app's clock is fast.
	Ahead int64 `json:"ahead,omitempty"`
	// LagMillis is the total distance between stamp and last write in the Moved entities. Prompt counts those in
	// which it is at most a second.
	LagMillis int64 `json:"lagMillis,omitempty"`
	Prompt    int64 `json:"prompt,omitempty"`
	// Fresh counts the entities that were written once, and whose stamp is near that write. Their total distance,
	// FreshLagMillis, shows how long the app usually takes to commit.
	Fresh          int64 `json:"fresh,omitempty"`
	FreshLagMillis int64 `json:"freshLagMillis,omitempty"`

	// These identify the latest write that did not set the stamp.
	SampleKey  string    `json:"sampleKey,omitempty"`
	SampleTime time.Time `json:"sampleTime,omitzero"`
}

// Add adds other to e.
func (e *Evidence) Add(other Evidence) {
	e.Entities += other.Entities
	e.Rewritten += other.Rewritten
	e.Missed = Missed{e.Missed.Entities + other.Missed.Entities, cmp.Or(e.Missed.SampleKey, other.Missed.SampleKey)}
	if len(other.Tallies) > 0 {
		e.Tallies = slices.Clone(e.Tallies) // copies of a run share them
	}
	for _, t := range other.Tallies {
		i, found := e.find(t.Property)
		if !found {
			e.Tallies = slices.Insert(e.Tallies, i, Tally{Property: t.Property})
		}
		e.Tallies[i].add(t)
	}
}

func (e Evidence) find(property string) (int, bool) {
	return slices.BinarySearchFunc(e.Tallies, property, func(t Tally, name string) int { return strings.Compare(t.Property, name) })
}

// Lacking returns how many of n entities are not in a property's index, if the evidence is typical of them.
func (e Evidence) Lacking(property string, n int64) int64 {
	if indexed := e.of(property).Indexed; indexed > 0 {
		return int64(float64(n) * float64(e.Entities-indexed) / float64(e.Entities))
	}
	return 0 // it was not watched
}

func (e Evidence) of(property string) Tally {
	if i, found := e.find(property); found {
		return e.Tallies[i]
	}
	return Tally{Property: property}
}

func (t *Tally) add(other Tally) {
	t.Indexed += other.Indexed
	t.Unindexed += other.Unindexed
	t.Moved += other.Moved
	t.Unmoved += other.Unmoved
	t.Behind += other.Behind
	t.Clear += other.Clear
	t.Ahead += other.Ahead
	t.LagMillis += other.LagMillis
	t.Prompt += other.Prompt
	t.Fresh += other.Fresh
	t.FreshLagMillis += other.FreshLagMillis
	if other.SampleTime.After(t.SampleTime) {
		t.SampleKey, t.SampleTime = other.SampleKey, other.SampleTime
	}
}

func (t Tally) rewritten() int64 { return t.Moved + t.Unmoved + t.Behind }
