package datastore_test

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"math"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	client "cloud.google.com/go/datastore"
	pb "cloud.google.com/go/datastore/apiv1/datastorepb"
	"google.golang.org/api/iterator"
	"google.golang.org/grpc/codes"
	"google.golang.org/protobuf/types/known/timestamppb"
	"google.golang.org/protobuf/types/known/wrapperspb"

	"github.com/kindsync/kindsync/internal/rowcheck"
	"github.com/kindsync/kindsync/internal/sandbox/datastore"
	"github.com/kindsync/kindsync/internal/sandbox/datastore/datastoretest"
)

func TestKeyOrderAndAncestors(t *testing.T) {
	f := setup(t)
	for _, k := range []*pb.Key{key("K", "a"), key("K", 10), key("K", -1), key("K", 2, "K", 1), key("K", "B"), key("K", 2), key("A", 9, "K", 1), key("K", 2, "C", 1), key("K", "a\x00")} {
		f.write(upsert(entity(k)))
	}
	f.write(upsert(entity(inNamespace("other", key("K", 3)))))
	for want, q := range map[string]*pb.Query{
		"A:9/K:1 K:-1 K:2 K:2/K:1 K:10 K:B K:a K:a\x00": query("K"),
		"K:2 K:2/K:1":         query("K", where("__key__", "under", key("K", 2))),
		"K:2 K:2/C:1 K:2/K:1": query("", where("__key__", "under", key("K", 2))),
		"K:2/K:1 K:10 K:B":    query("K", where("__key__", ">", key("K", 2)), where("__key__", "<", key("K", "a")), by("__key__")),
		"K:-1 K:a":            query("K", where("__key__", "in", []any{key("K", "a"), key("K", 4), key("K", -1)})),
	} {
		equal(t, q.String(), strings.Join(paths(f.all(nil, q)), " "), want)
	}
}

func TestMixedTypesSortByTypeThenValue(t *testing.T) {
	f := setup(t)
	ascending := []any{nil, -5, time.UnixMicro(3), 4, false, true, []byte("z"), "", "a", "a\x00", "ab", math.NaN(), math.Inf(-1), -0.5, 0.0, 1.5, key("A", 1), key("A", 1, "A", 1), key("A", 2)}
	var want []string
	for i, v := range ascending {
		id := len(ascending) - i
		f.write(upsert(entity(key("K", id), "v", v)))
		want = append(want, fmt.Sprint("K:", id))
	}
	equal(t, "ascending", paths(f.all(nil, query("K", by("v")))), want)
	slices.Reverse(want)
	equal(t, "descending", paths(f.all(nil, query("K", by("-v")))), want)
}

func TestProjectionReturnsIndexValues(t *testing.T) {
	f := setup(t)
	f.must(f.Put(project, "",
		entity(key("K", 1), "a", entity(nil, "b", []any{time.UnixMicro(7), 9, 9, unindexed(1)})),
		entity(key("K", 2), "a.b", 8),
		entity(key("K", 3), "a", unindexed(entity(nil, "b", 2))),
		entity(key("K", 4), "a", 5, "a.b", []any{}),
	))
	var want []*pb.Entity
	for _, row := range [][2]int{{1, 7}, {2, 8}, {1, 9}} {
		want = append(want, entity(inNamespace("", key("K", row[0])), "a.b", &pb.Value{ValueType: rowcheck.Value(row[1]).ValueType, Meaning: 18}))
	}
	var got []*pb.Entity
	for _, r := range f.all(nil, query("K", only("a.b"))) {
		got = append(got, r.Entity)
	}
	equal(t, "projection", got, want)
	equal(t, "whole entities", paths(f.all(nil, query("K", by("a.b")))), []string{"K:1", "K:2"})
	for _, name := range []string{"a.b", "__key__"} {
		r := f.all(nil, query("K", only(name)))[0]
		if r.Version != 0 || r.UpdateTime != nil || name == "__key__" && len(r.Entity.Properties) > 0 {
			t.Errorf("projecting %s gave too much: %v", name, r)
		}
	}
}

