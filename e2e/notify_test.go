package e2e

import (
	"context"
	"fmt"
	"maps"
	"net/http"
	"slices"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"

	pb "cloud.google.com/go/datastore/apiv1/datastorepb"
	"cloud.google.com/go/pubsub/v2/apiv1/pubsubpb"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/proto"

	"github.com/kindsync/kindsync/internal/bqsync"
	"github.com/kindsync/kindsync/internal/bqsync/runstate"
	"github.com/kindsync/kindsync/internal/preflight"
	"github.com/kindsync/kindsync/internal/sandbox/tasks"
)

// withTopic starts a test that has three entities and the topic runs. Whatever is owed is at once overdue for a sweep.
func withTopic(t *testing.T, o options) *env {
	t.Helper()
	s := settings{"STALL_AFTER": "1ns"}
	maps.Copy(s, o.Settings)
	o.Settings = s
	e := local(t, o)
	e.AddTopic("runs")
	e.Fill(1, 3, numbered)
	return e
}

// wantNotified waits for a run's message, and holds it against /runs/ID.
func wantNotified(e *env, id, attributes string) {
	e.TB.Helper()
	message := e.AwaitMessage(id)
	e.Eventually("the delivery is stored", func() bool { return noticeWarning(e, id) == "" })
	want(e.TB, "message", string(message.Data), string(e.Do(http.MethodGet, "/runs/"+id, "").Body))
	a := message.Attributes
	want(e.TB, "attributes", fmt.Sprint(len(a), " ", a["table"], " ", a["state"], " ", a["mode"]), "3 "+attributes)
}

func noticeWarning(e *env, id string) string {
	for _, warning := range e.GetRun(id).Warnings {
		if strings.Contains(warning, "notify=") {
			return warning
		}
	}
	return ""
}

func awaitNoticeWarning(e *env, id string, texts ...string) {
	e.TB.Helper()
	e.Eventually("the run warns of its message", func() bool { return noticeWarning(e, id) != "" })
	wantWarning(e.TB, e.GetRun(id), texts...)
}

func sweepNotices(e *env) int64 {
	e.TB.Helper()
	var swept bqsync.Swept
	e.Do(http.MethodPost, "/sweep", "").Want(http.StatusOK).Decode(&swept)
	return swept.Notifications
}

func wantAttempts(e *env, result string, n int) {
	e.TB.Helper()
	if line := fmt.Sprintf("kindsync_notifications_total{result=%q} %d\n", result, n); !strings.Contains(string(e.Do(http.MethodGet, "/metrics", "").Body), line) {
		e.TB.Errorf("the metrics lack %s", line)
	}
}

func failPublishing(e *env) {
	e.Backends.PubSub.SetHook(func(context.Context, *pubsubpb.PublishRequest) error {
		return status.Error(codes.Unavailable, "down for now")
	})
}

// hangPublishing holds every call until its caller has gone, and counts them.
func hangPublishing(e *env) *atomic.Int64 {
	calls := new(atomic.Int64)
	e.Backends.PubSub.SetHook(func(ctx context.Context, _ *pubsubpb.PublishRequest) error {
		calls.Add(1)
		<-ctx.Done()
		return status.FromContextError(ctx.Err()).Err()
	})
	return calls
}

func TestNotifyPublishesEveryEnd(t *testing.T) {
	e := withTopic(t, options{Settings: settings{"BATCH_SIZE": "100"}})
	e.Fill(4, 1000, numbered) // enough for the run to have ranges
	first := e.Sync("notify=runs")
	wantNotified(e, first.ID, "sandbox:d.K done full")
	want(t, "the run has ranges", len(e.GetRun(first.ID).Ranges) > 0, true)
	wantNotified(e, e.Verify().ID, "sandbox:d.K done verify")
	wantNotified(e, e.SyncKeys(`startKey=["K",1]`, `endKey=["K",1]`).ID, "sandbox:d.K done entity")
	e.Delete(e.Key(1))
	wantNotified(e, e.Try(syncKind, "maxDeletes=0").ID, "sandbox:d.K failed full")

	silent := []string{e.Sync("reset=notify").ID, e.Sync().ID}
	settle(e)
	want(t, "attempts by the sweep", sweepNotices(e), 0)
	want(t, "messages after the reset", len(e.Messages(silent[0]))+len(e.Messages(silent[1])), 0)
}

