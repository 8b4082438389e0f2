package configure

import (
	"fmt"
	"maps"
	"slices"

	"github.com/kindsync/kindsync/internal/bqsync/configfile"
	"github.com/kindsync/kindsync/internal/bqsync/runstate"
	"github.com/kindsync/kindsync/internal/bqsync/table"
	"github.com/kindsync/kindsync/internal/problem"
)

// A proposal is a document that is being checked, with the table.File that it would become and the dataset
// that it would change.
type proposal struct {
	state
	doc    *configfile.Document
	source table.Source // the document's, without a kind
	file   *table.File
	listed map[string]configfile.Kind // by the table's name
	ofKind map[string][]table.Table   // the tables that each kind has or once had
}

func fileOf(doc *configfile.Document) *table.File {
	return &table.File{Database: doc.Database, AllKinds: doc.AllKinds, Defaults: doc.Defaults, Entries: map[string]table.Entry{}}
}

func (p *proposal) sourceOf(k configfile.Kind) table.Source {
	of := p.source
	switch of.Kind, of.System = k.Name, k.System; {
	case k.System != "" || k.Database == table.DefaultName:
		of.Database = ""
	case k.Database != "":
		of.Database = k.Database
	}
	return of
}

// list chooses a table for each kind that the document lists. spell returns a table's name in the letter case
// that the dataset already uses, and claim returns the default table name for a kind.
func (p *proposal) list(spell, claim func(string) string) error {
	named := map[string]bool{}
	for _, k := range p.doc.Kinds {
		named[spell(k.Table)] = true
	}
	for _, k := range p.doc.Kinds {
		of, name := p.sourceOf(k), spell(k.Table)
		if k.Table == "" {
			// A kind stays in the table that it has, whatever its name, as it does with kind=*.
			has := slices.DeleteFunc(p.tablesOf(of), func(name string) bool { return named[name] })
			if name = claim(k.Name); len(has) == 1 {
				name = has[0]
			}
		}
		if other, taken := p.listed[name]; taken {
			return k.Lines.Locate("", problem.New(problem.Invalid, fmt.Sprintf("table %.200q is already used by the kind on line %d", name, other.Lines[""]),
				"Give each kind once. For a second table of a kind, add table: with another name."))
		}
		p.listed[name], p.file.Entries[name] = k, table.Entry{Source: of, Values: k.Values, Listed: true}
	}
	return nil
}

// complete adds an entry for each table in everyKind, which are those that allKinds covers, and marks the
// dataset's other tables as retired.
func (p *proposal) complete(everyKind []runstate.ChildRun) {
	entries, isListed := p.file.Entries, map[table.Source]bool{}
	for _, e := range entries {
		isListed[e.Source] = true
	}
	for _, child := range everyKind {
		of := p.sourceOf(configfile.Kind{Name: child.Kind})
		if _, taken := entries[child.Table]; !taken && !isListed[of] {
			entries[child.Table] = table.Entry{Source: of}
		}
	}
	p.ofKind = map[string][]table.Table{}
	for _, t := range p.known() {
		name := t.Ref.Table
		e, wanted := entries[name]
		if !wanted {
			e = table.Entry{Source: t.Source, Values: p.dataset.Own(t).Restrictions(), Retired: true}
		}
		if e.Seen = t.Settings.Generation; wanted || p.recorded[name] != nil || e.Values.Spec().Restricts() {
			entries[name] = e
		}
		p.ofKind[t.Source.Kind] = append(p.ofKind[t.Source.Kind], t)
	}
}

// wanted returns the sorted names of the tables that the file syncs.
func (p *proposal) wanted() []string {
	return slices.DeleteFunc(slices.Sorted(maps.Keys(p.file.Entries)), func(name string) bool { return p.file.Entries[name].Retired })
}

func (p *proposal) tableNamed(name string) table.Table {
	return p.table(name, p.file.Entries[name].Source)
}

// follows reports whether a table is already synced from the source that the file gives it.
func (p *proposal) follows(name string) bool { return p.followsAs(name, p.file.Entries[name].Source) }

