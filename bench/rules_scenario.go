package main

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/kindsync/kindsync/bench/workload"
)

// underRules gives the baseline the same settings as the service.
func underRules(ctx context.Context, r *rig) (*table, error) {
	t := newTable("The service beside "+managedWriter.name+", with the same settings. (a) checks JSON with `json.Valid`, and decodes it only to exclude a name.",
		"Entities", "Settings", "CPU per row", "(a)", "Ratio", "Target")
	for _, c := range []cpuCase{
		{workload.RedactedFlat, 100_000, 5},
		{workload.Documents, 50_000, 3},
		{workload.RedactedDocuments, 50_000, 0},
	} {
		k, err := r.load(ctx, c.shape, scatteredIDs(r.scaled(c.rows)))
		if err != nil {
			return nil, err
		}
		var settings []string
		for _, name := range slices.Sorted(maps.Keys(k.settings)) {
			settings = append(settings, fmt.Sprintf("`%s=%s`", name, k.settings.Get(name)))
		}
		results, err := r.interleave(r.serviceSync(ctx, k, 0, ""), r.baselineSync(ctx, k, 0, managedWriter))
		if err != nil {
			return nil, fmt.Errorf("%s with %s: %w", c.shape.Name, strings.Join(settings, " "), err)
		}
		t.add(append([]string{k.String(), strings.Join(settings, " ")}, c.cells(k, results[0], results[1])...)...)
	}
	return t, nil
}
