package e2e

import (
	"context"
	"fmt"
	"net/http"
	"testing"
	"time"

	"cloud.google.com/go/bigquery"

	"github.com/kindsync/kindsync/internal/bqsync"
	"github.com/kindsync/kindsync/internal/sandbox/sandboxtest"
)

var syncModes = map[string][]string{"full": nil, "incremental": {"mode=incremental", "updatedField=at"}}

// bigQueryWork counts the tables and jobs that have been made so far.
func bigQueryWork(e *env) int {
	stats := e.Backends.BigQuery.Stats()
	return stats.Calls["tables.insert"] + len(stats.Jobs)
}

// syncUnchanged wants a sync to succeed without making a table or a job.
func syncUnchanged(e *env, parameters ...string) *bqsync.RunView {
	e.TB.Helper()
	before := bigQueryWork(e)
	run := e.Sync(parameters...)
	want(e.TB, "tables and jobs of an unchanged kind", bigQueryWork(e)-before, 0)
	wantChanges(e.TB, run, 0, 0, 0)
	return run
}

func TestAnUnchangedSmallKindNeedsNoTableAndNoJob(t *testing.T) {
	for mode, parameters := range syncModes {
		t.Run(mode, func(t *testing.T) {
			e := local(t, options{})
			e.Fill(1, 400, stamped)
			e.Put(sandboxtest.Entity(sandboxtest.In("other", e.Key(1)), stamped(1)))
			e.Sync(append(parameters, "namespace=*")...)

			for i, change := range []func(){
				func() { e.Set(7, stamped(5000)) },
				func() { e.Set(401, stamped(401)) },
				func() { e.Delete(e.Key(400)) },
				func() { e.Delete(sandboxtest.In("other", e.Key(1))) },
			} {
				before := time.Now()
				run := syncUnchanged(e)
				want(t, "mode", string(run.Mode), mode)
				want(t, "the table is current as of the run", run.ReadTime.Before(before.Truncate(time.Second)), false)
				e.Do(http.MethodGet, "/status", "").Want(http.StatusOK)

				change()
				run = e.Sync()
				want(t, fmt.Sprint("rows written after change ", i), run.Inserted+run.Updated+run.Deleted, 1)
				e.WantEqual(snapshot{Namespaces: []string{"", "other"}})
			}
			syncUnchanged(e)
		})
	}
}

func TestAnUnchangedRunStillReportsWhatItRead(t *testing.T) {
	e := local(t, options{})
	e.Fill(1, 20, func(id int) props { return props{"n": id, "secret": "x"} })
	e.Set(21, props{"n": "many"})
	first := e.Sync("exclude=secret")
	again := syncUnchanged(e)
	want(t, "entitiesRead", again.EntitiesRead, 21)
	want(t, "excluded", fmt.Sprint(again.Excluded), "[secret]")
	want(t, "overflow", fmt.Sprint(again.Overflow), fmt.Sprint(first.Overflow))
	want(t, "warnings", fmt.Sprint(again.Warnings), fmt.Sprint(first.Warnings))
}

func TestAnUnchangedKindStillMendsItsTable(t *testing.T) {
	for name, damage := range map[string]func(*env){
		"a row is deleted":   func(e *env) { e.Query("DELETE FROM $T WHERE n = 2") },
		"a stamp is altered": func(e *env) { e.Query("UPDATE $T SET `at` = NULL, n = 0 WHERE n = 2") },
		"a row is repeated":  func(e *env) { e.Query("INSERT INTO $T SELECT * FROM $T WHERE n = 2") },
		"it is dropped":      func(e *env) { e.Must(e.Table().Delete(e.TB.Context())) },
	} {
		for mode, parameters := range syncModes {
			t.Run(name+" in mode "+mode, func(t *testing.T) {
				e := local(t, options{})
				e.Fill(1, 5, stamped)
				e.Sync(parameters...)
				damage(e)
				e.Sync()
				e.WantEqual(now)
			})
		}
	}
}

func TestAnEditJustAfterTheMergeIsMendedByTheNextRun(t *testing.T) {
	e := local(t, options{})
	e.Fill(1, 5, stamped)
	g := newGate(e)
	e.Backends.BigQuery.Intercept(func(_ context.Context, call bigQueryCall) error {
		if call.Method == "tables.get" && merges(e) > 0 {
			g.pass()
			<-g.opened // the table is read with two calls at once
		}
		return nil
	})
	run := e.Begin("/bq/sync/kind")
	g.reached()
	time.Sleep(2 * time.Millisecond) // BigQuery's times are whole milliseconds
	e.Query("UPDATE $T SET n = 0 WHERE n = 2")
	g.open()
	e.WantDone(e.Await(run.ID))

	wantChanges(t, e.Sync(), 0, 1, 0)
	e.WantEqual(now)
}

