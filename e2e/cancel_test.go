package e2e

import (
	"context"
	"fmt"
	"net/http"
	"strings"
	"testing"

	pb "cloud.google.com/go/datastore/apiv1/datastorepb"
	"cloud.google.com/go/pubsub/v2/apiv1/pubsubpb"
	"google.golang.org/protobuf/proto"

	"github.com/kindsync/kindsync/internal/bqsync/runstate"
)

func TestCancelStopsTheReadsAndLeavesTheTable(t *testing.T) {
	e := local(t, options{Settings: settings{"BATCH_SIZE": "100"}})
	e.Set(1, numbered(1))
	before := e.Sync()
	e.Fill(2, 3000, numbered)
	gate, pages := holdPage(e, 3)
	run := e.Begin(syncKind, "parallelism=1")
	gate.reached()
	waiting := e.Begin(syncEntity, "startKey="+key(e.Key(5)))
	last := e.Begin(verify)
	cancelRun := func(id string) runstate.State {
		return e.Do(http.MethodPost, "/runs/"+id+"/cancel", "").Want(http.StatusOK).Run().State
	}
	want(t, "a waiting run", cancelRun(waiting.ID), "cancelled")
	want(t, "a running one", cancelRun(run.ID), "cancelled")
	want(t, "the same again", cancelRun(run.ID), "cancelled")
	gate.open()
	want(t, "missing rows, by the run behind them", e.WantDone(e.Await(last.ID)).Missing, 2999)
	settle(e)
	want(t, "pages read", pages.Load(), 3)
	e.WantEqual(at(before))
	want(t, "staging tables left", len(e.StagingTables()), 0)

	gate = holdBigQuery(e, "jobs.run")
	run = e.Begin(syncKind)
	gate.reached()
	e.Do(http.MethodPost, "/runs/"+run.ID+"/cancel", "").WantError(http.StatusConflict, "publishing")
	e.WantEqual(at(before))
	gate.open()
	e.WantDone(e.Await(run.ID))
	e.Do(http.MethodPost, "/runs/"+run.ID+"/cancel", "").WantError(http.StatusConflict, "done")
}

func TestCancellingEveryKindCancelsItsMembers(t *testing.T) {
	e := local(t, options{})
	later := e.For(t, "Later")
	e.Set(1, numbered(1))
	later.Set(1, numbered(1))
	gate := holdBigQuery(e, "AppendRows")
	run := e.Begin(syncKind, "kind=*", "parallelism=1")
	gate.reached()
	e.Do(http.MethodPost, "/runs/"+run.ID+"/cancel", "").Want(http.StatusOK)
	gate.open()
	settle(e)
	want(t, "cancelled runs", len(listRuns(e, "state=cancelled").Runs), 2)
	want(t, "a table was made", e.Metadata() != nil || later.Metadata() != nil, false)
	want(t, "staging tables left", len(e.StagingTables()), 0)
}

func TestACancelledParentEndsAfterTheKindsThatArePublishing(t *testing.T) {
	e := withTopic(t, options{})
	e.For(t, "Later").Set(1, numbered(1))
	gate := holdBigQuery(e, "jobs.run")
	run := e.Begin(syncKind, "kind=*", "parallelism=1", "notify=runs")
	gate.reached()
	for range 2 {
		cancelled := e.Do(http.MethodPost, "/runs/"+run.ID+"/cancel", "").Want(http.StatusOK).Run()
		want(t, "state and phase", fmt.Sprint(cancelled.State, " ", cancelled.Phase), "running cleanup")
	}
	want(t, "messages while a kind is publishing", len(e.Messages(run.ID)), 0)

	gate.open()
	run = e.Await(run.ID)
	want(t, "the run, its rows and its kinds", fmt.Sprint(run.State, " ", run.Inserted, " ", run.Kinds[0].State, " ", run.Kinds[1].State), "cancelled 3 done cancelled")
	wantNotified(e, run.ID, "sandbox:d.* cancelled kinds")
	e.WantEqual(now)
}

func TestAKindThatStartsAfterItsParentWasCancelledPublishesNothing(t *testing.T) {
	e := local(t, options{})
	e.Set(1, numbered(1))
	// The child is held while it is being checked, before it has a record for the cancellation to find.
	checking, recording := holdBigQuery(e, "tables.get"), newGate(e)
	run := e.Begin(syncKind, "kind=*")
	checking.reached()
	want(t, "state", e.Do(http.MethodPost, "/runs/"+run.ID+"/cancel", "").Want(http.StatusOK).Run().State, runstate.Cancelled)

	// The worker that starts it then stalls, so it cannot cancel the child either.
	e.Backends.Datastore.Intercept(func(_ context.Context, _ string, request proto.Message) error {
		if lookup, ok := request.(*pb.LookupRequest); ok && lookup.GetReadOptions().GetNewTransaction() != nil && strings.Contains(lookup.String(), run.ID) {
			recording.pass()
		}
		return nil
	})
	checking.open()
	recording.reached()
	e.Eventually("the child has ended", func() bool {
		runs := listRuns(e, "").Runs
		return len(runs) == 2 && runs[0].State.Ended() && runs[1].State.Ended()
	})
	want(t, "cancelled runs", len(listRuns(e, "state=cancelled").Runs), 2)
	want(t, "a table was made", e.Metadata() != nil, false)
}

func TestACancelledRunIsAnnouncedOnce(t *testing.T) {
	e := withTopic(t, options{})
	publishing := newGate(e)
	e.Backends.PubSub.SetHook(func(context.Context, *pubsubpb.PublishRequest) error {
		publishing.pass()
		return nil
	})
	reading, _ := holdPage(e, 1)
	run := e.Begin(syncKind, "notify=runs")
	reading.reached()
	cancelled := make(chan struct{})
	go func() {
		defer close(cancelled)
		e.Do(http.MethodPost, "/runs/"+run.ID+"/cancel", "")
	}()
	publishing.reached()
	// A second caller sees the run's end while its message is still on its way.
	e.Do(http.MethodPost, "/runs/"+run.ID+"/cancel", "").Want(http.StatusOK)
	publishing.open()
	<-cancelled
	reading.open()
	settle(e)
	want(t, "messages", len(e.Messages(run.ID)), 1)
}
