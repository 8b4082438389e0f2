package rowenc_test

import (
	"bytes"
	"flag"
	"fmt"
	"maps"
	"os"
	"reflect"
	"regexp"
	"slices"
	"strings"
	"testing"

	"cloud.google.com/go/bigquery"
	pb "cloud.google.com/go/datastore/apiv1/datastorepb"
	"google.golang.org/protobuf/proto"
	"pgregory.net/rapid"

	"github.com/kindsync/kindsync/internal/bqsync/schema"
	"github.com/kindsync/kindsync/internal/rowcheck"
)

// TestMain fixes rapid's seed. -rapid.seed and -rapid.checks explore further.
func TestMain(m *testing.M) {
	if err := flag.Set("rapid.seed", "1"); err != nil {
		panic(err)
	}
	os.Exit(m.Run())
}

func TestRowsHoldEntitiesThroughChanges(t *testing.T) {
	t.Parallel()
	rapid.Check(t, func(t *rapid.T) {
		var published *schema.Schema
		var table bigquery.Schema
		var all []*pb.Entity
		var exclude, json []string
		for range rapid.IntRange(1, 3).Draw(t, "runs") {
			all = slices.Concat(all[rapid.IntRange(0, len(all)).Draw(t, "deleted"):],
				rapid.SliceOfN(rowcheck.Entity("K"), 1, 5).Draw(t, "written"))
			changed := rapid.IntRange(0, 3).Draw(t, "change") == 2
			if changed {
				exclude = rapid.SampledFrom([][]string{nil, {"secret"}, {"^c$"}, {`^a\.b$`}}).Draw(t, "exclude")
				json = rapid.SampledFrom([][]string{nil, {"^a$"}, {"^b$"}, {`^a\.c$`}, {"."}}).Draw(t, "json")
				if rapid.Bool().Draw(t, "rebuild") {
					published = published.Forget()
				}
			}
			rules := must(schema.Spec{Exclude: exclude, JSON: json}.Compile())
			want := without(all, exclude)

			first, second := run(t, published, rules, all[:rapid.IntRange(0, len(all)).Draw(t, "sample")], all)
			checkConversion(t, first, second)
			for second.report.NeedNewColumns > 0 { // only if the first rows were not convertible
				_, second = run(t, second.schema, rules, nil, all)
			}
			second.mustHold(t, want)
			final := source
			final.Final = true
			encode(t, first.schema, rules, final, all).mustHold(t, want)

			if changes := schema.Compare(published, second.schema); !changed && len(changes.Retyped) > 0 {
				t.Fatalf("published columns changed: %q", changes.Retyped)
			}
			table = second.schema.Onto(table)
			published = must(schema.Reconcile(second.schema.Published(), table))
			checkSettled(t, published, table, rules, all, second)
		}
	})
}

// checkConversion checks what lets a run keep the rows of its first pass.
func checkConversion(t *rapid.T, first, second pass) {
	if !schema.Compare(first.schema, second.schema).Convertible {
		return
	}
	for i, old := range first.rows {
		rounded := false
		converted := convert(old, second.schema.Staging(), &rounded)
		if got, want := fmt.Sprintf("%#v", converted), fmt.Sprintf("%#v", second.rows[i]); got != want && !needsColumns(old) && !rounded {
			t.Fatalf("converted row %d is\n%s, want\n%s", i, got, want)
		}
	}
}

// convert does to a row what SQL does at publication.
func convert(old row, fields bigquery.Schema, rounded *bool) row {
	converted := row{}
	for _, f := range fields {
		values, repeated := old[f.Name].(cells)
		if !repeated && old[f.Name] != nil {
			values = cells{old[f.Name]}
		}
		values = append(cells{}, values...)
		for i, v := range values {
			if record, ok := v.(row); ok {
				values[i] = convert(record, f.Schema, rounded)
			} else if n, ok := v.(int64); ok && f.Type == bigquery.FloatFieldType {
				values[i], *rounded = float64(n), *rounded || n > 1<<53 || n < -1<<53
			}
		}
		if converted[f.Name] = nil; f.Repeated {
			converted[f.Name] = values
		} else if len(values) > 0 {
			converted[f.Name] = values[0]
		}
	}
	return converted
}

