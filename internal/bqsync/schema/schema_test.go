package schema_test

import (
	"bytes"
	"encoding/json"
	"fmt"
	"reflect"
	"regexp"
	"slices"
	"strings"
	"testing"
	"unicode/utf8"

	pb "cloud.google.com/go/datastore/apiv1/datastorepb"
	"google.golang.org/protobuf/proto"

	"github.com/kindsync/kindsync/internal/bqsync/schema"
	"github.com/kindsync/kindsync/internal/bqsync/warehouse"
	"github.com/kindsync/kindsync/internal/rowcheck"
)

type (
	props = map[string]any
	list  = []any
)

var someKey = &pb.Key{Path: []*pb.Key_PathElement{{Kind: "K", IdType: &pb.Key_PathElement_Id{Id: 1}}}}

func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

func profile(rules *schema.Rules, entities ...props) *schema.Profile {
	p := schema.NewProfile(rules)
	for _, e := range entities {
		entity := &pb.Entity{Key: someKey, Properties: rowcheck.Value(e).GetEntityValue().Properties}
		if err := p.Observe(must(proto.Marshal(&pb.EntityResult{Entity: entity}))); err != nil {
			panic(err)
		}
	}
	return p
}

func extend(base *schema.Schema, entities ...props) *schema.Schema {
	return schema.Extend(base, profile(nil, entities...), nil)
}

func numbered(format string, from, count int) props {
	p := props{}
	for i := range count {
		p[fmt.Sprintf(format, from+i)] = i
	}
	return p
}

func TestRules(t *testing.T) {
	rules := must(schema.Spec{Exclude: []string{"^a.*|^b.*|foo", "", `^x\.y$`}}.Compile())
	for path, want := range map[string]bool{
		"apple": true, "cfood": true, "c.bar": true, "c.d.a.e": true, "x.y": true, "x.y.z": true,
		"c": false, "cab": false, "x": false, "x.yy": false, "w.x.y": false,
	} {
		if got := rules.Excludes(path); got != want {
			t.Errorf("Excludes(%q) = %v", path, got)
		}
	}
	matches := func(parent, name string) bool {
		return rules.MatchesIn(nil, schema.Member{Parent: parent, Name: name}).Exclude != nil
	}
	if !matches("w", "x.y") || !matches("x", "y.z") || (*schema.Rules)(nil).Excludes("a") {
		t.Error("a nested name must be tested alone and with its path, and nil must exclude nothing")
	}
}

func TestEveryNameIsLegalAndDistinct(t *testing.T) {
	entity := props{}
	for _, name := range []string{
		"a", "A", "a b", "a-b", "a_b", "9", "\u0301", "नाम", "ſ", "s", "💥", "🔥", "__KEY__", "__op__", "__deleted__", "__overflow_!",
		"_table", "_TABLE", "_file_x", "_Partition", "__root__", "_field_1", ".", "a.", "a..b", "\x00",
		strings.Repeat("n", 300), strings.Repeat("n", 301), strings.Repeat("N", 300), strings.Repeat("\x01", 1500), strings.Repeat("語", 500),
	} {
		entity[name] = 1
	}
	s := extend(nil, entity)
	legal := regexp.MustCompile(`^[\pL_][\pL\pM\pN_]*$`)
	forbidden := regexp.MustCompile(`(?i)^(_TABLE_|_FILE_|_PARTITION|__ROOT__|_field_|__deleted__$)`)
	var names []string
	for _, f := range s.Staging() {
		taken := slices.ContainsFunc(names, func(name string) bool { return strings.EqualFold(name, f.Name) })
		if taken || !legal.MatchString(f.Name) || forbidden.MatchString(f.Name) || utf8.RuneCountInString(f.Name) > 300 || len(f.Description) > 1024 {
			t.Errorf("BigQuery would refuse column %q, described as %q", f.Name, f.Description)
		}
		names = append(names, f.Name)
	}
	for _, valid := range []string{"a_b", "नाम", "s", strings.Repeat("N", 300)} {
		if !slices.ContainsFunc(s.Fields, func(c *schema.Column) bool { return c.Name == valid && c.Property == valid }) {
			t.Errorf("%q did not keep its name", valid)
		}
	}
	recovered := must(schema.Reconcile(nil, s.Table()))
	if added, _ := warehouse.Differences(recovered.Table(), extend(recovered, entity).Table()); len(s.Fields) != len(entity) || len(added) > 0 {
		t.Errorf("%d columns for %d properties, and after recovery from the table %q are added", len(s.Fields), len(entity), added)
	}
}

func TestMapRule(t *testing.T) {
	for _, tc := range []struct {
		name        string
		names, each int
		wantJSON    bool
	}{
		{"few names, all rare", 64, 1, false},
		{"many names, all rare", 65, 1, true},
		{"many names, a tenth in each", 200, 20, false},
		{"many names, fewer in each", 200, 10, true},
		{"the most fields", 1000, 1000, false},
		{"too many fields", 1001, 1001, true},
	} {
		var entities []props
		for from := 0; from < tc.names; from += tc.each {
			entities = append(entities, props{"m": numbered("f%d", from, tc.each)})
		}
		if got := extend(nil, entities...).Fields[0].Type; (got == "JSON") != tc.wantJSON {
			t.Errorf("%s: %s", tc.name, got)
		}
	}
	wide := extend(nil, props{"m": numbered("f%d", 0, 100)}).Published()
	if got, _ := warehouse.Differences(wide.Table(), extend(wide, props{"m": props{"rare": 1}}).Table()); !slices.Equal(got, []string{"m.rare"}) {
		t.Errorf("one sparse entity made a wide record a map: added %q", got)
	}
}

