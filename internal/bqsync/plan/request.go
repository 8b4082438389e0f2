package plan

import (
	"cmp"
	"encoding/json"

	"github.com/kindsync/kindsync/internal/bqsync/bqname"
	"github.com/kindsync/kindsync/internal/bqsync/table"
	"github.com/kindsync/kindsync/internal/problem"
)

// AllKinds is the kind of a request that covers every kind of the app.
const AllKinds = "*"

// A KeyRange is [Start, End) in one namespace, or a single entity if Start equals End. Keys are in __key__ form.
type KeyRange struct {
	Namespace string `json:"namespace,omitempty"`
	Start     string `json:"start"`
	End       string `json:"end,omitempty"`
}

// A Request is what a caller asked for.
type Request struct {
	Table    bqname.Ref `json:"table"` // if the table's name is empty, it is derived from the kind
	System   string     `json:"system,omitempty"`
	Database string     `json:"database,omitempty"` // "" means the table's database; table.DefaultName means the default one
	Kind     string     `json:"kind"`
	Keys     *KeyRange  `json:"keys,omitempty"`
	// Compare turns a verification into a comparison with a loaded table, instead of with the source.
	Compare *Comparison `json:"compare,omitempty"`
	// Erase marks a request to erase. Such a request has no settings, and only its children have a table and a kind.
	Erase *Erasure `json:"erase,omitempty"`

	Settings table.Values `json:"settings,omitzero"`
	Reset    []string     `json:"reset,omitempty"`

	ForceFull bool `json:"forceFull,omitempty"`
	Rebuild   bool `json:"rebuild,omitempty"`
	Verify    bool `json:"verify,omitempty"`
	Deep      bool `json:"deep,omitempty"`
	Repair    bool `json:"repair,omitempty"`
	Live      bool `json:"live,omitempty"`

	Parallelism int `json:"parallelism,omitempty"`
	Caps

	// Child marks the request of a child run. Parent is the parent run's ID, and Share is what earlier children have left of the parent's
	// caps.
	Child  bool   `json:"member,omitempty"`
	Parent string `json:"parent,omitempty"`
	Share  Caps   `json:"share,omitzero"`
	// ForEachTable marks a kind=* request that format 1 accepted, and its children. Their settings are stored on each table, and not on the
	// dataset.
	ForEachTable bool `json:"forEachTable,omitempty"`

	// Scheduled marks a request that the sweep has made, because every or repairEvery called for it.
	Scheduled bool `json:"scheduled,omitempty"`
	// File is a settings file that has not been applied yet. The request is then only checked and estimated, as the table's first sync
	// under that file.
	File *table.File `json:"-"`

	// Probe marks a request of the deep preflight, which uses names that callers may not use.
	Probe bool `json:"probe,omitempty"`

	// Seen, if it is not nil, is the generation of the settings that the caller was looking at when choosing what to reset.
	Seen *int64 `json:"-"`

	// Generation is set when the request is accepted. See table.Change.
	Generation int64    `json:"generation,omitempty"`
	Warnings   []string `json:"warnings,omitempty"`
}

// Caps limit what a run may do. A nil field means that the request did not give that cap.
type Caps struct {
	MaxReads    *int64 `json:"maxReads,omitempty"`
	MaxDeletes  *int64 `json:"maxDeletes,omitempty"`
	DiscardKept *int64 `json:"discardKept,omitempty"`
}

// Less returns what is left of the caps once those amounts are used.
func (c Caps) Less(reads, deletes, discarded int64) Caps {
	less := func(limit *int64, used int64) *int64 {
		if limit == nil {
			return nil
		}
		return new(max(0, *limit-used))
	}
	return Caps{less(c.MaxReads, reads), less(c.MaxDeletes, deletes), less(c.DiscardKept, discarded)}
}

// Flush returns the request for a flush of a table.
func Flush(t table.Table) Request { return Request{Table: t.Ref, Kind: t.Source.Kind, Live: true} }

// SyncOf returns the request that syncs a table under its settings.
func SyncOf(ref bqname.Ref, of table.Source) Request {
	return Request{Table: ref, Kind: of.Kind}.From(of)
}

// From returns the request with the system and the database of a source.
func (r Request) From(of table.Source) Request {
	if r.System, r.Database = of.System, ""; of.System == "" {
		r.Database = cmp.Or(of.Database, table.DefaultName)
	}
	return r
}

