package runstate

import (
	"context"
	"time"

	"github.com/kindsync/kindsync/internal/bqsync/schema"
	"github.com/kindsync/kindsync/internal/bqsync/stamp"
	"github.com/kindsync/kindsync/internal/bqsync/table"
	"github.com/kindsync/kindsync/internal/bqsync/warehouse"
	"github.com/kindsync/kindsync/internal/parallel"
)

// Accept stores a run and its request's restrictions together, and puts the run in
// its table's line. bind may change or refuse the table first. Accept returns the run
// that will do the work: this one, or an identical one that has not started.
func (s *Store) Accept(ctx context.Context, proposed Run, bind func(*table.Table) error) (accepted *Run, err error) {
	err = s.update(ctx, func(tx transaction) error {
		var t table.Table
		if err := tx.get(want(runKey(proposed.ID), &accepted), wantTable(proposed.Request.Table, &t)); err != nil || accepted != nil {
			return err
		}
		if err := bind(&t); err != nil {
			return err
		}
		run, requestID := queued(proposed), proposed.Request.ID()
		if twin := t.Twin(requestID, run.Request.Change()); twin != "" {
			if err := tx.get(want(runKey(twin), &accepted)); err != nil {
				return err
			}
			if accepted != nil && accepted.State == Queued && accepted.Phase != Cleanup {
				t.Settings.Restrict(run.Request.StoredChange())
				return tx.put(&tableRecord{t})
			}
		}
		accepted = run
		run.Request.Accept(&t.Settings)
		current, err := t.Join(run.ID, requestID, run.Request.Change())
		if err != nil {
			return err
		}
		if current {
			run.Enter(Plan)
		} else {
			run.Enter(Waiting)
		}
		return tx.put(run, &tableRecord{t})
	})
	return accepted, err
}

// AcceptParent is Accept for a run over every kind, which changes its dataset's settings and waits for no table.
func (s *Store) AcceptParent(ctx context.Context, proposed Run) (accepted *Run, err error) {
	err = s.update(ctx, func(tx transaction) error {
		var d table.Dataset
		if err := tx.get(append(wantDataset(proposed.Request.Table, &d), want(runKey(proposed.ID), &accepted))...); err != nil || accepted != nil {
			return err
		}
		if err := proposed.Request.CheckSeen(d.Settings); err != nil {
			return err
		}
		accepted = queued(proposed)
		accepted.Request.Accept(&d.Settings)
		accepted.Enter(Plan)
		return tx.put(accepted, &datasetRecord{d})
	})
	return accepted, err
}

// AcceptErase is Accept for the parent of an erase, which has neither a table nor a dataset.
func (s *Store) AcceptErase(ctx context.Context, proposed Run) (accepted *Run, err error) {
	err = s.update(ctx, func(tx transaction) error {
		if err := tx.get(want(runKey(proposed.ID), &accepted)); err != nil || accepted != nil {
			return err
		}
		accepted = queued(proposed)
		accepted.Enter(Plan)
		return tx.put(accepted)
	})
	return accepted, err
}

func queued(run Run) *Run {
	run.State, run.Created = Queued, time.Now().UTC()
	return &run
}

// expect loads the other records, and returns ErrOvertaken if another worker has advanced the run.
func expect(tx transaction, run *Run, others ...wanted) error {
	var stored *Run
	if err := tx.get(append(others, want(runKey(run.ID), &stored))...); err != nil {
		return err
	}
	if stored == nil || stored.Step != run.Step {
		return ErrOvertaken
	}
	return nil
}

// expectWithoutDatasetLock is expect for a run's settings, but it reads the dataset's record outside the transaction.
// The runs of all the dataset's tables share that record, and could otherwise have to take turns.
func (s *Store) expectWithoutDatasetLock(ctx context.Context, tx transaction, run *Run, r *Records, others ...wanted) error {
	var outside Records
	err := parallel.Do(
		func() error { return expect(tx, run, append(others, wantTable(run.Request.Table, &r.Table))...) },
		func() (err error) { outside, err = s.Settings(ctx, run.Request.Table); return err },
	)
	r.Dataset = outside.Dataset
	return err
}

// Start marks the run as running, after which an identical request gets a run of its own. It lets
// prepare change the run and its table, and returns the records as they then are.
func (s *Store) Start(ctx context.Context, run *Run, prepare func(*Records)) (r Records, err error) {
	if run.State == Queued {
		run.State, run.Started = Running, time.Now().UTC()
	}
	err = s.update(ctx, func(tx transaction) (err error) {
		others := []wanted{r.wantColumns(run.Request.Table), wantLease(run.Source, &r.Lease)}
		if run.Request.Child {
			// The lock keeps a run from planning with older settings than a request that has joined it saw. No request joins a child.
			err = s.expectWithoutDatasetLock(ctx, tx, run, &r, others...)
		} else {
			err = expect(tx, run, append(others, r.wantSettings(run.Request.Table)...)...)
		}
		if err != nil {
			return err
		}
		if prepare(&r); !r.HasTable() {
			return tx.put(run)
		}
		return tx.put(run, &tableRecord{r.Table})
	})
	return r, err
}

