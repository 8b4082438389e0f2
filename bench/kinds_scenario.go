package main

import (
	"context"
	"fmt"

	"github.com/kindsync/kindsync/bench/workload"
)

// smallKinds times kind=* over many small kinds, first when none has changed and then when all have.
func smallKinds(ctx context.Context, r *rig) (*table, error) {
	ids := scatteredIDs(entitiesPerKind)
	kinds, err := r.growTo(ctx, nil, r.scaled(500))
	if err != nil {
		return nil, err
	}
	t := newTable(fmt.Sprintf("`kind=*` over %s kinds of %d flat entities, with %v added to every backend call. The syncs after a change are slow, so they run once.",
		count(len(kinds)), entitiesPerKind, addedLatency), "Mode", "What has changed", "Wall time", "Tables created", "Billed reads", "Target")
	_, err = r.withService(ctx, "kinds", func(p *process) (sample, error) {
		path := syncPathOf(dataset, "*")
		sync := func() (sample, error) {
			s, err := r.withLatency(addedLatency, func() (sample, error) { return r.timeRun(ctx, p, path) })
			if err != nil {
				return s, err
			}
			return s, concurrently(ctx, len(kinds), 2, func(i int) error { return r.check(ctx, kinds[i], kinds[i].name) })
		}
		for revision, mode := range []string{"full", "incremental&updatedField=" + workload.UpdatedField} {
			if _, err := r.timeRun(ctx, p, path+"&mode="+mode); err != nil {
				return sample{}, err
			}
			unchanged, err := r.interleave(sync)
			if err != nil {
				return sample{}, err
			}
			if err := concurrently(ctx, len(kinds), 1, func(i int) error { return r.write(ctx, kinds[i], ids[:1], 1+revision) }); err != nil {
				return sample{}, err
			}
			changed, err := sync()
			if err != nil {
				return sample{}, err
			}
			add := func(what string, s sample, verdict string) {
				t.add("`"+mode+"`", what, s.wall(), count(s.tablesCreated), count(s.billedReads), verdict)
			}
			add("Nothing", unchanged[0], target("no table", unchanged[0].tablesCreated == 0))
			add("One entity of each kind", changed, "none")
		}
		return sample{}, nil
	})
	return t, err
}
