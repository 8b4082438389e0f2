//go:build upgrade

package upgrade

import (
	"context"
	"net/http"
	"strings"
	"testing"

	"google.golang.org/api/googleapi"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/kindsync/kindsync/internal/bqsync"
	"github.com/kindsync/kindsync/internal/bqsync/plan"
	"github.com/kindsync/kindsync/internal/bqsync/runstate"
	"github.com/kindsync/kindsync/internal/bqsync/table"
	"github.com/kindsync/kindsync/internal/sandbox/bigquery"
)

// wantFailure checks that /status blames the run, on either server.
func (s *service) wantFailure(run *bqsync.RunView) {
	s.TB.Helper()
	got := s.status()
	if got.State != table.Failed || got.Run != run.ID || got.Error.Message != run.Error.Message || !strings.HasPrefix(got.Error.Remedy, run.Error.Remedy) {
		s.TB.Errorf("the status is %+v, want the failure of run %s: %v", got, run.ID, run.Error)
	}
}

// refuseRows makes every append fail for good, until the function that it returns is called.
func (s *service) refuseRows() (allow func()) {
	s.Backends.BigQuery.Intercept(func(_ context.Context, call bigquery.Call) error {
		if call.Method == "AppendRows" {
			return status.Error(codes.PermissionDenied, "no longer")
		}
		return nil
	})
	return func() { s.Backends.BigQuery.Intercept(nil) }
}

// failFlush has an event flushed while BigQuery refuses rows. The event stays stored.
func (s *service) failFlush() *bqsync.RunView {
	s.TB.Helper()
	s.settle()
	defer s.refuseRows()()
	s.announce(s.Key(1))
	s.settle()
	run := s.runs("limit=1")[0]
	if run.Mode != plan.Live || run.State != runstate.Failed {
		s.TB.Fatalf("the last run is %s and %s, and the test needs a flush that failed", run.Mode, run.State)
	}
	return run
}

func TestAFailureStaysUntilItsNamespaceIsSynced(t *testing.T) {
	s := withTenants(t)
	s.Sync("namespace=a")
	s.Sync("namespace=b")
	failed := s.fail(syncKind, "namespace=b")
	s.upgrade()
	s.Do(http.MethodGet, "/status", "").Want(http.StatusServiceUnavailable)
	s.wantFailure(failed)
	s.Sync("namespace=a")
	s.SyncKeys("namespace=b", "startKey="+s.path(1), "endKey="+s.path(1))
	s.wantFailure(failed)
	s.Sync("namespace=b")
	s.wantState(table.OK)
}

func TestAFailedFirstRunStaysOnStatusWithItsSettings(t *testing.T) {
	s := released(t)
	s.Set(1, props{"n": 1, "secret": "x"})
	failed := s.fail(syncKind, "exclude=secret")
	s.upgrade()
	s.wantFailure(failed)
	s.Sync()
	s.wantFilled("n")
	s.wantState(table.OK)
}

func TestAFailedFlushStaysOnStatusUntilOneSucceeds(t *testing.T) {
	s := released(t)
	s.Set(1, props{"n": 1})
	s.Sync(live)
	s.Set(1, props{"n": 2})
	failed := s.failFlush()
	s.wantFailure(failed)
	s.upgrade()
	s.wantFailure(failed)
	s.Do(http.MethodPost, "/sweep", "").Want(http.StatusOK)
	s.settle()
	s.WantEqual(now)
	s.wantState(table.OK)
}

func TestAFlushDoesNotMakeUpForASyncThatFailedBeforeAFlushDid(t *testing.T) {
	s := released(t)
	s.Fill(1, 2, revised(1))
	s.Sync(live)
	s.Fill(1, 2, revised(2))
	s.fail(syncKind)
	s.failFlush()
	s.upgrade()
	s.announce(s.Key(1))
	s.settle()
	s.WantQuery("SELECT rev FROM $T ORDER BY n", "[[2] [1]]")
	s.wantState(table.Failed)
}

func TestARewriteThatWasOwedIsDone(t *testing.T) {
	for name, owe := range map[string]func(*service){
		"its run failed":       func(s *service) { s.fail(syncKind, "exclude=^sec.*") },
		"no run has tried":     func(s *service) { s.Post(newTable, "exclude=^sec.*").Want(http.StatusOK) },
		"a verification's own": func(s *service) { s.Verify("exclude=^sec.*") },
	} {
		t.Run(name, func(t *testing.T) {
			s := released(t)
			s.setIn(props{"rev": 1, "secret": "x"}, "", "a")
			s.Sync(incremental...)
			s.Sync("namespace=a")
			owe(s)
			s.upgrade()
			s.Do(http.MethodGet, "/status", "").Want(http.StatusServiceUnavailable)
			run := s.SyncKeys("startKey="+s.path(1), "endKey="+s.path(1))
			wantRead(t, run, plan.Full, 2)
			wantWarning(t, run, "rewrites every synced namespace")
			s.wantFilled("rev")
			s.wantState(table.OK)
			wantRead(t, s.Sync(), plan.Incremental, 0)
		})
	}
}

func TestARewriteIsOwedEvenIfItsCauseNoLongerShows(t *testing.T) {
	s := released(t)
	s.Fill(1, 2, revised(1))
	s.Sync(incremental...)
	s.Query("ALTER TABLE $T DROP COLUMN n")
	// A run adds the column back, empty, just before it merges.
	s.Backends.BigQuery.Intercept(func(_ context.Context, call bigquery.Call) error {
		if call.Method == "jobs.run" && strings.HasPrefix(call.SQL, "MERGE") {
			return &googleapi.Error{Code: http.StatusForbidden, Message: "no longer", Errors: []googleapi.ErrorItem{{Reason: "accessDenied"}}}
		}
		return nil
	})
	want(t, "the state of the rewrite", s.Await(s.Begin(syncKind).ID).State, runstate.Failed)
	s.Backends.BigQuery.Intercept(nil)
	s.wantTypes("n INTEGER, rev INTEGER")
	s.upgrade()
	wantWarning(t, s.Sync(), "a column was dropped")
	s.WantEqual(now)
}

func TestAResetThatWasOwedIsCarriedOut(t *testing.T) {
	s := released(t)
	s.Set(1, props{"rev": 1, "secret": "x"})
	s.Sync(incrementalWith("exclude=^sec.*")...)
	s.fail(syncKind, "reset=exclude")
	s.upgrade()
	s.Sync()
	s.WantEqual(now)
}
