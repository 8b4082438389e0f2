package e2e

import (
	"crypto/hmac"
	"crypto/sha256"
	"fmt"
	"net/http"
	"strings"
	"testing"

	"google.golang.org/protobuf/proto"

	"github.com/kindsync/kindsync/internal/bqsync/table"
	"github.com/kindsync/kindsync/internal/entityproto/entityprototest"
	"github.com/kindsync/kindsync/internal/rowcheck"
)

const hashKey = "a key for tests"

var withKey = options{Settings: map[string]string{"HASH_KEY": hashKey}}

func hashOf(text string) string {
	mac := hmac.New(sha256.New, []byte(hashKey))
	mac.Write([]byte(text))
	return fmt.Sprintf("%x", mac.Sum(nil))
}

func zlibOf(b []byte) any { return rowcheck.WithMeaning(22, rowcheck.Deflate(b)) }

var aPickle = []byte("\x80\x02}q\x00U\x03ssnU\x01xs.")

func TestExcludeAndJSONLookInsideValues(t *testing.T) {
	e := local(t, options{})
	const text = `{"a":1,"ssn":"x"}`
	part := rowcheck.Value(props{"n": 2, "ssn": "x"}).GetEntityValue()
	v1, err := proto.Marshal(part)
	e.Must(err)
	e.Set(1, props{"cfg": []byte(text), "parts": list{zlibOf(v1), zlibOf(entityprototest.Marshal(part))}})
	e.Set(2, props{"cfg": zlibOf([]byte(text)), "note": text})
	run := e.Sync("exclude=ssn")
	e.WantQuery("SELECT CAST(cfg AS STRING), note FROM $T ORDER BY __id__", `[[{"a":1} <nil>] [{"a":1} {"a":1}]]`)
	want(t, "excluded", strings.Join(run.Excluded, " "), "cfg.ssn note.ssn parts.ssn")
	wantWarning(t, run, "json=^cfg$,^note$,^parts$")

	e.Set(3, props{"cfg": text})
	again := e.Sync("json=" + run.JSONPattern)
	e.WantQuery("SELECT JSON_VALUE(cfg, '$.a'), JSON_VALUE(cfg, '$.ssn'), __overflow__ FROM $T", "[[1 <nil> <nil>] [1 <nil> <nil>] [1 <nil> <nil>]]")
	e.WantQuery("SELECT TO_JSON_STRING(parts) FROM $T WHERE __id__ = 1", `[[[{"n":2},{"n":2}]]]`)
	want(t, "properties still to open", len(again.HoldsJSON), 0)
}

func TestPicklesAreWithheldUntilRawNamesThem(t *testing.T) {
	e := withKeptRows(t, func(id int) props { return props{"n": id, "state": aPickle} })
	const pickles = "SELECT COUNT(state) FROM $T"
	e.Post(syncKind, "exclude=ssn").WantError(http.StatusConflict, "clear values in 2 of the rows")
	var estimate struct{ Warnings []string }
	e.Post(syncKind, "exclude=ssn", "discardKept=2", "dryRun=true").Decode(&estimate)
	want(t, "the dry run warns", strings.Contains(fmt.Sprint(estimate.Warnings), `"state" is withheld`), true)
	wantFailed(t, e.Try(syncKind, "exclude=ssn", "raw=state", "maxReads=0"), "maxReads")
	e.Sync() // raw was not stored, but nobody agreed to clear the kept rows
	e.WantQuery(pickles, "[[2]]")
	e.Post(syncKind, "reset=raw", "exclude=other").WantError(http.StatusConflict, "2 of the rows")
	e.Sync("raw=state")
	e.WantQuery(pickles, "[[3]]")

	e.Post(syncKind, "reset=raw").WantError(http.StatusConflict, "2 of the rows")
	e.Post(newTable, "reset=raw", "discardKept=2").WantError(http.StatusConflict, "raw")
	run := e.Sync("reset=raw", "discardKept=2")
	e.WantQuery(pickles, "[[0]]")
	wantWarning(t, run, `"state" is withheld because it is a pickle`, "count 1")
	e.WantQuery("SELECT n FROM $T ORDER BY n", "[[1] [2] [3]]")
}

