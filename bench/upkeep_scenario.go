package main

import (
	"context"
	"errors"
	"fmt"
)

// upkeep compares the runs that change a table's settings or mend it with a plain full sync of the same changes.
func upkeep(ctx context.Context, r *rig) (*table, error) {
	sizes := []int{r.scaled(2000), r.scaled(200_000)}
	t := newTable(fmt.Sprintf("Flat entities, of which one in a hundred has changed, with %v added to every backend call.", addedLatency),
		"Run", count(sizes[0])+" rows", "Billed reads", count(sizes[1])+" rows", "Billed reads")
	runs := []struct {
		name, route string
		parameters  func() string
		keeps       bool
	}{
		{"A full sync", "sync/kind", func() string { return "" }, false},
		{"The same with `deletes=keep`", "sync/kind", func() string { return "&deletes=keep" }, true},
		// Without raw, a random blob that happens to look like a pickle would be withheld.
		{"A rewrite for a new `exclude`", "sync/kind", func() string { return "&raw=token&exclude=" + r.unique("absent") }, false},
		{"`rebuild=true`", "sync/kind", func() string { return "&rebuild=true" }, false},
		{"A deep repair", "verify", func() string { return "&deep=true&repair=true" }, false},
	}
	rows := make([][]string, len(runs))
	for _, size := range sizes {
		c, err := r.loadChurn(ctx, size)
		if err != nil {
			return nil, err
		}
		_, err = r.withService(ctx, "upkeep", func(p *process) (sample, error) {
			trials := []trial{untimed(func() error { return r.change(ctx, c) })}
			for _, run := range runs {
				table := r.unique("table")
				first, current := syncPath(c.kind, table), fmt.Sprintf("SELECT * FROM %s.%s", dataset, table)
				if run.keeps {
					first, current = first+run.parameters(), current+" WHERE __deleted__ IS NULL"
				}
				if _, err := r.timeRun(ctx, p, first); err != nil {
					return sample{}, err
				}
				trials = append(trials, func() (sample, error) {
					s, err := r.withLatency(addedLatency, func() (sample, error) {
						return r.timeRun(ctx, p, "/bq/"+run.route+syncQuery(c.kind, table)+run.parameters())
					})
					return s, errors.Join(err, r.checkQuery(ctx, c.kind, current))
				})
			}
			s, err := r.interleave(trials...)
			if err != nil {
				return sample{}, err
			}
			for i, figures := range s[1:] {
				rows[i] = append(rows[i], figures.billed(), count(figures.billedReads))
			}
			return sample{}, nil
		})
		if err != nil {
			return nil, err
		}
	}
	for i, run := range runs {
		t.add(append([]string{run.name}, rows[i]...)...)
	}
	return t, nil
}
