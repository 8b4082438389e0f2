package table_test

import (
	"slices"
	"testing"
	"time"

	"github.com/kindsync/kindsync/internal/bqsync/table"
	"github.com/kindsync/kindsync/internal/problem"
)

var start = time.Date(2026, 1, 1, 0, 0, 0, 0, time.UTC)

// An event is something that happens to a table, an hour after the one before.
type event func(t *table.Table, at time.Time)

func whole(depth table.Depth, namespaces ...string) table.Coverage {
	if len(namespaces) == 0 {
		namespaces = []string{""}
	}
	return table.Coverage{Namespaces: table.Named(namespaces...), Depth: depth}
}

// keys covers [start, end), or from start on if end is 0.
func keys(start, end byte) table.Coverage {
	c := whole(table.Entities)
	if c.Start = []byte{start}; end != 0 {
		c.End = []byte{end}
	}
	return c
}

func succeeds(covers table.Coverage, adjust ...func(*table.Effects, *table.Result)) event {
	return func(t *table.Table, at time.Time) {
		e := table.Effects{Settings: t.Settings.Values, Covers: covers, IsFlush: covers.Depth == table.Events}
		e.Settings.Namespaces = covers.Namespaces
		r := table.Result{Stored: table.Stored{Created: start}, ReadTime: at}
		for _, f := range adjust {
			f(&e, &r)
		}
		t.Succeed(table.Change{}, e, r)
	}
}

func fails(covers table.Coverage) event {
	return func(t *table.Table, _ time.Time) {
		t.Fail("run", problem.New(problem.Permanent, "no", "Mend it."), table.Effects{Covers: covers}, false)
	}
}

func finds(depth table.Depth, found table.Damage) event {
	return func(t *table.Table, _ time.Time) { t.Verified("run", whole(depth), found) }
}

func history(events ...event) (t table.Table, end time.Time) {
	end = start
	for _, happen := range events {
		end = end.Add(time.Hour)
		happen(&t, end)
	}
	return t, end
}

