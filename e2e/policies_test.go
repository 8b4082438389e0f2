package e2e

import (
	"context"
	"net/http"
	"path"
	"slices"
	"strings"
	"testing"

	bigqueryapi "google.golang.org/api/bigquery/v2"

	"github.com/kindsync/kindsync/internal/bqsync/bqname"
)

const (
	tagA = "projects/p/locations/us/taxonomies/1/policyTags/a"
	tagB = "projects/p/locations/us/taxonomies/1/policyTags/b"
	mask = "projects/p/locations/us/dataPolicies/mask"
)

func restTable(e *env, dataset, name string) *bigqueryapi.Table {
	e.TB.Helper()
	table, err := e.Clients.BigQueryREST.Tables.Get(e.Project, dataset, name).Do()
	e.Must(err)
	return table
}

func eachField(fields []*bigqueryapi.TableFieldSchema, prefix string, visit func(path string, f *bigqueryapi.TableFieldSchema)) {
	for _, f := range fields {
		visit(prefix+f.Name, f)
		eachField(f.Fields, prefix+f.Name+".", visit)
	}
}

// protect puts a policy tag or a masking rule on a column, as a user would.
func protect(e *env, column, policy string) {
	e.TB.Helper()
	table := restTable(e, e.Dataset, e.Kind)
	eachField(table.Schema.Fields, "", func(path string, f *bigqueryapi.TableFieldSchema) {
		if path == column && policy == mask {
			f.DataPolicies = []*bigqueryapi.DataPolicyOption{{Name: policy}}
		} else if path == column {
			f.PolicyTags = &bigqueryapi.TableFieldSchemaPolicyTags{Names: []string{policy}}
		}
	})
	_, err := e.Clients.BigQueryREST.Tables.Patch(e.Project, e.Dataset, e.Kind, &bigqueryapi.Table{Schema: table.Schema}).Do()
	e.Must(err)
}

func protectionOf(table *bigqueryapi.Table) string {
	var all []string
	eachField(table.Schema.Fields, "", func(column string, f *bigqueryapi.TableFieldSchema) {
		for _, policy := range f.DataPolicies {
			all = append(all, column+":"+path.Base(policy.Name))
		}
		if f.PolicyTags != nil {
			all = append(all, column+":"+path.Base(f.PolicyTags.Names[0]))
		}
	})
	slices.Sort(all)
	return strings.Join(all, " ")
}

func protection(e *env, name string) string { return protectionOf(restTable(e, e.Dataset, name)) }

// withProfiles returns a table in which the second row has its whole profile in overflow.
func withProfiles(t *testing.T, parameters ...string) *env {
	e := local(t, options{})
	e.Fill(1, 3, func(int) props { return props{"rev": 1, "pin": "1234", "profile": props{"ssn": "secret", "age": 1}} })
	e.Set(2, props{"rev": 1, "profile": props{"ssn": "secret", "age": "two"}})
	e.Sync(append(parameters, "mode=incremental", "updatedField=rev")...)
	return e
}

const secretsInOverflow = "SELECT COUNTIF(STRPOS(TO_JSON_STRING(__overflow__), 'secret') > 0) FROM $T"

func TestOverflowAndStagingGetAColumnsTag(t *testing.T) {
	e := withProfiles(t)
	protect(e, "profile.ssn", tagA)
	protect(e, "rev", tagA)
	want(t, "entities read", e.Sync().EntitiesRead, 0)
	const tags = "__overflow__:a profile.ssn:a rev:a"
	want(t, "protection", protection(e, "K"), tags)
	e.WantQuery(secretsInOverflow, "[[1]]")

	staged := make(chan string, 100)
	e.Backends.BigQuery.Intercept(func(_ context.Context, call bigQueryCall) error {
		if call.Method == "AppendRows" {
			for _, name := range e.StagingTables() {
				staged <- protectionOf(restTable(e, e.Dataset+bqname.StagingSuffix, name))
			}
		}
		return nil
	})
	e.Set(4, props{"rev": 2})
	e.Sync()
	e.Backends.BigQuery.Intercept(nil)
	close(staged)
	seen := map[string]bool{}
	for protection := range staged {
		seen[protection] = true
	}
	want(t, "the listing and the staged rows are protected, and the list of keys need not be", len(seen) == 3 && seen[""] && seen[tags] && seen["stamp_float:a stamp_int:a stamp_string:a"], true)
}

