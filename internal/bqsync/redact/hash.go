package redact

import (
	"crypto/hmac"
	"crypto/sha256"
	"encoding/hex"

	"github.com/kindsync/kindsync/internal/bqsync/content"
	"github.com/kindsync/kindsync/internal/bqsync/keypath"
	"github.com/kindsync/kindsync/internal/bqsync/wire"
)

// HashPattern is a regular expression for a hashed value.
const HashPattern = `^[0-9a-f]{64}$`

// KeyID identifies a hash key without revealing it. It is "" for no key.
func KeyID(key []byte) string {
	if len(key) == 0 {
		return ""
	}
	mac := hmac.New(sha256.New, key)
	mac.Write([]byte("\x00Kindsync key ID"))
	return hex.EncodeToString(mac.Sum(nil)[:8])
}

// hash appends the hash of text.
func (f *Filter) hash(dst, text []byte, at *place) ([]byte, outcome) {
	switch {
	case at.Hashed && isHash(text):
		return append(dst, text...), same
	case f.mac == nil:
		return dst, f.withhold(at, NoKey)
	}
	f.changes++
	f.mac.Reset()
	f.mac.Write(text)
	return hex.AppendEncode(dst, f.mac.Sum(f.digest[:0])), changed
}

func isHash(text []byte) bool {
	for _, c := range text {
		if (c < '0' || c > '9') && (c < 'a' || c > 'f') {
			return false
		}
	}
	return len(text) == hex.EncodedLen(sha256.Size)
}

// name appends a member's name, with the parts that are data hashed. A map whose keys
// are email addresses would otherwise still show the addresses.
func (f *Filter) name(dst, name []byte, at *place) (_ []byte, result outcome) {
	if at.pieces == nil {
		return append(dst, name...), same
	}
	for i, p := range at.pieces {
		if i > 0 {
			dst = append(dst, '.')
		}
		if !p.isData {
			dst = append(dst, p.text...)
			continue
		}
		var one outcome
		dst, one = f.hash(dst, []byte(p.text), at)
		result = max(result, one)
	}
	return dst, result
}

// hashValue appends the content of a Value message that holds the hash of a scalar.
func (f *Filter) hashValue(dst []byte, v *wire.Value, at *place) ([]byte, outcome, error) {
	text := v.Bytes
	switch {
	case v.Kind == wire.KeyValue:
		if err := f.key.Read(v.Bytes); err != nil {
			return dst, gone, err
		}
		f.text = keypath.AppendText(f.text[:0], f.key.Path)
		text = f.text
	case v.IsZlib():
		inflated, err := f.inflate(v.Bytes, content.Zlib)
		defer f.give(inflated)
		if err == nil {
			text = inflated
		}
	case v.Bytes == nil:
		f.text = v.AppendText(f.text[:0])
		text = f.text
	}
	out, start := wire.Begin(dst, stringTag)
	out, result := f.hash(out, text, at)
	if result == gone {
		return dst, gone, nil
	}
	return wire.End(out, start), result, nil
}
