package report

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/kindsync/kindsync/internal/apiclient"
	"github.com/kindsync/kindsync/internal/plural"
)

// samplesShown is how many sample keys are printed for each table. --json prints them all.
const samplesShown = 10

func (p Printer) findings(run *apiclient.Run, children []*apiclient.Run) {
	p.blank()
	if run.Differences() == 0 {
		p.Line("Found no differences.")
	} else {
		causes := run.Causes
		if len(causes) == 0 {
			causes = map[string]int64{"changedSinceLastRun": run.ChangedSinceLastRun, "damaged": run.Damaged, "undetermined": run.Undetermined}
		}
		p.Line("Found %s: %s missing, %s extra, %s stale.", plural.Of(run.Differences(), "difference"), count(run.Missing), count(run.Extra), count(run.Stale))
		p.Line("By cause: %s.", byCause(causes))
	}
	var columns, samples []string
	for _, r := range append([]*apiclient.Run{run}, children...) {
		if r == nil || r.Findings == nil {
			continue
		}
		for _, c := range r.Columns {
			columns = append(columns, fmt.Sprintf("%s.%s: %s", tableName(r.Table), c.Column, byCause(c.Causes)))
		}
		for _, s := range r.Samples[:min(len(r.Samples), samplesShown)] {
			samples = append(samples, sampleLine(s))
		}
	}
	p.section("Columns that differ", columns)
	p.section("Some of the keys", samples)
	p.advice("Not checked", run.NotChecked)
}

func byCause(causes map[string]int64) string {
	var parts []string
	for _, cause := range slices.Sorted(maps.Keys(causes)) {
		if causes[cause] > 0 {
			parts = append(parts, count(causes[cause])+" "+cause)
		}
	}
	return strings.Join(parts, ", ")
}

func sampleLine(s apiclient.Finding) string {
	key := s.Key
	if s.Namespace != "" {
		key += " in namespace " + s.Namespace
	}
	return fmt.Sprintf("%s is %s (%s)", key, s.Difference, s.Cause)
}
