// Package content recognizes what old apps put inside strings and blobs, and in the names of properties.
package content

import (
	"bytes"
	"unicode/utf8"

	"google.golang.org/protobuf/encoding/protowire"

	"github.com/kindsync/kindsync/internal/bqsync/jsonscan"
	"github.com/kindsync/kindsync/internal/entityproto"
)

// A Format is what some bytes appear to be. Only reading them all can confirm it.
type Format uint8

// The formats.
const (
	Other    Format = iota
	JSON            // an object, an array or a string
	WideJSON        // in UTF-16 or UTF-32
	Zlib
	Gzip
	Entity       // a message of Datastore's v1 API
	LegacyEntity // App Engine's EntityProto
	Pickle
	Java
)

// IsCompressed reports whether an Inflater reads the format.
func (f Format) IsCompressed() bool { return f == Zlib || f == Gzip }

// TextPattern is a regular expression for finding, with SQL, the strings that may have a format.
const TextPattern = `^(?:[\s\x{FEFF}]*["{\[]|[(}\])\x00\x{80}]|c[\w.]+\n|S["\x27]|[UV].?[{\[])|\x1a|\x00|p[01]\n|q\x01|^[UV](?s:.*)\n\.\s*$`

// MayBegin is true for each byte that a value of some format other than Other can begin with.
var MayBegin = func() (table [256]bool) {
	const json, wide, compressed, entity, object = "{[\" \t\r\n\xef", "\x00\xfe\xff", "\x08\x18(8HXhx\x1f", "\x1ajrz\x82", "\x80\xc2\xac"
	for _, c := range []byte(json + wide + compressed + entity + object + firstOpcodes) {
		table[c] = true
	}
	return table
}()

// OfText returns the format of a string. It never reports a compressed format, because compressed bytes are not text.
func OfText(text []byte) Format {
	switch {
	case len(text) < 2 || !MayBegin[text[0]]:
		return Other
	case isEntity(text):
		return Entity
	case isWideJSON(text):
		return WideJSON
	case jsonscan.Opens(text, jsonscan.Start(text)):
		return JSON
	case isPickle(text):
		return Pickle
	case entityproto.MayBe(text) && bytes.IndexByte(text, legacyNameTag) >= 0:
		return LegacyEntity
	}
	return Other
}

// Of returns the format of a blob.
func Of(b []byte) Format {
	const deflate, presetDictionary = 8, 0x20
	switch {
	case len(b) < 2 || !MayBegin[b[0]]:
		return Other
	case b[0] < 0x80 && b[0]&0xf == deflate && b[1]&presetDictionary == 0 && (int(b[0])<<8|int(b[1]))%31 == 0 && !isPickle(b):
		return Zlib
	case bytes.HasPrefix(b, []byte("\x1f\x8b\x08")):
		return Gzip
	case bytes.HasPrefix(b, []byte("\xac\xed\x00\x05")):
		return Java
	}
	return OfText(b)
}

// The tags that tell serialized entities from other bytes.
const (
	keyTag        = 1<<3 | 2
	propertyTag   = 3<<3 | 2
	nameTag       = 1<<3 | 2
	valueTag      = 2<<3 | 2
	legacyNameTag = 3<<3 | 2
)

// isEntity looks for a first property with a name and a value, after the key if there is one.
func isEntity(b []byte) bool {
	if b[0] == keyTag {
		_, size := protowire.ConsumeBytes(b[1:])
		if size < 0 {
			return false
		}
		b = b[1+size:]
	}
	if len(b) == 0 || b[0] != propertyTag {
		return false
	}
	_, size := protowire.ConsumeVarint(b[1:])
	if size < 0 || len(b) <= 1+size || b[1+size] != nameTag {
		return false
	}
	property := b[2+size:]
	name, size := protowire.ConsumeBytes(property)
	return size > 0 && size < len(property) && property[size] == valueTag && utf8.Valid(name)
}

// isWideJSON looks for the start of an object or an array among the zero bytes and the byte-order mark of UTF-16 or UTF-32.
func isWideJSON(b []byte) bool {
	const examined = 16
	if len(b) < examined || bytes.Count(b[:examined], []byte{0}) < examined/4 {
		return false
	}
	var narrow []byte
	for _, c := range b[:examined] {
		if c != 0 && c < 0xfe {
			narrow = append(narrow, c)
		}
	}
	return len(narrow) > 1 && (narrow[0] == '{' || narrow[0] == '[') && (jsonscan.Opens(narrow, 1) || jsonscan.IsSpace(narrow[1]))
}
