package e2e

import (
	"context"
	"fmt"
	"net/http"
	"strings"
	"sync/atomic"
	"testing"

	"cloud.google.com/go/cloudtasks/apiv2/cloudtaskspb"
	pb "cloud.google.com/go/datastore/apiv1/datastorepb"
	"google.golang.org/api/googleapi"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/proto"

	"github.com/kindsync/kindsync/internal/bqsync"
	"github.com/kindsync/kindsync/internal/sandbox/tasks"
)

// quickSweep has the sweep take any pause for a loss.
const quickSweep = "100ms"

// sweepUntilEnded stands in for Cloud Scheduler.
func sweepUntilEnded(e *env, id string) (run *bqsync.RunView) {
	e.TB.Helper()
	e.Eventually("run "+id+" ends", func() bool {
		e.Do(http.MethodPost, "/sweep", "")
		run = e.GetRun(id)
		return run.State.Ended()
	})
	return run
}

func TestTheSweepRevivesLostTasks(t *testing.T) {
	e := local(t, options{Settings: settings{"BATCH_SIZE": "200", "STALL_AFTER": quickSweep}})
	e.Fill(1, 1000, numbered)
	e.Backends.Tasks.SetFaults(tasks.Faults{Dropped: 1})
	run := e.Begin(syncKind)
	settle(e)
	want(t, "state with its task lost", e.GetRun(run.ID).State, "queued")
	e.Backends.Tasks.SetFaults(tasks.Faults{Dropped: 0.6})
	want(t, "entitiesRead", e.WantDone(sweepUntilEnded(e, run.ID)).EntitiesRead, 1000)
	e.WantEqual(now)
}

func TestAStalledPublisherChangesNothing(t *testing.T) {
	for _, method := range []string{"tables.get", "tables.patch", "jobs.insert"} {
		t.Run(method, func(t *testing.T) {
			e := local(t, options{Settings: settings{"STALL_AFTER": quickSweep}})
			e.Set(1, numbered(1))
			e.Sync()
			e.Set(1, props{"n": 2, "brief": true})
			var staged atomic.Bool
			gate := holdBigQueryWhen(e, func(call bigQueryCall) bool {
				staged.CompareAndSwap(false, call.Method == "AppendRows")
				return staged.Load() && call.Method == method
			})
			stalled := e.Begin(syncKind)
			gate.reached()
			e.WantDone(sweepUntilEnded(e, stalled.ID))

			e.Delete(e.Key(1))
			e.Set(2, numbered(3))
			e.Sync("rebuild=true")
			gate.open()
			settle(e)
			e.WantEqual(now)
			wantColumns(e, "n INTEGER")
			want(t, "staging tables left", len(e.StagingTables()), 0)
		})
	}
}

func TestAnExpiredReadTimeGoesOnFromTheCheckpoint(t *testing.T) {
	e := local(t, options{Settings: settings{"BATCH_SIZE": "100"}})
	e.Fill(1, 1000, numbered)
	gate, pages := holdPage(e, 7)
	run := e.Begin(syncKind, "parallelism=1")
	gate.reached()
	e.Set(1000, numbered(-1))
	e.Backends.Datastore.ExpireReadTimes()
	gate.open()
	run = e.WantDone(e.Await(run.ID))
	wantWarning(t, run, "not a single snapshot")
	want(t, "snapshot and entitiesRead", fmt.Sprint(run.Snapshot, run.EntitiesRead), "false 1000")
	if pages.Load() > 12 {
		t.Errorf("read %d pages of 100", pages.Load())
	}
	e.WantEqual(now)
}

