package e2e

import (
	"context"
	"net/http"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"google.golang.org/api/googleapi"

	"github.com/kindsync/kindsync/internal/sandbox/sandboxtest"
)

func withTenants(t *testing.T) *env {
	e := local(t, options{})
	for _, namespace := range []string{"", "acme", "globex"} {
		putIn(e, namespace, 1, numbered(1))
	}
	return e
}

func wantNamespaces(e *env, rows string) {
	e.TB.Helper()
	e.WantQuery("SELECT __namespace__, COUNT(*) FROM $T GROUP BY 1 ORDER BY 1", rows)
}

func TestNamespacesAreFollowedOnlyOnceTheirRunSucceeds(t *testing.T) {
	e := withTenants(t)
	e.Sync("namespace=acme", "freshness=100ms")
	wantFailed(t, e.Try(syncKind, "namespace=*", "maxReads=0"), "maxReads")

	// This event is stored, in case the run succeeds.
	run, gate := held(e, "namespace=*")
	deliver(e, changesOf(e, func() { putIn(e, "globex", 2, numbered(2)) })...)
	cancel(e, run)
	gate.open()
	flush(e, func() { putIn(e, "globex", 3, numbered(3)); putIn(e, "acme", 2, numbered(2)) })
	wantNamespaces(e, "[[acme 2]]")
	e.Sync("rebuild=true")
	wantNamespaces(e, "[[acme 2]]")
	want(t, "states", states(e, ""), "K ok")

	_, gate = held(e, "namespace=globex")
	deliver(e, changesOf(e, func() { putIn(e, "globex", 4, numbered(4)) })...)
	gate.open()
	settle(e)
	wantNamespaces(e, "[[acme 2] [globex 4]]")
}

func TestAnOmittedNamespaceCoversAllThatTheTableFollows(t *testing.T) {
	e := withTenants(t)
	e.Sync("namespace=*")
	e.Delete(sandboxtest.In("acme", e.Key(1)))
	wantChanges(t, e.Sync(), 0, 0, 1)

	e.Sync("table=Two", "namespace=globex, (default)")
	putIn(e, "globex", 2, numbered(2))
	putIn(e, "initech", 1, numbered(1))
	wantChanges(t, e.Sync("table=Two"), 1, 0, 0)
}

func TestResettingNamespaceRemovesTheOthersRows(t *testing.T) {
	e := withTenants(t)
	e.Sync("namespace=*", "mode=incremental", "updatedField=n", "freshness=100ms")
	copyTable(e, "K", "Old")
	wantFailed(t, e.Try(syncKind, "reset=namespace", "namespace=acme", "maxDeletes=1"), "2 rows")
	wantChanges(t, e.Sync("reset=namespace", "namespace=acme"), 0, 0, 2)
	flush(e, func() { putIn(e, "globex", 2, numbered(2)) })
	wantNamespaces(e, "[[acme 1]]")
	want(t, "states", states(e, ""), "K ok")

	copyTable(e, "Old", "K")
	e.Sync()
	wantNamespaces(e, "[[acme 1]]")
	e.Post(syncEntity, "startKey="+key(e.Key(1)), "reset=namespace").WantError(http.StatusBadRequest, "reset")
}

func TestANewTableFollowsItsDatasetsNamespaces(t *testing.T) {
	e := withTenants(t)
	own, later := e.For(t, "Own"), e.For(t, "Later")
	putIn(own, "acme", 1, numbered(1))
	putIn(own, "globex", 1, numbered(1))
	own.Sync("namespace=acme")
	e.Sync("kind=*", "namespace=acme,globex")
	wantNamespaces(e, "[[acme 1] [globex 1]]")
	wantNamespaces(own, "[[acme 1]]")

	later.Set(1, numbered(1))
	putIn(later, "globex", 1, numbered(1))
	later.Sync()
	wantNamespaces(later, "[[globex 1]]")
	own.Sync("reset=namespace")
	wantNamespaces(own, "[[acme 1] [globex 1]]")
}

func TestAMisspeltNamespaceIsRefused(t *testing.T) {
	e := withTenants(t)
	refused := func(path string, parameters ...string) {
		t.Helper()
		e.Post(path, append(parameters, "namespace=globex,amce")...).WantError(http.StatusNotFound, `no namespace "amce"`, `"acme"`)
	}
	refused(syncKind)
	refused(syncKind, "kind=*")
	e.Sync()
	refused(syncKind)
	refused(verify)
	refused(newTable)
	e.Sync("namespace=*")
	refused(syncKind)

	// A tenant that has gone can still be named, so that its rows go.
	e.Delete(sandboxtest.In("acme", e.Key(1)))
	wantChanges(t, e.Sync("namespace=acme"), 0, 0, 1)
}

func TestRowsThatAFailedRunPublishedUnseenAreRemoved(t *testing.T) {
	e := withTenants(t)
	e.Sync("namespace=acme")
	var submitted atomic.Bool
	e.Backends.BigQuery.SetFaults(bigQueryFaults{LostJobReplyRate: 1})
	e.Backends.BigQuery.Intercept(func(ctx context.Context, call bigQueryCall) error {
		// The failed run drops its staging table, which the MERGE still needs.
		for call.Method == "tables.delete" && ctx.Err() == nil && !e.Backends.BigQuery.Stats().Jobs[1].Done {
			time.Sleep(time.Millisecond)
		}
		if strings.HasPrefix(call.Method, "jobs.") && call.Method != "jobs.run" && submitted.Swap(true) {
			return &googleapi.Error{Code: http.StatusForbidden, Message: "no", Errors: []googleapi.ErrorItem{{Reason: "accessDenied"}}}
		}
		return nil
	})
	wantFailed(t, e.Try(syncKind, "namespace=*"), "read a job")
	e.Backends.BigQuery.Intercept(nil)
	e.Backends.BigQuery.SetFaults(bigQueryFaults{})
	e.Eventually("its MERGE ends", func() bool { return len(e.Rows()) == 3 })
	e.Sync()
	wantNamespaces(e, "[[acme 1]]")
}
