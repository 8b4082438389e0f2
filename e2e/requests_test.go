package e2e

import (
	"fmt"
	"net/http"
	"net/url"
	"strings"
	"testing"

	"cloud.google.com/go/datastore"

	"github.com/kindsync/kindsync/internal/bqsync"
	"github.com/kindsync/kindsync/internal/bqsync/table"
	"github.com/kindsync/kindsync/internal/httpapi/web"
)

type runsPage struct {
	Runs []*bqsync.RunView
	Next string
}

func listRuns(e *env, query string) (page runsPage) {
	e.TB.Helper()
	e.Do(http.MethodGet, "/runs?"+query, "").Want(http.StatusOK).Decode(&page)
	return page
}

func TestABadRequestNamesItsParameterAndStartsNothing(t *testing.T) {
	e := local(t, options{Settings: settings{"ALLOWED_DESTINATIONS": "sandbox"}})
	e.Kind = "Order"
	e.Set(1, props{"n": 1, "f": 1.5})
	putIn(e.For(t, "Elsewhere"), "tenant", 1, numbered(1))
	const to = "?project=sandbox&dataset=d"
	const kind, entity = syncKind + to + "&kind=Order", syncEntity + to
	q := url.QueryEscape
	inTenant := (&datastore.Key{Kind: "Order", ID: 1, Namespace: "tenant"}).Encode()

	for _, c := range []struct {
		path   string
		status int
		text   string
	}{
		{syncKind + "?dataset=d&kind=Order", 400, "project"},
		{syncKind + "?project=sandbox&kind=Order", 400, "dataset"},
		{syncKind + to, 400, "kind"},
		{kind + "&exlude=secret", 400, `did you mean "exclude"`},
		{kind + "&Exclude=secret", 400, `did you mean "exclude"`},
		{kind + "&exclude=(", 400, "exclude"},
		{kind + "&json=[", 400, "json"},
		{kind + "&exclude=a+", 400, "%2B"},
		{kind + "&exclude=%zz", 400, "does not parse"},
		{kind + "&exclude=a;b", 400, "does not parse"},
		{kind + "&exclude=" + strings.Repeat("a", 20_000), 400, "exclude"},
		{kind + "&exclude=" + strings.Repeat("a", web.MaxParameterBytes), 414, "longer than"},
		{kind + "&kind=Other", 400, "kind"},
		{kind + "&queue=nowhere", 400, "queue"},
		{kind + "&queue=a/b", 400, "queue"},
		{kind + "&mode=fast", 400, "mode"},
		{kind + "&mode=incremental", 400, "updatedField"},
		{kind + "&mode=incremental&updatedField=n&exclude=n", 400, "updatedField"},
		{kind + "&namespace=a/b", 400, "namespace"},
		{kind + "&database=a", 400, "database"},
		{kind + "&table=a.b", 400, "table"},
		{kind + "&table=*", 400, "table"},
		{kind + "&wait=soon", 400, "wait"},
		{kind + "&dryRun", 400, "dryRun"},
		{kind + "&parallelism=0", 400, "parallelism"},
		{kind + "&maxReads=-1", 400, "maxReads"},
		{kind + "&freshness=5", 400, "freshness"},
		{kind + "&deletes=never", 400, "deletes"},
		{kind + "&reset=exlude", 400, `did you mean "exclude"`},
		{kind + "&partitionBy=n", 400, "partitionBy"},
		{kind + "&clusterBy=f", 400, "clusterBy"},
		{syncKind + to + "&kind=*&reset=json,clusterBy", 400, "cannot go with clusterBy"},
		{kind + "&excludeKinds=a", 400, "excludeKinds"},
		{kind + "&source=dynamodb", 403, "not an allowed source"},
		{syncKind + to + "&kind=*&table=t", 400, "table"},
		{syncKind + to + "&kind=*&excludeKinds=(", 400, "excludeKinds"},
		{syncKind + to + "&kind=order", 404, `nearest kind is "Order"`},
		{syncKind + to + "&kind=OrderElsewhere", 404, "tenant"},
		{syncKind + to + "&kind=kindsync_run", 400, "kind"},
		{syncKind + to + "&kind=__Stat_Kind__", 400, "kind"},
		{syncKind + "?project=other&dataset=d&kind=Order", 403, "not an allowed destination"},
		{syncKind + "?project=a%60b&dataset=d&kind=Order", 400, "project"},
		{syncKind + "?project=sandbox&dataset=a-b&kind=Order", 400, "dataset"},
		{syncKind + "?project=sandbox&dataset=d_kindsync&kind=Order", 400, "dataset"},
		{entity, 400, "startKey"},
		{entity + "&startKey=nonsense", 400, "startKey"},
		{entity + "&startKey=" + datastore.IncompleteKey("Order", nil).Encode(), 400, "startKey"},
		{entity + "&startKey=" + q(`["Order",1]`) + "&endKey=" + q(`["Other",2]`), 400, "endKey"},
		{entity + "&startKey=" + q(`["Order",10]`) + "&endKey=" + q(`["Order",9]`), 400, "endKey"},
		{entity + "&startKey=" + inTenant + "&namespace=other", 400, "namespace"},
		{entity + "&startKey=" + inTenant + "&endKey=" + datastore.IDKey("Order", 2, nil).Encode(), 400, "endKey"},
		{entity + "&startKey=" + q(`["Order",1]`) + "&namespace=*", 400, "namespace"},
		{verify + to + "&kind=Order", 404, "no synced table"},
		{newTable + to + "&kind=*", 400, "kind"},
		{newTable + to + "&kind=Nothing", 404, "kind"},
		{"/schema", 400, "kind"},
		{"/schema?kind=Nothing", 404, "kind"},
		{"/runs?state=odd", 400, "state"},
		{"/runs?table=t", 400, "table"},
		{"/runs?after=x", 400, "after"},
		{"/runs/unknown", 404, "no run"},
		{"/status?maxAge=1", 400, "maxAge"},
		{"/nowhere", 404, "no route"},
		{"/runs/x/cancel", 405, "GET"},
	} {
		t.Run(fmt.Sprintf("%.90s", c.path), func(t *testing.T) {
			e.For(t, "").Do(http.MethodGet, c.path, "").WantError(c.status, c.text)
		})
	}

	const form = "application/x-www-form-urlencoded"
	e.Do(http.MethodPost, kind, `{"exclude": "secret"}`, "Content-Type", "application/json").WantError(415, "not a form")
	e.Do(http.MethodPost, kind, "exclude=secret.+", "Content-Type", form).WantError(400, "%2B")
	e.Do(http.MethodPost, kind, `exclude=id\d+x`, "Content-Type", form).WantError(400, "%2B")
	e.Do(http.MethodPost, kind, strings.Repeat("a", web.MaxParameterBytes+1), "Content-Type", form).WantError(413)
	e.Do(http.MethodGet, kind, "", "Sec-Fetch-Site", "cross-site").WantError(403)

	want(t, "writes to Datastore", e.Backends.Datastore.Stats().Writes, 0)
	want(t, "tasks", e.Backends.Tasks.Stats().Created, 0)
	want(t, "datasets made", e.Backends.BigQuery.Stats().Calls["datasets.insert"], 0)
}