func TestNotifyOfAFailedRequestServesOnlyItsRun(t *testing.T) {
	e := withTopic(t, options{})
	e.Sync()
	e.Delete(e.Key(1))
	wantNotified(e, e.Try(syncKind, "maxDeletes=0", "notify=projects/sandbox/topics/runs").ID, "sandbox:d.K failed full")
	next := e.Sync()
	settle(e)
	want(t, "messages of the next run", len(e.Messages(next.ID)), 0)
}

func TestNotifyOfRunsCancelledWhileWaiting(t *testing.T) {
	e := withTopic(t, options{})
	other := e.AddTopic("other")
	cancel := func(run *bqsync.RunView) {
		e.Do(http.MethodPost, "/runs/"+run.ID+"/cancel", "").Want(http.StatusOK)
		wantNotified(e, run.ID, "sandbox:d.K cancelled full")
	}
	g := holdBigQuery(e, "jobs.insert")
	e.Begin(syncKind, "notify=runs")
	g.reached()
	held, inherits, own := e.Begin(syncKind, "parallelism=2"), e.Begin(syncKind, "parallelism=3"), e.Begin(syncKind, "notify=other")
	cancel(own)
	want(t, "topic", e.AwaitMessage(own.ID).Topic, other)

	// The topic is stored only after the last of these was accepted.
	second, _ := holdPage(e, 1)
	g.open()
	second.reached()
	cancel(inherits)
	cancel(held)
}

func TestNotifyOfEveryKind(t *testing.T) {
	e := withTopic(t, options{})
	e.For(t, "2").Fill(1, 2, numbered)
	for _, parent := range []*bqsync.RunView{e.Sync("kind=*", "notify=runs"), e.Sync("kind=*")} {
		wantNotified(e, parent.ID, "sandbox:d.* done kinds")
		want(t, "children", len(parent.Kinds), 2)
		for _, child := range parent.Kinds {
			wantNotified(e, child.Run, "sandbox:d."+child.Table+" done full")
		}
	}
}

func TestNotifyOnlyOfFlushesThatChangeTheTable(t *testing.T) {
	e := withTopic(t, options{})
	e.Sync("kind=*", "notify=runs", "freshness=100ms")
	change := changesOf(e, func() { e.Set(1, numbered(10)) })[0]
	flush := func() *bqsync.RunView {
		deliver(e, change)
		settle(e)
		var page struct{ Runs []*bqsync.RunView }
		e.Do(http.MethodGet, "/runs?limit=1", "").Decode(&page)
		return e.WantDone(page.Runs[0])
	}
	first, repeat := flush(), flush()
	wantNotified(e, first.ID, "sandbox:d.K done live")
	want(t, "attempts by the sweep", sweepNotices(e), 0)
	want(t, "messages of the flush that changed nothing", len(e.Messages(repeat.ID)), 0)
}

func TestNotifyRefusesAMalformedTopic(t *testing.T) {
	e := withTopic(t, options{})
	for _, topic := range []string{"ab", "google-runs", "my runs", "projects/sandbox/subscriptions/runs"} {
		e.Post(syncKind, "notify="+topic).WantError(http.StatusBadRequest, "parameter notify")
	}
}

