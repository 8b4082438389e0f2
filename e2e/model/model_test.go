package model

import (
	"fmt"
	"maps"
	"net/http"
	"slices"
	"time"
)

// A fault is a promise that the service broke. While shrinking, two faults count as the same if they break the
// same rule.
type fault struct{ rule, detail string }

func (f *fault) String() string { return f.rule + ": " + f.detail }

func broke(rule, format string, arguments ...any) *fault {
	return &fault{rule, fmt.Sprintf(format, arguments...)}
}

// A model is what the documentation says that the service knows.
type model struct {
	world   world
	dataset stored
	tables  map[string]*table
	runs    []*run // oldest first
	clock   moment
	tally   tally
}

func newModel() *model { return &model{dataset: stored{}, tables: map[string]*table{}, tally: tally{}} }

type table struct {
	name, kind string
	own        stored
	chosen     bool
	contents   contents // as last read from BigQuery
	made       bool     // a run or /bq/table/new has succeeded on it
	forgotten  bool
	listed     bool // as /tables last said
	health
	live
	views
}

// A run is an accepted request, one table's share of kind=*, or a flush.
type run struct {
	id       string
	request  request
	table    *table // nil for kind=* itself
	parent   *run
	accepted moment
	since    time.Time // the last write before it was accepted
	report   report    // as /runs last said
	ended    bool

	// planned is the settings when it started, and the restrictions that overtook it.
	planned   *settings
	owed      bool // the table owed a rewrite when it started
	overtaken bool
	marks     set[key] // the keys that a flush has to read
	struck    bool     // it met an injected failure
	stopped   bool     // it was cancelled, or its table was forgotten

	// The tables that kind=* has to sync, with their kinds. They share its limits.
	expected           map[string]string
	refusals           set[string]
	deleted, discarded bounds
}

// bounds enclose a number that the documentation does not fix exactly.
type bounds struct{ least, most int }

func (b bounds) plus(other bounds) bounds { return bounds{b.least + other.least, b.most + other.most} }

// payer returns the run whose maxDeletes and discardKept this one spends.
func (r *run) payer() *run {
	if r.parent != nil {
		return r.parent
	}
	return r
}

func (r *run) publishing() bool { return r.report.Phase == "publish" || r.report.Phase == "cleanup" }

func (m *model) tick() moment {
	m.clock++
	return m.clock
}

func (m *model) settingsOf(t *table) settings { return settings{m.dataset, t.own, t.chosen} }

func (m *model) tablesWhere(holds func(*table) bool) (tables []*table) {
	for _, name := range sorted(m.tables) {
		if holds(m.tables[name]) {
			tables = append(tables, m.tables[name])
		}
	}
	return tables
}

func (m *model) allTables() []*table { return m.tablesWhere(func(*table) bool { return true }) }

func (m *model) tablesOf(kind string) []*table {
	return m.tablesWhere(func(t *table) bool { return t.kind == kind })
}

func (m *model) run(id string) *run {
	if i := slices.IndexFunc(m.runs, func(r *run) bool { return r.id == id }); i >= 0 {
		return m.runs[i]
	}
	return nil
}

func (m *model) unfinished() []*run {
	return slices.DeleteFunc(slices.Clone(m.runs), func(r *run) bool { return r.ended })
}

func (m *model) busy(t *table) bool {
	return slices.ContainsFunc(m.unfinished(), func(r *run) bool { return r.table == t })
}

func blankTable(name, kind string) *table {
	return &table{name: name, kind: kind, own: stored{}, health: newHealth(), live: newLive(), views: views{exposed: set[value]{}}}
}

// givenTo returns the table after its name has been given to another kind. It keeps only its restrictions.
func (t *table) givenTo(kind string) *table {
	heir := blankTable(t.name, kind)
	heir.contents, heir.listed, heir.own, heir.exposed = t.contents, t.listed, maps.Clone(t.own), t.exposed
	maps.DeleteFunc(heir.own, func(e entry, _ moment) bool { return e.name == sharedJSON || !definition(e.name).restriction })
	return heir
}

// target returns the table that a request by name is for, which may be one that the model does not have yet.
func (m *model) target(r request) *table {
	if t := m.tables[r.table()]; t != nil {
		return t
	}
	return blankTable(r.table(), r.kind)
}

// withInherited returns a request that may create another table for a kind, because it has no table parameter,
// with the restrictions that it inherits from the kind's other tables.
func (m *model) withInherited(r request) request {
	if t := m.tables[r.table()]; r.allKinds() || r.has("table") || t != nil && !t.forgotten {
		return r
	}
	for _, sibling := range m.tablesWhere(func(t *table) bool { return t.kind == r.kind && t.name != r.table() }) {
		for _, name := range restrictions {
			for pattern := range sibling.own.values(name) {
				r = r.with(name, pattern)
			}
		}
	}
	return r
}

// accept stores a request's restrictions, and returns its table and the moment of its acceptance.
func (m *model) accept(r request) (*table, moment) {
	var t *table
	if !r.allKinds() {
		t, r = m.target(r), m.withInherited(r)
	}
	now := m.tick()
	if !r.stores() {
		return t, now
	}
	if t == nil {
		m.dataset.restrict(r, now)
	} else {
		m.follow(t, r.kind)
		t.own.restrict(r, now)
	}
	for _, other := range m.unfinished() {
		if other.planned == nil || other.publishing() || t != nil && other.table != t {
			continue
		}
		before := other.planned.clone()
		if t == nil {
			other.planned.dataset.restrict(r, now)
		} else {
			other.planned.own.restrict(r, now)
		}
		other.overtaken = other.overtaken || before.shape() != other.planned.shape() || before.keeps() != other.planned.keeps()
	}
	return t, now
}

