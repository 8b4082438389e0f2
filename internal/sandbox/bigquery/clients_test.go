package bigquery_test

import (
	"context"
	"encoding/json"
	"io"
	"net/http"
	"slices"
	"strings"
	"testing"
	"time"

	"cloud.google.com/go/bigquery"

	standin "github.com/kindsync/kindsync/internal/sandbox/bigquery"
)

const endlessQuery = "SELECT MAX(a ^ b ^ c) FROM UNNEST(GENERATE_ARRAY(1, 20000)) a, UNNEST(GENERATE_ARRAY(1, 20000)) b, UNNEST(GENERATE_ARRAY(1, 20000)) c"

// request sends what Go's client would not, and returns the reply's body.
func (h harness) request(method, path, body string, wantStatus int) string {
	h.Helper()
	request, err := http.NewRequestWithContext(h.Context(), method, "http://"+h.server.RESTAddr()+"/projects/p/"+path, strings.NewReader(body))
	h.ok(err)
	response, err := http.DefaultClient.Do(request)
	h.ok(err)
	defer response.Body.Close()
	reply, err := io.ReadAll(response.Body)
	h.ok(err)
	if response.StatusCode != wantStatus {
		h.Errorf("%s %s: status %d, want %d: %s", method, path, response.StatusCode, wantStatus, reply)
	}
	return string(reply)
}

func TestOtherClientsSpellings(t *testing.T) {
	t.Parallel()
	h := start(t)
	h.exec("CREATE TABLE d.t AS SELECT TIMESTAMP_MICROS(7) t")
	for _, reply := range []string{
		h.request("GET", "datasets/d/tables/t/data?formatOptions.useInt64Timestamp=True", "", http.StatusOK),
		h.request("POST", "queries", `{"query": "SELECT ?", "useLegacySql": "false", "timeoutMs": "60000", "jobTimeoutMs": 60000,
			"queryParameters": [{"parameterType": {"type": "FLOAT64"}, "parameterValue": {"value": 7.0}}]}`, http.StatusOK),
	} {
		if !strings.Contains(reply, `{"v":"7"}`) || !json.Valid([]byte(reply)) {
			t.Errorf("the reply is %s, want the value 7", reply)
		}
	}
	if reply := h.request("POST", "queries", `{"query": "SELECT TIME '01:02:03.5'", "useLegacySql": false}`, http.StatusOK); !strings.Contains(reply, `"01:02:03.500000"`) {
		t.Errorf("the reply is %s, want a time with six digits after the point", reply)
	}
	h.request("POST", "queries", `{"query": "SELECT 1", "useLegacySql": false, "timeoutMs": "soon"}`, http.StatusBadRequest)
	h.request("DELETE", "datasets/d?deleteContents=maybe", "", http.StatusBadRequest)
	h.request("DELETE", "datasets/d?deleteContents=True", "", http.StatusNoContent)
}

func TestAJobStopsAtItsTimeout(t *testing.T) {
	t.Parallel()
	h := start(t)
	q := h.client.Query(endlessQuery)
	q.JobTimeout = 50 * time.Millisecond
	_, err := h.finish(q.Run(t.Context()))
	h.refused(err, "Job timed out")
	h.refused(func() error { _, err := q.Read(t.Context()); return err }(), "Job timed out")
}

func TestOnlyAQueryStopsWhenItsCallerLeaves(t *testing.T) {
	t.Parallel()
	h := start(t)
	h.exec("CREATE TABLE d.t (k INT64)")
	leave := func(q *bigquery.Query) (resume func()) {
		ctx, cancel := context.WithCancel(t.Context())
		resumed := make(chan struct{})
		h.server.Intercept(func(ctx context.Context, call standin.Call) error {
			if call.Method == "jobs.run" {
				cancel()
				select {
				case <-resumed:
				case <-ctx.Done():
				}
			}
			return nil
		})
		_, err := q.Read(ctx)
		h.refused(err, "context canceled")
		return func() { close(resumed) }
	}
	await := func(sql string) standin.Job {
		for ; ; time.Sleep(time.Millisecond) {
			jobs := h.server.Stats().Jobs
			if i := slices.IndexFunc(jobs, func(j standin.Job) bool { return j.SQL == sql && j.Done }); i >= 0 {
				return jobs[i]
			}
		}
	}
	const insert = "INSERT d.t VALUES (1)"
	resumeInsert := leave(h.client.Query(insert))
	leave(h.client.Query(endlessQuery))()
	if job := await(endlessQuery); !strings.HasPrefix(job.Error, "stopped") {
		t.Errorf("the query ended with %q, want it stopped", job.Error)
	}
	resumeInsert()
	if job := await(insert); job.Inserted != 1 {
		t.Errorf("the INSERT ended as %+v, want it done", job)
	}
}

func TestANullInAListIsRefused(t *testing.T) {
	t.Parallel()
	h := start(t)
	// With a location, the parameters are first read by the job's goroutine, where a panic would end the process.
	h.request("POST", "queries", `{"query": "SELECT @s", "useLegacySql": false, "location": "US",
		"queryParameters": [{"name": "s", "parameterType": {"type": "STRUCT", "structTypes": [null]}}]}`, http.StatusBadRequest)
	for _, key := range []string{`null`, `{"columnReferences": [null]}`} {
		h.request("POST", "datasets/d/tables", `{"tableReference": {"tableId": "t"}, "tableConstraints": {"foreignKeys": [`+key+`]}}`, http.StatusBadRequest)
	}
}