func TestCompare(t *testing.T) {
	for _, tc := range []struct {
		name        string
		first, next props
		want        schema.Changes
	}{
		{"nothing", props{"a": 1}, props{"a": "x"}, schema.Changes{Convertible: true}},
		{"added", props{"a.b": 1}, props{"a.c": 1, "d.e": 1}, schema.Changes{Convertible: true}},
		{"widened and wrapped", props{"a.b": 1}, props{"a.b": list{1.5}}, schema.Changes{Convertible: true}},
		{"made a map", props{"a.b": 1}, props{"a": numbered("f%d", 0, 1000)}, schema.Changes{Retyped: []string{"a"}}},
		{"a twin takes the name", props{"a:": 1}, props{"a_": 1}, schema.Changes{Retyped: []string{"a_"}}},
		{"out of overflow", props{"a": props{}}, props{"a.b": 1}, schema.Changes{}},
	} {
		old := extend(nil, tc.first)
		before := must(json.Marshal(old))
		if got := schema.Compare(old, extend(old, tc.next)); !reflect.DeepEqual(got, tc.want) {
			t.Errorf("%s: %+v, want %+v", tc.name, got, tc.want)
		}
		if !bytes.Equal(before, must(json.Marshal(old))) {
			t.Errorf("%s: Extend changed its base", tc.name)
		}
	}
}

func TestStoredFormats(t *testing.T) {
	const stored = `{"format":2,"fields":[{"name":"k_","property":"k!","type":"STRING","form":"key","repeated":true}],"vacant":["e"]}`
	if got := must(json.Marshal(extend(nil, props{"k!": list{someKey}, "e": props{}}).Published())); string(got) != stored {
		t.Errorf("stored as %s", got)
	}
	var first schema.Schema
	must(0, json.Unmarshal([]byte(`{"format":1}`), &first))
	if got, now := len(first.Staging()), len(schema.Extend(&first, nil, nil).Staging()); got != now-1 {
		t.Errorf("a staging table of format 1 has %d columns, and the next one %d, which should add __created__", got, now)
	}
	if err := json.Unmarshal([]byte(`{"format":3}`), new(schema.Schema)); err == nil {
		t.Error("a later format was read")
	}
	data := must(profile(nil, props{"a": props{"b": list{1}}}).MarshalBinary())
	for size := range data {
		if new(schema.Profile).UnmarshalBinary(data[:size]) == nil {
			t.Errorf("%d of a profile's %d bytes were read", size, len(data))
		}
	}
}

func TestHints(t *testing.T) {
	rules := must(schema.Spec{Exclude: []string{"secret"}}.Compile())
	p := profile(rules, props{"seen": true, "null": nil, "in": props{"a": 1}})
	for _, hint := range [][2]string{
		{"seen", "String"}, {"null", "Date/Time"}, {"n", "Integer"}, {"n", "Float"}, {"n", "NULL"}, {"in.b", "Text"}, {"at.x", "GeoPt"},
		{"u", "User"}, {"e", "EmbeddedEntity"}, {"secret", "String"},
	} {
		p.Hint(hint[0], hint[1])
	}
	const want = "at{x{lat FLOAT, long FLOAT}}, in{a INTEGER, b STRING}, n FLOAT, null TIMESTAMP, seen BOOLEAN"
	if got := outline(schema.Extend(nil, p, rules).Table()); got != want {
		t.Errorf("columns %s, want %s", got, want)
	}
}

func TestProfileIsBounded(t *testing.T) {
	t.Parallel()
	forward, backward := schema.NewProfile(nil), schema.NewProfile(nil)
	var parts []*schema.Profile
	for i := range 8 {
		parts = append(parts, profile(nil, numbered(strings.Repeat("p", 200)+"%d", i*1000, 1500)))
		forward.Merge(parts[i])
	}
	for _, part := range slices.Backward(parts) {
		backward.Merge(part)
	}
	if data := must(forward.MarshalBinary()); len(data) > 600_000 || !bytes.Equal(data, must(backward.MarshalBinary())) {
		t.Errorf("the profile has %d bytes, or depends on the order of merges", len(data))
	}

	tree := props{}
	for i := range 60 {
		tree[fmt.Sprint("branch", i)] = numbered(strings.Repeat("p", 200)+"%d", 0, 60)
	}
	nested := profile(nil, props{"small": props{"deep": props{"n": 1}}}, props{"outer": props{"t1": tree, "t2": tree, "t3": tree, "n": 1}})
	got := outline(schema.Extend(nil, nested, nil).Table())
	if size := len(must(nested.MarshalBinary())); size > 600_000 || got != "outer{n INTEGER, t1 JSON, t2 JSON, t3 JSON}, small{deep{n INTEGER}}" {
		t.Errorf("%d bytes, columns %.200s", size, got)
	}
}
