package e2e

import (
	"fmt"
	"net/http"
	"slices"
	"strings"
	"testing"
	"time"

	"cloud.google.com/go/bigquery"
	pb "cloud.google.com/go/datastore/apiv1/datastorepb"

	"github.com/kindsync/kindsync/internal/bqsync"
	"github.com/kindsync/kindsync/internal/rowcheck"
	"github.com/kindsync/kindsync/internal/rowcheck/bqload"
	"github.com/kindsync/kindsync/internal/sandbox/sandboxtest"
)

const compareRoute = "/bq/compare"

// twinIn gives an Env whose table, $T, is the one of the same name in another dataset.
func twinIn(e *env, dataset string) *env {
	other := *e
	other.Dataset = dataset
	return &other
}

// load does what bq load --replace does with an export of some entities, in the dataset "loaded".
func load(e *env, app string, entities []*pb.Entity) bqload.Table {
	e.TB.Helper()
	table, err := bqload.Build(app, entities)
	e.Must(err)
	ctx, loaded := e.TB.Context(), twinIn(e, "loaded")
	if dataset := e.BigQuery.DatasetInProject(e.Project, "loaded"); loaded.Metadata() != nil {
		e.Must(loaded.Table().Delete(ctx))
	} else if _, err := dataset.Metadata(ctx); err != nil {
		e.Must(dataset.Create(ctx, nil))
	}
	e.Must(table.Create(ctx, loaded.Table()))
	return table
}

func loadExport(e *env, app string, namespaces ...string) bqload.Table {
	e.TB.Helper()
	return load(e, app, e.Entities(snapshot{Namespaces: namespaces}))
}

func exportView(e *env) (bigquery.Schema, []sandboxtest.Row) {
	e.TB.Helper()
	return twinIn(e, "views").ViewRows("")
}

func compare(e *env, parameters ...string) *bqsync.RunView {
	e.TB.Helper()
	return e.WantDone(e.Try(compareRoute, parameters...))
}

// differences sums up a comparison. It is empty if there are none.
func differences(run *bqsync.RunView) string {
	found := run.Findings
	if found.Missing+found.Extra+found.Stale == 0 && len(found.Columns)+len(found.Samples) == 0 {
		return ""
	}
	text := fmt.Sprintf("missing %d, extra %d, stale %d %v", found.Missing, found.Extra, found.Stale, found.Causes)
	for _, column := range found.Columns {
		text += fmt.Sprintf("; %s %v", column.Column, column.Causes)
	}
	return text
}

func samples(run *bqsync.RunView) string {
	var lines []string
	for _, sample := range run.Samples {
		lines = append(lines, strings.TrimSpace(fmt.Sprint(sample.Difference, " ", sample.Key, " ", sample.Cause, " ", sample.Namespace)))
	}
	slices.Sort(lines)
	return strings.Join(lines, "\n")
}

func TestKeysAreRecordsAtEveryDepth(t *testing.T) {
	e := local(t, options{})
	const odd = "a\", \"b\\\n名前 😀 </>"
	customer, abroad := e.Key("Region", odd, 1<<53+1), sandboxtest.In("eu", e.Key("7"))
	e.Put(sandboxtest.Entity(e.Key("Shop", -5, odd), props{
		"customer": customer, "seen": list{customer, e.Key(2)}, "abroad": abroad,
		"lines": list{props{"product": e.Key("p")}}, "address": props{"city": props{"mayor": customer}}, "a/b": 1,
	}))
	e.Sync("exportViews=views", "namespace=*")
	v := twinIn(e, "views")
	v.WantQuery("SELECT __key__.* FROM $T", fmt.Sprintf(`[[ %s "Shop", -5, "K", "%s" K %[2]s <nil>]]`, e.Project, odd))
	v.WantQuery("SELECT customer.id, customer.name, customer.kind, address.city.mayor.path = customer.path, seen[1].id, seen[0].id, lines[0].product.name FROM $T",
		"[[9007199254740993 <nil> K true 2 9007199254740993 p]]")
	v.WantQuery("SELECT abroad.namespace, abroad.name, abroad.id, au2f_b, address.__key__.id, __has_error__, ARRAY_LENGTH(__error__) FROM $T", "[[eu 7 <nil> 1 <nil> false 0]]")
}

