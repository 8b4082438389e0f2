//go:build upgrade

package upgrade

import (
	"context"
	"net/http"
	"sync/atomic"
	"syscall"
	"testing"

	pb "cloud.google.com/go/datastore/apiv1/datastorepb"
	"google.golang.org/protobuf/proto"

	"github.com/kindsync/kindsync/internal/bqsync"
	"github.com/kindsync/kindsync/internal/bqsync/plan"
	"github.com/kindsync/kindsync/internal/bqsync/runstate"
	"github.com/kindsync/kindsync/internal/bqsync/table"
)

// entities is enough for several legs of a copy.
const entities = 5 * batchSize

// midCopy comes after the head that the plan copies, and two legs.
var midCopy = afterLeg("entities", 2)

// reads returns a function that says how many reads of the kind Datastore has billed from now on.
func (s *service) reads() func() int64 {
	billed := func() int64 { return s.Backends.Datastore.Stats().BilledReadsByKind[s.Kind] }
	before := billed()
	return func() int64 { return billed() - before }
}

// finish upgrades, and returns a run in flight once it has succeeded without starting again.
// The new server may bill that many reads of whole entities, and a few for listings.
func (s *service) finish(id string, entitiesLeft int64) *bqsync.RunView {
	s.TB.Helper()
	const listings = 20
	before, reads := s.GetRun(id), s.reads()
	s.upgrade()
	run := s.WantDone(s.Await(id))
	s.settle()
	if got := reads(); got > entitiesLeft+listings || warns(run, "started again") {
		s.TB.Errorf("the new server made %d reads for the %d entities that were left; the run's warnings are %q", got, entitiesLeft, run.Warnings)
	}
	if before.ReadTime != nil && !before.ReadTime.Equal(*run.ReadTime) {
		s.TB.Errorf("the read time was %v and is %v", before.ReadTime, run.ReadTime)
	}
	want(s.TB, "staging tables left", len(s.StagingTables()), 0)
	return run
}

// finishCopy is finish for a run that is held at midCopy, and reads that many entities in all.
func (s *service) finishCopy(id string, total int64) *bqsync.RunView {
	s.TB.Helper()
	read := s.GetRun(id).EntitiesRead
	if read < 2*batchSize {
		s.TB.Fatalf("the released server has read only %d entities", read)
	}
	return s.finish(id, total-read)
}

func wantChanges(t testing.TB, run *bqsync.RunView, inserted, updated, deleted int64) {
	t.Helper()
	want(t, "inserted, updated, deleted", [3]int64{run.Inserted, run.Updated, run.Deleted}, [3]int64{inserted, updated, deleted})
}

// outdated returns a released server whose table has since missed an insert, a delete, and an update of every other entity.
func outdated(t *testing.T, size int, parameters ...string) *service {
	t.Helper()
	s := released(t)
	s.Fill(1, size, revised(1))
	s.Sync(parameters...)
	s.Fill(2, size+1, revised(2))
	s.Delete(s.Key(1))
	return s
}

func TestAFullRunGoesOn(t *testing.T) {
	for name, c := range map[string]struct {
		at   point
		left int64
	}{
		"plan":              {inPhase(runstate.Plan), entities},
		"copy at its start": {inPhase(runstate.Copy), entities - batchSize},
		"copy":              {midCopy, entities - 3*batchSize},
		"extend":            {inPhase(runstate.Extend), 0},
		"publish":           {inPhase(runstate.Publish), 0},
	} {
		t.Run("first/"+name, func(t *testing.T) {
			s := released(t)
			s.Fill(1, entities, revised(1))
			run := s.finish(s.beginUntil(c.at, syncKind, incremental...), c.left)
			wantRead(t, run, plan.Full, entities)
			s.WantEqual(now)
			s.wantState(table.OK)
			wantRead(t, s.Sync(), plan.Incremental, 0)
		})
		t.Run("later/"+name, func(t *testing.T) {
			s := outdated(t, entities)
			wantChanges(t, s.finish(s.beginUntil(c.at, syncKind), c.left), 1, entities-1, 1)
			s.WantEqual(now)
			s.wantState(table.OK)
		})
	}
}

