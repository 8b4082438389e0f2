package main

import (
	"context"
	"fmt"
	"os"

	"github.com/kindsync/kindsync/internal/sandbox"
	"github.com/kindsync/kindsync/internal/sandbox/datastore"
	"github.com/kindsync/kindsync/internal/sandbox/load"
)

// A dataFile holds records of one kind or, if kind is empty, whole entities.
type dataFile struct{ kind, path string }

// loadInto stores plain records in the given database, and whole entities in the database that each key names.
func (f dataFile) loadInto(ctx context.Context, store *datastore.Server, database string) error {
	file, err := os.Open(f.path)
	if err != nil {
		return err
	}
	defer file.Close()
	// Closing the file is what lets a signal interrupt a long load.
	defer context.AfterFunc(ctx, func() { _ = file.Close() })()

	entities := load.Entities(file)
	if f.kind != "" {
		entities = load.InDatabase(database, load.Records(file, f.kind))
	}
	count, err := load.Into(store, sandbox.Project, entities)
	switch {
	case ctx.Err() != nil:
		return ctx.Err()
	case err != nil:
		return fmt.Errorf("%s: %w", f.path, err)
	}
	fmt.Fprintf(os.Stderr, "Loaded %s (entities: %d)\n", f.path, count)
	return nil
}