func TestNotifyWarnsOfATopicThatCannotBeUsed(t *testing.T) {
	const theirs = "projects/lake/topics/runs"
	for _, tc := range []struct {
		name, topic   string
		settings      settings
		cause, remedy string
		mend          func(*env)
	}{
		{"missing", "later", nil, "there is no topic", "-topic", func(e *env) { e.AddTopic("later") }},
		{"forbidden", "locked", nil, "may not publish", "roles/pubsub.publisher",
			func(e *env) { e.Backends.PubSub.SetForbidden(e.AddTopic("locked"), false) }},
		{"in another project", theirs, settings{"ALLOWED_DESTINATIONS": "sandbox,lake:raw"}, "is not allowed", "ALLOWED_TOPICS", func(e *env) {
			e.Redeploy(options{Settings: settings{"ALLOWED_DESTINATIONS": "sandbox", "ALLOWED_TOPICS": theirs, "STALL_AFTER": "1ns"}})
		}},
		{"no stand-in", "runs", settings{"PUBSUB_EMULATOR_HOST": ""}, "has none for Pub/Sub", "PUBSUB_EMULATOR_HOST",
			func(e *env) { e.Redeploy(options{Settings: settings{"STALL_AFTER": "1ns"}}) }},
	} {
		t.Run(tc.name, func(t *testing.T) {
			e := withTopic(t, options{Settings: tc.settings})
			e.AddTopic(theirs)
			e.Backends.PubSub.SetForbidden(e.AddTopic("locked"), true)
			check := func(query string, code int) preflight.Check {
				var reply struct{ Checks []preflight.Check }
				e.Do(http.MethodGet, "/preflight"+query, "").Want(code).Decode(&reply)
				topics := slices.DeleteFunc(reply.Checks, func(c preflight.Check) bool { return !strings.HasPrefix(c.Name, "topic ") })
				if len(topics) != 1 {
					t.Fatalf("checks of topics: %+v", topics)
				}
				return topics[0]
			}
			given := check("?notify="+tc.topic, http.StatusServiceUnavailable)

			run := e.Sync("notify=" + tc.topic)
			awaitNoticeWarning(e, run.ID, tc.cause, tc.remedy, given.Problem, given.Remedy)
			wantAttempts(e, "failed", 1)
			want(t, "the check of the stored topic", check("", http.StatusServiceUnavailable), given)
			e.Do(http.MethodGet, "/status", "").Want(http.StatusOK)

			tc.mend(e)
			check("?notify="+tc.topic, http.StatusOK)
			want(t, "messages before the sweep", len(e.Backends.PubSub.Messages()), 0)
			want(t, "attempts by the sweep", sweepNotices(e), 1)
			wantNotified(e, run.ID, "sandbox:d.K done full")
		})
	}
}

func TestNotifyGivesUp(t *testing.T) {
	e := withTopic(t, options{})
	run := e.Sync("notify=never")
	settle(e)
	var attempts []int64
	for range 6 {
		attempts = append(attempts, sweepNotices(e))
	}
	want(t, "attempts by each sweep", fmt.Sprint(attempts), "[1 1 1 1 0 0]")
	wantWarning(t, e.WantDone(e.GetRun(run.ID)), "notify=never", "given up after 5 attempts")
	wantAttempts(e, "given_up", 1)
	want(t, "logged", slices.ContainsFunc(strings.Split(logs.String(), "\n"), func(line string) bool {
		return strings.Contains(line, "notification given up") && strings.Contains(line, run.ID)
	}), true)
}

func TestNotifyOutageHoldsUpNoRun(t *testing.T) {
	for name, outage := range map[string]func(*env){"errors": failPublishing, "no answer": func(e *env) { hangPublishing(e) }} {
		t.Run(name, func(t *testing.T) {
			e := withTopic(t, options{})
			outage(e)
			g := holdBigQuery(e, "jobs.insert")
			first := e.Begin(syncKind, "notify=runs")
			g.reached()
			second := e.Begin(syncKind)
			g.open()
			e.WantDone(e.Await(second.ID))
			awaitNoticeWarning(e, first.ID, "will be tried again")

			e.Backends.PubSub.SetHook(nil) // no sweep follows, so tasks deliver them
			wantNotified(e, first.ID, "sandbox:d.K done full")
			wantNotified(e, second.ID, "sandbox:d.K done full")
		})
	}
}

func TestNotifySweepFindsWhatTasksLost(t *testing.T) {
	const runs = 70 // more than a page
	e := withTopic(t, options{})
	e.Sync()
	settle(e)
	e.Backends.Tasks.SetFaults(tasks.Faults{Dropped: 1})
	failPublishing(e)
	var ids []string
	for range runs {
		run := e.Begin(syncKind, "notify=runs")
		e.Do(http.MethodPost, "/runs/"+run.ID+"/cancel", "").Want(http.StatusOK)
		ids = append(ids, run.ID)
	}
	settle(e)
	e.Backends.PubSub.SetHook(nil)

	var unfiltered atomic.Bool
	e.Backends.Datastore.Intercept(func(_ context.Context, _ string, request proto.Message) error {
		if isScan(request, runstate.KindPrefix+"run") && request.(*pb.RunQueryRequest).GetQuery().GetFilter() == nil {
			unfiltered.Store(true)
		}
		return nil
	})
	var attempts int64
	e.Eventually("sweeps have tried them all", func() bool { attempts += sweepNotices(e); return attempts >= runs })
	for _, id := range ids {
		wantNotified(e, id, "sandbox:d.K cancelled full")
	}
	want(t, "messages", len(e.Backends.PubSub.Messages()), runs)
	want(t, "a sweep read every run", unfiltered.Load(), false)
}

