package e2e

import (
	"bytes"
	"fmt"
	"math"
	"strings"
	"testing"
	"time"

	pb "cloud.google.com/go/datastore/apiv1/datastorepb"

	"github.com/kindsync/kindsync/internal/bqsync"
	"github.com/kindsync/kindsync/internal/bqsync/bqname"
	"github.com/kindsync/kindsync/internal/rowcheck"
	"github.com/kindsync/kindsync/internal/sandbox/sandboxtest"
)

// An untidy case is the entities that each run adds, and what the table must then be.
// Whatever it says, every entity must also come back whole from its row.
type untidy struct {
	name     string
	runs     [][]props
	columns  string
	sql      string
	rows     string
	overflow string // a property that the last run must warn of
}

func nested(depth int, leaf any) props {
	if depth == 0 {
		return props{"leaf": leaf}
	}
	return props{"e": nested(depth-1, leaf)}
}

func untidyCases() []untidy {
	const odd = 9007199254740993
	meaning := rowcheck.WithMeaning
	one := func(entities ...props) [][]props { return [][]props{entities} }
	const sum, overflowed = "SELECT SUM(w), COUNT(__overflow__) FROM $T", "SELECT w, JSON_VALUE(__overflow__, '$.w.integerValue') FROM $T ORDER BY w"
	return []untidy{
		{name: "integer and double", runs: one(props{"w": 2}, props{"w": 2.5}), columns: "w FLOAT", sql: sum, rows: "[[4.5 0]]"},
		{name: "double and integer", runs: one(props{"w": 2.5}, props{"w": 2}), columns: "w FLOAT", sql: sum, rows: "[[4.5 0]]"},
		{name: "integer then double", runs: [][]props{{{"w": 2}}, {{"w": 2.5}}}, columns: "w FLOAT", sql: sum, rows: "[[4.5 0]]"},
		{name: "double then integer", runs: [][]props{{{"w": 2.5}}, {{"w": 2}}}, columns: "w FLOAT", sql: sum, rows: "[[4.5 0]]"},
		{name: "huge integer then double", runs: [][]props{{{"w": odd}}, {{"w": 2.5}}}, columns: "w FLOAT",
			sql: overflowed, rows: "[[<nil> 9007199254740993] [2.5 <nil>]]", overflow: "w"},
		{name: "double then huge integer", runs: [][]props{{{"w": 2.5}}, {{"w": odd}}}, columns: "w FLOAT",
			sql: overflowed, rows: "[[<nil> 9007199254740993] [2.5 <nil>]]", overflow: "w"},
		{name: "widening deep in arrays", runs: [][]props{
			{{"o": list{props{"p": list{props{"w": 1}, props{"w": 2}}}}}, {"o": list{props{"p": list{props{"w": odd}}}}}},
			{{"o": list{props{"p": list{props{"w": 0.5}}}}}},
		}, columns: "o[] RECORD(p[] RECORD(w FLOAT))",
			sql: "SELECT SUM(p.w), COUNT(__overflow__) FROM $T AS t, UNNEST(t.o) AS o, UNNEST(o.p) AS p", rows: "[[3.5 1]]", overflow: "o"},
		{name: "array after a lone value", runs: [][]props{{{"tag": "a"}}, {{"tag": list{"a", "b"}}}}, columns: "tag STRING", overflow: "tag"},
		{name: "array with a lone value", runs: one(props{"tag": "a"}, props{"tag": list{"a", "b"}}), columns: "tag[] STRING",
			sql: "SELECT tag FROM $T ORDER BY __id__", rows: "[[[a]] [[a b]]]"},
		{name: "absent, null and empty arrays", runs: one(props{}, props{"xs": nil}, props{"xs": list{}}, props{"xs": list{1}}),
			sql: "SELECT ARRAY_LENGTH(xs) FROM $T ORDER BY __id__", rows: "[[0] [0] [0] [1]]"},
		{name: "null element", runs: one(props{"marks": list{7, nil, 9}}), overflow: "marks",
			sql: "SELECT marks, JSON_VALUE(__overflow__, '$.marks.arrayValue.values[2].integerValue') FROM $T", rows: "[[[7 9] 9]]"},
		{name: "mixed array", runs: one(props{"mix": list{1, "a"}}), overflow: "mix"},
		{name: "not numbers", runs: one(props{"r": math.NaN(), "s": math.Inf(-1), "o": props{"t": math.Inf(1)}}),
			sql: "SELECT r, s, o.t FROM $T", rows: "[[NaN -Inf +Inf]]"},
		// PARSE_JSON refuses these by default. Against Google Cloud, this shows whether appends do too.
		{name: "awkward doubles in JSON", runs: one(props{"d": list{67.174118, nil, 0.601049}, "deep": nested(15, 286954.5962)}), overflow: "d"},
		{name: "extreme times", runs: one(props{"due": time.Date(1, 1, 1, 0, 0, 0, 0, time.UTC)}, props{"due": meaning(7, 253402300800000000)}),
			columns: "due TIMESTAMP", overflow: "due", sql: "SELECT UNIX_MICROS(due) FROM $T ORDER BY __id__", rows: "[[-62135596800000000] [<nil>]]"},
		{name: "text that became bytes", runs: one(props{"note": "ok"}, props{"note": []byte{0x6f, 0xff}}), columns: "note STRING", overflow: "note"},
		{name: "twins by case", runs: one(props{"skuId": 1, "skuID": 2}), sql: "SELECT COUNT(__overflow__) FROM $T", rows: "[[0]]"},
		{name: "awkward names", runs: one(props{"a:b": 1, "a_b": 2, "group": 3, "_PARTITIONTIME": 4, "1st": 5, "名前": 6, "x`; DROP": 7}),
			sql: "SELECT a_b, `group`, `名前`, __overflow__ IS NULL FROM $T", rows: "[[2 3 6 true]]"},
		{name: "names that SQL uses", runs: [][]props{
			{{"_t": 1, "_s": props{"_s": 1}, "_r": 1, "_e0": list{props{"_e0": 1, "_o0": 2}}, "reason": 1, "--round--": 1, "n": 1}},
			{{"_t": 1.5, "_s": props{"_t": 1}, "_e0": list{props{"_e0": 0.5}}}},
		}, sql: "SELECT COUNT(__overflow__) FROM $T", rows: "[[0]]"},
		{name: "deep, empty and keyed entities", runs: one(nested(19, 1), props{"empty": props{}},
			props{"keyed": &pb.Entity{Key: &pb.Key{Path: []*pb.Key_PathElement{{Kind: "Inner"}}}, Properties: map[string]*pb.Value{"a": rowcheck.Value(1)}}})},
		{name: "parallel arrays", runs: one(props{"ln.sku": list{"a", "b", "c"}, "ln.qty": list{nil, 2}}),
			sql: "SELECT l.sku, l.qty FROM $T, UNNEST(ln) AS l WITH OFFSET AS i ORDER BY i", rows: "[[a <nil>] [b 2] [c <nil>]]"},
		{name: "dotted and embedded", runs: one(props{"box.w": 1}, props{"box": props{"w": 2}}, props{"box.w": 3, "box": props{"w": 4}}),
			columns: "box RECORD(w INTEGER)", sql: "SELECT box.w FROM $T WHERE __id__ < 3 ORDER BY __id__", rows: "[[1] [2]]"},
		{name: "compressed", runs: one(props{"cfg": meaning(22, rowcheck.Deflate([]byte(`{"a":1}`)))}, props{"cfg": meaning(22, []byte("broken"))},
			props{"cfg": meaning(22, rowcheck.Deflate(make([]byte, 64<<20)))}),
			overflow: "cfg", sql: "SELECT TO_BASE64(cfg) FROM $T WHERE __id__ = 1", rows: "[[eyJhIjoxfQ==]]"},
		{name: "text with and without a meaning", runs: one(props{"body": "x"}, props{"body": meaning(15, "y")}, props{"body": props{"value": "z"}}),
			columns: "body STRING", overflow: "body", sql: "SELECT body FROM $T ORDER BY __id__", rows: "[[x] [y] [<nil>]]"},
		{name: "Objectify's discriminators", runs: one(props{"^d": "Disc", "^i": list{"Disc"}, "d": 4}), columns: "_d STRING, _i[] STRING, d INTEGER"},
		{name: "App Engine's meanings", runs: one(props{
			"user":   meaning(20, props{"email": "a@example.com", "auth_domain": "gmail.com"}),
			"rating": meaning(13, 80), "link": meaning(2, "https://example.com"), "short": meaning(16, []byte{1}), "blobKey": meaning(17, "abc"),
		}), sql: "SELECT user.email, rating, blobKey, __overflow__ IS NULL FROM $T", rows: "[[a@example.com 80 abc true]]"},
	}
}

