// Package spelling finds the name that a misspelt one was meant to be.
package spelling

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/agnivade/levenshtein"
	"github.com/dustin/go-humanize/english"

	"github.com/kindsync/kindsync/internal/plural"
)

// longestCompared keeps the quadratic comparison cheap on oversized names.
const longestCompared = 100

const namesInHint = 3

// Nearest returns up to n of the candidates, those most like name first.
func Nearest(name string, candidates []string, n int) []string {
	distances := make(map[string]int, len(candidates))
	for _, candidate := range candidates {
		distances[candidate] = distance(name, candidate)
	}
	sorted := slices.SortedStableFunc(slices.Values(candidates), func(a, b string) int {
		return cmp.Compare(distances[a], distances[b])
	})
	return sorted[:min(n, len(sorted))]
}

// Hint returns a clause such as `; the nearest kinds are "Order" and "Offer"`, or "" if there is no candidate.
func Hint(name string, candidates []string, noun string) string {
	switch nearest := Nearest(name, candidates, namesInHint); len(nearest) {
	case 0:
		return ""
	case 1:
		return fmt.Sprintf("; the nearest %s is %s", noun, plural.Names(nearest))
	default:
		return fmt.Sprintf("; the nearest %s are %s", english.PluralWord(2, noun, ""), plural.Names(nearest))
	}
}

// Within returns the nearest candidate if at most that many edits turn name into it, and otherwise "".
func Within(edits int, name string, candidates []string) string {
	for _, nearest := range Nearest(name, candidates, 1) {
		if distance(name, nearest) <= edits {
			return nearest
		}
	}
	return ""
}

// DidYouMean returns a question to end a message about an unknown name with, or "" if no candidate is like the name.
func DidYouMean(name string, candidates []string) string {
	// Two swapped letters are two edits, which is half of a short name.
	edits := min(len(name)/2, max(2, len(name)/3), longestCompared/3)
	if meant := Within(edits, name, candidates); meant != "" {
		return fmt.Sprintf("; did you mean %.200q?", meant)
	}
	return ""
}

func distance(a, b string) int {
	fold := func(s string) string { return strings.ToLower(s[:min(len(s), longestCompared)]) }
	return levenshtein.ComputeDistance(fold(a), fold(b))
}
