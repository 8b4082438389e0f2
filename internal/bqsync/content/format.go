// Package content recognizes what old apps put inside strings and blobs, and in the names of properties.
package content

import (
	"bytes"
	"slices"

	"google.golang.org/protobuf/encoding/protowire"

	"github.com/kindsync/kindsync/internal/bqsync/jsonscan"
	"github.com/kindsync/kindsync/internal/entityproto"
)

// A Format is what some bytes appear to be. Only reading them all can confirm it.
type Format uint8

// The formats.
const (
	Other Format = iota
	JSON         // an object, an array or a string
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
const TextPattern = `^[\s\x{FEFF}]*["{\[]|\x1a|^(\([dilSV]|c[\w.]+\n|[}\]]q)(?s:.*)\.$`

// MayBegin says which bytes a format can begin with.
var MayBegin = func() (table [256]bool) {
	for _, c := range []byte("{[\" \t\r\n\xef" + "\x08\x18(8HXhx\x1f" + "\x1ajrz\x82" + "\x80c}]\xac") {
		table[c] = true
	}
	return table
}()

// OfText returns the format of a string, which cannot be a compressed one.
func OfText(text []byte) Format {
	switch {
	case len(text) < 2 || !MayBegin[text[0]]:
		return Other
	case isEntity(text):
		return Entity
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
	legacyNameTag = 3<<3 | 2
)

// isEntity looks for a first property with a name, after the key if there is one.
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
	return size > 0 && len(b) > 1+size && b[1+size] == nameTag
}

// How a dict, a list, a tuple or an object begins in pickle's protocols 0 and 1, which have no header.
var oldPickles = []string{"(dp", "(lp", "(i", "(S'", "(V", "}q", "]q", "ccopy_reg\n", "ccopyreg\n", "ccollections\n", "c__main__\n"}

func isPickle(b []byte) bool {
	const protocol, stop = 0x80, '.'
	if b[len(b)-1] != stop {
		return false
	}
	if b[0] == protocol {
		return 2 <= b[1] && b[1] <= 5
	}
	// Unlike a sentence in brackets, a pickle numbers its first object on a line or in a byte of its own.
	return slices.ContainsFunc(oldPickles, func(start string) bool { return bytes.HasPrefix(b, []byte(start)) }) &&
		(bytes.Contains(b, []byte("p0\n")) || bytes.Contains(b, []byte("p1\n")) || bytes.Contains(b, []byte("q\x00")) || bytes.Contains(b, []byte("q\x01")))
}
