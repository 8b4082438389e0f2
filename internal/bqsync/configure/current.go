package configure

import (
	"cmp"
	"maps"
	"regexp"
	"slices"
	"strings"

	"github.com/kindsync/kindsync/internal/bqsync/bqname"
	"github.com/kindsync/kindsync/internal/bqsync/configfile"
	"github.com/kindsync/kindsync/internal/bqsync/pattern"
	"github.com/kindsync/kindsync/internal/bqsync/table"
)

// A state is a dataset as it is stored, whether by a file or by requests.
type state struct {
	dataset  table.Dataset
	recorded map[string]*table.Table // by name, including forgotten tables
	followed []table.Table           // sorted by name
}

func stateOf(d table.Dataset, tables []*table.Table) state {
	s := state{dataset: d, recorded: map[string]*table.Table{}, followed: d.Followed(tables)}
	for _, t := range tables {
		s.recorded[t.Ref.Table] = t
	}
	slices.SortFunc(s.followed, func(a, b table.Table) int { return strings.Compare(a.Ref.Table, b.Ref.Table) })
	return s
}

// table returns a table's record, or an empty one.
func (s state) table(name string, of table.Source) table.Table {
	if t := s.recorded[name]; t != nil {
		return *t
	}
	t := table.Table{Ref: s.dataset.Ref, Source: of}
	t.Ref.Table = name
	return t
}

func (s state) followsAs(name string, of table.Source) bool {
	i, found := slices.BinarySearchFunc(s.followed, name, func(t table.Table, name string) int { return strings.Compare(t.Ref.Table, name) })
	return found && s.followed[i].Source == of
}

func (s state) tablesOf(of table.Source) (names []string) {
	for _, t := range s.followed {
		if t.Source == of {
			names = append(names, t.Ref.Table)
		}
	}
	return names
}

// known returns every table that has a record or is in the dataset's file, including retired ones, sorted by name.
func (s state) known() (tables []table.Table) {
	sources := map[string]table.Source{}
	if s.dataset.File != nil {
		for name, e := range s.dataset.File.Entries {
			sources[name] = e.Source
		}
	}
	for name, t := range s.recorded {
		sources[name] = t.Source
	}
	for _, name := range slices.Sorted(maps.Keys(sources)) {
		tables = append(tables, s.table(name, sources[name]))
	}
	return tables
}

// defaults returns the dataset's settings as a file would give them.
func (s state) defaults() table.Values {
	d := s.dataset
	v := d.Values()
	if d.File != nil {
		return v
	}
	v.AlwaysFull = v.AlwaysFull || v.ChoosesField() && !v.Incremental
	if database, takes := d.TakesEveryKind(); takes {
		for _, t := range s.recorded {
			if of := t.Source; t.Forgotten && of.System == "" && of.Database == database && !v.ExcludesKind(of.Kind) && len(s.tablesOf(of)) == 0 {
				v.ExcludeKinds = append(slices.Clone(v.ExcludeKinds), kindAlone(of.Kind))
			}
		}
	}
	return v.Normalized()
}

// kindAlone returns an alternative of excludeKinds that matches one kind and no other.
func kindAlone(kind string) string {
	if regexp.QuoteMeta(kind) == kind && slices.Equal(pattern.Split(kind), []string{kind}) {
		return kind
	}
	return pattern.Exactly(kind)
}

// own returns a table's own settings as a file would give them. If the dataset has no file, they include the
// settings that stay in force because the table's rows were written under them.
func (s state) own(t table.Table) table.Values {
	d := s.dataset
	own := d.Own(t)
	if d.File != nil {
		return own
	}
	ofDataset, inForce := d.Values(), table.Apply(d, t, table.Change{})
	own.JSON, own.Raw = slices.Concat(own.JSON, table.Subtract(inForce.JSON, ofDataset.JSON)), slices.Concat(own.Raw, table.Subtract(inForce.Raw, ofDataset.Raw))
	if inForce.KeepsDeleted() && !ofDataset.KeepsDeleted() {
		own.Deletes = table.Keep
	}
	if inForce.History != cmp.Or(own.History, ofDataset.History) {
		own.History = inForce.History
	}
	own.Namespaces = own.Namespaces.With(table.Named(t.Unconfirmed.Names...))
	if t.Source.System != "" || !t.OwnNamespaces && isSame(own.Namespaces, ofDataset.Namespaces.OrDefault()) {
		own.Namespaces = table.Namespaces{}
	}
	own.AlwaysFull = own.AlwaysFull || own.ChoosesField() && !inForce.Incremental
	if scheduled := d.Scheduled(t, inForce); !d.Reaches(t) {
		if ofDataset.Every != 0 {
			own.Every = cmp.Or(scheduled.Every, table.Never)
		}
		if ofDataset.RepairEvery != 0 || ofDataset.ChoosesField() {
			own.RepairEvery = cmp.Or(scheduled.RepairEvery, table.Never)
		}
	}
	return own.Normalized()
}

func isSame(a, b table.Namespaces) bool { return a.Covers(b) && b.Covers(a) }

// document returns the file that would change nothing.
func (s state) document() *configfile.Document {
	d := s.dataset
	doc := &configfile.Document{Project: d.Ref.Project, Dataset: d.Ref.Dataset, Defaults: s.defaults()}
	doc.Database, doc.AllKinds = d.TakesEveryKind()
	named := map[table.Source]bool{}
	for _, t := range s.followed {
		entry, _ := d.Entry(t.Ref)
		implied := doc.AllKinds && t.Source.System == "" && t.Source.Database == doc.Database && !doc.Defaults.ExcludesKind(t.Source.Kind)
		// A file that names a kind has to name all of its tables.
		named[t.Source] = named[t.Source] || entry.Listed || !implied || len(s.own(t).Names()) > 0
	}
	for _, t := range s.followed {
		if !named[t.Source] {
			continue
		}
		kind := configfile.Kind{Name: t.Source.Kind, System: t.Source.System, Values: s.own(t)}
		if t.Ref.Table != bqname.OfKind(kind.Name) {
			kind.Table = t.Ref.Table
		}
		if kind.System == "" && t.Source.Database != doc.Database {
			kind.Database = cmp.Or(t.Source.Database, table.DefaultName)
		}
		doc.Kinds = append(doc.Kinds, kind)
	}
	return doc
}
