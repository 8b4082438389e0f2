package admin

import (
	"cmp"

	"github.com/kindsync/kindsync/internal/bqsync/runstate"
)

var causeNames = map[string]string{
	"changedSinceLastRun":  "changed since the last run",
	"changedSinceExport":   "changed since the export",
	"cutAt64KB":            "cut at 64 KB by the load",
	"namespaceNotFollowed": "in a namespace that is not synced",
}

func causeName(cause string) string { return cmp.Or(causeNames[cause], cause) }

func differs(found *runstate.Findings) bool {
	return found != nil && found.Missing+found.Extra+found.Stale > 0
}

// ChecksContents reports whether the run compares the rows' contents, and not only their keys.
func (page *runPage) ChecksContents() bool {
	return page.Run.Request.ComparesVersions() || page.Run.Request.Compare != nil
}

// Repairable reports whether to offer a repair of what the run has found.
func (page *runPage) Repairable() bool { return isRepairable(page.Run) }

// Verdict says what the run has found, and what it has done about that.
func (page *runPage) Verdict() string {
	run := page.Run
	switch found, repairs := differs(run.Findings), run.Request.Stores(); {
	case found && repairs && run.State == runstate.Done:
		return "Differences found and repaired"
	case found && repairs && run.State.Ended():
		return "Differences found, and the repair did not finish"
	case found:
		return "Differences found"
	case run.State != runstate.Done:
		return "No differences so far"
	case !page.ChecksContents():
		return "No missing or extra rows"
	}
	return "No differences found"
}
