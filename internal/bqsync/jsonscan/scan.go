// Package jsonscan finds its way through JSON text without building values, so
// that a caller can change one part and leave every other byte as it is.
//
// Its steps are lenient, because apps store text that strict parsers refuse,
// such as Python's NaN. Only Checker is strict.
package jsonscan

import (
	"bytes"
	"unicode/utf16"
	"unicode/utf8"

	"github.com/kindsync/kindsync/internal/bqsync/wordwise"
)

// MaxDepth bounds nested objects and arrays together.
const MaxDepth = 100

var byteOrderMark = []byte("\ufeff")

// Start returns where the first value begins, after a byte-order mark and white space.
func Start(text []byte) int {
	return SkipSpace(text, len(text)-len(bytes.TrimPrefix(text, byteOrderMark)))
}

// SkipSpace returns the first index from at on that is not white space.
func SkipSpace(text []byte, at int) int {
	for at < len(text) && IsSpace(text[at]) {
		at++
	}
	return at
}

// IsSpace reports whether JSON counts c as white space.
func IsSpace(c byte) bool { return c <= ' ' && (c == ' ' || c == '\n' || c == '\t' || c == '\r') }

// Opens reports whether an object, an array or a string begins at an index.
func Opens(text []byte, at int) bool {
	return at < len(text) && (text[at] == '{' || text[at] == '[' || text[at] == '"')
}

// StringEnd returns the index after the string whose quote is at an index, or -1 if it never ends.
func StringEnd(text []byte, at int) (end int, hasEscapes bool) {
	for at = wordwise.UnescapedEnd(text, at+1); at < len(text); at = wordwise.UnescapedEnd(text, at+1) {
		switch text[at] {
		case '"':
			return at + 1, hasEscapes
		case '\\':
			at, hasEscapes = at+1, true
		}
	}
	return -1, hasEscapes
}

var isWordByte = func() (table [256]bool) {
	for _, c := range "0123456789+-.abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ" {
		table[c] = true
	}
	return table
}()

// WordEnd returns the index after the number or the word, such as true, at an index. It returns that index if there is none.
func WordEnd(text []byte, at int) int {
	for at < len(text) && isWordByte[text[at]] {
		at++
	}
	return at
}

// ValueEnd returns the index after the value at an index, or -1 if there is none or it never ends. It allows any depth.
func ValueEnd(text []byte, at int) int {
	if !Opens(text, at) {
		if end := WordEnd(text, at); end > at {
			return end
		}
		return -1
	}
	for depth := 0; at < len(text); {
		switch text[at] {
		case '"':
			if at, _ = StringEnd(text, at); at < 0 {
				return -1
			}
		case '{', '[':
			at, depth = at+1, depth+1
		case '}', ']':
			at, depth = at+1, depth-1
		default:
			at++
		}
		if depth == 0 {
			return at
		}
	}
	return -1
}

var shortEscapes = [256]byte{'"': '"', '\\': '\\', '/': '/', 'b': '\b', 'f': '\f', 'n': '\n', 'r': '\r', 't': '\t'}

// Unescape appends the text that stands between a string's quotes. It reports
// false for an escape that JSON does not have, or half of a surrogate pair.
func Unescape(dst, content []byte) (_ []byte, exact bool) {
	exact = true
	for {
		plain, rest, found := bytes.Cut(content, []byte{'\\'})
		if dst = append(dst, plain...); !found {
			return dst, exact
		}
		switch r, isCode := codeUnit(rest); {
		case isCode && !utf16.IsSurrogate(r):
			dst, content = utf8.AppendRune(dst, r), rest[5:]
		case isCode:
			var low rune
			if content = rest[5:]; len(content) > 0 && content[0] == '\\' {
				low, _ = codeUnit(content[1:])
			}
			if r = utf16.DecodeRune(r, low); r == utf8.RuneError {
				exact = false
			} else {
				content = content[6:]
			}
			dst = utf8.AppendRune(dst, r)
		case len(rest) > 0 && shortEscapes[rest[0]] != 0:
			dst, content = append(dst, shortEscapes[rest[0]]), rest[1:]
		default:
			dst, content, exact = append(dst, '\\'), rest, false
		}
	}
}

// codeUnit reads the u and the four hex digits that follow a backslash.
func codeUnit(escape []byte) (r rune, ok bool) {
	if len(escape) < 5 || escape[0] != 'u' {
		return 0, false
	}
	for _, c := range escape[1:5] {
		switch lower := c | 0x20; {
		case '0' <= c && c <= '9':
			r = r<<4 | rune(c-'0')
		case 'a' <= lower && lower <= 'f':
			r = r<<4 | rune(lower-'a'+10)
		default:
			return 0, false
		}
	}
	return r, true
}
