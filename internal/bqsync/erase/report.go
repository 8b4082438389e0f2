package erase

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/kindsync/kindsync/internal/bqsync/plan"
	"github.com/kindsync/kindsync/internal/bqsync/runstate"
	"github.com/kindsync/kindsync/internal/bqsync/table"
	"github.com/kindsync/kindsync/internal/problem"
)

const (
	day = 24 * time.Hour
	// BigQuery keeps deleted rows for failSafe after time travel, and a job's parameters for jobHistory.
	failSafe   = 7 * day
	jobHistory = 184 * day
	// trimAfter is when a flush may take an erase's digests out of a change log. The margin is for clocks.
	trimAfter = table.LateRows + 30*time.Second
	// keysInWarning limits the keys that a warning names. The report's lists have the rest.
	keysInWarning = 5
)

// A Report is what callers see of an erase.
type Report struct {
	Tables []TableReport `json:"tables"`
	// StillExist has keys whose entities are in Datastore. MoreExist means that it is not all of them.
	StillExist []string `json:"stillExist"`
	MoreExist  bool     `json:"moreExist,omitempty"`
	// NotFound lists the requested keys for which no table held anything. It is empty until every table has been searched.
	NotFound []string    `json:"notFound"`
	Remains  []Remainder `json:"remains"`
}

// A TableReport is what was removed from one table.
type TableReport struct {
	Table string         `json:"table"`
	Kind  string         `json:"kind"`
	Run   string         `json:"run,omitempty"`
	State runstate.State `json:"state,omitempty"` // a dry run has none
	runstate.Removed
	Error *problem.Error `json:"error,omitempty"`
}

// A Remainder is something that erasing cannot remove.
type Remainder struct {
	What  string     `json:"what"`
	Until *time.Time `json:"until"` // nil if the service cannot tell
}

// ReportOf returns the report of a parent, or of one table's run.
func ReportOf(run *runstate.Run, now time.Time) *Report {
	if !run.Ended.IsZero() {
		now = run.Ended
	}
	tables := run.Children
	if !run.IsParent() {
		tables = []runstate.ChildRun{{Kind: run.Source.Kind, Table: run.TableID(), Run: run.ID, State: run.State, Error: run.Error}}
	}
	report := newReport(*run.Request.Erase, tables, run.Erased, run.IsParent() && run.Outcome == runstate.Done, now)
	for i, t := range report.Tables {
		if run.State == runstate.Cancelled && t.Run == "" && !t.State.Ended() {
			report.Tables[i].State = runstate.Cancelled
		}
	}
	return report
}

// WarningsOf returns the warnings that follow from a run's report.
func WarningsOf(run *runstate.Run, report *Report) []string {
	warnings := report.warnings(*run.Request.Erase)
	if run.IsParent() && run.Outcome == runstate.Cancelled {
		warnings = append(warnings, "The erase was cancelled, so the tables that are not done may still hold the rows. A table whose rows were already being deleted is finished.")
	}
	return warnings
}

// newReport builds a report. complete says whether every table has been searched.
func newReport(erasure plan.Erasure, tables []runstate.ChildRun, erased *runstate.Erased, complete bool, at time.Time) *Report {
	erased = erased.With(nil)
	r := &Report{
		Tables: []TableReport{}, NotFound: []string{}, StillExist: append([]string{}, erased.Existing...), MoreExist: erased.MoreExist,
		Remains: remainders(erased, erasure.Descendants, at.UTC().Truncate(time.Second).Add(time.Second)),
	}
	for _, t := range tables {
		r.Tables = append(r.Tables, TableReport{Table: t.Table, Kind: t.Kind, Run: t.Run, State: t.State, Removed: erased.Removed[t.Table], Error: t.Error})
	}
	for i, key := range erasure.Keys {
		if _, matched := slices.BinarySearch(erased.Matched, i); complete && !matched {
			r.NotFound = append(r.NotFound, key)
		}
	}
	return r
}

func remainders(erased *runstate.Erased, descendants bool, at time.Time) (all []Remainder) {
	add := func(what string, lasts time.Duration) {
		all = append(all, Remainder{What: what, Until: new(at.Add(lasts))})
	}
	for _, dataset := range slices.Sorted(maps.Keys(erased.TimeTravel)) {
		window := erased.TimeTravel[dataset]
		add(fmt.Sprintf("Removed rows can be read through BigQuery's time travel in dataset %s.", dataset), window)
		add(fmt.Sprintf("Google can recover removed rows from BigQuery's fail-safe storage of dataset %s.", dataset), window+failSafe)
	}
	if erased.HasLogs {
		all = append(all, Remainder{What: "Change logs hold a SHA-256 digest of each key. A change that was on its way may still reach a log, where no view shows it, " +
			"and an event that comes later puts its key there. Flushes remove all of these, beginning about 6 minutes after the erase. A table that takes no flushes keeps them until it is synced."})
	}
	if erased.HasLogs && descendants {
		all = append(all, Remainder{What: "A descendant that was created and deleted just before the erase is missed if none of its events had arrived. Erasing again a few minutes later removes it."})
	}
	add("The keys are in the records of this run and of earlier ones, until garbage collection removes those.", runstate.RunsKept)
	add("The keys are in the parameters of BigQuery jobs, which the project's job history shows.", jobHistory)
	return append(all,
		Remainder{What: "Keys that were sent in a URL are in Cloud Run's request logs, and keys may be in BigQuery's audit logs, for as long as Cloud Logging retains those."},
		Remainder{What: "Copies that Kindsync did not make are untouched: snapshots, exports, derived tables, cached query results and Datastore's own backups."})
}

func (r *Report) warnings(erasure plan.Erasure) (warnings []string) {
	if len(r.NotFound) > 0 {
		warnings = append(warnings, fmt.Sprintf("Nothing was found for %s in namespace %s, so nothing was erased for it. Unless it was erased before, "+
			`check the namespace, the database, the kind and the ancestors, and whether the ID is a number or a name: ["User",42] is not ["User","42"].`,
			describeKeys(r.NotFound), table.NamespaceLabel(erasure.Namespace)))
	}
	if len(r.StillExist) > 0 {
		warnings = append(warnings, fmt.Sprintf("An entity still exists in Datastore for %s, so its current row stays and only its past versions are erased. "+
			"To erase it completely, delete it in Datastore and erase again.", describeKeys(r.StillExist)))
	}
	return warnings
}

// describeKeys names the first few keys, for use in a sentence.
func describeKeys(keys []string) string {
	if len(keys) == 1 {
		return fmt.Sprintf("the key %.300s", keys[0])
	}
	text := fmt.Sprintf("each of the keys %.1500s", strings.Join(keys[:min(len(keys), keysInWarning)], ", "))
	if more := len(keys) - keysInWarning; more > 0 {
		text += fmt.Sprintf(" and %d more", more)
	}
	return text
}
