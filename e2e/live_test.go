package e2e

import (
	"context"
	"net/http"
	"slices"
	"sync"
	"testing"
	"time"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/proto"

	"github.com/kindsync/kindsync/internal/bqsync"
	"github.com/kindsync/kindsync/internal/bqsync/live"
	"github.com/kindsync/kindsync/internal/bqsync/plan"
	"github.com/kindsync/kindsync/internal/bqsync/runstate"
	"github.com/kindsync/kindsync/internal/bqsync/table"
	"github.com/kindsync/kindsync/internal/sandbox/eventarc"
	"github.com/kindsync/kindsync/internal/sandbox/sandboxtest"
)

const eventsPath = "/events/datastore"

// changesOf returns the events that write would raise, for the test to deliver as it likes.
func changesOf(e *env, write func()) (changes []eventarc.Change) {
	var mu sync.Mutex
	stop := e.Backends.Datastore.OnChange(func(c eventarc.Change) {
		mu.Lock()
		defer mu.Unlock()
		if path := c.Key().GetPath(); !runstate.IsStateKind(path[len(path)-1].GetKind()) {
			changes = append(changes, c)
		}
	})
	defer stop()
	write()
	return changes
}

func send(e *env, change eventarc.Change) sandboxtest.Reply {
	e.TB.Helper()
	request, err := eventarc.NewRequest(e.URL+eventsPath, change)
	e.Must(err)
	return e.Send(request)
}

func deliver(e *env, changes ...eventarc.Change) {
	e.TB.Helper()
	for _, change := range changes {
		send(e, change).Want(http.StatusNoContent)
	}
}

// settle waits until no task is left, flushes that are not yet due included.
func settle(e *env) {
	e.TB.Helper()
	e.Eventually("the queue is empty", func() bool { return e.Backends.Tasks.Pending() == 0 })
}

func TestEventsInAnyOrderEndInAnEqualTable(t *testing.T) {
	e := local(t, options{})
	e.Fill(1, 3, numbered)
	e.Sync("freshness=100ms")
	write := changesOf(e, func() { e.Set(1, numbered(10)) })[0]
	remove := changesOf(e, func() { e.Delete(e.Key(1)) })[0]

	deliver(e, remove, write)
	settle(e)
	e.WantEqual(now)
	deliver(e, changesOf(e, func() { e.Set(1, props{"n": 1.5, "fresh": true}) })...)
	settle(e)
	deliver(e, remove, write, remove) // again, much later
	settle(e)
	e.WantEqual(now)

	// A flush that was queued behind another may find no changed keys left, and reads nothing.
	runs := listRuns(e, "").Runs
	last := runs[slices.IndexFunc(runs, func(run *bqsync.RunView) bool { return run.EntitiesRead > 0 })]
	want(t, "mode and entitiesRead of the last flush", [2]any{last.Mode, last.EntitiesRead}, [2]any{plan.Live, int64(1)})
	wantChanges(t, last, 0, 0, 0)
	marked, err := stateOf(e).TablesWithChangedKeys(t.Context())
	e.Must(err)
	want(t, "tables still marked", len(marked), 0)
}

func TestAKeyMarkedAgainDuringAFlushStaysMarked(t *testing.T) {
	e := local(t, options{})
	e.Set(1, numbered(1))
	e.Sync("freshness=100ms")
	gate := holdBigQueryWhen(e, func(call bigQueryCall) bool { return call.Method == "jobs.run" && call.SQL[:5] == "MERGE" })
	deliver(e, changesOf(e, func() { e.Set(1, numbered(2)) })...)
	gate.reached()
	deliver(e, changesOf(e, func() { e.Set(1, numbered(3)) })...)
	gate.open()
	settle(e)
	e.WantQuery("SELECT n FROM $T", "[[3]]")
}

func TestEventsDuringAFirstRunAreKept(t *testing.T) {
	e := local(t, options{})
	e.Set(1, numbered(1))
	gate := holdBigQuery(e, "AppendRows")
	e.Begin(syncKind, "freshness=100ms")
	gate.reached()
	deliver(e, changesOf(e, func() { e.Set(2, numbered(2)) })...)
	gate.open()
	settle(e)
	e.WantEqual(now)
}

