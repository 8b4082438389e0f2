package schema_test

import (
	"slices"
	"testing"

	"github.com/kindsync/kindsync/internal/bqsync/schema"
)

func TestPlainWordsIgnoreCaseAndMatchColumnNames(t *testing.T) {
	for _, tc := range []struct {
		pattern, path string
		want          bool
	}{
		{"password", "PasswordHash", true},
		{"^ssn$", "profile.SSN", true},
		{"^ssn$", "ssn2", false},
		{"straße", "STRAßE", true},
		{"e_mail", "e-mail", true},
		{"e-mail", "e_mail", false},
		{"^_1st$", "1st", true},
		{"^a__b$", "a..b", true},
		{"a_b", "a.b", false},
		{"^name_82a353$", "name", true},
		{"82a3", "name", false},
		{"^a.*", "Also", false},
		{"e_mai[l]", "e-mail", false},
	} {
		if got := must(schema.Spec{Exclude: []string{tc.pattern, "other_000000"}}.Compile()).Excludes(tc.path); got != tc.want {
			t.Errorf("%q excludes %q: %v", tc.pattern, tc.path, got)
		}
	}
}

func TestEveryPatternThatMatchesIsNoted(t *testing.T) {
	m := must(schema.Spec{Exclude: []string{`pass, word, ^a\.p, other`}}.Compile()).MatchesIn(nil, schema.Member{Parent: "a", Name: "password"})
	if want := []string{`^a\.p`, "pass", "word"}; !slices.Equal(m.Exclude, want) {
		t.Errorf("noted %q, want %q", m.Exclude, want)
	}
}
