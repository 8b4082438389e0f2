package fingerprint_test

import (
	"flag"
	"maps"
	"os"
	"slices"
	"testing"
	"time"

	pb "cloud.google.com/go/datastore/apiv1/datastorepb"
	"google.golang.org/protobuf/proto"
	"pgregory.net/rapid"

	"github.com/kindsync/kindsync/internal/bqsync/fingerprint"
	"github.com/kindsync/kindsync/internal/bqsync/rowenc"
	"github.com/kindsync/kindsync/internal/bqsync/schema"
	"github.com/kindsync/kindsync/internal/bqsync/source"
	"github.com/kindsync/kindsync/internal/rowcheck"
)

// TestMain fixes rapid's seed. -rapid.seed and -rapid.checks explore further.
func TestMain(m *testing.M) {
	if err := flag.Set("rapid.seed", "1"); err != nil {
		panic(err)
	}
	os.Exit(m.Run())
}

func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

type props = map[string]any

func entity(id int64, properties props) *pb.Entity {
	key := &pb.Key{Path: []*pb.Key_PathElement{{Kind: "K", IdType: &pb.Key_PathElement_Id{Id: id}}}}
	return &pb.Entity{Key: key, Properties: rowcheck.Value(properties).GetEntityValue().Properties}
}

// pages encodes entities, perPage to a page. Each call puts the properties in a new order, as Datastore may.
func pages(perPage int, entities ...*pb.Entity) (all []source.Page) {
	for chunk := range slices.Chunk(entities, perPage) {
		var page source.Page
		for _, e := range chunk {
			page.Entities = append(page.Entities, must(proto.Marshal(&pb.EntityResult{Entity: e, Version: 7})))
		}
		all = append(all, page)
	}
	return all
}

// planFor returns a plan that has columns for the entities.
func planFor(spec schema.Spec, entities ...*pb.Entity) *rowenc.Plan {
	rules := must(spec.Compile())
	profile := schema.NewProfile(rules)
	for _, e := range pages(len(entities), entities...)[0].Entities {
		if err := profile.Observe(e); err != nil {
			panic(err)
		}
	}
	return must(rowenc.Compile(schema.Extend(nil, profile, rules), rules, rowenc.Options{Project: "shop"}))
}

func ofRows(plan *rowenc.Plan, read []source.Page) string {
	digest, _, err := fingerprint.Rows(plan, nil, read)
	return must(digest, err)
}

func TestTheSameEntitiesHaveTheSameFingerprint(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		entities := rapid.SliceOfN(rowcheck.Entity("K"), 1, 5).Draw(t, "entities")
		plan := planFor(schema.Spec{}, entities...)
		if a, b := ofRows(plan, pages(5, entities...)), ofRows(plan, pages(2, entities...)); a != b {
			t.Fatalf("the order of properties or the size of pages changed the fingerprint from %s to %s", a, b)
		}
	})
}

func TestOnlyWhatIsPublishedChangesTheFingerprintOfRows(t *testing.T) {
	base := props{"n": 1, "tags": []any{"a", "b"}, "address": props{"city": "Oslo"}, "secret": "x"}
	with := func(name string, value any) *pb.Entity {
		changed := maps.Clone(base)
		changed[name] = value
		return entity(1, changed)
	}
	first, second := entity(1, base), entity(2, base)
	plan := planFor(schema.Spec{Exclude: []string{"secret"}}, first)
	before := ofRows(plan, pages(5, first, second))
	for name, c := range map[string]struct {
		now     []*pb.Entity
		differs bool
	}{
		"an excluded value":      {[]*pb.Entity{with("secret", "y"), second}, false},
		"a value":                {[]*pb.Entity{with("n", 2), second}, true},
		"a value that overflows": {[]*pb.Entity{with("n", "1"), second}, true},
		"a nested value":         {[]*pb.Entity{with("address", props{"city": "Bergen"}), second}, true},
		"the order of a list":    {[]*pb.Entity{with("tags", []any{"b", "a"}), second}, true},
		"a new property":         {[]*pb.Entity{with("new", true), second}, true},
		"a key":                  {[]*pb.Entity{first, entity(3, base)}, true},
		"a deleted entity":       {[]*pb.Entity{first}, true},
	} {
		if differs := ofRows(plan, pages(5, c.now...)) != before; differs != c.differs {
			t.Errorf("%s: the fingerprint differs: %v, want %v", name, differs, c.differs)
		}
	}
}

func TestTheFingerprintOfStampsNeedsOneStampForEachKey(t *testing.T) {
	at := time.Date(2026, 5, 4, 3, 2, 1, 0, time.UTC)
	stamped := func(id int64, stamp any) *pb.Entity { return entity(id, props{"updated": stamp}) }
	keys := pages(5, entity(1, props{}), entity(2, props{}))
	whole := pages(5, entity(1, props{"updated": at, "n": 1}), entity(2, props{"updated": at, "n": 2}))
	before := must(fingerprint.Stamps("updated", whole, whole))
	const same, different, none = "the same", "different", "none"
	for name, c := range map[string]struct {
		index []*pb.Entity
		want  string
	}{
		"the index, which has microseconds and its own order": {[]*pb.Entity{stamped(2, at.UnixMicro()), stamped(1, at.UnixMicro())}, same},
		"a stamp that has moved":                              {[]*pb.Entity{stamped(1, at), stamped(2, at.Add(time.Microsecond))}, different},
		"a key without a stamp":                               {[]*pb.Entity{stamped(1, at)}, none},
		"a stamp of another key":                              {[]*pb.Entity{stamped(1, at), stamped(3, at)}, none},
		"a null stamp":                                        {[]*pb.Entity{stamped(1, at), stamped(2, nil)}, none},
		"a list of stamps":                                    {[]*pb.Entity{stamped(1, at), stamped(2, at), stamped(2, at.Add(time.Hour))}, none},
	} {
		got := different
		switch must(fingerprint.Stamps("updated", keys, pages(5, c.index...))) {
		case "":
			got = none
		case before:
			got = same
		}
		if got != c.want {
			t.Errorf("%s: the fingerprint is %s, want %s", name, got, c.want)
		}
	}
}
