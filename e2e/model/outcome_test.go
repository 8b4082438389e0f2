package model

import "fmt"

// ended judges a run that has just ended by what its table now holds, and stores what the run changed.
func (m *model) ended(r *run, after contents, seen sighting) *fault {
	r.ended = true
	m.tally.count(fmt.Sprintf("run %s: %s", r.report.State, r.report.Mode))
	if r.report.State == cancelled && !r.stopped && !r.payer().stopped && !m.kindWasExcluded(r) {
		return broke("cancelled", "nobody cancelled the run on %s", r.report.Table)
	}
	if r.table == nil {
		return m.allKindsEnded(r)
	}
	if r.planned == nil {
		m.started(r)
	}
	p := m.plan(r, *r.planned)
	defer func() { r.table.contents = after }()
	// A flush may find no key to read, or leave a rewrite to another run. A table's share of kind=* may be no namespace,
	// or its kind may have been excluded meanwhile.
	idle := r.report.ReadTime.IsZero() && (r.request.route == flushRoute || len(p.covered) == 0 || m.kindWasExcluded(r))
	if r.report.State != done || !r.request.stores() || idle {
		if f := after.sameRows(p.before, fmt.Sprintf("a %s %s run on %s", r.report.State, r.report.Mode, r.table.name)); f != nil {
			return f
		}
	}
	switch {
	case r.report.State == cancelled:
		r.table.settled = false
		return nil
	case r.report.State == failed:
		return m.failed(p)
	case idle && after.exists && !p.before.exists:
		return broke("excluded kind", "a run that had nothing to do made the table %s", r.table.name)
	case idle:
		m.tally.countIf(m.kindWasExcluded(r), "excludeKinds overtook a run")
		return nil
	case r.report.ReadTime.Before(r.since):
		return broke("read time", "the run on %s read Datastore as it was before its request", r.table.name)
	case !r.request.stores():
		return m.verified(p)
	}

	// A change that was stored while the run was under way may or may not have reached it.
	toll, f := m.judgeSuccess(p.asReported(), after)
	if f == nil {
		_, f = p.judgeViews(seen, after)
	}
	if f != nil {
		p = m.plan(r, m.settingsOf(r.table))
		var again *fault
		if toll, again = m.judgeSuccess(p.asReported(), after); again != nil {
			return f
		}
	}
	f = m.viewed(p, seen, after)
	m.succeeded(p.asReported(), toll)
	return f
}

func (m *model) kindWasExcluded(r *run) bool {
	return r.parent != nil && m.settingsOf(r.table).changedBy(r.request, r.accepted, m.clock+1).dataset.excludesKind(r.table.kind)
}

// A toll counts the rows that a run deleted or changed.
type toll struct{ deleted, discarded, cleared, marked int }

func (m *model) judgeSuccess(p plan, after contents) (toll, *fault) {
	t, payer := p.table, p.payer()
	spent, f := p.judgeRows(after)
	switch {
	case f != nil:
		f.detail = fmt.Sprintf("after a %s run on %s, %s", p.report.Mode, t.name, f.detail)
	case !after.exists:
		f = broke("not equal", "the run is done, but there is no table %s", t.name)
	case p.parent != nil && p.settings.dataset.excludesKind(t.kind):
		f = broke("excluded kind", "kind=* published %s", t.name)
	case payer.discarded.least+spent.discarded > p.request.number("discardKept", 0):
		f = broke("kept rows", "%d kept rows of %s were removed or lost values, past discardKept", spent.discarded, t.name)
	case payer.deleted.least+spent.deleted > p.request.number("maxDeletes", unlimited):
		f = broke("maxDeletes", "%d rows of %s were deleted", spent.deleted, t.name)
	case p.report.BilledReads > p.request.number("maxReads", unlimited) && p.report.Mode == "full":
		f = broke("maxReads", "the run on %s was billed %d reads", t.name, p.report.BilledReads)
	case p.request.route == flushRoute && spent.deleted > 0 && t.flushed.least+spent.deleted > t.limit(p.settings).most:
		f = broke("maxLiveDeletes", "flushes have deleted %d rows of %s, and the limit is %d", t.flushed.least+spent.deleted, t.name, t.limit(p.settings).most)
	}
	return spent, f
}

