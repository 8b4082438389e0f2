package configure

import (
	"fmt"
	"slices"
	"strings"

	"github.com/kindsync/kindsync/internal/bqsync/table"
	"github.com/kindsync/kindsync/internal/plural"
)

// A risk is a change that publishes more or destroys rows.
type risk struct {
	what     string // a clause that follows "In table T,"
	discards bool   // it can remove kept rows or past versions
}

// lifted returns the risks of replacing the restrictions in before with those in after.
func lifted(before, after table.Values) (risks []risk) {
	add := func(format string, values []string) {
		for _, value := range values {
			risks = append(risks, risk{what: fmt.Sprintf(format, value)})
		}
	}
	add("what exclude %.200q keeps out would be published", table.Subtract(before.Exclude, after.Exclude))
	add("what hash %.200q hashes would be published as it is", table.Subtract(table.Subtract(before.Hash, after.Hash), after.Exclude))
	add("more would be published than include %.200q allows", slices.DeleteFunc(slices.Clone(before.Include), func(was string) bool {
		return slices.ContainsFunc(after.Include, func(is string) bool { return allowsNoMore(is, was) })
	}))
	if len(before.Exclude)+len(before.Hash) > 0 {
		add("the pickles and Java objects of raw %.200q would be published unread", table.Subtract(after.Raw, before.Raw))
	}
	if before.KeepsDeleted() && !after.KeepsDeleted() {
		risks = append(risks, risk{what: "the rows of deleted entities would no longer be kept", discards: true})
	}
	return risks
}

// allowsNoMore reports whether every path of one allow-list is within a path of another.
func allowsNoMore(list, than string) bool {
	allowed := map[string]bool{}
	for path := range strings.SplitSeq(than, ",") {
		allowed[path] = true
	}
	return !slices.ContainsFunc(strings.Split(list, ","), func(path string) bool {
		for ; !allowed[path]; path = path[:strings.LastIndexByte(path, '.')] {
			if !strings.Contains(path, ".") {
				return true
			}
		}
		return false
	})
}

const (
	addsNamespaces  = "more namespaces would be published"
	dropsNamespaces = "the rows of the namespaces that the file leaves out would be removed"
)

// risksToNewTable finds what a kind's new table would publish that its other tables, past or present, restrict.
func (p *proposal) risksToNewTable(name string, after table.Values) (risks []risk) {
	e := p.file.Entries[name]
	var published table.Namespaces
	for _, sibling := range p.ofKind[e.Source.Kind] {
		own := p.own(sibling)
		own.Deletes, own.Raw, published = "", after.Raw, published.With(sibling.Settings.Namespaces)
		risks = append(risks, lifted(own, after)...)
	}
	if !published.IsEmpty() && e.Source.System == "" && !published.Covers(after.Namespaces) {
		risks = append(risks, risk{what: addsNamespaces})
	}
	if e.Listed && e.Source.System == "" && (p.dataset.Values().ExcludesKind(e.Source.Kind) || after.ExcludesKind(e.Source.Kind)) {
		risks = append(risks, risk{what: "a kind that excludeKinds leaves out would be published, because it is under kinds"})
	}
	return risks
}

// risksTo returns the risks that the file's settings pose to one table.
func (p *proposal) risksTo(name string) []risk {
	t, of := p.tableNamed(name), p.file.Entries[name].Source
	before, after := p.settings(t)
	risks := lifted(before, after)
	if !p.follows(name) {
		risks = append(risks, p.risksToNewTable(name, after)...)
	}
	if !t.IsPublished() {
		return risks
	}
	if after.History < before.History {
		risks = append(risks, risk{what: "history would keep past versions for less time, or not at all", discards: true})
	}
	if of.System != "" {
		return risks
	}
	if !before.Namespaces.With(t.Settings.Namespaces).With(t.Unconfirmed).Covers(after.Namespaces) {
		risks = append(risks, risk{what: addsNamespaces})
	}
	if !after.Namespaces.Covers(before.Namespaces.Within(t.Settings.Namespaces)) {
		risks = append(risks, risk{what: dropsNamespaces, discards: true})
	}
	return risks
}

// risksToDataset returns the risks that the file's defaults pose to tables that do not exist yet.
func (p *proposal) risksToDataset() []risk {
	before, after := p.defaults(), p.file.Defaults
	risks := lifted(before, after)
	if !p.file.AllKinds {
		return risks
	}
	for _, kinds := range table.Subtract(before.ExcludeKinds, after.ExcludeKinds) {
		risks = append(risks, risk{what: fmt.Sprintf("the kinds that excludeKinds %.200q leaves out could be published", kinds)})
	}
	if database, takes := p.dataset.TakesEveryKind(); (!takes || database != p.file.Database) && (len(p.ofKind) > 0 || p.dataset.File != nil) {
		risks = append(risks, risk{what: "allKinds would publish every kind, and not only those that have tables"})
	}
	return risks
}

// A riskList gives one sentence for each risk, however many tables it affects.
type riskList struct {
	order []string
	whose map[string][]string
}

const theDataset = "the dataset"

func (l *riskList) add(whose string, risks ...risk) {
	if l.whose == nil {
		l.whose = map[string][]string{}
	}
	for _, r := range risks {
		if l.whose[r.what] == nil {
			l.order = append(l.order, r.what)
		}
		if others := l.whose[r.what]; len(others) == 0 || others[len(others)-1] != whose {
			l.whose[r.what] = append(others, whose)
		}
	}
}

func (l *riskList) sentences() []string {
	const named = 5
	sentences := []string{}
	for _, what := range l.order {
		all := l.whose[what]
		whose := strings.Join(all[:min(len(all), named)], ", ")
		switch {
		case all[0] == theDataset:
			whose = theDataset
		case len(all) > named:
			whose += " and " + plural.Of(len(all)-named, "more table")
		}
		sentences = append(sentences, fmt.Sprintf("In %s, %s.", whose, what))
	}
	return sentences
}
