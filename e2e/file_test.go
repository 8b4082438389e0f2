package e2e

import (
	"fmt"
	"net/http"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/kindsync/kindsync/internal/bqsync/configure"
	"github.com/kindsync/kindsync/internal/bqsync/table"
	"github.com/kindsync/kindsync/internal/sandbox/sandboxtest"
)

var withHashKey = settings{"HASH_KEY": strings.Repeat("k", 32)}

// putFile sends a file for the Env's dataset, whose first two lines it adds.
func putFile(e *env, text string, parameters ...string) sandboxtest.Reply {
	e.TB.Helper()
	return e.Do(http.MethodPut, "/config?"+strings.Join(parameters, "&"), fmt.Sprintf("project: %s\ndataset: %s\n%s", e.Project, e.Dataset, text))
}

func applyFile(e *env, text string, parameters ...string) (report configure.Report) {
	e.TB.Helper()
	putFile(e, text, parameters...).Want(http.StatusOK).Decode(&report)
	return report
}

func configPath(e *env) string { return "/config?project=" + e.Project + "&dataset=" + e.Dataset }

func currentFile(e *env) string {
	e.TB.Helper()
	return string(e.Do(http.MethodGet, configPath(e), "").Want(http.StatusOK).Body)
}

func actions(report configure.Report) string {
	var all []string
	for _, t := range report.Tables {
		all = append(all, t.Table[strings.Index(t.Table, ".")+1:]+" "+string(t.Action))
	}
	return strings.Join(all, ", ")
}

// tableStates lists each followed table's name and state.
func tableStates(e *env) string {
	e.TB.Helper()
	var reply struct{ Tables []table.Status }
	e.Do(http.MethodGet, "/tables", "").Want(http.StatusOK).Decode(&reply)
	var all []string
	for _, t := range reply.Tables {
		all = append(all, t.Table[strings.Index(t.Table, ".")+1:]+" "+string(t.State))
	}
	return strings.Join(all, ", ")
}

// wantForce checks that a file is refused without force, changing nothing, and is then applied with it.
func wantForce(e *env, text, reason string) configure.Report {
	e.TB.Helper()
	before := currentFile(e)
	putFile(e, text).WantError(http.StatusConflict, reason)
	putFile(e, text, "dryRun=true").WantError(http.StatusConflict, reason)
	applyFile(e, text, "dryRun=true", "force=true")
	want(e.TB, "the file after refusals and dry runs", currentFile(e), before)
	report := applyFile(e, text, "force=true")
	applyFile(e, text) // sending it again needs no force
	return report
}

func wantRoundTrip(e *env) {
	e.TB.Helper()
	file, tables := currentFile(e), tableStates(e)
	for _, body := range []string{file, string(e.Do(http.MethodGet, configPath(e)+"&format=json", "").Want(http.StatusOK).Body)} {
		var report configure.Report
		e.Do(http.MethodPut, "/config", body).Want(http.StatusOK).Decode(&report)
		if len(report.Changes)+len(report.Rewrites) > 0 {
			e.TB.Errorf("putting back\n%s\nchanges %+v and rewrites %v", body, report.Changes, report.Rewrites)
		}
		want(e.TB, "the file once it is put back", currentFile(e), file)
		want(e.TB, "the tables' states", tableStates(e), tables)
	}
}

func account(id int) props { return props{"n": id, "email": "a@b.example", "password": "hunter2"} }

func TestAFileIsPlannedAppliedAndCarriedOutBySyncs(t *testing.T) {
	e := local(t, options{Settings: withHashKey})
	for _, kind := range []string{"No", "123", "Session", "User"} {
		ofKind(e, kind).Fill(1, 3, account)
	}
	const file = "allKinds: true\nexcludeKinds: Session\ndefaults:\n  exclude: password\nkinds:\n  User: {hash: email}\n  No:\n  123: {history: 1d}\n"

	writes := e.Backends.Datastore.Stats().Writes
	planned := applyFile(e, file, "dryRun=true")
	want(t, "writes of a dry run", e.Backends.Datastore.Stats().Writes, writes)
	want(t, "plan", actions(planned), "123 create, No create, User create")
	for _, p := range planned.Tables {
		if p.Entities != 3 || p.Dollars <= 0 || p.MonthlyDollars <= p.Dollars || p.ExportMonthlyDollars <= p.ExportDollars || p.ExportDollars <= 0 {
			t.Errorf("the bill of %s is %+v", p.Table, p)
		}
	}
	want(t, "tables before the file", tableStates(e), "")

	applyFile(e, file)
	want(t, "tables before a sync", tableStates(e), "123 incomplete, No incomplete, User incomplete")
	e.Sync("kind=*")
	want(t, "tables", tableStates(e), "123 ok, No ok, User ok")
	wantColumns(ofKind(e, "No"), "email STRING, n INTEGER")
	ofKind(e, "User").WantQuery("SELECT DISTINCT LENGTH(email) FROM $T", "[[64]]")
	ofKind(e, "123").WantQuery("SELECT COUNT(*) FROM $H", "[[3]]")
	again := applyFile(e, file)
	want(t, "the same file again", fmt.Sprint(actions(again), again.Changes, again.Dollars), "123 none, No none, User none[] 0")
	wantRoundTrip(e)

	stricter := applyFile(e, strings.Replace(file, "No:\n", "No: {exclude: [email]}\n", 1))
	want(t, "rewrites", fmt.Sprint(stricter.Rewrites, stricter.Changes), "[sandbox:d.No] [{sandbox:d.No exclude [] [email]}]")
	want(t, "tables", tableStates(e), "123 ok, No incomplete, User ok")
	ofKind(e, "No").Sync()
	ofKind(e, "No").WantQuery("SELECT COUNT(email) FROM $T", "[[0]]")
}

