//go:build upgrade

package upgrade

import (
	"net/http"
	"testing"

	"cloud.google.com/go/cloudtasks/apiv2/cloudtaskspb"
	pb "cloud.google.com/go/datastore/apiv1/datastorepb"

	"github.com/kindsync/kindsync/internal/bqsync/plan"
	"github.com/kindsync/kindsync/internal/bqsync/runstate"
	"github.com/kindsync/kindsync/internal/bqsync/table"
)

// withChanges returns a released server with a live table, and the keys of an insert, an update and a delete that it has not heard of.
func withChanges(t *testing.T) (*service, []*pb.Key) {
	t.Helper()
	s := released(t)
	s.Fill(1, 3, revised(1))
	s.Sync(live)
	s.settle()
	s.Set(4, revised(1)(4))
	s.Set(1, revised(2)(1))
	s.Delete(s.Key(2))
	return s, []*pb.Key{s.Key(4), s.Key(1), s.Key(2)}
}

func (s *service) wantNoEventsLeft() {
	s.TB.Helper()
	tables, err := runstate.New(s.Clients.State).TablesWithChangedKeys(s.TB.Context())
	s.Must(err)
	want(s.TB, "tables with stored events", len(tables), 0)
}

func TestAQueuedFlushAppliesPendingEvents(t *testing.T) {
	s, keys := withChanges(t)
	resume := s.pauseQueue()
	s.announce(keys...)
	s.upgrade()
	resume()
	s.settle()
	s.WantEqual(now)
	s.wantNoEventsLeft()
	want(t, "the mode of the last run", s.runs("limit=1")[0].Mode, plan.Live)
}

func TestTheSweepFindsPendingEventsWhoseTaskWasLost(t *testing.T) {
	s, keys := withChanges(t)
	resume := s.pauseQueue()
	s.announce(keys...)
	_, err := s.Clients.Tasks.PurgeQueue(t.Context(), &cloudtaskspb.PurgeQueueRequest{Name: defaultQueue})
	s.Must(err)
	s.upgrade()
	resume()
	// The lost task's name stays taken until its interval is over.
	s.Eventually("the sweep has a flush made", func() bool {
		s.Do(http.MethodPost, "/sweep", "").Want(http.StatusOK)
		return len(s.runs("")) > 1
	})
	s.settle()
	s.WantEqual(now)
	s.wantNoEventsLeft()
}

func TestAFlushInFlightLosesNoEvent(t *testing.T) {
	for _, phase := range []runstate.Phase{runstate.Plan, runstate.List, runstate.Compare, runstate.Copy, runstate.Extend, runstate.Publish} {
		t.Run(string(phase), func(t *testing.T) {
			s, keys := withChanges(t)
			resume := s.pauseQueue()
			s.announce(keys...)
			s.holdAt(inPhase(phase), resume)
			s.upgrade()
			s.settle()
			for _, run := range s.runs("") {
				s.WantDone(run)
			}
			s.wantNoEventsLeft()
			s.wantState(table.OK)
			s.WantEqual(now)
		})
	}
}

func TestAFlushInFlightThatFailsShowsOnStatus(t *testing.T) {
	s, keys := withChanges(t)
	resume := s.pauseQueue()
	// One event makes one flush, so no later one can stand in for it.
	s.announce(keys[0])
	s.holdAt(inPhase(runstate.Copy), resume)
	defer s.refuseRows()()
	s.upgrade()
	s.settle()
	want(t, "failed runs", len(s.runs("state=failed")), 1)
	s.wantState(table.Failed)
}

func TestPendingEventsObeyAWordThatReachesFurther(t *testing.T) {
	s := released(t)
	s.Set(1, props{"n": 1, "Secret": "x"})
	s.Sync(live, "exclude=secret")
	resume := s.pauseQueue()
	s.Set(2, props{"n": 2, "Secret": "y"})
	s.announce(s.Key(2))
	s.upgrade()
	resume()
	s.settle()
	s.WantQuery("SELECT n, Secret FROM $T ORDER BY n", "[[1 <nil>] [2 <nil>]]")
	s.wantState(table.OK)
}

func TestPendingEventsOfANamespaceWhoseRunFailedAreDropped(t *testing.T) {
	s := withTenants(t)
	s.Sync("namespace=a", live)
	s.fail(syncKind, "namespace=*")
	resume := s.pauseQueue()
	s.announce(s.setIn(props{"n": 2}, "a", "b")...)
	s.upgrade()
	resume()
	s.settle()
	s.WantEqual(nowIn("a"))
	s.wantNoEventsLeft()
}
