package spelling_test

import (
	"strings"
	"testing"

	"github.com/kindsync/kindsync/internal/spelling"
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
		if got := spelling.DidYouMean(name, known); got != want {
			t.Errorf("%.20q: got %q, want %q", name, got, want)
		}
	}
	if got := spelling.DidYouMean("kind", nil); got != "" {
		t.Errorf("with no candidates: got %q", got)
	}
}

func TestAHintListsTheNearestNames(t *testing.T) {
	for candidates, want := range map[string]string{
		"":                          "",
		"total":                     `; the nearest indexed property is "total"`,
		"zip totals title subtotal": `; the nearest indexed properties are "totals", "title" and "zip"`,
	} {
		if got := spelling.Hint("totl", strings.Fields(candidates), "indexed property"); got != want {
			t.Errorf("%q: got %q, want %q", candidates, got, want)
		}
	}
}
