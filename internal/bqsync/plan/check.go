package plan

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/kindsync/kindsync/internal/bqsync/schema"
	"github.com/kindsync/kindsync/internal/bqsync/table"
	"github.com/kindsync/kindsync/internal/problem"
)

const noTableInFile = "that file has no table"

// IsNotInFile reports whether Check has refused a request because the dataset's file has no table for it.
func IsNotInFile(err error) bool {
	return problem.Is(err, problem.Conflict) && strings.Contains(problem.From(err).Message, noTableInFile)
}

// Check returns a problem if a request for one table could not work with the stored settings. A conflict that is already in the stored
// settings does not refuse the request: its run works around the conflict, and warns.
func Check(in Input) error {
	r, change := in.Request, in.Request.Change()
	if !in.Dataset.Under(r.File).Covers(in.Table.Ref, in.Table.Source) {
		return in.Dataset.Refuse(fmt.Sprintf("%s %.200s for %.200s", noTableInFile, in.Table.Ref.Table, in.Table.Source))
	}
	if left := r.Share.MaxReads; r.Compare == nil && left != nil && *left == 0 {
		return problem.New(problem.OverLimit, fmt.Sprintf("the kind was not read, because the kinds before it have used up maxReads=%d", *r.MaxReads),
			"The table is unchanged. Take the figure from dryRun=true, and raise maxReads to it.")
	}
	if r.Child || r.File != nil {
		return nil // its settings were checked with the parent request, or with the file
	}
	if err := checkScanOnly(r); err != nil && !in.Traits.Queries {
		return err
	}
	if !in.Traits.Queries && (r.Settings.ExportViews != "" || r.Settings.ExportLike != "") {
		return problem.BadParameter("source", fmt.Sprintf("export views imitate a Datastore export, and this table is synced from %s", r.System), "Leave out exportViews and exportLike.")
	}
	if !in.Traits.Queries && r.Settings.Lag > 0 {
		return problem.BadParameter("lag", fmt.Sprintf("%s sends no events, and the live view needs them", r.System), "Leave lag out.")
	}
	if err := cmp.Or(in.Dataset.CheckChange(in.Table, change), in.ownSettings().Check(change)); err != nil {
		return err
	}
	before, after := in.settingsFor(table.Change{}), in.settingsFor(change)
	if change.Values.Lag > 0 && after.IgnoresEvents() {
		return table.ErrLagWithoutEvents
	}
	if why := after.IncrementalProblem(); why != nil && (before.IncrementalProblem() == nil || change.Values.Incremental || change.Values.UpdatedField != "") {
		return why
	}
	return nil
}

// CheckEveryKind is Check for a kind=* request. tables are the dataset's existing tables.
func CheckEveryKind(in Input, tables []*table.Table) error {
	r, d := in.Request, in.Dataset
	for _, s := range table.Registry {
		if s.Level == table.TableOnly && (len(s.Format(r.Settings)) > 0 || slices.Contains(r.Reset, s.Name)) {
			return problem.BadParameter("kind", "* cannot go with "+s.Name, "Set or reset that in a request for one kind; its table remembers it.")
		}
	}
	if r.File != nil {
		return in.CheckHashKey(Intend(in))
	}
	if d.File != nil && r.Database != "" && r.Database != cmp.Or(d.File.Database, table.DefaultName) {
		return d.Refuse("that file is for another database")
	}
	change := r.Change()
	if err := cmp.Or(d.CheckChange(table.Table{}, change), d.Released().Settings.Check(change)); err != nil {
		return err
	}
	if err := in.CheckHashKey(Intend(in)); err != nil {
		return err
	}
	after := d.During(change)
	if after.UpdatedField == "" && slices.ContainsFunc(tables, func(t *table.Table) bool { return d.Own(*t).UpdatedField != "" }) {
		return nil // those tables can be incremental, and the runs of the others will say why they cannot
	}
	if why := after.IncrementalProblem(); why != nil && (d.Values().IncrementalProblem() == nil || change.Values.Incremental) {
		return why
	}
	return nil
}

