package admin

import (
	"io/fs"
	"os"
	"slices"
	"strings"
	"testing"
)

func TestInLabels(t *testing.T) {
	for message, want := range map[string]string{
		"the run would delete 2 rows, more than maxDeletes=1": "the run would delete 2 rows, more than “Most deletes allowed”, which is 1",
		"To go ahead, send the request with maxReads=500.":    "To go ahead, send the request with “Most reads allowed” set to 500.",
		"raise maxDeletes.": "raise “Most deletes allowed”.",
		"Pass table= with an unused name, or pass namespace=*.":       "Use “Table” with an unused name, or use “Namespace” set to *.",
		"or first sync with reset=history,queue.":                     "or first sync with “Clear History” and “Clear Cloud Tasks queue”.",
		"Pass deep=true to compare versions too.":                     "Tick “Deep” on the table’s page to compare versions too.",
		`parameter ttl: "raise maxReads=1" is not a duration`:         `“Expires in”: "raise maxReads=1" is not a duration`,
		"the table in dataset d.maxReads has a kind of its own.":      "the table in dataset d.maxReads has a kind of its own.",
		`kind "the table has no every" is empty`:                      `kind "the table has no every" is empty`,
		"Some kinds' runs have warnings; each is listed under kinds.": "Some kinds' runs have warnings; each is in the run’s list of kinds.",
		"Run: bq update --table=x":                                    "Run: bq update --table=x",
	} {
		if got := inLabels(message); got != want {
			t.Errorf("inLabels(%q)\n got %q\nwant %q", message, got, want)
		}
	}
}

// If a message is reworded and its phrase is not, the pages tell people to call a route instead of naming their own button.
func TestEachReplacedPhraseIsStillInAMessage(t *testing.T) {
	var source strings.Builder
	internal := os.DirFS("../..")
	err := fs.WalkDir(internal, ".", func(path string, _ fs.DirEntry, err error) error {
		if err != nil || !strings.HasSuffix(path, ".go") || strings.HasSuffix(path, "_test.go") || path == "httpapi/admin/labels.go" {
			return err
		}
		text, err := fs.ReadFile(internal, path)
		source.Write(text)
		return err
	})
	if err != nil {
		t.Fatal(err)
	}
	for pair := range slices.Chunk(writtenPhrases, 2) {
		if !strings.Contains(source.String(), pair[0]) {
			t.Errorf("no message has %q", pair[0])
		}
	}
}
