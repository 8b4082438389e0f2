package redact

import (
	"bytes"
	"slices"
	"unicode/utf8"

	"github.com/kindsync/kindsync/internal/bqsync/content"
	"github.com/kindsync/kindsync/internal/bqsync/jsonscan"
	"github.com/kindsync/kindsync/internal/bqsync/keypath"
)

// noFault is the zero Reason.
const noFault Reason = 0

// insideJSON filters one JSON value or several, as in JSON Lines. Text that starts like JSON but
// does not parse is left unchanged, unless it may hold something restricted.
func (f *Filter) insideJSON(dst, text []byte, at *place, in nesting) ([]byte, outcome) {
	e, before := jsonEditor{f: f, text: text, out: dst}, f.changes
	for next := jsonscan.Start(text); next < len(text) && e.fault == noFault; next = jsonscan.SkipSpace(text, next) {
		var result outcome
		if !jsonscan.Opens(text, next) {
			e.fail(Broken)
		} else if next, result = e.value(next, at, in); result == gone {
			return dst, gone
		}
	}
	switch {
	case e.fault == Broken && f.changes == before && !at.Partial && !f.mentionsRestricted(text, at):
		return dst, same
	case e.fault != noFault:
		return dst, f.withhold(at, e.fault)
	case f.changes == before:
		return dst, same
	}
	return append(e.out, text[e.copied:]...), changed
}

