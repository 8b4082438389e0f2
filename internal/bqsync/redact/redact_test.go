package redact_test

import (
	"crypto/hmac"
	"crypto/sha256"
	"encoding/base64"
	"fmt"
	"math"
	"slices"
	"strings"
	"testing"
	"time"

	pb "cloud.google.com/go/datastore/apiv1/datastorepb"
	"google.golang.org/genproto/googleapis/type/latlng"
	"google.golang.org/protobuf/proto"

	"github.com/kindsync/kindsync/internal/bqsync/content"
	"github.com/kindsync/kindsync/internal/bqsync/redact"
	"github.com/kindsync/kindsync/internal/bqsync/schema"
	"github.com/kindsync/kindsync/internal/entityproto/entityprototest"
	"github.com/kindsync/kindsync/internal/rowcheck"
)

type (
	props = map[string]any
	list  = []any
)

const hashKey = "a key for tests"

func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

func hashOf(text string) string {
	mac := hmac.New(sha256.New, []byte(hashKey))
	mac.Write([]byte(text))
	return fmt.Sprintf("%x", mac.Sum(nil))
}

func entity(p props) *pb.Entity { return rowcheck.Value(p).GetEntityValue() }

func v1(p props) []byte { return must(proto.MarshalOptions{Deterministic: true}.Marshal(entity(p))) }

func legacy(p props) []byte { return entityprototest.Marshal(entity(p)) }

func packed(format content.Format, b []byte) []byte {
	return new(content.Deflater).Deflate(nil, b, format)
}

func filterOf(spec schema.Spec) *redact.Filter {
	return must(spec.Compile()).WithKey([]byte(hashKey)).NewFilter(new(schema.Matches))
}

func apply(f *redact.Filter, p props) *pb.Entity {
	var result pb.EntityResult
	must(0, proto.Unmarshal(must(f.Apply(must(proto.Marshal(&pb.EntityResult{Entity: entity(p)})))), &result))
	return result.Entity
}

var (
	excludeSSN = schema.Spec{Exclude: []string{"^ssn$"}}
	hashSSN    = schema.Spec{Hash: []string{"^ssn$"}}
	someKey    = &pb.Key{Path: []*pb.Key_PathElement{{Kind: "User", IdType: &pb.Key_PathElement_Name{Name: "ann"}}}}
	pickle     = []byte("\x80\x02}q\x00U\x03ssnU\x01xs.")
)

func TestJSONTextLosesOnlyWhatIsRestricted(t *testing.T) {
	for text, want := range map[string]string{
		`{"a":1,"ssn":"x"}`:                               `{"a":1}`,
		`{"ssn":"x", "a":1}`:                              `{"a":1}`,
		`{ "ssn" : {"b":["}"]} , "SSN":2 }`:               `{ }`,
		"{\n  \"a\": 1.50,\n  \"ssn\": 1,\n  \"b\": 2\n}": "{\n  \"a\": 1.50,\n  \"b\": 2\n}",
		`[{"\u0073sn":1,"a":NaN}]`:                        `[{"a":NaN}]`,
		`{"in":"{\"ssn\":1,\"a\":\"\\u00e9\"}"}`:          `{"in":"{\"a\":\"\\u00e9\"}"}`,
		`"\u007b\"ssn\":1}"`:                              `"{}"`,
		"\ufeff{\"ssn\":1}\r\n{\"ssn\":2,\"a\":1}\n":      "\ufeff{}\r\n{\"a\":1}\n",
		`{"a.ssn.b":1,"a":1,"a":2}`:                       `{"a":1,"a":2}`,
		`{ "a" : "ssn", "b":1e999 }`:                      `{ "a" : "ssn", "b":1e999 }`,
		`[INFO] ssn: checked`:                             `[INFO] ssn: checked`,
		`{"a": "cut sho`:                                  `{"a": "cut sho`,
		`the "ssn": is not JSON`:                          `the "ssn": is not JSON`,
	} {
		for name, store := range map[string]func(string) any{
			"string": func(s string) any { return rowcheck.WithMeaning(15, s) },
			"blob":   func(s string) any { return []byte(s) },
			"zlib":   func(s string) any { return rowcheck.WithMeaning(22, packed(content.Zlib, []byte(s))) },
			"gzip":   func(s string) any { return list{packed(content.Gzip, []byte(s))} },
			"entity": func(s string) any { return packed(content.Zlib, v1(props{"in": s})) },
		} {
			if got := apply(filterOf(excludeSSN), props{"cfg": store(text)}); !proto.Equal(got, entity(props{"cfg": store(want)})) {
				t.Errorf("%s in a %s became %v", text, name, got)
			}
		}
	}
}

