package engine

import (
	"context"
	"slices"

	"github.com/kindsync/kindsync/internal/bqsync/rowenc"
	"github.com/kindsync/kindsync/internal/bqsync/runstate"
	"github.com/kindsync/kindsync/internal/bqsync/schema"
	"github.com/kindsync/kindsync/internal/bqsync/source"
)

const (
	fewestKeysPerRange    = 2 * source.LookupSize
	fewestBatchesPerRange = 100
	mostBatchesPerRange   = 2000
)

func rangesOver(parts []source.Part) []*runstate.Range {
	ranges := make([]*runstate.Range, len(parts))
	for i, part := range parts {
		ranges[i] = &runstate.Range{Kind: runstate.FromSource, Position: runstate.Position{Part: part}}
	}
	return ranges
}

// listSource starts the listing that Compare needs. The template says what to list in each namespace.
func (p *planner) listSource(ctx context.Context, template source.Part) (err error) {
	run, parts, rows := p.run, source.Whole(p.namespaces, template), p.stored.Table.Published.Rows
	if run.Expected = rows; template.Stamp != "" {
		run.Expected = 2 * rows
	}
	if run.Plan.ReadsEveryEntity() {
		err = p.checkScanFitsMaxReads(ctx, parts)
	} else {
		reads := run.Plan.ListingReads(rows)
		run.Work.SkipOptionalReads, err = tooNearMaxReads(run, reads), checkMaxReads(run, reads, !run.Plan.Publishes)
	}
	if err != nil {
		return err
	}
	if p.listsInPlan() {
		if listed, err := p.listInPlan(ctx); listed || err != nil {
			return err
		}
	}
	division, err := p.reader.Split(ctx, parts, run.Work.Parallelism)
	if err != nil {
		return err
	}
	return p.startListing(ctx, rangesOver(division.Parts))
}

// listEvents starts the listing of a flush. BigQuery removes repeats from it, so a key that changed often is read once.
func (p *planner) listEvents(ctx context.Context) error {
	var ranges []*runstate.Range
	for some := range slices.Chunk(p.batches, min(mostBatchesPerRange, max(fewestBatchesPerRange, len(p.batches)/p.run.Work.Parallelism))) {
		ranges = append(ranges, &runstate.Range{Kind: runstate.FromEvents, Batches: some})
	}
	return p.startListing(ctx, ranges)
}

func (p *planner) createListing(ctx context.Context) error {
	run := p.run
	run.Work.Listing = stagingName(run)
	listing := rowenc.ProtectedListingSchema(p.table.Columns, run.Plan.Stamp)
	return p.engine.Warehouse.CreateStaging(ctx, run.Request.Table.Staging(run.Work.Listing), listing, run.Work.Key)
}

func (p *planner) startListing(ctx context.Context, ranges []*runstate.Range) error {
	e, run := p.engine, p.run
	if err := p.createListing(ctx); err != nil {
		return err
	}
	p.bill()
	if len(ranges) == 0 { // a flush whose keys are all in the change logs
		run.Enter(runstate.Compare)
		return e.State.Commit(ctx, run)
	}
	run.Enter(runstate.List)
	return e.State.StartRanges(ctx, run, ranges, nil)
}

// copyKeys starts to read the keys that a query chose, into a staging table with the given columns.
func (e *Engine) copyKeys(ctx context.Context, run *runstate.Run, keys *runstate.KeyQuery, columns *schema.Schema) error {
	if err := checkMaxReads(run, keys.Count, true); err != nil {
		return err
	}
	if err := e.openStaging(ctx, run, columns); err != nil {
		return err
	}
	ranges := make([]*runstate.Range, min(int64(run.Work.Parallelism), max(1, keys.Count/fewestKeysPerRange)))
	for i := range ranges {
		share := func(i int) int64 { return keys.Count * int64(i) / int64(len(ranges)) }
		ranges[i] = &runstate.Range{Kind: runstate.FromQuery, Position: runstate.Position{Offset: share(i)}, Limit: share(i + 1)}
	}
	run.Enter(runstate.Copy)
	return e.State.StartRanges(ctx, run, ranges, nil)
}
