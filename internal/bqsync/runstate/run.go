package runstate

import (
	"slices"
	"time"

	"github.com/kindsync/kindsync/internal/bqsync/bqname"
	"github.com/kindsync/kindsync/internal/bqsync/plan"
	"github.com/kindsync/kindsync/internal/bqsync/price"
	"github.com/kindsync/kindsync/internal/bqsync/rowenc"
	"github.com/kindsync/kindsync/internal/bqsync/stamp"
	"github.com/kindsync/kindsync/internal/bqsync/table"
	"github.com/kindsync/kindsync/internal/bqsync/warehouse"
	"github.com/kindsync/kindsync/internal/problem"
)

// A State is what callers see of a run's progress.
type State string

// The states.
const (
	Queued    State = "queued"
	Running   State = "running"
	Done      State = "done"
	Failed    State = "failed"
	Cancelled State = "cancelled"
)

// Ended reports whether the state is final.
func (s State) Ended() bool { return s != Queued && s != Running }

// A Phase is the work that a run has to do next.
type Phase string

// The phases. List and Copy are shared out as ranges; one worker does each of the others.
const (
	Waiting Phase = "waiting" // behind another run on the table
	Plan    Phase = "plan"
	List    Phase = "list"
	Compare Phase = "compare"
	Copy    Phase = "copy"
	Extend  Phase = "extend"
	Publish Phase = "publish" // too late to cancel
	Cleanup Phase = "cleanup"
	Kinds   Phase = "kinds" // a parent, waiting on its children
	Over    Phase = "over"
)

// HasRanges reports whether the phase's work is shared out as ranges.
func (p Phase) HasRanges() bool { return p == List || p == Copy }

// A Run makes a table equal its source for one set of keys.
type Run struct {
	ID      string       `json:"id"`
	Request plan.Request `json:"request"`
	Source  table.Source `json:"source"`
	Queue   string       `json:"queue"`
	// Plan is decided again each time the run enters the Plan phase.
	Plan plan.Plan `json:"plan"`

	State   State          `json:"state"`
	Phase   Phase          `json:"phase"`
	Step    int            `json:"step"` // rises with each change of phase, so a worker with an older step cannot commit
	History []PhaseStart   `json:"history,omitempty"`
	Outcome State          `json:"outcome,omitempty"` // what State becomes after Cleanup
	Error   *problem.Error `json:"error,omitempty"`
	Trouble string         `json:"trouble,omitempty"` // what is being retried
	Next    string         `json:"next,omitempty"`    // the run that the table passed to

	// Notice is the Pub/Sub message to send when the run ends.
	Notice Notice `json:"notice,omitzero"`

	// Outage is why the run is waiting for BigQuery. Each time that it tries again is a new Round, with jobs of new IDs.
	Outage   *Outage `json:"outage,omitempty"`
	Round    int     `json:"round,omitempty"`
	Restaged bool    `json:"restaged,omitempty"` // it has started again because BigQuery lost staged rows

	Created time.Time `json:"created"`
	Started time.Time `json:"started,omitzero"`
	Ended   time.Time `json:"ended,omitzero"`

	ReadTime      time.Time  `json:"readTime,omitzero"`
	NoSnapshot    bool       `json:"noSnapshot,omitempty"`
	Expected      int64      `json:"expected,omitempty"` // about how many entities or keys the ranges hold; 0 if unknown
	Counts        Counts     `json:"counts"`
	Changes       Changes    `json:"changes,omitzero"`
	Warnings      []string   `json:"warnings,omitempty"`
	Verification  *Findings  `json:"verification,omitempty"`
	Children      []ChildRun `json:"members,omitempty"`
	ExcludedKinds []string   `json:"leftOut,omitempty"`
	Unfilled      []string   `json:"unfilled,omitempty"` // the export view's columns that are always NULL
	Leaked        []string   `json:"leaked,omitempty"`   // restricted properties that a copy publishes, sorted
	Erased        *Erased    `json:"erased,omitempty"`

	// UpdatedField is the property that the table's incremental runs use, once this run has succeeded.
	UpdatedField string       `json:"updatedField,omitempty"`
	Advice       *plan.Advice `json:"advice,omitempty"`
	// Then lists the tables whose scheduled runs are to start, one after another, once this one has ended.
	Then []Turn `json:"then,omitempty"`

	// EndedHere marks the copy that belongs to the worker whose transaction ended the run. It is not stored.
	EndedHere bool `json:"-"`

	Work   Work     `json:"work,omitzero"`
	Ranges RangeSet `json:"fan,omitzero"`
}

