package model

// bury deletes entities and syncs, which makes kept rows if the table keeps any.
func (g *generator) bury() []step {
	return []step{g.change(100), {action: send, request: g.aim(request{route: syncKind})}}
}

// vandalise drops a table or a column in BigQuery.
func (g *generator) vandalise() []step {
	if kept := g.keptTables(); len(kept) > 0 && g.chance(50) {
		return []step{{action: dropColumn, table: pick(g, kept).name, column: deletedColumn}}
	}
	if g.chance(50) {
		return []step{{action: dropTable, table: g.table()}}
	}
	return []step{{action: dropColumn, table: g.table(), column: pick(g, []string{"name", "ssn", "profile", "revision", overflow})}}
}

// threat is a request that would remove kept rows, or clear values in them. It may first be sent without discardKept.
func (g *generator) threat() []step {
	r := request{route: syncKind, kind: "*"}
	if kept := g.keptTables(); len(kept) > 0 && g.chance(70) {
		r = g.aimAt(r, pick(g, kept).name)
	}
	switch g.IntN(7) {
	case 0:
		r = r.with("rebuild", "true")
	case 1:
		r = g.reset(r, "deletes")
	case 2:
		r = g.give(r.with("reset", "namespace"), "namespace")
	case 3:
		r = g.give(r, "json")
	case 4:
		r = g.reset(r, pick(g, []string{"json", "json", "hash"}))
	default:
		r = g.give(r, pick(g, append([]string{"exclude"}, restrictions...)))
	}
	last := g.trap(step{action: send, request: g.withDiscard(r)})
	if g.driver.model.harmOfRequest(r).least > 0 && g.chance(40) {
		return []step{{action: send, request: r}, last}
	}
	return []step{last}
}

// race holds a run that has something to publish, and sends a newer restriction. Cancelling the newer run must
// not undo the restriction.
func (g *generator) race() []step {
	name := g.table()
	slow := step{action: send, request: g.aimAt(request{route: syncKind}, name), hold: pick(g, []point{atRead, atAppend, atAppend, atMerge})}
	if g.chance(25) {
		slow.request, slow.table = request{route: syncKind, kind: "*"}, name
	}
	steps := []step{g.change(40), slow, g.restrict(name)}
	if g.live && g.chance(60) {
		steps[0].lost, steps[1] = false, step{action: flush, hold: slow.hold}
	}
	if g.chance(50) {
		steps = append(steps, step{action: cancel, earlier: g.number + len(steps)})
	}
	return steps
}

// audit verifies a table that has missed some writes. A flush in between makes them count as damage.
func (g *generator) audit() []step {
	name := g.table()
	r := g.maybe(g.aimAt(request{route: verify}, name), 75, "deep", "true")
	steps := []step{g.change(35)}
	steps[0].lost = true
	if rows := inOrder(g.mirrored(r.kind)); len(rows) > 1 && g.chance(65) {
		steps[0].writes = append(steps[0].writes, g.put(r.kind, rows[0]))
		steps = append(steps, step{action: change, writes: []write{g.put(r.kind, rows[1])}}, step{action: flush})
	}
	return append(steps, step{action: send, request: g.maybe(r, 25, "repair", "true")})
}

// patch follows a failed sync with one of a range, which must not hide the failure.
func (g *generator) patch() []step {
	name := g.table()
	broken := g.aimAt(request{route: syncKind}, name)
	if g.chance(40) {
		broken = g.withKeys(g.aimAt(request{route: syncEntity}, name))
	}
	return []step{
		{action: send, request: broken, fail: atRead},
		{action: send, request: g.withKeys(g.aimAt(request{route: syncEntity}, name))},
	}
}

// drip deletes one entity before each of two flushes, so that only their sum can pass a limit.
func (g *generator) drip() (steps []step) {
	rows := inOrder(g.mirrored(kinds[0]))
	for _, i := range g.Perm(len(rows))[:min(2, len(rows))] {
		steps = append(steps, step{action: change, writes: []write{{kind: kinds[0], key: rows[i]}}}, step{action: flush})
	}
	return steps
}

// restrict is a new restriction that reaches the table.
func (g *generator) restrict(table string) step {
	r := request{route: syncKind, kind: "*"}
	if g.chance(70) {
		r = g.aimAt(r, table)
	}
	names := []string{"exclude", "exclude", "exclude", "include", "hash", "deletes"}
	if r.allKinds() {
		names = append(names, "excludeKinds", "excludeKinds")
	}
	return step{action: send, request: g.withDiscard(g.give(r, pick(g, names)))}
}

// A holding is a value that a table or the dataset has stored.
type holding struct {
	table string // or `*`
	entry
}

func (g *generator) stored() (all []holding) {
	m := g.driver.model
	holders := map[string]stored{"*": m.dataset}
	for name, t := range m.tables {
		holders[name] = t.own
	}
	for _, holder := range sorted(holders) {
		for _, def := range registry {
			for _, v := range sorted(holders[holder].values(def.name)) {
				if v != defaultNamespace {
					all = append(all, holding{holder, entry{def.name, v}})
				}
			}
		}
	}
	return all
}

// undo resets a stored setting. It may give the value again while the reset waits, or send the reset to a
// table or dataset that does not have the value.
func (g *generator) undo() []step {
	if len(g.stored()) == 0 {
		return nil
	}
	h := pick(g, g.stored())
	r := g.aimAt(request{route: syncKind}, h.table)
	if g.chance(15) && !definition(h.name).datasetOnly {
		r = g.aimAt(request{route: syncKind}, pick(g, []string{"*", g.table()}))
	}
	undo := g.trap(step{action: send, request: g.withDiscard(g.reset(r, h.name))})
	if definition(h.name).restriction && g.chance(50) {
		undo.hold, undo.fail, undo.table = pick(g, []point{atStart, atRead, atMerge}), "", ""
	}
	if undo.hold == "" && g.driver.held == nil || g.chance(30) {
		return []step{undo}
	}
	return []step{undo, {action: send, request: g.withDiscard(r.with(h.name, h.value))}}
}

// age replaces some rows, so that history has past versions, and leaves other changes in the change logs.
func (g *generator) age() []step {
	flushed, logged := g.change(25), g.change(25)
	flushed.lost, logged.lost = false, false
	flushed.writes = append(flushed.writes, g.put(kinds[0], key{defaultNamespace, 1 + g.IntN(lastID)}))
	return []step{flushed, {action: flush}, logged}
}

func (g *generator) tablesWithPast() []*table {
	return g.driver.model.tablesWhere(func(t *table) bool { return len(t.past) > 0 })
}

// recall asks for something that would harm past versions, at first perhaps without discardKept.
func (g *generator) recall() []step {
	r := request{route: syncKind, kind: "*"}
	if tables := g.tablesWithPast(); len(tables) > 0 && g.chance(70) {
		r = g.aimAt(r, pick(g, tables).name)
	}
	switch g.IntN(5) {
	case 0:
		r = r.with("reset", "history")
	case 1:
		r = g.give(r.with("reset", "namespace"), "namespace")
	default:
		r = g.give(r, pick(g, restrictions))
	}
	return []step{{action: send, request: r}, g.trap(step{action: send, request: g.withDiscard(r)})}
}

// purge turns off the history of the dataset and of a table, at first without discardKept.
func (g *generator) purge() (steps []step) {
	r := request{route: syncKind, kind: "*"}.with("reset", "history")
	for _, r := range []request{r, g.aim(r)} {
		steps = append(steps, step{action: send, request: r}, step{action: send, request: r.with("discardKept", "99")})
	}
	return steps
}
