package table

import (
	"slices"
	"time"

	"github.com/kindsync/kindsync/internal/bqsync/bqname"
	"github.com/kindsync/kindsync/internal/problem"
)

const (
	// RetiredLogOpen is how long a change log still takes rows after it was replaced. The write API can take minutes to learn of the new one.
	RetiredLogOpen = 3 * time.Minute
	// LateRows is the longest that a row can take to arrive in a change log, even a replaced one, after it was read.
	LateRows = RetiredLogOpen + 2*time.Minute
)

// Views records the tables behind a table's live and history views. They are all in its staging dataset.
type Views struct {
	Logs     []Log    `json:"logs,omitempty"`     // oldest first
	Archives []string `json:"archives,omitempty"` // oldest first
	// Seen lists the archives that the last run found in BigQuery. The others were never created, or have been
	// reported as lost.
	Seen []string `json:"seen,omitempty"`
	// Archiving names the jobs that copy rows to an archive, until their run has published. They may keep running
	// after that run is cancelled.
	Archiving Jobs `json:"archiving,omitzero"`
	// Floor is the read time of the last rewrite. The views ignore log rows that were read by then.
	Floor time.Time `json:"floor,omitzero"`
	// Guarded is Written.Guarded as found by the last run that started, whether or not it succeeded.
	Guarded []string  `json:"guarded,omitempty"`
	Expired time.Time `json:"expired,omitzero"` // when old versions were last deleted
	// Trouble says why the last run could not bring the views up to date.
	Trouble *problem.Error `json:"trouble,omitempty"`
}

// Jobs identifies the BigQuery jobs in one location whose IDs start with Name.
type Jobs struct {
	Name     string `json:"name"`
	Location string `json:"location"`
}

// AddArchive appends an archive, unless it is already listed.
func (v *Views) AddArchive(name string) {
	if !slices.Contains(v.Archives, name) {
		v.Archives = append(v.Archives, name)
	}
}

// A Log is a change log: a BigQuery table of recent changes. Its columns never change; a new log replaces it instead.
type Log struct {
	Name    string    `json:"name"`
	Retired time.Time `json:"retired,omitzero"`
}

// IsClosed reports whether every row that the log will ever get was read before that time.
func (l Log) IsClosed(at time.Time) bool { return !l.Retired.IsZero() && at.Sub(l.Retired) > LateRows }

// HasViews reports whether a run under the settings has views to keep or to remove.
func (t Table) HasViews(settings Values) bool {
	return settings.Lag > 0 || settings.History > 0 || t.Published.History > 0 || len(t.Views.Logs)+len(t.Views.Archives) > 0 || t.Views.Trouble != nil ||
		settings.ExportViews != "" || settings.ExportLike != "" || t.Export.View != bqname.Ref{}
}

// OpenLogs names the logs that accept rows, newest first.
func (t Table) OpenLogs(now time.Time) (names []string) {
	if t.Forgotten || t.Flushing.Lag == 0 {
		return nil
	}
	for _, log := range slices.Backward(t.Views.Logs) {
		if log.Retired.IsZero() || now.Sub(log.Retired) < RetiredLogOpen {
			names = append(names, log.Name)
		}
	}
	return names
}

// Shows reports whether a namespace's changes may go into the live view. They may not if the run under way is
// removing that namespace: they would be newer than the run, so it would leave them in the view.
func (t Table) Shows(namespace string) bool {
	return t.Settings.Namespaces.Has(namespace) && (t.Current == nil || t.Current.Reads.IsEmpty() || t.Current.Reads.Has(namespace))
}

// PauseLogs keeps changes out of the table's logs until the current run ends or plans again. Their keys are stored
// meanwhile, and the live view then catches up.
func (t *Table) PauseLogs() {
	if t.Current != nil {
		t.Current.PausesLogs = true
	}
}

// LogsArePaused reports whether the current run has called PauseLogs.
func (t Table) LogsArePaused() bool { return t.Current != nil && t.Current.PausesLogs }

// IsStartingView reports whether the run under way creates the table's live view, or resumes it.
func (t Table) IsStartingView() bool { return t.IsRetuning() && t.Current.Timing.Lag > 0 }

// CatchUpInterval returns the time between attempts to log changes that have not reached the live view. It is
// half of the lag, which leaves the other half for the attempt.
func (t Table) CatchUpInterval() time.Duration {
	lag := t.Flushing.Lag
	if t.IsStartingView() {
		lag = t.Current.Timing.Lag
	}
	return max(minFreshness, lag/2)
}
