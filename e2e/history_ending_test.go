package e2e

import (
	"testing"

	"github.com/kindsync/kindsync/internal/bqsync/runstate"
)

// withOnePastVersion returns a table with a live view, whose history has one closed version.
func withOnePastVersion(t *testing.T, settings ...string) *env {
	e := local(t, options{})
	e.Fill(1, 2, numbered)
	e.Sync(append(settings, "history=forever", "lag=1s", rarely)...)
	write(e, func() { e.Set(1, numbered(10)) })
	return e
}

func TestVersionsClosedWhileARunEndsHistoryCountAgainstDiscardKept(t *testing.T) {
	for discardKept, state := range map[string]runstate.State{"1": runstate.Failed, "2": runstate.Done} {
		t.Run(discardKept, func(t *testing.T) {
			e := withOnePastVersion(t)
			run, g := held(e, "reset=history", "discardKept="+discardKept)
			write(e, func() { e.Set(2, numbered(20)) })
			g.open()
			run = e.Await(run.ID)
			want(t, "the run's state", run.State, state)
			want(t, "the history view is there", e.HasView("_history"), state == runstate.Failed)
			if state == runstate.Failed {
				wantFailed(t, run, "2 of the past versions")
				wantVersions(e, "[[1 1 false] [1 10 true] [2 2 false] [2 20 true]]")
			}
			write(e, func() { e.Set(2, numbered(30)) })
			wantLive(e)
		})
	}
}

func TestARunWithNothingToMergeAlsoCountsVersionsAgainBeforeItEndsHistory(t *testing.T) {
	e := withOnePastVersion(t)
	e.Sync("mode=incremental", "updatedField=n")
	run, g := held(e, "mode=incremental", "reset=history", "discardKept=1")
	write(e, func() { e.Set(2, numbered(20)) })
	g.open()
	wantFailed(t, e.Await(run.ID), "2 of the past versions")
	wantVersions(e, "[[1 1 false] [1 10 true] [2 2 false] [2 20 true]]")
}

func TestHistoryGainsNoVersionAfterTheLastCountOfARunThatEndsIt(t *testing.T) {
	e := withOnePastVersion(t)
	g := holdBigQueryWhen(e, func(call bigQueryCall) bool { return isTableMerge(e, call) })
	run := e.Begin(syncKind, "reset=history", "discardKept=1")
	g.reached()
	write(e, func() { e.Set(2, numbered(20)) })
	wantVersions(e, "[[1 1 false] [1 10 true] [2 2 true]]")
	g.open()
	e.WantDone(e.Await(run.ID))
	e.Eventually("the live view has the change", func() bool { return e.LiveDifference(now) == nil })
}

func TestKeptRowsAndPastVersionsShareOneDiscardKeptAtTheEndOfARun(t *testing.T) {
	e := withOnePastVersion(t, "deletes=keep")
	e.Sync()
	e.Delete(e.Key(2)) // only the run finds that it has this row to remove
	wantFailed(t, e.Try(syncKind, "rebuild=true", "reset=history", "discardKept=1"), "1 of the rows that deletes=keep holds, and remove 1 of the past versions")
	wantVersions(e, "[[1 1 false] [1 10 true] [2 2 true]]")
}
