package bqsync

import (
	"context"
	"errors"
	"fmt"
	"sync/atomic"

	"github.com/kindsync/kindsync/internal/bqsync/runstate"
	"github.com/kindsync/kindsync/internal/bqsync/source"
	"github.com/kindsync/kindsync/internal/problem"
)

// maxReads is kept by knowing what each phase will cost before it starts.
// Workers look at it too, but only as a backstop: they do not see each other's reads.

// keysPerPage is how many results a keys-only or projection query gives for one billed read.
const keysPerPage = 300

// checkMaxReads returns a problem if the run cannot afford that many more reads.
func checkMaxReads(run *runstate.Run, more int64) error {
	limit := run.Request.MaxReads
	if limit == nil || run.Counts.BilledReads+more <= *limit {
		return nil
	}
	return problem.New(problem.OverLimit, fmt.Sprintf("the run needs more Datastore reads than maxReads=%d", *limit),
		"The table is unchanged. See what it needs with dryRun=true, and raise maxReads.")
}

// tooNearMaxReads reports whether, beyond the reads that it needs, the run cannot afford samples and probes.
func tooNearMaxReads(run *runstate.Run, needed int64) bool {
	return checkMaxReads(run, needed+1000+100*int64(run.Work.Parallelism)) != nil
}

func listingReads(mode runstate.Mode, entities int64) int64 {
	pages := entities/keysPerPage + 1
	if mode == runstate.Incremental {
		return 2 * pages
	}
	return pages
}

// checkScanFitsMaxReads counts a capped run's entities, at a thousandth of the cost of reading them.
func (p *planner) checkScanFitsMaxReads(ctx context.Context, spans []source.Span) error {
	run := p.run
	if run.Request.MaxReads == nil {
		return nil
	}
	p.bill()
	if err := checkMaxReads(run, int64(len(spans))); err != nil {
		return err
	}
	count, err := countSpans(ctx, p.reader, spans, *run.Request.MaxReads+1)
	p.bill()
	if errors.Is(err, source.ErrTooManyToCount) {
		run.Warn("The kind is too large for Datastore to count, so workers stop only once they see maxReads passed.")
		return checkMaxReads(run, run.Expected)
	}
	if err != nil {
		return err
	}
	run.Expected, run.Work.Frugal = count, tooNearMaxReads(run, count)
	if count > headEntities {
		count += int64(len(spans) * (2 + 2*run.Work.Parallelism)) // scatter keys, and an empty page at the end of each range
	}
	return checkMaxReads(run, count)
}

// countSpans returns how many entities the spans hold, or at least upTo.
func countSpans(ctx context.Context, reader *source.Reader, spans []source.Span, upTo int64) (int64, error) {
	var total atomic.Int64
	err := eachAtOnce(ctx, spans, func(ctx context.Context, _ int, span source.Span) error {
		left := upTo - total.Load()
		if left <= 0 {
			return nil
		}
		count, err := reader.Count(ctx, span, left)
		total.Add(count)
		return err
	})
	return total.Load(), err
}

func checkMaxDeletes(run *runstate.Run, deletes int64) error {
	if limit := run.Request.MaxDeletes; limit != nil && deletes > *limit {
		return problem.New(problem.OverLimit, fmt.Sprintf("the run would delete %d rows, more than maxDeletes=%d", deletes, *limit),
			"The table is unchanged. If the entities were deleted on purpose, raise maxDeletes.")
	}
	return nil
}