func (m *model) succeeded(p plan, spent toll) {
	t, payer, now := p.table, p.payer(), m.tick()
	deleted, discarded := p.worstCase()
	payer.deleted = payer.deleted.plus(bounds{spent.deleted, deleted})
	payer.discarded = payer.discarded.plus(bounds{spent.discarded, discarded + spent.cleared})

	s := m.settingsOf(t).changedBy(p.request, p.accepted, now)
	s.own.put("namespace", p.settings.inForce("namespace"), now)
	s.own.put(sharedJSON, p.settings.inForce("json").without(s.own.values("json")), now)
	t.own, t.chosen, t.made = s.own, s.chosen, true
	t.recordSuccess(p)
	t.recordDeletes(p, spent.deleted)

	m.tally.countIf(p.overtaken, "run obeyed a restriction that overtook it")
	m.tally.countIf(p.rewrites && !p.request.whole(), "narrow run became a rewrite")
	m.tally.countIf(spent.marked > 0, "rows became kept")
	m.tally.countIf(spent.discarded > 0, "kept rows discarded")
	m.tally.countIf(spent.cleared > 0, "kept values cleared by a restriction")
	m.tally.countIf(spent.deleted > 0 && p.request.route == flushRoute, "flush deleted rows")
	m.tally.countIf(p.planned.liftedIn(p.settings), "restriction lifted")
	m.tally.countIf(!p.planned.follows().within(p.settings.follows()) && len(p.before.rows) > 0, "namespace dropped")
}

// failed demands a cause for a failure, so that the service cannot keep its promises by doing nothing.
func (m *model) failed(p plan) *fault {
	t, payer := p.table, p.payer()
	deleted, discarded := p.worstCase()
	var cause string
	switch {
	case p.struck:
		cause = "an injected failure"
	case p.request.number("maxReads", unlimited) < ampleReads:
		cause = "maxReads"
	case payer.deleted.most+deleted > p.request.number("maxDeletes", unlimited):
		cause = "maxDeletes"
	case discarded > 0 && payer.discarded.most+discarded > p.request.number("discardKept", 0):
		cause = "kept rows"
	case m.mostVersions(t) > 0 && (p.request.touches("history") || p.request.resets("namespace")) && m.mostVersions(t) > p.request.number("discardKept", 0)-payer.discarded.most:
		cause = "past versions"
	case p.request.route == flushRoute && t.flushed.most+deleted > t.limit(p.settings).least:
		cause, t.stopped = "maxLiveDeletes", true
		m.tally.countIf(deleted <= t.limit(p.settings).least, "flushes passed their limit only together")
	case p.request.route == syncEntity && !p.request.named().within(p.settings.follows()):
		cause, p.must = "a key outside the namespaces that the table came to follow", nil
	case p.request.route == verify && !p.before.exists:
		cause = "a dropped table"
	default:
		return broke("failed", "the %s run on %s had no reason to fail: %s", p.report.Mode, t.name, p.report.Error.Message)
	}
	m.tally.count("failure by " + cause)
	t.recordFailure(p)
	return nil
}

func (m *model) verified(p plan) *fault {
	deep := p.request.has("deep")
	keys := keysIn(p.covered)
	keys.add(keysIn(expand(setOf(p.report.Namespaces...))))
	want := p.before.differences(p.entities, keys, deep)
	if got := p.report.Missing + p.report.Extra + p.report.Stale; got != len(want) {
		return broke("verify", "%d differences are reported for %s, but these keys differ: %v", got, p.table.name, inOrder(want))
	}
	m.tally.countIf(len(want) == 0, "verification found no differences")
	m.tally.countIf(len(want) > 0, "verification found differences")
	p.table.recordVerification(p, keys.without(want), len(want) > 0)
	return nil
}
