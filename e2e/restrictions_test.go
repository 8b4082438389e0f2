package e2e

import (
	"fmt"
	"net/http"
	"strings"
	"testing"

	"cloud.google.com/go/bigquery"

	"github.com/kindsync/kindsync/internal/bqsync"
	"github.com/kindsync/kindsync/internal/bqsync/warehouse"
)

func person(id int) props {
	return props{"n": id, "password": "hunter2", "ssn": "078-05-1120", "tmp": "scratch"}
}

// wantPublished checks which of person's values the table has, in any column.
func wantPublished(e *env, values string) {
	e.TB.Helper()
	var found []string
	for _, name := range []string{"password", "ssn", "tmp"} {
		if strings.Contains(fmt.Sprint(e.Rows()), person(0)[name].(string)) {
			found = append(found, name)
		}
	}
	want(e.TB, "values in "+e.Kind, strings.Join(found, " "), values)
}

func cancel(e *env, run *bqsync.RunView) {
	e.TB.Helper()
	want(e.TB, "state", e.Do(http.MethodPost, "/runs/"+run.ID+"/cancel", "").Want(http.StatusOK).Run().State, "cancelled")
}

// held starts a sync, and returns it while it is staging its first rows.
func held(e *env, parameters ...string) (*bqsync.RunView, *gate) {
	e.TB.Helper()
	g := holdBigQuery(e, "AppendRows")
	run := e.Begin(syncKind, parameters...)
	g.reached()
	return run, g
}

func cancelled(e *env, parameters ...string) {
	e.TB.Helper()
	run, g := held(e, parameters...)
	cancel(e, run)
	g.open()
	settle(e)
}

func forget(e *env) {
	e.TB.Helper()
	e.Do(http.MethodPost, "/bq/table/forget?table=sandbox:d."+e.Kind, "").Want(http.StatusOK)
}

func flush(e *env, write func()) {
	e.TB.Helper()
	deliver(e, changesOf(e, write)...)
	settle(e)
}

func TestRestrictionsAddUpAndOutlastTheirRun(t *testing.T) {
	e := local(t, options{})
	e.Fill(1, 3, person)
	e.Sync("exclude=password")
	cancelled(e, "exclude=ssn")
	e.Sync()
	wantPublished(e, "tmp")
	e.Sync("exclude=password") // as an old schedule does
	wantPublished(e, "tmp")

	cancelled(e, "reset=exclude")
	wantFailed(t, e.Try(syncKind, "reset=exclude", "maxReads=0"), "maxReads")
	e.Sync()
	wantPublished(e, "tmp")
	e.Sync("reset=exclude", "exclude=tmp")
	wantPublished(e, "password ssn")
}

func TestAQueuedRunTakesRestrictionsFromOthersAndNothingElse(t *testing.T) {
	e := local(t, options{})
	e.Fill(1, 3, person)
	putIn(e, "tenant", 1, person(1))
	long, gate := held(e)
	first := e.Begin(syncKind, "exclude=ssn")
	cancel(e, e.Begin(syncKind, "exclude=tmp", "reset=exclude", "namespace=*", "json=^n$"))
	gate.open()
	wantWarning(t, e.WantDone(e.Await(long.ID)), "started again", "restricted")
	e.WantDone(e.Await(first.ID))
	wantColumns(e, "n INTEGER, password STRING")
	want(t, "rows", len(e.Rows()), 3)
	want(t, "staging tables left", len(e.StagingTables()), 0)
}

func TestAResetLeavesWhatWasGivenAfterIt(t *testing.T) {
	e := local(t, options{})
	e.Fill(1, 3, person)
	e.Sync("exclude=password,ssn")
	reset, gate := held(e, "reset=exclude")
	cancel(e, e.Begin(syncKind, "exclude=ssn"))
	gate.open()
	e.WantDone(e.Await(reset.ID))
	wantPublished(e, "password tmp")
	e.Sync()
	wantPublished(e, "password tmp")
}

