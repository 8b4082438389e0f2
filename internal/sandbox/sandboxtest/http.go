package sandboxtest

import (
	"context"
	"encoding/json"
	"io"
	"net/http"
	"net/url"
	"strings"
	"time"

	"github.com/kindsync/kindsync/internal/bqsync"
	"github.com/kindsync/kindsync/internal/bqsync/runstate"
	"github.com/kindsync/kindsync/internal/httpapi/syncparams"
	"github.com/kindsync/kindsync/internal/problem"
)

// patience is how long a test waits for what has to happen. It guards against hangs and measures nothing.
const patience = 10 * time.Minute

// A Reply is a whole HTTP response.
type Reply struct {
	Status int
	Header http.Header
	Body   []byte
	env    *Env
}

// Do sends a request to the first instance. Headers come as name, value pairs.
func (e *Env) Do(method, path, body string, headers ...string) Reply {
	e.TB.Helper()
	request, err := http.NewRequest(method, e.URL+path, strings.NewReader(body))
	e.Must(err)
	for i := 0; i < len(headers); i += 2 {
		request.Header.Set(headers[i], headers[i+1])
	}
	return e.Send(request)
}

// Send is Do for a request that the test has made.
func (e *Env) Send(request *http.Request) Reply {
	e.TB.Helper()
	ctx, cancel := context.WithTimeout(context.Background(), patience)
	defer cancel()
	response, err := e.HTTP.Do(request.WithContext(ctx))
	e.Must(err)
	defer response.Body.Close()
	body, err := io.ReadAll(response.Body)
	e.Must(err)
	return Reply{Status: response.StatusCode, Header: response.Header, Body: body, env: e}
}

// Want fails the test unless the reply has the status.
func (r Reply) Want(status int) Reply {
	r.env.TB.Helper()
	if r.Status != status {
		r.env.TB.Fatalf("status %d, want %d: %s", r.Status, status, r.Body)
	}
	return r
}

// Decode unmarshals the reply's JSON into what the argument points to.
func (r Reply) Decode(into any) {
	r.env.TB.Helper()
	if err := json.Unmarshal(r.Body, into); err != nil {
		r.env.TB.Fatalf("%v in reply %d %s", err, r.Status, r.Body)
	}
}

// Run returns the run that the reply holds.
func (r Reply) Run() *bqsync.RunView {
	r.env.TB.Helper()
	run := new(bqsync.RunView)
	r.Decode(run)
	return run
}

// WantError fails the test unless the reply is an error with the status, a remedy, and each text in its message.
func (r Reply) WantError(status int, texts ...string) {
	r.env.TB.Helper()
	var body struct{ Error problem.Error }
	r.Want(status).Decode(&body)
	for _, text := range texts {
		if !strings.Contains(body.Error.Message, text) {
			r.env.TB.Errorf("message %q lacks %q", body.Error.Message, text)
		}
	}
	if body.Error.Message == "" || body.Error.Remedy == "" {
		r.env.TB.Errorf("error lacks a message or a remedy: %s", r.Body)
	}
}

// Post calls a route with the Env's project, dataset and kind. Parameters are
// "name=value", not encoded, and replace those three.
func (e *Env) Post(path string, parameters ...string) Reply {
	e.TB.Helper()
	values := url.Values{}
	for _, parameter := range parameters {
		name, value, _ := strings.Cut(parameter, "=")
		values.Add(name, value)
	}
	for name, value := range map[string]string{"project": e.Project, "dataset": e.Dataset, "kind": e.Kind} {
		if !values.Has(name) && (name != "kind" || path != syncparams.SyncEntity.Path) {
			values.Set(name, value)
		}
	}
	return e.Do(http.MethodPost, path+"?"+syncparams.Query(values), "")
}

// Begin starts a run and returns it at once.
func (e *Env) Begin(path string, parameters ...string) *bqsync.RunView {
	e.TB.Helper()
	return e.Post(path, parameters...).Want(http.StatusAccepted).Run()
}

// Try starts a run, waits for it, and returns it whether it succeeded or not.
func (e *Env) Try(path string, parameters ...string) *bqsync.RunView {
	e.TB.Helper()
	reply := e.Post(path, append(parameters, "wait=true")...)
	if state := reply.Run().State; state == runstate.Failed || state == runstate.Cancelled {
		return reply.Want(http.StatusConflict).Run()
	}
	return reply.Want(http.StatusOK).Run()
}

// Sync syncs the Env's kind, and fails the test unless that succeeds.
func (e *Env) Sync(parameters ...string) *bqsync.RunView {
	e.TB.Helper()
	return e.WantDone(e.Try(syncparams.SyncKind.Path, parameters...))
}

// SyncKeys is Sync for a range of keys.
func (e *Env) SyncKeys(parameters ...string) *bqsync.RunView {
	e.TB.Helper()
	return e.WantDone(e.Try(syncparams.SyncEntity.Path, parameters...))
}

// Verify is Sync for a verification.
func (e *Env) Verify(parameters ...string) *bqsync.RunView {
	e.TB.Helper()
	return e.WantDone(e.Try(syncparams.Verify.Path, parameters...))
}

// WantDone fails the test unless the run succeeded.
func (e *Env) WantDone(run *bqsync.RunView) *bqsync.RunView {
	e.TB.Helper()
	if run.State != runstate.Done {
		e.TB.Fatalf("run is %s in phase %s: %+v %s", run.State, run.Phase, run.Error, run.Retrying)
	}
	return run
}

// GetRun returns a run as it stands.
func (e *Env) GetRun(id string) *bqsync.RunView {
	e.TB.Helper()
	return e.Do(http.MethodGet, "/runs/"+id, "").Want(http.StatusOK).Run()
}

// Await returns a run once it has ended.
func (e *Env) Await(id string) (run *bqsync.RunView) {
	e.TB.Helper()
	e.Eventually("run "+id+" ends", func() bool { run = e.GetRun(id); return run.State.Ended() })
	return run
}

// Eventually waits until the condition holds.
func (e *Env) Eventually(what string, holds func() bool) {
	e.TB.Helper()
	for start := time.Now(); !holds(); time.Sleep(10*time.Millisecond + time.Since(start)/20) {
		if time.Since(start) > patience {
			e.TB.Fatalf("timed out while waiting until %s", what)
		}
	}
}
