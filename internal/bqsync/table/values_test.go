package table

import (
	"slices"
	"testing"
)

func TestSubtractTakesListsInAnyOrder(t *testing.T) {
	if got, want := Subtract([]string{"d", "a", "c", "b"}, []string{"c", "z", "a"}), []string{"d", "b"}; !slices.Equal(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
}
