package engine

import (
	"context"
	"errors"

	"github.com/kindsync/kindsync/internal/bqsync/runstate"
	"github.com/kindsync/kindsync/internal/bqsync/sample"
	"github.com/kindsync/kindsync/internal/bqsync/source"
)

// maxReads is kept by knowing what each phase will cost before it starts.
// Workers look at it too, but only as a backstop: they do not see each other's reads.

// checkMaxReads returns a problem if the run cannot afford that many more reads.
func checkMaxReads(run *runstate.Run, more int64) error {
	return run.Plan.CheckReads(run.Counts.BilledReads + more)
}

// tooNearMaxReads reports whether, beyond the reads that it needs, the run cannot afford samples and probes.
func tooNearMaxReads(run *runstate.Run, needed int64) bool {
	return checkMaxReads(run, needed+1000+100*int64(run.Work.Parallelism)) != nil
}

// checkScanFitsMaxReads counts a capped run's entities, at a thousandth of the cost of reading them.
func (p *planner) checkScanFitsMaxReads(ctx context.Context, parts []source.Part) error {
	run := p.run
	if run.Plan.Caps.MaxReads == nil {
		return nil
	}
	p.bill()
	if err := checkMaxReads(run, int64(len(parts))); err != nil {
		return err
	}
	count, err := sample.Count(ctx, p.reader, parts, *run.Plan.Caps.MaxReads+1)
	p.bill()
	if errors.Is(err, source.ErrCannotCount) {
		run.Warn("The kind is too large for Datastore to count, so workers stop only once they see maxReads passed.")
		return checkMaxReads(run, run.Expected)
	}
	if err != nil {
		return err
	}
	run.Expected, run.Work.SkipOptionalReads = count, tooNearMaxReads(run, count)
	if count > headEntities {
		count += int64(len(parts) * (2 + 2*run.Work.Parallelism)) // scatter keys, and an empty page at the end of each range
	}
	return checkMaxReads(run, count)
}
