package engine

import (
	"cmp"
	"context"
	"errors"
	"log/slog"
	"sync/atomic"
	"time"

	"github.com/kindsync/kindsync/internal/bqsync/queue"
	"github.com/kindsync/kindsync/internal/bqsync/runstate"
	"github.com/kindsync/kindsync/internal/bqsync/source"
	"github.com/kindsync/kindsync/internal/problem"
)

const (
	// legTime bounds what a crash loses, and how old a run's progress can be.
	legTime = 10 * time.Second
	// lookInterval is the longest that a worker reads on after its run is cancelled.
	lookInterval = time.Second
	// A range is split only into pieces of about this many pages or more.
	stridePages        = 4
	stridePagesListing = 16
)

// runLeg does one leg of a range, unless that is done already. It enqueues the next task in either case,
// because an earlier worker may have died between its checkpoint and its enqueue.
func (e *Engine) runLeg(ctx context.Context, task queue.Task) error {
	release, err := e.Slots.Take(ctx)
	if err != nil {
		return err
	}
	defer release()
	run, r, err := e.State.RunAndRange(ctx, task.Run, task.RangeSet, task.Range)
	if err != nil || run == nil || r == nil || run.Ranges.ID != r.Set {
		return err
	}
	if run.Step == run.Ranges.Step && r.Leg == task.Leg && !r.Done {
		run, r, err = e.workOn(ctx, run, r, release)
	}
	release()
	if err == nil {
		err = e.follow(ctx, run, r)
	}
	if p := problem.From(err); p != nil {
		return e.abandon(ctx, run, p)
	}
	if errors.Is(err, runstate.ErrOvertaken) {
		return nil
	}
	return err
}

// workOn does the leg and checkpoints it, or redirects the run if its plan no longer holds. It returns both as they then stand.
func (e *Engine) workOn(ctx context.Context, run *runstate.Run, r *runstate.Range, release func()) (*runstate.Run, *runstate.Range, error) {
	reader, err := e.readerOf(run)
	if err != nil {
		return run, r, err
	}
	w := &legWorker{engine: e, run: run, r: r, reader: reader.At(run.Work.ReadTime)}
	// The settings were checked just before the first legs started, so only later legs check them.
	if r.Leg > 0 || r.Index >= run.Ranges.First {
		stored, err := e.State.Settings(ctx, run.Request.Table)
		if err != nil {
			return run, r, err
		}
		if to := e.redirectionBy(stored, run); to != nil {
			if err := e.redirect(ctx, run, to); !errors.Is(err, errRedirected) {
				return run, r, err
			}
			return run, r, nil
		}
	}
	leg, err := w.work(ctx)
	if release(); err != nil {
		return run, r, err
	}
	return e.State.Checkpoint(ctx, run, r, leg)
}

func (e *Engine) follow(ctx context.Context, run *runstate.Run, r *runstate.Range) error {
	switch {
	case run.Ranges.ID != r.Set:
		return nil
	case run.Step == run.Ranges.Step+1:
		return e.Wake(ctx, run, "")
	case run.Step != run.Ranges.Step:
		return nil
	}
	// The next leg goes last: its checkpoint forgets which ranges this one woke.
	if err := e.startRanges(ctx, run, r.Woke); err != nil || r.Done {
		return err
	}
	return e.Queues.Enqueue(ctx, run.Queue, queue.Task{Run: run.ID, RangeSet: r.Set, Range: r.Index, Leg: r.Leg})
}

// A legWorker copies from where a range stands until there is a reason to checkpoint.
type legWorker struct {
	engine *Engine
	run    *runstate.Run
	r      *runstate.Range
	reader source.Reader

	enough atomic.Bool // asks the feed to stop
	leg    runstate.Leg
	trail  []runstate.Position // after each page
	cuts   []string
	cutsIn string // their namespace
}

