package report

import "testing"

func TestAdviceNamesTheClientsFlags(t *testing.T) {
	for given, want := range map[string]string{
		"Verify again with deep=true and repair=true.":           "Verify again with --deep and --repair.",
		"To go ahead, send the request with maxReads=1200.":      "To go ahead, send the request with --max-reads=1200.",
		`Property "deep=true" needs a sync with rebuild=true.`:   `Property "deep=true" needs a sync with --rebuild.`,
		`A quote " that is never closed does not lose the text.`: `A quote " that is never closed does not lose the text.`,
	} {
		if got := inFlags(given); got != want {
			t.Errorf("got %q, want %q", got, want)
		}
	}
}
