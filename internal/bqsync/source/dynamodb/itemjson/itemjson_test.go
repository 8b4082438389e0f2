package itemjson_test

import (
	"bytes"
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"math"
	"math/rand/v2"
	"strconv"
	"strings"
	"testing"
	"time"
	"unicode/utf16"

	"cloud.google.com/go/datastore/apiv1/datastorepb"
	"github.com/aws/aws-sdk-go-v2/feature/dynamodb/attributevalue"
	"google.golang.org/protobuf/proto"

	"github.com/kindsync/kindsync/internal/bqsync/source/dynamodb/itemjson"
)

func keyOf(name string) *datastorepb.Key {
	return &datastorepb.Key{Path: []*datastorepb.Key_PathElement{{Kind: "t", IdType: &datastorepb.Key_PathElement_Name{Name: name}}}}
}

// table has the key attribute id, and a rule of each sort.
func table(keyType string) itemjson.Table {
	inner := itemjson.Rules{"time": {Time: true}, "whole": {Whole: true}}
	return itemjson.Table{
		Key: []itemjson.KeyAttribute{{Name: "id", Type: keyType}},
		AppendKey: func(dst []byte, values [][]byte) []byte {
			dst, _ = proto.MarshalOptions{}.MarshalAppend(dst, keyOf(strings.ToValidUTF8(string(values[0]), "?")))
			return dst
		},
		Rules: itemjson.Rules{"time": {Time: true}, "whole": {Whole: true}, "private": {Omit: true}, "list": {Elements: inner}},
	}
}

// A generator writes items as any server might, with its own choice of spaces and escapes.
type generator struct{ *rand.Rand }

func (g generator) pick(choices ...string) string { return choices[g.IntN(len(choices))] }

func (g generator) space() string { return g.pick("", "", "", " ", "\n\t") }

func (g generator) quote(text string) string {
	encoded, _ := json.Marshal(text)
	if g.IntN(4) > 0 {
		return strings.ReplaceAll(string(encoded), "/", g.pick("/", `\/`))
	}
	var escaped strings.Builder
	for _, unit := range utf16.Encode([]rune(text)) {
		fmt.Fprintf(&escaped, `\u%04x`, unit)
	}
	return `"` + escaped.String() + `"`
}

func (g generator) join(opener, closer string, most int, entry func() string) string {
	entries := make([]string, g.IntN(most+1))
	for i := range entries {
		entries[i] = g.space() + entry() + g.space()
	}
	return opener + strings.Join(entries, ",") + g.space() + closer
}

