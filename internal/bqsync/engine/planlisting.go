package engine

import (
	"context"
	"slices"

	"github.com/kindsync/kindsync/internal/bqsync/fingerprint"
	"github.com/kindsync/kindsync/internal/bqsync/plan"
	"github.com/kindsync/kindsync/internal/bqsync/runstate"
	"github.com/kindsync/kindsync/internal/bqsync/sample"
	"github.com/kindsync/kindsync/internal/bqsync/source"
	"github.com/kindsync/kindsync/internal/bqsync/table"
	"github.com/kindsync/kindsync/internal/parallel"
)

// This file lists a small kind in the Plan phase, so that an incremental run of it needs no ranges.

// listsInPlan reports whether the run should try that. If the kind has grown, the few reads are wasted.
func (p *planner) listsInPlan() bool {
	t, run := p.stored.Table, p.run
	return run.Plan.Choice == plan.ByStamps && run.Plan.TakesFingerprint() && !run.Work.SkipOptionalReads &&
		plan.IsSmall(t) && t.Published.Rows < int64(p.headLimit()) && len(p.namespaces) <= headNamespaces
}

// listInPlan lists the kind's keys and stamps, and ends the run or takes it on to Compare. It reports false if they were too many.
func (p *planner) listInPlan(ctx context.Context) (listed bool, err error) {
	run := p.run
	var keys, stamps *sample.Head
	read := func(into **sample.Head, content source.Content) func() error {
		return func() (err error) {
			parts := source.Whole(p.namespaces, source.Part{Content: content, Stamp: run.Plan.Stamp})
			*into, err = sample.ReadHead(ctx, p.reader, parts, p.headLimit(), headNamespaces)
			return err
		}
	}
	if err := parallel.Do(read(&keys, source.Keys), read(&stamps, source.Stamps)); err != nil || len(keys.Rest)+len(stamps.Rest) > 0 {
		return false, err
	}
	run.Work.Fingerprint = table.Fingerprint{Plan: run.Plan.Digest()}
	if run.Work.Fingerprint.Stamps, err = fingerprint.Stamps(run.Plan.Stamp, keys.Pages, stamps.Pages); err != nil {
		return true, err
	}
	if p.isUnchanged() {
		entities, _ := keys.Size()
		releasePages(slices.Concat(keys.Pages, stamps.Pages))
		return true, p.endUnchanged(ctx, runstate.Counts{KeysListed: 2 * int64(entities)})
	}

	if err := p.createListing(ctx); err != nil {
		return true, err
	}
	run.Enter(runstate.List)
	var ofKeys, ofStamps runstate.Counts
	err = parallel.Do(
		func() (err error) { ofKeys, _, err = p.stage(ctx, source.Keys, keys.Pages); return err },
		func() (err error) { ofStamps, _, err = p.stage(ctx, source.Stamps, stamps.Pages); return err },
	)
	if err != nil {
		return true, err
	}
	run.Counts.Add(ofKeys)
	run.Counts.Add(ofStamps)
	p.bill()
	run.Enter(runstate.Compare)
	return true, p.engine.State.Commit(ctx, run)
}