// CheckHashKey returns a problem if the plan hashes values, and the service has no key or a different key than the table was written with.
func (in Input) CheckHashKey(p Plan) error {
	if !p.Publishes {
		return nil
	}
	return in.Table.CheckHashKey(p.Settings, in.HashKey, p.InfersAfresh)
}

// CheckWithoutRun returns a problem if a request's settings cannot be stored without a run, because they change the table's existing rows
// or views.
func CheckWithoutRun(in Input, p Plan, target Target) error {
	before, was := in.settingsFor(table.Change{}), in.Table
	if was.IsPublished() && (p.Settings.History != was.Published.History || (p.Settings.Lag > 0) != (was.Flushing.Lag > 0) ||
		p.Settings.ExportViews != before.ExportViews || p.Settings.ExportLike != before.ExportLike) {
		return problem.New(problem.Conflict, fmt.Sprintf("table %s has been synced, and only a run can change its views", was.Ref), "Send the same parameters to /bq/sync/kind.")
	}
	if target.Rows == 0 && was.Published.History == 0 {
		return nil
	}
	sameForm := slices.Equal(p.Settings.JSON, before.JSON) && slices.Equal(p.Settings.Raw, before.Raw)
	if sameForm && p.Settings.HasRestrictionsOf(before) && !p.Narrows {
		return nil
	}
	return problem.New(problem.Conflict,
		fmt.Sprintf("table %s has rows, and this change to %s requires rewriting them", in.Table.Ref, strings.Join(before.Differing(p.Settings), ", ")),
		"Send the same parameters to /bq/sync/kind.")
}

// NewlyCleared takes the restrictions that a plan applies to kept rows or past versions, and returns those that no earlier request has
// accepted.
func NewlyCleared(in Input, p Plan, clears schema.Spec) schema.Spec {
	agreed := in.forKeptRows(in.settingsFor(table.Change{}), table.Change{})
	if len(table.Subtract(agreed.Raw, clears.Raw)) > 0 {
		return clears // raw has lost a pattern, so any restriction may withhold values that raw let through
	}
	if p.ClearsSpared {
		agreed.Exclude = table.Subtract(agreed.Exclude, table.Spared(in.Dataset, in.Table))
	}
	agreed.Raw = nil
	return clears.Combine(agreed, table.Subtract)
}

// MayHarm reports whether a kind=* request could remove or change a table's kept rows or past versions, or retype its columns.
func MayHarm(in Input) bool {
	before, p := in.settingsFor(table.Change{}), Intend(in)
	retypes := !slices.Equal(before.JSON, p.Settings.JSON) || !slices.Equal(before.Hash, p.Settings.Hash)
	changesRules := in.forKeptRows(before, table.Change{}).Differing(in.forKeptRows(p.Settings, in.Request.Change())) != ""
	harmsKept := in.Table.Published.Keeps && (changesRules || p.InfersAfresh || p.Narrows || p.Caps.DiscardKept != nil || !p.Settings.KeepsDeleted())
	harmsPast := in.Table.Published.History > 0 && (changesRules || p.Narrows || p.Past.Shortens)
	return retypes || p.Publishes && (harmsKept || harmsPast)
}

// IsRoutine reports whether a request is an ordinary sync of an existing table. Refusing one counts as a failure of the table, and not as
// the caller's mistake.
func IsRoutine(in Input) bool {
	r := in.Request
	if !r.Stores() || !in.Table.IsPublished() {
		return false
	}
	return r.Child || !r.Rebuild && r.Keys == nil && r.DiscardKept == nil && len(r.Change().Reset) == 0 &&
		len(in.settingsFor(table.Change{}).Differing(in.settingsFor(r.Change()))) == 0
}