func TestQueriesTheServiceRefuses(t *testing.T) {
	f := setup(t)
	for code, queries := range map[codes.Code][]*pb.Query{
		codes.OK: {
			query("K", where("a", "=", 1), where("b", "=", 2), where("__key__", "under", key("P", 1)), where("__key__", ">", key("P", 1))),
			query("K", where("a", "=", 1), by("-a")),
			query("K", where("a", ">", 1), where("a", "<", 5), by("-a"), by("__key__"), only("a")),
		},
		codes.FailedPrecondition: {
			query("K", by("-__key__")),
			query("K", by("a"), by("b")),
			query("K", where("a", "=", 1), where("b", ">", 2)),
			query("K", where("a", "=", 1), by("b")),
			query("K", where("__key__", "under", key("P", 1)), where("a", ">", 1)),
			query("K", where("__key__", "under", key("P", 1)), by("a")),
			query("K", where("__key__", ">", key("K", 1)), where("a", ">", 1)),
			query("K", where("__key__", ">", key("K", 1)), only("a")),
			query("K", only("a"), only("b")),
			query("K", where("a", "=", 1), by("__scatter__")),
		},
		codes.InvalidArgument: {
			query("K", where("a", ">", 1), by("b")),
			query("K", where("a", "=", 1), only("a")),
			query("K", where("__key__", ">", 1)),
			query("K", where("__key__", ">", key("K", nil))),
			query("K", where("__key__", ">", inNamespace("other", key("K", 1)))),
			query("K", where("a", "in", make([]any, 31))),
			query("K", where("a", "=", []any{1})),
			query("", where("a", "=", 1)),
			{Offset: -1},
			{StartCursor: []byte("not a cursor")},
		},
		codes.Unimplemented: {{DistinctOn: []*pb.PropertyReference{{Name: "a"}}}},
	} {
		for _, q := range queries {
			_, err := f.page(nil, q)
			f.wantCode(q.String(), err, code)
		}
	}
}

func TestPagesAndCursors(t *testing.T) {
	f := setup(t)
	f.fill(301)
	first, err := f.page(nil, query("K"))
	f.must(err)
	if len(first.EntityResults) != 300 || first.MoreResults != pb.QueryResultBatch_NOT_FINISHED {
		t.Errorf("first page has %d results and %v", len(first.EntityResults), first.MoreResults)
	}
	between := query("K")
	between.StartCursor, between.EndCursor = first.EntityResults[3].Cursor, first.EntityResults[5].Cursor
	batch, err := f.page(nil, between)
	f.must(err)
	equal(t, "between cursors", append(paths(batch.EntityResults), batch.MoreResults.String()), []string{"K:5", "K:6", "MORE_RESULTS_AFTER_CURSOR"})

	other := query("K", only("__key__"))
	other.StartCursor = first.EndCursor
	_, err = f.page(nil, other)
	f.wantCode("another query's cursor", err, codes.InvalidArgument)
	f.SetFaults(datastore.Faults{InvalidCursors: 1})
	_, err = f.page(nil, between)
	f.wantCode("invalidated cursor", err, codes.InvalidArgument)

	f.SetFaults(datastore.Faults{EmptyPages: 1, FalseMoreResults: 1})
	q := query("K", where("n", "=", 1))
	for _, want := range [][]string{{"NOT_FINISHED"}, {"K:1", "MORE_RESULTS_AFTER_LIMIT"}} {
		batch, err := f.page(nil, q)
		f.must(err)
		equal(t, "faulty page", append(paths(batch.EntityResults), batch.MoreResults.String()), want)
		q.StartCursor = batch.EndCursor
	}
}

func TestLargeEntitiesFitTheDefaultReceiveLimit(t *testing.T) {
	f := setup(t)
	var keys []*pb.Key
	for id := range 5 {
		keys = append(keys, key("K", id+1))
		f.must(f.Put(project, "", entity(keys[id], "b", unindexed(make([]byte, 1_000_000)))))
	}
	reply := f.get(nil, keys...)
	equal(t, "queried, found and deferred", []int{len(f.all(nil, query("K"))), len(reply.Found), len(reply.Deferred)}, []int{5, 3, 2})
}

