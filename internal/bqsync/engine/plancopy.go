package engine

import (
	"cmp"
	"context"
	"errors"

	"cloud.google.com/go/datastore/apiv1/datastorepb"

	"github.com/kindsync/kindsync/internal/bqsync/keypath"
	"github.com/kindsync/kindsync/internal/bqsync/plan"
	"github.com/kindsync/kindsync/internal/bqsync/runstate"
	"github.com/kindsync/kindsync/internal/bqsync/sample"
	"github.com/kindsync/kindsync/internal/bqsync/schema"
	"github.com/kindsync/kindsync/internal/bqsync/source"
	"github.com/kindsync/kindsync/internal/parallel"
)

const (
	headNamespaces = 16

	// progressCountLimit bounds the count that only a progress bar needs.
	progressCountLimit = 1_000_000
)

// copySource starts to read the run's keys straight from the source, into a staging table with base's columns and any others needed.
func (p *planner) copySource(ctx context.Context, base *schema.Schema, newTable bool) error {
	e, run := p.engine, p.run
	release, err := e.Slots.Take(ctx)
	if err != nil {
		return err
	}
	defer release()
	profile := schema.NewProfile(p.rules)
	if err := sample.ObserveDeclared(p.reader, profile); err != nil {
		return err
	}
	first := p.firstEntities
	if run.Plan.Choice == plan.OneKey {
		first = p.oneEntity
	}
	pages, rest, err := first(ctx, profile)
	if err != nil {
		return err
	}
	if newTable && run.Plan.Keys != nil && !run.Work.SkipOptionalReads {
		// The new table keeps these column types, so they should not come from a few entities alone.
		if _, err := sample.ObserveKind(ctx, p.reader, p.namespaces, profile, source.LookupSize); err != nil {
			return err
		}
	}
	run.Counts.Report.Matches = run.Counts.Report.Matches.With(profile.Matches())
	columns := schema.Extend(base, profile, p.rules)
	if err := p.table.CheckPolicies(columns); err != nil {
		return err
	}
	run.Work.Watched = run.Plan.Watches(columns)
	if len(rest) == 0 && run.Plan.TakesFingerprint() {
		counts, err := p.fingerprintEntities(columns, pages)
		if err != nil {
			return err
		}
		if p.isUnchanged() {
			releasePages(pages)
			release()
			return p.endUnchanged(ctx, counts)
		}
	}
	if err := e.openStaging(ctx, run, columns); err != nil {
		return err
	}
	run.Enter(runstate.Copy)
	misfits, err := p.stageHead(ctx, pages)
	if err != nil {
		return err
	}
	release()
	p.bill()
	if len(rest) == 0 {
		run.Ranges, run.Counts.Report.Profiled = runstate.RangeSet{}, false // the sample was everything
		run.Enter(runstate.Extend)
		return nil
	}
	return e.State.StartRanges(ctx, run, rangesOver(rest), misfits)
}

// headLimit is how many entities or keys a run reads itself while it plans.
func (p *planner) headLimit() int { return min(plan.HeadEntities, p.engine.Config.BatchSize) }

func (p *planner) oneEntity(ctx context.Context, profile *schema.Profile) (pages []source.Page, _ []source.Part, err error) {
	keys := p.run.Plan.Keys
	key, err := keypath.ParseText(keys.Start, keys.Namespace)
	if err != nil {
		return nil, nil, err
	}
	p.run.Expected, p.run.Work.SkipOptionalReads = 1, tooNearMaxReads(p.run, 0)
	for page, err := range p.reader.Lookup(ctx, []*datastorepb.Key{key}) {
		if err != nil {
			return nil, nil, err
		}
		pages = append(pages, page)
	}
	return pages, nil, sample.Observe(profile, pages...)
}

// firstEntities reads and profiles the first of the run's entities, and splits the rest into parts.
func (p *planner) firstEntities(ctx context.Context, profile *schema.Profile) (pages []source.Page, rest []source.Part, err error) {
	run, parts := p.run, p.run.Plan.Parts(p.namespaces)
	run.Expected = p.size
	if err := p.checkScanFitsMaxReads(ctx, parts); err != nil {
		return nil, nil, err
	}
	h, err := sample.ReadHead(ctx, p.reader, parts, p.headLimit(), headNamespaces)
	if err != nil {
		return nil, nil, err
	}
	if len(h.Rest) == 0 {
		entities, _ := h.Size()
		run.Expected = int64(entities)
		return h.Pages, nil, sample.Observe(profile, h.Pages...)
	}
	// A sample saves more reads than it costs, so a run near maxReads skips it only if it must.
	affordsSample := affords(run, run.Expected+plan.ScatteredEntities+p.measure(run.Expected, parts).EdgeReads())
	var division source.Division
	err = parallel.Do(
		func() (err error) {
			if division, err = p.reader.Split(ctx, h.Rest, run.Work.Parallelism); err != nil || !affordsSample {
				return err
			}
			return sample.ObserveScattered(ctx, p.reader, profile, division.Scattered, h)
		},
		func() error { p.estimateSize(ctx, parts); return nil },
	)
	if pages = h.Pages; division.Restarts {
		pages = nil
	}
	return pages, division.Parts, cmp.Or(err, sample.Observe(profile, h.Pages...))
}

// estimateSize sets what the run expects to read, for its progress. The table's rows and the statistics may be
// far from the kind's size, so they serve only where it cannot be counted cheaply.
func (p *planner) estimateSize(ctx context.Context, parts []source.Part) {
	run := p.run
	if run.Plan.Caps.MaxReads != nil {
		return // counted already
	}
	if !run.Plan.ReadsEveryEntity() {
		run.Expected = 0
	}
	if run.Expected >= progressCountLimit || len(parts) > parallel.Limit {
		return
	}
	count := sample.Optional(ctx, "a count for its progress", func(ctx context.Context) (int64, error) {
		count, err := sample.Count(ctx, p.reader, parts, progressCountLimit)
		if errors.Is(err, source.ErrCannotCount) {
			return 0, nil
		}
		return count, err
	})
	if count >= progressCountLimit {
		run.Expected = 0
	} else if count > 0 {
		run.Expected = count
	}
}

// stageHead returns the profile of the entities that do not fit the columns, if there are any.
func (p *planner) stageHead(ctx context.Context, pages []source.Page) (*schema.Profile, error) {
	counts, misfits, err := p.stage(ctx, source.Entities, pages)
	if err != nil {
		return nil, err
	}
	if counts.Report.NeedNewColumns > 0 {
		return nil, errors.New("an entity that the schema was made for needs new columns")
	}
	p.run.Counts.Add(counts)
	return misfits, nil
}

// stage appends pages to the staging table of the run's phase, and releases them.
func (p *planner) stage(ctx context.Context, content source.Content, pages []source.Page) (counts runstate.Counts, misfits *schema.Profile, err error) {
	out, err := p.engine.newStager(ctx, p.run, content)
	if err != nil {
		return counts, nil, err
	}
	for _, page := range pages {
		if err = out.add(ctx, page); err != nil {
			break
		}
	}
	if err := cmp.Or(err, out.close(ctx)); err != nil {
		return counts, nil, err
	}
	counts, misfits = out.result()
	return counts, misfits, nil
}
