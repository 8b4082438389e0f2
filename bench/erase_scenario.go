package main

import (
	"context"
	"errors"
	"fmt"
	"net/url"
	"strings"

	"cloud.google.com/go/bigquery"

	"github.com/kindsync/kindsync/bench/workload"
	"github.com/kindsync/kindsync/internal/bqsync/keypath"
)

// An erasure is the work of one row of the scenario.
type erasure struct {
	rows, keys int
	// others is the number of small tables that have to be searched too, because they might hold descendants.
	others int
}

// erasing compares an erase with the DELETE statements of somebody who knows where the service keeps rows.
func erasing(ctx context.Context, r *rig) (*table, error) {
	t := newTable(fmt.Sprintf("Flat entities in a table with `history`, with %v added to every backend call. Each erased entity has a row and a past version. "+
		"By hand, each table and archive gets one DELETE, and those run at once.", addedLatency), "Rows", "Keys", "Other tables, with `descendants`", "A dry run", "An erase", "By hand")
	// The case with descendants comes first, because it searches every table that the rig has.
	for _, e := range []erasure{{1000, 1, 40}, {1000, 1, 0}, {200_000, 1, 0}, {200_000, 1000, 0}} {
		e.keys = r.scaled(e.keys)
		e.rows = max(r.scaled(e.rows), 2*r.runs*e.keys+1)
		_, err := r.withService(ctx, "erase", func(p *process) (sample, error) {
			s, err := r.timeErasing(ctx, p, e)
			if err == nil {
				t.add(count(e.rows), count(e.keys), count(e.others), s[0].billed(), s[1].billed(), s[2].billed())
			}
			return sample{}, err
		})
		if err != nil {
			return nil, err
		}
	}
	return t, nil
}

// timeErasing returns the figures of a dry run, of an erase and of the statements. Each erase and each set of statements has its own keys.
func (r *rig) timeErasing(ctx context.Context, p *process, e erasure) ([]sample, error) {
	others, err := r.growTo(ctx, nil, e.others)
	if err == nil && e.others > 0 {
		_, err = r.timeRun(ctx, p, syncPathOf(dataset, "*"))
	}
	if err != nil {
		return nil, err
	}
	ids := scatteredIDs(e.rows)
	k, err := r.load(ctx, workload.Flat, ids)
	if err != nil {
		return nil, err
	}
	doomed := ids[:2*r.runs*e.keys]
	sync := func() (sample, error) { return r.timeRun(ctx, p, syncPath(k, k.name)+"&history=forever") }
	err = once(sync, untimed(func() error { return r.write(ctx, k, doomed, 1) }), sync, untimed(func() error { return r.remove(ctx, k, doomed) }))
	if err != nil {
		return nil, err
	}
	archives, _, err := r.archivesOf(ctx, k.name)
	if err != nil {
		return nil, err
	}
	holders := archives
	for _, synced := range append(others, k) {
		holders = append(holders, dataset+"."+synced.name)
	}
	var keys []string
	next := untimed(func() error {
		keys = nil
		for _, id := range doomed[:e.keys] {
			keys = append(keys, keypath.Text(workload.Key(k.name, id)))
		}
		doomed = doomed[e.keys:]
		return nil
	})
	erase := func(option string) trial {
		return r.distantly(func() (sample, error) {
			form := url.Values{"key": keys, option: {"true"}, "descendants": {fmt.Sprint(e.others > 0)}}
			return r.timedWithTasks(ctx, func() error { return p.postForm(ctx, "/bq/erase", form) })
		})
	}
	byHand := r.distantly(func() (sample, error) {
		condition := "__key__ IN UNNEST(@keys)"
		if e.others > 0 {
			condition += fmt.Sprintf(" OR STARTS_WITH(__key__, '%s,')", strings.TrimSuffix(keys[0], "]"))
		}
		return r.timed(func() error {
			return concurrently(ctx, len(holders), len(holders), func(i int) error {
				return once(r.statement(ctx, "DELETE FROM "+holders[i]+" WHERE "+condition, bigquery.QueryParameter{Name: "keys", Value: keys}))
			})
		})
	})
	s, err := r.interleave(next, erase("dryRun"), erase("wait"), next, byHand)
	if err != nil {
		return nil, err
	}
	// Only the erased entities had past versions, so the history now has to equal the kind too.
	return []sample{s[1], s[2], s[4]}, errors.Join(r.check(ctx, k, k.name), r.check(ctx, k, k.name+"_history"))
}
