package table

import (
	"cmp"
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/kindsync/kindsync/internal/bqsync/bqname"
	"github.com/kindsync/kindsync/internal/bqsync/schema"
	"github.com/kindsync/kindsync/internal/bqsync/stamp"
	"github.com/kindsync/kindsync/internal/problem"
)

// A Source is what a table mirrors.
type Source struct {
	Project  string `json:"project"`
	System   string `json:"system,omitempty"` // "" is Datastore
	Database string `json:"database,omitempty"`
	Kind     string `json:"kind"`
}

// ID names the source in a form that fits a BigQuery label.
func (s Source) ID() string { return Digest(s.Project, s.System, s.Database, s.Kind) }

func (s Source) String() string {
	switch {
	case s.System != "":
		return fmt.Sprintf("table %q of source %s", s.Kind, s.System)
	case s.Database != "":
		return fmt.Sprintf("kind %q of database %s", s.Kind, s.Database)
	}
	return fmt.Sprintf("kind %q", s.Kind)
}

// Digest returns a short name for text of any length and alphabet. Stored keys and labels depend on it.
func Digest(parts ...string) string {
	sum := sha256.Sum256([]byte(strings.Join(parts, "\x00")))
	return hex.EncodeToString(sum[:12])
}

// A Table is the record of one BigQuery table: its source, its settings, its runs and what they have published.
type Table struct {
	Ref    bqname.Ref `json:"ref"`
	Source Source     `json:"source"`
	// Settings.Namespaces are the namespaces that the table holds. It has none until a run succeeds.
	Settings Settings `json:"settings"`
	// OwnNamespaces means that a request for this table chose them, so kind=* leaves them alone.
	OwnNamespaces bool `json:"ownNamespaces,omitempty"`
	Forgotten     bool `json:"forgotten,omitempty"`

	// Current is the run that holds the table's lock. The lock has no timeout, because a submitted MERGE could
	// still commit after it expired.
	Current *Place  `json:"current,omitempty"`
	Waiting []Place `json:"waiting,omitempty"`

	Published Published   `json:"published,omitzero"`
	Flushing  Flushing    `json:"flushing,omitzero"`
	Views     Views       `json:"views,omitzero"`
	Export    Export      `json:"export,omitzero"`
	Trust     stamp.Trust `json:"trust,omitzero"`
	Stamp     Stamp       `json:"stamp,omitzero"`
	Tried     Tried       `json:"tried,omitzero"`
	Contents  Contents    `json:"contents,omitzero"`
	Spending  Spending    `json:"spending,omitzero"`
	Recent    []Summary   `json:"recent,omitempty"` // newest first
	Faults    []Fault     `json:"faults,omitempty"` // newest first
	// RewriteOwed says why every row has to be written again. It is stored until a run has done so, because the
	// cause may not be visible later: a failed run can add a dropped column back, and leave it empty.
	RewriteOwed string `json:"rewriteOwed,omitempty"`
	// Owed is the Debt that the table had when its dataset was released from a file.
	Owed []string `json:"owed,omitempty"`
	// RewriteTried means that a run has started the rewrite in RewriteOwed, and has not succeeded.
	RewriteTried bool `json:"rewriteTried,omitempty"`

	// Unconfirmed are namespaces that format 1 recorded as asked for, which may or may not have rows.
	Unconfirmed Namespaces `json:"unconfirmed,omitzero"`
	// KeptBeforeFormat2 means that kept rows may hold values of the Spared patterns.
	KeptBeforeFormat2 bool `json:"keptBeforeFormat2,omitempty"`
}

// Stored is BigQuery's metadata for a table.
type Stored struct {
	Created  time.Time `json:"created,omitzero"` // tells the table from a later one of the same name
	Modified time.Time `json:"modified,omitzero"`
	Rows     int64     `json:"rows"`
	Bytes    int64     `json:"bytes"`
	KMSKey   string    `json:"kmsKey,omitempty"` // a dropped table is made again with it
}

// Written holds what affects the content of rows, apart from the settings.
type Written struct {
	HashKey string   `json:"hashKey,omitempty"` // the key's ID, if anything is hashed
	Guarded []string `json:"guarded,omitempty"` // the protected properties that stay out of overflow
	// Outdated says why rows that format 1 wrote may not fit the settings.
	Outdated string `json:"outdated,omitempty"`
}

// Published describes the table as the last run to succeed left it.
type Published struct {
	Stored
	ReadTime time.Time `json:"readTime,omitzero"`
	Parent   string    `json:"parent,omitempty"` // the kind=* run that the last run was part of

	// The settings that the rows were written under.
	schema.Spec
	Written
	Keeps   bool           `json:"keeps,omitempty"` // and so it has the __deleted__ column
	Matches schema.Matches `json:"matches,omitzero"`
	History Retention      `json:"history,omitempty"` // how long versions have been kept
	// ClusterBy outlasts its setting, so that a run can tell the clustering that it has to undo from one that the table's owner chose.
	ClusterBy []string `json:"clusterBy,omitempty"`

	// Edited means that something else has written to the table since its last full run.
	Edited bool `json:"edited,omitempty"`

	NoKeptRows bool `json:"noKeptRows,omitempty"` // known for certain
	HadOthers  bool `json:"hadOthers,omitempty"`  // it may hold rows of namespaces that are not in its settings
	// Rewritten is the read time of the last rewrite that wrote a row. If no row is that new, the table has been
	// restored from an older copy.
	Rewritten time.Time `json:"rewritten,omitzero"`

	Synced    map[string]time.Time `json:"synced,omitempty"` // when each namespace was last synced whole
	SyncedAll time.Time            `json:"syncedAll,omitzero"`
	Flushed   time.Time            `json:"flushed,omitzero"` // when events were last applied
	// ReadWhole is the read time of the last full run or deep repair of every namespace.
	ReadWhole time.Time `json:"readWhole,omitzero"`
	// Settled is the revision of the dataset's file that the last whole sync was planned under.
	Settled int64 `json:"settled,omitempty"`

	Fingerprint Fingerprint `json:"fingerprint,omitzero"`
}