// mentionsRestricted reports whether broken JSON has a restricted name followed by a colon. The name must be in quotes,
// unless the text begins with a brace: a JavaScript object has bare names, but a log line should not match. The search goes
// backwards from each colon, because in broken text it is unknown which quotes open a string.
func (f *Filter) mentionsRestricted(text []byte, at *place) bool {
	// About one binary value in a hundred begins like JSON, and could contain any short name by chance.
	const examined = 64
	if slices.ContainsFunc(text[:min(len(text), examined)], func(c byte) bool { return c < ' ' && !jsonscan.IsSpace(c) }) {
		return false
	}
	needsQuotes := text[jsonscan.Start(text)] != '{'
	for piece := range bytes.SplitSeq(text[:max(0, bytes.LastIndexByte(text, ':'))], []byte(":")) {
		piece = bytes.TrimRight(piece, " \t\r\n")
		name := piece[bytes.LastIndexAny(piece, "{,\"' \t\r\n")+1:]
		if last := len(piece) - 1; last >= 0 && (piece[last] == '"' || piece[last] == '\'') {
			quoted := bytes.TrimRight(piece[:last], `\`)
			name = quoted[bytes.LastIndexByte(quoted, piece[last])+1:]
		} else if needsQuotes || !followsBraceOrComma(piece[:len(piece)-len(name)]) {
			continue
		}
		// Text inside text has had its escapes escaped.
		for range maxLayers {
			if bytes.IndexByte(name, '\\') >= 0 {
				name, _ = jsonscan.Unescape(nil, name)
			}
		}
		if p := f.places.insideValue(at, name); p == nil || p.Drop || p.Hash {
			return true
		}
	}
	return false
}

func followsBraceOrComma(before []byte) bool {
	before = bytes.TrimRight(before, " \t\r\n")
	return bytes.HasSuffix(before, []byte("{")) || bytes.HasSuffix(before, []byte(","))
}

// A jsonEditor copies JSON text, with some spans cut out or replaced.
type jsonEditor struct {
	f      *Filter
	text   []byte
	out    []byte
	copied int // out is the edited form of text[:copied]
	fault  Reason
}

// fail stops the editor, and returns an index that ends every loop.
func (e *jsonEditor) fail(why Reason) int {
	if e.fault == noFault {
		e.fault = why
	}
	return len(e.text)
}

func (e *jsonEditor) cut(from, to int) {
	e.out, e.copied = append(e.out, e.text[e.copied:from]...), to
}

// replace puts a string in the place of a span.
func (e *jsonEditor) replace(from, to int, text []byte) {
	e.cut(from, to)
	if e.out = keypath.AppendQuoted(e.out, text); len(e.out) > 2*content.MaxInflated {
		e.fail(TooManyHashes)
	}
}

func (e *jsonEditor) has(at int, c byte) bool { return at < len(e.text) && e.text[at] == c }

// value edits the value at an index, and returns the index after it. If the outcome is gone, the caller cuts the value out.
func (e *jsonEditor) value(start int, at *place, in nesting) (end int, result outcome) {
	switch {
	case at.Drop || at.Clear:
		if end = jsonscan.ValueEnd(e.text, start); at.Drop {
			result = e.f.drop()
		}
	case e.has(start, '"'):
		return e.string(start, at, in)
	case !jsonscan.Opens(e.text, start):
		return e.word(start, at)
	case in.depth >= jsonscan.MaxDepth:
		return e.fail(TooDeep), same
	case e.has(start, '{'):
		end = e.object(start, at, in.deeper())
	default:
		end = e.array(start, at, in.deeper())
	}
	if end < 0 {
		return e.fail(Broken), same
	}
	return end, result
}

func (e *jsonEditor) word(start int, at *place) (end int, _ outcome) {
	end = jsonscan.WordEnd(e.text, start)
	switch word := e.text[start:end]; {
	case end == start:
		return e.fail(Broken), same
	case at.keepsScalars() || string(word) == "null":
		return end, same
	case at.Partial:
		return end, e.f.drop()
	default:
		return end, e.hash(start, end, word, at)
	}
}

func (e *jsonEditor) hash(from, to int, text []byte, at *place) outcome {
	hashed, result := e.f.hash(e.f.take(), text, at)
	if result == changed {
		e.replace(from, to, hashed)
	}
	e.f.give(hashed)
	return result
}

func (e *jsonEditor) string(start int, at *place, in nesting) (end int, result outcome) {
	end, hasEscapes := jsonscan.StringEnd(e.text, start)
	if end < 0 {
		return e.fail(Broken), same
	}
	text := e.text[start+1 : end-1]
	if at.keepsScalars() && !e.f.inspecting && (len(text) == 0 || text[0] != '\\' && !content.MayBegin[text[0]]) {
		return end, same
	}
	if hasEscapes {
		text, _ = jsonscan.Unescape(e.f.take(), text)
		defer e.f.give(text)
	}
	if at.Hash && !at.Partial {
		return end, e.hash(start, end, text, at)
	}
	edited, result := e.f.insideText(e.f.take(), text, at, in)
	defer e.f.give(edited)
	if result == changed && !utf8.Valid(edited) {
		return end, e.f.withhold(at, Broken)
	}
	if result == changed {
		e.replace(start, end, edited)
	}
	return end, result
}

// array and object return the index after the closing bracket, or -1.
func (e *jsonEditor) array(next int, at *place, in nesting) int {
	if next = jsonscan.SkipSpace(e.text, next+1); e.has(next, ']') {
		return next + 1
	}
	for e.fault == noFault {
		end, result := e.value(next, at, in)
		if result == gone {
			e.cut(next, end)
			e.out = append(e.out, "null"...)
		}
		switch next = jsonscan.SkipSpace(e.text, end); {
		case e.has(next, ']'):
			return next + 1
		case !e.has(next, ','):
			return -1
		}
		next = jsonscan.SkipSpace(e.text, next+1)
	}
	return -1
}

func (e *jsonEditor) object(next int, at *place, in nesting) int {
	if next = jsonscan.SkipSpace(e.text, next+1); e.has(next, '}') {
		return next + 1
	}
	// A member that is removed takes the comma before it, or the comma after it if no earlier member has stayed.
	anyStayed, previousEnd := false, next
	for e.fault == noFault {
		start, outSize, copied := next, len(e.out), e.copied
		end, result := e.member(start, at, in)
		next = jsonscan.SkipSpace(e.text, end)
		isLast := e.has(next, '}')
		if !isLast && !e.has(next, ',') {
			break
		}
		if !isLast {
			next = jsonscan.SkipSpace(e.text, next+1)
		}
		if result == gone {
			e.out, e.copied = e.out[:outSize], copied // its name may have been hashed
			if anyStayed {
				e.cut(previousEnd, end)
			} else {
				e.cut(start, next)
			}
		}
		if anyStayed, previousEnd = anyStayed || result != gone, end; isLast {
			return next + 1
		}
	}
	return -1
}

func (e *jsonEditor) member(start int, parent *place, in nesting) (end int, _ outcome) {
	nameEnd, hasEscapes := jsonscan.StringEnd(e.text, start)
	if !e.has(start, '"') || nameEnd < 0 {
		return e.fail(Broken), same
	}
	name := e.text[start+1 : nameEnd-1]
	if hasEscapes {
		e.f.text, _ = jsonscan.Unescape(e.f.text[:0], name)
		name = e.f.text
	}
	colon, at := jsonscan.SkipSpace(e.text, nameEnd), e.f.places.insideValue(parent, name)
	switch {
	case !e.has(colon, ':'):
		return e.fail(Broken), same
	case at == nil:
		return e.fail(TooDeep), same
	case at.pieces != nil && !at.Drop:
		renamed, result := e.f.name(e.f.take(), name, at)
		if result == gone {
			return e.fail(NoKey), same
		}
		if result == changed {
			e.replace(start, nameEnd, renamed)
		}
		e.f.give(renamed)
	}
	return e.value(jsonscan.SkipSpace(e.text, colon+1), at, in)
}
