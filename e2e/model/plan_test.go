package model

import "maps"

// A plan is what one run has to do to its table, under given settings.
type plan struct {
	*run
	before   contents
	entities map[key]entity // at the run's read time
	kept     bool           // whether deletes=keep was in force before the run's own changes
	settings settings       // with the run's own changes

	rewrites bool
	covered  set[string] // namespaces
	must     set[key]    // the rows that have to end up equal to Datastore
	may      set[key]    // the rows that end up either equal or unchanged
}

func (m *model) plan(r *run, base settings) plan {
	t, asked := r.table, r.request
	p := plan{run: r, before: t.contents, entities: m.world.now(t.kind), kept: base.keeps(), may: set[key]{}}
	if !r.report.ReadTime.IsZero() {
		p.entities = m.world.at(t.kind, r.report.ReadTime)
	}
	p.settings = base.changedBy(asked, r.accepted, m.clock+1)
	// A run keeps to its own request's restrictions, even if a later reset has come first.
	if holder := map[bool]stored{false: p.settings.own, true: p.settings.dataset}[asked.allKinds()]; asked.stores() {
		holder.restrict(asked, r.accepted)
	}

	followed := p.settings.follows()
	p.covered = expand(asked.named())
	if len(p.covered) == 0 {
		p.covered = followed
	} else if asked.stores() || r.parent != nil && p.settings.chosen {
		p.covered = p.covered.where(func(namespace string) bool { return followed[namespace] })
	}
	shrinks := !expand(t.own.values("namespace")).within(followed)
	p.rewrites = asked.stores() && t.synced && (asked.has("rebuild") || r.owed || shrinks || t.written != p.settings.shape())
	// kind=* may skip a table that has none of its namespaces, so that table's rewrite is still to come.
	if p.rewrites = p.rewrites && (len(p.covered) > 0 || !r.report.ReadTime.IsZero()); p.rewrites {
		p.covered = followed
	}

	keys := keysIn(p.covered)
	switch {
	case p.rewrites || asked.whole():
		p.must = keys
	case asked.route == syncEntity:
		p.must = keys.where(func(k key) bool { return asked.keys.holds(k.id) })
	case asked.route == flushRoute:
		p.must = keys.where(func(k key) bool { return r.marks[k] })
		p.may = keys.where(func(k key) bool { return t.mentioned[k] })
	case asked.has("repair"):
		p.must = p.before.differences(p.entities, keys, false)
	}
	return p
}

// asReported widens the plan to all that the run says it has read. Reading more breaks no promise, but saying so falsely does.
func (p plan) asReported() plan {
	reported := expand(setOf(p.report.Namespaces...))
	if p.request.stores() && (p.report.Mode == "full" || p.request.whole()) {
		p.covered, p.must = maps.Clone(p.covered), keysIn(reported)
		p.covered.add(reported)
		p.must.add(keysIn(p.covered))
	}
	return p
}

// whole reports whether the run is a whole sync of the namespaces that it covers.
func (p plan) whole() bool { return p.rewrites || p.request.whole() || p.report.Mode == "full" }

// discardsAll reports whether the run's request removes every kept row.
func (p plan) discardsAll() bool { return p.request.has("rebuild") || p.kept && !p.settings.keeps() }

// worstCase returns the most rows that the run could count against maxDeletes, and against discardKept.
func (p plan) worstCase() (deleted, discarded int) {
	widened := p.asReported()
	for k, row := range p.before.rows {
		_, alive := p.entities[k]
		leaves := !p.settings.follows()[k.namespace]
		found := !alive && (widened.must[k] || p.may[k] || leaves || p.discardsAll())
		removed := leaves || p.discardsAll() || !p.settings.keeps()
		if leaves || row.kept() && removed || !row.kept() && found {
			deleted++
		}
		// Once __deleted__ has been dropped, the service cannot tell which of the removed rows were kept rows.
		if (row.kept() || leaves && p.table.unmarked != nil || found && (!leaves && p.settings.keeps() || p.table.unmarked != nil)) && (removed || p.before.mayRetype(row, p.settings)) {
			discarded++
		}
	}
	return deleted, discarded
}
