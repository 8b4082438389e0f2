package warehouse

import (
	"slices"
	"strings"

	"cloud.google.com/go/bigquery"
)

// A filter is stored in its run's record, so a long list of keys is replaced by its lowest and highest key.
const (
	maxFilterKeys  = 300
	maxFilterBytes = 32 << 10
)

// A KeyFilter matches at least the keys that were added to it. Its condition is constant, which lets BigQuery skip the blocks of other
// keys.
type KeyFilter struct {
	Added int64    `json:"added"`
	Low   string   `json:"low"`
	High  string   `json:"high"`
	Keys  []string `json:"keys,omitempty"` // all of them, or none
}

// FilterOf returns the filter of one key, in __key__ form.
func FilterOf(key string) KeyFilter {
	return KeyFilter{Added: 1, Low: key, High: key, Keys: []string{key}}
}

// Add widens f to match the keys of other too.
func (f *KeyFilter) Add(other KeyFilter) {
	switch {
	case other.Added == 0:
		return
	case f.Added == 0:
		*f = other
		return
	}
	f.Added, f.Low, f.High = f.Added+other.Added, min(f.Low, other.Low), max(f.High, other.High)
	if f.Keys = slices.Concat(f.Keys, other.Keys); int64(len(f.Keys)) < f.Added || f.Added > maxFilterKeys || len(strings.Join(f.Keys, "")) > maxFilterBytes {
		f.Keys = nil
	}
}

func (f KeyFilter) condition(row string) string {
	switch {
	case len(f.Keys) > 0:
		return row + ".__key__ IN UNNEST(@keys)"
	case f.Added > 0:
		return row + ".__key__ BETWEEN @low_key AND @high_key"
	}
	return "TRUE"
}

func (f KeyFilter) parameters() []bigquery.QueryParameter {
	switch {
	case len(f.Keys) > 0:
		return []bigquery.QueryParameter{{Name: "keys", Value: f.Keys}}
	case f.Added > 0:
		return []bigquery.QueryParameter{{Name: "low_key", Value: f.Low}, {Name: "high_key", Value: f.High}}
	}
	return nil
}
