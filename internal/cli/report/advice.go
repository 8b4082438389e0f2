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
	"Pass table= with", "Pass --table with",
	"pass table= with", "pass --table with",
	"with table= and", "with --table and",
	"pass table=", "pass --table=",
	// These two limits may come from the settings file instead.
	"raise maxReads", "raise maxReads (--max-reads)",
	"raise maxDeletes", "raise maxDeletes (--max-deletes)",
	"pass updatedField=", "pass --set updatedField=",
	"pass reset=", "pass --set reset=",
	"Pass reset=", "Pass --set reset=",
	" or PUT /config", "",
	"GET /runs lists", "The admin page of runs lists",
	"GET /config", "kindsync pull",
	"call DELETE /config", "run kindsync release",
	"GET /tables without them", "kindsync status --all",
	"is listed under kinds", "is in this output",
	"is listed under erasure", "is in this output",
)

// flagsByParameter lists the parameters whose flags have other names.
var flagsByParameter = map[string]string{
	"maxReads": "--max-reads", "maxDeletes": "--max-deletes", "discardKept": "--discard-kept", "maxAge": "--max-age", "with": "--with", "asOf": "--as-of",
}

// namingFlag rewrites a message that blames a parameter, so that it blames the flag.
func namingFlag(message string) string {
	subject, cause, _ := strings.Cut(message, ": ")
	if parameter, ok := strings.CutPrefix(subject, "parameter "); ok && flagsByParameter[parameter] != "" {
		return flagsByParameter[parameter] + ": " + cause
	}
	return message
}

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
