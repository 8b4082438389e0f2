package model

import (
	"iter"
	"math/rand/v2"
	"slices"
)

// ampleReads is a maxReads that no run in so small a world can reach.
const ampleReads = 10000

// A generator draws steps. Each seed favours a few settings, so that they meet each other often in a short sequence.
type generator struct {
	*rand.Rand
	driver   *driver
	favoured []string
	pending  []scenario // what comes after the opening
	live     bool       // it has many events and flushes
	writes   int64
	number   int // of the last step
}

// A scenario draws steps that belong together.
type scenario func() []step

func newGenerator(seed uint64) *generator {
	g := &generator{Rand: rand.New(rand.NewPCG(seed, 0))}
	// Every theme starts with its own scenarios, so that a few seeds reach every important case without relying on luck.
	themes := []struct {
		settings  []string
		scenarios []scenario
	}{
		{[]string{"deletes", "exclude", "json"}, []scenario{g.bury, g.threat}},
		{[]string{"exclude", "excludeKinds"}, []scenario{g.race}},
		{[]string{"maxLiveDeletes"}, []scenario{g.drip}},
		{[]string{"deletes", "namespace"}, []scenario{g.bury, g.threat}},
		{[]string{"exclude", "namespace"}, []scenario{g.undo}},
		{[]string{"mode", "updatedField"}, []scenario{g.audit}},
		{[]string{"hash", "deletes", "include"}, []scenario{g.bury, g.threat}},
		{[]string{"include", "hash"}, []scenario{g.race, g.undo}},
		{[]string{"namespace"}, []scenario{g.patch, g.vandalise}},
		{[]string{"history", "lag", "exclude"}, []scenario{g.age, g.recall, g.age, g.purge}},
		{[]string{"lag", "history", "live", "hash"}, []scenario{g.age, g.race}},
	}
	theme := themes[seed%uint64(len(themes))]
	g.favoured, g.pending = append(theme.settings, pick(g, registry).name), theme.scenarios
	g.live = g.favours("maxLiveDeletes") || g.chance(25)
	return g
}

func pick[T any](g *generator, options []T) T { return options[g.IntN(len(options))] }

func (g *generator) chance(percent int) bool { return g.IntN(100) < percent }

func (g *generator) favours(setting string) bool { return slices.Contains(g.favoured, setting) }

func (g *generator) steps(d *driver) iter.Seq[step] {
	g.driver = d
	return func(yield func(step) bool) {
		emit := func(s step) bool {
			g.number++
			s.number = g.number
			return yield(s)
		}
		if !emit(g.populate()) || !emit(g.opening()) {
			return
		}
		for length := 13 + g.IntN(6); g.number < length; {
			for _, s := range g.next() {
				if !emit(s) {
					return
				}
			}
		}
		if d.held != nil && !emit(step{action: release}) {
			return
		}
		// Whatever came before, a plain sync has to work and to leave the table current.
		emit(step{action: send, request: g.aim(request{route: syncKind})})
	}
}

func (g *generator) populate() step {
	s := step{action: change, lost: true}
	for _, kind := range kinds[:2+g.IntN(2)] {
		for _, namespace := range namespaces {
			for id := 1; id <= lastID; id++ {
				if kind == kinds[0] && (id < 3 || namespace == defaultNamespace) || id == 1 && g.chance(70) {
					s.writes = append(s.writes, g.put(kind, key{namespace, id}))
				}
			}
		}
	}
	return s
}

func (g *generator) put(kind string, k key) write {
	g.writes++
	w := write{kind: kind, key: k, number: g.writes, paths: append([]string{"name"}, counters...)}
	for _, paths := range [][]string{{"email"}, {"ssn"}, {"PasswordHash"}, {"profile.city", "profile.secret"}} {
		if g.chance(80) {
			w.paths = append(w.paths, paths...)
		}
	}
	// A note has two types, so one of them goes to overflow.
	w.paths = append(w.paths, pick(g, [][]string{{"note"}, {"note"}, {"note.text", "note.secret"}})...)
	return w
}

// opening is a first request that mostly gives the favoured settings, so that later steps have something to lose.
func (g *generator) opening() step {
	if g.chance(15) {
		return g.trap(g.request())
	}
	r := request{route: syncKind, kind: pick(g, []string{kinds[0], kinds[0], "*"})}
	if !r.allKinds() && g.chance(20) {
		r = r.with("table", otherTable)
	}
	for i, name := range g.favoured {
		if i == 0 || g.favours("lag") && name == "history" || g.chance(40) {
			r = g.give(r, name)
		}
	}
	return step{action: send, request: r}
}

