package model

import (
	"maps"
	"net/http"
	"slices"
)

// views is what a table's live and history views, and the tables behind them, were last seen to hold.
type views struct {
	// past has the closed versions, other than kept rows. It stays as it was while the history view cannot be read.
	past map[int64]pastVersion
	// exposed has every value that the settings allowed when it was first seen in the table, a view or a table behind one.
	exposed set[value]
	// retention is the history setting of the last run to succeed, and ignoresEvents says that it had live=false.
	retention     string
	ignoresEvents bool
	lagging       bool
	// viewsMayFail says that the table or a column was dropped, so the views may fail until the next run.
	viewsMayFail bool
}

type pastVersion struct {
	key
	row
}

// A sighting is one reading of a table's views.
type sighting struct {
	live, history bool                  // whether each view is there
	unreadable    error                 // why one cannot be queried
	past          map[int64]pastVersion // by version
	open          map[key]int64         // the versions that history shows as current
	current       map[key]int64         // those in the live view
	values        set[value]            // wherever they are
}

func (s settings) hasLiveOff() bool { return s.one("live") == "false" }

// judgeExposure is the check after every step. A restricted value may be present only if it was there before
// the restriction, and the rewrite that removes it is still to come.
func (m *model) judgeExposure(t *table, seen sighting) *fault {
	s := m.settingsOf(t)
	for _, r := range t.contents.rows {
		t.exposed.add(r.values())
	}
	pending := t.written != s.shape() || t.owesRewrite || m.busy(t)
	if leaked := seen.values.where(func(v value) bool { return !s.publishes(v) && (!pending || !t.exposed[v]) }); len(leaked) > 0 {
		return broke("leak", "the views of %s, or the tables behind them, hold %v", t.name, sorted(leaked))
	}
	t.exposed.add(seen.values)
	if seen.unreadable != nil {
		if !t.viewsMayFail && !m.busy(t) {
			return broke("views", "a view of %s cannot be read: %v", t.name, seen.unreadable)
		}
		return nil
	}
	if seen.live && seen.history && !maps.Equal(seen.open, seen.current) && !t.viewsMayFail {
		return broke("views", "the live view of %s has versions %v, and those open in its history are %v", t.name, seen.current, seen.open)
	}
	for version, was := range t.past {
		if _, has := seen.past[version]; !has && !t.viewsMayFail && !t.contents.holds(was) {
			return broke("past versions", "%s lost %v of %v, and no run has succeeded", t.name, was.row, was.key)
		}
	}
	t.past = seen.past
	return nil
}

func (c contents) holds(v pastVersion) bool { return c.rows[v.key].version == v.version }

// judgeViews is the check after a run that has published. It returns how many past versions went.
func (p plan) judgeViews(seen sighting, after contents) (removed int, f *fault) {
	t, s := p.table, p.settings
	wantsLive := s.one("lag") != "" && !s.hasLiveOff()
	wantsHistory := s.one("history") != "" || t.retention != "" && !p.request.resets("history")
	switch leaked := seen.values.without(seen.values.where(s.publishes)); {
	case seen.unreadable != nil:
		return 0, broke("views", "a view of %s cannot be read after a run: %v", t.name, seen.unreadable)
	case seen.live != wantsLive || seen.history != wantsHistory:
		return 0, broke("views", "%s has a live view: %t, and a history: %t, against its settings", t.name, seen.live, seen.history)
	case len(leaked) > 0:
		return 0, broke("leak", "after a %s run, the views of %s or the tables behind them hold %v", p.report.Mode, t.name, sorted(leaked))
	}
	for _, version := range sorted(t.past) {
		was := t.past[version]
		is, has := seen.past[version]
		switch {
		case !has && after.holds(was):
		case !has && wantsHistory && s.follows()[was.namespace]:
			return 0, broke("past versions", "%s lost %v of %v", t.name, was.row, was.key)
		case !has:
			removed++
		case !was.values().within(is.values()) && !was.isRestrictedBy(s) && len(was.values().where(value.isHashed)) == 0:
			return 0, broke("past versions", "a version of %v in %s went from %v to %v, which no setting explains", was.key, t.name, was.row, is.row)
		}
	}
	if p.payer().discarded.least+removed > p.request.number("discardKept", 0) {
		return 0, broke("past versions", "%d past versions of %s were removed, past discardKept", removed, t.name)
	}
	return removed, nil
}

func (r row) isRestrictedBy(s settings) bool {
	return len(r.values().where(s.publishes)) < len(r.columns)
}

// viewed judges and records the views after a run that has published.
func (m *model) viewed(p plan, seen sighting, after contents) *fault {
	removed, f := p.judgeViews(seen, after)
	if f != nil {
		return f
	}
	t, payer := p.table, p.payer()
	payer.discarded = payer.discarded.plus(bounds{removed, m.mostVersions(t)})
	m.tally.countIf(removed > 0, "past versions discarded")
	m.tally.countIf(slices.ContainsFunc(sorted(t.past), func(v int64) bool { return seen.past[v].columns != nil && t.past[v].isRestrictedBy(p.settings) }),
		"past values cleared by a restriction")
	m.tally.countIf(seen.live, "run kept a live view")
	t.viewsMayFail = false
	if t.past, t.ignoresEvents, t.lagging = seen.past, p.settings.hasLiveOff(), seen.live; t.ignoresEvents {
		t.marked = set[key]{}
	}
	if retention := p.settings.one("history"); !seen.history || p.request.touches("history") || retention == "forever" || t.retention == "" {
		t.retention = retention
	}
	for _, r := range after.rows {
		t.exposed.add(r.values())
	}
	return nil
}

// mostVersions bounds the past versions that a table could have, seen or not.
func (m *model) mostVersions(t *table) int {
	if t.retention == "" {
		return 0
	}
	return len(slices.DeleteFunc(slices.Clone(m.world), func(c commit) bool { return c.kind != t.kind || c.paths == nil }))
}

// harmToVersions counts the past versions that a request would remove, or clear values in.
func (m *model) harmToVersions(r request, t *table) (harm bounds) {
	before, after := m.settingsOf(t), m.ifAccepted(r, t)
	leftOut := r.allKinds() && (after.dataset.excludesKind(t.kind) || t.forgotten)
	ends := r.resets("history") && after.one("history") == ""
	for _, v := range t.past {
		restricted := len(v.values().where(func(v value) bool { return before.publishes(v) && !after.publishes(v) })) > 0
		removed := ends || !after.follows()[v.namespace]
		if (restricted || removed && !leftOut) && !t.viewsMayFail {
			harm.least++
		}
		if removed || r.touches("hash") || v.isRestrictedBy(after) && slices.ContainsFunc(restrictions, m.withInherited(r).has) {
			harm.most++
		}
	}
	if t.viewsMayFail { // its history could not be read
		harm.most = m.mostVersions(t)
	}
	return harm
}

// groundsOfViews are the refusals that concern lag, history and live.
func (m *model) groundsOfViews(g *grounds, r request, t *table) {
	after := m.ifAccepted(r, t)
	clash := after.one("lag") != "" && after.hasLiveOff()
	g.note("lag cannot go with live=false", r.stores() && r.has("lag") && r.list("live")["false"], clash && r.touches("lag", "live"), http.StatusBadRequest)
	if r.route == newTable && t.made {
		lags := after.one("lag") != "" && !clash
		g.note("only a run changes the views", t.synced && !t.forgotten && r.has("history") && t.retention == "",
			r.touches("history", "lag", "live") || lags != t.lagging || after.one("history") != t.retention, http.StatusConflict)
	}
}
