package main

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/kindsync/kindsync/bench/workload"
	"github.com/kindsync/kindsync/internal/config"
)

const (
	memoryBudget = 256 << 20
	addedLatency = 30 * time.Millisecond
)

// A cpuCase is one row of a comparison of CPU.
type cpuCase struct {
	shape workload.Shape
	rows  int
	share float64 // the target is one part in this many of the baseline's CPU, or zero for none
}

// cells returns each program's CPU for a row, their ratio, and the verdict.
func (c cpuCase) cells(k *kind, service, baseline sample) []string {
	return []string{service.cpuPer(k.rows()), baseline.cpuPer(k.rows()), fraction(service.cpuSeconds, baseline.cpuSeconds), cpuTarget(service, baseline, c.share)}
}

func cpuTarget(service, baseline sample, share float64) string {
	if share == 0 {
		return "none"
	}
	return target(fmt.Sprintf("at most 1/%g", share), service.cpuSeconds*share <= baseline.cpuSeconds)
}

func fullSync(ctx context.Context, r *rig) (*table, error) {
	k, err := r.load(ctx, workload.Flat, scatteredIDs(r.scaled(300_000)))
	if err != nil {
		return nil, err
	}
	results, err := r.interleave(r.serviceSync(ctx, k, 0, ""), r.baselineSync(ctx, k, 0, managedWriter), atMost(1, r.baselineSync(ctx, k, 0, inserter)))
	if err != nil {
		return nil, err
	}
	service, a := results[0], results[1]
	t := newTable(k.String()+". Only the service infers the schema, checkpoints and publishes with a MERGE; the baselines append to a ready table. (b) is slow and no target rests on it, so it runs once.",
		"Program", "Wall time", "CPU per row", "The service's CPU to this", "Target", "Peak memory", "Target")
	t.add(serviceName, service.wall(), service.cpuPer(k.rows()), "", "", service.peak(), memoryTarget(service, memoryBudget))
	t.add(managedWriter.name, a.wall(), a.cpuPer(k.rows()), fraction(service.cpuSeconds, a.cpuSeconds), cpuTarget(service, a, 9), a.peak(), "")
	b := results[2]
	t.add(inserter.name, b.wall(), b.cpuPer(k.rows()), fraction(service.cpuSeconds, b.cpuSeconds), "", b.peak(), "")
	return t, nil
}

func otherShapes(ctx context.Context, r *rig) (*table, error) {
	t := newTable("The service beside "+managedWriter.name+". CPU is the whole process's, from its start.",
		"Entities", "CPU per row", "(a)", "Ratio", "Target", "Peak memory", "(a)")
	for _, c := range []cpuCase{
		{workload.Nested, 40_000, 5},
		{workload.Wide, 10_000, 5},
		{workload.Dotted, 60_000, 5},
		{workload.Blobs, 1000, 1.5},
		{workload.Overflow, 50_000, 5},
	} {
		k, err := r.load(ctx, c.shape, scatteredIDs(r.scaled(c.rows)))
		if err != nil {
			return nil, err
		}
		results, err := r.interleave(r.serviceSync(ctx, k, 0, ""), r.baselineSync(ctx, k, 0, managedWriter))
		if err != nil {
			return nil, fmt.Errorf("%s: %w", c.shape.Name, err)
		}
		service, a := results[0], results[1]
		t.add(slices.Concat([]string{k.String()}, c.cells(k, service, a), []string{service.peak(), a.peak()})...)
	}
	return t, nil
}

// distantBackends compares wall times when every backend call is slow, as it is over a network.
func distantBackends(ctx context.Context, r *rig) (*table, error) {
	t := newTable(fmt.Sprintf("Flat entities, with %v added to every backend call and %d readers each. (c) mostly waits, which hardly varies, so it runs once.", addedLatency, config.CopySlots),
		"Entities", "Kindsync", "Of which the MERGE", "Baseline", "Its wall time", "Faster by", "Target")
	for _, c := range []struct {
		entities  int
		withChain bool
		speedup   float64 // over (a), if there is a target
	}{
		{60_000, true, 0},
		{1_000_000, false, 1.5},
	} {
		k, err := r.load(ctx, workload.Flat, scatteredIDs(r.scaled(c.entities)))
		if err != nil {
			return nil, err
		}
		rivals := []method{managedWriter}
		trials := []trial{r.serviceSync(ctx, k, addedLatency, equalReaders), r.baselineSync(ctx, k, addedLatency, managedWriter)}
		if c.withChain {
			rivals, trials = append(rivals, taskChain), append(trials, atMost(1, r.baselineSync(ctx, k, addedLatency, taskChain)))
		}
		results, err := r.interleave(trials...)
		if err != nil {
			return nil, err
		}
		service := results[0]
		for i, rival := range results[1:] {
			speedup, verdict := rival.seconds/service.seconds, "none"
			if c.speedup > 0 {
				verdict = target(fmt.Sprintf("at least %gx", c.speedup), speedup >= c.speedup)
			}
			t.add(count(k.rows()), service.wall(), duration(service.publishSeconds), rivals[i].name, rival.wall(), times(speedup), verdict)
		}
	}
	return t, nil
}

func growth(ctx context.Context, r *rig) (*table, error) {
	var trials []trial
	n := r.scaled(100_000)
	for _, entities := range []int{n, 10 * n} {
		k, err := r.load(ctx, workload.Flat, scatteredIDs(entities))
		if err != nil {
			return nil, err
		}
		trials = append(trials, r.serviceSync(ctx, k, 0, ""))
	}
	results, err := r.interleave(trials...)
	if err != nil {
		return nil, err
	}
	few, many := results[0], results[1]
	slower, larger := many.seconds/few.seconds, many.peakBytes/few.peakBytes
	t := newTable("Full syncs of flat entities.", "Figure", count(n), count(10*n), "Ratio", "Target")
	t.add("Wall time", few.wall(), many.wall(), times(slower), target("at most 11x", slower <= 11))
	t.add("CPU per row", few.cpuPer(n), many.cpuPer(10*n), times(many.cpuSeconds/few.cpuSeconds/10), "none")
	t.add("Peak memory", few.peak(), many.peak(), times(larger), target("at most 1.2x", larger <= 1.2)+"; "+memoryTarget(many, memoryBudget))
	return t, nil
}

// largestEntities gives one instance as many runs at once as Cloud Run would let in.
func largestEntities(ctx context.Context, r *rig) (*table, error) {
	k, err := r.load(ctx, workload.Largest, scatteredIDs(r.scaled(24)))
	if err != nil {
		return nil, err
	}
	results, err := r.interleave(func() (sample, error) {
		tables := make([]string, r.instance.concurrency)
		for i := range tables {
			tables[i] = r.unique("table")
		}
		s, err := r.withService(ctx, "runs", func(p *process) (sample, error) {
			return r.timedWithTasks(ctx, func() error {
				return concurrently(ctx, len(tables), len(tables), func(i int) error {
					_, err := p.run(ctx, syncPath(k, tables[i]))
					return err
				})
			})
		})
		if err != nil {
			return s, err
		}
		return s, concurrently(ctx, len(tables), 1, func(i int) error { return r.checkAndDrop(ctx, k, tables[i]) })
	})
	if err != nil {
		return nil, err
	}
	t := newTable(fmt.Sprintf("%d runs at once, which is the concurrency in service.yaml, each of %v. GOMEMLIMIT is not set.", r.instance.concurrency, k),
		"Wall time", "Peak memory", "Target")
	t.add(results[0].wall(), results[0].peak(), memoryTarget(results[0], r.instance.memoryBytes))
	return t, nil
}
