package table

import (
	"fmt"
	"math"
	"slices"
	"strings"

	"github.com/kindsync/kindsync/internal/bqsync/bqname"
	"github.com/kindsync/kindsync/internal/problem"
)

// A File is a dataset's settings file. It is part of the dataset's record, so that one write applies all of
// it. While a dataset has a file, the stored Settings of the dataset and its tables are ignored, except for
// restrictions that requests have added since the file was applied.
type File struct {
	// Revision is the generation of the dataset's settings at which the file was applied.
	Revision int64            `json:"revision"`
	Database string           `json:"database,omitempty"`
	AllKinds bool             `json:"allKinds,omitempty"`
	Defaults Values           `json:"defaults,omitzero"`
	Entries  map[string]Entry `json:"entries,omitempty"` // by the table's name
}

// An Entry is the part of a file for one table. Every table that was known when the file was applied has one.
type Entry struct {
	Source Source `json:"source"`
	Values Values `json:"values,omitzero"`
	// Listed means that the file names the table under kinds. Retired means that the file leaves the table out, in
	// which case Values holds only the restrictions that the table had.
	Listed  bool `json:"listed,omitempty"`
	Retired bool `json:"retired,omitempty"`
	// Seen is the generation of the table's own settings that the file has replaced.
	Seen int64 `json:"seen,omitempty"`
	Debt Debt  `json:"debt,omitzero"`
}

// A Debt names the settings that a file has changed, and that the table will reflect only after a whole sync.
// A whole sync under this revision of the file, or a later one, clears it.
type Debt struct {
	Revision int64    `json:"revision"`
	Settings []string `json:"settings"`
	// Discards means that the file was applied with force=true, so that sync may remove or clear kept rows and
	// past versions.
	Discards bool `json:"discards,omitempty"`
}

// Revision returns the revision of the dataset's file, or zero if it has none.
func (d Dataset) Revision() int64 {
	if d.File == nil {
		return 0
	}
	return d.File.Revision
}

// Under returns the dataset as it would be with f as its file. A nil f changes nothing.
func (d Dataset) Under(f *File) Dataset {
	if f != nil {
		d.File = f
	}
	return d
}

// Entry returns what the dataset's file says of a table, if anything.
func (d Dataset) Entry(ref bqname.Ref) (e Entry, found bool) {
	if d.File != nil {
		e, found = d.File.Entries[ref.Table]
	}
	return e, found
}

// Debt returns the change in the dataset's file that no sync of the table has carried out, or the zero Debt.
func (d Dataset) Debt(t Table) Debt {
	if e, _ := d.Entry(t.Ref); e.Debt.Revision > t.Published.Settled {
		return e.Debt
	}
	return Debt{Settings: t.Owed}
}

// Owes names the settings of the table's Debt, or returns "".
func (d Dataset) Owes(t Table) string { return strings.Join(d.Debt(t).Settings, ", ") }

// Awaits reports whether the dataset's file lists the table, and no sync has applied the file's settings to it
// yet. A kind=* run syncs such a table even if excludeKinds matches its kind.
func (d Dataset) Awaits(t Table) bool {
	e, _ := d.Entry(t.Ref)
	return e.Listed && (!t.IsPublished() || d.Owes(t) != "" || t.RewriteReason(Apply(d, t, Change{})) != "")
}

// Values returns the dataset's settings.
func (d Dataset) Values() Values {
	if d.File == nil {
		return d.Settings.Values
	}
	return d.File.Defaults.with(d.Settings.restrictedSince(d.File.Revision), isRestriction)
}

// Own returns a table's own settings. If the dataset has a file, their Namespaces come from the table's entry in it.
func (d Dataset) Own(t Table) Values {
	if d.File == nil {
		return t.Settings.Values
	}
	e, _ := d.Entry(t.Ref)
	return e.Values.with(t.Settings.restrictedSince(e.Seen), isRestriction)
}

