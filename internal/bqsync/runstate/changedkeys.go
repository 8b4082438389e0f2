package runstate

import (
	"context"
	"crypto/rand"
	"strings"

	"cloud.google.com/go/datastore"

	"github.com/kindsync/kindsync/internal/bqsync/bqname"
	"github.com/kindsync/kindsync/internal/bqsync/table"
)

// ChangedKeys is a batch of keys that events named. A batch is written once and
// never updated, and a flush deletes only the batches that it read, so a key
// that changes again during a flush is flushed again.
type ChangedKeys struct {
	Name string              `json:"name"`
	Keys map[string][]string `json:"keys"` // by namespace, in __key__ form
}

// NewChangedKeys returns an empty batch for a table.
func NewChangedKeys(ref bqname.Ref) *ChangedKeys {
	return &ChangedKeys{Name: tableID(ref) + "/" + rand.Text(), Keys: map[string][]string{}}
}

func batchKey(name string) *datastore.Key { return datastore.NameKey(changedKeysKind, name, nil) }

func (c *ChangedKeys) key() *datastore.Key { return batchKey(c.Name) }

func (*ChangedKeys) indexed() []datastore.Property { return nil }

// PutChangedKeys stores batches of up to 1 MB each.
func (s *Store) PutChangedKeys(ctx context.Context, batches []*ChangedKeys) error {
	return put(ctx, s, batches, 8)
}

// ChangedKeyBatches names up to limit of a table's batches.
func (s *Store) ChangedKeyBatches(ctx context.Context, ref bqname.Ref, limit int) ([]string, error) {
	keys, err := s.keysOf(ctx, named(changedKeysKind, tableID(ref)).Limit(limit))
	names := make([]string, len(keys))
	for i, key := range keys {
		names[i] = key.Name
	}
	return names, err
}

// ChangedKeys returns the named batches, with nil for any that is gone.
func (s *Store) ChangedKeys(ctx context.Context, names []string) ([]*ChangedKeys, error) {
	batches, all := make([]*ChangedKeys, len(names)), make([]wanted, len(names))
	for i, name := range names {
		all[i] = want(batchKey(name), &batches[i])
	}
	return batches, s.get(ctx, all...)
}

// DeleteFlushedKeys removes the batches that a run has applied.
func (s *Store) DeleteFlushedKeys(ctx context.Context, run *Run) error {
	ranges, err := s.Ranges(ctx, run.ID, run.Work.EventRanges)
	if err != nil {
		return err
	}
	var keys []*datastore.Key
	for _, r := range ranges {
		for _, name := range r.Batches {
			keys = append(keys, batchKey(name))
		}
	}
	return s.delete(ctx, keys)
}

// DeleteChangedKeys removes all of a table's batches.
func (s *Store) DeleteChangedKeys(ctx context.Context, ref bqname.Ref) error {
	keys, err := s.keysOf(ctx, named(changedKeysKind, tableID(ref)))
	if err != nil {
		return err
	}
	return s.delete(ctx, keys)
}

// TablesWithChangedKeys returns the tables that have batches, at one query for each.
func (s *Store) TablesWithChangedKeys(ctx context.Context) (tables []*table.Table, err error) {
	for q := datastore.NewQuery(changedKeysKind).Limit(1); ; {
		keys, err := s.keysOf(ctx, q)
		if err != nil || len(keys) == 0 {
			return tables, err
		}
		id, _, _ := strings.Cut(keys[0].Name, "/")
		err = s.get(ctx, wantThen(datastore.NameKey(tableKind, id, nil), func(t *tableRecord) { tables = append(tables, &t.Table) }))
		if err != nil {
			return nil, err
		}
		q = datastore.NewQuery(changedKeysKind).FilterField("__key__", ">", batchKey(id+"~")).Limit(1)
	}
}
