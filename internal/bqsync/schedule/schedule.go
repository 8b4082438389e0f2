// Package schedule starts the runs that the every and repairEvery settings ask for. It does so during each sweep.
//
// A table's record says when it is due. The transaction that accepts a run checks that again and records the
// attempt, so any number of instances can sweep at once.
package schedule

import (
	"context"
	"errors"
	"log/slog"
	"sync/atomic"
	"time"

	"github.com/kindsync/kindsync/internal/bqsync/admit"
	"github.com/kindsync/kindsync/internal/bqsync/allkinds"
	"github.com/kindsync/kindsync/internal/bqsync/plan"
	"github.com/kindsync/kindsync/internal/bqsync/runstate"
	"github.com/kindsync/kindsync/internal/bqsync/table"
	"github.com/kindsync/kindsync/internal/parallel"
	"github.com/kindsync/kindsync/internal/problem"
)

// A Scheduler keeps tables to their schedules.
type Scheduler struct {
	State    *runstate.Store
	Gate     *admit.Gate
	AllKinds *allkinds.Coordinator
}

var (
	errNotDue = errors.New("the table is not due")
	// errTaken means that another lane has already started this table, and so also has the tables after it.
	errTaken = errors.New("the table is being synced")
)

// Sweep starts the first run of each lane, and returns how many tables are in the lanes that it started.
func (s *Scheduler) Sweep(ctx context.Context) (int64, error) {
	datasets, err := s.State.DatasetsWithTables(ctx)
	if err != nil {
		return 0, err
	}
	errDatasets := parallel.All(ctx, datasets, func(ctx context.Context, d *runstate.DatasetWithTables) error {
		return errors.Join(s.retire(ctx, d), s.search(ctx, d))
	})
	var all []candidate
	for _, d := range datasets {
		for _, t := range d.Followed(d.Tables) {
			all = append(all, candidate{d.Dataset, t})
		}
	}
	var scheduled atomic.Int64
	errLanes := parallel.All(ctx, fillLanes(all, time.Now()), func(ctx context.Context, turns []runstate.Turn) error {
		n, err := s.startLane(ctx, turns)
		scheduled.Add(int64(n))
		return err
	})
	return scheduled.Load(), errors.Join(errDatasets, errLanes)
}

// Continue starts the first of the turns that is still due, and leaves the rest to that run.
func (s *Scheduler) Continue(ctx context.Context, turns []runstate.Turn) error {
	if _, err := s.startLane(ctx, turns); err != nil {
		slog.WarnContext(ctx, "a scheduled run did not start; the sweep will try again", "error", err)
	}
	return nil
}

func (s *Scheduler) startLane(ctx context.Context, turns []runstate.Turn) (started int, failures error) {
	const mostFailures = 3 // this many suggest that a backend is down, rather than that one table is broken
	for i, failed := 0, 0; i < len(turns) && failed < mostFailures; i++ {
		switch err := s.start(ctx, turns[i], turns[i+1:]); {
		case err == nil:
			return len(turns) - i, failures
		case errors.Is(err, errTaken):
			return 0, failures
		case !errors.Is(err, errNotDue):
			failed, failures = failed+1, errors.Join(failures, err)
		}
	}
	return 0, failures
}

// start starts a table's scheduled run. If the run is refused, it records that in the table's state and
// returns errNotDue, so that the lane moves on.
func (s *Scheduler) start(ctx context.Context, turn runstate.Turn, then []runstate.Turn) error {
	stored, err := s.State.Settings(ctx, turn.Table)
	if err != nil {
		return err
	}
	var duty table.Duty
	var schedule table.Schedule
	claim := func(t *table.Table) error {
		c, now := candidate{stored.Dataset, *t}, time.Now().UTC()
		if t.Source != turn.Source { // the table has no record, or the file has given its name to another kind
			c.table = table.Table{Ref: t.Ref, Source: turn.Source, Tried: t.Tried}
		}
		due, current := c.duty(now)
		switch {
		case t.IsSyncing():
			return errTaken
		case due == table.NoDuty || duty != table.NoDuty && due != duty:
			return errNotDue
		}
		duty, schedule = due, current
		t.Try(stored.Dataset, duty, now)
		return nil
	}
	if err := claim(&stored.Table); err != nil {
		return err
	}
	request := plan.Scheduled(turn.Table, turn.Source, duty, schedule.Settings)
	err = s.Gate.SubmitScheduled(ctx, request, then, claim)
	refusal := problem.From(err)
	if refusal == nil || refusal.Kind == problem.Unavailable {
		return err
	}
	// Alerts watch for this line.
	slog.ErrorContext(ctx, "run failed", "table", turn.Table.String(), "error", refusal.Message, "remedy", refusal.Remedy)
	err = s.State.ModifyTable(ctx, turn.Table, func(stored *runstate.Records) error {
		if err := claim(&stored.Table); err != nil {
			return err
		}
		if !stored.HasTable() {
			stored.Table.Source = turn.Source
		}
		stored.Table.Fail("", refusal, s.Gate.Intend(request, *stored).Effects, false)
		return nil
	})
	if err == nil {
		return errNotDue
	}
	return err
}

// retire stops syncing the tables that the dataset's file leaves out, in case applying the file was interrupted.
func (s *Scheduler) retire(ctx context.Context, d *runstate.DatasetWithTables) (err error) {
	for _, t := range d.Tables {
		if !t.Forgotten && !d.Covers(t.Ref, t.Source) {
			err = errors.Join(err, s.Gate.Retire(ctx, t.Ref))
		}
	}
	return err
}

// search looks for new kinds. It stores a record for each one's table, which makes it due, and adds that to d.
func (s *Scheduler) search(ctx context.Context, d *runstate.DatasetWithTables) error {
	now := time.Now().UTC()
	if !isSearchDue(d.Dataset, now) {
		return nil
	}
	turns, err := s.AllKinds.NewTables(ctx, d.Dataset)
	if err != nil {
		return err
	}
	for _, turn := range turns {
		var added table.Table
		err := s.State.ModifyTable(ctx, turn.Table, func(stored *runstate.Records) error {
			// Without a file, only a request brings back a table that was forgotten.
			if stored.HasTable() && (stored.Dataset.File == nil || !stored.Table.Forgotten) || !stored.Dataset.Covers(turn.Table, turn.Source) {
				return errNotDue
			}
			err := stored.Table.Follow(turn.Source, stored.HasTable())
			added = stored.Table
			return err
		})
		switch {
		case err == nil:
			d.Put(added)
		case problem.From(err) != nil:
			slog.ErrorContext(ctx, "run failed", "table", turn.Table.String(), "error", err)
		case !errors.Is(err, errNotDue):
			return err
		}
	}
	return s.State.ModifyDataset(ctx, d.Ref, func(stored *table.Dataset) error {
		stored.Searched = now
		return nil
	})
}