// A route syncs the entities from an ID on; a range of keys must not mend what lies before it by reading it anyway.
type route func(e *env, from int, parameters ...string) *bqsync.RunView

var routes = map[string]route{
	"Kind": func(e *env, _ int, parameters ...string) *bqsync.RunView { return e.Sync(parameters...) },
	"Keys": func(e *env, from int, parameters ...string) *bqsync.RunView {
		return e.SyncKeys(append(parameters, "startKey="+key(e.Key(from)))...)
	},
}

// throughBothRoutes runs a test once for each, on kinds of their own.
func throughBothRoutes(t *testing.T, test func(t *testing.T, e *env, sync route)) {
	t.Helper()
	shared := anywhere(t)
	for name, sync := range routes {
		t.Run(name, func(t *testing.T) { test(t, shared.For(t, name), sync) })
	}
}

func TestUntidyData(t *testing.T) {
	throughBothRoutes(t, func(t *testing.T, shared *env, sync route) {
		for i, c := range untidyCases() {
			t.Run(c.name, func(t *testing.T) {
				e := shared.For(t, fmt.Sprint(i))
				var run *bqsync.RunView
				next := 1
				for _, added := range c.runs {
					e.Fill(next, next+len(added)-1, func(id int) props { return added[id-next] })
					run, next = sync(e, next), next+len(added)
					e.WantEqual(now)
				}
				if c.columns != "" {
					wantColumns(e, c.columns)
				}
				if c.sql != "" {
					e.WantQuery(c.sql, c.rows)
				}
				if c.overflow != "" {
					wantWarning(t, run, fmt.Sprintf("%q", c.overflow), "count ", `sample key ["`+e.Kind)
				}
				before := columns(e.Metadata().Schema)
				wantChanges(t, sync(e, 1), 0, 0, 0)
				wantColumns(e, before)
			})
		}
	})
}

