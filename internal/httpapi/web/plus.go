package web

import (
	"net/url"
	"regexp"
	"slices"
	"strings"

	"github.com/kindsync/kindsync/internal/problem"
)

// repetition matches a + that does not stand between two words, as a space would.
var repetition = regexp.MustCompile(`(^|[^\pL\pN+]|\\\pL)\+|\+($|[^\pL\pN+])`)

// afterSeparator matches a + that has nothing to repeat, unless the separator is escaped or in brackets.
var afterSeparator = regexp.MustCompile(`([,|])\++`)

var encodedPlus = strings.NewReplacer("%2B", "a", "%2b", "a")

// RefuseBarePlus refuses a pattern in which a + could mean either a space or a repetition, because the wrong guess could
// publish an excluded property. Form encoders write every space as +, so a form body may have one between words. It
// works only on Params that Form returned.
func (p *Params) RefuseBarePlus(names ...string) {
	check := func(raw string, ambiguous func(string) bool) {
		for pair := range strings.SplitSeq(raw, "&") {
			name, value, _ := strings.Cut(pair, "=")
			name, _ = url.QueryUnescape(name) // the whole has parsed already
			value, _ = url.PathUnescape(encodedPlus.Replace(value))
			if !strings.ContainsAny(value, `\[`) {
				value = afterSeparator.ReplaceAllString(value, "$1")
			}
			if slices.Contains(names, name) && ambiguous(value) {
				p.Fail(problem.BadParameter(name, "a bare + could be a space or a repetition; write %2B for +",
					"Write %2B for a plus sign and %20 for a space."))
			}
		}
	}
	check(p.query, func(value string) bool { return strings.Contains(value, "+") })
	check(p.body, repetition.MatchString)
}
