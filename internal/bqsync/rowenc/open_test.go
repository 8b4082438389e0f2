package rowenc_test

import (
	"bytes"
	"compress/gzip"
	"slices"
	"strings"
	"testing"

	pb "cloud.google.com/go/datastore/apiv1/datastorepb"
	"google.golang.org/protobuf/proto"

	"github.com/kindsync/kindsync/internal/bqsync/rowenc"
	"github.com/kindsync/kindsync/internal/bqsync/schema"
	"github.com/kindsync/kindsync/internal/entityproto/entityprototest"
	"github.com/kindsync/kindsync/internal/rowcheck"
)

func gzipped(text string) []byte {
	var stream bytes.Buffer
	w := gzip.NewWriter(&stream)
	must(w.Write([]byte(text)))
	must(0, w.Close())
	return stream.Bytes()
}

func embedded(p props) *pb.Entity { return rowcheck.Value(p).GetEntityValue() }

func TestJSONOpensTextAndSerializedEntities(t *testing.T) {
	const text = `{"a": 1}`
	v1, legacy := must(proto.Marshal(embedded(props{"n": 1}))), entityprototest.Marshal(embedded(props{"n": 2, "in": props{"t": readTime}}))
	for name, tc := range map[string]struct {
		value     any
		column    any
		overflows bool
	}{
		"string":             {text, text, false},
		"blob":               {[]byte("\ufeff " + text + "\r\n"), text, false},
		"zlib":               {meaning(22, rowcheck.Deflate([]byte(text))), text, false},
		"zlib with no sign":  {rowcheck.Deflate([]byte(text)), text, false},
		"gzip":               {gzipped(text), text, false},
		"scalar in a blob":   {[]byte("12"), "12", false},
		"null in a blob":     {[]byte("null"), nil, false},
		"entities":           {list{meaning(22, rowcheck.Deflate(v1)), legacy}, `[{"n":1},{"in":{"t":"2026-05-04T03:02:01Z"},"n":2}]`, false},
		"inside an entity":   {props{"cfg": []byte(text), "cfgName": "x", "other": text}, `{"cfg":{"a": 1},"cfgName":"x","other":"{\"a\": 1}"}`, false},
		"plain text":         {"02139", `"02139"`, true},
		"other bytes":        {[]byte{0xff, 1}, nil, true},
		"cut short":          {`{"a":`, nil, true},
		"a name twice":       {`{"a":1,"\u0061":2}`, nil, true},
		"a wide number":      {`[0.12345678901234567890123]`, nil, true},
		"NaN":                {`[NaN]`, nil, true},
		"too deep":           {strings.Repeat("[", 600) + strings.Repeat("]", 600), nil, true},
		"half an entity":     {v1[:len(v1)-1], nil, true},
		"one bad element":    {list{text, []byte{0xff}}, `[{"a": 1},null]`, true},
		"a compression bomb": {gzipped("[" + strings.Repeat(" ", 7<<20) + "]"), nil, true},
	} {
		all := entities(props{"cfg": tc.value})
		_, got := run(t, nil, must(schema.Spec{JSON: []string{"cfg"}}.Compile()), all, all)
		r := got.rows[0]
		if r["cfg"] != tc.column || (r[schema.ColOverflow] != nil) != tc.overflows {
			t.Errorf("%s: the row is %.300s", name, show(r))
		}
		if tc.overflows {
			got.mustHold(t, all)
		}
	}
}

func TestOpenedValuesCannotOutgrowARow(t *testing.T) {
	large := gzipped(`["` + strings.Repeat("x", 5<<20) + `"]`)
	all := entities(props{"cfg": slices.Repeat(list{large}, 40), "n": 1})
	_, got := run(t, nil, must(schema.Spec{JSON: []string{"cfg"}}.Compile()), all, all)
	if got.mustHold(t, all); len(got.raw[0]) > 9_000_000 {
		t.Errorf("the row has %d bytes", len(got.raw[0]))
	}
}

func TestTheReportNamesPropertiesThatHoldJSON(t *testing.T) {
	all := entities(
		props{"text": "plain", "quote": `"Hello"`, "number": []byte("12"), "log": "[INFO] started", "in": props{"empty": ""}},
		props{"text": `{"a":1}`, "in": props{"empty": gzipped("[]")}, "part": entityprototest.Marshal(embedded(props{"n": 1})), "open": "{}"},
		props{"in": props{"empty": gzipped("[]")}},
	)
	_, got := run(t, nil, must(schema.Spec{JSON: []string{"open"}}.Compile()), all, all)
	if want := []string{"in.empty", "part", "text"}; !slices.Equal(got.report.HoldsJSON, want) {
		t.Errorf("got %q, want %q", got.report.HoldsJSON, want)
	}
}

func TestGuardedPropertiesStayOutOfOverflow(t *testing.T) {
	s := infer(nil, nil, entities(props{"p": props{"ssn": "x", "age": 1}, "pin": "x", "n": 1})).Published()
	options := source
	options.Guarded = []string{"p.ssn", "pin"}
	got := encode(t, s, nil, options, entities(
		props{"p": props{"ssn": "secret", "age": true}}, props{"pin": 1234}, props{"p": `{"ssn":"secret"}`}, props{"pin": "secret", "n": true},
	))
	for i, want := range []string{
		`p:[age:<nil> ssn:secret] ~:{"p":{"entityValue":{"properties":{"age":{"booleanValue":true}}}}}`,
		`pin:1234`, `~:{"p":{"stringValue":"{}"}}`, `pin:secret ~:{"n":{"booleanValue":true}}`,
	} {
		if show(got.rows[i]) != want {
			t.Errorf("row %d is\n%s, want\n%s", i, show(got.rows[i]), want)
		}
	}
	want := []rowenc.Count{
		{Property: "p", Reason: rowenc.ReasonProtected, Count: 2, SampleKey: `["K",1]`},
		{Property: "pin", Reason: rowenc.ReasonProtected, Count: 1, SampleKey: `["K",2]`},
	}
	if !slices.Equal(got.report.Withheld, want) {
		t.Errorf("withheld %v", got.report.Withheld)
	}
}

func TestTheWholeKindOutvotesItsSample(t *testing.T) {
	for _, tc := range []struct {
		sample, later props
		count         int
		want          string
	}{
		{props{"zip": 1}, props{"zip": "a"}, 3, "zip STRING"},
		{props{"zip": 1}, props{"zip": "a"}, 2, "zip STRING"},
		{props{"zip": 1}, props{"zip": "a"}, 1, "zip INTEGER"},
		{props{"zip": "a"}, props{"zip": 1}, 2, "zip STRING"},
		{props{"zip": 1.5}, props{"zip": list{"a"}}, 3, "zip []STRING"},
		{props{"in": props{"zip": 1, "n": 1}}, props{"in": props{"zip": true}}, 3, "in {n INTEGER, zip BOOLEAN}"},
		{props{"in": props{"n": 1}}, props{"in": "a"}, 1, "in {n INTEGER}"},
		{props{"in": "a"}, props{"in": props{"n": 1}}, 3, "in {n INTEGER}"},
	} {
		all := entities(append([]props{tc.sample, tc.sample}, slices.Repeat([]props{tc.later}, tc.count)...)...)
		_, got := run(t, nil, nil, all[:2], all)
		if got.mustHold(t, all); columns(got.schema.Fields) != tc.want {
			t.Errorf("2 of %v and %d of %v: %s", tc.sample, tc.count, tc.later, columns(got.schema.Fields))
		}
	}
}
