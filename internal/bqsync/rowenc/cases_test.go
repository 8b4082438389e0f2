package rowenc_test

import (
	"fmt"
	"math"
	"slices"
	"testing"
	"time"

	pb "cloud.google.com/go/datastore/apiv1/datastorepb"
	"google.golang.org/genproto/googleapis/type/latlng"

	"github.com/kindsync/kindsync/internal/bqsync/schema"
	"github.com/kindsync/kindsync/internal/bqsync/wire"
	"github.com/kindsync/kindsync/internal/rowcheck"
)

var meaning = rowcheck.WithMeaning

func keyIn(partition *pb.PartitionId) *pb.Key {
	return &pb.Key{PartitionId: partition, Path: key("P", 1).Path}
}

// In rows, ~ stands for __overflow__.
var untidyCases = []struct {
	name      string
	published []props // synced by an earlier run
	entities  []props
	json      string
	columns   string
	rows      []string
	// byVote means that the type comes from whichever values the sample has.
	byVote bool
}{
	{name: "integer and double", entities: []props{{"w": 2}, {"w": 2.5}}, columns: "w FLOAT", rows: []string{"w:2", "w:2.5"}},
	{name: "double after integer", published: []props{{"w": 2}}, entities: []props{{"w": 2}, {"w": 2.5}}, columns: "w FLOAT", rows: []string{"w:2", "w:2.5"}},
	{name: "integer after double", published: []props{{"w": 2.5}}, entities: []props{{"w": 2}}, columns: "w FLOAT", rows: []string{"w:2"}},
	{
		name: "widening at depth", published: []props{{"a": list{props{"w": list{1}}}}}, entities: []props{{"a": list{props{"w": list{1, 2.0}}}}},
		columns: "a []{w []FLOAT}", rows: []string{"a:[[w:[1 2]]]"},
	},
	{
		name: "doubles that overflow anyway widen nothing", published: []props{{"w": 1}}, entities: []props{{"w": list{2.5}}},
		columns: "w INTEGER", rows: []string{`~:{"w":{"arrayValue":{"values":[{"doubleValue":2.5}]}}}`},
	},
	{
		name: "integers are never rounded", entities: []props{{"w": 9007199254740993}, {"w": 2.5}, {"w": math.MaxInt64}, {"w": 1 << 60}}, columns: "w FLOAT",
		rows: []string{`~:{"w":{"integerValue":"9007199254740993"}}`, "w:2.5", `~:{"w":{"integerValue":"9223372036854775807"}}`, "w:1.152921504606847e+18"},
	},
	{
		name: "array after lone value", published: []props{{"tag": "a"}}, entities: []props{{"tag": list{"a", "b"}}}, columns: "tag STRING",
		rows: []string{`~:{"tag":{"arrayValue":{"values":[{"stringValue":"a"},{"stringValue":"b"}]}}}`},
	},
	{name: "array beside lone value", entities: []props{{"tag": "a"}, {"tag": list{"a", "b"}}}, columns: "tag []STRING", rows: []string{"tag:[a]", "tag:[a b]"}},
	{name: "absent, null and empty", entities: []props{{}, {"xs": nil}, {"xs": list{}}, {"xs": list{1}}}, columns: "xs []INTEGER", rows: []string{"xs:[]", "xs:[]", "xs:[]", "xs:[1]"}},
	{name: "only null and empty", entities: []props{{"a": nil, "b": list{}, "c.d": nil}}, rows: []string{""}},
	{
		name: "null element", entities: []props{{"marks": list{7, nil, 9}}}, columns: "marks []INTEGER",
		rows: []string{`marks:[7 9] ~:{"marks":{"arrayValue":{"values":[{"integerValue":"7"},{"nullValue":null},{"integerValue":"9"}]}}}`},
	},
	{
		name: "mixed elements", entities: []props{{"mix": list{1, "a"}}}, columns: "mix []STRING",
		rows: []string{`mix:[1 a] ~:{"mix":{"arrayValue":{"values":[{"integerValue":"1"},{"stringValue":"a"}]}}}`},
	},
	{
		name: "NaN and infinities", entities: []props{{"r": math.NaN(), "s": math.Inf(-1), "o": props{"t": math.Inf(1)}, "j": props{"t": math.Inf(1), "u": math.NaN()}}},
		json: "^j$", columns: "j JSON, o {t FLOAT}, r FLOAT, s FLOAT", rows: []string{`j:{"t":"Infinity","u":"NaN"} o:[t:+Inf] r:NaN s:-Inf`},
	},
	{
		name: "numbers in JSON", entities: []props{{"j": list{2, 2.0, math.Copysign(0, -1), 9007199254740993, float64(1 << 63), 1e-7, 0.1}}},
		json: "j", columns: "j JSON", rows: []string{`j:[2,2.0,-0.0,9007199254740993,9.223372036854776e+18,1e-07,0.1]`},
	},
	{
		name: "other types in JSON", entities: []props{{"j.a": readTime, "j.b.c": []byte{0xff}, "j.k": key("P", 1), "j.p": &latlng.LatLng{Latitude: 1}, "j.n": nil}},
		json: "^j$", columns: "j JSON", rows: []string{`j:{"a":"2026-05-04T03:02:01Z","b.c":"/w==","k":"[\"P\",1]","n":null,"p":{"lat":1.0,"long":0.0}}`},
	},
	{
		name: "dates at and past the ends", entities: []props{{"due": time.Time{}}, {"due": meaning(7, 253402300800000000)}, {"due": meaning(7, 0)}}, columns: "due TIMESTAMP",
		rows: []string{"due:0001-01-01 00:00:00 +0000 UTC", `~:{"due":{"integerValue":"253402300800000000","meaning":7,"excludeFromIndexes":true}}`, "due:1970-01-01 00:00:00 +0000 UTC"},
	},
	{
		name: "text that is not UTF-8", entities: []props{{"note": "ok"}, {"note": []byte{0x6f, 0xff}}}, byVote: true,
		columns: "note STRING", rows: []string{"note:ok", `~:{"note":{"blobValue":"b/8="}}`},
	},
	{
		name: "twins by case", entities: []props{{"skuId": 1}, {"skuID": 2}},
		columns: "skuID INTEGER, skuId_de54cc INTEGER", rows: []string{"skuId_de54cc:1", "skuID:2"},
	},
	{
		name: "a published twin keeps its name", published: []props{{"a:b": 1}}, entities: []props{{"a:b": 1, "a_b": 2}},
		columns: "a_b INTEGER, a_b_648fa9 INTEGER", rows: []string{"a_b:1 a_b_648fa9:2"},
	},
	{
		name: "awkward names", entities: []props{{"a:b": 1}, {"a_b": 2, "group": 3, "_PARTITIONTIME": 4, "1st": 5, "名前": 6, "K": 7}},
		columns: "K INTEGER, _1st INTEGER, __PARTITIONTIME INTEGER, a_b INTEGER, a_b_6783a3 INTEGER, group INTEGER, 名前 INTEGER",
		rows:    []string{"a_b_6783a3:1", "K:7 _1st:5 __PARTITIONTIME:4 a_b:2 group:3 名前:6"},
	},
	{
		name: "Objectify's discriminators", entities: []props{{"^d": "Disc", "^i": list{"Disc"}, "d": 4}},
		columns: "_d STRING, _i []STRING, d INTEGER", rows: []string{"_d:Disc _i:[Disc] d:4"},
	},
	{name: "only empty entities", entities: []props{{"e": props{}}}, rows: []string{`~:{"e":{"entityValue":{"properties":{}}}}`}},
	{
		name: "an empty entity gains a field", published: []props{{"e": props{}}}, entities: []props{{"e": props{}}, {"e": props{"a": 1}}},
		columns: "e {a INTEGER}", rows: []string{"e:[a:<nil>]", "e:[a:1]"},
	},
	{
		name: "embedded entities with keys", entities: []props{{"e": &pb.Entity{Key: key("P", 1)}}, {"e": &pb.Entity{Key: key("P", nil)}}},
		columns: "e {__key__ STRING}", rows: []string{`e:[__key__:["P",1]]`, `e:[__key__:["P",null]]`},
	},
	{
		name: "parallel arrays", entities: []props{{"ln.sku": list{"a", "b", "c"}, "ln.qty": list{nil, 2}}, {"ln.sku": "d"}},
		columns: "ln []{qty INTEGER, sku STRING}", rows: []string{"ln:[[qty:<nil> sku:a] [qty:2 sku:b] [qty:<nil> sku:c]]", "ln:[[qty:<nil> sku:d]]"},
	},
	{
		name: "NDB's nulls beside nested parallel arrays", entities: []props{{"ln.at": list{nil, nil}, "ln.at.x": list{1, nil}}},
		columns: "ln []{at {x INTEGER}}", rows: []string{"ln:[[at:[x:1]] [at:<nil>]]"},
	},
	{
		name: "parallel arrays in a record that cannot repeat", published: []props{{"a.name": "n", "a.tags": list{"x"}}},
		entities: []props{{"a.tags": list{"x", "y"}, "a.more": list{1}}},
		columns:  "a {more []INTEGER, name STRING, tags []STRING}", rows: []string{"a:[more:[1] name:<nil> tags:[x y]]"},
	},
	{
		name: "dotted and embedded", entities: []props{{"box.w": 1}, {"box": props{"w": 2}}, {"box.w": 1, "box": props{"w": 2}}, {"box": nil, "box.w": 3}}, columns: "box {w INTEGER}",
		rows: []string{"box:[w:1]", "box:[w:2]", `box:[w:2] ~:{"box":{"entityValue":{"properties":{"w":{"integerValue":"2"}}}},"box.w":{"integerValue":"1"}}`, "box:[w:3]"},
	},
	{
		name: "one dotted name overflows alone", published: []props{{"a.b": 1, "a.c": 2}}, entities: []props{{"a.b": 1, "a.c": true}},
		columns: "a {b INTEGER, c INTEGER}", rows: []string{`a:[b:1 c:<nil>] ~:{"a.c":{"booleanValue":true}}`},
	},
	{
		name: "zlib", entities: []props{{"cfg": list{meaning(22, rowcheck.Deflate([]byte("ab"))), []byte("c")}}, {"cfg": meaning(22, []byte("x"))}},
		columns: "cfg []BYTES", rows: []string{"cfg:[[97 98] [99]]", `cfg:[[120]] ~:{"cfg":{"blobValue":"eA==","meaning":22,"excludeFromIndexes":true}}`},
	},
	{
		name: "text in three forms", entities: []props{{"body": "x"}, {"body": meaning(15, "y")}, {"body": props{"value": "z"}}}, byVote: true,
		columns: "body STRING", rows: []string{"body:x", "body:y", `~:{"body":{"entityValue":{"properties":{"value":{"stringValue":"z"}}}}}`},
	},
	{
		name: "other legacy meanings",
		entities: []props{{
			"link": meaning(2, "l"), "rating": meaning(13, 80), "short": meaning(16, []byte{1}), "blobKey": meaning(17, "k"),
			"user": meaning(20, props{"email": "e"}), "none": meaning(24, nil),
		}},
		columns: "blobKey STRING, link STRING, rating INTEGER, short BYTES, user {email STRING}", rows: []string{"blobKey:k link:l rating:80 short:[1] user:[email:e]"},
	},
	{
		name: "points, old and new", entities: []props{{"at": meaning(23, &latlng.LatLng{Longitude: 2})}, {"at": meaning(21, props{"x": 3.0, "y": 4.0})}},
		columns: "at {lat FLOAT, long FLOAT}", rows: []string{"at:[lat:0 long:2]", "at:[lat:3 long:4]"},
	},
	{
		name: "keys near and far", columns: "k STRING",
		entities: []props{
			{"k": keyIn(nil)}, {"k": key("P", 1)}, {"k": keyIn(&pb.PartitionId{ProjectId: "other"})},
			{"k": keyIn(&pb.PartitionId{ProjectId: "shop", DatabaseId: "d"})}, {"k": keyIn(&pb.PartitionId{NamespaceId: "n"})},
		},
		rows: []string{
			`k:["P",1]`, `k:["P",1]`,
			`k:["P",1] ~:{"k":{"keyValue":{"partitionId":{"projectId":"other"},"path":[{"kind":"P","id":"1"}]}}}`,
			`k:["P",1] ~:{"k":{"keyValue":{"partitionId":{"projectId":"shop","databaseId":"d"},"path":[{"kind":"P","id":"1"}]}}}`,
			`k:["P",1] ~:{"k":{"keyValue":{"partitionId":{"namespaceId":"n"},"path":[{"kind":"P","id":"1"}]}}}`,
		},
	},
	{
		name: "scalars in a STRING column", published: []props{{"zip": "02139"}}, entities: []props{{"zip": 2139}, {"zip": true}, {"zip": 2.0}, {"zip": readTime}},
		columns: "zip STRING", rows: []string{
			`zip:2139 ~:{"zip":{"integerValue":"2139"}}`, `zip:true ~:{"zip":{"booleanValue":true}}`, `zip:2.0 ~:{"zip":{"doubleValue":2.0}}`,
			`zip:2026-05-04T03:02:01Z ~:{"zip":{"timestampValue":"2026-05-04T03:02:01Z"}}`,
		},
	},
	{name: "negative zero", entities: []props{{"d": math.Copysign(0, -1)}}, columns: "d FLOAT", rows: []string{`d:0 ~:{"d":{"doubleValue":"-0"}}`}},
	{
		name: "names that are data", columns: "byID JSON, byUUID JSON, sharedWith JSON, years {_2024 INTEGER}",
		entities: []props{{
			"sharedWith": props{"john.doe@b.example": true, "owner": true}, "byID": props{"5629499534213120": 1}, "years": props{"2024": 1},
			"byUUID.123e4567-e89b-12d3-a456-426614174000": 1,
		}},
		rows: []string{`byID:{"5629499534213120":1} byUUID:{"123e4567-e89b-12d3-a456-426614174000":1} sharedWith:{"john.doe@b.example":true,"owner":true} years:[_2024:1]`},
	},
	{
		name: "a name that is data gets no column in a record", published: []props{{"to": props{"owner": true}}}, entities: []props{{"to": props{"a@b": true}}},
		columns: "to {owner BOOLEAN}", rows: []string{`to:[owner:<nil>] ~:{"to":{"entityValue":{"properties":{"a@b":{"booleanValue":true}}}}}`},
	},
	{
		name: "exact numbers cast no vote", entities: []props{{"n": meaning(wire.MeaningExactNumber, "1e99")}, {"n": 1}},
		columns: "n INTEGER", rows: []string{`~:{"n":{"stringValue":"1e99","meaning":1001,"excludeFromIndexes":true}}`, "n:1"},
	},
}

