package live

import (
	"cmp"
	"context"
	"slices"
	"time"

	"github.com/kindsync/kindsync/internal/bqsync/runstate"
	"github.com/kindsync/kindsync/internal/bqsync/table"
	"github.com/kindsync/kindsync/internal/parallel"
)

// A lease lets an instance cache the tables of a source. It costs a read, a write and a query, so it is taken
// only if it saves several queries.
const (
	worthwhileBatches = 6
	shortestLease     = time.Second
	// trafficMemory is how long a source's rate is averaged over.
	trafficMemory = 5 * time.Minute
	// rememberedSources bounds the map, for an app that makes up kinds.
	rememberedSources = 5000
)

// traffic counts the batches that have had events of one source.
type traffic struct {
	since, last time.Time
	batches     int
}

func (t *traffic) count(now time.Time) {
	switch {
	case now.Sub(t.last) > runstate.LongestLease:
		*t = traffic{since: now}
	case now.Sub(t.since) > trafficMemory:
		t.since, t.batches = t.since.Add(now.Sub(t.since)/2), t.batches/2
	}
	t.last, t.batches = now, t.batches+1
}

// lease returns how long a lease to take, or zero if none is worthwhile. It is short if the traffic has only
// just begun, because a table's first sync has to wait for it to expire.
func (t traffic) lease() time.Duration {
	age := max(shortestLease, t.last.Sub(t.since))
	length := min(runstate.LongestLease, max(shortestLease, age/2))
	if float64(t.batches)*length.Seconds()/age.Seconds() < worthwhileBatches {
		return 0
	}
	return length
}

// mirrored is what an instance knows of one source.
type mirrored struct {
	traffic
	leased time.Time      // until when
	tables []*table.Table // as read under that lease
	cached bool
}

// mirrors finds the tables that mirror a source. A cached answer would lack a new table, which would then lose
// the events just after its first read time. So the answer is cached only under a lease, and a table's first
// run waits for the lease to expire.
type mirrors struct {
	state *runstate.Store
	of    map[table.Source]*mirrored
}

func (m *mirrors) tablesOf(ctx context.Context, sources []table.Source) ([]*table.Table, error) {
	if len(m.of) > rememberedSources {
		clear(m.of)
	}
	for _, source := range sources {
		m.of[source] = cmp.Or(m.of[source], new(mirrored))
	}
	tables := make([][]*table.Table, len(sources))
	err := parallel.Each(ctx, sources, func(ctx context.Context, i int, source table.Source) (err error) {
		tables[i], err = m.tablesOfOne(ctx, source, m.of[source])
		return err
	})
	return slices.Concat(tables...), err
}

func (m *mirrors) tablesOfOne(ctx context.Context, source table.Source, known *mirrored) ([]*table.Table, error) {
	now := time.Now()
	known.count(now)
	if now.Before(known.leased) && known.cached {
		return known.tables, nil
	}
	if length := known.lease(); length > 0 && !now.Before(known.leased) {
		// Doing without a lease costs only a query.
		if granted, err := m.state.TakeLease(ctx, source, length); err == nil {
			known.leased = now.Add(granted)
		}
	}
	tables, err := m.state.TablesOf(ctx, source)
	known.tables, known.cached = tables, err == nil && !slices.ContainsFunc(tables, (*table.Table).IsRetuning)
	return tables, err
}
