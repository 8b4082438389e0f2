package bqsync

import (
	"time"

	"github.com/kindsync/kindsync/internal/bqsync/erase"
	"github.com/kindsync/kindsync/internal/bqsync/plan"
	"github.com/kindsync/kindsync/internal/bqsync/rowenc"
	"github.com/kindsync/kindsync/internal/bqsync/runstate"
	"github.com/kindsync/kindsync/internal/bqsync/table"
	"github.com/kindsync/kindsync/internal/problem"
)

// A RunView is a run as callers see it.
type RunView struct {
	ID     string         `json:"id"`
	State  runstate.State `json:"state"`
	Phase  runstate.Phase `json:"phase"`
	Mode   plan.Mode      `json:"mode"`
	Table  string         `json:"table"`
	Kind   string         `json:"kind"`
	Queue  string         `json:"queue"`
	Parent string         `json:"parent,omitempty"`
	// Scheduled marks a run that was started because of every or repairEvery.
	Scheduled bool `json:"scheduled,omitempty"`
	// UpdatedField is the property that the table's incremental runs use, or "" if there is none.
	UpdatedField string `json:"updatedField"`
	// Incremental says what a table that is synced in full would save with incremental runs.
	Incremental *plan.Advice `json:"incremental,omitempty"`
	// NotFound marks a run of one entity that the source does not have.
	NotFound bool `json:"notFound,omitempty"`
	// Namespaces are those that the run covers, as a request names them.
	Namespaces []string `json:"namespaces,omitempty"`

	Created  time.Time  `json:"created"`
	Started  *time.Time `json:"started"`
	Ended    *time.Time `json:"ended"`
	ReadTime *time.Time `json:"readTime"`
	Snapshot bool       `json:"snapshot"` // everything was read at ReadTime

	Progress      float64 `json:"progress"` // of the current phase, from 0 to 1
	Expected      int64   `json:"expected"`
	EntitiesRead  int64   `json:"entitiesRead"`
	KeysListed    int64   `json:"keysListed"`
	Unstamped     int64   `json:"unstamped"`
	BilledReads   int64   `json:"billedReads"`
	BigQueryBytes int64   `json:"bigQueryBytes"`
	Dollars       float64 `json:"dollars"`
	Inserted      int64   `json:"inserted"`
	Updated       int64   `json:"updated"`
	Deleted       int64   `json:"deleted"`

	AddedColumns   []string       `json:"addedColumns"`
	WidenedColumns []string       `json:"widenedColumns"`
	Excluded       []string       `json:"excluded"`
	Hashed         []string       `json:"hashed"`
	Withheld       []rowenc.Count `json:"withheld"`
	Overflow       []rowenc.Count `json:"overflow"`
	HoldsJSON      []string       `json:"holdsJson"`
	JSONPattern    string         `json:"jsonPattern,omitempty"` // a json parameter that would parse the properties in HoldsJSON
	Warnings       []string       `json:"warnings"`
	Error          *problem.Error `json:"error"`
	Retrying       string         `json:"retrying,omitempty"`

	*runstate.Findings
	Kinds         []runstate.ChildRun `json:"kinds,omitempty"`
	ExcludedKinds []string            `json:"excludedKinds,omitempty"`
	// UnfilledColumns are those of the export view that are always NULL.
	UnfilledColumns []string      `json:"unfilledColumns,omitempty"`
	Erasure         *erase.Report `json:"erasure,omitempty"`
	Phases          []PhaseView   `json:"phases"`
	Ranges          []RangeView   `json:"ranges,omitempty"`

	// Request is what to send to run it again.
	Request plan.Request `json:"-"`
}

// A PhaseView is how long a run spent in a phase.
type PhaseView struct {
	Name    runstate.Phase `json:"name"`
	Seconds float64        `json:"seconds"`
}

// A RangeView is one worker's share of the run's last List or Copy.
type RangeView struct {
	Namespace string         `json:"namespace"`
	Start     string         `json:"start,omitempty"`
	End       string         `json:"end,omitempty"`
	State     runstate.State `json:"state"`
	Read      int64          `json:"read"`
	Tasks     int            `json:"tasks"`
}

// ViewOf returns what a run's own record says, without the progress of ranges under way.
func ViewOf(run *runstate.Run) *RunView {
	when := func(t time.Time) *time.Time {
		if t.IsZero() {
			return nil
		}
		return &t
	}
	v := &RunView{
		ID: run.ID, State: run.State, Phase: run.Phase, Mode: run.Plan.Mode, Table: run.TableID(),
		Kind: run.Source.Kind, Queue: run.Queue, Parent: run.Request.Parent, Namespaces: run.Plan.Scope().Labels(), Request: run.Request,
		Created: run.Created, Started: when(run.Started), Ended: when(run.Ended), ReadTime: when(run.ReadTime),
		Scheduled: run.Request.Scheduled, UpdatedField: run.Plan.Stamp, Incremental: run.Advice,
		Snapshot:     !run.NoSnapshot && !run.IsParent(),
		NotFound:     run.State == runstate.Done && run.Plan.Choice == plan.OneKey && run.Counts.EntitiesRead == 0,
		EntitiesRead: run.Counts.EntitiesRead, KeysListed: run.Counts.KeysListed, Unstamped: run.Counts.Unstamped,
		BilledReads: run.Counts.BilledReads, BigQueryBytes: run.Counts.BigQueryBytes, Dollars: run.Counts.Dollars(),
		Inserted: run.Changes.Inserted, Updated: run.Changes.Updated, Deleted: run.Changes.Deleted,
		AddedColumns: orEmpty(run.Changes.AddedColumns), WidenedColumns: orEmpty(run.Changes.WidenedColumns),
		Excluded: orEmpty(table.Subtract(run.Counts.Report.Excluded, run.Leaked)), Overflow: orEmpty(run.Counts.Report.Overflows),
		Hashed: orEmpty(table.Subtract(run.Counts.Report.Hashed, run.Leaked)), Withheld: orEmpty(run.Counts.Report.Withheld),
		HoldsJSON: orEmpty(run.Counts.Report.HoldsJSON), JSONPattern: run.JSONPattern(),
		Warnings: orEmpty(append(run.AllWarnings(), run.Notice.Warnings()...)), Error: run.Error, Retrying: run.Retrying(),
		Findings: run.Verification, Kinds: childrenOf(run), ExcludedKinds: run.ExcludedKinds, UnfilledColumns: run.Unfilled,
	}
	v.Progress, v.Expected = progress(run)
	if run.State == runstate.Done && run.Plan.JudgesStamps {
		v.UpdatedField = run.UpdatedField
	}
	if run.Erases() {
		v.Kinds, v.Erasure = nil, erase.ReportOf(run, time.Now())
		v.Warnings = append(v.Warnings, erase.WarningsOf(run, v.Erasure)...)
	}
	for i, start := range run.History {
		end := time.Now()
		if i+1 < len(run.History) {
			end = run.History[i+1].At
		} else if !run.Ended.IsZero() {
			end = run.Ended
		}
		v.Phases = append(v.Phases, PhaseView{Name: start.Phase, Seconds: end.Sub(start.At).Round(time.Millisecond).Seconds()})
	}
	return v
}

func orEmpty[T any](list []T) []T { return append([]T{}, list...) }
