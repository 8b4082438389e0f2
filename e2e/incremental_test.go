package e2e

import (
	"fmt"
	"maps"
	"net/http"
	"testing"
	"time"

	"cloud.google.com/go/bigquery"

	"github.com/kindsync/kindsync/internal/bqsync"
	"github.com/kindsync/kindsync/internal/bqsync/admit"
	"github.com/kindsync/kindsync/internal/bqsync/runstate"
	"github.com/kindsync/kindsync/internal/rowcheck"
)

var epoch = time.Date(2020, 1, 1, 0, 0, 0, 0, time.UTC)

func stamped(id int) props { return props{"n": id, "at": epoch.Add(time.Duration(id) * time.Second)} }

func stateOf(e *env) *runstate.Store { return runstate.New(e.Clients.State) }

func merges(e *env) (n int) {
	for _, job := range e.Backends.BigQuery.Stats().Jobs {
		if job.Type == "MERGE" {
			n++
		}
	}
	return n
}

func TestIncrementalRunsTrustNoClock(t *testing.T) {
	shared := anywhere(t)
	for name, stamp := range map[string]func(revision int) any{
		"Time":    func(revision int) any { return epoch.Add(time.Duration(revision) * time.Microsecond) },
		"Counter": func(revision int) any { return revision },
		"Seconds": func(revision int) any { return 1.6e9 + float64(revision)/4 },
		"Text":    func(revision int) any { return fmt.Sprint("rev", revision) },
	} {
		for _, field := range []string{"at", "meta.at"} {
			e := shared.For(t, name+field[:1])
			write := func(id, n, revision int) {
				if field == "at" {
					e.Set(id, props{"n": n, "at": stamp(revision)})
				} else {
					e.Set(id, props{"n": n, "meta": props{"at": stamp(revision)}})
				}
			}
			for id := 1; id <= 100; id++ {
				write(id, id, 50) // all share one stamp
			}
			want(t, "first mode", e.Sync("mode=incremental", "updatedField="+field).Mode, "full")

			write(1, -1, 51)
			write(2, -2, 3)    // stamped before the last run
			write(101, 0, 50)  // the shared stamp
			write(102, 0, -99) // older than any
			e.Delete(e.Key(3))
			run := e.Sync()
			want(t, e.Kind+" mode, entitiesRead, warnings", fmt.Sprint(run.Mode, " ", run.EntitiesRead, run.Warnings), "incremental 4 []")
			wantChanges(t, run, 2, 2, 1)
			e.WantEqual(now)
		}
	}
}

func TestEntitiesWithoutAUsableStampAreReadEveryTime(t *testing.T) {
	e := anywhere(t)
	write := func(n int) {
		e.Set(1, props{"n": n})
		e.Set(2, props{"n": n, "at": rowcheck.WithMeaning(0, epoch)}) // unindexed
		e.Set(3, props{"n": n, "at": "not a time"})
		e.Set(4, props{"n": n, "at": nil})
	}
	write(1)
	e.Fill(5, 9, stamped)
	e.Sync("mode=incremental", "updatedField=at")
	write(2)
	run := e.Sync()
	wantWarning(t, run, "missing or unindexed in 2 entities")
	want(t, "entitiesRead", run.EntitiesRead, 4)
	e.WantEqual(now)

	// What no stamp shows takes a full run, and forcing one forgets nothing.
	e.Set(5, props{"n": 0, "at": stamped(5)["at"]})
	wantChanges(t, e.Sync("mode=full"), 0, 1, 0)
	want(t, "mode after a forced full run", e.Sync().Mode, "incremental")
	want(t, "mode after a reset", e.Sync("reset=mode").Mode, "full")
}

func TestAnIncrementalRunBillsAboutWhatChanged(t *testing.T) {
	e := local(t, options{})
	e.Fill(1, 1000, stamped)
	e.Sync("mode=incremental", "updatedField=at")
	before := merges(e)
	wantChanges(t, e.Sync(), 0, 0, 0)
	want(t, "MERGEs when nothing changed", merges(e), before)

	e.Set(1001, props{"at": epoch, "fresh": true})
	run := e.Sync()
	if run.BilledReads > 15 {
		t.Errorf("billed %d reads for one new entity among 1,000", run.BilledReads)
	}
	e.WantEqual(now)
}

func TestIncrementalListingsAreSharedOut(t *testing.T) {
	e := local(t, options{Settings: settings{"BATCH_SIZE": "4000"}})
	const entities = 20_000
	e.Fill(1, entities, func(id int) props { return props{"at": id % 997} })
	full := e.Sync("mode=incremental", "updatedField=at")
	for id := 100; id <= entities; id += 100 {
		e.Set(id, props{"at": -id})
	}
	gate := holdBigQuery(e, "jobs.run")
	run := e.Begin(syncKind)
	gate.reached()
	if ranges := e.GetRun(run.ID).Ranges; len(ranges) < 6 {
		t.Errorf("the listing had %d ranges", len(ranges))
	}
	gate.open()
	run = e.WantDone(e.Await(run.ID))
	wantChanges(t, run, 0, 200, 0)
	want(t, "keys listed", run.KeysListed, 2*entities)
	if run.BilledReads*50 > full.BilledReads {
		t.Errorf("billed %d reads, against a full run's %d", run.BilledReads, full.BilledReads)
	}
}