// restrictedSince returns the restrictions that were given after a generation.
func (s Settings) restrictedSince(generation int64) (v Values) {
	for _, setting := range Registry {
		if setting.Restriction {
			setting.set(&v, slices.DeleteFunc(slices.Clone(setting.get(s.Values)), func(value string) bool { return s.GivenAt[givenAtKey(setting, value)] <= generation }))
		}
	}
	return v
}

// FiledNamespaces returns the namespaces that the dataset's file sets for a table. The set is empty if the
// file sets none.
func (d Dataset) FiledNamespaces(t Table) Namespaces {
	if e, _ := d.Entry(t.Ref); d.File == nil || !e.Values.Namespaces.IsEmpty() {
		return e.Values.Namespaces
	}
	return d.File.Defaults.Namespaces
}

// applyFile is the first step of Apply for a dataset with a settings file. A request can add only
// restrictions, and only a whole sync switches the table to the file's namespaces.
func (d Dataset) applyFile(t Table, c Change) Values {
	v := d.Values().with(d.Own(t), isNotNamespace).with(c.Values, func(s Setting) bool { return s.Restriction || c.Passing })
	wanted, followed := d.FiledNamespaces(t).OrDefault(), t.Settings.Namespaces
	switch {
	case c.Whole || followed.IsEmpty():
		v.Namespaces = wanted
	case c.Passing:
		v.Namespaces = followed.With(c.Values.Namespaces)
	default:
		v.Namespaces = followed.With(c.Values.Namespaces.Within(wanted))
	}
	return v
}

// Covers reports whether the dataset may have a table for a source. Without a file it may have any.
func (d Dataset) Covers(ref bqname.Ref, of Source) bool {
	if d.File == nil {
		return true
	}
	e, known := d.Entry(ref)
	switch {
	case e.Listed:
		return e.Source == of
	case !d.File.AllKinds || of.System != "" || of.Database != d.File.Database || d.Values().ExcludesKind(of.Kind):
		return false
	case known && !e.Retired:
		return e.Source == of
	}
	// A kind that has a table gets no second one, because the second would lack the first one's restrictions.
	return len(d.TablesOf(of)) == 0 && (known && e.Source == of || ref.Table == bqname.OfKind(of.Kind) || ref.Table == bqname.Suffixed(of.Kind))
}

// TablesOf returns the sorted names of the tables that the dataset's file has for a source.
func (d Dataset) TablesOf(of Source) []string {
	return d.tablesWhere(func(s Source) bool { return s == of })
}

// TableFor names the one table that the dataset's file has for a kind of any source, or returns "".
func (d Dataset) TableFor(kind string) string {
	if names := d.tablesWhere(func(s Source) bool { return s.Kind == kind }); len(names) == 1 {
		return names[0]
	}
	return ""
}

func (d Dataset) tablesWhere(mirrors func(Source) bool) (names []string) {
	if d.File == nil {
		return nil
	}
	for name, e := range d.File.Entries {
		if !e.Retired && mirrors(e.Source) {
			names = append(names, name)
		}
	}
	slices.Sort(names)
	return names
}

// Follows reports whether the service keeps a table up to date. A file overrides forgetting: a table that it
// includes is synced even if it was forgotten, and a table that it leaves out is not synced.
func (d Dataset) Follows(t Table) bool {
	e, known := d.Entry(t.Ref)
	return (!t.Forgotten || known && !e.Retired) && d.Covers(t.Ref, t.Source)
}

// HasLeft reports whether the table was published, but has since been forgotten or left out of the dataset's file.
func (d Dataset) HasLeft(t Table) bool { return t.IsPublished() && !d.Follows(t) }

