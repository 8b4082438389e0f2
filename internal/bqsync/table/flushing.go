package table

import (
	"cmp"
	"time"

	"github.com/kindsync/kindsync/internal/problem"
)

// Flushing is the state of a table's flushes, the runs that apply Datastore's change events to it.
type Flushing struct {
	Timing

	// MaxDeletes is the last maxDeletes that a whole sync had. It limits flushes if no setting does.
	MaxDeletes *int64 `json:"maxDeletes,omitempty"`
	// Deleted counts what flushes have deleted from Since on. A whole sync after Since starts the count again.
	Deleted int64     `json:"deleted,omitempty"`
	Since   time.Time `json:"since,omitzero"`
	Stop    *Stop     `json:"stop,omitempty"`

	// ViewBehind says why changes have not been reaching the live view.
	ViewBehind *problem.Error `json:"viewBehind,omitempty"`
}

// Timing holds the settings that handling an event needs. They are copied from the last run, so that an event
// need not read the dataset's record.
type Timing struct {
	Off       bool          `json:"off,omitempty"` // the table ignores events
	Freshness time.Duration `json:"freshness,omitempty"`
	Lag       time.Duration `json:"lag,omitempty"`
	Queue     string        `json:"queue,omitempty"`
}

func timingOf(settings Values) Timing {
	return Timing{Off: settings.IgnoresEvents(), Freshness: settings.Freshness, Lag: settings.Lag, Queue: settings.Queue}
}

// A Stop records a flush that would have passed the limit on live deletes.
type Stop struct {
	Run   string         `json:"run"`
	Limit int64          `json:"limit"`
	Error *problem.Error `json:"error"`
}

// Limit returns how many rows flushes may delete between two whole syncs, or nil if any number.
func (f Flushing) Limit(settings Values) *int64 {
	return cmp.Or(settings.MaxLiveDeletes, settings.MaxDeletes, f.MaxDeletes)
}

func (f *Flushing) count(deleted int64, at time.Time) {
	if f.Deleted += deleted; f.Since.IsZero() {
		f.Since = at
	}
}

// review resets the count of deletes after a whole sync, and resumes stopped flushes if the limit has been raised.
func (f *Flushing) review(settings Values, syncedAt time.Time) {
	if !f.Since.IsZero() && !syncedAt.Before(f.Since) {
		f.Deleted, f.Since, f.Stop = 0, time.Time{}, nil
	}
	if limit := f.Limit(settings); f.Stop != nil && (limit == nil || *limit > f.Stop.Limit) {
		f.Stop = nil
	}
}

// Hears reports whether the table needs the events of a namespace, either for its rows or for the run under way.
func (t Table) Hears(namespace string) bool {
	return !t.Forgotten && (t.Current != nil && !t.Current.Timing.Off && t.Current.Reads.Has(namespace) ||
		t.IsPublished() && !t.Flushing.Off && (t.Settings.Namespaces.Has(namespace) || t.Unconfirmed.Has(namespace)))
}

// TakesFlushes reports whether a flush may start. None may after a rewrite has failed: each flush would turn
// into that rewrite, and pay for another full scan.
func (t Table) TakesFlushes() bool {
	return !t.Forgotten && (t.Current != nil || t.IsPublished()) && !t.RewriteTried && t.Flushing.Stop == nil && !t.Flushing.Off
}

// IsRetuning reports whether the run under way changes how the table's events are handled. A cached copy of
// the table's record must not be used while it does.
func (t Table) IsRetuning() bool { return t.Current != nil && t.Current.Retunes }
