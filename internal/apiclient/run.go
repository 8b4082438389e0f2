package apiclient

import "time"

// A State is how far a run has come.
type State string

// The states in which a run has ended.
const (
	Done      State = "done"
	Failed    State = "failed"
	Cancelled State = "cancelled"
)

// Ended reports whether the state is final.
func (s State) Ended() bool { return s == Done || s == Failed || s == Cancelled }

// A Run holds the fields of a run that the client shows. openapi.yaml describes each of them.
type Run struct {
	Reply
	ID, Table, Kind string
	State           State
	Phase, Mode     string
	UpdatedField    string
	Created, Ended  time.Time
	Progress        float64

	EntitiesRead, KeysListed, BilledReads int64
	Inserted, Updated, Deleted            int64
	Dollars                               float64

	AddedColumns, WidenedColumns, Excluded, Hashed []string
	Overflow, Withheld                             []Overflow

	Warnings []string
	Error    *Problem
	Retrying string

	*Findings // nil unless the run has compared
	Kinds     []ChildRun
	Erasure   *Erasure
}

// Overflow counts the rows in which a property did not fit its column, or was withheld.
type Overflow struct {
	Property, Reason, SampleKey string
	Count                       int64
}

// Findings are the differences that a verification or a comparison found.
type Findings struct {
	Missing, Extra, Stale                      int64
	ChangedSinceLastRun, Damaged, Undetermined int64
	Causes                                     map[string]int64 // only in a comparison
	Columns                                    []ColumnFindings
	Samples                                    []Finding
	NotChecked                                 []string
}

// Differences counts the rows that differ.
func (f *Findings) Differences() int64 {
	if f == nil {
		return 0
	}
	return f.Missing + f.Extra + f.Stale
}

// A Finding is one key that differs.
type Finding struct{ Namespace, Key, Difference, Cause string }

// ColumnFindings count the rows that differ in one column.
type ColumnFindings struct {
	Column string
	Rows   int64
	Causes map[string]int64
}

// A ChildRun is the run for one kind within a kind=* run.
type ChildRun struct {
	Kind, Table, Run string
	State            State
	Error            *Problem
}

// An Erasure is what an erase has removed, and what it cannot.
type Erasure struct {
	Tables               []ErasedTable
	StillExist, NotFound []string
	Remains              []Remainder
}

// An ErasedTable counts what an erase has removed from one table.
type ErasedTable struct {
	Table                                       string
	State                                       State
	Rows, KeptRows, RecentChanges, PastVersions int64
	Error                                       *Problem
}

// A Remainder is a copy of the data that an erase cannot remove.
type Remainder struct {
	What  string
	Until time.Time
}

// A Cost is what a run, and a month of them, is expected to use.
type Cost struct {
	Table, Mode, UpdatedField           string
	Entities, BilledReads               int64
	Dollars, MonthlyDollars             float64
	ExportDollars, ExportMonthlyDollars float64
	Assumptions, Warnings               []string
}

// An Estimate is the answer to a dry run. Erasure is set only for an erase.
type Estimate struct {
	Reply
	Cost
	Kinds   []Cost
	Erasure *Erasure
}
