package pattern

import (
	"regexp"
	"strings"
)

// An Alternative is one alternative of a pattern, ready to match.
type Alternative struct {
	Text       string
	word       word
	expression *regexp.Regexp // nil for a plain word
}

// A word is text with no special character, except for an anchor at either end.
type word struct {
	folded         string
	atStart, atEnd bool
}

func parseWord(alternative string) (w word, plain bool) {
	text, atStart := strings.CutPrefix(alternative, "^")
	text, atEnd := strings.CutSuffix(text, "$")
	return word{Fold(text), atStart, atEnd}, text != "" && regexp.QuoteMeta(text) == text
}

// Fold returns what a name has in common with its forms in other letter cases.
func Fold(name string) string { return strings.ToLower(strings.ToUpper(name)) }

// Compile returns the alternatives of the patterns.
func Compile(patterns []string) ([]Alternative, error) {
	var all []Alternative
	for _, text := range Split(patterns...) {
		w, plain := parseWord(text)
		a := Alternative{Text: text, word: w}
		if !plain {
			var err error
			if a.expression, err = regexp.Compile(text); err != nil {
				return nil, err
			}
		}
		all = append(all, a)
	}
	return all, nil
}

// Word returns the folded text of an alternative that is a plain word, without its anchors.
func Word(alternative string) (folded string, plain bool) {
	w, plain := parseWord(alternative)
	return w.folded, plain
}

// IsWord reports whether the alternative is a plain word, which ignores letter case.
func (a *Alternative) IsWord() bool { return a.expression == nil }

// Matches reports whether the alternative matches text. For a plain word, text must have passed through Fold.
func (a *Alternative) Matches(text string) bool {
	switch w := a.word; {
	case a.expression != nil:
		return a.expression.MatchString(text)
	case w.atStart && w.atEnd:
		return text == w.folded
	case w.atStart:
		return strings.HasPrefix(text, w.folded)
	case w.atEnd:
		return strings.HasSuffix(text, w.folded)
	}
	return strings.Contains(text, a.word.folded)
}