func TestBilledReadsAgreeWithDatastore(t *testing.T) {
	e := local(t, options{Settings: settings{"STATE_DATABASE": "state", "BATCH_SIZE": "700"}})
	e.Fill(1, 5000, stamped)
	e.Set(5001, props{"late": 1})
	e.Post(newTable, "updatedField=at").Want(http.StatusOK) // so that accepting a run reads nothing
	billed := func() (n int64) {
		byKind := e.Backends.Datastore.Stats().BilledReadsByKind
		maps.DeleteFunc(byKind, func(kind string, _ int64) bool { return runstate.IsStateKind(kind) })
		for _, reads := range byKind {
			n += reads
		}
		return n
	}
	for i, run := range []func() *bqsync.RunView{
		func() *bqsync.RunView { return e.Sync() },
		func() *bqsync.RunView { return e.Sync("mode=incremental", "updatedField=at") },
		func() *bqsync.RunView { return e.SyncKeys("startKey="+key(e.Key(10)), "maxReads=100000") },
		func() *bqsync.RunView { return e.Verify("repair=true") },
		func() *bqsync.RunView { return e.Verify("deep=true") },
	} {
		e.Delete(e.Key(100 + i))
		before := billed()
		reported := run().BilledReads
		want(t, fmt.Sprint("billed reads of run ", i), reported, billed()-before)
	}
}

func TestADryRunEstimatesAndWritesNothing(t *testing.T) {
	e := local(t, options{})
	e.Fill(1, 6000, stamped)
	estimate := func(path string, parameters ...string) (estimate admit.Estimate) {
		t.Helper()
		writes, tasks := e.Backends.Datastore.Stats().Writes, e.Backends.Tasks.Stats().Created
		e.Post(path, append(parameters, "dryRun=true")...).Want(http.StatusOK).Decode(&estimate)
		want(t, "writes and tasks", e.Backends.Datastore.Stats().Writes-writes+e.Backends.Tasks.Stats().Created-tasks, 0)
		return estimate
	}
	near := func(what string, estimated, actual int64) {
		t.Helper()
		if estimated < actual*2/3 || estimated > actual*3/2 {
			t.Errorf("%s: estimated %d, used %d", what, estimated, actual)
		}
	}
	full := estimate(syncKind, "exclude=n")
	want(t, "entities", full.Entities, 6000)
	want(t, "in a range", estimate(syncEntity, "startKey="+key(e.Key(1)), "endKey="+key(e.Key(11))).Entities, 10)
	want(t, "in all kinds", estimate(syncKind, "kind=*").BilledReads, full.BilledReads)
	want(t, "a dataset was made", e.Backends.BigQuery.Stats().Calls["datasets.insert"], 0)

	run := e.Sync("mode=incremental", "updatedField=at")
	wantColumns(e, "at TIMESTAMP, n INTEGER") // the dry run's exclude was not stored
	near("reads", full.BilledReads, run.BilledReads)
	near("BigQuery bytes", full.BigQueryBytes, run.BigQueryBytes)
	near("millionths of a dollar", int64(full.Dollars*1e6), int64(run.Dollars*1e6))
	near("incremental reads", estimate(syncKind).BilledReads, e.Sync().BilledReads)
	e.Must(e.Backends.Tasks.WaitIdle(t.Context()))
	near("verify's reads", estimate(verify).BilledReads, e.Verify().BilledReads)
}

func TestCapsLeaveTheTableAsItWas(t *testing.T) {
	e := local(t, options{})
	e.Fill(1, 3000, stamped)
	before := e.Sync("updatedField=at")
	e.Delete(e.Key(1), e.Key(2), e.Key(3))
	e.Fill(2001, 3000, func(id int) props { return props{"at": epoch, "fresh": id} })

	for _, c := range []struct {
		path, mode string
		reads      int64
	}{{syncKind, "mode=full", 2990}, {verify, "deep=true", 2990}, {syncKind, "mode=incremental", 500}, {syncKind, "mode=incremental", 10}} {
		run := e.Try(c.path, c.mode, fmt.Sprint("maxReads=", c.reads))
		wantFailed(t, run, "maxReads")
		if run.BilledReads > c.reads {
			t.Errorf("%s billed %d reads, past its cap of %d", c.mode, run.BilledReads, c.reads)
		}
	}
	wantFailed(t, e.Try(syncKind, "mode=full", "maxDeletes=2"), "3 rows")
	wantFailed(t, e.Try(syncKind, "mode=incremental", "maxDeletes=0"), "3 rows")
	e.WantEqual(at(before))
	wantColumns(e, "at TIMESTAMP, n INTEGER")
	want(t, "staging tables left", len(e.StagingTables()), 0)

	wantChanges(t, e.Sync("mode=full", "maxDeletes=3", "maxReads=4100"), 0, 1000, 3)
	wantChanges(t, e.Sync("mode=full", "maxReads=3100"), 0, 0, 0)
}

