//go:build browser

package admin_test

import (
	"context"
	"fmt"
	"net/http"
	"net/url"
	"testing"

	"github.com/chromedp/chromedp"
	"github.com/chromedp/chromedp/kb"
	"google.golang.org/api/googleapi"
	"google.golang.org/protobuf/proto"

	"github.com/kindsync/kindsync/internal/sandbox/bigquery"
	"github.com/kindsync/kindsync/internal/sandbox/sandboxtest"
)

func TestBrowserSaysWhatHappened(t *testing.T) {
	service := openTab(t, start(t))

	t.Run("overflow outlasts runs that read nothing", func(t *testing.T) {
		e, b := service.in(t, "Zip")
		e.Set(1, properties{"zip": 1})
		e.Sync()
		e.Fill(1, 5, func(int) properties { return properties{"zip": "N1"} })
		e.Sync()
		e.Verify("repair=true")
		b.open(tablePath(e))
		for _, text := range []string{"zip", "type is not its column's", `["KZip",1]`, "5 of 5", "“Rebuild”"} {
			b.sees("#overflow", text)
		}
		e.Sync("rebuild=true")
		b.reload()
		b.until(`!document.querySelector("#overflow table")`)
	})
	t.Run("a repair has the verification's scope", func(t *testing.T) {
		e, b := service.in(t, "Tenant")
		inEU := sandboxtest.In("eu", e.Key(1))
		e.Put(sandboxtest.Entity(inEU, person(1)), sandboxtest.Entity(e.Key(1), person(1)))
		e.Sync("namespace=*")
		e.Put(sandboxtest.Entity(inEU, person(2)), sandboxtest.Entity(e.Key(1), person(2)))
		b.open(tablePath(e))
		b.do(click("[name=deep]"), typeInto("[name=namespace]", "eu"))
		b.leave(click("[value=verify]"))
		b.leave(click("#repair"))
		b.sees("#run-findings", "Differences found and repaired")
		b.sees("#run-heading", "Deep repair")
		b.sees("#updated", "1")
	})
	t.Run("a run is named for what it did", func(t *testing.T) {
		e, b := service.in(t, "Named")
		e.Set(7, person(7))
		b.open("/admin/runs/" + e.Sync("rebuild=true").ID)
		b.sees("#run-heading", "Rebuild")
		b.open("/admin/runs/" + e.Verify().ID)
		b.sees("#stale", "not checked")
		b.sees("#run-findings", "Tick “Deep”")
		b.lacks("#run-findings", "No differences")
	})
	t.Run("an entity that is not there", func(t *testing.T) {
		e, b := service.in(t, "One")
		e.Set(7, person(7))
		for key, state := range map[string]string{`["KOne","7"]`: "Not found", `["KOne",7]`: "Done"} {
			b.open("/admin/runs/" + e.SyncKeys("startKey="+key, "endKey="+key).ID)
			b.sees("h1", state)
		}
	})
	t.Run("the dataset's exclusions", func(t *testing.T) {
		e, b := service.in(t, "Secret")
		e.Dataset = "secrets"
		e.Set(1, person(1))
		e.Sync("kind=*", "exclude=password,card", "excludeKinds=^K[^S]")
		b.open("/admin/sync?project=sandbox&dataset=secrets")
		b.sees("#stored", "password")
		b.do(typeInto("#kind", "*"))
		b.sees("#estimate", "Leaves out card password")
		b.do(chromedp.EmulateViewport(320, 640), click("#lift-exclude-0"))
		b.sees("#cautions", "exclude card will no longer apply")
		b.until(`document.querySelector("[value=sync]").getBoundingClientRect().bottom - document.getElementById("cautions").lastElementChild.getBoundingClientRect().top < innerHeight / 2`)
		b.leave(click("[value=sync]"))
		b.sees("h1", "Done")
		e.WantQuery("SELECT card.brand FROM $T", "[[visa]]")
		b.open(tablePath(e))
		b.sees("#excluded", "password")
	})
	t.Run("repeated spaces", func(t *testing.T) {
		e, b := service.in(t, "Two  spaces")
		e.Set(1, properties{"a  b": 1})
		e.Sync()
		b.open(tablePath(e))
		b.sees("h1", "Two  spaces")
		b.sees("#schema", "a  b")
	})
	t.Run("SQL", func(t *testing.T) {
		e, b := service.in(t, "Queried")
		e.Fill(1, 3, person)
		e.Sync()
		for sql, want := range map[string]string{"SELECT CAST(2338215.36 AS FLOAT64)": "2338215.36", "DELETE FROM d.KQueried WHERE TRUE": "Rows changed: 3"} {
			b.open("/admin/sql?sql=" + url.QueryEscape(sql))
			b.leave(click("#run-query"))
			b.sees("#result", want)
		}
	})
	t.Run("an expiry reads as it was typed", func(t *testing.T) {
		_, b := service.in(t, "")
		for typed, want := range map[string]string{"2h": "in 2 h, at 20", "48h": "in 48 h, at 20", "30d": "in 30 days, at 20"} {
			b.open("/admin/kv?key=" + typed)
			b.fill("#ttl", typed)
			b.leave(click("[value=set]"))
			b.sees("#entry", want)
		}
	})
	t.Run("a mistyped address", func(t *testing.T) {
		e, b := service.in(t, "")
		b.open("/admn")
		b.sees("main", "There is no page")
		e.Do(http.MethodGet, "/admn", "").WantError(http.StatusNotFound, "no route")
	})
}

