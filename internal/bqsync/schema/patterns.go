package schema

import (
	"fmt"
	"regexp"
	"strings"

	"github.com/kindsync/kindsync/internal/bqsync/pattern"
	"github.com/kindsync/kindsync/internal/bqsync/wire"
	"github.com/kindsync/kindsync/internal/problem"
)

type patterns struct {
	words, expressions []pattern.Alternative
	namesSuffix        bool // some word ends in the suffix that withSuffix gives a column whose name was taken
}

var twinSuffix = regexp.MustCompile(`(?i)_[0-9a-f]{6}\$?$`)

// CheckPatterns returns a problem unless a user may give the patterns as exclude, hash or json.
func CheckPatterns(parameter string, given []string) error {
	if err := pattern.Check(parameter, given); err != nil {
		return err
	}
	for _, alternative := range pattern.Split(given...) {
		if word, plain := pattern.Word(alternative); plain && reserved(word) {
			return problem.BadParameter(parameter, fmt.Sprintf("%s is a system column, which this parameter cannot apply to", word),
				`Name a property. To match the keys of embedded entities, write \.__key__$.`)
		}
	}
	return nil
}

func (ps *patterns) count() int { return len(ps.words) + len(ps.expressions) }

func (ps *patterns) isEmpty() bool { return ps.count() == 0 }

func compile(sources []string) (ps patterns, err error) {
	all, err := pattern.Compile(sources)
	for _, a := range all {
		if a.IsWord() {
			ps.words, ps.namesSuffix = append(ps.words, a), ps.namesSuffix || twinSuffix.MatchString(a.Text)
		} else {
			ps.expressions = append(ps.expressions, a)
		}
	}
	return ps, err
}

// A visitor is given each pattern that matches, and returns true to stop the search.
type visitor func(pattern string) bool

func first(string) bool { return true }

// matchWords tries the plain words on a name, and on the name that its column has.
func (ps *patterns) matchWords(name string, visit visitor) bool {
	if len(ps.words) == 0 {
		return false
	}
	if tryAll(ps.words, foldCase(name), visit) {
		return true
	}
	column := legalName(name)
	if column != name && tryAll(ps.words, foldCase(column), visit) {
		return true
	}
	if !ps.namesSuffix {
		return false
	}
	// Only a word that includes the suffix is tried on the suffixed name. Otherwise "face" could match its hex digits by chance.
	twin := foldCase(withSuffix(column, name, 0))
	return tryAll(ps.words, twin, func(word string) bool { return twinSuffix.MatchString(word) && visit(word) })
}

func tryAll(alternatives []pattern.Alternative, text string, visit visitor) bool {
	for i := range alternatives {
		if a := &alternatives[i]; a.Matches(text) && visit(a.Text) {
			return true
		}
	}
	return false
}

// matchMember tries the patterns on a name inside parent. It tries each segment of a dotted name,
// each prefix of the name, and each prefix with parent's path before it.
func (ps *patterns) matchMember(parent, name string, visit visitor) bool {
	if ps.isEmpty() {
		return false
	}
	if strings.Contains(name, ".") && !wire.Dotted([]byte(name)) && ps.matchWords(name, visit) {
		return true
	}
	path := name
	if len(ps.expressions) > 0 {
		path = join(parent, name)
	}
	start, end := len(path)-len(name), -1
	for segment := range strings.SplitSeq(name, ".") {
		first := end < 0
		end += 1 + len(segment)
		if ps.matchWords(segment, visit) || tryAll(ps.expressions, segment, visit) ||
			!first && tryAll(ps.expressions, name[:end], visit) || start > 0 && tryAll(ps.expressions, path[:start+end], visit) {
			return true
		}
	}
	return false
}

// matchColumn tries a column's property and its path. Columns are decided from the top, so the path's prefixes have been tried already.
func (ps *patterns) matchColumn(name, path string, visit visitor) bool {
	return ps.matchWords(name, visit) || tryAll(ps.expressions, name, visit) || tryAll(ps.expressions, path, visit)
}