// settings returns the settings of a whole sync of a table, at present and under the new file.
func (p *proposal) settings(t table.Table) (before, after table.Values) {
	return table.Apply(p.dataset, t, table.Change{Whole: true}), table.Apply(p.dataset, t, table.Change{Whole: true, File: p.file})
}

// changesOwn reports whether the file adds a table, or changes the table's own settings.
func (p *proposal) changesOwn(name string) bool {
	return !p.follows(name) || len(p.own(p.tableNamed(name)).Differing(p.file.Entries[name].Values)) > 0
}

// locate adds the kind's name and its line in the file to a table's problem.
func (p *proposal) locate(name string, err error) error {
	lines := maps.Clone(p.doc.Lines)
	maps.Copy(lines, p.listed[name].Lines)
	return lines.Locate(fmt.Sprintf("kind %.200q", p.file.Entries[name].Source.Kind), err)
}

// check refuses settings that contradict each other. It accepts contradictions that the dataset already has,
// because its runs work around those.
func (p *proposal) check() error {
	defaults := p.file.Defaults
	if len(p.defaults().Differing(defaults)) > 0 {
		someHaveField := slices.ContainsFunc(p.doc.Kinds, func(k configfile.Kind) bool { return k.Values.UpdatedField != "" })
		if why := defaults.IncrementalProblem(); why != nil && (defaults.UpdatedField != "" || !someHaveField) {
			return p.doc.Lines.Locate("", inFile(why))
		}
		if defaults.Lag > 0 && defaults.IgnoresEvents() {
			return p.doc.Lines.Locate("", errLagWithoutEvents)
		}
	}
	for _, name := range p.wanted() {
		if k, listed := p.listed[name]; listed && p.changesOwn(name) {
			_, after := p.settings(p.tableNamed(name))
			if err := checkKind(k, after); err != nil {
				return p.locate(name, err)
			}
		}
	}
	return nil
}

var errLagWithoutEvents = problem.BadParameter("lag", "it cannot go with live: false, because events are what keep the view fresh", "Remove either lag or live: false.")

func inFile(why *problem.Error) error {
	return problem.New(why.Kind, why.Message, "Set updatedField to auto, or to an indexed property that is not restricted, or set mode to full.")
}

func checkKind(k configfile.Kind, after table.Values) error {
	own := k.Values
	if k.System != "" {
		needless := table.Values{Namespaces: own.Namespaces, Incremental: own.Incremental, Lag: own.Lag, ExportViews: own.ExportViews, ExportLike: own.ExportLike, MaxReads: own.MaxReads}.Names()
		if k.Database != "" {
			needless = append(needless, "database")
		}
		if len(needless) > 0 {
			return problem.BadParameter(needless[0], "it does not apply to a table of "+k.System, "Remove it.")
		}
		return nil
	}
	if own.Lag > 0 && after.IgnoresEvents() {
		return errLagWithoutEvents
	}
	if why := after.IncrementalProblem(); why != nil && (own.Incremental || own.UpdatedField != "") {
		return inFile(why)
	}
	return nil
}

// recordDebt notes in a table's entry which changed settings its next whole sync has to apply, including those
// that earlier files changed and no sync has applied.
func (p *proposal) recordDebt(name string, discards bool) {
	t, e := p.tableNamed(name), p.file.Entries[name]
	before, after := p.settings(t)
	e.Debt = p.dataset.Debt(t)
	if changed := before.NeedingSync(after); t.IsPublished() && (len(changed) > 0 || discards) {
		// These need no whole sync, because any run applies them by rewriting the table.
		changed = slices.DeleteFunc(changed, func(name string) bool { return name == "exclude" || name == "include" || name == "hash" })
		// The force=true of an earlier file stops counting if this file undoes that file's removals.
		stillRemoves := len(table.Apply(p.dataset, t, table.Change{File: p.file}).NeedingSync(after)) > 0
		e.Debt = table.Debt{Revision: p.file.Revision, Discards: discards || e.Debt.Discards && stillRemoves,
			Settings: slices.Compact(slices.Sorted(slices.Values(slices.Concat(e.Debt.Settings, changed))))}
	}
	p.file.Entries[name] = e
}