func TestBrowserOverviewFilters(t *testing.T) {
	e := start(t)
	b := openTab(t, e)
	for _, kind := range []string{"Failed", "Old", "Scheduled"} {
		e.For(t, kind).Set(1, person(1))
	}
	e.For(t, "Old").Sync()
	e.For(t, "Scheduled").Sync("every=1d")
	b.open("/admin?maxAge=1d")
	b.sees("h1", "Every table is current")
	b.open("/admin?maxAge=soon")
	b.sees("h1", "“Stale after” is not a valid duration")
	b.leave(click("#tables th a"))
	b.sees("h1", "KOld")

	e.For(t, "Failed").Try("/bq/sync/kind", "maxReads=0")
	b.open("/admin?maxAge=1ns&name=K")
	b.leave(click("#state-trouble"))
	b.leave(click("#recheck"))
	b.holds("[type=search]", "K")
	b.sees("#tables", "KFailed")
	b.sees("#tables", "KOld")
	b.lacks("#tables", "KScheduled")
	b.do(chromedp.EmulateViewport(320, 640))
	b.until(`document.querySelector("[type=search]").clientWidth > 200`)
}

func TestBrowserProgressIsOfTheKind(t *testing.T) {
	e, b := startWithScriptKind(t)
	e.SyncKeys(`startKey=["<script>",1]`, `endKey=["<script>",1]`)
	holdAppends(e, 1)
	b.open("/admin/runs/" + e.Begin("/bq/sync/kind").ID)
	b.sees("#doing", "50% of about 40")
}

func TestBrowserCountsRunsThatHaveNotEnded(t *testing.T) {
	e, b := startWithScriptKind(t)
	e.Fill(41, 100, person)
	e.For(t, "Later").Set(1, person(1))
	holdAppends(e, 3)
	parent := e.Begin("/bq/sync/kind", "kind=*", "parallelism=1")
	b.open("/admin/runs")
	b.until(`[...document.querySelectorAll("[data-label='Entities read']")].map((cell) => cell.innerText).join() === "60,60"`)

	b.open("/admin/runs/" + parent.ID)
	b.do(click("#cancel-open"))
	b.leave(click("#cancel-run"))
	b.until(`[...document.querySelectorAll("#run-kinds .state")].map((state) => state.innerText).join() === "Cancelled,Cancelled"`)
	child := e.GetRun(e.GetRun(parent.ID).Kinds[0].Run)
	b.sees("#run-progress", fmt.Sprint("Billed reads\n", child.BilledReads))
}

func TestBrowserNamesABackendThatIsDown(t *testing.T) {
	datastoreDown := func(e *sandboxtest.Env) {
		over := e.TB.Context()
		e.Backends.Datastore.Intercept(func(ctx context.Context, _ string, _ proto.Message) error {
			select {
			case <-ctx.Done():
				return ctx.Err()
			case <-over.Done():
				return nil
			}
		})
	}
	bigQueryDown := func(e *sandboxtest.Env) {
		e.Backends.BigQuery.Intercept(func(context.Context, bigquery.Call) error {
			return &googleapi.Error{Code: http.StatusServiceUnavailable}
		})
	}
	for name, test := range map[string]func(*sandboxtest.Env, tab){
		"a look-up": func(e *sandboxtest.Env, b tab) {
			b.open("/admin/kv")
			datastoreDown(e)
			b.leave(typeInto("#key", "k"+kb.Enter))
			b.until(`!document.getElementById("value")`)
			b.sees("main", "Datastore is not answering")
		},
		"a sync": func(e *sandboxtest.Env, b tab) {
			b.open("/admin/sync?kind=K&exclude=password")
			bigQueryDown(e)
			b.leave(click("[value=sync]"))
			b.sees(".refusal", "BigQuery is not answering")
			b.holds("#exclude", "password")
		},
		"the overview": func(e *sandboxtest.Env, b tab) {
			settled(e, "").wantIn("passed-checks", "checks pass")
			bigQueryDown(e)
			b.open("/admin")
			b.lacks("#passed-checks", "checks pass")
			b.sees("h1", "BigQuery could not be asked")
		},
		"a table that has gone": func(e *sandboxtest.Env, b tab) {
			b.open(tablePath(e))
			e.Do(http.MethodPost, "/bq/table/forget?table=sandbox:d.K", "").Want(http.StatusOK)
			b.do(click("#pause"), click("#pause"))
			b.sees("#offline", "is not synced")
		},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			e := start(t)
			e.Set(1, person(1))
			e.Sync()
			test(e, openTab(t, e))
		})
	}
}