func TestStatus(t *testing.T) {
	full, flush := succeeds(whole(table.Entities)), succeeds(whole(table.Events))
	everywhere := table.Coverage{Namespaces: table.Namespaces{All: true}, Depth: table.Entities}
	restrict := func(t *table.Table, _ time.Time) {
		t.Settings.Accept(table.Change{Values: table.Values{Exclude: []string{"a"}}})
	}
	var manyRanges []event
	for i := range byte(30) {
		manyRanges = append(manyRanges, fails(keys(2*i, 2*i+1)))
	}
	for _, tc := range []struct {
		name   string
		events []event
		maxAge time.Duration
		want   table.State
	}{
		{"never synced", nil, 0, table.Incomplete},
		{"synced", []event{full}, time.Minute, table.OK},
		{"only a range", []event{succeeds(keys(1, 0))}, 0, table.Incomplete},
		{"only which keys there are", []event{succeeds(whole(table.Keys))}, 0, table.Incomplete},
		{"a restriction not applied", []event{full, restrict}, 0, table.Incomplete},
		{"flushes hide no age", []event{full, flush, flush}, 90 * time.Minute, table.Stale},
		{"one namespace is behind", []event{full, succeeds(whole(table.Stamps, "a"))}, time.Minute, table.Stale},
		{"a named run does not renew all", []event{succeeds(everywhere), full}, time.Minute, table.Stale},

		{"another range", []event{full, fails(keys(2, 5)), succeeds(keys(5, 0))}, 0, table.Failed},
		{"the middle of the range", []event{full, fails(keys(2, 5)), succeeds(keys(3, 4)), succeeds(keys(1, 3))}, 0, table.Failed},
		{"all pieces of the range", []event{full, fails(keys(2, 5)), succeeds(keys(3, 4)), succeeds(keys(1, 3)), succeeds(keys(4, 0))}, 0, table.OK},
		{"a range for a whole kind", []event{full, fails(whole(table.Entities)), succeeds(keys(0, 0))}, 0, table.Failed},
		{"a flush for a sync", []event{full, fails(whole(table.Entities)), flush}, 0, table.Failed},
		{"a flush for a repair", []event{full, fails(whole(table.Keys)), flush}, 0, table.Failed},
		{"a flush for a flush", []event{full, fails(whole(table.Events)), flush}, 0, table.OK},
		{"a repair of keys for a flush", []event{full, fails(whole(table.Events)), succeeds(whole(table.Keys))}, 0, table.Failed},
		{"an incremental run for a full one", []event{full, fails(whole(table.Entities)), succeeds(whole(table.Stamps))}, 0, table.OK},
		{"another namespace", []event{full, fails(whole(table.Entities, "", "a")), full}, 0, table.Failed},
		{"* that was never followed", []event{full, fails(everywhere), full}, 0, table.OK},
		{"* that is followed", []event{succeeds(everywhere), fails(everywhere), full}, 0, table.Failed},
		{"* after a namespace that was not added", []event{full, fails(whole(table.Entities, "a")), fails(everywhere), full}, 0, table.Failed},
		{"* and a namespace, both long ago", slices.Concat([]event{full, fails(everywhere), fails(whole(table.Entities, "a"))}, manyRanges, []event{full}), 0, table.Failed},
		{"more failures than are listed", append(append([]event{full}, manyRanges...), succeeds(keys(5, 0))), 0, table.Failed},
		{"and then a whole sync", append(manyRanges, full), 0, table.OK},

		{"damage", []event{full, finds(table.Keys, table.Damage{Rows: 1}), flush}, 0, table.Damaged},
		{"damage repaired", []event{full, finds(table.Keys, table.Damage{Rows: 1}), succeeds(whole(table.Keys))}, 0, table.OK},
		{"stale rows that stamps may miss", []event{full, finds(table.Entities, table.Damage{Rows: 1, Stale: true}), succeeds(whole(table.Stamps))}, 0, table.Damaged},
		{"damage found gone", []event{full, finds(table.Keys, table.Damage{Rows: 1}), finds(table.Keys, table.Damage{})}, 0, table.OK},
		{"damage perhaps gone", []event{full, finds(table.Keys, table.Damage{Rows: 1}), finds(table.Keys, table.Damage{Others: 1})}, 0, table.Damaged},
		{"a verification clears no failure", []event{full, fails(whole(table.Entities)), finds(table.Entities, table.Damage{})}, 0, table.Failed},
	} {
		stored, now := history(tc.events...)
		if got := table.StatusOf(table.Dataset{}, stored, table.Sighting{}, tc.maxAge, now); got.State != tc.want || (got.Error == nil) != (got.State == table.OK) {
			t.Errorf("%s: %+v, want %s", tc.name, got, tc.want)
		}
	}
}

func TestLiveDeletesAreCountedBetweenWholeSyncs(t *testing.T) {
	capped := succeeds(whole(table.Entities, "", "a"), func(e *table.Effects, _ *table.Result) { e.StandingMaxDeletes = new(int64(5)) })
	deletes := succeeds(whole(table.Events), func(_ *table.Effects, r *table.Result) { r.Deleted = 2 })
	stops := func(t *table.Table, at time.Time) { t.StopFlushes(table.Stop{Limit: 5}, at) }
	limit := func(n int64) event {
		return succeeds(keys(1, 2), func(e *table.Effects, _ *table.Result) { e.Settings.MaxLiveDeletes = &n })
	}
	for _, tc := range []struct {
		name    string
		events  []event
		deleted int64
		flushes bool
	}{
		{"they add up", []event{capped, deletes, deletes}, 4, true},
		{"one namespace of two", []event{capped, deletes, stops, succeeds(whole(table.Stamps))}, 2, false},
		{"each namespace in turn", []event{capped, deletes, stops, succeeds(whole(table.Stamps)), succeeds(whole(table.Stamps, "a"))}, 0, true},
		{"the same limit", []event{capped, deletes, stops, limit(5)}, 2, false},
		{"a higher limit", []event{capped, deletes, stops, limit(6)}, 2, true},
	} {
		stored, _ := history(tc.events...)
		if f := stored.Flushing; f.Deleted != tc.deleted || stored.TakesFlushes() != tc.flushes || *f.Limit(table.Values{}) != 5 {
			t.Errorf("%s: %+v", tc.name, f)
		}
	}
}