func (w *legWorker) work(ctx context.Context) (runstate.Leg, error) {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	out, err := w.engine.newStager(ctx, w.run, w.r.Content)
	if err != nil {
		return w.leg, err
	}
	w.leg.Position = w.r.Position

	portions := make(chan portion) // the feed reads the next page while this one is encoded
	var readErr error
	go func() {
		defer close(portions)
		readErr = w.read(ctx, portions)
	}()
	var listed runstate.Counts
	if listed, err = w.stage(ctx, portions, out); err != nil {
		cancel()
		for range portions {
		}
	}
	if err := cmp.Or(err, out.close(ctx)); err != nil {
		return w.leg, err
	}

	switch {
	case errors.Is(readErr, source.ErrReadTimeExpired):
		if w.leg.ReadTime, err = w.reader.Now(ctx); err != nil {
			return w.leg, err
		}
	case problem.From(readErr) != nil, readErr != nil && w.leg.Position.Equal(w.r.Position):
		return w.leg, readErr
	case readErr != nil:
		slog.WarnContext(ctx, "a read failed; the range goes on from its checkpoint", "error", readErr)
	}
	w.leg.Counts, w.leg.Profile = out.result()
	w.leg.Counts.BilledReads = w.reader.Billed()
	w.leg.Counts.Add(listed)
	if !w.leg.Done && w.leg.Position.Namespace == w.cutsIn {
		w.leg.Cuts = w.reader.Ahead(w.leg.Position.Part, w.cuts)
	}
	return w.leg, nil
}

func (w *legWorker) read(ctx context.Context, portions chan<- portion) error {
	started, entities := time.Now(), 0
	return w.engine.feedOf(w.run, w.r, w.reader)(ctx, func(p portion) bool {
		entities += len(p.Entities) + len(p.Missing)
		// A scan that has passed only deleted entities has no new position to checkpoint, so the time limit does not end its leg.
		overdue := time.Since(started) > legTime && p.position != nil && !p.position.Equal(w.r.Position)
		select {
		case portions <- p:
		case <-ctx.Done():
			return false
		}
		return entities < w.engine.Config.BatchSize && !overdue && !w.enough.Load() && w.engine.Draining.Err() == nil
	})
}

func (w *legWorker) stage(ctx context.Context, portions <-chan portion, out *stager) (listed runstate.Counts, err error) {
	stride := stridePages
	if w.r.Content == source.Keys {
		stride = stridePagesListing
	}
	nextLook, looked := stride+1, time.Now()
	for p := range portions {
		if err := out.add(ctx, p.Page); err != nil {
			return listed, err
		}
		if p.position == nil {
			continue
		}
		listed.Add(p.listed)
		w.leg.Position, w.leg.Done, w.trail = *p.position, p.last, append(w.trail, *p.position)
		if err := checkMaxReads(w.run, w.r.Counts.BilledReads+w.reader.Billed(), false); err != nil {
			return listed, err
		}
		if p.last || w.enough.Load() || len(w.trail) < nextLook && time.Since(looked) < lookInterval {
			continue
		}
		if err := w.look(ctx, stride); err != nil {
			return listed, err
		}
		nextLook, looked = 2*len(w.trail), time.Now()
	}
	return listed, nil
}

// look stops the leg if the run has ended, or if idle workers could take some of the range.
func (w *legWorker) look(ctx context.Context, stride int) error {
	run, err := w.engine.State.Run(ctx, w.run.ID)
	if err != nil {
		return nil // if the run has ended, the checkpoint will find that out
	}
	if run.Step != w.run.Step {
		return runstate.ErrOvertaken
	}
	if err := checkMaxReads(run, w.r.Counts.BilledReads+w.reader.Billed(), false); err != nil {
		return err
	}
	if w.r.Kind != runstate.FromSource || run.Work.SkipOptionalReads || run.IdleWorkers() == 0 || len(w.trail) <= stride {
		return nil
	}
	// Failing to split costs only time, and a real fault will meet the scan too.
	w.cuts, _ = w.reader.Cuts(ctx, w.trail[len(w.trail)-1-stride].Part, w.leg.Position.Part, run.IdleWorkers()+1)
	w.cutsIn = w.leg.Position.Namespace
	w.enough.Store(len(w.cuts) > 0)
	return nil
}