func TestABadFileChangesNothing(t *testing.T) {
	e := local(t, options{})
	e.Fill(1, 3, func(id int) props { return props{"n": id, "updated": time.Now(), "prefs": props{"a": 1}} })
	ofKind(e, "Customer").Fill(1, 3, account)
	applyFile(e, "kinds: [K]")
	e.Sync()
	before := currentFile(e)
	for _, tc := range []struct {
		text    string
		status  int
		message string
	}{
		{"kinds:\n  K: {exclude: n}\n  Customer:\n    exlude: password", 400, `line 6: unknown name "exlude" under kind "Customer"; did you mean "exclude"?`},
		{"kinds:\n  K: {exclude: n}\n  Custmer: {exclude: password}", 400, `line 5: kind "Custmer" has no entities; did you mean "Customer"?`},
		{"allKinds: true\nexcludeKinds: [customer]", 400, `line 4: excludeKinds: there is no kind "customer"; did you mean "Customer"?`},
		{"allKinds: true\nkinds:\n  Person: {exclude: password}", 400, `"Person" has no entities`},
		{"kinds:\n  K: {exclude: n}\n  Customer:\n    updatedField: nn", 400, `line 6: kind "Customer": updatedField: no entity has an indexed property "nn"`},
		{"kinds: [K]\ndefaults:\n  updatedField: updatd", 400, `line 5: updatedField: no entity has an indexed property "updatd"`},
		{"kinds: [K]\ndefaults: {mode: incremental}", 400, "updatedField: mode=incremental needs it"},
		{"kinds:\n  K: {mode: incremental, updatedField: updated}\ndefaults: {exclude: upd}", 400, `line 4: kind "K": updatedField: "updated" is excluded`},
		{"kinds:\n  K: {lag: 5s}\ndefaults: {live: no}", 400, "lag: it cannot go with live: false"},
		{"kinds:\n  K: {hash: n}", 400, "HASH_KEY"},
		{"kinds:\n  K:\n    namespace: tenant", 404, `line 5: kind "K": namespace: the database has no namespace "tenant"`},
		{"kinds: [K]\ndefaults:\n  namespace: tenant", 404, `line 5: namespace: the database has no namespace "tenant"`},
		{"kinds:\n  K:\n    partitionBy: updated", 409, "partitionBy"},
		{"kinds:\n  Customer: {table: K}", 409, "mirrors another source"},
		{"kinds:\n  K:\n  Customer: {table: K}", 400, `line 5: table "K" is already used by the kind on line 4`},
		{"kinds: [K, kindsync_run]", 400, "belongs to Datastore or to the service"},
		{"kinds:\n  K: {queue: absent}", 400, "absent"},
	} {
		reply := putFile(e, tc.text)
		if reply.Status != tc.status || !strings.Contains(strings.ReplaceAll(string(reply.Body), `\"`, `"`), tc.message) {
			t.Errorf("%s\ngot %d %s\nwant %d with %s", tc.text, reply.Status, reply.Body, tc.status, tc.message)
		}
	}
	putFile(e, "# "+strings.Repeat("x", 1<<20)).WantError(http.StatusRequestEntityTooLarge)
	want(t, "the file", currentFile(e), before)
	want(t, "tables", tableStates(e), "K ok")

	// A kind that is like no other is one that the app has yet to write.
	want(t, "plan", actions(applyFile(e, "kinds: [K, Invoice]")), "Invoice create, K none")
	e.Sync("kind=*")
	want(t, "tables", tableStates(e), "Invoice ok, K ok")
}