func TestARestrictionOvertakesARunUpToItsLastStep(t *testing.T) {
	for name, hold := range map[string]func(*env) *gate{
		"between two legs":        func(e *env) *gate { g, _ := holdPage(e, 3); return g },
		"as it readies the table": func(e *env) *gate { return holdBigQuery(e, "tables.patch") },
	} {
		t.Run(name, func(t *testing.T) {
			e := local(t, options{Settings: settings{"BATCH_SIZE": "10"}})
			e.Set(1, numbered(1))
			e.Sync()
			e.Fill(1, 100, person)
			gate := hold(e)
			run := e.Begin(syncKind, "parallelism=1")
			gate.reached()
			e.Sync("kind=*", "exclude=ssn", "excludeKinds=K")
			gate.open()
			want(t, "entities read", e.WantDone(e.Await(run.ID)).EntitiesRead, 100)
			wantPublished(e, "password tmp")
		})
	}
}

func TestARestrictionOvertakesAFlush(t *testing.T) {
	e := local(t, options{})
	e.Set(1, numbered(1))
	e.Sync("freshness=100ms")
	gate := holdBigQuery(e, "AppendRows")
	deliver(e, changesOf(e, func() { e.Set(2, person(2)) })...)
	gate.reached()
	cancel(e, e.Begin(syncKind, "exclude=ssn"))
	gate.open()
	settle(e)
	wantPublished(e, "password tmp")
}

func TestSomeRequestsStoreNothing(t *testing.T) {
	e := local(t, options{})
	e.Fill(1, 3, person)
	e.Sync("exclude=ssn", "freshness=100ms")
	wantWarning(t, e.Verify("exclude=tmp", "reset=exclude"), "ignored exclude, reset")
	e.Verify("kind=*", "exclude=tmp")
	e.Post(syncKind, "exclude=tmp", "reset=exclude", "dryRun=true").Want(http.StatusOK)
	e.Post(syncKind, "exclude=tmp", "queue=nowhere").WantError(http.StatusBadRequest, "queue")
	e.Post(syncKind, "kind=*", "exclude=tmp", "queue=nowhere").WantError(http.StatusBadRequest, "queue")
	e.Post(newTable, "reset=exclude").WantError(http.StatusConflict, "exclude")
	flush(e, func() { e.Set(4, person(4)) })
	want(t, "the flush's mode", listRuns(e, "").Runs[0].Mode, "live")
	wantPublished(e, "password tmp")
}

func TestAReplayStoresNothing(t *testing.T) {
	e := local(t, options{})
	secret := e.For(t, "Secret")
	e.Set(1, person(1))
	send := func() string {
		const path = syncKind + "?project=sandbox&dataset=d&kind=*&reset=excludeKinds,exclude&wait=true"
		return e.Do(http.MethodPost, path, "", "Idempotency-Key", "once").Want(http.StatusOK).Run().ID
	}
	first := send()
	e.Sync("kind=*", "excludeKinds=KSecret", "exclude=ssn")
	secret.Set(1, person(1))
	want(t, "the replay's run", send(), first)
	e.Sync("kind=*")
	want(t, "the excluded kind has a table", secret.Metadata() != nil, false)
	wantPublished(e, "password tmp")
}

func TestADatasetsRestrictionsBindEveryTable(t *testing.T) {
	e := local(t, options{})
	e.Set(1, person(1))
	e.Sync("kind=*", "exclude=password")
	for name, sync := range map[string]func(*env){
		"ByName":  func(e *env) { e.Sync() },
		"ByKey":   func(e *env) { e.SyncKeys("startKey=" + key(e.Key(1))) },
		"Created": func(e *env) { e.Post(newTable).Want(http.StatusOK); e.Sync() },
		"Own":     func(e *env) { e.Sync("exclude=other") },
		"Reset":   func(e *env) { wantWarning(t, e.Sync("reset=exclude"), "dataset's exclude still applies") },
	} {
		kind := e.For(t, name)
		kind.Set(1, person(1))
		sync(kind)
		wantPublished(kind, "ssn tmp")
	}
}