func TestAnIncrementalRunGoesOn(t *testing.T) {
	// A page of a listing has 300 keys, whatever the batch size.
	const size = 700
	for name, c := range map[string]struct {
		at   point
		left int64
	}{
		"list at its start": {inPhase(runstate.List), size + 1},
		"list of stamps":    {afterLeg("stamps", 1), size + 1},
		"list of keys":      {afterLeg("keys", 1), size + 1},
		"compare":           {inPhase(runstate.Compare), size + 1},
		"copy":              {afterLeg("listed", 4), size + 1 - 4*batchSize},
		"extend":            {inPhase(runstate.Extend), 0},
	} {
		t.Run(name, func(t *testing.T) {
			s := outdated(t, size, incremental...)
			run := s.finish(s.beginUntil(c.at, syncKind), c.left)
			wantChanges(t, run, 1, size-1, 1)
			want(t, "keys listed, and entities without a stamp", [2]int64{run.KeysListed, run.Unstamped}, [2]int64{2 * size, 0})
			s.WantEqual(now)
			s.wantState(table.OK)
			wantRead(t, s.Sync(), plan.Incremental, 0)
		})
	}
}

func TestARunThatWasSplitGoesOn(t *testing.T) {
	const size = 12_000 // enough for the keys and the stamps to be cut
	s := released(t)
	stamped := func(id int) props { return props{"rev": id} }
	s.Fill(1, size, stamped)
	s.Sync(incrementalWith("parallelism=4")...)
	s.Set(size/2, stamped(-1))
	s.Delete(s.Key(size - 1))
	id := s.beginUntil(afterLeg("stamps", 2), syncKind, "parallelism=2")
	want(t, "the stamps were cut", len(s.GetRun(id).Ranges) >= 4, true)
	s.upgrade()
	run := s.WantDone(s.Await(id))
	wantChanges(t, run, 0, 1, 1)
	want(t, "keys listed", run.KeysListed, 2*(size-1))
}

func TestARunOverSeveralNamespacesGoesOn(t *testing.T) {
	s := released(t)
	s.Fill(1, entities, revised(1))
	s.setIn(revised(1)(1), "a", "b", "c")
	s.finishCopy(s.beginUntil(midCopy, syncKind, "namespace=*"), entities+3)
	s.WantEqual(nowIn("", "a", "b", "c"))
	s.wantSetting("namespace", "*")
	s.wantState(table.OK)
}

func TestARunOverAKeyRangeGoesOn(t *testing.T) {
	s := outdated(t, entities)
	s.Delete(s.Key(400), s.Key(480))
	run := s.finishCopy(s.beginUntil(midCopy, syncEntity, "startKey="+s.path(10), "endKey="+s.path(450)), 439)
	wantChanges(t, run, 0, 439, 1)
	s.WantQuery("SELECT rev, COUNT(*), MIN(n), MAX(n) FROM $T GROUP BY rev ORDER BY rev", "[[1 60 1 500] [2 439 10 449]]")
}

func TestARunThatNeedsNewColumnsGoesOn(t *testing.T) {
	for name, at := range map[string]point{
		"copy":        midCopy,
		"extend":      inPhase(runstate.Extend),
		"second copy": func(r record) bool { return r.Feed == "listed" && r.Done },
		"publish":     inPhase(runstate.Publish),
	} {
		t.Run(name, func(t *testing.T) {
			s := outdated(t, entities)
			// It comes after the head, and a wider type means that the table is swapped.
			s.Set(batchSize+50, props{"n": 0.5, "fresh": true})
			s.finish(s.beginUntil(at, syncKind), entities-3*batchSize)
			s.wantTypes("fresh BOOLEAN, n FLOAT, rev INTEGER")
			s.WantEqual(now)
			want(t, "warnings of the next run", len(s.Sync().Warnings), 0)
		})
	}
}

