// Package children takes a parent through its children: it starts a few at a time, notes their ends, and cancels them.
package children

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"sync/atomic"

	"github.com/kindsync/kindsync/internal/bqsync/runstate"
	"github.com/kindsync/kindsync/internal/parallel"
	"github.com/kindsync/kindsync/internal/problem"
)

// A Family supplies what differs between the two sorts of parent: a sync of every kind, and an erase.
type Family interface {
	// Lanes returns how many children run at once, unless some are small.
	Lanes(parent *runstate.Run) int
	// StartChild submits a child's request under the given ID. A problem fails only that child.
	StartChild(ctx context.Context, parent *runstate.Run, child runstate.ChildRun, id string) (*runstate.Run, error)
	// NoteEnd is called once for each child that ends. The parent already has its costs and its changed rows.
	NoteEnd(parent *runstate.Run, child *runstate.ChildRun, run *runstate.Run)
	// Conclude ends a parent whose children have all ended. failed are those that are not done.
	Conclude(parent *runstate.Run, failed []runstate.ChildRun)
}

// Runs is what a Tender needs of the engine.
type Runs interface {
	// Launch enqueues the first task of a run that is ready for it. Repeating that does nothing.
	Launch(ctx context.Context, run *runstate.Run) error
	// Wake enqueues a task that advances the run, once for each suffix.
	Wake(ctx context.Context, run *runstate.Run, suffix string) error
	Cancel(ctx context.Context, id string) (*runstate.Run, error)
}

// A Tender looks after the children of any parent.
type Tender struct {
	State *runstate.Store
	Runs  Runs
}

// Tend records the children that have ended, and starts the next ones. It reports whether the parent then waits for another task.
//
// It makes one pass, with one write. Further passes are tasks of their own, so that Cloud Tasks
// deduplicates them, and the children that end together do not set many workers on the same record.
func (t *Tender) Tend(ctx context.Context, run *runstate.Run, f Family) (waits bool, err error) {
	before, seen := progressOf(run), map[int]*runstate.Run{}
	for range roundsInPass {
		if err := t.startActive(ctx, run, f, seen); err != nil {
			return false, err
		}
	}
	if progressOf(run) == before && len(seen) > 0 {
		return true, nil
	}
	latest, err := t.State.Modify(ctx, run.ID, func(stored *runstate.Run) error {
		if stored.Step != run.Step {
			return runstate.ErrOvertaken
		}
		for _, index := range slices.Sorted(maps.Keys(seen)) {
			note(stored, &stored.Children[index], seen[index], f)
		}
		if len(active(stored, f.Lanes(stored))) == 0 {
			stored.Step++
			f.Conclude(stored, slices.DeleteFunc(slices.Clone(stored.Children), func(child runstate.ChildRun) bool { return child.State == runstate.Done }))
		}
		return nil
	})
	if errors.Is(err, runstate.ErrOvertaken) {
		// The run was cancelled meanwhile, and may not have known of the children just started.
		_, errCancel := t.cancel(ctx, run, slices.Collect(maps.Keys(seen)))
		return false, cmp.Or(errCancel, err)
	}
	if err != nil {
		return false, err
	}
	if *run = *latest; run.Phase != runstate.Kinds {
		return false, nil
	}
	return true, t.wakeIfBehind(ctx, run, f)
}

// startActive adds to seen the runs of the active children that it lacks, and notes them in the worker's copy of the parent.
func (t *Tender) startActive(ctx context.Context, run *runstate.Run, f Family, seen map[int]*runstate.Run) error {
	indexes := slices.DeleteFunc(active(run, f.Lanes(run)), func(index int) bool { return seen[index] != nil })
	children := make([]*runstate.Run, len(indexes))
	err := parallel.Each(ctx, indexes, func(ctx context.Context, i, index int) (err error) {
		children[i], err = t.start(ctx, run, run.Children[index], f)
		return err
	})
	if err != nil {
		return err
	}
	for i, index := range indexes {
		seen[index] = children[i]
		note(run, &run.Children[index], children[i], f)
	}
	return nil
}

// wakeIfBehind enqueues another pass if there is work for one. A child that ended during
// this pass cannot have done so, because its task had the same name as this one.
func (t *Tender) wakeIfBehind(ctx context.Context, run *runstate.Run, f Family) error {
	var behind atomic.Bool
	err := parallel.Each(ctx, active(run, f.Lanes(run)), func(ctx context.Context, _, index int) error {
		child, err := t.State.Run(ctx, run.Children[index].Run)
		if problem.Is(err, problem.NotFound) || err == nil && child.State.Ended() { // it is still to be started, or to be recorded
			behind.Store(true)
			return nil
		}
		return err
	})
	if err != nil || !behind.Load() {
		return err
	}
	return t.Runs.Wake(ctx, run, progressOf(run))
}

// start returns a child's run, starting it if need be. One that is refused comes back failed, with no ID.
func (t *Tender) start(ctx context.Context, parent *runstate.Run, child runstate.ChildRun, f Family) (*runstate.Run, error) {
	id := runstate.ChildID(parent.ID, child)
	run, err := t.State.Run(ctx, id)
	if err == nil && child.Run == "" {
		return run, t.Runs.Launch(ctx, run) // the worker that stored it may have failed before it enqueued it
	}
	if !problem.Is(err, problem.NotFound) {
		return run, err
	}
	run, err = f.StartChild(ctx, parent, child, id)
	if p := problem.From(err); p != nil {
		return &runstate.Run{State: runstate.Failed, Error: p}, nil
	}
	return run, err
}

func note(parent *runstate.Run, child *runstate.ChildRun, run *runstate.Run, f Family) {
	if child.State.Ended() {
		return
	}
	child.Run, child.State = run.ID, run.State
	if !run.State.Ended() {
		return
	}
	if run.Error != nil {
		child.Error = problem.New(run.Error.Kind, fmt.Sprintf("%.300s", run.Error.Message), run.Error.Remedy)
	}
	parent.AddChild(run)
	f.NoteEnd(parent, child, run)
}
