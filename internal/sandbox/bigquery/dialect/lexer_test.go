package dialect

import (
	"slices"
	"testing"
)

func TestTokensEndWhereGoogleSQLSays(t *testing.T) {
	for sql, want := range map[string][]string{
		`rb'\n' BR"a" b'''x'y''' R"""\d"""`: {`\n`, "a", "x'y", `\d`},
		"rr'a' r`b` '' `c`.d":               {"rr", "a", "r", "b", "", "c", ".", "d"},
		"1.e3 .5 0xFF 2x a1 .":              {"1.e3", ".5", "0xFF", "2", "x", "a1", "."},
		"<=>=<>!=|||=>@?<":                  {"<=", ">=", "<>", "!=", "||", "|", "=>", "@", "?", "<"},
	} {
		got := mapped(tokenize(sql), func(tok token) string { return tok.text })
		if got = got[:len(got)-1]; !slices.Equal(got, want) {
			t.Errorf("the tokens of %s are %q, want %q", sql, got, want)
		}
	}
}
