package redact

import (
	"strings"

	"github.com/kindsync/kindsync/internal/bqsync/content"
)

// This file finds the parts of a name that are themselves data, such as the address in contacts.ann@example.com.

// A piece is one segment of a name, or an email address with its dots.
type piece struct {
	text   string
	isData bool
}

// piecesOf splits a name into pieces. It returns nil unless some piece is data, counting from the segment with the index from. An
// email address runs to the end of the name. It starts at the segment addressFrom, or at the segment with its @ if that is earlier.
func piecesOf(name string, from, addressFrom int) (pieces []piece) {
	if !strings.ContainsAny(name, "@0123456789") {
		return nil
	}
	segments, hasData := strings.Split(name, "."), false
	if at := strings.IndexByte(name, '@'); at > 0 {
		start := min(addressFrom, strings.Count(name[:at], "."))
		if address := strings.Join(segments[start:], "."); content.IsData([]byte(address)) {
			segments = append(segments[:start], address)
			from = min(from, start)
		}
	}
	for i, segment := range segments {
		isData := i >= from && content.IsData([]byte(segment))
		pieces, hasData = append(pieces, piece{segment, isData}), hasData || isData
	}
	if !hasData {
		return nil
	}
	return pieces
}

// Label returns a top-level name or a dotted path as reports show it, with * for each part that is data.
func Label(path string) string {
	if pieces := piecesOf(path, 0, 1); pieces != nil {
		return labelOf(pieces)
	}
	return path
}

func labelOf(pieces []piece) string {
	texts := make([]string, len(pieces))
	for i, p := range pieces {
		if texts[i] = p.text; p.isData {
			texts[i] = "*"
		}
	}
	return strings.Join(texts, ".")
}

// hashedPieces returns the pieces of a name that the hash setting matches. Pieces
// before the first matching segment are not marked as data.
func (ps *places) hashedPieces(parent *place, name string, addressFrom int) []piece {
	if parent.Hash {
		return piecesOf(name, 0, 0)
	}
	segments := strings.Split(name, ".")
	first := 0
	for first < len(segments)-1 && !ps.judge(parent.path, strings.Join(segments[:first+1], ".")).Hash {
		first++
	}
	if !strings.Contains(strings.Join(segments[:first+1], "."), "@") {
		addressFrom = first + 1
	}
	return piecesOf(name, first, addressFrom)
}