func TestWhatOverflowCannotProtectStaysOutOfIt(t *testing.T) {
	for name, c := range map[string]struct{ policy, protection string }{
		"a second tag":   {tagB, "__overflow__:a pin:a profile.ssn:b"},
		"a masking rule": {mask, "__overflow__:a pin:a profile.ssn:mask"},
	} {
		t.Run(name, func(t *testing.T) {
			e := withProfiles(t)
			protect(e, "pin", tagA)
			protect(e, "profile.ssn", c.policy)
			run := e.SyncKeys("startKey=" + key(e.Key(3)))
			wantWarning(t, run, `"profile" is withheld`, "count 1")
			e.WantQuery(secretsInOverflow, "[[0]]")
			e.WantQuery("SELECT profile.ssn, JSON_VALUE(__overflow__, '$.profile.entityValue.properties.age.stringValue') FROM $T WHERE __id__ = 2", "[[secret two]]")
			want(t, "the next run's mode", e.Sync().Mode, "incremental")

			// The protection outlasts a new column, a change of type, a rebuild and a drop.
			e.Set(4, props{"rev": 1.5, "profile": props{"new": 1}})
			for _, step := range []func(){
				func() {
					e.Set(5, props{"rev": 1, "more": 1})
					e.SyncKeys("startKey="+key(e.Key(5)), "endKey="+key(e.Key(5)))
				},
				func() { e.Sync() },
				func() { e.Sync("rebuild=true") },
				func() { e.Query("ALTER TABLE $T DROP COLUMN profile"); e.Sync() },
				func() { e.Query("DROP TABLE $T"); e.Sync() },
			} {
				step()
				want(t, "protection", protection(e, "K"), c.protection)
				e.WantQuery(secretsInOverflow, "[[0]]")
			}
		})
	}
}

func TestAKeptRowsOverflowGoesOnlyWithDiscardKept(t *testing.T) {
	e := withProfiles(t, "deletes=keep", "freshness=100ms")
	e.Delete(e.Key(2))
	e.Sync()
	protect(e, "profile.ssn", mask)
	flush(e, func() { e.Set(1, props{"rev": 2}) })
	want(t, "after a flush", states(e, ""), "K failed")
	e.Post(syncKind).WantError(http.StatusConflict, "1 of the rows", "profile.ssn", "masking rule")
	e.Sync("discardKept=1")
	e.WantQuery(secretsInOverflow, "[[0]]")
	e.WantQuery("SELECT profile.ssn FROM $T WHERE __id__ = 2", "[[secret]]")
}

func TestATagThatArrivesDuringARunApplies(t *testing.T) {
	e := withProfiles(t)
	e.Set(9, props{"rev": 1}) // an unchanged kind would stage nothing
	g := holdBigQuery(e, "AppendRows")
	run := e.Begin(syncKind, "mode=full")
	g.reached()
	protect(e, "profile.ssn", mask)
	g.open()
	wantWarning(t, e.WantDone(e.Await(run.ID)), "started again")
	e.WantQuery(secretsInOverflow, "[[0]]")
}

func TestFieldsWithDifferentTagsCannotShareAColumn(t *testing.T) {
	e := withProfiles(t)
	protect(e, "profile.ssn", tagA)
	protect(e, "profile.age", tagB)
	e.Post(syncKind, "json=profile").WantError(http.StatusConflict, "another policy tag")
	protect(e, "profile.age", tagA)
	e.Sync("json=profile")
	want(t, "protection", protection(e, "K"), "__overflow__:a profile:a")
	e.Sync("reset=json")
	e.Set(4, props{"rev": 1, "profile": props{"new": 1}})
	e.Sync()
	want(t, "protection", protection(e, "K"), "__overflow__:a profile.age:a profile.new:a profile.ssn:a")
}