func TestAnExportViewFollowsItsTableInTheSameRun(t *testing.T) {
	e := local(t, options{})
	v := twinIn(e, "views")
	e.Set(1, props{"n": 1, "part": props{"a": 1}, "gone": true})
	e.Set(2, props{"n": 2})
	e.Sync("exportViews=views", rarely)
	v.WantQuery("SELECT __key__.id, n FROM $T ORDER BY 1", "[[1 1] [2 2]]")

	e.Set(1, props{"n": 1.5, "part": props{"a": 2, "b": e.Key(2)}, "added": "x"})
	e.Sync()
	v.WantQuery("SELECT n, part.a, part.b.id, added, gone FROM $T WHERE __key__.id = 1", "[[1.5 2 2 x <nil>]]")

	deliver(e, changesOf(e, func() { e.Set(2, props{"flushed": e.Key(1)}) })...)
	e.WantDone(flushNow(e))
	v.WantQuery("SELECT flushed.id FROM $T WHERE __key__.id = 2", "[[1]]")

	e.Set(1, props{"n": "text"})
	e.Sync("rebuild=true")
	fields, _ := exportView(e)
	want(t, "columns after a rebuild", len(fields), 5)

	e.Delete(e.Key(2))
	e.Sync("deletes=keep")
	e.WantQuery("SELECT COUNT(*) FROM $T", "[[2]]")
	v.WantQuery("SELECT __key__.id, n FROM $T", "[[1 text]]")

	e.Sync("exportViews=elsewhere")
	want(t, "the first view is still there", v.Metadata() != nil, false)
	twinIn(e, "elsewhere").WantQuery("SELECT n FROM $T", "[[text]]")
	e.Sync("reset=exportViews")
	want(t, "the second view is still there", twinIn(e, "elsewhere").Metadata() != nil, false)
	want(t, "grants", fmt.Sprint(viewGrants(e)), "[]")
}

func viewGrants(e *env) (views []string) {
	dataset, err := e.BigQuery.DatasetInProject(e.Project, e.Dataset).Metadata(e.TB.Context())
	e.Must(err)
	for _, entry := range dataset.Access {
		if entry.View != nil {
			views = append(views, entry.View.DatasetID+"."+entry.View.TableID)
		}
	}
	return views
}

func TestExportLikeGivesTheOldColumnsAndOutlivesTheOldTable(t *testing.T) {
	e := local(t, options{Settings: settings{"BATCH_SIZE": "2"}})
	v := twinIn(e, "views")
	e.Set(1, props{"zip": 10011, "retired": true, "total": 1})
	e.Set(2, props{"zip": 94110, "total": 2.5})
	e.Set(3, props{"zip": "SW1A"})
	loaded := loadExport(e, "s~"+e.Project)
	e.Set(1, props{"zip": 10011, "total": 1, "added": "x"})

	run := e.Sync("exportViews=views", "exportLike=loaded")
	wantWarning(t, run, "retired")
	want(t, "unfilled", fmt.Sprint(run.UnfilledColumns), "[retired]")
	want(t, "grants", fmt.Sprint(viewGrants(e)), "[views.K]")
	check := func() {
		t.Helper()
		fields, _ := exportView(e)
		want(t, "the old columns", columns(fields[:len(loaded.Schema)]), columns(loaded.Schema))
		want(t, "the new column", fields[len(loaded.Schema)].Name, "added")
		v.WantQuery("SELECT zip.provided, zip.integer, zip.string, total.integer, total.float, retired FROM $T ORDER BY __key__.id",
			"[[integer 10011 <nil> 1 <nil> <nil>] [integer 94110 <nil> <nil> 2.5 <nil>] [string <nil> SW1A <nil> <nil> <nil>]]")
	}
	check()
	e.Must(twinIn(e, "loaded").Table().Delete(t.Context()))
	e.Must(v.Table().Delete(t.Context()))
	e.Sync("rebuild=true")
	check()
}

func TestAViewTakesTheOldTablesPlaceOnlyOnceThatIsDropped(t *testing.T) {
	e := local(t, options{})
	old := twinIn(e, "loaded")
	e.Set(1, props{"n": 1, "retired": true})
	loadExport(e, e.Project)
	e.Set(1, numbered(2))
	e.Post(syncKind, "exportViews=loaded").WantError(http.StatusConflict, "loaded.K")
	e.Sync("exportViews=views")
	e.Set(1, props{"n": 2, "added": 1})
	wantWarning(t, e.Sync("exportViews=loaded", "exportLike=loaded"), "is still there")
	old.WantQuery("SELECT n FROM $T", "[[1]]")
	twinIn(e, "views").WantQuery("SELECT added FROM $T", "[[1]]")

	e.Must(old.Table().Delete(t.Context()))
	e.Sync()
	old.WantQuery("SELECT n, retired FROM $T", "[[2 <nil>]]")
	want(t, "grants", fmt.Sprint(viewGrants(e)), "[loaded.K]")
	e.Post(compareRoute).WantError(http.StatusBadRequest, "could only agree")
}