func TestKeysKeepTheirDigits(t *testing.T) {
	throughBothRoutes(t, func(_ *testing.T, e *env, sync route) {
		for _, id := range (list{9007199254740992, 9007199254740993, "9007199254740993", -1}) {
			e.Set(id, numbered(1))
		}
		sync(e, -1)
		e.WantEqual(now)
		e.WantQuery("SELECT __id__, __name__ FROM $T ORDER BY __order__",
			"[[-1 <nil>] [9007199254740992 <nil>] [9007199254740993 <nil>] [<nil> 9007199254740993]]")
		one := key(e.Key(9007199254740993))
		e.Delete(e.Key(9007199254740993))
		e.SyncKeys("startKey="+one, "endKey="+one)
		e.WantEqual(now)
	})
}

func TestNamesThatAreNotUTF8SortByTheirBytes(t *testing.T) {
	e := local(t, options{Settings: settings{"BATCH_SIZE": "1"}})
	for _, name := range []string{"a", "__bytes/w==__", "__bytesYv8=__", "c"} { // 0xFF, and "b" 0xFF
		e.Set(name, numbered(1))
	}
	want(t, "entitiesRead", e.Sync().EntitiesRead, 4)
	e.WantQuery("SELECT __name__ FROM $T ORDER BY __order__", "[[a] [__bytesYv8=__] [c] [__bytes/w==__]]")
}

func TestKindsThatAreNoTableNames(t *testing.T) {
	shared := anywhere(t)
	tables := map[string]bool{}
	for _, kind := range []string{"my.kind/v2", "my_kind_v2", "a`b", "a'; --", "名前 x", strings.Repeat("long", 300)} {
		e := shared.For(t, kind)
		e.Set(1, props{bqname.OfKind(e.Kind): 1})
		tables[e.Sync().Table] = true
		e.Set(2, props{"more": 1})
		e.SyncKeys("startKey=" + key(e.Key(2)))
		e.WantEqual(now)
	}
	want(t, "tables", len(tables), 6)
}

func TestAMapIsOneJSONColumn(t *testing.T) {
	throughBothRoutes(t, func(_ *testing.T, e *env, sync route) {
		vote := func(id int) props { return props{"votes": props{fmt.Sprint("u", id): 1}} }
		e.Fill(1, 10_001, vote)
		sync(e, 1)
		e.Set(10_002, vote(10_002))
		sync(e, 10_002)
		wantColumns(e, "votes JSON")
		e.WantQuery("SELECT COUNT(votes), COUNT(__overflow__), SUM(INT64(votes.u10001)) FROM $T", "[[10002 0 1]]")
	})
}

