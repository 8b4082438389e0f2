package table

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/kindsync/kindsync/internal/problem"
)

// A State says whether a table can be relied on.
type State string

// The states. A table has the first that applies.
const (
	Failed     State = "failed"
	Damaged    State = "damaged"
	Stale      State = "stale"
	Incomplete State = "incomplete"
	OK         State = "ok"
)

const (
	checkTheSweep = "Look at the table's last runs, and check that Cloud Scheduler's job for /sweep is running."
	syncOrWait    = "Sync the kind. If the table has a schedule, the next sweep does that."
)

// A Status is a table's state, and the reason for it.
type Status struct {
	Table    string         `json:"table"`
	State    State          `json:"state"`
	SyncedAt time.Time      `json:"syncedAt,omitzero"` // the last whole sync
	DataTime time.Time      `json:"dataTime,omitzero"` // the last whole sync, or a later flush
	Every    string         `json:"every,omitempty"`
	NextSync time.Time      `json:"nextSync,omitzero"` // when the sweep will start one
	Run      string         `json:"run,omitempty"`     // the one that failed, or found damage
	Error    *problem.Error `json:"error,omitempty"`
}

// A Sighting is what BigQuery says of a table now. The zero Sighting means that it was not asked.
type Sighting struct {
	Asked   bool
	Err     error
	Created []time.Time // of the tables that have its name
}

// isDropped reports whether the table that the last run left is gone. A run under way may have replaced it.
func (s Sighting) isDropped(t Table) bool {
	return s.Asked && s.Err == nil && t.IsPublished() &&
		!slices.ContainsFunc(s.Created, func(created time.Time) bool { return t.Current != nil || created.Equal(t.Published.Created) })
}

// StatusOf decides a table's state. A table is stale if it is behind its own schedule, or older than a nonzero maxAge.
func StatusOf(d Dataset, t Table, seen Sighting, maxAge time.Duration, now time.Time) Status {
	s := Status{Table: t.Ref.String(), State: OK, SyncedAt: t.SyncedAt(), DataTime: t.Published.ReadTime}
	if !s.SyncedAt.IsZero() {
		s.DataTime = later(s.SyncedAt, t.Published.Flushed)
	}
	schedule := ScheduleOf(d, t, now)
	every, repairEvery := schedule.Settings.Every.Duration(), schedule.Settings.RepairEvery.Duration()
	if every > 0 {
		s.Every, s.NextSync = schedule.Settings.Every.String(), later(schedule.Sync, now).UTC()
	}
	explain := func(state State, message, remedy string) {
		s.State, s.Error = state, problem.New(problem.Conflict, message, remedy)
	}
	failure := slices.IndexFunc(t.Faults, func(f Fault) bool { return !f.Damage })
	switch owed := t.RewriteReason(schedule.Settings); {
	case t.Flushing.Stop != nil:
		s.State, s.Run, s.Error = Failed, t.Flushing.Stop.Run, t.Flushing.Stop.Error
	case failure >= 0:
		s.State, s.Run, s.Error = Failed, t.Faults[failure].Run, t.errorOf(t.Faults[failure])
	case len(t.Faults) > 0:
		s.State, s.Run, s.Error = Damaged, t.Faults[0].Run, t.Faults[0].Error
	case maxAge > 0 && !s.SyncedAt.IsZero() && now.Sub(s.SyncedAt) > maxAge:
		explain(Stale, fmt.Sprintf("the table was last synced whole at %s", s.SyncedAt.UTC().Format(time.RFC3339)), "Sync the kind, and check its schedule.")
	case every > 0 && !s.SyncedAt.IsZero() && now.Sub(s.SyncedAt) > overdueAfter(every):
		explain(Stale, fmt.Sprintf("the table should be synced every %s, but was last synced whole at %s", s.Every, s.SyncedAt.UTC().Format(time.RFC3339)), checkTheSweep)
	case repairEvery > 0 && t.IsPublished() && now.Sub(t.ReadWholeAt()) > overdueAfter(repairEvery):
		explain(Stale, fmt.Sprintf("the table should have a deep repair every %s, but all its entities were last read at %s",
			schedule.Settings.RepairEvery, t.ReadWholeAt().UTC().Format(time.RFC3339)), checkTheSweep)
	case owed != "" && t.RewriteTried:
		explain(Incomplete, "every row has to be written again, because "+owed, "Sync the kind, unless a run is under way. Events are not applied until that sync succeeds.")
	case seen.isDropped(t):
		explain(Incomplete, "the table was dropped in BigQuery", "Sync the kind to make it again, or forget the table.")
	case owed != "":
		explain(Incomplete, "every row has to be written again, because "+owed, "Sync the kind.")
	case !t.IsPublished() && d.File != nil:
		explain(Incomplete, "no run has succeeded on the table yet", syncOrWait)
	case d.Owes(t) != "":
		explain(Incomplete, fmt.Sprintf("the dataset's file has changed %s, and no sync has carried that out", d.Owes(t)), syncOrWait)
	case !t.IsPublished() && t.Settings.Namespaces.IsEmpty():
		explain(Incomplete, "no run has succeeded on the table yet", "If none is under way, send the table's first request again, with its namespace and its other settings.")
	case len(t.Published.Synced) == 0 && t.Published.SyncedAll.IsZero() && t.Unconfirmed.IsEmpty():
		explain(Incomplete, "the whole kind has not been synced yet", "Sync the whole kind. A key range or one entity does not count.")
	case s.SyncedAt.IsZero() || !t.Unconfirmed.All && !t.Unconfirmed.IsEmpty():
		explain(Incomplete, "not every namespace of the table has been synced whole", "Sync the kind, with no namespace parameter.")
	case t.Views.Trouble != nil:
		explain(Incomplete, "the table was synced, but its views could not be brought up to date: "+t.Views.Trouble.Message, t.Views.Trouble.Remedy)
	case t.Flushing.ViewBehind != nil && t.Flushing.Lag > 0:
		s.State, s.Error = Stale, t.Flushing.ViewBehind
	case seen.Err != nil:
		explain(Incomplete, fmt.Sprintf("it is not known whether the table is still there: %.500v", seen.Err), "Ask again. If this lasts, call /preflight.")
	}
	return s
}

// errorOf returns a fault's error. If the failed run asked for new namespaces, the remedy also says how to
// withdraw them.
func (t Table) errorOf(f Fault) *problem.Error {
	unfollowed := f.Owed.Namespaces.Without(t.Settings.Namespaces)
	if len(unfollowed.Names) == 0 || !t.IsPublished() {
		return f.Error
	}
	return problem.New(f.Error.Kind, f.Error.Message, f.Error.Remedy+fmt.Sprintf(
		" The run asked for namespace %.200s. If you do not want it, sync with reset=namespace and the namespaces that you want.", strings.Join(unfollowed.Labels(), ", ")))
}

// RewriteReason says why every row has to be written again to fit the settings, or returns "".
func (t Table) RewriteReason(settings Values) string {
	changed := ""
	if setting := settings.Spec().Differing(t.Published.Spec); setting != "" && t.IsPublished() {
		changed = setting + " has changed"
	}
	return cmp.Or(t.RewriteOwed, changed, t.Published.Outdated)
}
