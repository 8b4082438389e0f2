package table

import (
	"cmp"
	"slices"
	"strings"
	"time"

	"github.com/kindsync/kindsync/internal/bqsync/rowenc"
)

// These limits keep a table's record small, because handling an event reads it.
const (
	maxTallies = 20
	maxPaths   = 50
)

// Contents summarizes the values that did not reach a table's columns unchanged: those in overflow, and those
// that were withheld, excluded or hashed. It is kept across runs, because an incremental run or a flush sees
// only a few of them.
type Contents struct {
	// Counted is the read time of the last run that wrote every row. It is zero if none has been noted.
	Counted  time.Time `json:"counted,omitzero"`
	Overflow []Tally   `json:"overflow,omitempty"` // the most rows first
	Withheld []Tally   `json:"withheld,omitempty"`
	Excluded []string  `json:"excluded,omitempty"`
	Hashed   []string  `json:"hashed,omitempty"`
	// Cut means that at least one of the lists was truncated.
	Cut bool `json:"cut,omitempty"`
}

// Met is the number of rows in which one run found a property, for one reason.
type Met = rowenc.Count

// A Tally is one run's count. Runs may have read the same rows, so their counts cannot be added up.
type Tally struct {
	Met
	Counted time.Time `json:"counted"`
}

// Note adds the report of a run that succeeded. If the run wrote every row, its report replaces what was known.
func (c *Contents) Note(report rowenc.Report, readTime time.Time, everyRow bool) {
	if everyRow {
		*c = Contents{Counted: readTime}
	}
	c.Overflow = atMost(maxTallies, highest(c.Overflow, report.Overflows, readTime), &c.Cut)
	c.Withheld = atMost(maxTallies, highest(c.Withheld, report.Withheld, readTime), &c.Cut)
	c.Excluded = atMost(maxPaths, union(c.Excluded, report.Excluded), &c.Cut)
	c.Hashed = atMost(maxPaths, union(c.Hashed, report.Hashed), &c.Cut)
}

// MayOverflow reports whether a run may have put values of the property, which can be a dotted path, into overflow.
func (c Contents) MayOverflow(property string) bool {
	top, _, _ := strings.Cut(property, ".")
	return len(c.Overflow) == maxTallies || slices.ContainsFunc(c.Overflow, func(t Tally) bool { return strings.HasPrefix(t.Property+".", top+".") })
}

func atMost[T any](most int, list []T, cut *bool) []T {
	*cut = *cut || len(list) > most
	return list[:min(len(list), most)]
}

// highest keeps the highest count for each property and reason.
func highest(known []Tally, counts []rowenc.Count, at time.Time) []Tally {
	known = slices.Clone(known)
	for _, count := range counts {
		switch i := slices.IndexFunc(known, func(t Tally) bool { return t.Property == count.Property && t.Reason == count.Reason }); {
		case i < 0:
			known = append(known, Tally{count, at})
		case count.Count >= known[i].Count:
			known[i] = Tally{count, at}
		}
	}
	slices.SortStableFunc(known, func(a, b Tally) int { return cmp.Compare(b.Count, a.Count) })
	return known
}

// EraseSamples drops the sample keys that are among the given ones, or descend from them.
func (c *Contents) EraseSamples(namespace string, keys []string) {
	for _, tallies := range [][]Tally{c.Overflow, c.Withheld} {
		for i, t := range tallies {
			start, shortened := strings.CutSuffix(t.SampleKey, "…")
			if t.SampleNamespace == namespace && slices.ContainsFunc(keys, func(key string) bool {
				return start == key || strings.HasPrefix(start, strings.TrimSuffix(key, "]")+",") || shortened && strings.HasPrefix(key, start)
			}) {
				tallies[i].SampleKey, tallies[i].SampleNamespace = "", ""
			}
		}
	}
}
