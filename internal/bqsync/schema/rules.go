package schema

import (
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/kindsync/kindsync/internal/bqsync/pattern"
	"github.com/kindsync/kindsync/internal/bqsync/wire"
	"github.com/kindsync/kindsync/internal/problem"
)

// Rules say which properties are left out and which become JSON. Nil has none.
type Rules struct{ exclude, json patterns }

type patterns struct {
	words, expressions []pattern.Alternative
	namesSuffix        bool // a word ends as the column of a property with a twin does
}

var twinSuffix = regexp.MustCompile(`(?i)_[0-9a-f]{6}\$?$`)

// CheckPatterns returns a problem unless a user may give the patterns as exclude or json.
func CheckPatterns(parameter string, given []string) error {
	if err := pattern.Check(parameter, given); err != nil {
		return err
	}
	for _, alternative := range pattern.Split(given...) {
		if word, plain := pattern.Word(alternative); plain && reserved(word) {
			return problem.BadParameter(parameter, fmt.Sprintf("%s is a system column, and every row has those", word),
				`Name a property. To match the keys of embedded entities, write \.__key__$.`)
		}
	}
	return nil
}

// NewRules compiles patterns that have been checked.
func NewRules(exclude, json []string) (r *Rules, err error) {
	r = new(Rules)
	if r.exclude, err = compile(exclude); err == nil {
		r.json, err = compile(json)
	}
	return r, err
}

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
	// Only a word that spells the suffix out is tried on it: "face" must not match hex digits by chance.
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

// matchMember tries a name inside parent: each of its segments, each prefix of it, and each of those with parent's path.
func (ps *patterns) matchMember(parent, name string, visit visitor) bool {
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

// HasExclude reports whether there is any exclude pattern.
func (r *Rules) HasExclude() bool {
	return r != nil && len(r.exclude.words)+len(r.exclude.expressions) > 0
}

// Excludes reports whether the rules match a dotted path, a prefix of it or one of its segments.
func (r *Rules) Excludes(path string) bool { return r.ExcludesMember("", path) }

// ExcludesMember is Excludes for a name inside parent, which is not excluded itself.
func (r *Rules) ExcludesMember(parent, name string) bool {
	return r.HasExclude() && r.exclude.matchMember(parent, name, first)
}

// MakesJSON reports whether the json rules match a top-level property.
func (r *Rules) MakesJSON(property string) bool { return r.wantsJSON(property, property) }

func (r *Rules) wantsJSON(name, path string) bool {
	return r != nil && r.json.matchColumn(name, path, first)
}

// Matches lists, sorted, the patterns that have matched some property.
type Matches struct {
	Exclude []string `json:"exclude,omitempty"`
	JSON    []string `json:"json,omitempty"`
}

// With returns the union of two lists of matches.
func (m Matches) With(other Matches) Matches {
	union := func(a, b []string) []string { return slices.Compact(slices.Sorted(slices.Values(slices.Concat(a, b)))) }
	return Matches{Exclude: union(m.Exclude, other.Exclude), JSON: union(m.JSON, other.JSON)}
}

func addingTo(list *[]string) visitor {
	return func(pattern string) bool {
		if at, found := slices.BinarySearch(*list, pattern); !found {
			*list = slices.Insert(*list, at, pattern)
		}
		return false
	}
}

// NoteExcluded adds to m the exclude patterns that match a name inside parent.
func (r *Rules) NoteExcluded(m *Matches, parent, name string) {
	if len(m.Exclude) < len(r.exclude.words)+len(r.exclude.expressions) {
		r.exclude.matchMember(parent, name, addingTo(&m.Exclude))
	}
}

// MatchesIn returns the patterns that match a column of s.
func (r *Rules) MatchesIn(s *Schema) (m Matches) {
	var visit func(columns []*Column, parent string)
	visit = func(columns []*Column, parent string) {
		for _, c := range columns {
			r.NoteExcluded(&m, parent, c.Property)
			r.json.matchColumn(c.Property, join(parent, c.Property), addingTo(&m.JSON))
			if c.Form != FormPoint {
				visit(c.Fields, join(parent, c.Property))
			}
		}
	}
	if r != nil {
		visit(s.Top().Fields, "")
	}
	return m
}
