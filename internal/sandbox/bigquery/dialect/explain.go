package dialect

import (
	"cmp"
	"regexp"
	"strings"
)

var (
	duckPrefix = regexp.MustCompile(`^(?:[A-Z][\w ]* Error: )+(?:database/sql/driver: [^:]*: )?`)
	// DuckDB says "not found" of an ungrouped column if its SELECT was translated without a FROM clause; see folding.
	ungrouped = regexp.MustCompile(`(?i)column "?(n\d+)"? (?:must appear in the GROUP BY|(?:was )?not found)`)
)

// Explain rewrites a DuckDB error message about the statement, so that it uses the names in the user's GoogleSQL.
func (s *Statement) Explain(message string) string {
	text, _, _ := strings.Cut(message, "\n\nLINE ")
	text = duckPrefix.ReplaceAllString(text, "")
	if !strings.HasPrefix(message, "Binder Error") {
		return text // other errors may quote data, which must not be rewritten
	}
	label := func(name string) string { return cmp.Or(s.labels[name], "(unnamed)") }
	if m := ungrouped.FindStringSubmatch(text); m != nil {
		return "An expression references column " + label(m[1]) + " which is neither grouped nor aggregated"
	}
	text, _, _ = strings.Cut(text, "\n")
	return freshName.ReplaceAllStringFunc(text, label)
}

// freshFor returns a fresh name that errors will report as label.
func (t *translator) freshFor(label string) string {
	if t.labels == nil {
		t.labels = map[string]string{}
	}
	name := t.fresh()
	t.labels[name] = label
	return name
}