func TestUntidyData(t *testing.T) {
	for _, tc := range untidyCases {
		t.Run(tc.name, func(t *testing.T) {
			rules := must(schema.Spec{JSON: []string{tc.json}}.Compile())
			published, all := infer(nil, rules, entities(tc.published...)).Published(), entities(tc.entities...)
			samples := [][]*pb.Entity{nil, all}
			if !tc.byVote {
				samples = slices.AppendSeq(samples, slices.Chunk(all, 1))
			}
			for _, sample := range samples {
				_, got := run(t, published, rules, sample, all)
				got.mustHold(t, all)
				if got := columns(got.schema.Fields); got != tc.columns {
					t.Errorf("sample %v: columns %s, want %s", sample, got, tc.columns)
				}
				overflowed := false
				for i, r := range got.rows {
					overflowed = overflowed || r[schema.ColOverflow] != nil
					if got := show(r); got != tc.rows[i] {
						t.Errorf("sample %v: row %d is\n%s, want\n%s", sample, i, got, tc.rows[i])
					}
				}
				if warned := len(got.report.Overflows) > 0; warned != overflowed {
					t.Errorf("overflowed: %v, but the report is %v", overflowed, got.report)
				}
			}
		})
	}
}

func TestSystemColumns(t *testing.T) {
	var all []*pb.Entity
	for _, k := range []*pb.Key{key("K", 9007199254740992), key("K", 9007199254740993), key("K", "9007199254740993"), key("K", -1), key("my.kind/v2`", "<é>\n", "K", 1)} {
		all = append(all, &pb.Entity{Key: k})
	}
	all[4].Key.PartitionId.NamespaceId = "tenant"
	for i, r := range encode(t, nil, nil, source, all).rows {
		want := []string{
			`["K",9007199254740992] 9007199254740992 <nil> <nil> ""`,
			`["K",9007199254740993] 9007199254740993 <nil> <nil> ""`,
			`["K","9007199254740993"] <nil> 9007199254740993 <nil> ""`,
			`["K",-1] -1 <nil> <nil> ""`,
			"[\"my.kind/v2`\",\"<é>\\n\",\"K\",1] 1 <nil> [\"my.kind/v2`\",\"<é>\\n\"] \"tenant\"",
		}[i]
		if got := fmt.Sprintf("%v %v %v %v %q", r[schema.ColKey], r[schema.ColID], r[schema.ColName], r[schema.ColParent], r[schema.ColNamespace]); got != want {
			t.Errorf("key columns %s, want %s", got, want)
		}
		if r[schema.ColVersion] != int64(7) || r[schema.ColCreated] != created || r[schema.ColUpdated] != updated || r[schema.ColTimestamp] != readTime || r[schema.ColOp] != int64(0) {
			t.Errorf("row %v has the wrong version, times or operation", r)
		}
	}
}
