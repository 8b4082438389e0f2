package runstate

import (
	"fmt"
	"slices"
	"strings"

	"github.com/kindsync/kindsync/internal/bqsync/pattern"
	"github.com/kindsync/kindsync/internal/bqsync/redact"
	"github.com/kindsync/kindsync/internal/bqsync/rowenc"
	"github.com/kindsync/kindsync/internal/plural"
)

// warnedProperties bounds the warnings about overflow, and about what is withheld. The run's lists have the rest.
const warnedProperties = 20

// AllWarnings returns the run's own warnings, and those that follow from its counts.
func (r *Run) AllWarnings() []string {
	warnings := slices.Clone(r.Warnings)
	if r.NoSnapshot && !r.Work.ReadTime.Equal(r.ReadTime) {
		warnings = append(warnings, "The read time expired and the run went on at a fresh one, so the table is not a single snapshot. Raise parallelism to finish within the hour.")
	} else if r.NoSnapshot {
		warnings = append(warnings, "A scan of this source has no snapshot: each item is as it was when the scan reached it.")
	}
	if n := r.Counts.Unstamped; n > 0 {
		warnings = append(warnings, fmt.Sprintf("Property %q is missing or unindexed in %s, which every incremental run therefore reads.", r.Plan.Stamp, plural.Of(n, "entity")))
	}
	if r.Outcome == Done {
		warnings = append(warnings, r.Plan.Unmatched(r.Counts.Report.Matches, "any entity read so far")...)
	}
	report := r.Counts.Report
	warnings = append(warnings, describe(report.Withheld, "withheld", "is withheld")...)
	if slices.ContainsFunc(report.Withheld, func(c rowenc.Count) bool {
		return c.Reason == redact.Pickle.String() || c.Reason == redact.Java.String()
	}) {
		warnings = append(warnings, "If a pickle or a Java object holds nothing that you restrict, let it through by naming its property in raw.")
	}
	warnings = append(warnings, describe(report.Overflows, "overflow", "is in __overflow__")...)
	// Every run lists these, but only the one that makes their columns warns: some users want the text as it is.
	if len(report.HoldsJSON) > 0 && len(r.Changes.AddedColumns) > 0 {
		warnings = append(warnings, fmt.Sprintf("There is JSON or a serialized entity in %s. To query inside it, add the setting json=%.2000s",
			plural.Names(report.HoldsJSON), r.JSONPattern()))
	}
	return warnings
}

// JSONPattern returns the json parameter that would open the properties which hold JSON.
func (r *Run) JSONPattern() string {
	alternatives := make([]string, len(r.Counts.Report.HoldsJSON))
	for i, path := range r.Counts.Report.HoldsJSON {
		alternatives[i] = pattern.Exactly(path)
	}
	return strings.Join(alternatives, ",")
}

func describe(counts []rowenc.Count, list, fate string) (warnings []string) {
	for _, c := range counts[:min(len(counts), warnedProperties)] {
		what := fmt.Sprintf("Property %q", c.Property)
		if c.Property == "" {
			what = "Some other property"
		}
		warnings = append(warnings, fmt.Sprintf("%s %s because %s (count %d; sample key %s).", what, fate, c.Reason, c.Count, c.SampleKey))
	}
	if more := len(counts) - warnedProperties; more > 0 {
		warnings = append(warnings, fmt.Sprintf("%s listed under %s.", plural.Phrase(more, "more is", "more are"), list))
	}
	return warnings
}
