package itemjson

import (
	"fmt"

	"github.com/kindsync/kindsync/internal/bqsync/jsonscan"
)

// A scanner steps through JSON text. After a fault it is at the end of the text, so every loop over it stops.
type scanner struct {
	text      []byte
	at        int
	err       error // the first fault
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
		s.fail(fmt.Errorf("it is malformed or cut short at byte %d", s.at))
	}
}

// take moves past a byte, if that byte comes next.
func (s *scanner) take(c byte) bool {
	if s.at < len(s.text) && s.text[s.at] == c {
		s.at++
		return true
	}
	return s.takeAfterSpace(c)
}

func (s *scanner) takeAfterSpace(c byte) bool {
	if s.at = jsonscan.SkipSpace(s.text, s.at); s.at == len(s.text) || s.text[s.at] != c {
		return false
	}
	s.at++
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
	s.expect('"')
	start := s.at
	end, hasEscapes := jsonscan.StringEnd(s.text, start-1)
	if end < 0 {
		s.malformed()
		return nil
	}
	if s.at = end; !hasEscapes {
		return s.text[start : end-1]
	}
	s.unescaped, _ = jsonscan.Unescape(s.unescaped[:0], s.text[start:end-1])
	return s.unescaped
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

// finish checks that nothing follows, and lets go of the text.
func (s *scanner) finish() {
	if jsonscan.SkipSpace(s.text, s.at) < len(s.text) {
		s.malformed()
	}
	s.text = nil
}