func TestAnUnchangedKindStillTakesNewSettings(t *testing.T) {
	e := local(t, options{})
	e.Fill(1, 5, stamped)
	e.Sync()
	e.Sync("clusterBy=n")
	want(t, "clustering", fmt.Sprint(e.Metadata().Clustering.Fields), "[n]")
	e.Sync("deletes=keep")
	e.WantQuery("SELECT COUNT(__deleted__) FROM $T", "[[0]]")
	e.Delete(e.Key(5))
	wantChanges(t, e.Sync(), 0, 0, 1)
	syncUnchanged(e)
	e.Sync("exclude=^n$", "reset=clusterBy", "discardKept=1")
	e.WantQuery("SELECT COUNT(n) FROM $T", "[[0]]")

	before := merges(e)
	e.Sync("rebuild=true", "discardKept=1")
	want(t, "a rebuild merges", merges(e), before+1)
}

func TestARestrictionOvertakesAnUnchangedRun(t *testing.T) {
	e := local(t, options{})
	e.Fill(1, 5, stamped)
	e.Sync()
	g, _ := holdPage(e, 1)
	unchanged := e.Begin("/bq/sync/kind")
	g.reached()
	restricting := e.Begin("/bq/sync/kind", "exclude=^n$")
	e.Do(http.MethodPost, "/runs/"+restricting.ID+"/cancel", "").Want(http.StatusOK)
	g.open()
	wantWarning(t, e.WantDone(e.Await(unchanged.ID)), "started again")
	e.WantQuery("SELECT COUNT(n) FROM $T", "[[0]]")
}

func TestEntitiesWithoutAUsableStampAreReadByEveryIncrementalRun(t *testing.T) {
	for name, stamp := range map[string]props{"none": {}, "null": {"at": nil}, "another type": {"at": "soon"}, "two": {"at": list{epoch, epoch.Add(time.Hour)}}} {
		t.Run(name, func(t *testing.T) {
			e := local(t, options{})
			e.Fill(1, 20, stamped)
			for n := range 3 {
				stamp["n"] = n
				e.Set(21, stamp)
				e.Sync(syncModes["incremental"]...)
				e.WantEqual(now)
			}
		})
	}
}

func TestAFullRunSeesWhatAnUnchangedIncrementalRunMissed(t *testing.T) {
	e := local(t, options{})
	e.Fill(1, 5, stamped)
	e.Sync(syncModes["incremental"]...)
	e.Set(1, props{"n": 100, "at": stamped(1)["at"]})
	syncUnchanged(e)
	wantChanges(t, e.Sync("mode=full"), 0, 1, 0)
	e.WantEqual(now)
}

func TestManySmallKindsAreSyncedTogether(t *testing.T) {
	e := local(t, options{})
	const kinds = 20
	for i := range kinds {
		e.For(t, fmt.Sprint("Kind", i)).Fill(1, 3, numbered)
	}
	e.Sync("kind=*")
	run := syncUnchanged(e, "kind=*")
	want(t, "kinds", len(run.Kinds), kinds)
	want(t, "entitiesRead", run.EntitiesRead, 3*kinds)

	last := e.For(t, "Kind9")
	last.Set(1, numbered(100))
	wantChanges(t, e.Sync("kind=*"), 0, 1, 0)
	last.WantEqual(now)
}

func TestASyncThatChangesNoRowStillAppliesClusterBy(t *testing.T) {
	e := local(t, options{})
	e.Fill(1, 5, stamped)
	e.Sync(syncModes["incremental"]...)
	wantChanges(t, e.Sync("clusterBy=n"), 0, 0, 0)
	want(t, "clustering", fmt.Sprint(e.Metadata().Clustering.Fields), "[n]")
	want(t, "entities read by the next sync", e.Sync().EntitiesRead, 0)
	e.Sync("reset=clusterBy")
	want(t, "clustering after a reset", fmt.Sprint(e.Metadata().Clustering.Fields), "[__key__]")
}

func TestTakingClusterByOutOfAFileRestoresTheDefault(t *testing.T) {
	e := local(t, options{})
	e.Fill(1, 5, numbered)
	clusteringUnder := func(settings string) string {
		applyFile(e, "kinds:\n  K: {"+settings+"}\n")
		e.Sync()
		return fmt.Sprint(e.Metadata().Clustering.Fields)
	}
	want(t, "with the setting", clusteringUnder("clusterBy: [n]"), "[n]")
	want(t, "without it", clusteringUnder(""), "[__key__]")

	alterTable(e, bigquery.TableMetadataToUpdate{Clustering: &bigquery.Clustering{Fields: []string{"n"}}})
	e.Set(1, numbered(100))
	want(t, "the owner's own clustering", clusteringUnder(""), "[n]")
}
