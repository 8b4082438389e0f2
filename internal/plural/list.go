package plural

import (
	"fmt"

	"github.com/dustin/go-humanize/english"
)

// Names writes users' names in quotes, as in `"a", "b" and "c"`. It cuts a very long name short.
func Names(names []string) string {
	quoted := make([]string, len(names))
	for i, name := range names {
		quoted[i] = fmt.Sprintf("%.300q", name)
	}
	return english.WordSeries(quoted, "and")
}

// Or writes a choice of words, as in "GET, PUT or DELETE".
func Or[Word ~string](words []Word) string {
	texts := make([]string, len(words))
	for i, word := range words {
		texts[i] = string(word)
	}
	return english.WordSeries(texts, "or")
}
