package e2e

import (
	"context"
	"fmt"
	"net/http"
	"slices"
	"sync"
	"testing"
	"time"

	"cloud.google.com/go/bigquery"
	"cloud.google.com/go/datastore"
	"google.golang.org/protobuf/proto"

	"github.com/kindsync/kindsync/internal/sandbox/sandboxtest"
)

func putIn(e *env, namespace string, id int, p props) {
	e.Put(sandboxtest.Entity(sandboxtest.In(namespace, e.Key(id)), p))
}

func TestNamespacesShareATableAndLeaveEachOtherAlone(t *testing.T) {
	e := anywhere(t)
	for i, namespace := range []string{"", "a", "b"} {
		putIn(e, namespace, 1, props{"n": i, "secret": "x"})
	}
	wantWarning(t, e.Sync(), "other namespaces: a, b")
	want(t, "warnings once the namespace is named", len(e.Sync("namespace=(default)").Warnings), 0)
	e.Sync("namespace=a")
	e.WantEqual(snapshot{Namespaces: []string{"", "a"}})

	e.Delete(e.Key(1))
	wantChanges(t, e.Sync("namespace=a"), 0, 0, 0)
	encoded := (&datastore.Key{Kind: e.Kind, ID: 1, Namespace: "b"}).Encode()
	e.Post(syncEntity, "startKey="+encoded).WantError(http.StatusConflict, "namespace b")
	wantChanges(t, e.SyncKeys("startKey="+encoded, "namespace=b"), 1, 0, 0)

	// A new exclude reaches every namespace that was synced, and no other.
	putIn(e, "c", 1, numbered(9))
	e.Sync("namespace=a", "exclude=secret")
	e.WantQuery("SELECT __namespace__, n, secret FROM $T ORDER BY 1", "[[a 1 <nil>] [b 2 <nil>]]")
}

func TestTheLastEntityOfOneOfManyNamespacesGoes(t *testing.T) {
	e := local(t, options{})
	var all []string
	for i := range 300 {
		all = append(all, fmt.Sprint("tenant", i))
		putIn(e, all[i], 1, props{"n": i})
	}
	wantChanges(t, e.Sync("namespace=*", "mode=incremental", "updatedField=n"), 300, 0, 0)
	e.Delete(sandboxtest.In("tenant7", e.Key(1)))
	putIn(e, "tenant299", 1, numbered(-1))
	run := e.Sync("namespace=*")
	wantChanges(t, run, 0, 1, 1)
	want(t, "entities read incrementally", run.EntitiesRead, 1)
	e.Delete(sandboxtest.In("tenant8", e.Key(1)))
	wantChanges(t, e.Sync("namespace=*", "mode=full"), 0, 0, 1)
	e.WantEqual(snapshot{Namespaces: all})
}

func TestAKindThatBecameEmptyEmptiesItsTable(t *testing.T) {
	e := anywhere(t)
	e.Set(1, numbered(1))
	e.Sync()
	e.Delete(e.Key(1))
	wantChanges(t, e.Sync(), 0, 0, 1)
	e.WantEqual(now)
}

func TestANamedDatabaseIsPartOfTheSource(t *testing.T) {
	e := local(t, options{Settings: settings{"STATE_DATABASE": "state"}})
	e.Set(1, numbered(1))
	other := e.Key(2)
	other.PartitionId.DatabaseId = "other"
	e.Put(sandboxtest.Entity(other, props{"self": other}))
	e.Sync("database=other")
	e.Sync()
	e.WantEqual(snapshot{Database: "other"})
	e.WantQuery("SELECT self = __key__, __overflow__ IS NULL FROM $T", "[[true true]]")
	e.Post(syncKind, "database=(default)").WantError(http.StatusConflict, "database other")
}