// checkSettled checks that the next run, with nothing changed, rewrites
// nothing, and that the table alone says what its columns hold.
func checkSettled(t *rapid.T, published *schema.Schema, table bigquery.Schema, rules *schema.Rules, all []*pb.Entity, last pass) {
	again := encode(t, schema.Extend(published, nil, rules), rules, source, all)
	if got, want := fmt.Sprintf("%#v", again.rows), fmt.Sprintf("%#v", last.rows); got != want {
		t.Fatalf("the next run's rows are\n%s, want\n%s", got, want)
	}
	if recovered := must(schema.Reconcile(nil, table)); !reflect.DeepEqual(recovered.Table(), published.Table()) {
		t.Fatalf("the recovered schema is\n%s, want\n%s", columns(recovered.Fields), columns(published.Fields))
	}
}

// without applies the exclude rule as documented.
func without(all []*pb.Entity, exclude []string) (kept []*pb.Entity) {
	if len(exclude) == 0 {
		return all
	}
	pattern := regexp.MustCompile(exclude[0])
	matches := func(parent []string, name string) bool {
		path := slices.Concat(parent, strings.Split(name, "."))
		for end := len(parent) + 1; end <= len(path); end++ {
			for _, start := range []int{0, len(parent), end - 1} {
				if pattern.MatchString(strings.Join(path[start:end], ".")) {
					return true
				}
			}
		}
		return false
	}
	// strip reports whether v has lost all that it held.
	var strip func(v *pb.Value, parent []string) bool
	strip = func(v *pb.Value, parent []string) bool {
		emptied, left := false, 0
		for _, element := range v.GetArrayValue().GetValues() {
			if strip(element, parent) {
				emptied = true
				*element = pb.Value{ValueType: &pb.Value_EntityValue{EntityValue: new(pb.Entity)}}
			} else if _, isNull := element.ValueType.(*pb.Value_NullValue); !isNull {
				left++
			}
		}
		members := v.GetEntityValue().GetProperties()
		maps.DeleteFunc(members, func(name string, member *pb.Value) bool {
			goes := matches(parent, name) || strip(member, slices.Concat(parent, strings.Split(name, ".")))
			emptied = emptied || goes
			return goes
		})
		return emptied && left+len(members) == 0 && v.GetEntityValue().GetKey() == nil
	}
	for _, e := range all {
		e = proto.CloneOf(e)
		strip(rowcheck.Value(e), nil)
		kept = append(kept, e)
	}
	return kept
}

func TestOrderDecidesNothing(t *testing.T) {
	t.Parallel()
	rapid.Check(t, func(t *rapid.T) {
		all := rapid.SliceOfN(rowcheck.Entity("K"), 2, 6).Draw(t, "entities")
		merged := schema.NewProfile(nil)
		for _, e := range rapid.Permutation(all).Draw(t, "order") {
			one := schema.NewProfile(nil)
			if err := one.Observe(result(e)); err != nil {
				t.Fatal(err)
			}
			merged.Merge(one)
		}
		s := infer(nil, nil, all)
		if other := schema.Extend(nil, merged, nil); !reflect.DeepEqual(s, other) {
			t.Fatalf("the order of entities changed the schema from\n%s to\n%s", columns(s.Fields), columns(other.Fields))
		}
		a, b := encode(t, s, nil, source, all), encode(t, s, nil, source, all)
		if !slices.EqualFunc(a.raw, b.raw, bytes.Equal) || !reflect.DeepEqual(a.report, b.report) {
			t.Fatalf("the order of properties on the wire changed the rows or the report")
		}
		if a.report.NeedNewColumns > 0 {
			t.Fatalf("%d entities needed new columns though all were observed", a.report.NeedNewColumns)
		}
	})
}
