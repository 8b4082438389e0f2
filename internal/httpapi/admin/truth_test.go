package admin_test

import (
	"net/http"
	"slices"
	"strings"
	"testing"

	"github.com/kindsync/kindsync/internal/rowcheck/bqload"
	"github.com/kindsync/kindsync/internal/sandbox/sandboxtest"
)

func (p page) wantNotIn(id string, texts ...string) page {
	p.env.TB.Helper()
	shown := textOf(p.byID(id))
	for _, text := range texts {
		if strings.Contains(shown, text) {
			p.env.TB.Errorf("#%s shows %q: %s", id, text, shown)
		}
	}
	return p
}

func TestOverviewFollowsWhatIsThere(t *testing.T) {
	e := start(t)
	settled(e, "").wantIn("unsynced", "has no entities")
	e.Set(1, person(1))
	e.Do(http.MethodPut, "/kv?key=k", "v").Want(http.StatusNoContent)
	e.Sync()
	settled(e, "").wantNotIn("unsynced", "has no entities").wantIn("unsynced", "own key-value store")
	visit(e, "/admin?name=zzz").wantIn("counts", "Tables 0").wantNotIn("counts", "Current").wantIn("verdict", "Every table is current")
	visit(e, "/admin?maxAge=0").wantNotIn("main", "1ns")
}

func TestTablesThatAreNoLongerSynced(t *testing.T) {
	e := start(t)
	e.Fill(1, 3, person)
	e.Sync()
	const dataset = "/admin/dataset?project=sandbox&dataset=d"
	visit(e, dataset).wantNotIn("main", "No longer synced")
	visit(e, tablePath(e)).press("Stop following", "confirm=K")
	visit(e, dataset).wantIn("left", "3 rows").follow("K").want(http.StatusGone, "rows stay in BigQuery").wantIn("rows", "3").
		follow("Sync it again…").press("Start sync").ended()

	other := e.For(t, "Other")
	other.Set(1, person(1))
	e.Do(http.MethodPut, "/config", "project: sandbox\ndataset: d\nkinds: [KOther]").Want(http.StatusOK)
	visit(e, dataset).wantNotIn("left", "KOther").follow("K").want(http.StatusGone, "file does not include this table")
}

func TestTablePageSaysWhatIsSo(t *testing.T) {
	service := start(t)
	filled := func(t *testing.T, kind string) *sandboxtest.Env {
		e := service.For(t, kind)
		e.Fill(1, 3, person)
		return e
	}

	t.Run("before the first sync", func(t *testing.T) {
		e := filled(t, "New")
		e.Dataset = "filed"
		e.Do(http.MethodPut, "/config", "project: sandbox\ndataset: filed\nkinds: [KNew]").Want(http.StatusOK)
		offers := []string{"Verify", "Query the rows", "Compare with"}
		visit(e, tablePath(e)).wantNotIn("main", offers...).press("Sync now").ended()
		visit(e, tablePath(e)).want(http.StatusOK, offers...)
	})
	t.Run("after a range", func(t *testing.T) {
		e := filled(t, "Range")
		e.SyncKeys(`startKey=["KRange",2]`)
		visit(e, tablePath(e)).wantIn("table-status", "The whole kind has not been synced")
	})
	t.Run("a restriction that waits for its rewrite", func(t *testing.T) {
		e := filled(t, "Pending")
		e.Sync()
		e.Try("/bq/sync/kind", "exclude=^pass", "maxReads=0")
		visit(e, tablePath(e)).wantIn("published", "Yet to be appliedExclude ^pass").wantNotIn("published", "new ones included")
		e.Sync()
		visit(e, tablePath(e)).wantNotIn("published", "Yet to be").wantIn("excluded", "password Whatever matches the pattern ^pass")
	})
	t.Run("a sample's namespace", func(t *testing.T) {
		e := service.For(t, "Sampled")
		e.Put(sandboxtest.Entity(sandboxtest.In("eu", e.Key(1)), properties{"state": []byte(pickle), "password": "x"}))
		e.Sync("namespace=eu", "exclude=password")
		visit(e, tablePath(e)).wantIn("withheld", `["KSampled",1] in eu`)
	})
	t.Run("a rebuild's bar", func(t *testing.T) {
		e := filled(t, "Rebuilt")
		e.Sync()
		e.Sync("rebuild=true")
		visit(e, tablePath(e)).wantIn("recent", "Full sync, done", "Rebuild, done")
	})
}

func TestRunPageSaysWhatIsSo(t *testing.T) {
	e := start(t)
	put := func(age int) { e.Put(sandboxtest.Entity(sandboxtest.In("eu", e.Key(1)), properties{"age": age})) }
	put(1)
	loaded, err := bqload.Build(e.Project, e.Entities(sandboxtest.Snapshot{Namespaces: []string{"eu"}}))
	e.Must(err)
	backup := e.BigQuery.DatasetInProject(e.Project, "backup")
	e.Must(backup.Create(t.Context(), nil))
	e.Must(loaded.Create(t.Context(), backup.Table("K")))
	put(2)
	e.Sync("namespace=eu")
	visit(e, tablePath(e)).follow("Compare with an export").press("Compare", "with=backup").ended().wantIn("columns", `["K",1] in eu`)

	put(3)
	holdAppends(e, 0)
	run := "/admin/runs/" + e.Begin("/bq/sync/kind", "kind=*", "namespace=eu").ID
	e.Eventually("the kinds are running", func() bool { return strings.Contains(textOf(visit(e, run).byID("doing")), "%") })
	visit(e, run).wantIn("doing", "Working through the kinds")
}

const pickle = "\x80\x02}q\x00."

func TestPreviewSaysWhatIsSo(t *testing.T) {
	e := start(t)
	e.Set(1, properties{"state": []byte(pickle), "password": "x"})
	form := visit(e, formOfKind+"K").wantIn("preview", "Cloud Scheduler", "“Sync every” is not set").wantIn("columns", "state BYTES")
	form.press("Preview", "every=1d").wantNotIn("preview", "Cloud Scheduler")
	form.press("Preview", "exclude=password").wantIn("columns", "it is a pickle", "withheld").wantNotIn("columns", "BYTES")
	form.press("Preview", "exclude=password", "raw=state").wantIn("columns", "state BYTES")
	form.press("Preview", "hash=state").wantNotIn("columns", "withheld")
	form.press("Preview", "kind=*").wantNotIn("preview", "under kinds")

	linked := visit(e, "/admin/sync?kind=K&dataset=d")
	if got := []string{valueOf(linked.byID("project"), "value"), valueOf(linked.byID("dataset"), "value")}; !slices.Equal(got, []string{"sandbox", "d"}) {
		t.Errorf("the destination is %q", got)
	}
}
