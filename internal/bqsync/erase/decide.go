package erase

import (
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/kindsync/kindsync/internal/bqsync/bqname"
	"github.com/kindsync/kindsync/internal/bqsync/plan"
	"github.com/kindsync/kindsync/internal/bqsync/publish"
	"github.com/kindsync/kindsync/internal/bqsync/runstate"
	"github.com/kindsync/kindsync/internal/bqsync/schema"
	"github.com/kindsync/kindsync/internal/bqsync/warehouse"
)

// findings are the rows that a table has for the keys to erase, and which of those entities Datastore had just
// afterwards.
type findings struct {
	erasure plan.Erasure
	ref     bqname.Ref
	kind    string
	publish.Holdings
	changed []string // stored keys that wait for a flush

	readTime time.Time
	versions map[string]int64 // of the entities that exist
}

// A decision is what one table's erase does.
type decision struct {
	work     runstate.Erasing
	found    *runstate.Erased // without any rows removed
	expected runstate.Removed
	location string
	warnings []string
}

func chosenBy(e plan.Erasure) warehouse.Erased {
	return warehouse.Erased{Namespace: e.Namespace, Keys: e.Keys, Prefixes: e.Prefixes()}
}

// held returns what the table and its views hold for each key. It includes a requested key that has no row,
// because a row for it may be on its way to a change log.
func (f findings) held() map[string]warehouse.Held {
	all := map[string]warehouse.Held{}
	for _, key := range slices.Concat(f.erasure.Keys, f.changed) {
		if kindOf(key) == f.kind {
			all[key] = warehouse.Held{}
		}
	}
	for _, held := range f.Held {
		all[held.Key] = held
	}
	return all
}

func decide(f findings) decision {
	statements := warehouse.Erase{Chosen: chosenBy(f.erasure), ReadTime: f.readTime, Spared: map[string]time.Time{}}
	found := &runstate.Erased{TimeTravel: f.TimeTravel, HasLogs: len(f.Logs) > 0}
	var removed runstate.Removed
	var outdated []string
	all := f.held()
	for _, key := range slices.Sorted(maps.Keys(all)) {
		held := all[key]
		if held.Key != "" {
			found.Matched = append(found.Matched, f.erasure.Covering(key)...)
		}
		removed.KeptRows += held.KeptRows
		removed.PastVersions += held.Versions
		version, exists := f.versions[key]
		if !exists {
			statements.Gone = append(statements.Gone, warehouse.DigestOfKey(key))
			removed.Rows += held.Rows
			removed.RecentChanges += held.Changes
			continue
		}
		found.Existing = append(found.Existing, key)
		removed.RecentChanges += held.OlderChanges
		if held.Newest.Valid && len(f.Logs) > 0 {
			statements.Spared[warehouse.DigestOfKey(key)] = held.Newest.Timestamp
		}
		if held.Version.Valid && held.Version.Int64 < version {
			outdated = append(outdated, key)
		}
	}
	// With row access policies, the query may have missed rows without saying so. The DELETE is run anyway,
	// because it fails unless the service can see every row.
	if removed.Rows+removed.KeptRows > 0 || f.HasRowPolicies {
		statements.Table, statements.Keeps = f.ref, warehouse.Column(f.Table.Columns, schema.ColDeleted) != nil
	}
	if statements.Logs = refsOf(f.Logs); removed.PastVersions > 0 {
		statements.Archives = refsOf(f.Archives)
	}
	d := decision{
		work:  runstate.Erasing{Statements: statements, KeptRows: removed.KeptRows, Found: f.Stored, Refusal: f.Refusal},
		found: found.With(nil), expected: removed, location: f.Location,
	}
	if len(outdated) > 0 {
		d.warnings = []string{fmt.Sprintf("Table %s is behind Datastore for %s. The earlier values stay in that row until the table is synced, "+
			"and then become a past version if it has a history. Sync the table, then erase again.", f.ref, describeKeys(outdated))}
	}
	return d
}

func refsOf(tables []warehouse.Table) (refs []bqname.Ref) {
	for _, t := range tables {
		refs = append(refs, t.Ref)
	}
	return refs
}

// recordResult adds a statement's result to its run.
func recordResult(run *runstate.Run, role warehouse.Role, result warehouse.Result) {
	work, id := &run.Work.Erasing, run.TableID()
	removed := run.Erased.Removed[id]
	switch role {
	case warehouse.MarksErased:
		work.Markers = result.Inserted
	case warehouse.ErasesRows:
		work.WroteTable, removed.KeptRows = true, min(work.KeptRows, result.Deleted)
		removed.Rows = result.Deleted - removed.KeptRows
	case warehouse.ErasesVersions:
		removed.PastVersions += result.Deleted
	case warehouse.ErasesChanges:
		own := min(work.Markers, result.Deleted)
		work.Markers -= own
		removed.RecentChanges += result.Deleted - own
	}
	work.Done++
	run.Erased = run.Erased.With(&runstate.Erased{Removed: map[string]runstate.Removed{id: removed}})
	run.Changes.Deleted, run.Changes.Discarded = removed.Rows+removed.KeptRows, removed.RecentChanges+removed.PastVersions
	run.Counts.BigQueryBytes += result.BytesBilled
}
