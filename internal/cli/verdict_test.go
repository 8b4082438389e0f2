package cli

import (
	"testing"

	"github.com/kindsync/kindsync/internal/apiclient"
)

func TestUnmended(t *testing.T) {
	type findings = apiclient.Findings
	run := func(mode string, f findings) *apiclient.Run { return &apiclient.Run{Mode: mode, Findings: &f} }
	compared := findings{Stale: 7, ChangedSinceLastRun: 1, Causes: map[string]int64{"changedSinceExport": 1, "hashed": 2, "aCauseOfALaterVersion": 4}}
	for name, tc := range map[string]struct {
		run              *apiclient.Run
		children         []*apiclient.Run
		want, unexpected int64
	}{
		"a sync":                      {&apiclient.Run{Mode: "incremental"}, nil, 0, 0},
		"a verification":              {run("verify", findings{Missing: 1, Extra: 2, Stale: 4, ChangedSinceLastRun: 3}), nil, 7, 4},
		"a repair":                    {run("repair", findings{Missing: 1}), nil, 0, 0},
		"a comparison":                {run("compare", compared), nil, 7, 4},
		"every kind verified":         {run("kinds", findings{Extra: 2}), []*apiclient.Run{run("verify", findings{Extra: 2})}, 2, 2},
		"every kind repaired":         {run("kinds", findings{Extra: 2}), []*apiclient.Run{run("repair", findings{Extra: 2}), {Mode: "full"}}, 0, 0},
		"a kind that has no table":    {run("kinds", findings{Missing: 5, ChangedSinceLastRun: 2}), []*apiclient.Run{run("repair", findings{Missing: 2, ChangedSinceLastRun: 2})}, 3, 3},
		"a kind's run is not at hand": {run("kinds", findings{Extra: 2}), []*apiclient.Run{nil}, 2, 2},
	} {
		if got, unexpected := unrepaired(tc.run, tc.children, false), unrepaired(tc.run, tc.children, true); got != tc.want || unexpected != tc.unexpected {
			t.Errorf("%s: %d rows and %d unexpected, want %d and %d", name, got, unexpected, tc.want, tc.unexpected)
		}
	}
}