func TestLargeBlobsAmongSmallOnes(t *testing.T) {
	throughBothRoutes(t, func(_ *testing.T, e *env, sync route) {
		e.Fill(1, 90, func(id int) props {
			if id%3 > 0 {
				return props{"blob": []byte{byte(id)}}
			}
			return props{"blob": rowcheck.WithMeaning(0, bytes.Repeat([]byte{byte(id), 1, 2}, 300_000))}
		})
		sync(e, 1)
		e.WantQuery("SELECT COUNT(*), SUM(BYTE_LENGTH(blob)), COUNT(DISTINCT blob), COUNT(__overflow__) FROM $T", "[[90 27000060 90 0]]")
	})
}

func TestAPropertyThatOnlyTheLastEntityHas(t *testing.T) {
	shared := anywhere(t)
	const entities = 100_000
	shared.Fill(1, entities-1, func(int) props { return nil })
	shared.Set(entities, props{"rare": "here"})
	for name, sync := range routes {
		e := shared.For(t, "")
		e.Dataset += name
		if e.Backends == nil {
			t.Cleanup(e.RemoveData)
		}
		run := sync(e, 1)
		want(t, "added columns", fmt.Sprint(run.AddedColumns), "[rare]")
		want(t, "entitiesRead", run.EntitiesRead, entities)
		e.WantQuery("SELECT COUNT(*), MAX(rare), COUNT(__overflow__) FROM $T", "[[100000 here 0]]")
	}
}

// The sample sees only the first entities; the result must be what seeing them all would give.
func TestShapesThatTheSampleMissed(t *testing.T) {
	shared := local(t, options{Settings: settings{"BATCH_SIZE": "20"}})
	shared.Backends.Datastore.SetFaults(datastoreFaults{NoScatter: true})
	for i, c := range []struct {
		early   props
		late    func(id int) props
		columns string
	}{
		{props{"tag": "a"}, func(int) props { return props{"tag": list{"a", "b"}} }, "tag[] STRING"},
		{props{"r": props{"a": 1}}, func(int) props { return props{"r": list{props{"a": 1.5, "b": "x"}}} }, "r[] RECORD(a FLOAT, b STRING)"},
		{props{"w": 9007199254740993}, func(int) props { return props{"w": 0.5} }, "w FLOAT"},
		{props{"m": props{"u": 1}}, func(id int) props {
			m := props{}
			for i := range 30 {
				m[fmt.Sprint("u", id, "_", i)] = 1
			}
			return props{"m": m}
		}, "m JSON"},
	} {
		e := shared.For(t, fmt.Sprint(i))
		e.Fill(1, 30, func(int) props { return c.early })
		e.Fill(31, 80, c.late)
		want(t, "entitiesRead", e.Sync().EntitiesRead, 80)
		wantColumns(e, c.columns)
		e.WantEqual(now)
		wantChanges(t, e.Sync(), 0, 0, 0)
	}

	e := shared.For(t, "Twins")
	e.Fill(1, 30, func(int) props { return props{"a:b": 1} })
	e.Set(31, props{"a_b": 2})
	e.Sync()
	e.WantQuery("SELECT SUM(a_b) FROM $T", "[[2]]")
	e.WantEqual(now)
}

func TestExcludedValuesReachNothing(t *testing.T) {
	for name, sync := range routes {
		t.Run(name, func(t *testing.T) {
			e := local(t, options{})
			const secret = "hunter2-must-not-leak"
			e.Backends.BigQuery.SetFaults(bigQueryFaults{RejectRowsContaining: secret})
			e.Put(
				sandboxtest.Entity(e.Key(1), props{"secret": secret, "a": props{"secret": secret, "ok": 1}, "b.secret": secret, "b.ok": 1, "t": "text"}),
				sandboxtest.Entity(e.Key(2), props{"free": props{"x": list{props{"secret": secret, "ok": 1}}}, "t": "text"}),
				sandboxtest.Entity(e.Key(3), props{"t": list{props{"secret": secret}, 1}}))
			run := sync(e, 1, "exclude=secret", "json=^free$")
			wantWarning(t, run, `"t"`)
			for where, text := range map[string]string{"rows": fmt.Sprint(e.Rows()), "the run": fmt.Sprint(*run), "the log": logs.String()} {
				if strings.Contains(text, secret) {
					t.Errorf("the excluded value is in %s", where)
				}
			}
			e.WantQuery("SELECT SUM(a.ok), SUM(b.ok), MIN(TO_JSON_STRING(free.x)) FROM $T", `[[1 1 [{"ok":1}]]]`)
		})
	}
}
