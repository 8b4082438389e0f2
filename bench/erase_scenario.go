package main

import (
	"context"
	"errors"
	"fmt"
	"net/url"

	"cloud.google.com/go/bigquery"

	"github.com/kindsync/kindsync/bench/workload"
	"github.com/kindsync/kindsync/internal/bqsync/keypath"
)

// erasing compares an erase with the DELETE statements of somebody who knows which tables hold the keys.
func erasing(ctx context.Context, r *rig) (*table, error) {
	t := newTable(fmt.Sprintf("Flat entities in a table with `history`, with %v added to every backend call. Each erased entity has a row and a past version. "+
		"By hand, one DELETE for the table and one for its archive run at once.", addedLatency), "Rows", "Keys", "A dry run", "An erase", "By hand")
	for _, c := range []struct{ rows, keys int }{{1000, 1}, {200_000, 1}, {200_000, 1000}} {
		keys := r.scaled(c.keys)
		ids := scatteredIDs(max(r.scaled(c.rows), 2*r.runs*keys+1))
		k, err := r.load(ctx, workload.Flat, ids)
		if err != nil {
			return nil, err
		}
		_, err = r.withService(ctx, "erase", func(p *process) (sample, error) {
			s, err := r.timeErasing(ctx, p, k, ids[:2*r.runs*keys], keys)
			if err == nil {
				t.add(count(len(ids)), count(keys), s[0].billed(), s[1].billed(), s[2].billed())
			}
			return sample{}, err
		})
		if err != nil {
			return nil, err
		}
	}
	return t, nil
}

// timeErasing erases the doomed entities, a batch at a time. It returns the figures of a dry run, of an erase and of the statements.
func (r *rig) timeErasing(ctx context.Context, p *process, k *kind, doomed []int64, batch int) ([]sample, error) {
	sync := func() (sample, error) { return r.timeRun(ctx, p, syncPath(k, k.name)+"&history=forever") }
	err := once(sync, untimed(func() error { return r.write(ctx, k, doomed, 1) }), sync, untimed(func() error { return r.remove(ctx, k, doomed) }))
	if err != nil {
		return nil, err
	}
	archives, _, err := r.archivesOf(ctx, k.name)
	if err != nil {
		return nil, err
	}
	holders := append(archives, dataset+"."+k.name)
	var keys []string
	next := untimed(func() error {
		keys = nil
		for _, id := range doomed[:batch] {
			keys = append(keys, keypath.Text(workload.Key(k.name, id)))
		}
		doomed = doomed[batch:]
		return nil
	})
	erase := func(option string) trial {
		return r.distantly(func() (sample, error) {
			return r.timedWithTasks(ctx, func() error { return p.postForm(ctx, "/bq/erase", url.Values{"key": keys, option: {"true"}}) })
		})
	}
	byHand := r.distantly(func() (sample, error) {
		return r.timed(func() error {
			return concurrently(ctx, len(holders), len(holders), func(i int) error {
				return once(r.statement(ctx, "DELETE FROM "+holders[i]+" WHERE __key__ IN UNNEST(@keys)", bigquery.QueryParameter{Name: "keys", Value: keys}))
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