func TestARebuildGoesOn(t *testing.T) {
	s := released(t)
	s.Set(1, props{"n": "text"})
	s.Sync()
	s.Fill(1, entities, revised(1))
	s.finishCopy(s.beginUntil(midCopy, syncKind, "rebuild=true"), entities)
	s.wantTypes("n INTEGER, rev INTEGER")
	s.WantEqual(now)
	s.wantState(table.OK)
}

func TestAVerificationGoesOn(t *testing.T) {
	for name, repair := range map[string]bool{"alone": false, "with repair": true} {
		t.Run(name, func(t *testing.T) {
			s := outdated(t, entities)
			left, parameters := int64(entities-2*batchSize), []string{"deep=true"}
			if repair {
				left, parameters = left+entities+1, append(parameters, "repair=true")
			}
			// It also looks up to 300 keys of each sort, to find the cause.
			run := s.finish(s.beginUntil(afterLeg("entities", 2), verify, parameters...), left+302)
			want(t, "missing, stale, extra", [3]int64{run.Missing, run.Stale, run.Extra}, [3]int64{1, entities - 1, 1})
			want(t, "the table is equal", s.Difference(now) == nil, repair)
		})
	}
}

func TestARunInCleanupEndsAsItWouldHave(t *testing.T) {
	s := released(t)
	s.Fill(1, 3, revised(1))
	s.Sync(incremental...)
	run := s.finish(s.beginUntil(inPhase(runstate.Cleanup), syncKind), 0)
	want(t, "syncedAt is the run's read time", s.listed().SyncedAt.Equal(*run.ReadTime), true)
	wantRead(t, s.Sync(), plan.Incremental, 0)
}

func TestARunKeepsItsCaps(t *testing.T) {
	s := outdated(t, entities)
	id := s.beginUntil(midCopy, syncKind, "maxDeletes=0")
	s.upgrade()
	run := s.Await(id)
	want(t, "state", run.State, runstate.Failed)
	s.wantFailure(run)
	s.WantQuery("SELECT DISTINCT rev FROM $T", "[[1]]")
}

func TestARunInFlightCanBeCancelled(t *testing.T) {
	s := outdated(t, entities)
	id := s.beginUntil(midCopy, syncKind)
	resume := s.pauseQueue()
	s.upgrade()
	s.wantPage("/admin/runs/"+id, "Copying entities")
	want(t, "state", s.Do(http.MethodPost, "/runs/"+id+"/cancel", "").Want(http.StatusOK).Run().State, runstate.Cancelled)
	resume()
	s.settle()
	want(t, "staging tables left", len(s.StagingTables()), 0)
	s.WantQuery("SELECT DISTINCT rev FROM $T", "[[1]]")
}

func TestARunThatWasStoppedGentlyGoesOn(t *testing.T) {
	s := released(t)
	s.Fill(1, entities, revised(1))
	var pages atomic.Int64
	old := s.process
	s.Backends.Datastore.Intercept(func(_ context.Context, _ string, request proto.Message) error {
		query, _ := request.(*pb.RunQueryRequest)
		if kinds := query.GetQuery().GetKind(); len(kinds) == 1 && kinds[0].GetName() == s.Kind && len(query.GetQuery().GetProjection()) == 0 && pages.Add(1) == 3 {
			old.Signal(syscall.SIGTERM)
		}
		return nil
	})
	id := s.Begin(syncKind).ID
	want(t, "the released server's exit code", old.Wait(), 0)
	s.upgrade()
	wantRead(t, s.WantDone(s.Await(id)), plan.Full, entities)
	want(t, "no page was read twice", pages.Load() <= entities/batchSize+1, true)
	s.WantEqual(now)
}
