package e2e

import (
	"bytes"
	"compress/flate"
	"compress/gzip"
	"encoding/base64"
	"encoding/hex"
	"encoding/json"
	"fmt"
	"html"
	"io"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/kindsync/kindsync/internal/rowcheck"
)

// This file searches bytes for a value however it is encoded. It shares no code
// with the service, and tries each decoding wherever that could begin.

// shortestRun is the least base64 or hex that can hold a value worth finding.
const shortestRun = 10

// uncover returns the pieces followed by all that they decode to, recursively.
func uncover(pieces ...[]byte) []byte {
	var all []byte
	seen := map[string]bool{}
	var visit func([]byte)
	visit = func(b []byte) {
		if seen[string(b)] {
			return
		}
		seen[string(b)] = true
		all = append(append(all, b...), 0)
		visit(unescaped(b))
		visit([]byte(html.UnescapeString(string(b))))
		eachBase64(b, visit)
		eachHex(b, visit)
		eachInflated(b, visit)
	}
	for _, piece := range pieces {
		visit(piece)
	}
	return all
}

// unescaped undoes one level of the escapes of JSON and of Go's %q.
func unescaped(b []byte) (plain []byte) {
	for rest := string(b); ; {
		before, after, found := strings.Cut(rest, `\`)
		if plain = append(plain, before...); !found {
			return plain
		}
		c, isRune, tail, err := strconv.UnquoteChar(rest[len(before):], '"')
		switch {
		case err != nil:
			rest = after
		case isRune:
			plain, rest = append(plain, string(c)...), tail
		default:
			plain, rest = append(plain, byte(c)), tail
		}
	}
}

func eachRun(b []byte, belongs func(c byte) bool, visit func([]byte)) {
	for start, end := 0, 0; end <= len(b); end++ {
		if end < len(b) && belongs(b[end]) {
			continue
		}
		if end-start >= shortestRun {
			visit(b[start:end])
		}
		start = end + 1
	}
}

var fromURLAlphabet = strings.NewReplacer("-", "+", "_", "/")

func eachBase64(b []byte, visit func([]byte)) {
	belongs := func(c byte) bool {
		return 'a' <= c && c <= 'z' || 'A' <= c && c <= 'Z' || '0' <= c && c <= '9' || c == '+' || c == '/' || c == '-' || c == '_'
	}
	eachRun(b, belongs, func(run []byte) {
		text := fromURLAlphabet.Replace(string(run))
		for skipped := range 4 {
			decoded, _ := base64.RawStdEncoding.DecodeString(text[skipped:]) // what precedes an error still counts
			visit(decoded)
		}
	})
}

func eachHex(b []byte, visit func([]byte)) {
	belongs := func(c byte) bool { return 'a' <= c && c <= 'f' || 'A' <= c && c <= 'F' || '0' <= c && c <= '9' }
	eachRun(b, belongs, func(run []byte) {
		for skipped := range 2 {
			decoded, _ := hex.AppendDecode(nil, run[skipped:])
			visit(decoded)
		}
	})
}

// eachInflated also gives the beginning of a stream that is cut short.
func eachInflated(b []byte, visit func([]byte)) {
	for i := range len(b) - 2 {
		var stream io.Reader
		if b[i] == 0x78 && (0x7800+int(b[i+1]))%31 == 0 {
			stream = flate.NewReader(bytes.NewReader(b[i+2:]))
		} else if b[i] == 0x1f && b[i+1] == 0x8b {
			if r, err := gzip.NewReader(bytes.NewReader(b[i:])); err == nil {
				stream = r
			}
		}
		if stream != nil {
			inflated, _ := io.ReadAll(stream)
			visit(inflated)
		}
	}
}

func gzipOf(b []byte) []byte {
	var stream bytes.Buffer
	w, _ := gzip.NewWriterLevel(&stream, gzip.BestSpeed) // the level is valid, and a Buffer cannot fail
	_, _ = w.Write(b)
	_ = w.Close()
	return stream.Bytes()
}

// allEscaped writes each character of ASCII text as a JSON escape.
func allEscaped(text string) string {
	var escaped strings.Builder
	for _, c := range text {
		fmt.Fprintf(&escaped, `\u%04x`, c)
	}
	return escaped.String()
}

func TestTheSearchForSecretsSeesThroughEncodings(t *testing.T) {
	// The padding makes the compressors use codes, where they would store short input as it is.
	const secret = "Secret000001"
	padding := bytes.Repeat([]byte("ab "), 50)
	inBase64 := func(encoding *base64.Encoding, before string) func([]byte) []byte {
		return func(b []byte) []byte { return encoding.AppendEncode([]byte(before), b) }
	}
	encodings := map[string]func([]byte) []byte{
		"base64":         inBase64(base64.StdEncoding, ""),
		"base64 after 1": inBase64(base64.StdEncoding, "x"),
		"base64 after 2": inBase64(base64.URLEncoding, "xx"),
		"base64 after 3": inBase64(base64.RawURLEncoding, "xxx"),
		"hex":            func(b []byte) []byte { return hex.AppendEncode([]byte("a"), b) },
		"zlib": func(b []byte) []byte {
			return append([]byte("x"), rowcheck.Deflate(slices.Concat(padding, b, padding))...)
		},
		"gzip": func(b []byte) []byte { return append(gzipOf(slices.Concat(padding, b, padding)), "more"...) },
		"%q":   func(b []byte) []byte { return fmt.Appendf(nil, "%q", b) },
		"JSON in JSON": func(b []byte) []byte {
			text, _ := json.Marshal(`"` + allEscaped(base64.StdEncoding.EncodeToString(b)) + `"`)
			return text
		},
	}
	for inner, first := range encodings {
		for outer, second := range encodings {
			for value, isFound := range map[string]bool{secret: true, "Secret000002": false} {
				want(t, value+" found in "+inner+" in "+outer, bytes.Contains(uncover(second(first([]byte(value)))), []byte(secret)), isFound)
			}
		}
	}
}