func TestPublishingMoreOrDestroyingRowsNeedsForce(t *testing.T) {
	e := local(t, options{Settings: withHashKey})
	e.Fill(1, 4, account)
	e.Put(sandboxtest.Entity(sandboxtest.In("other", e.Key(1)), account(1)))
	ofKind(e, "Session").Fill(1, 1, account)
	file := func(settings string) string { return "kinds:\n  K: {" + settings + "}" }
	applyFile(e, file("exclude: password, hash: email, deletes: keep, history: forever"))
	e.Sync()
	e.Delete(e.Key(4))
	e.Sync()

	wantForce(e, file("hash: email, deletes: keep, history: forever"), `In table K, what exclude "password" keeps out would be published`)
	e.Sync()
	e.WantQuery("SELECT COUNT(password), COUNT(*) FROM $T", "[[3 4]]")

	wantForce(e, file("hash: email, exclude: ^n$, deletes: keep, history: forever"), "1 of the rows that deletes: keep holds")
	e.Sync()
	e.WantQuery("SELECT COUNT(n), COUNT(*) FROM $T", "[[0 4]]")

	wantForce(e, file("hash: email, exclude: ^n$, deletes: keep, namespace: '*', history: forever"), "more namespaces")
	e.Sync()
	e.WantQuery("SELECT COUNT(*) FROM $T", "[[5]]")

	// A removal can be taken back until a sync has carried it out, and its force covers no request's own harm.
	wantForce(e, file("hash: email, exclude: ^n$, deletes: keep, history: forever"), "namespaces that the file leaves out")
	e.Post(syncKind, "exclude=email").WantError(http.StatusConflict, "1 of the rows")
	e.Do(http.MethodDelete, configPath(e), "").WantError(http.StatusConflict, "change to namespace")
	applyFile(e, file("hash: email, exclude: ^n$, deletes: keep, namespace: '*', history: forever"))
	wantChanges(t, e.Sync(), 0, 0, 0)

	// Only a whole sync carries out a removal. The entity that is deleted meanwhile does not stop it.
	wantForce(e, file("hash: email, exclude: ^n$, namespace: ''"), "would no longer be kept")
	e.Delete(e.Key(3))
	e.SyncKeys("startKey="+key(e.Key(3)), "endKey="+key(e.Key(3)))
	e.WantQuery("SELECT COUNT(*), COUNT(__deleted__) FROM $T", "[[5 2]]")
	want(t, "tables", tableStates(e), "K incomplete")
	e.Sync()
	e.WantQuery("SELECT COUNT(*) FROM $T", "[[2]]")
	want(t, "the history view is there", e.HasView("_history"), false)
	want(t, "tables", tableStates(e), "K ok")

	// The leave to discard was for that sync alone.
	applyFile(e, file("hash: email, exclude: ^n$, deletes: keep"))
	e.Delete(e.Key(2))
	e.Sync()
	e.Post(syncKind, "exclude=password").WantError(http.StatusConflict, "1 of the rows")

	wantForce(e, "allKinds: true\nexcludeKinds: Session\n"+file("hash: email, exclude: ^n$, deletes: keep"), "allKinds would publish every kind")
	wantForce(e, "allKinds: true\n"+file("hash: email, exclude: ^n$, deletes: keep"), `excludeKinds "Session"`)
	wantForce(e, "allKinds: true\n"+file("table: K2, deletes: keep"), `In table K2, what hash "email" hashes`)
	want(t, "tables", tableStates(e), "K2 incomplete, Session incomplete")
}

