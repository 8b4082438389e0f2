package pattern

import (
	"regexp"
	"slices"
	"strings"
)

// Format 1 stored each pattern as one regular expression. The functions in this file convert such patterns to
// alternatives that match at least the same names.

// AsRegexps returns alternatives that match exactly what the regular expressions do.
func AsRegexps(expressions []string) []string {
	var all []string
	for _, expression := range expressions {
		if parts := Split(expression); isUnion(expression, parts) && !slices.ContainsFunc(parts, isWord) {
			all = append(all, parts...)
		} else {
			all = append(all, verbatim(expression))
		}
	}
	return Split(all...)
}

// AtLeastRegexps returns alternatives that match what the regular expressions do, and what the plain words in them would if they were typed now.
func AtLeastRegexps(expressions []string) []string {
	var all []string
	for _, expression := range expressions {
		parts := Split(expression)
		if isUnion(expression, parts) || isWordList(expression) {
			all = append(all, parts...)
		} else {
			all = append(append(all, verbatim(expression)), slices.DeleteFunc(parts, func(part string) bool { return !isWord(part) })...)
		}
	}
	return Split(all...)
}

// KindsAsRegexpsAndNames returns alternatives that choose every kind that a pattern matches as a regular
// expression, or names in a comma-separated list.
func KindsAsRegexpsAndNames(patterns []string) []string {
	all := AsRegexps(patterns)
	for _, p := range patterns {
		for name := range strings.SplitSeq(p, ",") {
			if name = strings.TrimSpace(name); name != "" && !slices.Contains(all, name) && !matches(p, name) {
				all = append(all, verbatim("^"+regexp.QuoteMeta(name)+"$"))
			}
		}
	}
	return Split(all...)
}

func matches(expression, text string) bool {
	matched, _ := regexp.MatchString(expression, text) // format 1 stored only valid ones
	return matched
}

func isWord(alternative string) bool {
	_, plain := parseWord(alternative)
	return plain
}

// isUnion reports whether the parts are the expression, cut at its bars and at nothing else.
func isUnion(expression string, parts []string) bool {
	if len(parts) == 1 && parts[0] == expression {
		return true
	}
	return slices.Equal(slices.Compact(slices.Sorted(strings.SplitSeq(expression, "|"))), parts)
}

// isWordList reports whether the expression is words with separators between. Whatever it matches has one of them in it.
func isWordList(expression string) bool {
	return !slices.ContainsFunc(strings.Split(strings.ReplaceAll(expression, ",", "|"), "|"), func(part string) bool {
		return !isWord(strings.TrimSpace(part))
	})
}

// verbatim returns one alternative that matches what RE2 matches with expression.
func verbatim(expression string) string {
	if !isWord(expression) && slices.Equal(Split(expression), []string{expression}) {
		return expression
	}
	var escaped strings.Builder
	for _, t := range token.FindAllString(expression, -1) {
		if quoted, ok := strings.CutPrefix(t, `\Q`); ok {
			t = `\Q` + strings.TrimSuffix(quoted, `\E`) + `\E`
		} else if isComma(t) || isSpace(t) {
			t = "[" + t + "]"
		}
		escaped.WriteString(t)
	}
	return "(?:" + escaped.String() + ")"
}

// Exactly returns an alternative for a name or a dotted path, and for nothing that only contains it.
func Exactly(path string) string {
	expression := "^" + regexp.QuoteMeta(path) + "$"
	if slices.Equal(Split(expression), []string{expression}) {
		return expression
	}
	return verbatim(expression)
}