func TestNobodyElsesTableIsTouched(t *testing.T) {
	e := anywhere(t)
	mine, theirs := e.For(t, "Mine"), e.For(t, "Theirs")
	mine.Set(1, numbered(1))
	theirs.Set(1, numbered(1))
	mine.Sync()
	theirs.Post(syncKind, "table="+mine.Kind).WantError(http.StatusConflict, mine.Kind)

	theirs.Must(theirs.Table().Create(t.Context(), &bigquery.TableMetadata{Schema: bigquery.Schema{{Name: "x", Type: bigquery.IntegerFieldType}}}))
	theirs.Post(syncKind).WantError(http.StatusConflict, "made for something else")
	theirs.Query("INSERT INTO $T (x) VALUES (1)")
	theirs.Post(syncKind).WantError(http.StatusConflict, "rows that Kindsync did not write")
	theirs.Post(newTable).WantError(http.StatusConflict)
	theirs.WantQuery("SELECT * FROM $T", "[[1]]")

	// Forgotten, a table is still known by its label, and its columns by their descriptions.
	mine.Do(http.MethodPost, "/bq/table/forget?table="+mine.Sync().Table, "").Want(http.StatusOK)
	theirs.Post(syncKind, "table="+mine.Kind).WantError(http.StatusConflict, "another source")
	wantChanges(t, mine.Sync(), 0, 0, 0)
}

func TestStagingIsClosedToTheProjectsViewers(t *testing.T) {
	e := anywhere(t)
	e.Set(1, numbered(1))
	e.Sync()
	readers := func(dataset string) bool {
		metadata, err := e.BigQuery.Dataset(dataset).Metadata(t.Context())
		e.Must(err)
		return slices.ContainsFunc(metadata.Access, func(a *bigquery.AccessEntry) bool { return a.Entity == "projectReaders" })
	}
	want(t, "viewers can read the dataset", readers(e.Dataset), true)
	want(t, "viewers can read staging", readers(e.Dataset+"_kindsync"), false)
}

func TestEveryKindFromOneRequest(t *testing.T) {
	e := local(t, options{})
	a, b, c, skipped := e.For(t, "A"), e.For(t, "b.c"), e.For(t, "New"), e.For(t, "Session")
	for _, kind := range []*env{a, b, skipped} {
		kind.Fill(1, 2, numbered)
	}
	e.Do(http.MethodPut, "/kv?key=k", "v").Want(http.StatusNoContent)
	e.Backends.Datastore.ComputeStatistics()
	run := e.Sync("kind=*", "excludeKinds=Session$")
	wantChanges(t, run, 4, 0, 0)
	want(t, "excluded kinds", fmt.Sprint(run.ExcludedKinds), "[KSession kvs]")

	c.Set(1, numbered(1))
	a.Delete(a.Key(1), a.Key(2))
	run = e.Sync("kind=*")
	wantChanges(t, run, 1, 0, 2)
	want(t, "kinds", len(run.Kinds), 3)
	for _, kind := range []*env{a, b, c} {
		kind.WantEqual(now)
	}
	want(t, "the excluded kind has a table", skipped.Metadata() != nil, false)

	b.Delete(b.Key(1))
	want(t, "extra rows in all kinds", e.Verify("kind=*").Extra, 1)

	// One kind's failure fails the whole, but stops no other.
	e.Must(skipped.Table().Create(t.Context(), &bigquery.TableMetadata{Schema: bigquery.Schema{{Name: "x", Type: bigquery.IntegerFieldType}}}))
	wantFailed(t, e.Try(syncKind, "kind=*", "reset=excludeKinds"), `1 of 4 kinds were not synced, the first being "KSession"`)
	b.WantEqual(now)
}

func TestParallelismBoundsTheLoadOnDatastore(t *testing.T) {
	for _, kind := range []string{"KA", "*"} {
		t.Run(kind, func(t *testing.T) {
			e := local(t, options{Instances: 2, Settings: settings{"BATCH_SIZE": "500"}})
			kinds := []string{"A", "B", "C"}
			for _, name := range kinds {
				e.For(t, name).Fill(1, 4000, func(int) props { return nil })
			}
			var mu sync.Mutex
			var reading, most int
			count := func(change int) {
				mu.Lock()
				defer mu.Unlock()
				reading += change
				most = max(most, reading)
			}
			e.Backends.Datastore.Intercept(func(_ context.Context, _ string, request proto.Message) error {
				if slices.ContainsFunc(kinds, func(name string) bool { return isScan(request, "K"+name) }) {
					count(1)
					time.Sleep(20 * time.Millisecond)
					count(-1)
				}
				return nil
			})
			e.Sync("kind="+kind, "parallelism=2")
			want(t, "most scans at once", most, 2)
		})
	}
}