func TestAKindThatHasATableGetsNoOther(t *testing.T) {
	e := local(t, options{})
	users := *e
	users.Kind = "users"
	e.Set(1, person(1))
	e.Sync("table=users", "exclude=ssn")
	e.Set(2, person(2))
	wantChanges(t, e.Sync("kind=*"), 1, 0, 0)
	forget(&users)
	e.Sync("kind=*")
	want(t, "a table named after the kind exists", e.Metadata() != nil, false)
	wantPublished(&users, "password tmp")

	wantWarning(t, e.Sync(), "already has table sandbox:d.users")
	wantPublished(e, "password tmp")

	// A name that was used and given up is as new.
	e.Sync("table=users", "exclude=password")
	forget(e)
	e.Query("DROP TABLE $T")
	wantWarning(t, e.Sync(), "already has table sandbox:d.users")
	wantPublished(e, "tmp")
}

func TestATablesOwnSettingsWinOverItsDatasets(t *testing.T) {
	e := local(t, options{})
	other := e.For(t, "Other")
	e.Fill(1, 5, func(id int) props { return props{"modified": id} })
	other.Fill(1, 5, func(id int) props { return props{"updated": id} })
	e.Sync("mode=incremental", "updatedField=modified")
	e.Sync("kind=*", "mode=incremental", "updatedField=updated")
	want(t, "entities read in all", e.Sync("kind=*", "mode=incremental", "updatedField=updated").EntitiesRead, 0)
	want(t, "mode by name", other.Sync().Mode, "incremental")

	// The dataset's restriction is accepted although it spoils one table's mode.
	e.Sync("kind=*", "exclude=modified")
	wantWarning(t, e.Sync(), "reads every entity", `"modified" is excluded`)
}

func TestAFailedRunOverEveryKindStoresOnlyRestrictions(t *testing.T) {
	e := local(t, options{})
	blocked, later := e.For(t, "Blocked"), e.For(t, "Later")
	e.Set(1, props{"m": props{"a": 1}, "ssn": person(1)["ssn"]})
	e.Sync("kind=*", "exclude=ssn", "freshness=100ms")
	blocked.Set(1, numbered(1))
	e.Must(blocked.Table().Create(t.Context(), &bigquery.TableMetadata{Schema: bigquery.Schema{{Name: "x", Type: bigquery.IntegerFieldType}}}))
	wantFailed(t, e.Try(syncKind, "kind=*", "json=^m$", "reset=exclude", "exclude=tmp"), "1 of 2 kinds")

	e.Sync()
	wantPublished(e, "")
	want(t, "the type that the table's own run gave it", warehouse.Column(e.Metadata().Schema, "m").Type, bigquery.JSONFieldType)
	later.Set(1, props{"m": props{"a": 1}, "ssn": 1, "tmp": 1})
	later.Sync()
	wantColumns(later, "m RECORD(a INTEGER)")
}

func TestExcludeKindsOvertakesARunOverEveryKind(t *testing.T) {
	e := local(t, options{})
	later := e.For(t, "Later")
	e.Set(1, numbered(1))
	later.Set(1, numbered(1))
	run, gate := held(e, "kind=*", "parallelism=1")
	e.Sync("kind=*", "excludeKinds=K,KLater")
	gate.open()
	want(t, "excluded kinds", fmt.Sprint(e.WantDone(e.Await(run.ID)).ExcludedKinds), "[K KLater]")
	want(t, "a table was made", e.Metadata() != nil || later.Metadata() != nil, false)
	want(t, "states", states(e, ""), "")
}

func TestForgettingKeepsRestrictionsAndTheColumnMap(t *testing.T) {
	e := local(t, options{})
	e.Fill(1, 3, person)
	e.Sync("exclude=password")
	fields := e.Metadata().Schema
	warehouse.Column(fields, "ssn").Description, warehouse.Column(fields, "n").Description = "mine", "mine"
	_, err := e.Table().Update(t.Context(), bigquery.TableMetadataToUpdate{Schema: fields}, "")
	e.Must(err)
	forget(e)
	e.Sync("kind=*")
	wantPublished(e, "ssn tmp")

	forget(e)
	e.Set(1, person(10))
	e.Sync("exclude=ssn")
	wantPublished(e, "tmp")
	wantColumns(e, "n INTEGER, ssn STRING, tmp STRING")
	e.WantQuery("SELECT SUM(n) FROM $T", "[[15]]")

	forget(e)
	e.Must(e.Table().Delete(t.Context()))
	e.Sync()
	wantColumns(e, "n INTEGER, tmp STRING")
}

