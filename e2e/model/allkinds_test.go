package model

import "slices"

// expectedOf returns the tables that a request for kind=* has to cover, with their kinds.
func (m *model) expectedOf(r request) map[string]string {
	if !r.allKinds() {
		return nil
	}
	s := m.ifAccepted(r, blankTable("", ""))
	expected := map[string]string{}
	for _, kind := range kinds {
		if s.dataset.excludesKind(kind) || !r.stores() && m.dataset.excludesKind(kind) {
			continue
		}
		tables, found := m.tablesOf(kind), r.route == syncKind && m.world.inhabited(kind).meets(s.follows())
		if len(tables) == 0 && found {
			expected[kind] = kind
		}
		for _, t := range tables {
			// A forgotten table comes back only if its kind has no other.
			if t.made && (t.forgotten && len(tables) == 1 && found || !t.forgotten && (r.route == syncKind || t.contents.exists)) {
				expected[t.name] = kind
			}
		}
	}
	return expected
}

// allKindsEnded judges a run of kind=*, whose tables have each been judged already.
func (m *model) allKindsEnded(r *run) *fault {
	children := slices.DeleteFunc(slices.Clone(m.runs), func(child *run) bool { return child.parent != r })
	unwell := slices.ContainsFunc(children, func(child *run) bool { return child.report.State != done && !m.kindWasExcluded(child) })
	switch {
	case r.report.State == cancelled:
		return nil
	case r.report.State == failed:
		if len(r.refusals) == 0 && !slices.ContainsFunc(children, func(child *run) bool { return child.report.State != done }) {
			return broke("failed", "kind=* had no reason to fail: %s", r.report.Error.Message)
		}
		return nil
	case unwell || len(r.refusals) > 0:
		return broke("kind=*", "it is done, but the run of one of its tables is not")
	}
	if r.request.stores() {
		m.dataset.change(r.request, r.accepted, m.tick())
		// A table goes on keeping deleted rows until a run has reset deletes on that table.
		for _, t := range m.tablesWhere(func(t *table) bool { return t.keeping && !m.settingsOf(t).keeps() }) {
			t.own.put("deletes", setOf("keep"), m.tick())
		}
	}
	for _, name := range sorted(r.expected) {
		t := m.tables[name]
		if kind := r.expected[name]; !m.dataset.excludesKind(kind) && (t == nil || t.kind == kind) &&
			!slices.ContainsFunc(children, func(child *run) bool { return child.table.kind == kind && (t == nil || child.table == t) }) {
			return broke("kind=*", "it is done, but has not synced %s", name)
		}
	}
	return nil
}

// shareRefused judges the refusal of one table's run within kind=*, which counts as a failure of that table.
func (m *model) shareRefused(r *run, refused share) *fault {
	r.refusals[refused.Table] = true
	m.tally.count("kind=* was refused for one table")
	t := m.tables[refused.Table]
	harm := r.discarded
	if t != nil {
		harm = harm.plus(m.harmToTable(r.request, t))
	}
	switch {
	case harm.most > r.request.number("discardKept", 0), r.request.number("maxReads", unlimited) < ampleReads:
	case r.request.route == verify && (t == nil || !t.contents.exists || !t.made || t.forgotten):
	default:
		return broke("refused", "kind=* had no reason to refuse %s: %s", refused.Table, refused.Error.Message)
	}
	if t != nil && r.request.stores() {
		t.settled = false
		t.doubted.add(keysIn(expand(r.request.named())))
	}
	return nil
}
