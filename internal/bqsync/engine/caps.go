package engine

import (
	"context"
	"errors"

	"github.com/kindsync/kindsync/internal/bqsync/plan"
	"github.com/kindsync/kindsync/internal/bqsync/runstate"
	"github.com/kindsync/kindsync/internal/bqsync/sample"
	"github.com/kindsync/kindsync/internal/bqsync/source"
	"github.com/kindsync/kindsync/internal/parallel"
)

// A run keeps within maxReads by finding out what each phase will cost before it starts.
// Workers check the cap too, but only as a backstop, because they do not see each other's reads.

func affords(run *runstate.Run, more int64) bool {
	return run.Plan.AffordsReads(run.Counts.BilledReads + more)
}

// checkMaxReads returns a problem if the run cannot afford that many more reads. last means that the run needs no reads after those.
func checkMaxReads(run *runstate.Run, more int64, last bool) error {
	if affords(run, more) {
		return nil
	}
	needed := run.Counts.BilledReads + more
	if last {
		needed += min(needed, plan.ScatteredEntities) + needed/20 // for a sample, and for what is written before the next run
	}
	return run.Plan.TooManyReads(needed, last)
}

// tooNearMaxReads reports whether the run can afford little more than the reads that it needs, and so should skip optional ones.
func tooNearMaxReads(run *runstate.Run, needed int64) bool {
	return !affords(run, needed+needed/10+1000+100*int64(run.Work.Parallelism))
}

// checkScanFitsMaxReads counts a capped run's entities, at a thousandth of the cost of reading them.
func (p *planner) checkScanFitsMaxReads(ctx context.Context, parts []source.Part) error {
	run := p.run
	if run.Plan.Caps.MaxReads == nil {
		return nil
	}
	p.bill()
	m := p.measure(p.size, parts)
	if !affords(run, m.Namespaces) {
		return p.tooManyReads(m, false)
	}
	// A run that is going to fail spends its reads on the count, so that its error can say how many it needs.
	spare := *run.Plan.Caps.MaxReads - run.Counts.BilledReads - m.Namespaces
	upTo := max(*run.Plan.Caps.MaxReads+1, min(spare/min(m.Namespaces, parallel.Limit), countedAtMost)*source.EntitiesPerCountRead)
	count, err := sample.Count(ctx, p.reader, parts, upTo)
	p.bill()
	if errors.Is(err, source.ErrCannotCount) {
		run.Warn("The kind is too large for Datastore to count, so workers stop only once they see maxReads passed.")
		count, err = p.size, nil
	}
	if err != nil {
		return err
	}
	run.Expected, run.Work.SkipOptionalReads = count, tooNearMaxReads(run, count)
	if m.Entities = count; count >= upTo {
		m.Entities = max(count, p.size)
		return p.tooManyReads(m, false)
	}
	if !affords(run, count+m.EdgeReads()) {
		return p.tooManyReads(m, true)
	}
	return nil
}

func (p *planner) measure(entities int64, parts []source.Part) plan.Measure {
	return plan.Measure{Entities: entities, Namespaces: int64(len(parts)), Workers: int64(p.run.Work.Parallelism)}
}

// countedAtMost is about the most reads that a count can bill before Datastore times it out.
const countedAtMost = 20_000

// tooManyReads returns the error for a run over its cap. It gives the same figure as a dry run, where that is known.
func (p *planner) tooManyReads(m plan.Measure, counted bool) error {
	run := p.run
	if !counted || !run.Plan.DeletesUnread() && run.Plan.Publishes {
		return run.Plan.TooManyReads(max(m.Entities+m.Namespaces, *run.Plan.Caps.MaxReads+1), false)
	}
	used, _ := run.Plan.Usage(m, p.stored.Table)
	return run.Plan.TooManyReads(max(used.BilledReads, *run.Plan.Caps.MaxReads+1), true)
}
