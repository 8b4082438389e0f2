package pattern_test

import (
	"math/rand/v2"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/kindsync/kindsync/internal/bqsync/pattern"
	"github.com/kindsync/kindsync/internal/problem"
)

func TestSplit(t *testing.T) {
	for given, want := range map[string][]string{
		"email,phone":            {"email", "phone"},
		" email , phone | a,,":   {"a", "email", "phone"},
		"first name, b\r\nc\n":   {"b", "c", "first name"},
		"^a.*|^b.*|foo":          {"^a.*", "^b.*", "foo"},
		"a{1,2},[,|x],[]|,]":     {"[,|x]", "[]|,]", "a{1,2}"},
		`a\,b,c\|d,e\ `:          {`a\,b`, `c\|d`, `e\ `},
		"^(a, b,)$,(?:,c)":       {"(?:c)", "^(a|b)$"},
		`\Qa,b\E,\p{L},[[:a:],]`: {`[[:a:],]`, `\Qa,b\E`, `\p{L}`},
		"a|(?i)b|c":              {"(?i)b", "(?i)c", "a"},
		"|, ,(?i)":               nil,
	} {
		if got := pattern.Split(given); !slices.Equal(got, want) {
			t.Errorf("Split(%q) = %q, want %q", given, got, want)
		}
	}
}

func TestCheck(t *testing.T) {
	for given, want := range map[string]string{
		"ok, ^a.{1,99}$": "",
		strings.Repeat("name,", pattern.MaxBytes/5): "",
		"ok,(":                                  `parameter p: pattern "("`,
		strings.Repeat("a", pattern.MaxBytes+1): "longer than",
		strings.Repeat("a{999}", pattern.MaxBytes/6): "too complex",
		`^\pL{999}$`:                          "too complex",
		strings.Repeat("[", pattern.MaxBytes): "missing closing ]",
	} {
		err := pattern.Check("p", []string{given})
		if (err == nil) != (want == "") || err != nil && (!problem.Is(err, problem.Invalid) || !strings.Contains(err.Error(), want)) {
			t.Errorf("Check(%.40q) = %.300v, want %q", given, err, want)
		}
	}
}

func matchesAny(t *testing.T, patterns []string, name string) bool {
	t.Helper()
	alternatives, err := pattern.Compile(patterns)
	if err != nil {
		t.Fatalf("%q: %v", patterns, err)
	}
	return slices.ContainsFunc(alternatives, func(a pattern.Alternative) bool {
		return a.IsWord() && a.Matches(pattern.Fold(name)) || !a.IsWord() && a.Matches(name)
	})
}

func TestKinds(t *testing.T) {
	kinds, err := pattern.CompileKinds([]string{"Session, my.kind | ^Tmp", "a+b"})
	if err != nil {
		t.Fatal(err)
	}
	for kind, want := range map[string]bool{"Session": true, "SessionStats": false, "session": false, "my.kind": true, "Tmp1": true, "a+b": true, "aab": true} {
		if got := kinds.Has(kind); got != want {
			t.Errorf("Has(%q) = %v", kind, got)
		}
	}
}

func TestStoredRegexpsKeepTheirReach(t *testing.T) {
	pieces := []string{"a", "B", "ab", ",", ",", " ", "|", "|", "(", ")", "(?i)", "(?:", "^", "$", "*", "?", "[a, ]", "{1,2}", `\,`, `\Q`, `\E`, "\n", "."}
	r := rand.New(rand.NewPCG(1, 2))
	draw := func(from []string, most int) (text string) {
		for range 1 + r.IntN(most) {
			text += from[r.IntN(len(from))]
		}
		return text
	}
	for tried := 0; tried < 1500; {
		stored := draw(pieces, 6)
		old, err := regexp.Compile(stored)
		if err != nil {
			continue
		}
		tried++
		same, wider := pattern.AsRegexps([]string{stored}), pattern.AtLeastRegexps([]string{stored})
		kinds, err := pattern.CompileKinds(pattern.KindsAsRegexpsAndNames([]string{stored}))
		if typed := pattern.Split(stored); err != nil || !slices.Equal(pattern.Split(typed...), typed) {
			t.Fatalf("%q: %v, and it splits as %q, then as %q", stored, err, typed, pattern.Split(typed...))
		}
		for range 8 {
			name := draw([]string{"a", "A", "b", "B", ",", " ", "|"}, 4)
			was := old.MatchString(name)
			listed := slices.ContainsFunc(strings.Split(stored, ","), func(s string) bool { return strings.TrimSpace(s) == name })
			if matchesAny(t, same, name) != was || was && !matchesAny(t, wider, name) || (was || listed) && !kinds.Has(name) {
				t.Fatalf("%q matched %q: %v. It has become %q, and %q", stored, name, was, same, wider)
			}
		}
	}
}