func TestATagIsRememberedWhileItsColumnIsGone(t *testing.T) {
	e := withProfiles(t)
	protect(e, "profile.ssn", tagA)
	protect(e, "pin", mask)
	e.Sync("exclude=ssn,pin")
	e.Sync("rebuild=true")
	e.Query("DROP TABLE $T")
	e.Sync()
	want(t, "protection without them", protection(e, "K"), "__overflow__:a")
	e.Sync("reset=exclude")
	want(t, "protection", protection(e, "K"), "__overflow__:a pin:mask profile.ssn:a")
}

func TestARecordWithTwoTagsNeverBecomesAMap(t *testing.T) {
	e := withProfiles(t)
	protect(e, "profile.ssn", tagA)
	protect(e, "profile.age", tagB)
	e.Sync()
	e.Set(4, props{"profile": props{"a@b.example": 1}})
	wantFailed(t, e.Try(syncKind, "rebuild=true"), "another policy tag")
	e.Query("DROP TABLE $T")
	wantFailed(t, e.Try(syncKind), "another policy tag")
}

func TestATagThatArrivesWhileATypeChangesSurvives(t *testing.T) {
	e := withProfiles(t)
	g := holdBigQueryWhen(e, func(call bigQueryCall) bool { return strings.HasPrefix(call.SQL, "MERGE") })
	run := e.Begin(syncKind, "rebuild=true")
	g.reached()
	protect(e, "profile.ssn", mask)
	protect(e, "pin", tagA)
	g.open()
	e.WantDone(e.Await(run.ID))
	want(t, "protection", protection(e, "K"), "pin:a profile.ssn:mask")
}

func TestARunWarnsOfATagThatIsGone(t *testing.T) {
	e := withProfiles(t)
	copyTable(e, "K", "K_old")
	protect(e, "pin", tagA)
	e.Sync("mode=full")
	copyTable(e, "K_old", "K")
	wantWarning(t, e.Sync(), `"pin" no longer has`)
}

func TestTheTablesBehindTheViewsGetAColumnsTag(t *testing.T) {
	e := local(t, options{})
	for n := range 2 {
		e.Set(1, props{"n": n, "ssn": "secret"})
		e.Sync("lag=1s", "history=forever", rarely)
	}
	protect(e, "ssn", tagA)
	e.SyncKeys(`startKey=["K",1]`, `endKey=["K",1]`)
	e.Set(1, props{"n": 0.5, "ssn": "secret"}) // a new log, and then a new archive
	e.Sync()
	e.Set(1, props{"n": 1.5, "ssn": "secret"})
	e.Sync()
	want(t, "logs and archives", len(e.StagingTables()), 4)
	for _, name := range e.StagingTables() {
		want(t, name, protectionOf(restTable(e, e.Dataset+"_kindsync", name)), protection(e, e.Kind))
	}
}

func TestRowAccessPoliciesRuleOutViews(t *testing.T) {
	e := local(t, options{})
	other := e.For(t, "2")
	for n := range 2 {
		e.Set(1, numbered(n))
		e.Sync("lag=1s", "history=forever", rarely)
	}
	other.Set(1, numbered(1))
	other.Sync()
	for _, name := range []string{e.Kind, other.Kind} {
		_, err := e.Clients.BigQueryREST.RowAccessPolicies.Insert(e.Project, e.Dataset, name, &bigqueryapi.RowAccessPolicy{
			FilterPredicate:          "TRUE",
			RowAccessPolicyReference: &bigqueryapi.RowAccessPolicyReference{ProjectId: e.Project, DatasetId: e.Dataset, TableId: name, PolicyId: "all"},
		}).Do()
		e.Must(err)
	}
	other.Post(syncKind, "lag=1s").WantError(http.StatusConflict, "row access policies")
	other.Post(syncKind, "history=1d").WantError(http.StatusConflict, "row access policies")

	wantFailed(t, e.Try(syncKind), "row access policies")
	want(t, "a view is left", e.HasView("_live") || e.HasView("_history"), false)
	want(t, "authorized views", len(authorizedViews(e)), 0)
	e.Must(e.Table().Delete(t.Context())) // and its policy with it
	e.Sync()
	wantVersions(e, "[[1 0 false] [1 1 true]]")
}
