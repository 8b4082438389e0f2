package main

import (
	"context"
	"fmt"
	"net/http"

	"github.com/kindsync/kindsync/internal/sandbox"
)

// settingsFile compares a file and its schedule with the requests that they replace.
func settingsFile(ctx context.Context, r *rig) (*table, error) {
	t := newTable(fmt.Sprintf("Kinds of %d flat entities. The first syncs of the larger app run once.", entitiesPerKind), "Work", "With a file", "With requests")
	var kinds []*kind
	for i, size := range []int{r.scaled(40), r.scaled(500)} {
		var err error
		if kinds, err = r.growTo(ctx, kinds, size); err != nil {
			return nil, err
		}
		firstSyncs := []int{r.runs, 1}[i]
		if err := r.onService(ctx, "file", func(p *process) error { return r.addFileFigures(ctx, p, kinds, firstSyncs, t) }); err != nil {
			return nil, err
		}
	}
	return t, nil
}

func (r *rig) addFileFigures(ctx context.Context, p *process, kinds []*kind, firstSyncs int, t *table) error {
	var filed, requested string // the datasets of the latest first syncs
	call := func(method, path, body string) error {
		if _, err := p.call(ctx, method, path, body); err != nil {
			return err
		}
		return r.backends.Tasks.WaitIdle(ctx)
	}
	put := func(dataset, query string) error {
		return call(http.MethodPut, "/config"+query, fmt.Sprintf("{project: %s, dataset: %s, allKinds: true, defaults: {updatedField: auto, every: 1d}}", sandbox.Project, dataset))
	}
	sync := func(dataset, kind, query string) error {
		return call(http.MethodPost, syncPathOf(dataset, kind)+query, "")
	}
	isCurrent := func(dataset string) error { return call(http.MethodGet, "/status?dataset="+dataset, "") }
	timed := func(work func() error) trial { return func() (sample, error) { return r.timed(work) } }

	first, err := r.interleave(
		atMost(firstSyncs, timed(func() error {
			filed = r.unique("filed")
			err := put(filed, "")
			for sweeps := 0; err == nil && isCurrent(filed) != nil; sweeps++ {
				if err = call(http.MethodPost, "/sweep", ""); sweeps > len(kinds) {
					return isCurrent(filed)
				}
			}
			return err
		})),
		atMost(firstSyncs, timed(func() error {
			requested = r.unique("requested")
			if err := sync(requested, "*", "&updatedField=auto&wait=true"); err != nil {
				return err
			}
			return isCurrent(requested)
		})))
	if err != nil {
		return err
	}
	later, err := r.interleave(
		timed(func() error { return put(filed, "?dryRun=true") }),
		timed(func() error { return sync(requested, "*", "&dryRun=true") }),
		timed(func() error { return sync(filed, kinds[0].name, "&wait=true") }),
		timed(func() error { return sync(requested, kinds[0].name, "&wait=true") }),
		timed(func() error { return call(http.MethodPost, "/sweep", "") }))
	if err != nil {
		return err
	}
	app := count(len(kinds)) + " kinds: "
	t.add(app+"from nothing to every table current", first[0].wall(), first[1].wall()+" for `kind=*`")
	t.add(app+"a plan", later[0].wall(), later[1].wall()+" for a dry run of `kind=*`")
	t.add(app+"a sync of one kind that has not changed", later[2].wall(), later[3].wall())
	t.add(app+"a sweep with nothing due, over every dataset so far", fmt.Sprintf("%s, %s billed reads", later[4].wall(), count(later[4].billedReads)), "")
	return nil
}
