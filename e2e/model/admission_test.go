package model

import (
	"maps"
	"net/http"
	"slices"
)

// A ground is a reason to refuse a request. If it is not certain, the service may either accept or refuse.
type ground struct {
	why      string
	certain  bool
	statuses []int
}

type grounds []ground

func (g *grounds) note(why string, certain, possible bool, statuses ...int) {
	if certain || possible {
		*g = append(*g, ground{why, certain, statuses})
	}
}

const harmsKept = "it would harm kept rows"

// judgeAnswer compares the status of the answer to a request with what the documentation promises.
func (m *model) judgeAnswer(r request, status int) *fault {
	all := m.groundsAgainst(r)
	if status < http.StatusMultipleChoices {
		if i := slices.IndexFunc(all, func(g ground) bool { return g.certain }); i >= 0 {
			return broke("not refused", "%s, but the answer was %d", all[i].why, status)
		}
		return nil
	}
	all = slices.DeleteFunc(all, func(g ground) bool { return !slices.Contains(g.statuses, status) })
	if len(all) == 0 {
		return broke("refused", "nothing in the documentation gives this request a %d", status)
	}
	if i := slices.IndexFunc(all, func(g ground) bool { return g.certain }); i >= 0 {
		m.tally.count("refused: " + all[i].why)
	} else {
		m.tally.count("refused, where either answer would do: " + all[0].why)
	}
	return nil
}

// refused records that a routine sync could not start, which counts as a failure of its table. The service may
// also count any other refused request that changes no setting.
func (m *model) refused(r request, status int) {
	t := m.tables[r.table()]
	if t == nil || t.kind != r.kind || r.has("dryRun") || !r.stores() || r.route == newTable || status == http.StatusBadRequest {
		return
	}
	if t.made && !t.forgotten && r.route == syncKind && len(r.parameters) == len(r.list("table")) {
		t.failed.add(keysIn(m.settingsOf(t).follows()))
	}
	if s, after := m.settingsOf(t), m.ifAccepted(r, t); !slices.ContainsFunc(registry, func(def setting) bool { return s.one(def.name) != after.one(def.name) }) {
		t.settled = false
	}
}

// ifAccepted returns a table's settings once the request has been accepted and has succeeded.
func (m *model) ifAccepted(r request, t *table) settings {
	s, now := m.settingsOf(t).clone(), m.clock+1
	if r.allKinds() {
		s.dataset.restrict(r, now)
	} else {
		s.own.restrict(m.withInherited(r), now)
	}
	return s.changedBy(r.with("repair", "true"), now, now+1)
}

func (m *model) groundsAgainst(r request) (g grounds) {
	tables, subject := m.allTables(), blankTable("", "")
	if !r.allKinds() {
		if subject = m.target(r); subject.kind != r.kind {
			g.note("the table mirrors another kind", subject.made && subject.contents.exists, true, http.StatusConflict)
			subject = subject.givenTo(r.kind)
		}
		tables = []*table{subject}
		m.groundsOfTable(&g, r, subject)
	}

	g.note("there is no table to verify", false, r.allKinds() && r.route == verify && r.has("dryRun") &&
		slices.ContainsFunc(tables, func(t *table) bool { return !t.contents.exists }), http.StatusNotFound)

	absent := r.named().without(m.world.inhabited(kinds...)).without(setOf("*"))
	g.note("a namespace does not exist", absent[misspelt], len(absent) > 0, http.StatusNotFound)
	g.note("it names a system column", r.list("exclude")["__key__"], false, http.StatusBadRequest)

	held := subject.own.values("include")
	if r.allKinds() {
		held = m.dataset.values("include")
	}
	differs := len(held) > 0 && !r.resets("include") && r.stores()
	g.note("include differs from the stored list", differs && !r.given("include").within(held),
		differs && !m.withInherited(r).given("include").within(held), http.StatusConflict)

	clashes := func(t *table) bool { return m.ifAccepted(r, t).clashes() }
	g.note("incremental runs would lack their field",
		clashes(subject) && !slices.ContainsFunc(tables, func(t *table) bool { return !clashes(t) }) && r.given("mode")["incremental"] && r.stores(),
		(clashes(subject) || slices.ContainsFunc(tables, clashes)) && r.touches("mode", "updatedField", "exclude"),
		http.StatusBadRequest)

	m.groundsOfViews(&g, r, subject)

	if r.stores() {
		harm, allowed := m.harmOfRequest(r), r.number("discardKept", 0)
		g.note(harmsKept, harm.least > allowed, harm.most > allowed, http.StatusConflict)
	}
	return g
}

