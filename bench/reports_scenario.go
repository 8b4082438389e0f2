package main

import (
	"context"
	"fmt"
	"net/http"
)

// reports times the routes that check and describe a deployment, beside the other way to check one, which is to try a sync.
func reports(ctx context.Context, r *rig) (*table, error) {
	routes := []string{"/preflight?dataset=" + dataset, "/preflight?deep=true&dataset=" + dataset, "/status", "/tables", "/runs", "/metrics"}
	heading := []string{"Tables"}
	for _, route := range routes {
		heading = append(heading, "`"+route+"`")
	}
	t := newTable(fmt.Sprintf("With %v added to every backend call. A request counts only if its status is 200, so every check has passed.", addedLatency),
		append(heading, fmt.Sprintf("A first sync of %d entities", entitiesPerKind))...)
	_, err := r.withService(ctx, "reports", func(p *process) (_ sample, err error) {
		var kinds []*kind
		for _, size := range []int{1, r.scaled(500)} {
			if kinds, err = r.growTo(ctx, kinds, size); err != nil {
				return sample{}, err
			}
			if _, err := r.timeRun(ctx, p, syncPathOf(dataset, "*")); err != nil {
				return sample{}, err
			}
			var trials []trial
			for _, route := range routes {
				trials = append(trials, r.distantly(func() (sample, error) {
					return r.timedWithTasks(ctx, func() error { _, err := p.call(ctx, http.MethodGet, route, ""); return err })
				}))
			}
			s, err := r.interleave(append(trials, r.distantly(func() (sample, error) { return r.timeRun(ctx, p, syncPath(kinds[0], r.unique("table"))) }))...)
			if err != nil {
				return sample{}, err
			}
			row := []string{count(size)}
			for _, figures := range s {
				row = append(row, fmt.Sprintf("%s, %s reads", figures.wall(), count(figures.billedReads)))
			}
			t.add(row...)
		}
		return sample{}, nil
	})
	return t, err
}