func TestEntities(t *testing.T) {
	when := time.Date(2026, 5, 4, 3, 2, 1, 0, time.UTC)
	include := func(lists ...string) schema.Spec { return schema.Spec{Include: lists} }
	for name, tc := range map[string]struct {
		spec     schema.Spec
		in, want props
	}{
		"an emptied entity goes":     {excludeSSN, props{"m": props{"c": props{"ssn": 1}, "n": 1}, "e": props{}}, props{"m": props{"n": 1}, "e": props{}}},
		"elements keep their places": {excludeSSN, props{"a": list{props{"ssn": 1}, pickle, 2}}, props{"a": list{props{}, nil, 2}}},
		"a v1 entity":                {excludeSSN, props{"p": v1(props{"ssn": 1, "n": 2})}, props{"p": v1(props{"n": 2})}},
		"a legacy entity":            {excludeSSN, props{"p": legacy(props{"ssn": 1, "n": 2})}, props{"p": v1(props{"n": 2})}},
		"one with nothing to lose":   {excludeSSN, props{"p": legacy(props{"n": 2})}, props{"p": legacy(props{"n": 2})}},
		"a path into JSON":           {schema.Spec{Exclude: []string{`^c\.a\.b$`}}, props{"c": `{"a":[{"b":1}],"b":2}`}, props{"c": `{"a":[{}],"b":2}`}},
		"raw lets a pickle through":  {schema.Spec{Exclude: []string{"ssn"}, Raw: []string{"a.p", "ssn", "j"}}, props{"a": props{"p": pickle}, "ssn": pickle, "j": `{"ssn":1}`}, props{"a": props{"p": pickle}, "j": "{}"}},

		"scalars hash their text": {
			hashSSN,
			props{"ssn": list{"é", []byte{0xff}, 42, 2.5, math.NaN(), true, when, someKey, &latlng.LatLng{Latitude: 1}, nil, "", rowcheck.WithMeaning(22, packed(content.Zlib, []byte("z")))}},
			props{"ssn": list{
				hashOf("é"), hashOf("\xff"), hashOf("42"), hashOf("2.5"), hashOf("NaN"), hashOf("true"), hashOf("2026-05-04T03:02:01Z"),
				hashOf(`["User","ann"]`), hashOf(`{"lat":1.0,"long":0.0}`), nil, hashOf(""), hashOf("z"),
			}},
		},
		"hashes in JSON join": {
			hashSSN, props{"c": `{"ssn":["\u00e9", 42, null], "n":1}`},
			props{"c": fmt.Sprintf(`{"ssn":[%q, %q, null], "n":1}`, hashOf("é"), hashOf("42"))},
		},
		"all inside is hashed, with names that are data": {
			hashSSN, props{"ssn": &pb.Entity{Key: someKey, Properties: entity(props{"a@b": 1, "in": props{"n": 2}}).Properties}, "c": `{"ssn":{"a@b":1}}`},
			props{"ssn": props{"__key__": hashOf(`["User","ann"]`), hashOf("a@b"): hashOf("1"), "in": props{"n": hashOf("2")}}, "c": fmt.Sprintf(`{"ssn":{%q:%q}}`, hashOf("a@b"), hashOf("1"))},
		},
		"so is the data in a dotted name": {
			hashSSN, props{"ssn.ann.b@c.example": 1, "1234567.ssn.7654321.n": 1},
			props{"ssn." + hashOf("ann.b@c.example"): hashOf("1"), "1234567.ssn." + hashOf("7654321") + ".n": hashOf("1")},
		},
		"and in a name that matches": {
			schema.Spec{Hash: []string{"@"}}, props{"to": props{"ann.b@c.example": 1}, "cc.ann.b@c.example": 1},
			props{"to": props{hashOf("ann.b@c.example"): hashOf("1")}, "cc." + hashOf("ann.b@c.example"): hashOf("1")},
		},
		"raw covers what is inside":         {schema.Spec{Exclude: []string{"ssn"}, Raw: []string{"m"}}, props{"m": props{"a": pickle}, "m.b": pickle, "mm": pickle}, props{"m": props{"a": pickle}, "m.b": pickle}},
		"an emptied serialized entity goes": {excludeSSN, props{"p": v1(props{"ssn": 1})}, props{}},
		"exclude wins over hash":            {schema.Spec{Exclude: []string{"pin"}, Hash: []string{"pin", "a"}}, props{"pin": 1, "a": props{"pin": 1, "n": 1}}, props{"a": props{"n": hashOf("1")}}},

		"include": {
			include("a,b.x,c.x,d.x,e.x,f.x"),
			props{"a": props{"p": pickle}, "A": 1, "new": 1, "b": props{"x": 1, "y": 2}, "c.x": 1, "c.y": 2, "d": `{"x":1,"y":2}`, "e": "text", "f": list{1, props{"x": 1, "y": 2}}},
			props{"a": props{"p": pickle}, "b": props{"x": 1}, "c.x": 1, "d": `{"x":1}`, "f": list{nil, props{"x": 1}}},
		},
		"lists intersect":           {include("a,b", "a.x,c"), props{"a": props{"x": 1, "y": 2}, "b": 1, "c": 1}, props{"a": props{"x": 1}}},
		"exclude wins over include": {schema.Spec{Include: []string{"a,ssn"}, Exclude: []string{"ssn"}}, props{"ssn": 1, "a": `{"ssn":1}`}, props{"a": "{}"}},
	} {
		if got := apply(filterOf(tc.spec), tc.in); !proto.Equal(got, entity(tc.want)) {
			t.Errorf("%s: got\n%v, want\n%v", name, got, entity(tc.want))
		}
	}
}

