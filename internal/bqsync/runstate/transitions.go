package runstate

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/kindsync/kindsync/internal/bqsync/schema"
	"github.com/kindsync/kindsync/internal/problem"
)

// MaxWaiting is how many runs may wait for one table.
const MaxWaiting = 1000

// Accept binds the table and puts the run in its line. It returns the run that
// will do the work: this one, or an identical one that has not started.
func (s *Store) Accept(ctx context.Context, proposed Run, bind Binding) (accepted *Run, err error) {
	ref, requestID := proposed.Request.Table, proposed.Request.ID()
	err = s.update(ctx, func(tx transaction) error {
		var table *Table
		if err := tx.get(want(runKey(proposed.ID), &accepted), want(tableKey(ref), &table)); err != nil || accepted != nil {
			return err
		}
		run := proposed
		run.State, run.Created, accepted = Queued, time.Now().UTC(), &run
		if run.Mode == EveryKind {
			run.Enter(Plan)
			return tx.put(&run)
		}
		if table == nil {
			table = &Table{Ref: ref}
		}
		if err := bind(table); err != nil {
			return err
		}
		twin, err := unstartedTwin(tx, table, requestID)
		if err != nil {
			return err
		}
		if twin != nil {
			accepted = twin
			return tx.put(table)
		}
		place := Place{Run: run.ID, Request: requestID}
		switch {
		case table.Current == nil:
			table.Current = &place
			run.Enter(Plan)
		case len(table.Waiting) < MaxWaiting:
			table.Waiting = append(table.Waiting, place)
			run.Enter(Waiting)
		default:
			return problem.New(problem.OverLimit, fmt.Sprintf("%d runs are already waiting for %s", MaxWaiting, ref),
				"Wait, or cancel some. To follow many single changes, use live events.")
		}
		return tx.put(&run, table)
	})
	return accepted, err
}

func unstartedTwin(tx transaction, table *Table, requestID string) (*Run, error) {
	if table.Current == nil {
		return nil, nil
	}
	for _, place := range slices.Backward(append([]Place{*table.Current}, table.Waiting...)) {
		if place.Request != requestID {
			continue
		}
		var twin *Run
		if err := tx.get(want(runKey(place.Run), &twin)); err != nil || twin == nil || twin.State != Queued || twin.Phase == Cleanup {
			return nil, err
		}
		return twin, nil
	}
	return nil, nil
}

// expect loads the stored form of a worker's run along with others, unless the worker is overtaken.
func expect(tx transaction, run *Run, others ...wanted) (stored *Run, err error) {
	if err := tx.get(append(others, want(runKey(run.ID), &stored))...); err != nil {
		return nil, err
	}
	if stored == nil || stored.Step != run.Step {
		return nil, ErrOvertaken
	}
	return stored, nil
}

// Start marks the run as running, after which no request joins it, and returns its table as it is then.
func (s *Store) Start(ctx context.Context, run *Run) (table *Table, published *schema.Schema, err error) {
	if run.State == Queued {
		run.State, run.Started = Running, time.Now().UTC()
	}
	var stored *tableSchema
	err = s.update(ctx, func(tx transaction) error {
		if _, err := expect(tx, run, want(tableKey(run.Request.Table), &table), want(schemaKey(run.Request.Table), &stored)); err != nil {
			return err
		}
		return tx.put(run)
	})
	return table, stored.value(), err
}

// OweRewrite records on the run's table that only a rewrite of every row can make it right.
func (s *Store) OweRewrite(ctx context.Context, run *Run, reason string) error {
	return s.update(ctx, func(tx transaction) error {
		var table *Table
		if _, err := expect(tx, run, want(tableKey(run.Request.Table), &table)); err != nil || table == nil {
			return err
		}
		table.RewriteOwed, table.Namespaces = reason, table.Namespaces.With(run.Work.Namespaces)
		return tx.put(table)
	})
}

// Commit stores the run as the worker has it, as the next step. It is for
// phases that one worker does: while ranges run, they update the run themselves.
func (s *Store) Commit(ctx context.Context, run *Run) error {
	next := *run
	next.Step++
	err := s.update(ctx, func(tx transaction) error {
		if _, err := expect(tx, run); err != nil {
			return err
		}
		return tx.put(&next)
	})
	if err == nil {
		run.Step++
	}
	return err
}

// Modify changes a run atomically, and returns it. It writes nothing if change returns an error.
func (s *Store) Modify(ctx context.Context, id string, change func(*Run) error) (run *Run, err error) {
	if !IsRunID(id) {
		return nil, unknownRun(id)
	}
	err = s.update(ctx, func(tx transaction) error {
		if err := tx.get(want(runKey(id), &run)); err != nil {
			return err
		}
		if run == nil {
			return unknownRun(id)
		}
		if err := change(run); err != nil {
			return err
		}
		return tx.put(run)
	})
	return run, err
}

// Finish stores the run as ended, lets note update its table, and hands the
// table to the next run. A nil published leaves the table's schema as it is.
func (s *Store) Finish(ctx context.Context, run *Run, published *schema.Schema, note func(*Table)) error {
	ref := run.Request.Table
	var ended Run
	err := s.update(ctx, func(tx transaction) error {
		var table *Table
		if _, err := expect(tx, run, want(tableKey(ref), &table)); err != nil {
			return err
		}
		ended = *run
		ended.Step++
		ended.State, ended.Phase, ended.Work.Jobs = run.Outcome, Over, nil
		writes := []record{&ended}
		if table != nil {
			note(table)
			next, err := release(tx, table, run.ID)
			if err != nil {
				return err
			}
			if writes = append(writes, table); next != nil {
				ended.Next, writes = next.ID, append(writes, next)
			}
		}
		if published != nil {
			writes = append(writes, &tableSchema{Ref: ref, Schema: published})
		}
		return tx.put(writes...)
	})
	if err == nil {
		*run = ended
	}
	return err
}

// release takes a run out of the table's line, and returns the run whose turn that makes it.
func release(tx transaction, table *Table, id string) (next *Run, err error) {
	table.Waiting = slices.DeleteFunc(table.Waiting, func(p Place) bool { return p.Run == id })
	if table.Current == nil || table.Current.Run != id {
		return nil, nil
	}
	for table.Current = nil; next == nil && len(table.Waiting) > 0; table.Waiting = table.Waiting[1:] {
		if err := tx.get(want(runKey(table.Waiting[0].Run), &next)); err != nil {
			return nil, err
		}
		if next != nil {
			table.Current = &table.Waiting[0]
		}
	}
	if next != nil && next.Phase == Waiting {
		next.Step++
		next.Enter(Plan)
	}
	return next, nil
}