func TestAFileLetsRequestsAddOnlyRestrictions(t *testing.T) {
	e := local(t, options{})
	e.Fill(1, 3, account)
	ofKind(e, "Other").Fill(1, 3, account)
	const file = "defaults: {exclude: password}\nkinds:\n  K: {table: people, mode: incremental, updatedField: n}\n"
	applyFile(e, file)
	people := ofKind(e, "people")
	want(t, "table", e.Sync().Table, "sandbox:d.people")

	for _, parameters := range [][]string{
		{"json=n"}, {"lag=5s"}, {"every=1h"}, {"raw=n"}, {"namespace=*"}, {"reset=exclude"}, {"reset=mode"}, {"updatedField=email"},
		{"kind=*", "reset=exclude"}, {"kind=*", "history=1d"}, {"kind=*", "database=other"}, {"kind=Other"}, {"table=K"},
	} {
		e.Post(syncKind, parameters...).WantError(http.StatusConflict, "has its settings in a file")
	}
	e.Post(newTable, "json=n").WantError(http.StatusConflict, "has its settings in a file")
	e.Do(http.MethodPost, "/bq/table/forget?table=sandbox:d.people", "").WantError(http.StatusConflict, "has its settings in a file")
	// A schedule that repeats the file's settings goes on working, and so does what is for one run.
	want(t, "mode", e.Sync("mode=incremental", "updatedField=n", "exclude=password", "namespace=(default)", "maxDeletes=5").Mode, "incremental")
	want(t, "mode", e.Sync("mode=full").Mode, "full")
	e.Sync("rebuild=true")
	e.Verify("deep=true", "json=n")
	want(t, "drift", strings.Contains(currentFile(e), "drift"), false)

	e.Sync("exclude=email")
	e.Sync("kind=*", "exclude=ssn")
	people.WantQuery("SELECT COUNT(email) FROM $T", "[[0]]")
	if got := currentFile(e); !strings.Contains(got, `# drift: a request has added exclude "email" to "sandbox:d.people"`) || !strings.Contains(got, "exclude: [password, ssn]") {
		t.Errorf("the file does not show the drift:\n%s", got)
	}
	var listed struct {
		Tables []struct{ Settings []table.Origin }
	}
	e.Do(http.MethodGet, "/tables", "").Decode(&listed)
	want(t, "drift in /tables", fmt.Sprint(slices.DeleteFunc(listed.Tables[0].Settings, func(o table.Origin) bool { return !o.Drift })),
		"[{exclude email table true} {exclude ssn dataset true}]")

	want(t, "drift in the plan", len(applyFile(e, file, "dryRun=true", "force=true").Drift), 2)
	wantForce(e, file, `what exclude "email" keeps out`)
	e.Sync()
	people.WantQuery("SELECT COUNT(email) FROM $T", "[[3]]")
}

func TestARestrictionThatJoinsAWaitingRunIsNewerThanTheFile(t *testing.T) {
	e := local(t, options{})
	e.Fill(1, 3, account)
	applyFile(e, "kinds: [K]")
	gate := holdBigQuery(e, "jobs.run")
	e.Begin(syncKind)
	gate.reached()
	waiting := e.Begin(syncKind, "exclude=email")
	applyFile(e, "kinds: [K]", "force=true")
	want(t, "the run of the same request", e.Begin(syncKind, "exclude=email").ID, waiting.ID)
	gate.open()
	e.WantDone(e.Await(waiting.ID))
	e.Sync()
	e.WantQuery("SELECT COUNT(email) FROM $T", "[[0]]")
}

func TestAFileOvertakesARunThatIsUnderWay(t *testing.T) {
	e := local(t, options{})
	e.Fill(1, 3, account)
	e.Sync("exclude=password")
	gate := holdBigQuery(e, "tables.insert")
	lifting := e.Begin(syncKind, "reset=exclude")
	gate.reached()
	applyFile(e, "kinds:\n  K: {exclude: password}")
	gate.open()
	e.WantDone(e.Await(lifting.ID))
	wantColumns(e, "email STRING, n INTEGER")
	e.Do(http.MethodDelete, configPath(e), "").Want(http.StatusOK)
	e.Sync()
	wantColumns(e, "email STRING, n INTEGER")
}

func TestAKindThatLeavesTheFileKeepsItsRowsAndRestrictions(t *testing.T) {
	e := local(t, options{})
	other := ofKind(e, "Other")
	e.Fill(1, 3, account)
	other.Fill(1, 3, account)
	applyFile(e, "kinds:\n  K:\n  Other: {exclude: password}")
	e.Sync("kind=*")
	want(t, "plan", actions(applyFile(e, "kinds: K")), "K none, Other retire")
	other.Set(4, account(4))
	e.Sync("kind=*")
	want(t, "tables", tableStates(e), "K ok")
	other.WantQuery("SELECT COUNT(*) FROM $T", "[[3]]")
	applyFile(e, "kinds: K") // a second file must not lose what the first remembered
	putFile(e, "kinds: [K, Other]").WantError(http.StatusConflict, `In table Other, what exclude "password"`)
	putFile(e, "kinds: {K: , Other: {table: renamed}}").WantError(http.StatusConflict, `In table renamed, what exclude "password"`)
	if warnings := applyFile(e, "kinds: K\ndefaults: {exclude: email}", "dryRun=true").Warnings; !strings.Contains(fmt.Sprint(warnings), "keep values that the file restricts") {
		t.Errorf("no warning names the table that a new restriction does not reach: %q", warnings)
	}

	e.Do(http.MethodDelete, configPath(e), "").Want(http.StatusOK)
	e.Do(http.MethodDelete, configPath(e), "").WantError(http.StatusNotFound, "has no file")
	other.Sync()
	wantColumns(other, "email STRING, n INTEGER")
}

