package bqsync

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/kindsync/kindsync/internal/bqsync/runstate"
	"github.com/kindsync/kindsync/internal/problem"
)

// A run over all kinds starts an ordinary run, its member, for each.

// membersAtOnce share the run's parallelism: enough to hide small kinds' waits, few enough to leave a large kind workers.
const membersAtOnce = 4

func (s *Service) planMembers(ctx context.Context, run *runstate.Run) error {
	if _, _, err := s.backends.State.Start(ctx, run); err != nil {
		return err
	}
	kinds, leftOut, err := s.memberKinds(ctx, run.Request)
	if err != nil {
		return err
	}
	if run.LeftOut = leftOut; len(kinds) == 0 {
		run.Warn("No kind was found. Check namespace, database and excludeKinds.")
	}
	if run.Request.DefaultScope {
		namespaces, err := s.reader(run.Source).Namespaces(ctx)
		if err != nil {
			return err
		}
		if others := slices.DeleteFunc(namespaces, run.Request.Namespaces.Has); len(others) > 0 {
			run.Warn(fmt.Sprintf("The run is for the default namespace, and the database has %d others.", len(others)) + namespaceAdvice)
		}
	}
	for _, kind := range kinds {
		run.Members = append(run.Members, runstate.Member{Kind: kind, State: runstate.Queued})
	}
	run.Work.Parallelism = cmp.Or(run.Request.Parallelism, s.config.Parallelism)
	run.Enter(runstate.Kinds)
	return s.backends.State.Commit(ctx, run)
}

// activeMembers returns the indexes of the members that should be running: the
// first few that have not ended. Every worker agrees on them, so none starts more.
func activeMembers(run *runstate.Run) (indexes []int) {
	for i, member := range run.Members {
		if !member.State.Ended() && len(indexes) < lanes(run) {
			indexes = append(indexes, i)
		}
	}
	return indexes
}

func lanes(run *runstate.Run) int {
	if run.Request.MaxReads != nil || run.Request.MaxDeletes != nil {
		return 1 // each member gets what the last left of the caps
	}
	return max(1, min(membersAtOnce, run.Work.Parallelism, len(run.Members)))
}

// tendMembers starts members and notes those that have ended.
func (s *Service) tendMembers(ctx context.Context, run *runstate.Run) (waits bool, err error) {
	active := activeMembers(run)
	members := make([]*runstate.Run, len(active))
	err = eachAtOnce(ctx, active, func(ctx context.Context, i, index int) (err error) {
		members[i], err = s.member(ctx, run, run.Members[index].Kind)
		return err
	})
	if err != nil {
		return false, err
	}
	latest, err := s.backends.State.Modify(ctx, run.ID, func(stored *runstate.Run) error {
		if stored.Step != run.Step {
			return runstate.ErrOvertaken
		}
		for i, member := range members {
			noteMember(stored, &stored.Members[active[i]], member)
		}
		if len(activeMembers(stored)) == 0 {
			stored.Step++
			concludeMembers(stored)
		}
		return nil
	})
	if errors.Is(err, runstate.ErrOvertaken) {
		// The run was cancelled meanwhile, and may not have known of the members just started.
		return false, cmp.Or(s.cancelMembers(ctx, run), err)
	}
	if err != nil {
		return false, err
	}
	*run = *latest
	return run.Phase == runstate.Kinds && slices.Equal(active, activeMembers(run)), nil
}

// member returns the run of one kind, starting it if need be. One that is refused comes back failed, with no ID.
func (s *Service) member(ctx context.Context, parent *runstate.Run, kind string) (*runstate.Run, error) {
	id := runstate.MemberID(parent.ID, kind)
	run, err := s.backends.State.Run(ctx, id)
	if problem.From(err) == nil {
		return run, err
	}
	request := memberRequest(parent.Request, kind)
	request.Parent, request.Parallelism = parent.ID, parent.Work.Parallelism/lanes(parent)
	if request.MaxReads != nil {
		request.MaxReads = new(max(0, *request.MaxReads-parent.Counts.BilledReads))
	}
	if request.MaxDeletes != nil {
		request.MaxDeletes = new(max(0, *request.MaxDeletes-parent.Changes.Deleted))
	}
	run, err = s.submit(ctx, request, id)
	if p := problem.From(err); p != nil {
		return &runstate.Run{State: runstate.Failed, Error: p}, nil
	}
	return run, err
}

func noteMember(parent *runstate.Run, member *runstate.Member, run *runstate.Run) {
	if member.State.Ended() {
		return
	}
	member.Run, member.State = run.ID, run.State
	if !run.State.Ended() {
		return
	}
	if run.Error != nil {
		member.Error = problem.New(problem.Permanent, fmt.Sprintf("%.300s", run.Error.Message), run.Error.Remedy)
	}
	c := run.Counts
	parent.Counts.Add(runstate.Counts{EntitiesRead: c.EntitiesRead, BilledReads: c.BilledReads, StagedBytes: c.StagedBytes, BigQueryBytes: c.BigQueryBytes})
	parent.Changes.Inserted += run.Changes.Inserted
	parent.Changes.Updated += run.Changes.Updated
	parent.Changes.Deleted += run.Changes.Deleted
	if len(warningsOf(run)) > 0 {
		parent.Warn("Some kinds' runs have warnings; each is listed under kinds.")
		member.Warnings = len(warningsOf(run))
	}
	if found := run.Verification; found != nil {
		parent.Verification = cmp.Or(parent.Verification, &runstate.Findings{Samples: []runstate.Finding{}, NotChecked: found.NotChecked})
		parent.Verification.AddCounts(found)
	}
}

func concludeMembers(run *runstate.Run) {
	failed := slices.DeleteFunc(slices.Clone(run.Members), func(m runstate.Member) bool { return m.State == runstate.Done })
	if len(failed) == 0 {
		conclude(run, runstate.Done, nil)
		return
	}
	conclude(run, runstate.Failed, problem.New(problem.Permanent,
		fmt.Sprintf("%d of %d kinds were not synced, the first being %q", len(failed), len(run.Members), failed[0].Kind),
		"The others were. Each kind's error and remedy is listed under kinds."))
}

func (s *Service) cancelMembers(ctx context.Context, run *runstate.Run) error {
	return eachAtOnce(ctx, activeMembers(run), func(ctx context.Context, _, index int) error {
		_, err := s.Cancel(ctx, runstate.MemberID(run.ID, run.Members[index].Kind))
		if problem.From(err) != nil {
			return nil // it never started, has ended, or is publishing
		}
		return err
	})
}