func TestPatternsAreUnitedAndMayHoldSpaces(t *testing.T) {
	e := local(t, options{})
	e.Set(1, props{"first name": 1, "aaa": 2, "b": 3, "kept": 4})
	e.WantDone(e.Do(http.MethodPost, syncKind+"?project=sandbox&dataset=d&kind=K&wait=true&exclude=^a%2B$&exclude=^b$",
		"exclude=first+name", "Content-Type", "application/x-www-form-urlencoded").Run())
	wantColumns(e, "kept INTEGER")
}

func TestAMissingDatasetNeedsALocation(t *testing.T) {
	e := local(t, options{Settings: settings{"BIGQUERY_LOCATION": ""}})
	e.Set(1, numbered(1))
	e.Post(syncKind).WantError(http.StatusNotFound, "dataset")
}

func TestRunsArePagedAndFiltered(t *testing.T) {
	e := local(t, options{})
	e.Set(1, numbered(1))
	first, other := e.Sync(), e.Sync("table=Other")
	failed := e.Try(syncKind, "maxReads=0")
	ids := func(page runsPage) (all string) {
		for _, run := range page.Runs {
			all += run.ID + " "
		}
		return all + page.Next
	}
	want(t, "first page", ids(listRuns(e, "limit=2")), failed.ID+" "+other.ID+" "+other.ID)
	want(t, "last page", ids(listRuns(e, "limit=2&after="+other.ID)), first.ID+" ")
	want(t, "by state", ids(listRuns(e, "state=failed")), failed.ID+" ")
	want(t, "by table and state", ids(listRuns(e, "state=done&table="+first.Table)), first.ID+" ")
}

func TestStatusListsTablesThatFailedOrAreOld(t *testing.T) {
	e := local(t, options{})
	status := func(query string, code int) (listed string) {
		t.Helper()
		var reply struct{ Tables []table.Status }
		e.Do(http.MethodGet, "/status"+query, "").Want(code).Decode(&reply)
		for _, table := range reply.Tables {
			listed += table.Table + " " + string(table.State) + ";"
		}
		return listed
	}
	e.Set(1, numbered(1))
	e.Sync()
	e.Sync("table=Other")
	want(t, "fresh", status("?maxAge=1h", 200), "sandbox:d.K ok;sandbox:d.Other ok;")
	want(t, "old", status("?maxAge=1ns", 503), "sandbox:d.K stale;sandbox:d.Other stale;")
	e.Try(syncKind, "maxReads=0")
	want(t, "failed", status("", 503), "sandbox:d.K failed;")
	e.SyncKeys("startKey=" + key(e.Key(1)))
	want(t, "after only a range", status("", 503), "sandbox:d.K failed;")
	e.Sync()
	status("", 200)

	metrics := string(e.Do(http.MethodGet, "/metrics", "").Want(200).Body)
	for _, line := range []string{`kindsync_runs_total{mode="full",state="done"} 3`, `kindsync_runs_total{mode="full",state="failed"} 1`} {
		want(t, "metrics have "+line, strings.Contains(metrics, line), true)
	}
	e.Do(http.MethodGet, "/health", "").Want(200)
	e.Do(http.MethodGet, "/preflight?project=sandbox&dataset=d", "").Want(200)
	e.Do(http.MethodGet, "/preflight?queue=nowhere", "").Want(503)

	e.RemoveData()
	want(t, "once removed", status("", 200), "")
	want(t, "entities left", len(e.Entities(now)), 0)
}
