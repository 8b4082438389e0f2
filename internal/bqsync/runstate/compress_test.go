package runstate

import (
	"slices"
	"strings"
	"testing"

	"cloud.google.com/go/datastore"
)

func TestALargeRecordIsStoredCompressed(t *testing.T) {
	id := strings.Repeat("x", compressAbove)
	properties, err := (&entity[*Run]{record: &Run{ID: id}}).Save()
	if err != nil || !slices.ContainsFunc(properties, func(p datastore.Property) bool { return p.Name == "GzipJSON" }) {
		t.Fatalf("Save gave no compressed property; its error was %v", err)
	}
	var loaded entity[*Run]
	if err := loaded.Load(properties); err != nil || loaded.record.ID != id {
		t.Fatalf("Load gave another record; its error was %v", err)
	}
}
