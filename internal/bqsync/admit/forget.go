package admit

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/kindsync/kindsync/internal/bqsync/bqname"
	"github.com/kindsync/kindsync/internal/bqsync/runstate"
	"github.com/kindsync/kindsync/internal/problem"
)

// CheckFollowed returns a NotFound problem unless the service follows the table.
func CheckFollowed(stored runstate.Records) error {
	if !stored.HasTable() || stored.Table.Forgotten {
		return problem.New(problem.NotFound, fmt.Sprintf("table %.1100s is not synced", stored.Table.Ref), "GET /tables lists the synced tables.")
	}
	return nil
}

// Forget stops following a table, and cancels its runs. Its rows stay in BigQuery, and its restrictions stay in force.
func (g *Gate) Forget(ctx context.Context, ref bqname.Ref) error {
	return g.forget(ctx, ref, func(stored runstate.Records) error {
		if d := stored.Dataset; d.File != nil && d.Follows(stored.Table) {
			return d.Refuse("that file includes this table. Take its kind out of kinds, or add it to excludeKinds")
		}
		return CheckFollowed(stored)
	})
}

// Retire forgets a table, unless the dataset's settings file covers it or it is already forgotten.
func (g *Gate) Retire(ctx context.Context, ref bqname.Ref) error {
	errNothingToDo := errors.New("the table stays as it is")
	err := g.forget(ctx, ref, func(stored runstate.Records) error {
		if CheckFollowed(stored) != nil || stored.Dataset.Covers(ref, stored.Table.Source) {
			return errNothingToDo
		}
		return nil
	})
	if errors.Is(err, errNothingToDo) {
		return nil
	}
	return err
}

func (g *Gate) forget(ctx context.Context, ref bqname.Ref, check func(runstate.Records) error) error {
	var runs []string
	err := g.State.ModifyTable(ctx, ref, func(stored *runstate.Records) error {
		err := check(*stored)
		runs = stored.Table.Forget()
		return err
	})
	if err != nil {
		return err
	}
	// Cancel from the end of the line, so that no waiting run is started only to be cancelled. A run that this loop misses stops by itself
	// before it publishes.
	for _, id := range slices.Backward(runs) {
		run, err := g.State.Run(ctx, id)
		if err == nil && !run.Erases() { // the table keeps its rows, so they still have to be erased
			_, err = g.Runs.Cancel(ctx, id)
		}
		if err != nil && problem.From(err) == nil {
			return err
		}
	}
	return g.State.DeleteChangedKeys(ctx, ref)
}
