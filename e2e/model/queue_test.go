package model

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"sync"

	"cloud.google.com/go/cloudtasks/apiv2/cloudtaskspb"
	"cloud.google.com/go/datastore/apiv1/datastorepb"
	"google.golang.org/api/googleapi"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/proto"

	"github.com/kindsync/kindsync/internal/sandbox"
	"github.com/kindsync/kindsync/internal/sandbox/bigquery"
	"github.com/kindsync/kindsync/internal/sandbox/tasks"
)

// A point is a place in a run at which it can be held, or made to fail.
type point string

const (
	atStart  point = "its first task"
	atRead   point = "a read of entities"
	atAppend point = "an append to staging"
	atQuery  point = "a SELECT"
	atMerge  point = "the MERGE"
	atSwap   point = "the copy over the table"
)

type task struct {
	Run, Flush string // what its body points at
	CatchUp    bool
	url        string
	body       []byte
}

// A queue takes the place of Cloud Tasks' dispatcher. Tasks are delivered one at a time, so a seed fixes their order,
// each run can be judged before the next one starts, and a flush comes when a step says so.
type queue struct {
	mu      sync.Mutex
	names   set[string]
	ready   []task
	flushes map[string]task // the latest of each sort for each table, which is safe to deliver again

	hold, fail point // for the task that is being delivered
	struck     bool
	reached    chan chan struct{} // a held call sends the channel that frees it
}

func newQueue(backends *sandbox.Backends) *queue {
	q := &queue{names: set[string]{}, flushes: map[string]task{}, reached: make(chan chan struct{})}
	backends.AddQueue(otherQueue)
	backends.Tasks.SetFaults(tasks.Faults{Dropped: 1})
	backends.Tasks.Intercept(q.capture)
	backends.Datastore.Intercept(func(ctx context.Context, _ string, call proto.Message) error {
		if readsEntities(call) && q.pass(ctx, atRead) {
			return status.Error(codes.PermissionDenied, "injected")
		}
		return nil
	})
	backends.BigQuery.Intercept(func(ctx context.Context, call bigquery.Call) error {
		if at := pointOf(call); at != "" && q.pass(ctx, at) {
			return &googleapi.Error{Code: http.StatusForbidden, Message: "injected", Errors: []googleapi.ErrorItem{{Reason: "accessDenied"}}}
		}
		return nil
	})
	return q
}

func readsEntities(call proto.Message) bool {
	switch call := call.(type) {
	case *datastorepb.RunQueryRequest:
		query := call.GetQuery()
		return len(query.GetKind()) == 1 && slices.Contains(kinds, query.GetKind()[0].GetName()) && len(query.GetProjection()) == 0
	case *datastorepb.LookupRequest:
		return len(call.GetKeys()) > 0 && slices.Contains(kinds, call.GetKeys()[0].GetPath()[0].GetKind())
	}
	return false
}

func pointOf(call bigquery.Call) point {
	switch {
	case strings.Contains(call.Table, "changes_") || strings.HasPrefix(call.SQL, "MERGE `"+project+"."+dataset+"_kindsync.changes_"):
		return "" // a run can no longer fail when it trims a change log
	case call.Method == "AppendRows":
		return atAppend
	case call.Method != "jobs.insert":
		return ""
	case strings.HasPrefix(call.SQL, "SELECT"):
		return atQuery
	case strings.HasPrefix(call.SQL, "MERGE"):
		return atMerge
	case call.SQL == "":
		return atSwap
	}
	return ""
}

func (q *queue) capture(_ context.Context, _ string, call proto.Message) error {
	create, isCreate := call.(*cloudtaskspb.CreateTaskRequest)
	if !isCreate {
		return nil
	}
	t := task{url: create.GetTask().GetHttpRequest().GetUrl(), body: create.GetTask().GetHttpRequest().GetBody()}
	if err := json.Unmarshal(t.body, &t); err != nil {
		return err
	}
	q.mu.Lock()
	defer q.mu.Unlock()
	if name := create.GetTask().GetName(); t.Flush != "" {
		q.flushes[fmt.Sprint(t.Flush, t.CatchUp)] = t
	} else if !q.names[name] {
		q.names[name], q.ready = true, append(q.ready, t)
	}
	return nil
}

// pass holds the call if the trap is set for its point, and reports whether it has to fail.
func (q *queue) pass(ctx context.Context, at point) (fails bool) {
	q.mu.Lock()
	held, fails := q.hold == at, q.fail == at
	if held {
		q.hold = ""
	}
	q.struck = q.struck || fails
	q.mu.Unlock()
	if held {
		free := make(chan struct{})
		q.reached <- free
		select {
		case <-free:
		case <-ctx.Done():
		}
	}
	return fails
}

// arm sets the traps, and reports whether the failure that was set before has struck.
func (q *queue) arm(hold, fail point) (struck bool) {
	q.mu.Lock()
	defer q.mu.Unlock()
	struck, q.hold, q.fail, q.struck = q.struck, hold, fail, false
	return struck
}

// take removes the ready task that comes first. Tasks made side by side arrive in any order, so rank decides.
func (q *queue) take(rank func(task) int) (task, bool) {
	q.mu.Lock()
	defer q.mu.Unlock()
	if len(q.ready) == 0 {
		return task{}, false
	}
	slices.SortStableFunc(q.ready, func(a, b task) int { return rank(a) - rank(b) })
	t := q.ready[0]
	if rank(t) == unlimited {
		return task{}, false
	}
	q.ready = q.ready[1:]
	return t, true
}

func (q *queue) putBack(t task) {
	q.mu.Lock()
	defer q.mu.Unlock()
	q.ready = append(q.ready, t)
}

func (q *queue) makeFlushesDue() {
	q.mu.Lock()
	defer q.mu.Unlock()
	for _, table := range sorted(q.flushes) {
		q.ready = append(q.ready, q.flushes[table])
	}
}

// deliver sends a task until it is acknowledged. No passing fault is injected, so a few attempts have to be enough.
func deliver(ctx context.Context, client *http.Client, t task) error {
	status := 0
	for range 5 {
		request, err := http.NewRequestWithContext(ctx, http.MethodPost, t.url, bytes.NewReader(t.body))
		if err != nil {
			return err
		}
		response, err := client.Do(request)
		if err != nil {
			return err
		}
		response.Body.Close()
		if status = response.StatusCode; status == http.StatusNoContent {
			return nil
		}
	}
	return fmt.Errorf("the task %s keeps answering %d", t.body, status)
}