func TestForgettingStopsATablesRuns(t *testing.T) {
	e := local(t, options{})
	e.Set(1, numbered(1))
	before := e.Sync("freshness=100ms")
	e.Set(2, numbered(2))
	running, gate := held(e)
	waiting := e.Begin(verify)
	forget(e)
	gate.open()
	flush(e, func() { e.Set(3, numbered(3)) })
	want(t, "states", fmt.Sprint(e.GetRun(running.ID).State, " ", e.GetRun(waiting.ID).State), "cancelled cancelled")
	e.WantEqual(at(before))
	e.Post(verify).WantError(http.StatusNotFound, "no synced table")
}

func copyTable(e *env, from, to string) {
	e.TB.Helper()
	dataset := e.BigQuery.Dataset(e.Dataset)
	copier := dataset.Table(to).CopierFrom(dataset.Table(from))
	copier.WriteDisposition = bigquery.WriteTruncate
	job, err := copier.Run(e.TB.Context())
	e.Must(err)
	status, err := job.Wait(e.TB.Context())
	e.Must(err)
	e.Must(status.Err())
}

func TestARestoredCopyIsRestrictedAgain(t *testing.T) {
	shared := local(t, options{})
	for name, c := range map[string]struct {
		entity props
		mend   func(*env)
	}{
		"Repair":      {props{"rev": 1, "ssn": person(1)["ssn"]}, func(e *env) { e.Verify("deep=true", "repair=true") }},
		"Incremental": {props{"rev": 1, "m": props{"ssn": person(1)["ssn"]}}, func(e *env) { e.Sync() }},
		"Flush":       {props{"rev": 1, "ssn": person(1)["ssn"]}, func(e *env) { flush(e, func() { e.Set(2, props{"rev": 1}) }) }},
	} {
		e := shared.For(t, name)
		e.Set(1, c.entity)
		e.Sync("mode=incremental", "updatedField=rev", "json=^m$", "freshness=100ms")
		copyTable(e, e.Kind, e.Kind+"_old")
		e.Sync("exclude=ssn")

		// A change that restores nothing must not cost a full read.
		e.Query("UPDATE $T SET rev = 1 WHERE TRUE")
		want(t, "mode after an edit", e.Sync().Mode, "incremental")

		copyTable(e, e.Kind+"_old", e.Kind)
		wantPublished(e, "ssn")
		c.mend(e)
		wantPublished(e, "")
	}
}

func TestACopyOlderThanAResetIsFilledAgain(t *testing.T) {
	e := local(t, options{})
	e.Set(1, props{"rev": 1, "ssn": person(1)["ssn"]})
	e.Sync("mode=incremental", "updatedField=rev")
	e.Sync("exclude=ssn")
	copyTable(e, "K", "K_old")
	e.Sync("reset=exclude")
	copyTable(e, "K_old", "K")
	wantWarning(t, e.Sync(), "restored from an older copy")
	wantPublished(e, "ssn")
}

func TestARestrictionOvertakesARunThatHasFoundNothingToDo(t *testing.T) {
	e := local(t, options{})
	e.Fill(1, 3, person)
	e.Sync()
	g := holdBigQueryWhen(e, func(call bigQueryCall) bool { return strings.Contains(call.SQL, "FULL JOIN") })
	repair := e.Begin(verify, "repair=true")
	g.reached()
	cancel(e, e.Begin(syncKind, "exclude=ssn"))
	g.open()
	wantWarning(t, e.WantDone(e.Await(repair.ID)), "started again")
	wantPublished(e, "password tmp")
}