// Followed returns the tables of the dataset that the service keeps up to date. They come from recorded, and
// from the file for tables that have no record yet.
func (d Dataset) Followed(recorded []*Table) (followed []Table) {
	has := map[string]bool{}
	for _, t := range recorded {
		if d.Follows(*t) {
			followed, has[t.Ref.Table] = append(followed, *t), true
		}
	}
	for _, name := range d.tablesWhere(func(Source) bool { return true }) {
		t := Table{Ref: d.Ref, Source: d.File.Entries[name].Source}
		if t.Ref.Table = name; !has[name] && d.Covers(t.Ref, t.Source) {
			followed = append(followed, t)
		}
	}
	return followed
}

// Released returns the dataset as DELETE /config leaves it: the file is gone, and its defaults are the stored
// settings.
func (d Dataset) Released() Dataset {
	if d.File != nil {
		d.Settings.Values, d.Database, d.SomeKinds, d.File = d.Values(), d.File.Database, !d.File.AllKinds, nil
		d.Settings.Namespaces = d.Settings.Namespaces.OrDefault()
	}
	return d
}

// Release returns a table as DELETE /config leaves it: what the file set for the table becomes its stored settings.
func (d Dataset) Release(t Table) Table {
	own := d.Own(t)
	if t.OwnNamespaces = !own.Namespaces.IsEmpty(); !t.Settings.Namespaces.IsEmpty() {
		own.Namespaces = t.Settings.Namespaces
	}
	if !d.Released().Reaches(t) {
		scheduled := d.Scheduled(t, Apply(d, t, Change{}))
		own.Every, own.RepairEvery = scheduled.Every, scheduled.RepairEvery
	}
	t.Settings.Values, t.Owed = own, d.Debt(t).Settings
	return t
}

// CheckChange returns a problem if the dataset has a file, and a request would change anything in it other than by adding a restriction.
func (d Dataset) CheckChange(t Table, c Change) error {
	if d.File == nil || c.Passing {
		return nil
	}
	free, own := d.Released(), d.Release(Table{Ref: t.Ref, Settings: t.Settings})
	own.Settings.Namespaces, c.Generation = d.FiledNamespaces(t).OrDefault(), math.MaxInt64
	before, after := Apply(free, own, Change{}), Apply(free, own, c)
	if c.ForDataset {
		before, after = free.Values(), free.During(c)
	}
	var changed []string
	for _, s := range Registry {
		was, is := s.get(before), s.get(after)
		if len(Subtract(was, union(is, nil))) > 0 || !s.Restriction && !slices.Equal(was, is) || c.resets(s.Name) && len(was) > 0 && len(s.get(c.Values)) == 0 {
			changed = append(changed, s.Name)
		}
	}
	if len(changed) == 0 {
		return nil
	}
	return d.Refuse("this request would change " + strings.Join(changed, ", "))
}

// Refuse returns the error for a request that conflicts with the dataset's file.
func (d Dataset) Refuse(because string) *problem.Error {
	return problem.New(problem.Conflict, fmt.Sprintf("dataset %s:%s has its settings in a file, and %s", d.Ref.Project, d.Ref.Dataset, because),
		"Change the file, and apply it with kindsync apply or PUT /config. To change settings with request parameters again, call DELETE /config.")
}

// A Drift is a restriction that a request has added, and that the dataset's file lacks.
type Drift struct {
	Table   string `json:"table"`
	Setting string `json:"setting"`
	Value   string `json:"value"`
}

// Drifts lists the drift of the dataset itself and of the given tables.
func (d Dataset) Drifts(tables ...Table) (drifts []Drift) {
	if d.File == nil {
		return nil
	}
	note := func(ref bqname.Ref, inForce, filed Values) {
		for _, s := range Registry {
			for _, value := range Subtract(s.get(inForce), union(s.get(filed), nil)) {
				drifts = append(drifts, Drift{Table: ref.String(), Setting: s.Name, Value: value})
			}
		}
	}
	note(d.Ref, d.Values(), d.File.Defaults)
	for _, t := range tables {
		e, _ := d.Entry(t.Ref)
		note(t.Ref, d.Own(t), e.Values.with(d.File.Defaults, isRestriction))
	}
	return drifts
}
