package admin

import (
	"context"
	"net/http"
	"slices"
	"time"

	"github.com/kindsync/kindsync/internal/preflight"
)

// A setup is what the checks of the deployment found, and when.
type setup struct {
	Checks []preflight.Check
	At     time.Time
}

// Failed returns the checks that did not pass.
func (s *setup) Failed() []preflight.Check {
	if s == nil {
		return nil
	}
	return slices.DeleteFunc(slices.Clone(s.Checks), func(c preflight.Check) bool { return c.OK })
}

// checkSetup runs the preflight checks without a destination. Checking one creates a table in it, which only a POST may do.
func (p *pages) checkSetup(ctx context.Context) (*setup, error) {
	checks := p.Preflight(ctx, preflight.Target{})
	return &setup{Checks: checks, At: time.Now()}, nil
}

func (p *pages) recheck(w http.ResponseWriter, r *http.Request) error {
	p.checks.clear()
	p.catalogs.clear()
	return seeOther(w, r, filterOf(r.Form).At("/admin"))
}
