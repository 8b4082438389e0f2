package problem_test

import (
	"strings"
	"testing"

	"github.com/kindsync/kindsync/internal/problem"
)

func TestOnlyALikeNameIsSuggested(t *testing.T) {
	known := []string{"kind", "exclude", "updatedField", "wait"}
	for name, want := range map[string]string{
		"knid":                    `; did you mean "kind"?`,
		"KIND":                    `; did you mean "kind"?`,
		"exlude":                  `; did you mean "exclude"?`,
		"updated_field":           `; did you mean "updatedField"?`,
		"colour":                  "",
		"id":                      "",
		"":                        "",
		strings.Repeat("x", 5000): "",
	} {
		if got := problem.DidYouMean(name, known); got != want {
			t.Errorf("%.20q: got %q, want %q", name, got, want)
		}
	}
	if got := problem.DidYouMean("kind", nil); got != "" {
		t.Errorf("with no candidates: got %q", got)
	}
}
