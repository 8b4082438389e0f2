package content_test

import (
	"bytes"
	"errors"
	"regexp"
	"testing"
	"unicode/utf8"

	"github.com/kindsync/kindsync/internal/bqsync/content"
)

func TestFormats(t *testing.T) {
	var z content.Deflater
	screen := regexp.MustCompile(content.TextPattern)
	for b, want := range map[string]content.Format{
		`{"a":1}`: content.JSON, "\ufeff\r\n [1]": content.JSON, `"quoted"`: content.JSON, "\n{\"a\": \"\x1a\"}": content.JSON,
		string(z.Deflate(nil, []byte("x"), content.Zlib)): content.Zlib, string(z.Deflate(nil, []byte("x"), content.Gzip)): content.Gzip,
		"\x1a\x07\x0a\x01n\x12\x02\x10\x01": content.Entity, "\x0a\x00\x1a\x07\x0a\x01n\x12\x02\x10\x01": content.Entity,
		"r\x09\x1a\x01n\x20\x00\x2a\x02\x08\x01": content.LegacyEntity,
		"\x80\x02}q\x00.":                        content.Pickle, "\x80\x05\x95.": content.Pickle, "(dp0\nS'a'\np1\nI1\ns.": content.Pickle, "}q\x01U\x01aK\x01s.": content.Pickle,
		"ccopy_reg\n_reconstructor\np0\n.": content.Pickle, "(i__main__\nC\np0\n.": content.Pickle,
		"\x80\x04\x95\x20\x00\x00\x00\x00\x00\x00\x00cut short": content.Pickle, "\x80\x02K\x01}q\x00": content.Pickle, "\u0080\x02}q\x00.": content.Pickle, "((dp0\nVssn": content.Pickle, "(U\x03ssnq\x00": content.Pickle,
		"V{\"ssn\": 1}\np0\n.": content.Pickle, "X\x01\x00\x00\x00aq\x00.": content.Pickle, "(dVssn\nI1\ns.\n": content.Pickle, "S'{}'\n.": content.Pickle,
		"c__builtin__\nset\np0\n": content.Pickle, "(question)": content.Other, "Very good\n.": content.Other, "So it goes.": content.Other, "cat\ndog\n": content.Other,
		"\xff\xfe{\x00\"\x00s\x00s\x00n\x00\"\x00:\x00": content.WideJSON, "\x00\x00\x00[\x00\x00\x00{\x00\x00\x00}\x00\x00\x00]": content.WideJSON,
		"\xac\xed\x00\x05sr": content.Java,
		"":                   content.Other, "{": content.Other, "  ": content.Other, "just text": content.Other, "(in short) it works.": content.Other,
		"x^2": content.Zlib, "\x89PNG": content.Other, "\x80\x02 is no opcode": content.Other, "\nnew line": content.Other,
	} {
		if got := content.Of([]byte(b)); got != want {
			t.Errorf("%q has format %d, want %d", b, got, want)
		}
		// A query that looks for such values must not pass one over.
		if utf8.ValidString(b) && content.OfText([]byte(b)) != content.Other && !screen.MatchString(b) {
			t.Errorf("TextPattern misses %q", b)
		}
	}
}

func TestInflateUndoesDeflate(t *testing.T) {
	var in content.Inflater
	var de content.Deflater
	for _, format := range []content.Format{content.Zlib, content.Gzip} {
		stored := de.Deflate(nil, []byte("text"), format)
		for name, tc := range map[string]struct {
			stored []byte
			want   error
		}{
			"sound": {stored, nil}, "cut": {stored[:len(stored)-1], content.ErrBroken},
			"followed": {append(bytes.Clone(stored), 1), map[content.Format]error{content.Zlib: content.ErrFollowed, content.Gzip: content.ErrBroken}[format]},
			"huge":     {de.Deflate(nil, append([]byte("text"), make([]byte, content.MaxInflated)...), format), content.ErrTooLarge},
		} {
			if got, err := in.Inflate([]byte("old "), tc.stored, format); !errors.Is(err, tc.want) || !bytes.HasPrefix(got, []byte("old text")) {
				t.Errorf("format %d, %s: %.20q, %v", format, name, got, err)
			}
		}
	}
}

func TestNamesThatAreData(t *testing.T) {
	for name, want := range map[string]bool{
		"a@b.example": true, "123e4567-E89B-12d3-a456-426614174000": true, "5629499534213120": true, "+15550100": true, "507f1f77bcf86cd799439011": true,
		"@type": false, "2024": false, "address_line_1": false, "deadbeef": false, "sent @ home": false,
	} {
		if got := content.IsData([]byte(name)); got != want {
			t.Errorf("%q is data: %v", name, got)
		}
	}
}

// FuzzTextPattern checks that a query for strings with a format cannot pass one over.
func FuzzTextPattern(f *testing.F) {
	for _, text := range []string{"(dVssn\nI1\ns.\n", "V{}\n.", "U\x02{}.", "S'a'\np0\n", "T\x01\x00\x00\x00aq\x01", "ca\nb\np1\n", " [1]"} {
		f.Add(text)
	}
	screen := regexp.MustCompile(content.TextPattern)
	f.Fuzz(func(t *testing.T, text string) {
		if utf8.ValidString(text) && content.OfText([]byte(text)) != content.Other && !screen.MatchString(text) {
			t.Errorf("TextPattern misses %q", text)
		}
	})
}