func (g generator) text() string {
	if g.IntN(3) == 0 {
		t := time.Unix(g.Int64N(4e9), g.Int64N(1e9)).UTC().Truncate([]time.Duration{1, time.Microsecond, time.Second}[g.IntN(3)])
		return g.pick(t.Format(time.RFC3339Nano), t.Format("2006-01-02T15:04:05.000Z"), "0000-01-01T00:00:00Z", "0001-01-01T00:00:00Z",
			"1969-12-31T23:59:59.5Z", "1970-01-01T00:00:00Z", "2020-01-01T01:00:00+01:00")
	}
	return strings.Repeat(g.pick("", "a", `"`, `\`, "é/", "🙂", "\x00\n", `{"S":"x"}]`), g.IntN(1<<g.IntN(12)))
}

func (g generator) digits(most int) string {
	digits := make([]byte, 1+g.IntN(most))
	for i := range digits {
		digits[i] = "00123456789"[g.IntN(11)]
	}
	return string(digits)
}

func (g generator) number() string {
	double := g.NormFloat64() * math.Pow(10, float64(g.IntN(60)-30))
	return g.pick("", "-") + g.pick(
		g.digits(21), g.digits(19)+"."+g.digits(19), g.digits(8)+"."+g.digits(9), g.digits(18)+g.pick("E", "e+", "E-")+g.digits(2),
		strconv.FormatFloat(math.Abs(double), 'f', -1, 64), strconv.FormatFloat(math.Abs(double), 'e', 16, 64),
		g.pick("0", "0.0", "9223372036854775807", "9223372036854775808", "9223372036854775809", "0.1", "0.10000000000000000001"))
}

func (g generator) blob() string { return base64.StdEncoding.EncodeToString([]byte(g.text())) }

func (g generator) members(depth int) []string {
	names := []string{"time", "whole", "private", "list", "_list", "__list", "list_", "a_list", "", "é\"", strings.Repeat("long", 40), "id"}
	if depth == 0 {
		names = names[:len(names)-1]
	}
	var members []string
	for _, i := range g.Perm(len(names))[:g.IntN(1+max(1, 8-3*depth))] {
		members = append(members, g.quote(names[i])+g.space()+":"+g.space()+g.value(depth+1))
	}
	return members
}

func (g generator) value(depth int) string {
	quoted := func(of func() string) func() string { return func() string { return g.quote(of()) } }
	var content string
	typ := g.pick("S", "S", "N", "N", "B", "BOOL", "NULL", "SS", "NS", "BS", "L", "L", "M", "M")
	scalar := map[byte]func() string{'S': quoted(g.text), 'N': quoted(g.number), 'B': quoted(g.blob)}[typ[0]]
	switch typ {
	case "BOOL":
		content = g.pick("true", "false")
	case "NULL":
		content = "true"
	case "SS", "NS", "BS":
		content = g.join("[", "]", 5, scalar)
	case "L":
		content = g.join("[", "]", max(0, 5-depth), func() string { return g.value(depth + 1) })
	case "M":
		content = "{" + strings.Join(g.members(depth), ",") + g.space() + "}"
	default:
		content = scalar()
	}
	return "{" + g.space() + g.quote(typ) + ":" + g.space() + content + g.space() + "}"
}

// item returns an item and the name in its key.
func (g generator) item(keyType string) (item, name string) {
	value := map[string]func() string{"S": func() string { return "k" + g.text() }, "N": g.number, "B": func() string { return "AAAA" + g.blob() }}[keyType]()
	if name = value; keyType == "N" {
		name = plainDecimal(value)
	}
	members := append(g.members(0), g.quote("id")+`: {"`+keyType+`":`+g.quote(value)+"}")
	g.Shuffle(len(members), func(i, j int) { members[i], members[j] = members[j], members[i] })
	return "{" + strings.Join(members, ",") + "}", name
}

func TestPagesEqualTheReference(t *testing.T) {
	g, converter := generator{rand.New(rand.NewPCG(1, 2))}, new(itemjson.Converter)
	for range 600 {
		keyType := g.pick("S", "N", "B")
		var items, names []string
		list := g.join("[", "]", 6, func() string {
			item, name := g.item(keyType)
			items, names = append(items, item), append(names, name)
			return item
		})
		const last = `{"id": {"S": "}]"}}`
		entities, lastKey, err := converter.Page(table(keyType), []byte(` {"Count": 1, "LastEvaluatedKey": `+last+`, "Items": `+list+`, "ConsumedCapacity": {"Items": []}} `))
		if err != nil || len(entities) != len(items) || string(lastKey) != last {
			t.Fatalf("%s gave %d entities, the key %s and the error %v", list, len(entities), lastKey, err)
		}
		for i, item := range items {
			attributes, err := attributevalue.UnmarshalMapJSON([]byte(item))
			if err != nil {
				t.Fatal(err)
			}
			want, err := toEntity(attributes)
			got := new(datastorepb.EntityResult)
			if err := errors.Join(err, proto.Unmarshal(entities[i], got)); err != nil {
				t.Fatalf("%s: %v", item, err)
			}
			applyRules(table(keyType).Rules, want)
			if want.Key = keyOf(names[i]); !proto.Equal(got, &datastorepb.EntityResult{Entity: want}) {
				t.Fatalf("%s\ngave %v\nwant %v", item, got.Entity, want)
			}
		}
	}
}

const wholeReply = `{"Items":[{"id":{"S":"a\n"},"v":{"L":[{"M":{"_list":{"NS":["1","2.5"]}}},{"B":"AA=="},{"BOOL":true}]}},{"id":{"S":"b"}}],"LastEvaluatedKey":{"id":{"S":"b"}}}`

// A reply that passed for a shorter one would make a sync delete rows.
func TestAReplyThatIsCutShortIsRefused(t *testing.T) {
	for size := range len(wholeReply) + 1 {
		entities, _, err := new(itemjson.Converter).Page(table("S"), []byte(wholeReply[:size]))
		if isWhole := size == len(wholeReply); isWhole != (err == nil) || isWhole != (len(entities) == 2) {
			t.Errorf("%s gave %d entities and the error %v", wholeReply[:size], len(entities), err)
		}
	}
}

func TestBadReplies(t *testing.T) {
	with := func(value string) string { return `{"Items": [{"id": {"S": "a"}, "v": ` + value + `}]}` }
	for _, tc := range [][2]string{
		{`{}`, "no list of items"},
		{`{"Items": null}`, "malformed"},
		{`{"Items": []} {}`, "malformed"},
		{`{"Items": [{"id": {"S": "a"}}, {"v": {"S": "secret"}}]}`, "lacks an attribute of the table's key"},
		{`{"Items": [{"id": {"N": "1"}}]}`, "lacks an attribute of the table's key"},
		{`{"Items": [{"m": {"M": {"id": {"S": "secret"}}}}]}`, "lacks an attribute of the table's key"},
		{with(`{}`), "malformed"},
		{with(`{"S": "secret", "N": "1"}`), "malformed"},
		{with(`{"S": "secret\q"}`), "malformed"},
		{with(`{"S": 1}`), "malformed"},
		{with(`{"N": "secret"}`), "malformed"},
		{with(`{"NS": ["1", ""]}`), "malformed"},
		{with(`{"B": "secret!"}`), "malformed"},
		{with(`{"BOOL": "secret"}`), "malformed"},
		{with(strings.Repeat(`{"L": [`, 100) + strings.Repeat(`]}`, 100)), "malformed"},
		{with(`{"VECTOR": ["secret"]}`), `unknown type, "VECTOR"`},
	} {
		_, _, err := new(itemjson.Converter).Page(table("S"), []byte(tc[0]))
		if err == nil || !strings.Contains(err.Error(), tc[1]) || strings.Contains(err.Error(), "secret") {
			t.Errorf("%.100s: got %v, want %q and no value", tc[0], err, tc[1])
		}
	}
}

// FuzzPage checks that any reply is either refused or gives as many entities as encoding/json finds items.
func FuzzPage(f *testing.F) {
	f.Add([]byte(wholeReply))
	for g, i := (generator{rand.New(rand.NewPCG(3, 4))}), 0; i < 10; i++ {
		item, _ := g.item("S")
		f.Add([]byte(`{"Items":[` + item + `]}`))
	}
	f.Fuzz(func(t *testing.T, reply []byte) {
		entities, _, err := new(itemjson.Converter).Page(table("S"), reply)
		var members map[string]json.RawMessage
		var items []json.RawMessage
		if err != nil || json.Unmarshal(reply, &members) != nil || bytes.Count(reply, []byte("tems")) > 1 {
			return
		}
		if err := json.Unmarshal(members["Items"], &items); err != nil || len(items) != len(entities) {
			t.Fatalf("%d entities for %d items, %v", len(entities), len(items), err)
		}
	})
}