func (m *model) groundsOfTable(g *grounds, r request, t *table) {
	before, after, known := m.settingsOf(t), m.ifAccepted(r, t), t.made

	covered := expand(r.named())
	if len(covered) == 0 {
		covered = after.follows()
	}
	empty := !m.world.inhabited(r.kind).meets(covered)
	g.note("the kind has no entity", false, empty && (!known || t.forgotten), http.StatusNotFound)

	switch r.route {
	case verify:
		g.note("there is no table to verify", m.tables[t.name] == nil, !known || t.forgotten || !t.contents.exists, http.StatusNotFound)
	case syncEntity:
		outside := !r.has("namespace") && !r.named().within(before.follows())
		g.note("the key is outside the table's namespaces", outside && known && t.contents.exists && !r.resets("namespace"),
			outside || !r.has("namespace") && !r.named().within(after.follows()), http.StatusConflict)
		g.note("a range cannot turn keep off", before.keeps() && !after.keeps(), r.resets("deletes"), http.StatusBadRequest, http.StatusConflict)
		g.note("a range cannot drop namespaces", false, r.resets("namespace"), http.StatusBadRequest)
	case newTable:
		lifts := before.liftedIn(after) || before.keeps() && !after.keeps() ||
			!expand(t.own.values("namespace")).within(after.follows()) || !maps.Equal(before.inForce("json"), after.inForce("json"))
		g.note("the change needs a run", lifts && len(t.contents.rows) > 0,
			(len(t.contents.rows) > 0 || m.busy(t)) && (r.has("reset") || r.touches("json") || r.resets("deletes")), http.StatusConflict)
	}
}

// harmOfRequest counts the kept rows and past versions that a request would remove, or clear values in.
func (m *model) harmOfRequest(r request) (harm bounds) {
	for _, t := range m.tablesWhere(func(t *table) bool { return r.allKinds() || t.name == r.table() }) {
		harm = harm.plus(m.harmToTable(r, t))
	}
	return harm
}

func (m *model) harmToTable(r request, t *table) (harm bounds) {
	before, after := m.settingsOf(t), m.ifAccepted(r, t)
	// A table that kind=* leaves out is affected only by its restrictions. If kind=* reaches a forgotten table,
	// only that table's run is refused.
	leftOut := r.allKinds() && (after.dataset.excludesKind(t.kind) || t.forgotten)
	entities, harm := m.world.now(t.kind), m.harmToVersions(r, t)
	for k, row := range t.contents.rows {
		_, alive := entities[k]
		if !row.kept() && (alive || !after.keeps() && t.unmarked == nil) {
			continue
		}
		restricted := len(row.values().where(func(v value) bool { return before.publishes(v) && !after.publishes(v) })) > 0
		removed := r.has("rebuild") || before.keeps() && !after.keeps() || !after.follows()[k.namespace]
		hasHashes := len(row.values().where(value.isHashed)) > 0
		retyped := len(t.contents.retyped(row, after)) > 0
		if row.kept() && !alive && (restricted || !leftOut && (removed || retyped && (r.touches("json") && !hasHashes || r.resets("hash")))) {
			harm.least++
		}
		rehashed := r.resets("hash") || r.has("hash") && hasHashes
		if removed || retyped || rehashed || !after.keeps() || t.contents.mayRetype(row, after) || len(row.values().where(after.publishes)) < len(row.values()) && slices.ContainsFunc(restrictions, m.withInherited(r).has) {
			harm.most++
		}
	}
	return harm
}
