package entityproto_test

import (
	"bytes"
	"errors"
	"maps"
	"testing"

	"cloud.google.com/go/datastore/apiv1/datastorepb"

	"github.com/kindsync/kindsync/internal/entityproto"
)

func withoutLastByte(b []byte) []byte { return b[:len(b)-1] }

// faultCases are tried alone, and then before a sound property unless they must be last.
var faultCases = map[string]struct {
	given   []byte
	last    bool
	want    members
	wantErr string
}{
	"unknown field":       {given: varintField(99, 1), wantErr: "unknown field"},
	"unknown group":       {given: groupField(30, propertyA), wantErr: "unknown field"},
	"unknown fixed32":     {given: []byte("\x0d1234"), wantErr: "unknown field"},
	"wrong wire type":     {given: varintField(14, 1), wantErr: "unknown field"},
	"unknown in key":      {given: messageField(13, varintField(1, 1)), wantErr: "unknown field"},
	"unknown in group":    {given: messageField(16, groupField(1, varintField(9, 1))), wantErr: "unknown field"},
	"unknown in owner":    {given: messageField(17, propertyA), wantErr: "unknown field"},
	"broken key":          {given: textField(13, "\xff"), wantErr: "malformed"},
	"broken entity group": {given: textField(16, "\x0b"), wantErr: "malformed"},
	"two keys":            {given: join(messageField(13), messageField(13)), wantErr: "two values"},
	"namespace not UTF-8": {given: messageField(13, textField(20, "\xff")), wantErr: "not UTF-8"},
	"no name":             {given: messageField(14, integerField(1)), wantErr: "missing"},
	"name cut short":      {given: messageField(14, withoutLastByte(textField(3, "ab"))), wantErr: "malformed"},

	"unknown in property": {given: indexedProperty("a", varintField(10, 1), integerField(1)), want: members{"a": integer(1)}, wantErr: "unknown field"},
	"unknown in value":    {given: indexedProperty("a", valueField(varintField(30, 1), varintField(1, 1))), want: members{"a": integer(1)}, wantErr: "unknown field"},
	"unknown type":        {given: indexedProperty("a", valueField(varintField(30, 1))), want: members{"a": null()}, wantErr: "unknown field"},
	"value cut short":     {given: indexedProperty("a", withoutLastByte(stringField("xy"))), want: members{"a": null()}, wantErr: "malformed"},
	"string cut short":    {given: rawProperty("a", multipleField, valueField(withoutLastByte(textField(3, "xy")))), want: members{"a": null()}, wantErr: "malformed"},
	"group left open":     {given: indexedProperty("a", valueField(withoutLastByte(groupField(5)))), want: members{"a": null()}, wantErr: "malformed"},
	"two types":           {given: indexedProperty("a", valueField(varintField(1, 1), textField(3, "x"))), want: members{"a": null()}, wantErr: "two values"},
	"two strings":         {given: indexedProperty("a", valueField(textField(3, "x"), textField(3, "y"))), want: members{"a": null()}, wantErr: "two values"},
	"two values":          {given: indexedProperty("a", integerField(1), integerField(2)), want: members{"a": null()}, wantErr: "two values"},
	"two names":           {given: indexedProperty("a", textField(3, "c"), integerField(1)), want: members{"a": null(), "c": null()}, wantErr: "two values"},
	"ID and name": {
		given: indexedProperty("a", valueField(groupField(12, groupField(14, varintField(16, 1), textField(17, "x"))))),
		want:  members{"a": null()}, wantErr: "two values",
	},
	"broken element": {
		given: join(indexedProperty("a", multipleField, integerField(1)), indexedProperty("a", multipleField, valueField([]byte("\x08")))),
		want:  members{"a": array(integer(1), null())}, wantErr: "malformed",
	},
	"names not UTF-8": {
		given: join(indexedProperty("a\xff", integerField(1)), indexedProperty("a\xfe", integerField(2))),
		want:  members{"a\uFFFD": array(integer(1), integer(2))}, wantErr: "not UTF-8",
	},

	"property cut short": {given: withoutLastByte(propertyA), last: true, want: members{"a": null()}, wantErr: "malformed"},
	"trailing zero":      {given: join(propertyA, []byte{0}), last: true, want: members{"a": integer(1)}, wantErr: "malformed"},
	"stray end of group": {given: join(propertyA, []byte{0x0c}), last: true, want: members{"a": integer(1)}, wantErr: "malformed"},
	"reserved wire type": {given: join(propertyA, []byte{0x0f}), last: true, want: members{"a": integer(1)}, wantErr: "malformed"},
	"largest length": {
		given: join([]byte("z\xff\xff\xff\xff\xff\xff\xff\xff\xff\x01"), textField(3, "a")), last: true,
		want: members{"a": null()}, wantErr: "malformed",
	},
}

func TestFaults(t *testing.T) {
	for name, c := range faultCases {
		t.Run(name, func(t *testing.T) {
			wantDecoded(t, c.given, &datastorepb.Entity{Properties: c.want}, c.wantErr)
			if c.last {
				return
			}
			want := members{"b": integer(2)}
			maps.Copy(want, c.want)
			wantDecoded(t, join(c.given, propertyB), &datastorepb.Entity{Properties: want}, c.wantErr)
		})
	}
}

func TestEveryCutKeepsTheNamesBeforeIt(t *testing.T) {
	var whole []byte
	ends := map[int]bool{0: true}
	for name, c := range valueCases {
		whole = append(whole, rawProperty(name, c.fields)...)
		ends[len(whole)] = true
	}
	for size := range whole {
		got, err := entityproto.Decode(whole[:size])
		if (err == nil) != ends[size] {
			t.Fatalf("the first %d bytes of %q gave the error %v", size, whole, err)
		}
		for name := range valueCases {
			if _, has := got.Properties[name]; has != bytes.Contains(whole[:size], textField(3, name)) {
				t.Fatalf("the first %d bytes of %q gave %v, which is wrong about %q", size, whole, got, name)
			}
		}
	}
}

// nest embeds an entity so many levels deep, with the same fields after it at each level.
func nest(innermost []byte, levels int, after []byte) []byte {
	for range levels {
		innermost = join(indexedProperty("in", entityField(innermost)), after)
	}
	return innermost
}

func TestDepth(t *testing.T) {
	within := func(innermost members) *datastorepb.Entity {
		for range 50 {
			innermost = members{"in": embedded(innermost), "b": integer(2)}
		}
		return &datastorepb.Entity{Properties: innermost}
	}
	wantDecoded(t, nest(propertyA, 50, propertyB), within(members{"a": integer(1)}), "")
	wantDecoded(t, nest(propertyA, 51, propertyB), within(members{"in": meaning(19, blob(string(propertyA))), "b": integer(2)}), "50 levels")

	for name, after := range map[string][]byte{"sound": nil, "unknown field": varintField(99, 1), "malformed": {0}} {
		if _, err := entityproto.Decode(nest(nil, 1000, after)); !errors.Is(err, entityproto.ErrTooDeep) {
			t.Errorf("%s: the error is %v, want ErrTooDeep", name, err)
		}
	}
}
