package rowenc

import (
	"cmp"
	"slices"
	"strings"

	"github.com/kindsync/kindsync/internal/bqsync/keypath"
	"github.com/kindsync/kindsync/internal/bqsync/schema"
	"github.com/kindsync/kindsync/internal/bqsync/wire"
)

// Bounds on a Report.
const (
	maxOverflows   = 50
	maxExcluded    = 100
	maxReportedLen = 400 // of a name, path or key
)

// A Report says what encoders met. It holds names and keys, never values.
type Report struct {
	NeedNewColumns int64      `json:"setAside,omitempty"`
	Overflows      []Overflow `json:"overflows,omitempty"`
	// Excluded lists up to 100 of the paths that the exclude rules dropped.
	Excluded []string       `json:"excluded,omitempty"`
	Matches  schema.Matches `json:"matches,omitzero"`
}

// An Overflow counts the rows in which a property overflowed for one reason.
type Overflow struct {
	// Property is a top-level name, or "" for all those past the first 50 listed.
	Property string `json:"property"`
	// Reason completes the phrase "in overflow because".
	Reason          string `json:"reason"`
	Count           int64  `json:"count"`
	SampleKey       string `json:"sampleKey"`
	SampleNamespace string `json:"sampleNamespace,omitempty"`
}

// A reason says why a property overflows. Of several, the greatest is reported.
type reason uint8

const (
	reasonNullElement reason = iota + 1
	reasonEmptyEntity
	reasonForeignKey
	reasonNumber
	reasonRounding
	reasonDate
	reasonType
	reasonArray
	reasonNoColumn
	reasonClash
	reasonHugeZlib
	reasonBadZlib
	reasonOutsize
	reasonPacked
	reasonCount
)

var reasonTexts = [reasonCount]string{
	reasonNullElement: "an array holds a null",
	reasonEmptyEntity: "an embedded entity has no fields to make a RECORD of",
	reasonForeignKey:  "a key points into another namespace, database or project",
	reasonNumber:      "a number has more digits than INTEGER or FLOAT holds",
	reasonRounding:    "an integer would be rounded in a FLOAT column",
	reasonDate:        "a date is outside the years 1 to 9999",
	reasonType:        "a value's type is not its column's",
	reasonArray:       "an array's column is not REPEATED",
	reasonNoColumn:    "a property has no column, and none can be added",
	reasonClash:       "a dotted name and another property claim one column",
	reasonHugeZlib:    "a zlib value inflates past the limit, so it stays compressed",
	reasonBadZlib:     "a zlib value is broken, so it stays as stored",
	reasonOutsize:     "its column would make the row too large to write",
	reasonPacked:      "it does not fit its column, and the row is so large that its overflow is compressed",
}

// Merge adds other to r.
func (r *Report) Merge(other Report) {
	r.NeedNewColumns += other.NeedNewColumns
	r.Matches = r.Matches.With(other.Matches)
	excluded := slices.Concat(r.Excluded, other.Excluded)
	slices.Sort(excluded)
	excluded = slices.Compact(excluded)
	r.Excluded = excluded[:min(len(excluded), maxExcluded)]

	all := combine(slices.Concat(r.Overflows, other.Overflows))
	listed := 0
	for i := range all {
		if all[i].Property != "" {
			if listed++; listed > maxOverflows {
				all[i].Property = ""
			}
		}
	}
	r.Overflows = combine(all)
}

// combine sorts overflows and adds up those with the same property and reason.
func combine(overflows []Overflow) (combined []Overflow) {
	slices.SortFunc(overflows, func(a, b Overflow) int {
		return cmp.Or(strings.Compare(a.Property, b.Property), strings.Compare(a.Reason, b.Reason),
			strings.Compare(a.SampleNamespace, b.SampleNamespace), strings.Compare(a.SampleKey, b.SampleKey))
	})
	for _, o := range overflows {
		if last := len(combined) - 1; last >= 0 && combined[last].Property == o.Property && combined[last].Reason == o.Reason {
			combined[last].Count += o.Count
		} else {
			combined = append(combined, o)
		}
	}
	return combined
}

// A tally gathers an encoder's Report without allocating for what it has met before.
type tally struct {
	needsColumns int64
	overflows    map[string]*[reasonCount]Overflow
	excluded     []string
	matches      schema.Matches
}

func (t *tally) overflow(property []byte, why reason, key *wire.Key) {
	counts := t.overflows[string(property)]
	if counts == nil && len(t.overflows) >= maxOverflows {
		property, counts = nil, t.overflows[""]
	}
	if counts == nil {
		if t.overflows == nil {
			t.overflows = make(map[string]*[reasonCount]Overflow)
		}
		counts = new([reasonCount]Overflow)
		t.overflows[string(property)] = counts
	}
	o := &counts[why]
	if o.Count == 0 {
		*o = Overflow{
			Property: shorten(string(property)), Reason: reasonTexts[why],
			SampleKey: shorten(string(keypath.AppendText(nil, key.Path))), SampleNamespace: string(key.Namespace),
		}
	}
	o.Count++
}

func (t *tally) exclude(parent, name string) {
	if parent != "" {
		name = parent + "." + name
	}
	if path := shorten(name); len(t.excluded) < maxExcluded && !slices.Contains(t.excluded, path) {
		t.excluded = append(t.excluded, path)
	}
}

func (t *tally) report() (r Report) {
	met := Report{NeedNewColumns: t.needsColumns, Excluded: t.excluded, Matches: t.matches}
	for _, counts := range t.overflows {
		for _, o := range counts {
			if o.Count > 0 {
				met.Overflows = append(met.Overflows, o)
			}
		}
	}
	r.Merge(met)
	return r
}

func shorten(s string) string {
	if len(s) <= maxReportedLen {
		return s
	}
	return strings.ToValidUTF8(s[:maxReportedLen], "") + "…"
}
