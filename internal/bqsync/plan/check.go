package plan

import (
	"fmt"
	"slices"
	"strings"

	"github.com/kindsync/kindsync/internal/bqsync/schema"
	"github.com/kindsync/kindsync/internal/bqsync/table"
	"github.com/kindsync/kindsync/internal/problem"
)

// Check returns a problem if a request for one table could not work with the stored settings.
// A fault that they have already is not the request's: its run works around that, and warns.
func Check(in Input) error {
	r, change := in.Request, in.Request.Change()
	if r.Child {
		return nil // CheckEveryKind has seen its settings
	}
	if !in.Traits.Queries && (r.Settings.Incremental || r.Verify || r.Keys != nil || r.Database != "" || !r.Settings.Namespaces.IsEmpty() || r.MaxReads != nil) {
		return problem.BadParameter("source", fmt.Sprintf("a table of %s is only ever synced whole", r.System),
			"Leave out namespace, database, keys, maxReads and mode=incremental.")
	}
	if err := in.Table.Settings.Check(change); err != nil {
		return err
	}
	before, after := in.settingsFor(table.Change{}), in.settingsFor(change)
	if why := after.IncrementalProblem(); why != nil && (before.IncrementalProblem() == nil || change.Values.Incremental || change.Values.UpdatedField != "") {
		return why
	}
	return nil
}

// CheckEveryKind is Check for a request for every kind, given the tables that the dataset has.
func CheckEveryKind(in Input, tables []*table.Table) error {
	r, d := in.Request, in.Dataset
	for _, s := range table.Registry {
		if s.Level == table.TableOnly && len(s.Format(r.Settings)) > 0 {
			return problem.BadParameter("kind", "* cannot go with "+s.Name, "Set that in a request for one kind; its table remembers it.")
		}
	}
	change := r.Change()
	if err := d.Settings.Check(change); err != nil {
		return err
	}
	if err := in.CheckHashKey(Intend(in)); err != nil {
		return err
	}
	after := d.During(change)
	if after.UpdatedField == "" && slices.ContainsFunc(tables, func(t *table.Table) bool { return t.Settings.UpdatedField != "" }) {
		return nil // those tables are incremental, and the others say why they are not
	}
	if why := after.IncrementalProblem(); why != nil && (d.Settings.IncrementalProblem() == nil || change.Values.Incremental) {
		return why
	}
	return nil
}

// CheckHashKey keeps a table from holding hashes made with two keys, which would not join.
func (in Input) CheckHashKey(p Plan) error {
	switch was := in.Table.Published.HashKey; {
	case !p.Publishes || len(p.Settings.Hash) == 0:
	case in.HashKey == "":
		return problem.New(problem.Invalid, "the request or the stored settings have hash, and the service has no HASH_KEY to hash with",
			"Set that variable; make deploy creates a key.")
	case was != "" && was != in.HashKey && !p.InfersAfresh:
		return problem.New(problem.Conflict, fmt.Sprintf("HASH_KEY is not the key that the values in %s were hashed with", in.Table.Ref),
			"Put the earlier key back, or sync with rebuild=true to hash every value again.")
	}
	return nil
}

// CheckWithoutRun returns a problem if a change to a table that has rows cannot be stored with no run to carry it out.
func CheckWithoutRun(in Input, p Plan, target Target) error {
	if target.Rows == 0 {
		return nil
	}
	before := in.settingsFor(table.Change{})
	sameForm := slices.Equal(p.Settings.JSON, before.JSON) && slices.Equal(p.Settings.Raw, before.Raw)
	if sameForm && p.Settings.HasRestrictionsOf(before) && !p.Narrows {
		return nil
	}
	return problem.New(problem.Conflict,
		fmt.Sprintf("table %s has rows, and this change to %s needs them written again", in.Table.Ref, strings.Join(before.Differing(p.Settings), ", ")),
		"Send the same parameters to /bq/sync/kind.")
}

// NewlyCleared returns the restrictions that a plan applies to kept rows and that no accepted request has agreed to yet.
func NewlyCleared(in Input, p Plan) schema.Spec {
	clears, agreed := p.Kept.Clears, in.forKeptRows(in.settingsFor(table.Change{}), table.Change{})
	if len(table.Subtract(agreed.Raw, clears.Raw)) > 0 {
		return clears // any of them may now withhold what raw let through
	}
	if p.ClearsSpared {
		agreed.Exclude = table.Subtract(agreed.Exclude, table.Spared(in.Dataset, in.Table))
	}
	agreed.Raw = nil
	return clears.Combine(agreed, table.Subtract)
}

// MayHarm reports whether a request for every kind could remove or change a table's kept rows, or retype its columns.
func MayHarm(in Input) bool {
	before, p := in.settingsFor(table.Change{}), Intend(in)
	retypes := !slices.Equal(before.JSON, p.Settings.JSON) || !slices.Equal(before.Hash, p.Settings.Hash)
	changesRules := in.forKeptRows(before, table.Change{}).Differing(in.forKeptRows(p.Settings, in.Request.Change())) != ""
	return retypes || p.Publishes && in.Table.Published.Keeps &&
		(changesRules || p.InfersAfresh || p.Narrows || p.Caps.DiscardKept != nil || !p.Settings.KeepsDeleted())
}

// IsRoutine reports whether a request only keeps a table in step, so that its refusal is the table's trouble and not the caller's mistake.
func IsRoutine(in Input) bool {
	r := in.Request
	if !r.Stores() || !in.Table.IsPublished() {
		return false
	}
	return r.Child || !r.Rebuild && r.Keys == nil && r.DiscardKept == nil && len(r.Change().Reset) == 0 &&
		len(in.settingsFor(table.Change{}).Differing(in.settingsFor(r.Change()))) == 0
}
