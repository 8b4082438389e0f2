package redact_test

import (
	"bytes"
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"testing"
	"unicode/utf8"

	"github.com/kindsync/kindsync/internal/bqsync/content"
	"github.com/kindsync/kindsync/internal/bqsync/schema"
)

// FuzzJSON compares what the filter makes of a blob with what is left when encoding/json's tokens are filtered.
// The rules drop the name x and hash the name h. With only, they also allow just the names a, h and x at the top.
func FuzzJSON(f *testing.F) {
	for _, text := range []string{
		`{"a":1,"x":"secret"}`, `{"x":[1,{"}":"\""}], "h":{"a":[1.50,null,true,"\u00e9"],"x":2}, "b":2}`, `[{"\u0078":1},{"x":1,"x":2},3]`,
		`{"a":"{\"x\":1,\"a\":\"[{\\\"h\\\":1}]\"}"}`, `"{\"x\":1}"`, `{"a":1} {"x":2}`, `{"a":[1,`, `{"h":{"a@b":1}}`, "\x1a\x07\x0a\x01x\x12\x02\x10\x01",
		string(legacy(props{"x": 1, "a": `{"x":1}`})), string(packed(content.Gzip, []byte(`{"x":1}`))),
	} {
		f.Add([]byte(text), false)
		f.Add([]byte(text), true)
	}
	f.Fuzz(func(t *testing.T, text []byte, only bool) {
		spec := schema.Spec{Exclude: []string{"(?:^x$)"}, Hash: []string{"(?:^h$)"}}
		if only {
			spec.Include = []string{"v.a,v.h,v.x"}
		}
		filter := filterOf(spec)
		got := apply(filter, props{"v": text}).GetProperties()["v"].GetBlobValue()
		o := oracle{}
		want, isJSON := o.tokensOf(text, place{partial: only}, 0)
		if !isJSON || o.undecided {
			return // not crashing is enough
		}
		if len(filter.Withheld) > 0 {
			t.Fatalf("%v was withheld", filter.Withheld)
		}
		if tokens, _ := (&oracle{plain: true}).tokensOf(got, place{}, 0); !slices.Equal(tokens, want) {
			t.Fatalf("got %s, which is\n%q, want\n%q", got, tokens, want)
		}
		if !o.changed && !bytes.Equal(got, text) {
			t.Fatalf("there was nothing to remove, and yet the text became %q", got)
		}
	})
}

type place struct{ partial, hashed bool }

// An oracle lists the tokens of JSON text, with those of the text inside its strings.
type oracle struct {
	plain     bool // it applies no rules
	changed   bool
	undecided bool // the text has something that only the table tests cover
}

func (o *oracle) tokensOf(text []byte, at place, depth int) (tokens []string, isJSON bool) {
	if content.Of(text) != content.JSON || !json.Valid(text) || !utf8.Valid(text) {
		return nil, false
	}
	decoder := json.NewDecoder(bytes.NewReader(text))
	decoder.UseNumber()
	return o.value(decoder, at, depth), true
}

// value returns nil for a value that is gone.
func (o *oracle) value(decoder *json.Decoder, at place, depth int) (tokens []string) {
	token, _ := decoder.Token()
	text, isString := token.(string)
	_, opens := token.(json.Delim)
	o.undecided = o.undecided || depth > 50
	switch {
	case opens:
		for tokens = []string{fmt.Sprint(token)}; decoder.More(); {
			tokens = append(tokens, o.item(decoder, token == json.Delim('{'), at, depth+1)...)
		}
		_, _ = decoder.Token()
		return append(tokens, "end")
	case token == nil:
		return []string{"null"}
	case at.hashed:
		o.changed = true
		return []string{"string " + hashOf(fmt.Sprint(token))}
	case isString && content.OfText([]byte(text)) != content.Other:
		inside, isJSON := o.tokensOf([]byte(text), at, depth+10)
		if o.undecided = o.undecided || !isJSON; inside == nil {
			return nil
		}
		return append([]string{"text"}, inside...)
	case at.partial:
		o.changed = true
		return nil
	}
	return []string{fmt.Sprintf("%T %[1]v", token)}
}

func (o *oracle) item(decoder *json.Decoder, isMember bool, at place, depth int) []string {
	if !isMember {
		if tokens := o.value(decoder, at, depth); tokens != nil {
			return tokens
		}
		return []string{"null"}
	}
	token, _ := decoder.Token()
	name := token.(string)
	o.undecided = o.undecided || strings.Contains(name, ".") || name == "" || len(name) > 70
	if !o.plain && (name == "x" || at.partial && name != "a" && name != "h") {
		o.changed = true
		_ = decoder.Decode(new(json.RawMessage))
		return nil
	}
	inside := place{hashed: !o.plain && (at.hashed || name == "h")}
	if at.hashed && content.IsData([]byte(name)) {
		name, o.changed = hashOf(name), true
	}
	return append([]string{"name " + name}, o.value(decoder, inside, depth)...)
}
