package table

import (
	"cmp"
	"slices"
	"time"

	"github.com/kindsync/kindsync/internal/bqsync/rowenc"
	"github.com/kindsync/kindsync/internal/plural"
	"github.com/kindsync/kindsync/internal/problem"
)

// recentRuns is how many runs a table remembers, so that an overview reads no runs.
const recentRuns = 20

// A Summary is what a table remembers of a run.
type Summary struct {
	ID           string        `json:"id"`
	Mode         string        `json:"mode"`
	Rebuild      bool          `json:"rebuild,omitempty"`
	State        string        `json:"state"`
	Ended        time.Time     `json:"ended"`
	Duration     time.Duration `json:"duration"`
	EntitiesRead int64         `json:"entitiesRead"`
	RowsChanged  int64         `json:"rowsChanged"`
	Dollars      float64       `json:"dollars"`
}

// Remember adds a run to the table's recent ones, and its cost to the month's.
func (t *Table) Remember(run Summary) {
	t.Spending.add(run.Dollars, run.Ended)
	t.Recent = slices.Insert(t.Recent[:min(len(t.Recent), recentRuns-1)], 0, run)
}

// Effects describe what a run will have done to its table if it succeeds.
type Effects struct {
	Settings Values   `json:"settings"` // the result of Apply
	Covers   Coverage `json:"covers"`
	Written

	Rewrites bool `json:"rewrites,omitempty"` // every row is written again, in every namespace
	Narrows  bool `json:"narrows,omitempty"`  // some namespace is removed from the table
	IsFlush  bool `json:"isFlush,omitempty"`  // its deletes count against maxLiveDeletes

	LeavesNoKeptRows bool `json:"leavesNoKeptRows,omitempty"`
	ClearsSpared     bool `json:"clearsSpared,omitempty"`
	// Settles is the revision of the dataset's file that the run applies to the table.
	Settles int64 `json:"settles,omitempty"`
	// StandingMaxDeletes is the maxDeletes of a whole sync.
	StandingMaxDeletes *int64 `json:"standingMaxDeletes,omitempty"`
}

// A Result is what a run that succeeded did.
type Result struct {
	Stored           Stored
	ReadTime         time.Time
	Parent           string
	Merged           bool      // a MERGE ran
	Written, Deleted int64     // rows
	Scanned          bool      // it compared whole rows with every entity that it covers
	Added            int64     // the change in the number of rows
	FoundModified    time.Time // the table's modification time before the run wrote to it
	Report           rowenc.Report
	Fingerprint      Fingerprint
	Ended            time.Time
}

// Configure stores a change that has taken effect. settings is what Apply returned for it.
func (t *Table) Configure(c Change, settings Values, narrows bool) {
	had := t.Settings.Namespaces
	if !c.ForDataset {
		t.Settings = t.Settings.succeeded(c)
		if given := c.Values.Namespaces; c.ResetsNamespaces() || !had.Covers(given) {
			t.OwnNamespaces = !given.IsEmpty()
		}
	}
	if t.Settings.Namespaces = settings.Namespaces; !narrows {
		t.Settings.Namespaces = had.With(settings.Namespaces)
	}
	t.Unconfirmed = t.Unconfirmed.Without(t.Settings.Namespaces)
	if c.resets(maxLiveDeletesName) {
		t.Flushing.MaxDeletes = nil
	}
	p := &t.Published
	p.JSON, p.Raw, p.Keeps = intersect(p.JSON, settings.JSON), intersect(p.Raw, settings.Raw), p.Keeps && settings.KeepsDeleted()
	t.Flushing.Timing = timingOf(settings)
	t.Flushing.review(settings, t.SyncedAt())
}

