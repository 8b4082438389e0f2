package guides

import (
	"fmt"
	"regexp"
	"strings"
	"testing"
)

// varying matches what differs between two runs of a command.
var varying = map[string]*regexp.Regexp{
	"<run>":      regexp.MustCompile(`\b[0-9a-f]{20}\b`),
	"<address>":  regexp.MustCompile(`127\.0\.0\.1:\d+`),
	"<time>":     regexp.MustCompile(`\d{4}-\d\d-\d\d(T[\d:.]+Z)?`),
	"<duration>": regexp.MustCompile(`\bafter [\d.m]+s\b`),
	"<when>":     regexp.MustCompile(`\b(\d+ (second|minute|hour|day)s? (ago|from now)|now)\b`),
}

// billedReads matches a count that varies a little, because Datastore picks the split points of a scan at random.
var billedReads = regexp.MustCompile(`[\d,]+ billed reads`)

// normalLines returns the lines that are not blank, with single spaces and without what varies.
func normalLines(output string) (lines []string) {
	for placeholder, pattern := range varying {
		output = pattern.ReplaceAllString(output, placeholder)
	}
	output = billedReads.ReplaceAllStringFunc(output, func(count string) string { return fmt.Sprintf("<billed reads, in %d characters>", len(count)) })
	for line := range strings.Lines(output) {
		if words := strings.Fields(line); len(words) > 0 {
			lines = append(lines, strings.Join(words, " ")+"\n")
		}
	}
	return lines
}

// shows reports whether the page's output for the step, if it has any, describes what was printed.
func (s step) shows(printed string) bool {
	if s.output == "" {
		return true
	}
	var pattern strings.Builder
	for _, line := range normalLines(s.output) {
		if line == "…\n" {
			pattern.WriteString(`(.*\n)*`)
		} else {
			pattern.WriteString(strings.ReplaceAll(regexp.QuoteMeta(line), "…", ".*"))
		}
	}
	return regexp.MustCompile("^" + pattern.String() + "$").MatchString(strings.Join(normalLines(printed), ""))
}

func TestShows(t *testing.T) {
	for _, c := range []struct {
		shown, printed string
		want           bool
	}{
		{"a  b\n\nc", "a\tb\nc\n", true},
		{"2 updated", "3 updated", false},
		{"2 updated", "12 updated", false},
		{"a", "a\nb", false},
		{"b", "a\nb", false},
		{"a.c", "abc", false},
		{"a\n…\nd", "a\nb\nc\nd", true},
		{"d\n…\na", "a\nb\nc\nd", false},
		{"a … d", "a b c d", true},
		{"a … d", "a b\nc d", false},
		{"done after 0.4s (run e5d1d5f4f2a91edc41a5)", "done after 12.0s (run 00d1d5f4f2a91edc41ff)", true},
		{"19 billed reads", "17 billed reads", true},
		{"19 billed reads", "2,017 billed reads", false},
		{"done after 0.4s", "failed after 0.4s", false},
		{"ok now 2027-01-04T21:35:16.5Z", "ok 2 seconds ago 2031-11-30T01:00:00Z", true},
		{"2027-01-04T21:35:16Z", "NULL", false},
	} {
		if got := (step{output: c.shown}).shows(c.printed); got != c.want {
			t.Errorf("%q describes %q: got %v, want %v", c.shown, c.printed, got, c.want)
		}
	}
}
