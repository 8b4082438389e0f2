package model

// live is what a table knows of events and flushes.
type live struct {
	marked    set[key] // the keys that the next flush has to read
	mentioned set[key] // the keys that any event has named
	flushed   bounds   // rows deleted by flushes since a whole sync of some namespace, and of every namespace
	guard     bounds   // the last maxDeletes of a whole sync
	stopped   bool
}

func newLive() live {
	return live{marked: set[key]{}, mentioned: set[key]{}, guard: bounds{unlimited, unlimited}}
}

// limit returns how many rows flushes may delete between two whole syncs.
func (l *live) limit(s settings) bounds {
	if text := s.one("maxLiveDeletes"); text != "" {
		return bounds{mustParse(text), mustParse(text)}
	}
	return l.guard
}

// limitChanged records a stored request. Whether kind=* resets a table's own guard is not documented.
func (l *live) limitChanged(r request, byDataset bool) {
	l.stopped = l.stopped && !r.touches("maxLiveDeletes", "maxDeletes")
	if r.resets("maxLiveDeletes") {
		l.guard.most = unlimited
		if !byDataset {
			l.guard.least = unlimited
		}
	}
}

func (l *live) recordDeletes(p plan, deleted int) {
	l.limitChanged(p.request, p.parent != nil)
	l.marked.remove(p.must.where(func(k key) bool { return p.marks[k] }))
	l.marked.remove(l.marked.without(keysIn(p.settings.follows())))
	if p.request.route == flushRoute {
		l.flushed = l.flushed.plus(bounds{deleted, deleted})
	}
	if !p.whole() {
		return
	}
	l.flushed.least = 0
	if p.settings.follows().within(p.covered) {
		l.stopped = false
		if p.request.whole() {
			l.flushed.most = 0
		}
	}
	switch given := p.request.number("maxDeletes", unlimited); {
	case given == unlimited:
	case p.request.whole():
		l.guard = bounds{given, given}
	default:
		// A narrow request that became a rewrite may or may not count as a whole sync.
		l.guard = bounds{min(l.guard.least, given), max(l.guard.most, given)}
	}
}

// judgeFlushed is the check once every flush that was due has run.
func (m *model) judgeFlushed() *fault {
	for _, t := range m.allTables() {
		if t.settled && !t.ignoresEvents && len(t.marked) > 0 && !m.busy(t) {
			return broke("flush", "%s was not flushed, though events named %v", t.name, inOrder(t.marked))
		}
	}
	return nil
}
