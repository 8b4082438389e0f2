// Package keypath converts Datastore keys to and from the forms that tables
// and users hold them in.
package keypath

import (
	"bytes"
	"encoding/base64"
	"encoding/binary"
	"strconv"
	"strings"

	"cloud.google.com/go/datastore/apiv1/datastorepb"

	"github.com/kindsync/kindsync/internal/bqsync/wire"
	"github.com/kindsync/kindsync/internal/bqsync/wordwise"
)

// Datastore's API shows a legacy kind or name that is not UTF-8 as base64 between this prefix and suffix.
const rawPrefix, rawSuffix = "__bytes", "__"

// Kind returns the kind of the entity that k names, or "" if k has no path.
func Kind(k *datastorepb.Key) string {
	path := k.GetPath()
	if len(path) == 0 {
		return ""
	}
	return path[len(path)-1].GetKind()
}

// IsSystemKind reports whether Datastore itself keeps the kind.
func IsSystemKind(kind string) bool {
	return len(kind) >= 4 && strings.HasPrefix(kind, "__") && strings.HasSuffix(kind, "__") && !strings.HasPrefix(kind, rawPrefix)
}

// Text returns k's path as compact JSON, such as ["Customer",42,"Order","a-1"].
func Text(k *datastorepb.Key) string { return string(AppendText(nil, Elements(k))) }

// Order returns k's path as bytes that sort as Datastore sorts keys.
func Order(k *datastorepb.Key) []byte { return AppendOrder(nil, Elements(k)) }

// Compare orders two keys of one namespace as Datastore does.
func Compare(a, b *datastorepb.Key) int { return bytes.Compare(Order(a), Order(b)) }

// Elements returns k's path in the form that the Append functions take.
func Elements(k *datastorepb.Key) []wire.Element {
	path := make([]wire.Element, len(k.GetPath()))
	for i, e := range k.GetPath() {
		path[i] = wire.Element{Kind: []byte(e.GetKind()), Name: []byte(e.GetName()), ID: e.GetId()}
	}
	return path
}

// AppendText appends the Text form of path. An incomplete element's ID is null.
func AppendText(dst []byte, path []wire.Element) []byte {
	dst = append(dst, '[')
	for i := range path {
		e := &path[i]
		if i > 0 {
			dst = append(dst, ',')
		}
		dst = append(AppendQuoted(dst, e.Kind), ',')
		switch {
		case len(e.Name) > 0:
			dst = AppendQuoted(dst, e.Name)
		case e.ID != 0:
			dst = strconv.AppendInt(dst, e.ID, 10)
		default:
			dst = append(dst, "null"...)
		}
	}
	return append(dst, ']')
}

// AppendQuoted appends UTF-8 text as a JSON string. Unlike encoding/json, it
// escapes only what JSON requires, which makes Text easy to write by hand.
func AppendQuoted(dst, text []byte) []byte {
	dst = append(dst, '"')
	for {
		end := wordwise.UnescapedEnd(text, 0)
		if dst = append(dst, text[:end]...); end == len(text) {
			return append(dst, '"')
		}
		dst, text = append(dst, escapes[text[end]]...), text[end+1:]
	}
}

var escapes = func() (escapes [256]string) {
	const hex = "0123456789abcdef"
	for c := range 0x20 {
		escapes[c] = `\u00` + string([]byte{hex[c>>4], hex[c&15]})
	}
	escapes['"'], escapes['\\'] = `\"`, `\\`
	escapes['\b'], escapes['\f'], escapes['\n'], escapes['\r'], escapes['\t'] = `\b`, `\f`, `\n`, `\r`, `\t`
	return escapes
}()

// AppendOrder appends the Order form of path. A parent's form is a prefix of
// its children's.
func AppendOrder(dst []byte, path []wire.Element) []byte {
	const byID, byName = 1, 2
	for i := range path {
		e := &path[i]
		dst = appendOrdered(dst, e.Kind)
		if len(e.Name) > 0 {
			dst = appendOrdered(append(dst, byName), e.Name)
		} else {
			dst = binary.BigEndian.AppendUint64(append(dst, byID), uint64(e.ID)^1<<63)
		}
	}
	return dst
}

// appendOrdered ends text with 00 01 and writes a zero inside it as 00 FF, so
// that text sorts before everything that it is a prefix of.
func appendOrdered(dst, text []byte) []byte {
	text = storedBytes(text)
	for {
		zero := bytes.IndexByte(text, 0)
		if zero < 0 {
			return append(append(dst, text...), 0, 1)
		}
		dst = append(append(dst, text[:zero]...), 0, 0xff)
		text = text[zero+1:]
	}
}

// storedBytes returns the bytes by which Datastore sorts a kind or name.
func storedBytes(text []byte) []byte {
	encoded, prefixed := bytes.CutPrefix(text, []byte(rawPrefix))
	encoded, suffixed := bytes.CutSuffix(encoded, []byte(rawSuffix))
	if !prefixed || !suffixed {
		return text
	}
	raw, err := base64.RawStdEncoding.AppendDecode(nil, bytes.TrimRight(encoded, "="))
	if err != nil {
		return text
	}
	return raw
}