func TestIncludeKeepsTomorrowsPropertyOut(t *testing.T) {
	e := local(t, options{})
	e.Set(1, props{"name": "a", "age": 1, "home": props{"city": "b", "street": "c"}})
	wantWarning(t, e.Sync("include=name, home.city", "include=nome|__key__"), `include pattern "nome" matched no`)
	e.Set(2, props{"name": "b", "ssn": "x"})
	want(t, "left out", strings.Join(e.Sync("include=__key__,home.city,name,nome").Excluded, " "), "age home.street ssn")
	e.WantQuery("SELECT name, home FROM $T ORDER BY 1", "[[a [b]] [b <nil>]]")

	e.Post(syncKind, "include=name,age").WantError(http.StatusConflict, "differs from the stored list")
	e.Post(syncKind, "include=home.*").WantError(http.StatusBadRequest, "exact names")
	e.Post(syncKind, "mode=incremental", "updatedField=age").WantError(http.StatusBadRequest, "not included")

	// Until a replacement succeeds, only what both lists allow is published.
	cancelled(e, "reset=include", "include=name,age")
	want(t, "state", statuses(e, "")[0].State, table.Incomplete)
	e.Sync()
	e.WantQuery("SELECT * EXCEPT (__key__, __order__, __namespace__, __parent__, __id__, __name__, __version__, __created__, __updated__, __timestamp__) FROM $T ORDER BY name",
		"[[<nil> <nil> a] [<nil> <nil> b]]")
	e.Sync("reset=include", "include=name,age")
	e.Sync("kind=*", "include=age,ssn")
	e.WantQuery("SELECT name, age FROM $T ORDER BY __id__", "[[<nil> 1] [<nil> <nil>]]")
}

func TestHashesJoinAcrossTables(t *testing.T) {
	users := local(t, withKey)
	orders := users.For(t, "Order")
	users.Set(1, props{"email": "ann@example.com", "phone": 5550100})
	orders.Set(1, props{"buyer": props{"Email": "ann@example.com"}, "extra": `{"phone":"5550100"}`})
	users.Sync()
	users.Sync("hash=email,phone")
	want(t, "hashed", strings.Join(orders.Sync("hash=email,phone", "json=extra").Hashed, " "), "buyer.Email extra.phone")
	both := fmt.Sprintf("[[%s %s]]", hashOf("ann@example.com"), hashOf("5550100"))
	users.WantQuery("SELECT email, phone FROM $T", both)
	orders.WantQuery("SELECT buyer.Email, JSON_VALUE(extra, '$.phone') FROM $T", both)
	users.Post(syncKind, "mode=incremental", "updatedField=phone").WantError(http.StatusBadRequest, "hashed")

	users.Sync("reset=hash")
	users.WantQuery("SELECT email, phone + 1, __overflow__ FROM $T", "[[ann@example.com 5550101 <nil>]]")
}

func TestHashNeedsOneKey(t *testing.T) {
	e := local(t, options{Instances: -1})
	restart := func(key string) { e.Redeploy(options{Settings: map[string]string{"HASH_KEY": key}}) }
	e.Set(1, props{"email": "a"})
	restart("")
	for _, route := range []string{syncKind, newTable} {
		e.Post(route, "hash=email").WantError(http.StatusBadRequest, "HASH_KEY")
	}
	e.Post(syncKind, "kind=*", "hash=email").WantError(http.StatusBadRequest, "HASH_KEY")
	restart("the first key")
	e.Sync("hash=email")

	restart(hashKey)
	e.Post(syncKind).WantError(http.StatusConflict, "HASH_KEY is not the key")
	e.Post(syncEntity, "startKey="+key(e.Key(1))).WantError(http.StatusConflict, "HASH_KEY is not the key")
	want(t, "state", statuses(e, "")[0].State, table.Failed)
	e.Sync("rebuild=true")
	e.Sync()
	e.WantQuery("SELECT email FROM $T", "[["+hashOf("a")+"]]")
}

