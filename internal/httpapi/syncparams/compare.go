package syncparams

import (
	"fmt"
	"regexp"
	"strings"
	"time"

	"github.com/kindsync/kindsync/internal/bqsync/bqname"
	"github.com/kindsync/kindsync/internal/bqsync/plan"
	"github.com/kindsync/kindsync/internal/httpapi/web"
	"github.com/kindsync/kindsync/internal/problem"
)

// exportFolder matches the name of an export's folder, which starts with the time in UTC at which the export began.
var exportFolder = regexp.MustCompile(`^(?:.*/)?(\d{4}-\d\d-\d\dT\d\d:\d\d:\d\d)_\d+/?$`)

func parseComparison(p *web.Params) *plan.Comparison {
	c := new(plan.Comparison)
	var ok bool
	if with := p.String("with"); strings.TrimSpace(with) != "" {
		if c.With, ok = bqname.ParseTyped(with); !ok {
			p.Fail(problem.BadParameter("with", fmt.Sprintf("%.200q is not a table's name", with), "Write PROJECT:DATASET.TABLE or, with kind=*, PROJECT:DATASET."))
		}
	}
	if asOf := strings.TrimSpace(p.String("asOf")); asOf != "" {
		if c.AsOf, ok = parseMoment(asOf); !ok || c.AsOf.After(time.Now().Add(time.Minute)) {
			p.Fail(problem.BadParameter("asOf", fmt.Sprintf("%.100q is not a past time with its zone", asOf),
				"Write it as 2026-01-05T02:00:00Z, with %2B for a +, or give the name of the export's folder."))
		}
	}
	return c
}

// parseMoment refuses a time without a zone. An error of a few hours would make real differences look like later writes.
func parseMoment(text string) (time.Time, bool) {
	text = exportFolder.ReplaceAllString(text, "${1}Z")
	for _, layout := range []string{time.RFC3339, "2006-01-02 15:04:05Z07:00", "2006-01-02 15:04:05Z07", "2006-01-02 15:04:05 UTC"} {
		if t, err := time.Parse(layout, text); err == nil {
			return t.UTC(), true
		}
	}
	return time.Time{}, false
}
