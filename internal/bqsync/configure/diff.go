package configure

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"

	"github.com/kindsync/kindsync/internal/bqsync/bqname"
	"github.com/kindsync/kindsync/internal/bqsync/table"
)

// A Change is one setting that a file changes, of the dataset or of one table.
type Change struct {
	Table   string   `json:"table"`
	Setting string   `json:"setting"`
	From    []string `json:"from"`
	To      []string `json:"to"`
}

func (p *proposal) changes() []Change {
	changes := []Change{}
	note := func(of fmt.Stringer, setting string, from, to []string) {
		if !slices.Equal(from, to) {
			changes = append(changes, Change{Table: of.String(), Setting: setting, From: append([]string{}, from...), To: append([]string{}, to...)})
		}
	}
	compare := func(of fmt.Stringer, before, after table.Values) {
		for _, s := range table.Registry {
			note(of, s.Name, s.Format(before), s.Format(after))
		}
	}
	whole := p.dataset.Ref
	database, allKinds := p.dataset.TakesEveryKind()
	note(whole, "database", []string{cmp.Or(database, table.DefaultName)}, []string{cmp.Or(p.file.Database, table.DefaultName)})
	note(whole, "allKinds", []string{strconv.FormatBool(allKinds)}, []string{strconv.FormatBool(p.file.AllKinds)})
	before, after := p.defaults(), p.file.Defaults
	if isSame(before.Namespaces.OrDefault(), after.Namespaces.OrDefault()) { // a request stores the default namespace by name
		before.Namespaces = after.Namespaces
	}
	compare(whole, before, after)
	for _, name := range p.wanted() {
		t, e := p.tableNamed(name), p.file.Entries[name]
		if !p.follows(name) && e.Listed {
			note(t.Ref, "kind", nil, []string{e.Source.Kind})
		}
		if p.recorded[name] != nil || p.follows(name) {
			compare(t.Ref, p.own(t), e.Values)
		} else {
			compare(t.Ref, table.Values{}, e.Values)
		}
	}
	for _, t := range p.retired() {
		note(t.Ref, "kind", []string{t.Source.Kind}, nil)
	}
	return changes
}

// retired returns the tables that are synced at present, and that the new file leaves out.
func (p *proposal) retired() []table.Table {
	return slices.DeleteFunc(slices.Clone(p.followed), func(t table.Table) bool {
		e, known := p.file.Entries[t.Ref.Table]
		return known && !e.Retired
	})
}

// drifts returns the restrictions that requests have added to the present file, and that the new one lacks too.
func (p *proposal) drifts() []table.Drift {
	lacking := []table.Drift{}
	for _, d := range p.dataset.Drifts(p.followed...) {
		ref, _ := bqname.Parse(d.Table)
		s := table.Registry[slices.IndexFunc(table.Registry, func(s table.Setting) bool { return s.Name == d.Setting })]
		if !slices.Contains(slices.Concat(s.Format(p.file.Defaults), s.Format(p.file.Entries[ref.Table].Values)), d.Value) {
			lacking = append(lacking, d)
		}
	}
	return lacking
}

// retiredWithRestrictedValues names the retired tables whose rows were written without a restriction that the
// new file adds. No sync will apply it to them.
func (p *proposal) retiredWithRestrictedValues() (names []string) {
	added := p.file.Defaults.Spec().Combine(p.defaults().Spec(), table.Subtract)
	for _, t := range p.known() {
		if p.file.Entries[t.Ref.Table].Retired && t.IsPublished() && added.Combine(t.Published.Spec, table.Subtract).Restricts() {
			names = append(names, t.Ref.Table)
		}
	}
	return names
}