func TestVerifyTellsChangesFromDamage(t *testing.T) {
	e := anywhere(t)
	e.Fill(1, 10, numbered)
	e.Sync()
	found := func(run *bqsync.RunView) (text string) {
		for _, s := range run.Samples {
			text += fmt.Sprint(s.Key[len(e.Kind)+4:len(s.Key)-1], " ", s.Difference, " ", s.Cause, "; ")
		}
		return fmt.Sprint(text, run.Missing, run.Extra, run.Stale, run.ChangedSince, run.Damaged)
	}
	want(t, "when equal", found(e.Verify("deep=true")), "0 0 0 0 0")

	e.Set(1, numbered(-1))
	e.Delete(e.Key(2))
	e.Set(11, numbered(11))
	e.Query("DELETE FROM $T WHERE __id__ = 3")
	e.Query("UPDATE $T SET __version__ = 0 WHERE __id__ = 4")
	e.Query(fmt.Sprintf("INSERT INTO $T (__namespace__, __key__) VALUES ('', '%s')", key(e.Key(5000))))

	shallow := e.Verify()
	want(t, "by keys", found(shallow), "11 missing changedSinceLastRun; 2 extra changedSinceLastRun; 3 missing damaged; 5000 extra damaged; 2 2 0 2 2")
	want(t, "what was not checked", len(shallow.NotChecked), len(e.Verify("deep=true").NotChecked)+1)
	wantChanges(t, shallow, 0, 0, 0)

	repair := e.Verify("repair=true")
	wantChanges(t, repair, 2, 0, 2)
	want(t, "entities read by a repair", repair.EntitiesRead, 2)
	wantChanges(t, e.Verify("deep=true", "repair=true"), 0, 2, 0)
	e.WantEqual(now)
}

func TestPartitionsTakeAnyDate(t *testing.T) {
	e := anywhere(t)
	today := time.Now().Truncate(time.Second)
	for id, made := range []time.Time{today, today.AddDate(-12, 0, 0), time.Date(2100, 1, 1, 0, 0, 0, 0, time.UTC)} {
		e.Set(id+1, props{"made": made, "n": id, "s": "x"})
	}
	e.Set(4, numbered(4))
	e.Sync("partitionBy=made", "clusterBy=s,n")
	e.WantEqual(now)
	layout := func() string {
		table := e.Metadata()
		return fmt.Sprint(table.TimePartitioning.Field, " ", table.TimePartitioning.Type, table.Clustering.Fields)
	}
	want(t, "layout", layout(), "made "+string(bigquery.MonthPartitioningType)+"[s n]")
	e.Post(syncKind, "partitionBy=made:day").WantError(http.StatusConflict, "partitionBy")

	e.Set(5, props{"n": 0.5})
	wantWarning(t, e.Sync(), "clusterBy")
	want(t, "layout once n is a FLOAT", layout(), "made MONTH[s]")
	e.Sync("clusterBy=__id__")
	e.Must(e.Table().Delete(t.Context()))
	e.Sync()
	want(t, "layout once rebuilt", layout(), "made MONTH[__id__]")
	e.WantEqual(now)
}

func TestDeletedRowsCanBeKept(t *testing.T) {
	e := anywhere(t)
	e.Fill(1, 4, stamped)
	e.Sync("updatedField=at")
	e.Delete(e.Key(1))
	first := e.Sync("deletes=keep")
	wantChanges(t, first, 0, 0, 1)
	e.WantQuery("SELECT n, UNIX_MICROS(__deleted__) FROM $T WHERE __deleted__ IS NOT NULL", fmt.Sprintf("[[1 %d]]", first.ReadTime.UnixMicro()))
	wantChanges(t, e.Sync("maxDeletes=0"), 0, 0, 0)
	want(t, "extra rows", e.Verify().Extra, 0)

	e.Delete(e.Key(2))
	e.Set(1, stamped(1))
	wantChanges(t, e.Sync("mode=incremental"), 0, 1, 1)
	e.Set(5, props{"n": 0.5})
	e.Sync()
	e.WantQuery("SELECT __id__, __deleted__ IS NOT NULL FROM $T ORDER BY 1", "[[1 false] [2 true] [3 false] [4 false] [5 false]]")

	e.Post(syncKind, "reset=deletes").WantError(http.StatusConflict, "1 of the rows")
	wantChanges(t, e.Sync("reset=deletes", "discardKept=1"), 0, 0, 1)
	e.WantQuery("SELECT COUNT(*) FROM $T", "[[4]]")
	e.WantEqual(now)
}
