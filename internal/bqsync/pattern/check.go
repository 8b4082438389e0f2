package pattern

import (
	"fmt"
	"regexp/syntax"

	"github.com/kindsync/kindsync/internal/problem"
)

// MaxBytes bounds the patterns of one setting together.
const MaxBytes = 8 << 10

// maxSteps limits the size of the compiled patterns. Without it, 8 KiB of a{999} would take hundreds of MiB.
const maxSteps = 20_000

// Check returns a problem, which names the parameter, unless the patterns are valid and small enough to compile.
func Check(parameter string, patterns []string) error {
	const remedy = "Match several names with one shorter pattern, such as a common prefix. To replace the stored patterns, add reset="
	size, steps := 0, 0
	for _, p := range patterns {
		size += len(p)
	}
	if size > MaxBytes {
		return problem.BadParameter(parameter, fmt.Sprintf("the patterns are longer than %d bytes together", MaxBytes), remedy+parameter+".")
	}
	for _, alternative := range Split(patterns...) {
		parsed, err := syntax.Parse(alternative, syntax.Perl)
		if err != nil {
			return problem.BadParameter(parameter, fmt.Sprintf("pattern %.200q: %.200v", alternative, err),
				"Write names with commas between them, or a regular expression in RE2 syntax, such as ^secret$|^tmp_.")
		}
		if steps += max(stepsOf(parsed), len(alternative)); steps > maxSteps {
			return problem.BadParameter(parameter, "the patterns are too complex together; a count such as {999} repeats all that it applies to", remedy+parameter+".")
		}
	}
	return nil
}

// stepsOf estimates the size of an expression once its counts are written out.
func stepsOf(e *syntax.Regexp) int {
	const rangesPerStep = 16
	steps := 1
	switch e.Op {
	case syntax.OpLiteral:
		return len(e.Rune)
	case syntax.OpCharClass:
		steps += len(e.Rune) / rangesPerStep
	}
	for _, sub := range e.Sub {
		steps += stepsOf(sub)
	}
	return steps * max(1, e.Min, e.Max)
}
