// Package plural writes numbers and lists as parts of a sentence.
package plural

import (
	"github.com/dustin/go-humanize"
	"github.com/dustin/go-humanize/english"
)

// Of writes a number and a noun, as in "1 entity" and "2,000 entities".
func Of[N int | int64](n N, noun string) string {
	return Phrase(n, noun, english.PluralWord(2, noun, ""))
}

// Phrase writes a number and one of two phrases, as in "1 kind has" and "2 kinds have".
func Phrase[N int | int64](n N, one, several string) string {
	if n == 1 {
		return "1 " + one
	}
	return humanize.Comma(int64(n)) + " " + several
}