func TestRestrictionsHoldInAnExportView(t *testing.T) {
	e := local(t, options{Settings: settings{"HASH_KEY": strings.Repeat("k", 32), "BATCH_SIZE": "1"}})
	v := twinIn(e, "views")
	e.Set(1, props{"ssn": 123456789, "email": "a@example.com", "profile": props{"pin": "secret-pin", "age": 3}})
	e.Set(2, props{"ssn": "secret-ssn", "profile": "flat"})
	loadExport(e, e.Project)
	e.Sync("exportViews=views", "exportLike=loaded")
	v.WantQuery("SELECT ssn.string FROM $T WHERE __key__.id = 2", "[[secret-ssn]]")

	e.Sync(`exclude=ssn|profile\.pin`, "hash=email")
	if all := v.Query("SELECT TO_JSON_STRING(t) FROM $T AS t"); strings.Contains(all, "secret") || strings.Contains(all, "123456789") || strings.Contains(all, "example.com") {
		t.Errorf("the view has %s", all)
	}
	v.WantQuery("SELECT profile.entity.age, email IS NOT NULL FROM $T WHERE __key__.id = 1", "[[3 true]]")
	want(t, "differences", differences(compare(e)),
		"missing 0, extra 0, stale 2 map[excluded:1 hashed:1]; email map[hashed:1]; profile map[excluded:1]; ssn map[excluded:2]")
}

func TestComparingSeparatesRealDifferencesFromExpectedOnes(t *testing.T) {
	e := local(t, options{})
	e.Fill(1, 6, func(id int) props { return props{"n": id, "note": "private-value"} })
	e.Set(7, props{"note": rowcheck.WithMeaning(15, strings.Repeat("é", 40_000))})
	e.Put(sandboxtest.Entity(sandboxtest.In("other", e.Key(1)), numbered(1)))
	loadExport(e, "s~"+e.Project, "", "other")
	exported := "asOf=" + time.Now().UTC().Format(time.RFC3339Nano)
	e.Sync("deletes=keep")
	e.Set(1, props{"n": 10, "note": "private-value", "added": true})
	e.Set(8, numbered(8))
	e.Delete(e.Key(2))
	e.Sync()
	e.Query("UPDATE $T SET n = -1 WHERE __id__ = 3")
	e.Query("DELETE FROM $T WHERE __id__ = 4")
	twinIn(e, "loaded").Query("DELETE FROM $T WHERE __key__.id = 5")

	reply := e.Post(compareRoute, "with="+e.Project+":loaded.K", exported, "wait=true").Want(http.StatusOK)
	run := reply.Run()
	want(t, "use of Datastore for entities", run.EntitiesRead, 0)
	want(t, "differences", differences(run), "missing 2, extra 2, stale 3 map[changedSinceExport:3 cutAt64KB:1 undetermined:1 unexplained:2]; "+
		"n map[changedSinceExport:1 unexplained:1]; note map[cutAt64KB:1]")
	wantWarning(t, run, `1 row of the loaded table, from namespaces that the synced table does not follow, such as "other"`)
	want(t, "rows of other namespaces", compare(e, "with=loaded", "namespace=*").Causes["namespaceNotFollowed"], 1)
	want(t, "samples", samples(run), `extra ["K",5] unexplained
extra ["K",8] changedSinceExport
missing ["K",2] changedSinceExport
missing ["K",4] undetermined
stale ["K",1] changedSinceExport
stale ["K",3] unexplained
stale ["K",7] cutAt64KB`)
	if text := fmt.Sprint(run.NotChecked); !strings.Contains(text, "added") || strings.Contains(string(reply.Body), "private-value") {
		t.Errorf("the reply is %s", reply.Body)
	}
}

func TestEveryKindGetsAViewAndAComparison(t *testing.T) {
	e := local(t, options{})
	a, b, c := e.For(t, "a"), e.For(t, "b"), e.For(t, "c")
	for _, kind := range []*env{a, b} {
		kind.Set(1, numbered(1))
		loadExport(kind, e.Project)
	}
	twinIn(b, "loaded").Query("UPDATE $T SET n = 2 WHERE TRUE")
	e.Sync("kind=*", "exportViews=views", "exportLike=loaded")
	want(t, "rows that differ", compare(e, "kind=*").Stale, 1)

	c.Set(1, numbered(3))
	wantWarning(t, c.Sync(), "There is no table")
	twinIn(c, "views").WantQuery("SELECT n FROM $T", "[[3]]")
	want(t, "grants", len(viewGrants(e)), 3)

	unsynced := e.For(t, "d")
	unsynced.Fill(1, 4, numbered)
	loadExport(unsynced, e.Project)
	run := compare(e, "kind=*")
	wantWarning(t, run, "no loaded table of the same name: Kc")
	wantWarning(t, run, "missing: Kd")
	want(t, "differences", differences(run), "missing 4, extra 0, stale 1 map[undetermined:4 unexplained:1]")
	e.Post(compareRoute, "kind=*", "dryRun=true").Want(http.StatusOK)
}