func (m *model) follow(t *table, kind string) {
	if t.kind != kind {
		m.tally.count("table given to another kind")
		*t = *t.givenTo(kind)
	}
	m.tables[t.name], t.forgotten = t, false
}

// submitted records the run that the service gave for an accepted request.
func (m *model) submitted(r request, id string) *fault {
	t, now := m.accept(r)
	earlier := m.run(id)
	if earlier == nil {
		m.runs = append(m.runs, &run{id: id, request: r, table: t, accepted: now, since: m.world.lastWrite(), expected: m.expectedOf(r), refusals: set[string]{}})
		return nil
	}
	m.tally.count("request joined a waiting run")
	if earlier.report.State != queued || !earlier.request.means(r) {
		return broke("joined", "the request got a %s run of %s", earlier.report.State, earlier.request.path(false))
	}
	earlier.accepted, earlier.since = now, m.world.lastWrite()
	return nil
}

// cancelled judges the answer to a cancel.
func (m *model) cancelled(r *run, status int) *fault {
	want := http.StatusOK
	awaitsChildren := r.stopped && r.parent == nil && r.request.allKinds() // cancelling it a second time is no error
	if r.publishing() && !awaitsChildren || r.report.State == done || r.report.State == failed {
		want = http.StatusConflict
	}
	if status != want {
		return broke("cancel", "the answer is a %d for a run that is %s in phase %s", status, r.report.State, r.report.Phase)
	}
	m.tally.count(fmt.Sprintf("cancel of a %s run: %d", r.report.State, status))
	r.stopped = r.stopped || status == http.StatusOK
	return nil
}

// discovered records a run that the service started by itself.
func (m *model) discovered(rep report) *fault {
	r := &run{id: rep.ID, table: m.tables[rep.tableName()], parent: m.run(rep.Parent), since: m.world.lastWrite()}
	m.runs = append(m.runs, r)
	if r.parent == nil {
		if r.table == nil || r.table.forgotten {
			return broke("flush", "%s is not followed, but has a new %s run", rep.Table, rep.Mode)
		}
		r.request, r.accepted = request{route: flushRoute, kind: r.table.kind}, m.tick()
		return nil
	}
	r.request, r.accepted, r.since = r.parent.request, r.parent.accepted, r.parent.since
	if r.table == nil {
		if others := m.tablesOf(rep.Kind); len(others) > 0 {
			return broke("second table", "kind=* makes %s, though the kind has %s", rep.Table, others[0].name)
		}
		r.table = blankTable(rep.tableName(), rep.Kind)
	}
	if r.request.stores() {
		m.follow(r.table, rep.Kind)
	}
	return nil
}

// started fixes what a run has to obey.
func (m *model) started(r *run) {
	planned := m.settingsOf(r.table).clone()
	r.planned, r.owed, r.marks = &planned, r.table.owesRewrite, maps.Clone(r.table.marked)
}

// created records a successful /bq/table/new, which stores its settings at once.
func (m *model) created(r request, after contents) *fault {
	t, now := m.accept(r)
	if !after.exists {
		return broke("table/new", "there is no table %s", t.name)
	}
	if f := after.sameRows(t.contents, "/bq/table/new"); f != nil {
		return f
	}
	s := m.settingsOf(t).changedBy(r, now, m.tick())
	s.own.put("namespace", s.inForce("namespace"), m.clock)
	t.own, t.chosen, t.settled = s.own, s.chosen, false
	if len(after.rows) == 0 {
		t.written, t.owesRewrite = s.shape(), false
	}
	t.unseen = t.unseen && t.contents.exists
	t.contents, t.made, t.ignoresEvents = after, true, s.hasLiveOff()
	t.limitChanged(r, false)
	return nil
}

func (m *model) forget(t *table) {
	for _, def := range registry {
		if def.forgettable {
			t.own.clear(def.name, m.tick())
		}
	}
	for _, r := range m.unfinished() {
		r.stopped = r.stopped || r.table == t
	}
	t.forgotten, t.owesRewrite, t.settled, t.stopped = true, t.made, false, false
	t.doubted.add(t.failed)
	t.failed, t.damaged, t.marked = set[key]{}, set[key]{}, set[key]{}
}

// tampered records that a table or a column was dropped in BigQuery.
func (m *model) tampered(t *table, after contents) {
	if _, marks := after.isJSON[deletedColumn]; !marks && t.keeping && t.unmarked == nil {
		t.unmarked = t.contents.kept()
	}
	// A version that a change log has closed stays in the table until the next MERGE, so it loses the column too.
	for version, was := range t.past {
		if after.holds(was) {
			t.past[version] = pastVersion{was.key, after.rows[was.key]}
		}
	}
	t.contents, t.owesRewrite, t.unseen, t.settled, t.viewsMayFail = after, t.made, true, false, true
	if !after.exists {
		t.whole, t.unmarked = map[string]time.Time{}, nil
	}
}

// notified records an event that the service has acknowledged.
func (m *model) notified(w write) {
	for _, t := range m.tablesOf(w.kind) {
		t.mentioned[w.key] = true
		// A run that is under way may have read the key already, so the mark outlasts it.
		for _, r := range m.unfinished() {
			if r.table == t {
				delete(r.marks, w.key)
			}
		}
		if t.made && !t.forgotten && !t.ignoresEvents && expand(t.own.values("namespace"))[w.key.namespace] {
			t.marked[w.key] = true
		}
	}
}