// A Turn is a table that waits for its scheduled run. It may have no record yet.
type Turn struct {
	Table  bqname.Ref   `json:"table"`
	Source table.Source `json:"source"`
}

// A PhaseStart records when a run entered a phase.
type PhaseStart struct {
	Phase Phase     `json:"phase"`
	At    time.Time `json:"at"`
}

// Counts are what reading has used and met.
type Counts struct {
	EntitiesRead int64 `json:"entitiesRead,omitempty"`
	KeysListed   int64 `json:"keysListed,omitempty"`
	Unstamped    int64 `json:"unstamped,omitempty"`
	// StagedKeys counts the rows and markers that BigQuery has acknowledged, in all the staging tables.
	StagedKeys int64 `json:"stagedKeys,omitempty"`
	// Listed is a filter that matches the keys that queries chose. Surplus counts the keys that have an extra row.
	Listed  warehouse.KeyFilter `json:"listed,omitzero"`
	Surplus int64               `json:"surplus,omitempty"`
	price.Usage
	Report rowenc.Report  `json:"report,omitzero"`
	Stamps stamp.Evidence `json:"stamps,omitzero"`
}

// Add adds other to c.
func (c *Counts) Add(other Counts) {
	c.EntitiesRead += other.EntitiesRead
	c.KeysListed += other.KeysListed
	c.Unstamped += other.Unstamped
	c.StagedKeys += other.StagedKeys
	c.Surplus += other.Surplus
	c.Listed.Add(other.Listed)
	c.Usage.Add(other.Usage)
	c.Report.Merge(other.Report)
	c.Stamps.Add(other.Stamps)
}

// Changes are what a run did to its table.
type Changes struct {
	Inserted       int64    `json:"inserted,omitempty"`
	Updated        int64    `json:"updated,omitempty"`
	Deleted        int64    `json:"deleted,omitempty"`
	Discarded      int64    `json:"discarded,omitempty"` // kept rows that were removed or lost values
	AddedColumns   []string `json:"addedColumns,omitempty"`
	WidenedColumns []string `json:"widenedColumns,omitempty"`
}

// A ChildRun is one table of a parent.
type ChildRun struct {
	Kind  string         `json:"kind"`
	Table string         `json:"table"` // its name in the dataset or, in an erase, its full ID
	Run   string         `json:"run,omitempty"`
	State State          `json:"state"`
	Error *problem.Error `json:"error,omitempty"`

	Warnings int `json:"warnings,omitempty"`
}

// Work is what one phase hands to the next.
type Work struct {
	Parallelism int    `json:"parallelism"`
	Location    string `json:"location,omitempty"`
	// Key encrypts whatever the run stages.
	Key warehouse.KMSKey `json:"kmsKey,omitempty"`
	// TableCreated and TableModified are those of the table that the plan was made for, or zero if there was none.
	TableCreated  time.Time `json:"tableCreated,omitzero"`
	TableModified time.Time `json:"tableModified,omitzero"`
	Protection    string    `json:"protection,omitempty"` // the policy tags and masking rules that its columns had
	ReadTime      time.Time `json:"readTime,omitzero"`    // later than the run's once that has expired
	// SkipOptionalReads means that the run is too near maxReads to afford samples and probes.
	SkipOptionalReads bool `json:"frugal,omitempty"`

	// SmallTables are those of a parent's children that are expected to need only one worker.
	SmallTables map[string]bool `json:"smallTables,omitempty"`
	// Fingerprint is that of a small kind, as the run read it. Its Modified is not set.
	Fingerprint table.Fingerprint `json:"fingerprint,omitzero"`

	Watched []string `json:"watched,omitempty"` // the properties that the run gathers evidence about

	Listing     string         `json:"listing,omitempty"`  // the staging table of the List phase
	EventRanges string         `json:"marksFan,omitempty"` // the RangeSet that names the changed keys being flushed
	Chosen      *KeyQuery      `json:"chosen,omitempty"`   // what Compare chose
	Rereads     *KeyQuery      `json:"rereads,omitempty"`  // what Extend chose
	Staging     []StagingTable `json:"rounds,omitempty"`
	// WidensGuarded means that a column widens whose integers may not go to overflow.
	WidensGuarded bool `json:"widensGuarded,omitempty"`

	// KeepsViews means that the table has views, or is to have them. HarmedVersions counts what the run takes from its history.
	KeepsViews     bool  `json:"keepsViews,omitempty"`
	HarmedVersions int64 `json:"harmedVersions,omitempty"`

	Jobs           []warehouse.Job `json:"jobs,omitempty"` // Publish runs them in order
	MergeJob       int             `json:"mergeJob,omitempty"`
	MarkedDeleted  int64           `json:"keptDeletes,omitempty"` // rows that the MERGE marks, and reports as updated
	HitDeleteLimit bool            `json:"hitDeleteLimit,omitempty"`
	Merged         warehouse.JobID `json:"merged,omitzero"`    // the MERGE that succeeded
	JobsEnded      time.Time       `json:"jobsEnded,omitzero"` // by BigQuery's clock

	Erasing Erasing `json:"erasing,omitzero"`
}

