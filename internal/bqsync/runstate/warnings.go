package runstate

import (
	"fmt"
	"slices"
)

// warnedProperties bounds the warnings about overflow; the run's overflow list has the rest.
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
		warnings = append(warnings, fmt.Sprintf("%d entities lack %q or hold it unindexed, so every incremental run reads them.", n, r.Plan.Settings.UpdatedField))
	}
	if r.Outcome == Done {
		warnings = append(warnings, r.Plan.Unmatched(r.Counts.Report.Matches, "any entity read so far")...)
	}
	overflows := r.Counts.Report.Overflows
	for _, o := range overflows[:min(len(overflows), warnedProperties)] {
		what := fmt.Sprintf("Property %q", o.Property)
		if o.Property == "" {
			what = "Some other property"
		}
		warnings = append(warnings, fmt.Sprintf("%s is in __overflow__ because %s (count %d; sample key %s).", what, o.Reason, o.Count, o.SampleKey))
	}
	if more := len(overflows) - warnedProperties; more > 0 {
		warnings = append(warnings, fmt.Sprintf("%d more are listed under overflow.", more))
	}
	return warnings
}
