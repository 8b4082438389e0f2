package itemjson

import (
	"bytes"
	"encoding/json"
	"fmt"

	"github.com/kindsync/kindsync/internal/bqsync/jsonscan"
)

// A scanner steps through JSON text. After a fault it is at the end of the text, so every loop over it stops.
type scanner struct {
	text      []byte
	at        int
	err       error // the first fault
	escape    int   // what nextEscape last found
	unescaped []byte
}

func (s *scanner) fail(err error) {
	if s.at = len(s.text); s.err == nil {
		s.err = err
	}
}

// malformed does not quote the text, which may be personal data.
func (s *scanner) malformed() {
	if s.err == nil {
		s.fail(fmt.Errorf("the reply is malformed or cut short at byte %d", s.at))
	}
}

// take moves past a byte, if that byte comes next.
func (s *scanner) take(c byte) bool {
	at := jsonscan.SkipSpace(s.text, s.at)
	if at == len(s.text) || s.text[at] != c {
		return false
	}
	s.at = at + 1
	return true
}

func (s *scanner) expect(c byte) {
	if !s.take(c) {
		s.malformed()
	}
}

// open enters an object or an array, and reports whether it has a first entry.
func (s *scanner) open(opener, closer byte) bool {
	s.expect(opener)
	return !s.take(closer) && s.err == nil
}

// next reports whether another entry follows. If none does, it leaves the object or the array.
func (s *scanner) next(closer byte) bool {
	if s.take(',') {
		return true
	}
	s.expect(closer)
	return false
}

// string returns the content of a string, which is valid until the next call. Half of a surrogate pair becomes U+FFFD, as in the SDK.
func (s *scanner) string() []byte {
	if !s.take('"') {
		s.malformed()
		return nil
	}
	start := s.at
	if size := bytes.IndexByte(s.text[start:], '"'); size >= 0 && start+size <= s.nextEscape() {
		s.at = start + size + 1
		return s.text[start : start+size]
	}
	end, _ := jsonscan.StringEnd(s.text, start-1)
	if end < 0 {
		s.malformed()
		return nil
	}
	s.at = end
	var exact bool
	if s.unescaped, exact = jsonscan.Unescape(s.unescaped[:0], s.text[start:end-1]); !exact && !json.Valid(s.text[start-1:end]) {
		s.malformed()
	}
	return s.unescaped
}

// nextEscape returns the index of the next backslash, or the length of the text. One search serves every string before it.
func (s *scanner) nextEscape() int {
	if s.escape < s.at {
		s.escape = s.findEscape()
	}
	return s.escape
}

func (s *scanner) findEscape() int {
	if i := bytes.IndexByte(s.text[s.at:], '\\'); i >= 0 {
		return s.at + i
	}
	return len(s.text)
}

// typeName enters an object such as {"S": "text"}, and returns the name of its member.
func (s *scanner) typeName() []byte {
	// Most types have one letter, and DynamoDB writes no spaces.
	if t := s.text[s.at:]; len(t) > 4 && t[0] == '{' && t[1] == '"' && t[2] >= 'A' && t[2] <= 'Z' && t[3] == '"' && t[4] == ':' {
		s.at += 5
		return t[2:3]
	}
	s.expect('{')
	return s.name()
}

// name is string for a member's name, and moves past the colon.
func (s *scanner) name() []byte {
	name := s.string()
	s.expect(':')
	return name
}

// skip returns the text of any value.
func (s *scanner) skip() []byte {
	start := jsonscan.SkipSpace(s.text, s.at)
	end := jsonscan.ValueEnd(s.text, start)
	if end < 0 {
		s.malformed()
		return nil
	}
	s.at = end
	return s.text[start:end]
}

func (s *scanner) boolean() bool {
	word := string(s.skip())
	if word != "true" && word != "false" {
		s.malformed()
	}
	return word == "true"
}

// ahead returns a scanner that reads on without moving this one.
func (s *scanner) ahead() scanner { return scanner{text: s.text, at: s.at, escape: s.nextEscape()} }

// finish checks that nothing follows, and lets go of the text.
func (s *scanner) finish() {
	if jsonscan.SkipSpace(s.text, s.at) < len(s.text) {
		s.malformed()
	}
	s.text = nil
}
