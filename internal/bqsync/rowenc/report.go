package rowenc

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	"github.com/kindsync/kindsync/internal/bqsync/keypath"
	"github.com/kindsync/kindsync/internal/bqsync/redact"
	"github.com/kindsync/kindsync/internal/bqsync/schema"
	"github.com/kindsync/kindsync/internal/bqsync/wire"
)

// Bounds on a Report.
const (
	maxOverflows   = 50
	maxListed      = 100
	maxReportedLen = 400 // of a name, path or key
)

// A Report says what encoders met. It holds names and keys, never values.
type Report struct {
	NeedNewColumns int64 `json:"setAside,omitempty"`
	// Profiled means that some encoder has a Profile. Fits counts the values that fitted each provisional column, for schema.Recount.
	Profiled bool    `json:"profiled,omitempty"`
	Fits     []int64 `json:"fits,omitempty"`

	Overflows []Count `json:"overflows,omitempty"`
	Withheld  []Count `json:"withheld,omitempty"`

	// These each list up to 100 paths.
	Excluded  []string `json:"excluded,omitempty"`
	Hashed    []string `json:"hashed,omitempty"`
	HoldsJSON []string `json:"holdsJSON,omitempty"` // in a STRING or BYTES column

	Matches schema.Matches `json:"matches,omitzero"`
}

// A Count is the number of rows in which one property overflowed, or was withheld, for one reason.
type Count struct {
	// Property is a name or a dotted path, or "" for all those past the first 50 listed.
	Property string `json:"property"`
	// Reason completes the phrase "in overflow because" or "withheld because".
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
	reasonNegativeZero
	reasonRounding
	reasonDate
	reasonNotJSON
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
	reasonNullElement:  "an array holds a null",
	reasonEmptyEntity:  "an embedded entity has no fields to make a RECORD of",
	reasonForeignKey:   "a key points into another namespace, database or project",
	reasonNumber:       "a number has more digits than INTEGER or FLOAT holds",
	reasonNegativeZero: "a FLOAT column cannot hold the sign of -0.0",
	reasonNotJSON:      "json matches a string or a blob that does not parse exactly",
	reasonRounding:     "an integer would be rounded in a FLOAT column",
	reasonDate:         "a date is outside the years 1 to 9999",
	reasonType:         "a value's type is not its column's",
	reasonArray:        "an array's column is not REPEATED",
	reasonNoColumn:     "a property has no column, and none can be added",
	reasonClash:        "a dotted name and another property claim one column",
	reasonHugeZlib:     "a zlib value inflates past the limit, so it stays compressed",
	reasonBadZlib:      "a zlib value is broken, so it stays as stored",
	reasonOutsize:      "its column would make the row too large to write",
	reasonPacked:       "it does not fit its column, and the row is so large that its overflow is compressed",
}

// Remedy says what would bring the values of an overflow Count into columns. It is "" if no setting would.
func (c Count) Remedy() string {
	switch c.Reason {
	case reasonTexts[reasonType]:
		return "If most values now have another type, sync with rebuild=true to choose the type afresh. Otherwise, correct these entities in the source."
	case reasonTexts[reasonArray]:
		return "Sync with rebuild=true to make the column REPEATED."
	case reasonTexts[reasonNullElement], reasonTexts[reasonEmptyEntity], reasonTexts[reasonRounding]:
		return "Name the property in json= to keep it in a JSON column."
	case reasonTexts[reasonNoColumn]:
		return "Make room for its column: name wide properties in json= or in exclude= and sync with rebuild=true."
	case reasonTexts[reasonNotJSON]:
		return "Correct the values in the source, or sync with reset=json to keep them as text."
	}
	return ""
}

// ReasonProtected is why a protected property is withheld from overflow.
const ReasonProtected = "it overflows, and __overflow__ cannot have the policy tag or masking rule that protects it"

// Merge adds other to r.
func (r *Report) Merge(other Report) {
	r.NeedNewColumns += other.NeedNewColumns
	r.Profiled = r.Profiled || other.Profiled
	fits := make([]int64, max(len(r.Fits), len(other.Fits)))
	copy(fits, r.Fits)
	for i, n := range other.Fits {
		fits[i] += n
	}
	if len(fits) > 0 {
		r.Fits = fits
	}
	r.Overflows, r.Withheld = mergeCounts(r.Overflows, other.Overflows), mergeCounts(r.Withheld, other.Withheld)
	r.Excluded, r.Hashed, r.HoldsJSON = mergePaths(r.Excluded, other.Excluded), mergePaths(r.Hashed, other.Hashed), mergePaths(r.HoldsJSON, other.HoldsJSON)
	r.Matches = r.Matches.With(other.Matches)
}

func mergePaths(a, b []string) []string {
	paths := slices.Concat(a, b)
	for i, path := range paths {
		paths[i] = shorten(path)
	}
	slices.Sort(paths)
	paths = slices.Compact(paths)
	return paths[:min(len(paths), maxListed)]
}

func mergeCounts(a, b []Count) []Count {
	all := combine(slices.Concat(a, b))
	listed := 0
	for i := range all {
		if all[i].Property != "" {
			if listed++; listed > maxOverflows {
				all[i].Property = ""
			}
		}
	}
	return combine(all)
}

// combine sorts counts and adds up those with the same property and reason.
func combine(counts []Count) (combined []Count) {
	slices.SortFunc(counts, func(a, b Count) int {
		return cmp.Or(strings.Compare(a.Property, b.Property), strings.Compare(a.Reason, b.Reason),
			strings.Compare(a.SampleNamespace, b.SampleNamespace), strings.Compare(a.SampleKey, b.SampleKey))
	})
	for _, c := range counts {
		if last := len(combined) - 1; last >= 0 && combined[last].Property == c.Property && combined[last].Reason == c.Reason {
			combined[last].Count += c.Count
		} else {
			combined = append(combined, c)
		}
	}
	return combined
}

// A tally gathers an encoder's Report without allocating for what it has met before.
type tally struct {
	needsColumns        int64
	overflows, withheld counter
	holdsJSON           []string
	matches             schema.Matches
}

// A counter has the counts of each property.
type counter map[string][]Count

func (c *counter) add(property []byte, reason string, key *wire.Key) {
	counts := (*c)[string(property)]
	if counts == nil && len(*c) >= maxOverflows {
		property, counts = nil, (*c)[""]
	}
	for i := range counts {
		if counts[i].Reason == reason {
			counts[i].Count++
			return
		}
	}
	if *c == nil {
		*c = counter{}
	}
	(*c)[string(property)] = append(counts, Count{
		Property: shorten(redact.Label(string(property))), Reason: reason, Count: 1,
		SampleKey: shorten(string(keypath.AppendText(nil, key.Path))), SampleNamespace: string(key.Namespace),
	})
}

func (c counter) list() []Count { return slices.Concat(slices.Collect(maps.Values(c))...) }

func listing(paths []string, path string) []string {
	if len(paths) < maxListed && !slices.Contains(paths, path) {
		return append(paths, path)
	}
	return paths
}

// shorten cuts a text to the length that a report allows. Shortening the result again changes nothing.
func shorten(s string) string {
	if len(s) <= maxReportedLen+len("…") {
		return s
	}
	return strings.ToValidUTF8(s[:maxReportedLen], "") + "…"
}