func TestAPermanentErrorFailsTheRunAtOnce(t *testing.T) {
	failPage := func(code codes.Code) func(*env) {
		return func(e *env) {
			var pages atomic.Int64
			e.Backends.Datastore.Intercept(func(_ context.Context, _ string, request proto.Message) error {
				if isScan(request, e.Kind) && pages.Add(1) > 2 {
					return status.Error(code, "no")
				}
				return nil
			})
		}
	}
	denied := &googleapi.Error{Code: http.StatusForbidden, Message: "no", Errors: []googleapi.ErrorItem{{Reason: "accessDenied", Message: "no"}}}
	failCall := func(method string, err error) func(*env) {
		return func(e *env) {
			e.Backends.BigQuery.Intercept(func(_ context.Context, call bigQueryCall) error {
				if call.Method == method {
					return err
				}
				return nil
			})
		}
	}
	for message, spoil := range map[string]func(*env){
		"Datastore refused the read":                      failPage(codes.PermissionDenied),
		"Datastore cannot run the query":                  failPage(codes.FailedPrecondition),
		"could not create table":                          failCall("tables.insert", denied),
		"could not append rows":                           failCall("AppendRows", status.Error(codes.PermissionDenied, "no")),
		"could not start a job":                           failCall("jobs.insert", denied),
		`Of entity ["K",2] it said: the row was rejected`: func(e *env) { e.Backends.BigQuery.SetFaults(bigQueryFaults{RejectRowsContaining: "private-value"}) },
		"no usable queue": func(e *env) {
			e.Backends.Tasks.Intercept(func(_ context.Context, _ string, request proto.Message) error {
				if create, ok := request.(*cloudtaskspb.CreateTaskRequest); ok && strings.Contains(string(create.GetTask().GetHttpRequest().GetBody()), `"leg"`) {
					return status.Error(codes.NotFound, "no")
				}
				return nil
			})
		},
	} {
		t.Run(message, func(t *testing.T) {
			e := local(t, options{Settings: settings{"BATCH_SIZE": "10"}})
			e.Set(1, numbered(1))
			before := e.Sync()
			e.Fill(2, 50, func(id int) props { return props{"n": id, "s": "private-value"} })
			spoil(e)
			run := e.Try(syncKind)
			wantFailed(t, run, message)
			settle(e)
			e.Backends.Datastore.Intercept(nil)
			e.WantEqual(at(before))
			want(t, "staging tables left", len(e.StagingTables()), 0)
			stats := e.Backends.Tasks.Stats()
			want(t, "deliveries beyond one for each task", stats.Dispatched-stats.Created, 0)
			want(t, "a value is in the error or the log", strings.Contains(run.Error.Message+logs.String(), "private-value"), false)
			want(t, "the failure is logged with its run", strings.Contains(logs.String(), run.ID), true)
		})
	}
}

func TestARunSaysWhatItIsRetrying(t *testing.T) {
	e := local(t, options{})
	e.Set(1, numbered(1))
	e.Backends.Datastore.Intercept(func(_ context.Context, _ string, request proto.Message) error {
		if isScan(request, e.Kind) {
			return status.Error(codes.Unknown, "a passing fault")
		}
		return nil
	})
	run := e.Begin(syncKind)
	e.Eventually("the run shows its trouble", func() bool { return strings.Contains(e.GetRun(run.ID).Retrying, "a passing fault") })
	e.Backends.Datastore.Intercept(nil)
	want(t, "retrying once done", e.WantDone(e.Await(run.ID)).Retrying, "")
}

func TestDeferredLookupsLeaveNoTransactionOpen(t *testing.T) {
	e := local(t, options{Settings: settings{"BATCH_SIZE": "2"}})
	e.Fill(1, 5, numbered)
	e.Backends.Datastore.SetFaults(datastoreFaults{DeferredLookups: 1})
	var open atomic.Int64
	e.Backends.Datastore.Intercept(func(_ context.Context, _ string, request proto.Message) error {
		switch r := request.(type) {
		case *pb.LookupRequest:
			if r.GetReadOptions().GetNewTransaction() != nil {
				open.Add(1)
			}
		case *pb.CommitRequest:
			if r.GetTransaction() != nil {
				open.Add(-1)
			}
		}
		return nil
	})
	e.Sync()
	want(t, "transactions begun and not committed", open.Load(), 0)
}

func TestANewTableMayBeDeniedAtFirst(t *testing.T) {
	e := local(t, options{})
	e.Set(1, numbered(1))
	var appends atomic.Int64
	e.Backends.BigQuery.Intercept(func(_ context.Context, call bigQueryCall) error {
		if call.Method == "AppendRows" && appends.Add(1) < 3 {
			return status.Error(codes.PermissionDenied, "Permission 'TABLES_UPDATE_DATA' denied on resource (or it may not exist).")
		}
		return nil
	})
	e.Sync()
	e.WantEqual(now)
}