func TestWhatCannotBeLookedIntoIsWithheld(t *testing.T) {
	secret := []byte(`{"ssn":"x"}`)
	wrapped, deep := secret, props{"ssn": 1}
	for range 8 {
		wrapped = packed(content.Zlib, wrapped)
	}
	for range 6000 {
		deep = props{"a": deep}
	}
	zipped, whole := packed(content.Zlib, secret), v1(props{"a": 1, "ssn": "123456"})
	for name, tc := range map[string]struct {
		value any
		why   redact.Reason
	}{
		"deep JSON":          {strings.Repeat("[", 200) + string(secret), redact.TooDeep},
		"a deep entity":      {v1(deep), redact.TooDeep},
		"many layers":        {wrapped, redact.TooDeep},
		"a long name":        {`{"` + strings.Repeat("a.", 5000) + `":1}`, redact.TooDeep},
		"a bomb":             {packed(content.Gzip, append(make([]byte, 7<<20), secret...)), redact.TooLarge},
		"cut JSON":           {`{"a":1,"ssn":"12`, redact.Broken},
		"a fault before it":  {`{"a":oops(), "in":"{\"\\u0073sn\": 1}"}`, redact.Broken},
		"Python's repr":      {`{u'ssn': 1}`, redact.Broken},
		"JavaScript":         {`{a: 1, ssn: 2}`, redact.Broken},
		"a second stream":    {append(packed(content.Zlib, []byte("{}")), zipped...), redact.Broken},
		"UTF-16":             {[]byte(strings.Join(strings.Split(string(secret), ""), "\x00")), redact.WideJSON},
		"cut zlib":           {zipped[:len(zipped)-2], redact.Broken},
		"a cut entity":       {whole[:len(whole)-2], redact.Broken},
		"a cut legacy one":   {legacy(props{"ssn": "123456"})[:14], redact.Broken},
		"a pickle":           {rowcheck.WithMeaning(22, packed(content.Zlib, pickle)), redact.Pickle},
		"a pickle as text":   {"(dp0\nS'ssn'\np1\nI1\ns.", redact.Pickle},
		"a Java object":      {[]byte("\xac\xed\x00\x05sr"), redact.Java},
		"too many to hash":   {props{"pin": slices.Repeat(list{1}, 100_000)}, redact.TooManyHashes},
		"too many in a text": {`{"pin":[` + strings.Repeat("1,", 400_000) + "1]}", redact.TooManyHashes},
	} {
		f := filterOf(schema.Spec{Exclude: []string{"^ssn$"}, Hash: []string{"^pin$"}})
		got := apply(f, props{"v": tc.value, "n": 1})
		if !proto.Equal(got, entity(props{"n": 1})) || !slices.Equal(f.Withheld, []redact.Withholding{{Path: "v", Reason: tc.why}}) {
			t.Errorf("%s: %.200v is left, and %v is withheld", name, got, f.Withheld)
		}
	}
}

func TestNothingIsHashedWithoutAKey(t *testing.T) {
	f := must(hashSSN.Compile()).NewFilter(new(schema.Matches))
	if got := apply(f, props{"ssn": 1, "c": `{"ssn":1}`}); !proto.Equal(got, entity(props{"c": "{}"})) {
		t.Errorf("got %v", got)
	}
}

func TestListsHideNamesThatAreData(t *testing.T) {
	f := filterOf(schema.Spec{Exclude: []string{"@", "ssn"}, Hash: []string{"pin"}})
	apply(f, props{"to": `{"ann@b.example": 1, "1234567": {"ssn": 1, "pin": 2}}`, "cc.ann.b@c": 1, "n.1234567.ssn": 1})
	if got := fmt.Sprint(slices.Sorted(slices.Values(f.Dropped())), f.Hashed()); got != "[cc.* n.*.ssn to.* to.*.ssn] [to.*.pin]" {
		t.Errorf("dropped and hashed: %s", got)
	}
}

func TestInspectingATablesValues(t *testing.T) {
	rules := must(must(schema.Spec{Exclude: []string{`^ssn$, ^j\.a\.b$`}, Hash: []string{"old", "new"}}.Compile()).Inspecting([]string{"old"}))
	f, hashed := rules.NewFilter(new(schema.Matches)), hashOf("x")
	for text, want := range map[string]bool{
		`{"x": [{"SSN": 1}]}`: true, `{"a": {"b": 1}}`: true, `{"a.b": 1}`: true, `"{\"ssn\": 1}"`: true, `{`: true,
		`"` + base64.StdEncoding.EncodeToString(packed(content.Zlib, []byte(`{"ssn":1}`))) + `"`: true,
		`{"old": "plain"}`: true, `{"new": "` + hashed + `"}`: true,
		`{"old": "` + hashed + `"}`: false, `{"b": "ssn"}`: false, `1e300`: false, `null`: false, `"plain"`: false,
	} {
		if got := f.ChangesJSON([]string{"j"}, []byte(text)); got != want {
			t.Errorf("%s changes: %v", text, got)
		}
	}
}
