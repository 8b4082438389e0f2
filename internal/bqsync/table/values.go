// Package table holds what is stored about tables and datasets, and the rules
// by which requests and runs change it. It does no I/O.
//
// A restriction is stored when its request is accepted (Accept). Every other
// change belongs to its run (Apply), and is stored when that run succeeds (Succeed).
package table

import (
	"slices"
	"time"

	"github.com/kindsync/kindsync/internal/bqsync/pattern"
	"github.com/kindsync/kindsync/internal/bqsync/schema"
)

// The values of the deletes setting.
const (
	Keep   = "keep"
	Remove = "remove"
)

// Values has one field for each entry of Registry. A zero field is not set.
type Values struct {
	Namespaces     Namespaces    `json:"namespaces,omitzero"`
	Exclude        []string      `json:"exclude,omitempty"`
	Include        []string      `json:"include,omitempty"` // as in schema.Spec
	Hash           []string      `json:"hash,omitempty"`
	Raw            []string      `json:"raw,omitempty"`
	ExcludeKinds   []string      `json:"excludeKinds,omitempty"`
	JSON           []string      `json:"json,omitempty"`
	Queue          string        `json:"queue,omitempty"`
	Incremental    bool          `json:"incremental,omitempty"`
	AlwaysFull     bool          `json:"alwaysFull,omitempty"`   // only a file sets it: a request's mode=full is for one run
	UpdatedField   string        `json:"updatedField,omitempty"` // names, with commas between
	Every          Interval      `json:"every,omitempty"`
	RepairEvery    Interval      `json:"repairEvery,omitempty"`
	Freshness      time.Duration `json:"freshness,omitempty"`
	MaxLiveDeletes *int64        `json:"maxLiveDeletes,omitempty"`
	PartitionBy    string        `json:"partitionBy,omitempty"` // PROPERTY or PROPERTY:UNIT
	ClusterBy      []string      `json:"clusterBy,omitempty"`
	Deletes        string        `json:"deletes,omitempty"`
	Live           *bool         `json:"live,omitempty"`
	Lag            time.Duration `json:"lag,omitempty"`
	History        Retention     `json:"history,omitempty"`
	Notify         string        `json:"notify,omitempty"`      // a Pub/Sub topic
	ExportViews    string        `json:"exportViews,omitempty"` // a dataset of the table's project
	ExportLike     string        `json:"exportLike,omitempty"`  // DATASET or PROJECT:DATASET

	// These apply only to scheduled runs.
	MaxDeletes  *int64 `json:"maxDeletes,omitempty"`
	MaxReads    *int64 `json:"maxReads,omitempty"`
	Parallelism *int64 `json:"parallelism,omitempty"`
}

// IgnoresEvents reports whether live is false.
func (v Values) IgnoresEvents() bool { return v.Live != nil && !*v.Live }

// KeepsDeleted reports whether the rows of deleted entities stay.
func (v Values) KeepsDeleted() bool { return v.Deletes == Keep }

// ExcludesKind reports whether excludeKinds covers a kind.
func (v Values) ExcludesKind(kind string) bool {
	kinds, err := pattern.CompileKinds(v.ExcludeKinds)
	return err != nil || kinds.Has(kind)
}

// Restrictions returns the restrictions alone.
func (v Values) Restrictions() Values { return Values{}.with(v, isRestriction) }

// Spec returns the settings that decide what a row holds.
func (v Values) Spec() schema.Spec {
	spec := schema.Spec{Exclude: v.Exclude, Include: v.Include, Hash: v.Hash, JSON: v.JSON}
	if len(v.Exclude)+len(v.Hash) > 0 { // otherwise nothing is withheld, so raw changes nothing
		spec.Raw = v.Raw
	}
	return spec
}

// Rules compiles the Spec.
func (v Values) Rules() (*schema.Rules, error) { return v.Spec().Compile() }

// Names lists the settings that have a value.
func (v Values) Names() (names []string) {
	for _, s := range Registry {
		if len(s.get(v)) > 0 {
			names = append(names, s.Name)
		}
	}
	return names
}

// Differing lists the settings in which two sets of values differ.
func (v Values) Differing(other Values) (names []string) {
	for _, s := range Registry {
		if !slices.Equal(s.get(v), s.get(other)) {
			names = append(names, s.Name)
		}
	}
	return names
}

// NeedingSync lists the settings in which two sets of values differ, and whose change reaches a table only
// through a sync.
func (v Values) NeedingSync(other Values) (names []string) {
	for _, s := range Registry {
		if !s.operational && s.Level != DatasetOnly && s.Name != maxLiveDeletesName && !slices.Equal(s.get(v), s.get(other)) {
			names = append(names, s.Name)
		}
	}
	if v.IgnoresEvents() && !other.IgnoresEvents() {
		names = append(names, "live") // the events that it ignored are gone
	}
	return names
}

// HasRestrictionsOf reports whether v restricts a table at least as much as other does.
func (v Values) HasRestrictionsOf(other Values) bool {
	return !slices.ContainsFunc(Registry, func(s Setting) bool {
		return s.Restriction && s.Level != DatasetOnly && len(Subtract(s.get(other), s.get(v))) > 0
	})
}

// with returns v with the chosen settings of top applied. A setting that accumulates is joined, and any other
// is replaced.
func (v Values) with(top Values, chosen func(Setting) bool) Values {
	for _, s := range Registry {
		given := s.get(top)
		if len(given) == 0 || !chosen(s) {
			continue
		}
		if s.addsUp {
			given = union(s.get(v), given)
		}
		s.set(&v, given)
	}
	return v
}

func isRestriction(s Setting) bool { return s.Restriction }

func isNotNamespace(s Setting) bool { return s.Name != namespaceName }

func union(a, b []string) []string {
	return slices.Compact(slices.Sorted(slices.Values(slices.Concat(a, b))))
}

// Subtract returns the items of list that are not in others, in their order.
func Subtract(list, others []string) (rest []string) {
	sorted := slices.Sorted(slices.Values(others))
	for _, item := range list {
		if _, found := slices.BinarySearch(sorted, item); !found {
			rest = append(rest, item)
		}
	}
	return rest
}

func intersect(list, others []string) []string { return Subtract(list, Subtract(list, others)) }
