package publish

import (
	"slices"
	"testing"

	"github.com/kindsync/kindsync/internal/bqsync/table"
)

// Archives are listed in the order of their creation, and their names end in digests, so the names are not sorted.
func TestOnlyDroppedArchivesAreLost(t *testing.T) {
	seen := []string{"history_K_c", "history_K_a", "history_K_b"}
	for _, test := range []struct {
		name           string
		existing, lost []string
	}{
		{"none was dropped", seen, nil},
		{"one was dropped", []string{"history_K_c", "history_K_b"}, []string{"history_K_a"}},
		{"all were dropped", nil, seen},
	} {
		views := &Views{d: &Destination{stored: table.Table{Views: table.Views{Seen: seen}}}}
		for _, name := range test.existing {
			var archive backing
			archive.Ref.Table = name
			views.archives = append(views.archives, archive)
		}
		if lost := views.LostArchives(); !slices.Equal(lost, test.lost) {
			t.Errorf("%s: got %q, want %q", test.name, lost, test.lost)
		}
	}
}