func TestNotifySurvivesAKillBeforeThePublish(t *testing.T) {
	// The replies to these requests never come.
	post := func(e *env, path string) {
		request, err := http.NewRequestWithContext(e.TB.Context(), http.MethodPost, e.URL+path, nil)
		e.Must(err)
		go func() {
			if reply, err := e.HTTP.Do(request); err == nil {
				reply.Body.Close()
			}
		}()
	}
	undelivered := func(e *env, parameters ...string) string {
		e.Backends.Tasks.SetFaults(tasks.Faults{Dropped: 1})
		run := e.Begin(syncKind, append(parameters, "notify=runs")...)
		settle(e)
		return run.ID
	}
	for _, tc := range []struct {
		name, state string
		end         func(*env) (id string)
		needsSweep  bool
	}{
		{"ended by a task", "done", func(e *env) string { return e.Begin(syncKind, "notify=runs").ID }, false},
		{"ended by a task that is then dropped", "done", func(e *env) string {
			run := e.Await(e.Begin(syncKind, "notify=runs").ID)
			e.Backends.Tasks.SetFaults(tasks.Faults{Dropped: 1})
			return run.ID
		}, true},
		{"ended by a cancel request", "cancelled", func(e *env) string {
			id := undelivered(e)
			post(e, "/runs/"+id+"/cancel")
			return id
		}, true},
		{"ended by the sweep", "failed", func(e *env) string {
			id := undelivered(e)
			e.Backends.Tasks.Intercept(func(context.Context, string, proto.Message) error { return status.Error(codes.NotFound, "no queue") })
			post(e, "/sweep")
			return id
		}, true},
	} {
		t.Run(tc.name, func(t *testing.T) {
			e := withTopic(t, options{Instances: -1})
			f := startFleet(e, 1, settings{"STALL_AFTER": "1ns"})
			calls := hangPublishing(e)
			id := tc.end(e)
			e.Eventually("the server is publishing", func() bool { return calls.Load() > 0 })
			f.replace(syscall.SIGKILL, func() {})
			e.URL = f.url()
			if tc.needsSweep {
				settle(e)
			}
			e.Backends.PubSub.SetHook(nil)
			if tc.needsSweep {
				want(t, "messages before the sweep", len(e.Messages(id)), 0)
				e.Eventually("a sweep makes an attempt", func() bool { return sweepNotices(e) > 0 })
			}
			wantNotified(e, id, "sandbox:d.K "+tc.state+" full")
		})
	}
}

func TestNotifyOfAVerificationServesOnlyItsRun(t *testing.T) {
	e := withTopic(t, options{})
	e.Sync()
	wantNotified(e, e.Verify("notify=runs").ID, "sandbox:d.K done verify")
	next := e.Sync()
	settle(e)
	want(t, "messages of the next run", len(e.Messages(next.ID)), 0)
}

func TestNotifyOfAFlushThatCannotBeEnqueued(t *testing.T) {
	e := withTopic(t, options{})
	e.Sync("kind=*", "notify=runs", "freshness=100ms")
	settle(e)
	e.Backends.Tasks.Intercept(func(_ context.Context, _ string, request proto.Message) error {
		if strings.Contains(fmt.Sprint(request), `\"run\":`) {
			return status.Error(codes.NotFound, "no queue")
		}
		return nil
	})
	deliver(e, changesOf(e, func() { e.Set(1, numbered(10)) })...)
	settle(e)
	var page struct{ Runs []*bqsync.RunView }
	e.Do(http.MethodGet, "/runs?limit=1", "").Decode(&page)
	wantNotified(e, page.Runs[0].ID, "sandbox:d.K failed live")
}
