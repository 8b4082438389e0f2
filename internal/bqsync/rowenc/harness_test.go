package rowenc_test

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"time"

	"cloud.google.com/go/bigquery"
	pb "cloud.google.com/go/datastore/apiv1/datastorepb"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/kindsync/kindsync/internal/bqsync/rowenc"
	"github.com/kindsync/kindsync/internal/bqsync/schema"
	"github.com/kindsync/kindsync/internal/rowcheck"
)

type (
	props = map[string]any
	list  = []any
	row   = map[string]bigquery.Value
	cells = []bigquery.Value
)

// tester is what *testing.T, *testing.B and *rapid.T have in common.
type tester interface {
	Helper()
	Fatalf(format string, args ...any)
}

var (
	readTime = time.Date(2026, 5, 4, 3, 2, 1, 0, time.UTC)
	updated  = readTime.Add(-time.Hour)
	created  = updated.Add(-time.Hour)
	source   = rowenc.Options{Project: "shop"}
)

func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

// key returns the key with the given kinds and IDs or names.
func key(path ...any) *pb.Key {
	k := &pb.Key{PartitionId: &pb.PartitionId{ProjectId: source.Project}}
	for pair := range slices.Chunk(path, 2) {
		element := &pb.Key_PathElement{Kind: pair[0].(string)}
		switch id := pair[1].(type) {
		case int:
			element.IdType = &pb.Key_PathElement_Id{Id: int64(id)}
		case string:
			element.IdType = &pb.Key_PathElement_Name{Name: id}
		}
		k.Path = append(k.Path, element)
	}
	return k
}

// entities returns K/1, K/2 and so on.
func entities(all ...props) (made []*pb.Entity) {
	for i, p := range all {
		made = append(made, &pb.Entity{Key: key("K", i+1), Properties: rowcheck.Value(p).GetEntityValue().Properties})
	}
	return made
}

// result returns e as Datastore sends it, with its properties in any order.
func result(e *pb.Entity) []byte {
	return must(proto.Marshal(&pb.EntityResult{
		Entity: e, Version: 7, CreateTime: timestamppb.New(created), UpdateTime: timestamppb.New(updated), Cursor: []byte("cursor"),
	}))
}

func infer(base *schema.Schema, rules *schema.Rules, sample []*pb.Entity) *schema.Schema {
	profile := schema.NewProfile(rules)
	for _, e := range sample {
		if err := profile.Observe(result(e)); err != nil {
			panic(err)
		}
	}
	return schema.Extend(base, profile, rules)
}

// A pass is one encoding of some entities.
type pass struct {
	schema  *schema.Schema
	raw     [][]byte
	rows    []row
	report  rowenc.Report
	profile *schema.Profile
}

func encode(t tester, s *schema.Schema, rules *schema.Rules, o rowenc.Options, all []*pb.Entity) pass {
	t.Helper()
	plan := must(rowenc.Compile(s, rules, o))
	decoder, encoder := must(rowcheck.NewDecoder(s.Staging(), plan.Descriptor())), plan.NewEncoder(readTime)
	p := pass{schema: s}
	for _, e := range all {
		raw, err := encoder.Append(nil, result(e))
		if err != nil {
			t.Fatalf("Append(%v): %v", e, err)
		}
		p.raw, p.rows = append(p.raw, raw), append(p.rows, must(decoder.Decode(raw)))
	}
	p.report, p.profile = encoder.Report(), encoder.Profile()
	return p
}

func needsColumns(r row) bool { return r[schema.ColOp] == int64(rowenc.OpNeedsColumns) }

// run does what a sync does, with state stored and loaded on the way: it
// infers from a sample, copies, extends for what needed new columns and copies again.
func run(t tester, published *schema.Schema, rules *schema.Rules, sample, all []*pb.Entity) (first, second pass) {
	t.Helper()
	first = encode(t, stored(infer(published, rules, sample)), rules, source, all)
	if first.profile == nil {
		return first, first
	}
	var profile schema.Profile
	if err := profile.UnmarshalBinary(must(first.profile.MarshalBinary())); err != nil {
		t.Fatalf("profile round trip: %v", err)
	}
	second = encode(t, stored(schema.Extend(schema.Recount(first.schema, &profile, first.report.Fits), &profile, rules)), rules, source, all)
	for i, r := range second.rows {
		if needsColumns(r) && needsColumns(first.rows[i]) {
			t.Fatalf("new columns were needed again after Extend: %v\nschema: %s", all[i], must(json.Marshal(second.schema)))
		}
	}
	return first, second
}

func stored(s *schema.Schema) (loaded *schema.Schema) {
	if err := json.Unmarshal(must(json.Marshal(s)), &loaded); err != nil {
		panic(err)
	}
	return loaded
}

func (p pass) mustHold(t tester, all []*pb.Entity) {
	t.Helper()
	table := p.schema.Table()
	for i, e := range all {
		if err := rowcheck.Check(table, p.rows[i], e); err != nil {
			t.Fatalf("%v\nentity: %.2000v\nrow: %.2000v\ncolumns: %.2000s", err, e, fmt.Sprint(p.rows[i]), columns(p.schema.Fields))
		}
	}
}

// columns describes columns by name, in short, as in "a []INTEGER, b {c JSON}".
func columns(fields []*schema.Column) string {
	var parts []string
	for _, c := range fields {
		typ := string(c.Type)
		if c.Type == bigquery.RecordFieldType {
			typ = "{" + columns(c.Fields) + "}"
		}
		if c.Repeated {
			typ = "[]" + typ
		}
		parts = append(parts, c.Name+" "+typ)
	}
	slices.Sort(parts)
	return strings.Join(parts, ", ")
}

// show returns a row's property columns that are not NULL, and its overflow.
func show(r row) string {
	shown := map[string]bigquery.Value{}
	for name, cell := range r {
		if cell != nil && (name == schema.ColOverflow || !strings.HasPrefix(name, "__") || !strings.HasSuffix(name, "__")) {
			shown[strings.Replace(name, schema.ColOverflow, "~", 1)] = cell
		}
	}
	text := strings.ReplaceAll(fmt.Sprint(shown), "map[", "[")
	return text[1 : len(text)-1]
}