func TestOfficialClientUnderFaults(t *testing.T) {
	f, ctx := setup(t), t.Context()
	f.fill(1500)
	f.SetFaults(datastore.Faults{ShortPages: 0.5, EmptyPages: 0.3, FalseMoreResults: 1, DeferredLookups: 0.5})
	c := datastoretest.Client(t, f.Server, project, "")
	type row struct {
		N int `datastore:"n"`
	}
	var got, want []row
	for n := 400; n > 50; n-- {
		want = append(want, row{n})
	}
	q := client.NewQuery("K").Order("-n")
	keys, err := c.GetAll(ctx, q.Offset(1100).Limit(350), &got)
	f.must(err)
	equal(t, "offset and limit", got, want)
	clear(got)
	f.must(c.GetMulti(ctx, keys, got))
	equal(t, "lookup", got, want)

	cursor, err := c.Run(ctx, q.Offset(1499)).Cursor()
	f.must(err)
	it := c.Run(ctx, q.Start(cursor))
	last, err := it.Next(nil)
	f.must(err)
	if _, err := it.Next(nil); last.ID != 1 || !errors.Is(err, iterator.Done) {
		t.Errorf("after the offset's cursor came %v and then %v", last, err)
	}
}

func TestCountAndBilling(t *testing.T) {
	f := setup(t)
	f.fill(1100)
	billed := func(what string, want int64, read func()) {
		before := f.Stats()
		read()
		after := f.Stats()
		equal(t, what, []int64{after.BilledReads - before.BilledReads, after.BilledReadsByKind["K"] - before.BilledReadsByKind["K"]}, []int64{want, want})
	}
	billed("whole entities", 1100, func() { f.all(nil, query("K")) })
	billed("four pages of keys", 4, func() { f.all(nil, query("K", only("__key__"))) })
	billed("four pages of a projection", 4, func() { f.all(nil, query("K", only("n"))) })
	billed("no results", 1, func() { f.all(nil, query("K", where("n", "=", 0))) })
	billed("found and missing", 2, func() { f.get(nil, key("K", 1), key("K", "none")) })
	c := datastoretest.Client(t, f.Server, project, "")
	count := func(q *client.Query, want int64) func() {
		return func() {
			result, err := c.RunAggregationQuery(t.Context(), q.NewAggregationQuery().WithCount("n"))
			f.must(err)
			equal(t, "count", result["n"].(*pb.Value).GetIntegerValue(), want)
		}
	}
	billed("count", 2, count(client.NewQuery("K"), 1100))
	billed("filtered count", 1, count(client.NewQuery("K").FilterField("n", ">", 1000).Offset(10), 90))
	billed("limited count", 1, count(client.NewQuery("K").Limit(7), 7))
	billed("count up to", 1, func() {
		upTo := &pb.AggregationQuery_Aggregation_Count_{Count: &pb.AggregationQuery_Aggregation_Count{UpTo: wrapperspb.Int64(5)}}
		reply, err := f.stub.RunAggregationQuery(t.Context(), &pb.RunAggregationQueryRequest{
			ProjectId: project,
			QueryType: &pb.RunAggregationQueryRequest_AggregationQuery{AggregationQuery: &pb.AggregationQuery{
				QueryType:    &pb.AggregationQuery_NestedQuery{NestedQuery: query("K")},
				Aggregations: []*pb.AggregationQuery_Aggregation{{Operator: upTo}},
			}},
		})
		f.must(err)
		equal(t, "count", reply.Batch.AggregationResults[0].AggregateProperties["property_1"], rowcheck.Value(5))
	})
}

func TestScatterIsSparseAndOutOfKeyOrder(t *testing.T) {
	f := setup(t)
	f.fill(6400)
	var ids []int64
	for _, r := range f.all(nil, query("K", by("__scatter__"), only("__key__"))) {
		ids = append(ids, r.Entity.Key.Path[0].GetId())
	}
	if len(ids) < 30 || len(ids) > 75 || slices.IsSorted(ids) {
		t.Errorf("sampled %v, want about 50 in no order", ids)
	}
	f.SetFaults(datastore.Faults{NoScatter: true})
	equal(t, "without scatter", len(f.all(nil, query("K", by("__scatter__")))), 0)
}