// IsEdited reports whether the table may have rows that no run wrote, given when BigQuery says that it was last modified.
func (p Published) IsEdited(modified time.Time) bool { return p.Edited || !modified.Equal(p.Modified) }

// IsPublished reports whether a run has succeeded on the table.
func (t Table) IsPublished() bool { return !t.Published.Created.IsZero() }

func later(a, b time.Time) time.Time { return slices.MaxFunc([]time.Time{a, b}, time.Time.Compare) }

// SyncedAt returns when the namespace that is furthest behind was last synced whole, or zero if one never was.
func (t Table) SyncedAt() (oldest time.Time) {
	if t.Settings.Namespaces.All {
		return t.Published.SyncedAll
	}
	for i, name := range t.Settings.Namespaces.Names {
		if at := t.Published.SyncedAt(name); i == 0 || at.Before(oldest) {
			oldest = at
		}
	}
	return oldest
}

// ReadWholeAt returns when every row was last compared with its entity, as far as is known.
func (t Table) ReadWholeAt() time.Time { return cmp.Or(t.Published.ReadWhole, t.Published.Created) }

// SyncedAt returns when a namespace was last synced whole, or zero.
func (p Published) SyncedAt(namespace string) time.Time {
	return later(p.Synced[namespace], p.SyncedAll)
}

// CurrentAt returns the time up to which a namespace's changes should be in the table, or zero if it was never synced whole.
func (p Published) CurrentAt(namespace string) time.Time {
	if at := p.SyncedAt(namespace); !at.IsZero() {
		return later(at, p.Flushed)
	}
	return time.Time{}
}

// Follow binds the table to a source, and resumes syncing it if it was forgotten. exists says whether BigQuery
// has the table.
func (t *Table) Follow(of Source, exists bool) error {
	switch {
	case t.Source == of && t.Forgotten:
		t.Forgotten = false
		if t.IsPublished() || t.Current != nil { // a run that was already publishing was not stopped
			t.RewriteOwed = cmp.Or(t.RewriteOwed, "the table was forgotten")
		}
	case t.Source == of:
	case len(t.Views.Archives)+len(t.Views.Logs) > 0:
		return problem.New(problem.Conflict, fmt.Sprintf("table %s has a history or a live view of another source: %s, and not %s", t.Ref, t.Source, of),
			"Pass table= with an unused name, or first sync that source with reset=history,lag.")
	case t.Source.Kind != "" && (exists || t.Current != nil):
		return problem.New(problem.Conflict, fmt.Sprintf("table %s mirrors another source: %s, and not %s", t.Ref, t.Source, of),
			"Check kind and database. To sync this source too, send a request for it alone, and pass table= with an unused name.")
	default:
		// The new source inherits the restrictions, because publishing too little is safer than publishing too much.
		restrictions := t.Settings
		restrictions.Values = t.Settings.Restrictions()
		*t = Table{Ref: t.Ref, Source: of, Settings: restrictions, Export: Export{View: t.Export.View}, Tried: t.Tried}
	}
	return nil
}

// Forget stops syncing the table, and returns the runs that have to be cancelled. The settings that decide
// which rows and values the table holds are kept.
func (t *Table) Forget() (runs []string) {
	t.Forgotten, t.Faults, t.Flushing = true, nil, Flushing{MaxDeletes: t.Flushing.MaxDeletes}
	for _, s := range Registry {
		if s.operational {
			s.set(&t.Settings.Values, nil)
		}
	}
	for _, place := range t.line() {
		place.Stopped, runs = true, append(runs, place.Run)
	}
	return runs
}

// OweRewrite records the reason for a rewrite, if there is one. tries says whether the calling run is attempting it.
func (t *Table) OweRewrite(reason string, tries bool) {
	if reason != "" {
		t.RewriteOwed, t.RewriteTried = cmp.Or(t.RewriteOwed, reason), t.RewriteTried || tries
	}
}

// Confirm replaces the Unconfirmed namespaces with those in which the table was found to have rows.
func (t *Table) Confirm(found Namespaces) {
	t.Settings.Namespaces, t.Unconfirmed = t.Settings.Namespaces.With(found), Namespaces{}
}

// CheckHashKey keeps a table from holding hashes made with two keys, which would not join. key is the ID of
// the service's HASH_KEY, or "" if it has none.
func (t Table) CheckHashKey(settings Values, key string, rebuilds bool) error {
	switch was := t.Published.HashKey; {
	case len(settings.Hash) == 0:
	case key == "":
		return problem.New(problem.Invalid, "the request or the stored settings have hash, and the service has no HASH_KEY to hash with",
			"Set HASH_KEY on the service. make deploy creates one.")
	case was != "" && was != key && !rebuilds:
		return problem.New(problem.Conflict, fmt.Sprintf("HASH_KEY is not the key that the values in %s were hashed with", t.Ref),
			"Put the earlier key back, or sync with rebuild=true to hash every value again.")
	}
	return nil
}
