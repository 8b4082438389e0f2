package model

import (
	"fmt"
	"maps"
	"slices"
	"strconv"
	"time"
)

// health is what decides whether a table may be called ok.
type health struct {
	synced          bool                 // a run has succeeded on it
	written         shape                // what its rows were written under
	whole           map[string]time.Time // when each namespace's last whole sync ended
	owesRewrite     bool                 // for a reason other than its shape
	failed, damaged set[key]
	doubted         set[key] // keys that the service may count as failed, though it need not
	outdated        set[key] // keys in which a deep verification found damage, which only reading them all is known to mend
	unmarked        set[key] // the rows that were kept when __deleted__ was dropped, or nil if it was not
	keeping         bool     // its last run was under deletes=keep
	unseen          bool     // it was changed in BigQuery, and no run has looked since
	settled         bool     // nothing has gone wrong since every namespace was synced whole, so it has to be ok
}

func newHealth() health {
	return health{whole: map[string]time.Time{}, failed: set[key]{}, damaged: set[key]{}, doubted: set[key]{}, outdated: set[key]{}}
}

func (t *table) recordSuccess(p plan) {
	followed := p.settings.follows()
	t.written, t.owesRewrite, t.unseen = p.settings.shape(), p.stopped, false
	// A run that has found nothing to merge cannot have begun to keep rows.
	idle := p.report.Mode != "full" && p.report.EntitiesRead+p.report.Deleted == 0
	t.synced, t.unmarked, t.keeping = true, nil, p.settings.keeps() && (t.keeping || !idle)
	maps.DeleteFunc(t.whole, func(namespace string, _ time.Time) bool { return !followed[namespace] })
	if p.whole() {
		for namespace := range p.covered {
			t.whole[namespace] = p.report.Ended
		}
		t.settled = t.settled || followed.within(p.covered)
	}
	if p.report.Mode == "full" || p.request.has("deep") {
		t.outdated.remove(p.must)
	}
	for _, keys := range []set[key]{t.failed, t.damaged, t.doubted} {
		keys.remove(p.must)
		if p.request.resets("namespace") {
			keys.remove(keys.without(keysIn(followed)))
		}
	}
}

func (t *table) recordFailure(p plan) {
	if !p.request.stores() {
		return
	}
	t.settled = false
	// A failed namespace=* was not stored, so only the table's own namespaces need another run.
	followed := expand(t.own.values("namespace"))
	t.failed.add(p.must.where(func(k key) bool { return !p.covered[otherNamespaces] || followed[k.namespace] }))
	t.doubted.add(keysIn(expand(p.request.named())))
	t.doubted.add(keysIn(expand(setOf(p.report.Namespaces...))))
}

func (t *table) recordVerification(p plan, right set[key], differs bool) {
	t.settled, t.unseen = t.settled && !differs, false
	t.damaged.remove(right)
	for _, sample := range p.report.Samples {
		if k := sample.key(); sample.Cause == "damaged" && p.planned.follows()[k.namespace] {
			t.damaged[k] = true
			t.outdated.add(keysIn(p.covered).where(func(key) bool { return p.report.Stale > 0 }))
		}
	}
}

// whyNotCurrent returns a reason why the table must not be called ok, or "".
func (m *model) whyNotCurrent(t *table) string {
	s := m.settingsOf(t)
	switch unsynced := s.follows().without(setOf(sorted(t.whole)...)); {
	case len(t.failed) > 0:
		return fmt.Sprint("a failure is outstanding, at ", inOrder(t.failed)[0])
	case t.stopped:
		return "its flushes have stopped"
	case len(t.damaged) > 0:
		return fmt.Sprint("a verification found damage, at ", inOrder(t.damaged)[0])
	case t.synced && t.written != s.shape():
		return fmt.Sprintf("its rows were written under %+v, and the settings are %+v", t.written, s.shape())
	case t.synced && !t.contents.exists:
		return "it was dropped"
	case t.unseen:
		return ""
	case t.owesRewrite:
		return "it owes a rewrite"
	case len(unsynced) > 0:
		return fmt.Sprint("it was never synced whole in ", sorted(unsynced))
	case !t.contents.keys().within(keysIn(s.follows())):
		return "it has rows of a namespace that it does not follow"
	}
	return ""
}