func TestOneFlushIsDueForManyEvents(t *testing.T) {
	e := local(t, options{Instances: 2})
	e.Set(1, numbered(1))
	e.Sync("freshness=168h")
	settle(e)
	for i, change := range changesOf(e, func() { e.Fill(2, 21, numbered) }) {
		e.URL = e.URLs[i%2]
		deliver(e, change)
	}
	want(t, "tasks waiting", e.Backends.Tasks.Pending(), 1)
	want(t, "runs", len(listRuns(e, "").Runs), 1)
}

func TestAnEventIsAcknowledgedOnlyOnceItWillBeFlushed(t *testing.T) {
	e := local(t, options{})
	e.Set(1, numbered(1))
	e.Sync("freshness=100ms")
	change := changesOf(e, func() { e.Set(1, numbered(2)) })[0]
	e.Backends.Tasks.Intercept(func(context.Context, string, proto.Message) error { return status.Error(codes.Unknown, "down") })
	send(e, change).WantError(http.StatusServiceUnavailable)

	// The key was stored all the same, and the sweep finds it.
	e.Backends.Tasks.Intercept(nil)
	e.Do(http.MethodPost, "/sweep", "").Want(http.StatusOK)
	settle(e)
	e.WantEqual(now)
}

func TestEventsThatConcernNoTableAreIgnored(t *testing.T) {
	e := local(t, options{})
	// This trigger sends the service's own writes too; answering one with a write would never end.
	trigger := eventarc.Start(e.Backends.Datastore, e.URL+eventsPath, eventarc.Options{})
	defer trigger.Close()
	e.Set(1, numbered(1))
	e.Must(trigger.WaitIdle(t.Context()))
	e.Sync("freshness=100ms")
	e.For(t, "Other").Set(1, numbered(1))
	putIn(e, "unsynced", 1, numbered(1))
	e.Must(trigger.WaitIdle(t.Context()))
	settle(e)
	want(t, "runs", len(listRuns(e, "").Runs), 1)
	want(t, "events lost", trigger.Stats().Lost, 0)

	const written = "google.cloud.datastore.entity.v1.written"
	e.Do(http.MethodPost, eventsPath, "").WantError(400, "ce-type")
	e.Do(http.MethodPost, eventsPath, "{}", "ce-type", written, "Content-Type", "application/json").WantError(415)
	e.Do(http.MethodPost, eventsPath, "\xff", "ce-type", written, "Content-Type", "application/protobuf").WantError(400, "EntityEventData")
	e.Do(http.MethodPost, eventsPath, "", "ce-type", written, "Content-Type", "application/protobuf").WantError(400, "no entity")
}

func TestVerifyFindsWhatEventsMissed(t *testing.T) {
	e := local(t, options{})
	e.Set(1, numbered(1))
	e.Sync("freshness=200ms")
	changes := changesOf(e, func() { e.Fill(2, 101, numbered) })
	e.Set(1, numbered(-1)) // as an import does, with no event
	deliver(e, changes[1:]...)
	settle(e)

	run := e.Verify("repair=true")
	want(t, "finding", run.Samples[0], runstate.Finding{Key: key(changes[0].Key()), Difference: "missing", Cause: "damaged"})
	wantChanges(t, run, 1, 0, 0)
	run = e.Verify("deep=true", "repair=true")
	want(t, "deep finding", run.Samples[0], runstate.Finding{Key: key(e.Key(1)), Difference: "stale", Cause: "damaged"})
	e.WantEqual(now)
}

func TestDefaultFreshnessHoldsTheCostSteady(t *testing.T) {
	for bytes, interval := range map[int64]time.Duration{0: time.Minute, 100 << 20: time.Minute, 10 << 30: 88 * time.Minute, 1 << 50: table.MaxFreshness} {
		want(t, "freshness", live.Freshness(table.Table{Published: table.Published{Stored: table.Stored{Bytes: bytes}}}), interval)
	}
}