func TestNewRestrictionsReachKeptRows(t *testing.T) {
	shared := local(t, withKey)
	for name, c := range map[string]struct {
		value       any
		restriction string
		left        string
	}{
		"Text":       {`{"ssn":1}`, "exclude=ssn", "<nil>"},
		"Blob":       {rowcheck.Deflate([]byte(`{"ssn":1}`)), "exclude=ssn", "<nil>"},
		"Array":      {list{"plain", `{"ssn":1}`}, "exclude=ssn", "[]"},
		"Record":     {list{props{"n": 1, "in": `{"ssn":1}`}}, "exclude=ssn", "[[<nil> 1]]"},
		"Hash":       {strings.Repeat("ab", 32), "hash=^v$", "<nil>"},
		"HashNumber": {5550100, "hash=^v$", "<nil>"},
		"HashInside": {`{"ssn":1}`, "hash=ssn", "<nil>"},
		"Include":    {props{"n": 1, "other": 2}, "include=id,v.n", "[1 <nil>]"},
		"IncludeIn":  {"plain", "include=id,v.n", "<nil>"},
	} {
		e := shared.For(t, name)
		e.Set(1, props{"id": 1, "v": c.value})
		e.Set(2, props{"id": 2})
		e.Set(3, props{"id": 3, "v": c.value})
		e.Sync("deletes=keep")
		e.Delete(e.Key(1), e.Key(2))
		e.Sync()
		e.Post(syncKind, c.restriction).WantError(http.StatusConflict, "clear values in 1 of the rows")
		wantFailed(t, e.Try(syncKind, c.restriction, "discardKept=1", "maxReads=0"), "maxReads")
		e.Sync()
		e.WantQuery("SELECT id, v FROM $T WHERE __id__ = 1", "[[1 "+c.left+"]]")

		// What was written under the restriction is safe from later rewrites.
		written := e.Query("SELECT id, v FROM $T WHERE __id__ = 3")
		e.Delete(e.Key(3))
		e.Sync()
		e.Sync("exclude=other_")
		e.WantQuery("SELECT id, v FROM $T WHERE __id__ = 3", written)
	}
}

func TestACopyOlderThanAHashIsHashedAgain(t *testing.T) {
	e := local(t, withKey)
	e.Fill(1, 2, func(int) props { return props{"rev": 1, "email": "a"} })
	e.Sync("mode=incremental", "updatedField=rev", "deletes=keep")
	e.Delete(e.Key(1))
	e.Sync()
	copyTable(e, "K", "K_old")
	e.Sync("hash=email", "discardKept=1")
	copyTable(e, "K_old", "K")
	wantWarning(t, e.Sync(), "holds restricted values")
	e.WantQuery("SELECT email FROM $T ORDER BY __id__", "[[<nil>] ["+hashOf("a")+"]]")
}

func TestTheWholeKindChoosesANewColumnsType(t *testing.T) {
	for name, faults := range map[string]datastoreFaults{"scatter keys": {}, "none": {NoScatter: true}} {
		t.Run(name, func(t *testing.T) {
			e := local(t, options{})
			e.Backends.Datastore.SetFaults(faults)
			e.Fill(1, 4000, func(id int) props {
				if id <= 1000 {
					return props{"zip": id}
				}
				return props{"zip": fmt.Sprint("0", id)}
			})
			run := e.Sync()
			e.WantQuery("SELECT COUNTIF(STARTS_WITH(zip, '0')), COUNT(zip), COUNT(__overflow__), COUNT(__created__) FROM $T", "[[3000 4000 1000 4000]]")
			want(t, "counted in overflow", run.Overflow[0].Count, 1000)
			e.WantEqual(now)
		})
	}
}

func TestCreatingTheTableFirstChoosesATypeAndKeepsItsTags(t *testing.T) {
	e := local(t, options{})
	e.Set(1, props{"zip": 2139, "ssn": "x"})
	e.Must(e.BigQuery.Dataset(e.Dataset).Create(t.Context(), nil))
	e.Query(`CREATE TABLE $T (__key__ STRING, zip STRING OPTIONS (description = 'Datastore property "zip"'), ssn STRING)`)
	protect(e, "ssn", tagA)
	e.Sync()
	e.WantQuery("SELECT zip, ssn FROM $T", "[[2139 <nil>]]")
	want(t, "protection", protection(e, e.Kind), "__overflow__:a ssn:a ssn_"+strings.TrimPrefix(e.Metadata().Schema[len(e.Metadata().Schema)-1].Name, "ssn_")+":a")
}