// judgeListing compares /tables with the model.
func (m *model) judgeListing(listing map[string]listed) *fault {
	for _, name := range sorted(listing) {
		if t := m.tables[name]; t == nil || t.forgotten {
			return broke("listing", "%s is listed, but is not followed", name)
		}
	}
	for _, t := range m.allTables() {
		shown, isListed := listing[t.name]
		if t.listed = isListed; !isListed {
			if !t.forgotten && (t.made || len(t.failed) > 0) {
				return broke("listing", "%s is not listed", t.name)
			}
			continue
		}
		if f := m.judgeSettings(t, shown); f != nil {
			return f
		}
		m.tally.count("state " + shown.State)
		why := m.whyNotCurrent(t)
		if shown.State == ok && why != "" {
			return broke("not ok", "%s is called ok, but %s", t.name, why)
		}
		t.settled = t.settled && why == ""
		if shown.State != ok && t.settled && len(t.doubted)+len(t.outdated) == 0 && !m.beingReshaped(t) {
			return broke("should be ok", "%s is called %s after a whole sync: %s", t.name, shown.State, shown.Error.Message)
		}
	}
	return nil
}

// beingReshaped reports whether a run is under way that writes the table under other settings than those in force.
func (m *model) beingReshaped(t *table) bool {
	return slices.ContainsFunc(m.unfinished(), func(r *run) bool {
		return r.table == t && r.planned != nil && r.planned.shape() != m.settingsOf(t).shape()
	})
}

func (m *model) judgeSettings(t *table, shown listed) *fault {
	if shown.Kind != t.kind {
		return broke("settings", "%s mirrors %s, and should mirror %s", t.name, shown.Kind, t.kind)
	}
	s := m.settingsOf(t)
	for _, def := range registry {
		got, want := set[string]{}, s.inForce(def.name)
		for _, e := range shown.Settings {
			if e.Name != def.name {
				continue
			}
			got[e.Value] = true
			holder := map[string]stored{"table": s.own, "dataset": s.dataset}[e.From]
			if want[e.Value] && e.Value != t.retention && !holder.values(e.Name)[e.Value] && e.Name != "namespace" && !s.own.values(sharedJSON)[e.Value] {
				return broke("settings", "%s=%s of %s does not come from the %s", e.Name, e.Value, t.name, e.From)
			}
		}
		switch {
		case def.datasetOnly && len(got) == 0, def.name == "namespace" && !t.made && len(got) == 0:
		case def.name == "lag" && s.hasLiveOff() && len(got) == 0:
		case def.name == "history" && t.retention != "" && got[t.retention]: // only a run for this table shortens it
		case def.name == "maxLiveDeletes" && len(want) == 0:
			if limit := mustParse(append(sorted(got), strconv.Itoa(unlimited))[0]); limit < t.guard.least || limit > t.guard.most {
				return broke("settings", "%s has maxLiveDeletes=%v, which is not the last maxDeletes of a whole sync", t.name, sorted(got))
			}
		case def.name == "namespace" && maps.Equal(expand(got), expand(want)):
		case !maps.Equal(got, want):
			return broke("settings", "%s has %s=%v, and should have %v", t.name, def.name, sorted(got), sorted(want))
		}
	}
	return nil
}

// lastWholeSync returns a time by which every table that is ok had finished its latest whole sync of at least
// one namespace.
func (m *model) lastWholeSync() (last time.Time) {
	for _, t := range m.allTables() {
		if len(t.whole) == 0 {
			continue
		}
		if oldest := slices.MinFunc(slices.Collect(maps.Values(t.whole)), time.Time.Compare); oldest.After(last) {
			last = oldest
		}
	}
	return last
}
