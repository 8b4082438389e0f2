package bqsync

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	"github.com/kindsync/kindsync/internal/bqsync/runstate"
	"github.com/kindsync/kindsync/internal/parallel"
	"github.com/kindsync/kindsync/internal/problem"
)

// This file brings a run's record up to date for display, by adding what its ranges and children have done
// since it was stored.

// progress returns the fraction of the current phase that is done, and roughly how many entities or keys the
// phase has to read. The latter is zero if it is unknown, or has proved too low.
func progress(run *runstate.Run) (done float64, expected int64) {
	read := run.Counts.EntitiesRead
	if run.Phase == runstate.List {
		read = run.Counts.KeysListed
	}
	if expected = run.Expected; run.Phase.HasRanges() && (read > expected || run.Work.Rereads != nil) {
		expected = 0
	}
	switch {
	case run.State == runstate.Done || run.Phase == runstate.Extend || run.Phase == runstate.Publish || run.Phase == runstate.Compare:
		done = 1
	case len(run.Children) > 0:
		open := slices.DeleteFunc(slices.Clone(run.Children), func(m runstate.ChildRun) bool { return !isOpen(m) })
		done = 1 - float64(len(open))/float64(len(run.Children))
	case expected > 0:
		done = min(1, float64(read)/float64(expected))
	case run.Ranges.Total > 0:
		done = float64(run.Ranges.Started-run.Ranges.Active) / float64(run.Ranges.Total)
	}
	return done, expected
}

func isOpen(child runstate.ChildRun) bool { return !child.State.Ended() }

// childrenOf shows as cancelled the children that a cancelled parent never started.
func childrenOf(run *runstate.Run) []runstate.ChildRun {
	children := slices.Clone(run.Children)
	for i, child := range children {
		if run.State == runstate.Cancelled && child.Run == "" && isOpen(child) {
			children[i].State = runstate.Cancelled
		}
	}
	return children
}

// Run returns a run with its ranges and their progress.
func (s *Service) Run(ctx context.Context, id string) (*RunView, error) {
	run, err := s.state.Run(ctx, id)
	if err != nil {
		return nil, err
	}
	return s.viewWithRanges(ctx, run)
}

// Runs returns runs, newest first. It reads ranges and children only for the runs that may have progressed
// since they were stored.
func (s *Service) Runs(ctx context.Context, filter runstate.Filter) ([]*RunView, error) {
	runs, err := s.state.Runs(ctx, filter)
	if err != nil {
		return nil, err
	}
	views := make([]*RunView, len(runs))
	return views, parallel.Each(ctx, runs, func(ctx context.Context, i int, run *runstate.Run) (err error) {
		if run.Phase.HasRanges() || slices.ContainsFunc(run.Children, isOpen) {
			views[i], err = s.viewWithRanges(ctx, run)
		} else {
			views[i] = ViewOf(run)
		}
		return err
	})
}

func (s *Service) viewWithRanges(ctx context.Context, run *runstate.Run) (*RunView, error) {
	shown := *run
	ranges, err := s.refreshRanges(ctx, &shown)
	if err != nil {
		return nil, err
	}
	retrying, err := s.refreshChildren(ctx, &shown)
	view := ViewOf(&shown)
	view.Ranges, view.Retrying = ranges, cmp.Or(view.Retrying, retrying)
	return view, err
}

// refreshRanges adds to a run what its ranges under way have read, and returns them all.
func (s *Service) refreshRanges(ctx context.Context, run *runstate.Run) ([]RangeView, error) {
	ranges, err := s.state.Ranges(ctx, run.ID, run.Ranges.ID)
	views := make([]RangeView, len(ranges))
	for i, r := range ranges {
		views[i] = RangeView{Namespace: r.Namespace, Start: r.Start, End: r.End, State: runstate.Running,
			Read: r.Counts.EntitiesRead + r.Counts.KeysListed, Tasks: r.Leg}
		switch {
		case r.Done:
			views[i].State = runstate.Done
		case run.State.Ended():
			views[i].State = run.State
		case r.Index >= run.Ranges.Started:
			views[i].State = runstate.Queued
		}
		if !r.Done && !run.State.Ended() {
			run.Counts.Add(r.Counts)
		}
	}
	return views, err
}

// refreshChildren adds to a parent the progress of the children whose end it has not recorded. If one of them
// is retrying after an error, it returns a description of that.
func (s *Service) refreshChildren(ctx context.Context, parent *runstate.Run) (retrying string, err error) {
	parent.Children = slices.Clone(parent.Children) // they are shared with the caller's run
	for i, child := range parent.Children {
		if !isOpen(child) || child.Run == "" {
			continue
		}
		run, err := s.state.Run(ctx, child.Run)
		if problem.Is(err, problem.NotFound) {
			continue // it has been collected
		}
		if err == nil && run.Phase.HasRanges() {
			_, err = s.refreshRanges(ctx, run)
		}
		if err != nil {
			return "", err
		}
		parent.AddChild(run)
		subject := fmt.Sprintf("kind %.200q", child.Kind)
		if parent.Children[i].State = run.State; parent.Erases() {
			subject, parent.Erased = "table "+child.Table, parent.Erased.With(run.Erased)
		}
		if retrying == "" && run.Retrying() != "" {
			retrying = subject + ", " + run.Retrying()
		}
	}
	return retrying, nil
}
