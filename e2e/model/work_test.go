package model

import (
	"cmp"
	"context"
	"maps"
	"net/http"
	"slices"
	"strings"
	"time"
)

// patience is a timeout for a task that hangs. It is not a limit on speed.
const patience = 5 * time.Minute

// A heldRun is stopped before its first task, or in the middle of a call to a backend.
type heldRun struct {
	run      *run
	at       point
	free     chan struct{}
	finished chan error
}

// work delivers tasks until none can go on. On the way it holds or fails a run, if the step says so.
func (d *driver) work(s step) *fault {
	if d.held != nil {
		s.hold = ""
	}
	for {
		if f := d.catchUp(); f != nil {
			return f
		}
		t, found := d.queue.take(d.rank)
		if !found {
			return nil
		}
		r := d.model.run(t.Run)
		aimed := r != nil && !r.ended && (s.table == "" || r.table != nil && r.table.name == s.table)
		if aimed && s.hold == atStart && r.report.State == queued {
			d.hold(&heldRun{run: r, at: atStart})
			d.queue.putBack(t)
			s.hold = ""
			continue
		}
		if aimed && r.table != nil {
			d.queue.arm(s.hold, s.fail)
		}
		finished := make(chan error, 1)
		go func() {
			ctx, stop := context.WithTimeout(d.env.TB.Context(), patience)
			defer stop()
			finished <- deliver(ctx, d.env.HTTP, t)
		}()
		var err error
		select {
		case free := <-d.queue.reached:
			d.hold(&heldRun{r, s.hold, free, finished})
			s.hold = ""
		case err = <-finished:
		}
		if d.queue.arm("", "") {
			r.struck, s.fail = true, ""
		}
		if err != nil {
			return broke("task", "%v", err)
		}
	}
}

func (d *driver) hold(h *heldRun) {
	d.held = h
	d.note("held")
	d.model.tally.count("held at " + string(h.at))
}

// rank puts flushes first and kind=* last, and the tables in between by name.
func (d *driver) rank(t task) int {
	r := d.model.run(t.Run)
	switch {
	case r == nil:
		return -1
	case d.held != nil && d.held.run == r && !r.ended:
		return unlimited
	case r.table == nil:
		return len(d.model.tables)
	}
	return slices.Index(sorted(d.model.tables), r.table.name)
}

func (d *driver) release(s step) *fault {
	h := d.held
	if d.held = nil; h == nil || h.at == atStart {
		return nil
	}
	d.queue.arm("", s.fail)
	close(h.free)
	err := <-h.finished
	h.run.struck = d.queue.arm("", "") || h.run.struck
	if err != nil {
		return broke("task", "%v", err)
	}
	return nil
}

// abandon frees a held call, which would keep the service from stopping.
func (d *driver) abandon() {
	if d.held != nil && d.held.at != atStart {
		close(d.held.free)
		d.env.Must(<-d.held.finished)
	}
}

// catchUp tells the model of the runs that have appeared, started or ended.
func (d *driver) catchUp() *fault {
	m, reports := d.model, d.reports()
	for _, rep := range slices.SortedStableFunc(slices.Values(reports), func(a, b report) int { return strings.Compare(a.Table, b.Table) }) {
		if m.run(rep.ID) == nil {
			if f := m.discovered(rep); f != nil {
				return f
			}
		}
		r := m.run(rep.ID)
		r.report = rep
		for _, share := range rep.Kinds {
			if share.State == failed && share.Run == "" && !r.refusals[share.Table] {
				d.note("%s is refused: %s", share.Table, share.Error.Message)
				if f := m.shareRefused(r, share); f != nil {
					return f
				}
			}
		}
	}
	for _, ofAllKinds := range []bool{false, true} {
		for _, r := range m.unfinished() {
			if state := r.report.State; (r.table == nil) == ofAllKinds && state != queued && state != running {
				if f := d.ended(r); f != nil {
					return f
				}
			}
		}
	}
	for _, r := range m.unfinished() {
		if r.table != nil && r.planned == nil && r.report.State == running {
			m.started(r)
		}
	}
	return nil
}

func (d *driver) ended(r *run) (f *fault) {
	rep := r.report
	d.note("%s on %s %v: %s %s", rep.Mode, rep.tableName(), rep.Namespaces, rep.State, rep.Error.Message)
	var after contents
	var seen sighting
	if r.table != nil {
		if after, f = d.read(r.table.name); f != nil {
			return f
		}
		seen = d.sight(r.table.name, after)
	}
	return d.model.ended(r, after, seen)
}

// check is made after every step. Each run was judged as it ended, so no row may have changed since.
func (d *driver) check(s step) *fault {
	m := d.model
	if waiting := m.unfinished(); d.held == nil && len(waiting) > 0 {
		return broke("stuck", "the %s run on %s has no task left", waiting[0].report.Mode, waiting[0].report.Table)
	}
	if unasked := d.tableNames().where(func(name string) bool { return m.tables[tableOfView(name)] == nil }); len(unasked) > 0 {
		return broke("unasked table", "no accepted request called for %v", sorted(unasked))
	}
	for _, t := range m.allTables() {
		now, f := d.read(t.name)
		if f = cmp.Or(f, now.sameRows(t.contents, "something other than a successful run on "+t.name)); f != nil {
			return f
		}
		t.contents = now
		if f := m.judgeExposure(t, d.sight(t.name, now)); f != nil {
			return f
		}
	}
	listing, _ := d.listing("/tables")
	f := cmp.Or(m.judgeListing(listing), d.checkStatus(listing))
	if f == nil && s.action == flush {
		return m.judgeFlushed()
	}
	return f
}

// checkStatus demands that /status agrees with /tables, and that only a whole sync makes a table young.
func (d *driver) checkStatus(listing map[string]listed) *fault {
	want, wantStatus := maps.Clone(listing), http.StatusServiceUnavailable
	if maps.DeleteFunc(want, func(_ string, t listed) bool { return t.State == ok }); len(want) == 0 {
		want, wantStatus = listing, http.StatusOK
	}
	got, status := d.listing("/status")
	if status != wantStatus || !maps.EqualFunc(got, want, func(a, b listed) bool { return a.State == b.State }) {
		return broke("status", "/status is a %d with %v, but /tables has %v", status, got, listing)
	}
	// Ages only grow, so every table is older than this however long the call takes.
	age := time.Since(d.model.lastWholeSync()).Truncate(time.Millisecond)
	if age <= 0 || d.model.lastWholeSync().IsZero() {
		return nil
	}
	aged, _ := d.listing("/tables?maxAge=" + age.String())
	for name, t := range aged {
		if t.State == ok && !d.model.tables[name].unseen {
			return broke("not ok", "%s is called ok, though its last whole sync is older than maxAge", name)
		}
	}
	return nil
}