func TestAKindThatLeftTheFileUnsyncedKeepsItsRestrictionsOnceReleased(t *testing.T) {
	e := local(t, options{})
	e.Fill(1, 3, account)
	applyFile(e, "kinds:\n  K: {exclude: password}")
	applyFile(e, "kinds: []")
	e.Do(http.MethodDelete, configPath(e), "").Want(http.StatusOK)
	want(t, "tables", tableStates(e), "")
	e.Sync()
	wantColumns(e, "email STRING, n INTEGER")
}

func TestASyncOfEveryKindCarriesAFileToAListedKindThatIsExcluded(t *testing.T) {
	e := local(t, options{})
	e.Fill(1, 3, account)
	wantForce(e, "excludeKinds: K\nkinds: K", "because it is under kinds")
	want(t, "tables synced for a new one", len(e.Sync("kind=*").Kinds), 1)
	want(t, "kinds left out after that", fmt.Sprint(e.Sync("kind=*").ExcludedKinds), "[K]")
	applyFile(e, "excludeKinds: K\nkinds: K\ndefaults: {exclude: password}")
	e.Sync("kind=*")
	e.WantQuery("SELECT COUNT(password) FROM $T", "[[0]]")
}

func TestReleasingADatasetKeepsItsSettings(t *testing.T) {
	e := local(t, options{})
	e.Fill(1, 3, account)
	ofKind(e, "Later").Fill(1, 3, account)
	applyFile(e, "defaults: {exclude: password, every: 1d, namespace: (default)}\nkinds:\n  K: {history: 7d, mode: full}\n  Later: {include: n, table: later}")
	e.Sync()
	e.Sync("exclude=email")
	e.Do(http.MethodPut, "/config", strings.Replace(currentFile(e), "7d", "8d", 1)).Want(http.StatusOK)
	file := currentFile(e)
	e.Do(http.MethodDelete, configPath(e), "").Want(http.StatusOK)
	want(t, "settings once released", currentFile(e), file)
	want(t, "tables", tableStates(e), "K incomplete, later incomplete")
	e.Sync("json=n")
	want(t, "tables", tableStates(e), "K ok, later incomplete")
	e.Sync("kind=Later", "table=later")
	wantColumns(ofKind(e, "later"), "n INTEGER")
}

func TestADatasetThatRequestsSetUpComesBackAsAFileThatChangesNothing(t *testing.T) {
	e := local(t, options{Settings: withHashKey})
	for _, kind := range []string{"K", "No", "Session", "Gone.v2", "Twice", "my.kind/v2"} {
		k := ofKind(e, kind)
		k.Fill(1, 3, func(id int) props {
			return props{"n": id, "email": "a@b.example", "made": epoch, "prefs": `{"a":1}`, "a,b": 1}
		})
		k.Put(sandboxtest.Entity(sandboxtest.In("eu", k.Key(1)), account(1)))
	}
	e.Sync("hash=email", "json=prefs", "partitionBy=made:day", "clusterBy=n", "deletes=keep", "history=90d", "lag=5s", "mode=incremental", "updatedField=n", "namespace=*")
	e.Sync("kind=Twice", "table=first", "include=n,made", "freshness=90m")
	e.Sync("kind=Twice", "table=second", "namespace=eu", "live=false", "updatedField=auto")
	e.Sync("kind=Twice", "table=second", "reset=mode")
	e.Sync("kind=*", "exclude=pass(word|phrase), a{1,2}b", "excludeKinds=Session", "every=1d", "updatedField=auto")
	e.Sync("kind=Session", "maxLiveDeletes=5")
	gone := e.Sync("kind=Gone.v2", "exclude=email")
	e.Do(http.MethodPost, "/bq/table/forget?table="+gone.Table, "").Want(http.StatusOK)

	wantRoundTrip(e)
	for _, line := range []string{"Session:\n    every: never", "- table: first", "partitionBy: made:day"} {
		if file := currentFile(e); !strings.Contains(file, line) {
			t.Errorf("the file lacks %q:\n%s", line, file)
		}
	}
	for _, child := range e.Sync("kind=*").Kinds {
		if run := e.GetRun(child.Run); run.Inserted+run.Updated+run.Deleted > 0 || slices.ContainsFunc(run.Warnings, func(w string) bool { return strings.Contains(w, "rewrites") }) {
			t.Errorf("the first sync of %s under its own file changed rows: %+v", child.Table, run)
		}
	}
}