// Scheduled returns the request for a table's scheduled sync or repair.
func Scheduled(ref bqname.Ref, of table.Source, duty table.Duty, settings table.Values) Request {
	r := SyncOf(ref, of)
	if r.Scheduled, r.MaxDeletes = true, settings.MaxDeletes; settings.Parallelism != nil {
		r.Parallelism = int(*settings.Parallelism)
	}
	if of.System == "" { // every sync of another source reads all of it, so it needs no repair
		repairs := duty == table.RepairDuty
		r.MaxReads, r.Verify, r.Deep, r.Repair = settings.MaxReads, repairs, repairs, repairs
	}
	return r
}

// ID is equal for identical requests.
func (r Request) ID() string {
	r.Generation = 0
	encoded, _ := json.Marshal(r) // it holds only plain values
	return table.Digest(string(encoded))
}

// ForEveryKind reports whether the request starts a child run for each kind.
func (r Request) ForEveryKind() bool { return r.Kind == AllKinds }

// ForChild returns the request of the child run that a kind=* request starts for one table.
func (r Request) ForChild(kind, tableName string) Request {
	r.Kind, r.Table.Table, r.Child, r.Warnings = kind, tableName, true, nil
	if r.Database == "" {
		r.Database = table.DefaultName
	}
	return r
}

// Inherits reports whether the request's change to the settings belongs to its parent, and was accepted with the parent.
func (r Request) Inherits() bool { return r.Child && !r.ForEachTable }

// NeedsSyncedTable reports whether the request is valid only for a table that the service already follows.
func (r Request) NeedsSyncedTable() bool { return r.Verify || r.Live }

// Stores reports whether the request's settings are stored. Those of a verification without repair are not, and an erase has none.
func (r Request) Stores() bool { return (!r.Verify || r.Repair) && r.Erase == nil }

// Change returns what the request does to the settings that its run works with.
func (r Request) Change() table.Change {
	c := table.NewChange(r.Settings, r.Reset)
	if !r.Stores() {
		c = table.NewChange(table.Values{Namespaces: r.Settings.Namespaces, Queue: r.Settings.Queue, Notify: r.Settings.Notify, ExcludeKinds: r.Settings.ExcludeKinds}, nil)
	}
	c.ForDataset, c.Generation = r.Inherits() || r.ForEveryKind(), r.Generation
	c.Whole, c.Passing, c.File = r.Stores() && r.Keys == nil && !r.Live, !r.Stores(), r.File
	if r.Keys != nil {
		c.KeysIn = &r.Keys.Namespace
	}
	return c
}

// StoredChange returns the change whose restrictions are stored when the request is accepted.
func (r Request) StoredChange() table.Change {
	if !r.Stores() || r.Inherits() {
		return table.Change{}
	}
	return r.Change()
}

// ErrUnseen refuses a reset that could remove settings that were stored after its caller last looked.
var ErrUnseen = problem.New(problem.Conflict, "the stored settings have changed since you saw them, so nothing was cleared or started",
	"Look at what is stored now, and choose again what to clear.")

// CheckSeen returns ErrUnseen if the stored settings have changed since the caller saw them.
func (r Request) CheckSeen(settings table.Settings) error {
	if r.Seen != nil && !r.Child && *r.Seen != settings.Generation {
		return ErrUnseen
	}
	return nil
}

// Accept stores the request's restrictions in settings, and sets the request's Generation.
func (r *Request) Accept(settings *table.Settings) {
	if generation := settings.Accept(r.StoredChange()); !r.Inherits() {
		r.Generation = generation
	}
}

// Again returns the request in a form that is safe to repeat or to schedule. It drops what was meant for a single run, such as resets and
// discardKept.
func (r Request) Again() Request {
	r.Reset, r.DiscardKept, r.Generation, r.Warnings = nil, nil, 0, nil
	r.Child, r.ForEachTable, r.Scheduled, r.Parent, r.Share = false, false, false, "", Caps{}
	if r.Settings.Deletes == table.Remove {
		r.Settings.Deletes = ""
	}
	return r
}

// IsRepeatable reports whether it is safe to offer to send the request again as it is.
func (r Request) IsRepeatable() bool { return !r.Live && !r.Rebuild && r.Erase == nil }

// Additions returns a child request for a table that the kind=* request r does not sync. It has only what r adds to the dataset's settings,
// since nothing else affects that table.
func (r Request) Additions(of table.Source) Request {
	added := r.Change().Additions().Values
	added.ExcludeKinds, added.History = nil, 0
	return Request{
		Table: r.Table, System: of.System, Database: cmp.Or(of.Database, table.DefaultName), Kind: of.Kind,
		Child: true, Generation: r.Generation, Settings: added,
	}
}

func (r Request) caps() Caps {
	if r.Share != (Caps{}) {
		return r.Share
	}
	return r.Caps
}