// Succeed stores the change of a run that has succeeded, and the state in which it left the table.
func (t *Table) Succeed(c Change, e Effects, r Result) {
	t.Configure(c, e.Settings, e.Narrows)
	p := &t.Published
	checkedEveryRow := e.Covers.IsWhole() && r.Scanned && e.Covers.Namespaces.Covers(t.Settings.Namespaces)
	// An unexpected number of rows reveals an outside write that happened while the run was publishing.
	p.Edited = p.IsEdited(r.FoundModified) && !checkedEveryRow || r.Stored.Rows != p.Rows+r.Added
	p.Stored, p.ReadTime, p.Parent = r.Stored, r.ReadTime, r.Parent
	p.Fingerprint = p.Fingerprint.After(r.Fingerprint, r.Merged)
	p.Spec, p.Written, p.Keeps = e.Settings.Spec(), e.Written, e.Settings.KeepsDeleted() && (p.Keeps || r.Merged)
	p.Matches = r.Report.Matches.Combine(p.Matchable(), intersect)
	p.NoKeptRows, p.HadOthers, p.History = e.LeavesNoKeptRows, p.HadOthers || e.Narrows, e.Settings.History
	if len(e.Settings.ClusterBy) > 0 || r.Merged {
		p.ClusterBy = e.Settings.ClusterBy
	}
	t.KeptBeforeFormat2 = t.KeptBeforeFormat2 && p.Keeps && !e.ClearsSpared
	if e.Rewrites {
		t.RewriteOwed, t.RewriteTried, p.Synced, p.SyncedAll = "", false, nil, time.Time{}
		if r.Written > 0 {
			p.Rewritten = r.ReadTime
		}
	}
	if e.Covers.IsWhole() {
		p.noteSynced(e.Covers.Namespaces, r.ReadTime)
	}
	if e.Covers.ReadsAllOf(t.Settings.Namespaces) {
		p.ReadWhole = r.ReadTime
	}
	if p.Settled = max(p.Settled, e.Settles); c.Whole {
		t.Owed = nil
	}
	t.Contents.Note(r.Report, r.ReadTime, checkedEveryRow)
	if t.Source.System == "" && (e.Covers.IsWhole() || e.IsFlush) {
		t.Spending.addExport(r.Stored.Rows, r.Ended)
	}
	if e.IsFlush {
		p.Flushed = r.ReadTime
		if r.Deleted > 0 {
			t.Flushing.count(r.Deleted, r.ReadTime)
		}
	}
	t.Flushing.MaxDeletes = cmp.Or(e.StandingMaxDeletes, t.Flushing.MaxDeletes)
	t.Flushing.review(e.Settings, t.SyncedAt())

	done := e.Covers
	if c.ResetsNamespaces() && done.Namespaces.Covers(t.Settings.Namespaces) {
		done.Namespaces = Namespaces{All: true} // faults in the namespaces that were removed need no run
	}
	t.clearFaults(done, func(Fault) bool { return true })
}

func (p *Published) noteSynced(scope Namespaces, at time.Time) {
	if scope.All {
		p.Synced, p.SyncedAll = nil, at
		return
	}
	// Only a table with namespace=* can collect this many names. Dropping them is safe, because SyncedAll remains.
	if p.Synced == nil || len(p.Synced) > 2*MaxNamedNamespaces {
		p.Synced = map[string]time.Time{}
	}
	for _, namespace := range scope.Names {
		p.Synced[namespace] = at
	}
}

// Fail records a run that failed, and that would have had the given effects. submitted means that it had
// submitted BigQuery jobs, which may have committed all the same.
func (t *Table) Fail(run string, cause *problem.Error, e Effects, submitted bool) {
	if submitted && t.IsPublished() && !t.Settings.Namespaces.Covers(e.Covers.Namespaces) {
		t.Published.HadOthers = true
	}
	owed := e.Covers
	owed.Depth = min(owed.Depth, Stamps) // any sync of those keys will do
	t.addFault(Fault{Run: run, Error: cause, Owed: owed})
}

// StopFlushes records a flush that failed because it would have passed the limit on live deletes.
func (t *Table) StopFlushes(stop Stop, readTime time.Time) {
	t.Flushing.count(0, readTime)
	t.Flushing.Stop = &stop
}

// Damage is what a verification found.
type Damage struct {
	Rows   int64 // rows that are wrong although their entities have not changed since the table was synced
	Others int64 // other rows that differ; a recent write to the entity can hide damage to its row
	Stale  bool  // some rows have the wrong contents, as opposed to being missing or extra
}

// Verified records what a verification without repair found in the keys that it compared.
func (t *Table) Verified(run string, compared Coverage, found Damage) {
	if found.Rows == 0 {
		if found.Others == 0 {
			t.clearFaults(compared, func(f Fault) bool { return f.Damage })
		}
		return
	}
	t.Published.Edited = true
	owed, remedy := Coverage{Namespaces: compared.Namespaces.Within(t.Settings.Namespaces), Depth: Keys}, "Verify again with repair=true."
	if found.Stale {
		owed.Depth, remedy = Entities, "Verify again with deep=true and repair=true."
	}
	message := "a verification found " + plural.Phrase(found.Rows, "row that should have been right and is not", "rows that should have been right and are not")
	t.addFault(Fault{Run: run, Error: problem.New(problem.Corrupt, message, remedy), Damage: true, Owed: owed})
}