func TestMetadataAndStatistics(t *testing.T) {
	f := setup(t)
	f.must(f.Put(project, "", entity(key("K", 1), "t", time.Now(), "hidden", unindexed(1), "a", []any{1, 2}), entity(key("Gone", 1)), entity(inNamespace("ns", key("K", 1)))))
	f.must(f.Put(project, "elsewhere", entity(inNamespace("far", key("Far", 1)))))
	f.write(remove(key("Gone", 1)))
	for kind, want := range map[string][]string{
		"__namespace__": {"__namespace__:1", "__namespace__:ns"},
		"__kind__":      {"__kind__:K"},
		"__property__":  {"__kind__:K/__property__:a", "__kind__:K/__property__:t"},
		"__Stat_Kind__": nil,
	} {
		equal(t, kind, paths(f.all(nil, query(kind))), want)
	}

	counts := func(kind string, clauses ...clause) (counts []int64) {
		for _, r := range f.all(nil, query(kind, clauses...)) {
			counts = append(counts, r.Entity.Properties["count"].GetIntegerValue())
		}
		return counts
	}
	f.ComputeStatistics()
	equal(t, "one namespace", counts("__Stat_Ns_Kind__", where("kind_name", "=", "K")), []int64{1})
	equal(t, "array elements", counts("__Stat_PropertyType_PropertyName_Kind__", where("property_name", "=", "a"), where("property_type", "=", "Integer")), []int64{2})
	f.write(upsert(entity(key("K", 2))))
	f.ComputeStatistics()
	equal(t, "generations", counts("__Stat_Kind__", by("timestamp")), []int64{2, 3})
}

// Indexes are built at random moments in a random history, and read at random times in it.
func TestQueriesMatchAModelAtEveryReadTime(t *testing.T) {
	f, rng := setup(t), rand.New(rand.NewPCG(1, 2))
	f.SetFaults(datastore.Faults{ShortPages: 0.7, EmptyPages: 0.1})
	type state struct {
		rows map[int][2]int
		time *timestamppb.Timestamp
	}
	passes := map[string][]int{"<": {-1}, "<=": {-1, 0}, ">": {1}, ">=": {0, 1}, "!=": {-1, 1}}
	var history []state
	rows := map[int][2]int{}
	for step := range 300 {
		if id := 1 + rng.IntN(25); rng.IntN(4) == 0 {
			delete(rows, id)
			f.write(remove(key("K", id)))
		} else {
			rows[id] = [2]int{rng.IntN(4), rng.IntN(3)}
			f.write(upsert(entity(key("K", id), "a", rows[id][0], "b", rows[id][1])))
		}
		history = append(history, state{maps.Clone(rows), f.get(nil, key("K", 1)).ReadTime})
		if step < 50 {
			continue
		}
		then, x, y, from := history[rng.IntN(len(history))], rng.IntN(4), rng.IntN(3), 1+rng.IntN(10)
		ids := slices.Sorted(maps.Keys(then.rows))
		var q *pb.Query
		if rng.IntN(2) == 0 {
			q = query("K", where("a", "in", []any{x, 0}), where("b", "=", y), where("__key__", ">=", key("K", from)))
			ids = slices.DeleteFunc(ids, func(id int) bool { r := then.rows[id]; return r[0] != x && r[0] != 0 || r[1] != y || id < from })
		} else {
			op, direction := slices.Sorted(maps.Keys(passes))[rng.IntN(len(passes))], rng.IntN(2)
			q = query("K", where("a", op, x), by([]string{"a", "-a"}[direction]))
			ids = slices.DeleteFunc(ids, func(id int) bool { return !slices.Contains(passes[op], cmp.Compare(then.rows[id][0], x)) })
			slices.SortStableFunc(ids, func(i, j int) int { return (then.rows[i][0] - then.rows[j][0]) * (1 - 2*direction) })
		}
		var got, want []string
		for _, id := range ids {
			want = append(want, fmt.Sprint(id, then.rows[id][1]))
		}
		for _, r := range f.all(at(then.time), q) {
			got = append(got, fmt.Sprint(r.Entity.Key.Path[0].GetId(), r.Entity.Properties["b"].GetIntegerValue()))
		}
		equal(t, q.String(), got, want)
	}
}
