package report

import (
	"regexp"
	"strings"
)

// flagPhrases replaces the API's parameters, in the service's advice, with the flags that do the same.
var flagPhrases = strings.NewReplacer(
	"deep=true", "--deep",
	"repair=true", "--repair",
	"rebuild=true", "--rebuild",
	"dryRun=true", "--dry-run",
	"--force, or force=true", "--force",
	"maxReads=", "--max-reads=",
	"discardKept=", "--discard-kept=",
	"is listed under kinds", "is in this output",
	"is listed under erasure", "is in this output",
)

// quotedOrNot splits a sentence at its quoted texts.
var quotedOrNot = regexp.MustCompile(`"(?:[^"\\]|\\.)*"|[^"]+`)

// inFlags rewrites the service's advice for the command line. Quoted text is the user's own, and is left alone.
func inFlags(advice string) string {
	return quotedOrNot.ReplaceAllStringFunc(advice, func(part string) string {
		if strings.HasPrefix(part, `"`) {
			return part
		}
		return flagPhrases.Replace(part)
	})
}

// advice writes a section of sentences that may tell the user what to do next.
func (p Printer) advice(heading string, sentences []string) {
	rewritten := make([]string, len(sentences))
	for i, sentence := range sentences {
		rewritten[i] = inFlags(sentence)
	}
	p.section(heading, rewritten)
}
