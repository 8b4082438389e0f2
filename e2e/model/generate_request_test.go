package model

import (
	"strconv"
	"strings"
)

// table picks a table. It prefers one that is in use, and above all one that has a held run or is of the first kind.
func (g *generator) table() string {
	m := g.driver.model
	if held := g.driver.held; held != nil && held.run.table != nil && g.chance(75) {
		return held.run.table.name
	}
	if main := m.tablesOf(kinds[0]); len(main) > 0 && g.chance(70) {
		return pick(g, main).name
	}
	return pick(g, append(sorted(m.tables), kinds[0], kinds[1], otherTable))
}

// aim points a request at a table.
func (g *generator) aim(r request) request { return g.aimAt(r, g.table()) }

func (g *generator) aimAt(r request, name string) request {
	r.kind = name
	if name != otherTable {
		return r
	}
	r.kind = kinds[0]
	if t := g.driver.model.tables[name]; t != nil {
		r.kind = t.kind
		if g.chance(10) || t.made && !t.contents.exists && g.chance(50) {
			r.kind = pick(g, kinds[:2])
		}
	}
	return r.with("table", name)
}

func (g *generator) request() step {
	r := request{route: pick(g, []route{syncKind, syncKind, syncKind, syncKind, syncKind, syncEntity, syncEntity, verify, verify, newTable, newTable})}
	if r.route != syncEntity && r.route != newTable && (g.chance(22) || g.favours("excludeKinds") && g.chance(40)) {
		r.kind = "*"
	} else {
		r = g.aim(r)
	}
	switch r.route {
	case syncEntity:
		r = g.withKeys(r)
	case verify:
		r = g.maybe(g.maybe(r, 55, "deep", "true"), 45, "repair", "true")
	}
	for range pick(g, []int{0, 0, 1, 1, 1, 2, 3}) {
		name := pick(g, registry).name
		if g.chance(65) {
			name = pick(g, g.favoured)
		}
		if g.chance(30) {
			r = g.reset(r, name)
		} else {
			r = g.give(r, name)
		}
	}
	if r.route == syncKind || r.route == syncEntity {
		r = g.maybe(r, 5, "rebuild", "true")
	}
	if r.route != newTable {
		r = g.maybe(r, 14, "maxDeletes", "0", "1", "2", "50")
		r = g.maybe(r, 6, "maxReads", "0", "1", strconv.Itoa(ampleReads))
		r = g.maybe(r, 10, "dryRun", "true")
		if !r.has("mode") {
			r = g.maybe(r, 4, "mode", "full")
		}
	}
	return step{action: send, request: g.withDiscard(r)}
}

func (g *generator) maybe(r request, percent int, name string, values ...string) request {
	if g.chance(percent) {
		return r.with(name, pick(g, values))
	}
	return r
}

func (g *generator) withKeys(r request) request {
	start := 1 + g.IntN(lastID)
	r.keys = keyRange{start: start, end: pick(g, []int{start, start, 0, start + 1 + g.IntN(lastID+1-start)})}
	namespace := pick(g, append([]string{defaultNamespace}, namespaces...))
	if g.chance(50) {
		r.keys.namespace = namespace
	}
	return g.maybe(r, 35, "namespace", namespace)
}

// give adds a value for a setting, if the request can take one.
func (g *generator) give(r request, name string) request {
	def := definition(name)
	if r.has(name) || def.datasetOnly && !r.allKinds() || name == "namespace" && r.route == syncEntity || name == "deletes" && r.resets(name) {
		return r
	}
	values := []string{pick(g, def.samples)}
	if other := pick(g, def.samples); def.adds && name != "include" && other != values[0] && other != "*" && values[0] != "*" && g.chance(30) {
		values = append(values, other)
	}
	if mistake := map[string]string{"namespace": misspelt, "exclude": "__key__"}[name]; mistake != "" && g.chance(3) {
		values = []string{mistake}
	}
	if name == "mode" && g.chance(85) {
		r = g.give(r, "updatedField")
	}
	if name != "namespace" && g.chance(50) {
		return r.with(name, strings.Join(values, pick(g, []string{"|", ", "})))
	}
	for _, v := range values {
		r = r.with(name, v)
	}
	return r
}

func (g *generator) reset(r request, name string) request {
	switch {
	case definition(name).datasetOnly && !r.allKinds(), name == "deletes" && r.touches(name):
		return r
	case name == "deletes" && g.chance(50):
		return r.with(name, "remove")
	case g.chance(40):
		r = g.give(r.with("reset", name), name)
	default:
		r = r.with("reset", name)
	}
	return r
}

// withDiscard gives a request that may harm kept rows a discardKept that is too small, just enough or ample.
func (g *generator) withDiscard(r request) request {
	harm := g.driver.model.harmOfRequest(r)
	if harm.most == 0 {
		return r
	}
	if n := pick(g, []int{0, harm.least - 1, harm.least, harm.least, harm.most, harm.most, 99}); n > 0 {
		return r.with("discardKept", strconv.Itoa(n))
	}
	return r
}
