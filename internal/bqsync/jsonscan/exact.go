package jsonscan

import (
	"slices"
	"unicode/utf8"

	"github.com/kindsync/kindsync/internal/bqsync/wordwise"
)

// A Checker tells whether BigQuery would hold JSON text exactly. The zero Checker is ready for use, by one goroutine.
type Checker struct {
	text      []byte
	names     []uint64 // hashes of the names in the objects that are open
	unescaped []byte
}

// Exact returns the one value that text holds, without the space around it. It returns nil if
// text is not strict JSON, is too deep, repeats a name in an object, or has a number that would be rounded.
func (c *Checker) Exact(text []byte) []byte {
	c.text, c.names = text, c.names[:0]
	start := Start(text)
	end := c.value(start, 0)
	if c.text = nil; end < 0 || SkipSpace(text, end) < len(text) || !utf8.Valid(text) {
		return nil
	}
	return text[start:end]
}

// value, like the methods below it, returns the index after what it has read, or -1.
func (c *Checker) value(at, depth int) int {
	if at >= len(c.text) {
		return -1
	}
	switch c.text[at] {
	case '"':
		end := wordwise.UnescapedEnd(c.text, at+1)
		if end < len(c.text) && c.text[end] == '"' {
			return end + 1
		}
		return c.escapedString(at, end)
	case '{':
		return c.container(at, depth, '}')
	case '[':
		return c.container(at, depth, ']')
	case 't':
		return c.literal(at, "true")
	case 'f':
		return c.literal(at, "false")
	case 'n':
		return c.literal(at, "null")
	}
	return numberEnd(c.text, at)
}

func (c *Checker) literal(at int, word string) int {
	if end := at + len(word); end <= len(c.text) && string(c.text[at:end]) == word {
		return end
	}
	return -1
}

func (c *Checker) container(at, depth int, closer byte) int {
	if depth >= MaxDepth {
		return -1
	}
	text, outer := c.text, len(c.names)
	if at = SkipSpace(text, at+1); at < len(text) && text[at] == closer {
		return at + 1
	}
	for {
		if closer == '}' {
			if at = c.name(at); at < 0 {
				return -1
			}
		}
		if at = c.value(at, depth+1); at < 0 {
			return -1
		}
		if at = SkipSpace(text, at); at >= len(text) || text[at] != ',' {
			break
		}
		at = SkipSpace(text, at+1)
	}
	names := c.names[outer:]
	c.names = c.names[:outer]
	if at >= len(text) || text[at] != closer || hasRepeats(names) {
		return -1
	}
	return at + 1
}

// hasRepeats reports whether two hashes are equal. It sorts them only if two
// have the same low byte, which is rare in a small object.
func hasRepeats(hashes []uint64) bool {
	var seen [4]uint64
	var shared uint64
	for _, h := range hashes {
		word, bit := &seen[h>>6%4], uint64(1)<<(h%64)
		shared |= *word & bit
		*word |= bit
	}
	if shared == 0 {
		return false
	}
	slices.Sort(hashes)
	return len(slices.Compact(hashes)) < len(hashes)
}

// name reads a member's name and its colon. Two names that share a hash by chance only send a value to overflow.
func (c *Checker) name(at int) int {
	text := c.text
	if at >= len(text) || text[at] != '"' {
		return -1
	}
	var name []byte
	if end := wordwise.UnescapedEnd(text, at+1); end < len(text) && text[end] == '"' {
		name, at = text[at+1:end], end+1
	} else if at = c.escapedString(at, end); at >= 0 {
		name = c.unescaped
	} else {
		return -1
	}
	c.names = append(c.names, wordwise.PrefixOf(name).Hash(name))
	if at = SkipSpace(text, at); at >= len(text) || text[at] != ':' {
		return -1
	}
	return SkipSpace(text, at+1)
}

// escapedString reads the string at an index, whose first escape or fault is at the
// index plain. It leaves the unescaped content in c.unescaped.
func (c *Checker) escapedString(at, plain int) int {
	text := c.text
	for plain < len(text) && text[plain] == '\\' {
		plain = wordwise.UnescapedEnd(text, plain+2)
	}
	if plain >= len(text) || text[plain] != '"' {
		return -1
	}
	var exact bool
	if c.unescaped, exact = Unescape(c.unescaped[:0], text[at+1:plain]); !exact {
		return -1
	}
	return plain + 1
}