// A KeyQuery is a finished query that chose keys.
type KeyQuery struct {
	Job   warehouse.JobID `json:"job"`
	Count int64           `json:"count"`
}

// A StagingTable holds rows of one schema.
type StagingTable struct {
	Name  string `json:"table"`
	Final bool   `json:"final,omitempty"` // what has no column goes to overflow, and is not read again
	// After is the run's StagedKeys when the table was made.
	After int64 `json:"after,omitempty"`
}

// IsParent reports whether the run starts a run for each of several tables, and has none of its own.
func (r *Run) IsParent() bool { return r.Plan.Choice == plan.ByKinds || r.Plan.Choice == plan.ByTables }

// AddChild adds to a parent what one of its children has used and changed.
func (r *Run) AddChild(child *Run) {
	used := Counts{EntitiesRead: child.Counts.EntitiesRead, Usage: child.Counts.Usage}
	used.Report.Matches = child.Counts.Report.Matches
	r.Counts.Add(used)
	r.Changes.Inserted += child.Changes.Inserted
	r.Changes.Updated += child.Changes.Updated
	r.Changes.Deleted += child.Changes.Deleted
	r.Changes.Discarded += child.Changes.Discarded
}

// Conclude decides how the run ends, and sends it to Cleanup.
func (r *Run) Conclude(outcome State, cause *problem.Error) {
	r.Outcome, r.Error, r.Outage = outcome, cause, nil
	r.Enter(Cleanup)
}

// Replan sends the run back to Plan. It forgets what the run has staged, and keeps the costs.
func (r *Run) Replan(because string) {
	r.Counts, r.Changes, r.Work = Counts{Usage: r.Counts.Usage}, Changes{}, Work{}
	r.Verification, r.NoSnapshot, r.Expected, r.Ranges.Active = nil, false, 0, 0
	r.Warnings = append(slices.Clone(r.Request.Warnings), "The run started again, because "+because+".")
	r.Enter(Plan)
}

// Duration returns how long the run has been running, or ran.
func (r *Run) Duration() time.Duration {
	switch {
	case r.Started.IsZero():
		return 0
	case r.Ended.IsZero():
		return time.Since(r.Started)
	}
	return r.Ended.Sub(r.Started)
}

// Enter moves the run to a phase.
func (r *Run) Enter(phase Phase) {
	r.Phase, r.Trouble = phase, ""
	r.History = append(r.History, PhaseStart{Phase: phase, At: time.Now().UTC()})
}

// Warn adds warnings, each once.
func (r *Run) Warn(warnings ...string) {
	for _, warning := range warnings {
		if !slices.Contains(r.Warnings, warning) {
			r.Warnings = append(r.Warnings, warning)
		}
	}
}

// PhaseStarted returns when the run entered its phase.
func (r *Run) PhaseStarted() time.Time { return r.History[len(r.History)-1].At }
