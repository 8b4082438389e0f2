// Package pattern reads the patterns that users type to choose properties and kinds.
//
// A pattern is a list of alternatives, separated by |, commas or line breaks.
// An alternative is either a plain word or a regular expression in RE2 syntax.
package pattern

import (
	"regexp"
	"slices"
	"strings"
)

// token splits a regular expression into units, so that a separator inside one is not seen: quoted text, an
// escape, a character class, a count, a group's flags, or any other character. A unit that is never closed
// extends to the end, which keeps the time linear.
var token = regexp.MustCompile(`(?s)\\Q.*?(?:\\E|$)|\\[pPx]\{[^}]*\}?|\\.|\[\^?\]?(?:\[:\^?\w+:\]|\\.|[^\]])*\]?|\{[\d,\s]*\}|\(\?[imsU-]*[:)]|.`)

var flagChange = regexp.MustCompile(`^\(\?[imsU-]+\)$`)

func isSpace(t string) bool { return strings.TrimSpace(t) == "" }

func opensGroup(t string) bool { return t[0] == '(' && !strings.HasSuffix(t, ")") }

func isNotBar(t string) bool { return t != "|" }

func isComma(t string) bool { return t == "," || t == "\n" }

// Split returns the distinct alternatives of the patterns, sorted. Splitting them again changes nothing.
func Split(patterns ...string) []string {
	var all []string
	for _, p := range patterns {
		all = append(all, alternatives(p)...)
	}
	slices.Sort(all)
	return slices.Compact(all)
}

func alternatives(pattern string) (found []string) {
	var current []string
	var flags, inherited string // a change of flags lasts beyond its own alternative
	depth := 0
	end := func() {
		if slices.ContainsFunc(current, func(t string) bool { return !flagChange.MatchString(t) }) {
			found = append(found, inherited+strings.Join(current, ""))
		}
		current, inherited = nil, flags
	}
	for _, t := range withBars(token.FindAllString(pattern, -1)) {
		switch {
		case t == "|" && depth == 0:
			end()
			continue
		case opensGroup(t):
			depth++
		case t == ")":
			depth--
		case depth == 0 && flagChange.MatchString(t) && !strings.HasSuffix(flags, t):
			flags += t
		}
		current = append(current, t)
	}
	end()
	return found
}

// withBars turns each separator into a bare |. It drops a comma with nothing on
// one side of it, because the empty alternative would match every name.
func withBars(tokens []string) (out []string) {
	for len(tokens) > 0 {
		n := slices.IndexFunc(tokens, func(t string) bool { return t != "|" && !isComma(t) && !isSpace(t) })
		if n < 0 {
			break
		}
		switch gap := tokens[:n]; {
		case len(out) == 0:
		case slices.Contains(gap, "|"):
			out = append(out, slices.DeleteFunc(gap, isNotBar)...)
		case !slices.ContainsFunc(gap, isComma):
			out = append(out, gap...)
		case !opensGroup(out[len(out)-1]) && tokens[n] != ")":
			out = append(out, "|")
		}
		out, tokens = append(out, tokens[n]), tokens[n+1:]
	}
	return out
}
