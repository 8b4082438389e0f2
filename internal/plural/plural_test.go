package plural_test

import (
	"testing"

	"github.com/kindsync/kindsync/internal/plural"
)

func TestTheWordsAgreeWithTheNumber(t *testing.T) {
	for _, c := range []struct{ got, want string }{
		{plural.Of(0, "row"), "0 rows"},
		{plural.Of(1, "entity"), "1 entity"},
		{plural.Of(int64(2000), "entity"), "2,000 entities"},
		{plural.Of(2, "key"), "2 keys"},
		{plural.Of(3, "day"), "3 days"},
		{plural.Of(2, "more property"), "2 more properties"},
		{plural.Phrase(1, "kind has", "kinds have"), "1 kind has"},
		{plural.Phrase(2, "kind has", "kinds have"), "2 kinds have"},
	} {
		if c.got != c.want {
			t.Errorf("got %q, want %q", c.got, c.want)
		}
	}
}