func TestBadExportParametersAreRefused(t *testing.T) {
	e := local(t, options{Settings: settings{"ALLOWED_DESTINATIONS": "sandbox:d,sandbox:views,sandbox:loaded,sandbox:abroad"}})
	e.Set(1, numbered(1))
	loadExport(e, e.Project)
	e.Must(e.BigQuery.DatasetInProject(e.Project, "abroad").Create(t.Context(), &bigquery.DatasetMetadata{Location: "asia-east1"}))
	e.Post(compareRoute, "with=loaded.K").WantError(http.StatusNotFound, "sync")
	e.Sync()
	for _, c := range []struct {
		route, parameter string
		status           int
		text             string
	}{
		{syncKind, "exportViews=" + e.Dataset, http.StatusBadRequest, "a dataset of its own"},
		{syncKind, "exportViews=true", http.StatusBadRequest, "not a switch"},
		{syncKind, "exportLike=" + e.Dataset, http.StatusBadRequest, "synced tables"},
		{syncKind, "exportViews=a-b", http.StatusBadRequest, "exportViews"},
		{syncKind, "exportViews=public", http.StatusForbidden, "not an allowed destination"},
		{syncKind, "exportViews=abroad", http.StatusConflict, "asia-east1"},
		{syncKind, "exportLike=laoded", http.StatusNotFound, "laoded"},
		{compareRoute, "asOf=2020-01-01T00:00:00Z", http.StatusBadRequest, "with"},
		{compareRoute, "with=loaded.Typo", http.StatusNotFound, "Typo"},
		{compareRoute, "with=" + e.Dataset + ".K", http.StatusBadRequest, "not loaded from an export"},
		{compareRoute, "asOf=2020-01-01 00:00:00", http.StatusBadRequest, "zone"},
		{compareRoute, "repair=true", http.StatusBadRequest, "repair"},
	} {
		e.Post(c.route, c.parameter).WantError(c.status, c.text)
	}
	for _, with := range []string{"loaded", "loaded.K", "`sandbox.loaded.K`", " sandbox:loaded.K "} {
		want(t, "differences", differences(compare(e, "with="+with, "asOf=gs://bucket/2020-01-01T00:00:00_12345/")), "")
	}
}

func TestARecordWithoutAKeyShowsAnEmbeddedEntityInOverflow(t *testing.T) {
	e := local(t, options{Settings: settings{"BATCH_SIZE": "2"}})
	e.Set(1, props{"address.city": "A", "address.geo.zip": 1, "price": 1})
	loadExport(e, e.Project)
	e.Fill(1, 3, func(id int) props { return props{"address": props{"city": "A", "geo": props{"zip": id}}, "price": id} })
	e.Sync("exportViews=views", "exportLike=loaded")
	e.Set(4, props{"address": props{"city": "B", "geo": props{"zip": 4}, "added": 1}, "price": 9.99})
	e.Set(5, props{"address": props{"city": "C", "geo": props{"zip": "N1"}}})
	wantWarning(t, e.Sync(), "no place for some values, which the view shows as NULL: address, price")
	twinIn(e, "views").WantQuery("SELECT address.city, address.geo.zip, price FROM $T WHERE __key__.id > 2 ORDER BY 1", "[[A 3 3] [B 4 <nil>] [C <nil> <nil>]]")
}

func TestComparingFindsRepeatedRowsAndLoadErrors(t *testing.T) {
	e := local(t, options{})
	e.Fill(1, 2, numbered)
	loadExport(e, e.Project)
	e.Sync()
	twinIn(e, "loaded").Query("INSERT INTO $T SELECT * FROM $T WHERE n = 1")
	twinIn(e, "loaded").Query("UPDATE $T SET __has_error__ = TRUE WHERE n = 2")
	want(t, "differences", differences(compare(e, "with=loaded")), "missing 1, extra 0, stale 1 map[unexplained:2]; __has_error__ map[unexplained:1]")
	e.Post(compareRoute, "with=loaded", "kind=*", "dataset=typo").WantError(http.StatusNotFound, "typo")
}
