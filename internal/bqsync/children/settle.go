package children

import (
	"context"
	"slices"

	"github.com/kindsync/kindsync/internal/bqsync/runstate"
	"github.com/kindsync/kindsync/internal/parallel"
	"github.com/kindsync/kindsync/internal/problem"
)

// Settle cancels the children of a parent that is ending early, and reports whether the parent has to wait for any that are publishing.
// If not, it adds their results to the worker's copy of the parent, so that the parent ends with its final counts.
func (t *Tender) Settle(ctx context.Context, run *runstate.Run, f Family) (waits bool, err error) {
	indexes := mayHaveStarted(run, f.Lanes(run))
	children, err := t.cancel(ctx, run, indexes)
	if err != nil {
		return false, err
	}
	if slices.ContainsFunc(children, func(child *runstate.Run) bool { return child != nil && !child.State.Ended() }) {
		return true, nil
	}
	for i, child := range children {
		if child != nil {
			note(run, &run.Children[indexes[i]], child, f)
		}
	}
	return false, nil
}

// cancel cancels the children that can still be cancelled, and returns each one's run, or nil if it has none.
func (t *Tender) cancel(ctx context.Context, parent *runstate.Run, indexes []int) ([]*runstate.Run, error) {
	children := make([]*runstate.Run, len(indexes))
	return children, parallel.Each(ctx, indexes, func(ctx context.Context, i, index int) (err error) {
		id := runstate.ChildID(parent.ID, parent.Children[index])
		children[i], err = t.Runs.Cancel(ctx, id)
		if problem.Is(err, problem.Conflict) { // it has ended, or is publishing
			children[i], err = t.State.Run(ctx, id)
		}
		if problem.Is(err, problem.NotFound) {
			return nil
		}
		return err
	})
}