const otherTable = "people"

func (g *generator) next() []step {
	if len(g.pending) > 0 {
		draw := g.pending[0]
		g.pending = g.pending[1:]
		return draw()
	}
	m, held := g.driver.model, g.driver.held
	type option struct {
		weight int
		draw   scenario
	}
	one := func(weight int, draw func() step) option {
		return option{weight, func() []step { return []step{draw()} }}
	}
	when := func(holds bool, weight int) int { return map[bool]int{true: weight}[holds] }
	keeps := len(m.tablesWhere(func(t *table) bool { return m.settingsOf(t).keeps() })) > 0
	options := []option{
		one(65, func() step { return g.trap(g.request()) }),
		one(8, func() step { return g.change(35) }),
		one(2+when(g.live, 4), func() step { return g.trap(step{action: flush}) }),
		{3 + when(g.live, 20), func() []step {
			s := g.change(60)
			s.lost = false
			return []step{s, g.trap(step{action: flush})}
		}},
		{when(keeps && len(g.keptTables()) == 0, 40), g.bury},
		{when(len(g.keptTables()) > 0, 35), g.threat},
		one(when(len(g.driver.replayable()) > 0, 4), func() step { return step{action: replay, earlier: pick(g, g.driver.replayable())} }),
		one(4, func() step { return step{action: forget, table: g.table()} }),
		{when(held == nil, 9), g.vandalise},
		one(when(held != nil, 25), func() step { return g.restrict(g.table()) }),
		{when(g.favours("history"), 20), g.age},
		{when(len(g.tablesWithPast()) > 0, 30), g.recall},
		{10, g.undo},
		{when(held == nil, 14), g.race},
		{7, g.audit},
		{4, g.patch},
		{when(g.favours("maxLiveDeletes"), 16), g.drip},
		one(when(held != nil, 30), g.cancel),
		one(when(held != nil, 45), func() step { return g.trap(step{action: release}) }),
	}
	total := 0
	for _, o := range options {
		total += o.weight
	}
	for n, i := g.IntN(total), 0; ; i++ {
		if n -= options[i].weight; n < 0 {
			return options[i].draw()
		}
	}
}

func (g *generator) keptTables() []*table {
	return g.driver.model.tablesWhere(func(t *table) bool { return len(t.contents.kept()) > 0 })
}

func (g *generator) cancel() step {
	var waiting []int
	for _, number := range sorted(g.driver.sent) {
		if !g.driver.model.run(g.driver.sent[number].run).ended {
			waiting = append(waiting, number)
		}
	}
	if len(waiting) == 0 || g.chance(15) {
		return step{action: cancel, table: g.table()}
	}
	return step{action: cancel, earlier: pick(g, waiting)}
}

// trap sometimes has the step's runs held or failed.
func (g *generator) trap(s step) step {
	switch {
	case g.chance(30) && (g.driver.held == nil || s.action == release):
		s.hold = pick(g, []point{atStart, atRead, atRead, atAppend, atAppend, atQuery, atMerge, atMerge, atSwap})
	case g.chance(20):
		s.fail = pick(g, []point{atRead, atRead, atQuery, atMerge, atMerge, atSwap})
	default:
		return s
	}
	if s.request.allKinds() && g.chance(60) {
		s.table = pick(g, kinds[:2])
	}
	return s
}

// change writes a few entities, of which about the given percentage are deletes.
func (g *generator) change(deletes int) step {
	s := step{action: change, lost: g.chance(35)}
	for range 1 + g.IntN(3) {
		kind := pick(g, []string{kinds[0], kinds[0], kinds[0], kinds[0], pick(g, kinds)})
		k := key{pick(g, append([]string{defaultNamespace}, namespaces...)), 1 + g.IntN(lastID)}
		if !g.chance(deletes) {
			s.writes = append(s.writes, g.put(kind, k))
			continue
		}
		if rows := g.mirrored(kind); len(rows) > 0 {
			k = pick(g, inOrder(rows))
		}
		s.writes = append(s.writes, write{kind: kind, key: k})
	}
	return s
}

// mirrored returns the entities that have a row, which are those whose deletion matters.
func (g *generator) mirrored(kind string) set[key] {
	keys, entities := set[key]{}, g.driver.model.world.now(kind)
	for _, t := range g.driver.model.tablesOf(kind) {
		keys.add(t.contents.keys().where(func(k key) bool { return entities[k].values != nil }))
	}
	return keys
}