// Note changes a run's table, unless the run has been moved on by another worker.
func (s *Store) Note(ctx context.Context, run *Run, change func(*table.Table)) error {
	return s.update(ctx, func(tx transaction) error {
		var t table.Table
		if err := expect(tx, run, wantTable(run.Request.Table, &t)); err != nil {
			return err
		}
		change(&t)
		return tx.put(&tableRecord{t})
	})
}

// Commit stores the run as the worker has it, as the next step. It is for
// phases that one worker does: while ranges run, they update the run themselves.
func (s *Store) Commit(ctx context.Context, run *Run) error {
	return s.commit(ctx, run, func(tx transaction) error { return expect(tx, run) })
}

// CommitIf is Commit, unless check refuses the settings as they are at that moment. It leaves out Columns.
func (s *Store) CommitIf(ctx context.Context, run *Run, check func(Records) error) error {
	return s.commit(ctx, run, func(tx transaction) error {
		var r Records
		if err := expect(tx, run, r.wantSettings(run.Request.Table)...); err != nil {
			return err
		}
		return check(r)
	})
}

func (s *Store) commit(ctx context.Context, run *Run, check func(transaction) error) error {
	next := *run
	next.Step++
	err := s.update(ctx, func(tx transaction) error {
		if err := check(tx); err != nil {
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
// table to the next run. A nil columns leaves the table's column map as it is.
func (s *Store) Finish(ctx context.Context, run *Run, columns *schema.Schema, note func(*table.Table)) error {
	return s.finish(ctx, run, func(tx transaction, ended *Run) (writes []record, err error) {
		var r Records
		if err := expect(tx, run, wantTable(run.Request.Table, &r.Table)); err != nil || !r.HasTable() {
			return nil, err
		}
		note(&r.Table)
		if writes, err = leaveTable(tx, r.Table, ended); columns != nil {
			writes = append(writes, &columnsRecord{Ref: r.Table.Ref, Schema: columns})
		}
		return writes, err
	})
}

// FinishIf is Finish for a run that has changed nothing. note sees the latest settings, and may refuse them.
func (s *Store) FinishIf(ctx context.Context, run *Run, note func(*Records) error) error {
	return s.finish(ctx, run, func(tx transaction, ended *Run) ([]record, error) {
		var r Records
		// Nothing is published, so a restriction that arrives just after this read has missed nothing.
		if err := s.expectWithoutDatasetLock(ctx, tx, run, &r); err != nil {
			return nil, err
		}
		if err := note(&r); err != nil {
			return nil, err
		}
		return leaveTable(tx, r.Table, ended)
	})
}

// leaveTable passes a table from a run that has ended to the next one that is waiting. It returns the records to write.
func leaveTable(tx transaction, t table.Table, ended *Run) ([]record, error) {
	var next *Run
	for leaving := ended.ID; next == nil; {
		if leaving = t.Leave(leaving); leaving == "" {
			return []record{&tableRecord{t}}, nil
		}
		if err := tx.get(want(runKey(leaving), &next)); err != nil {
			return nil, err
		}
	}
	if next.Phase == Waiting {
		next.Step++
		next.Enter(Plan)
	}
	ended.Next = next.ID
	return []record{next, &tableRecord{t}}, nil
}

// FinishParent is Finish for a run over every kind, and lets note update its dataset.
func (s *Store) FinishParent(ctx context.Context, run *Run, note func(*table.Dataset)) error {
	return s.finish(ctx, run, func(tx transaction, _ *Run) ([]record, error) {
		var d table.Dataset
		if err := expect(tx, run, wantDataset(run.Request.Table, &d)...); err != nil {
			return nil, err
		}
		note(&d)
		return []record{&datasetRecord{d}}, nil
	})
}

func (s *Store) finish(ctx context.Context, run *Run, others func(tx transaction, ended *Run) ([]record, error)) error {
	var ended Run
	err := s.update(ctx, func(tx transaction) error {
		ended = *run
		ended.Step++
		ended.State, ended.Phase, ended.Work.Jobs = run.Outcome, Over, nil
		ended.Counts.Listed, ended.Counts.Report.Fits, ended.Counts.Stamps = warehouse.KeyFilter{}, nil, stamp.Evidence{}
		ended.Work.Erasing.Statements = warehouse.Erase{}
		writes, err := others(tx, &ended)
		if err != nil {
			return err
		}
		return tx.put(append(writes, &ended)...)
	})
	if err == nil {
		*run = ended
		run.EndedHere = true
	}
	return err
}
