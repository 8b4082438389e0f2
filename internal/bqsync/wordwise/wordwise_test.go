package wordwise_test

import (
	"bytes"
	"slices"
	"testing"
	"unicode/utf8"

	"github.com/kindsync/kindsync/internal/bqsync/wordwise"
)

// eachText puts every byte at every place in texts of digits, of every length up to a few words.
// Each text has spare capacity of several sizes, filled with bytes that must not count.
func eachText(visit func(text []byte)) {
	for size := range 36 {
		for _, spare := range []int{0, 3, 16} {
			text := slices.Concat(bytes.Repeat([]byte{'7'}, size), bytes.Repeat([]byte{0xff}, spare))[: size : size+spare]
			visit(text)
			for at := range text {
				for c := range 256 {
					text[at] = byte(c)
					visit(text)
				}
				text[at] = '7'
			}
		}
	}
}

func TestScansAgreeWithLoopsOverBytes(t *testing.T) {
	end := func(text []byte, stops func(byte) bool) int {
		if at := slices.IndexFunc(text, stops); at >= 0 {
			return at
		}
		return len(text)
	}
	eachText(func(text []byte) {
		if got, want := wordwise.UnescapedEnd(text, 0), end(text, func(c byte) bool { return c < ' ' || c == '"' || c == '\\' }); got != want {
			t.Fatalf("UnescapedEnd(%q) = %d, want %d", text, got, want)
		}
		if got, want := wordwise.DigitsEnd(text, 0), end(text, func(c byte) bool { return c < '0' || c > '9' }); got != want {
			t.Fatalf("DigitsEnd(%q) = %d, want %d", text, got, want)
		}
		if got := wordwise.ValidUTF8(text); got != utf8.Valid(text) {
			t.Fatalf("ValidUTF8(%q) = %v", text, got)
		}
	})
}

func TestValidUTF8TakesCharactersThatCrossWords(t *testing.T) {
	for before := range 36 {
		text := append(bytes.Repeat([]byte{'a'}, before), "🙂"...)
		if !wordwise.ValidUTF8(text) || wordwise.ValidUTF8(text[:len(text)-1]) {
			t.Errorf("%q is misjudged, whole or without its last byte", text)
		}
	}
}

func TestOnlyEqualTextsShareAHash(t *testing.T) {
	texts, hashes := map[uint64]string{}, map[string]uint64{}
	eachText(func(text []byte) {
		hash := wordwise.PrefixOf(text).Hash(text)
		if other, ok := texts[hash]; ok && other != string(text) {
			t.Fatalf("%q and %q share a hash", text, other)
		}
		if other, ok := hashes[string(text)]; ok && other != hash {
			t.Fatalf("%q has two hashes", text)
		}
		texts[hash], hashes[string(text)] = string(text), hash
	})
}
