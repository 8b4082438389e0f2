package runstate

import (
	"context"
	"slices"
	"strings"

	"cloud.google.com/go/datastore"

	"github.com/kindsync/kindsync/internal/bqsync/bqname"
	"github.com/kindsync/kindsync/internal/bqsync/schema"
	"github.com/kindsync/kindsync/internal/bqsync/table"
)

func tableID(ref bqname.Ref) string { return table.Digest(ref.String()) }

func keyOf(kind string, ref bqname.Ref) *datastore.Key {
	return datastore.NameKey(kind, tableID(ref), nil)
}

type tableRecord struct{ table.Table }

func (t *tableRecord) key() *datastore.Key { return keyOf(tableKind, t.Ref) }

func (t *tableRecord) indexed() []datastore.Property {
	properties := []datastore.Property{{Name: "Source", Value: t.Source.ID()}}
	if len(t.Views.Logs) > 0 {
		properties = append(properties, datastore.Property{Name: "HasLogs", Value: true})
	}
	return properties
}

type datasetRecord struct{ table.Dataset }

func (d *datasetRecord) key() *datastore.Key { return keyOf(datasetKind, d.Ref) }

func (*datasetRecord) indexed() []datastore.Property { return nil }

// columnsRecord is kept apart from its table, which is read far more often.
type columnsRecord struct {
	Ref    bqname.Ref     `json:"ref"`
	Schema *schema.Schema `json:"schema"`
}

func (c *columnsRecord) key() *datastore.Key { return keyOf(schemaKind, c.Ref) }

func (*columnsRecord) indexed() []datastore.Property { return nil }

// Records are what is stored about a table. Where nothing is, they have only their Ref.
type Records struct {
	Dataset table.Dataset
	Table   table.Table
	// Columns is the column map, as the last run left it. It is nil before that run, and where a method says that it leaves it out.
	Columns *schema.Schema
	// Lease is that of the table's source. Only Start reads it.
	Lease Lease
}

// HasTable reports whether the table has a record.
func (r Records) HasTable() bool { return r.Table.Source.Kind != "" }

func wantTable(ref bqname.Ref, into *table.Table) wanted {
	*into = table.Table{Ref: ref}
	return wantThen(keyOf(tableKind, ref), func(t *tableRecord) { *into = t.Table })
}

// wantDataset falls back on what format 1 stored, until the dataset has a record.
func wantDataset(ref bqname.Ref, into *table.Dataset) []wanted {
	ref = ref.WholeDataset()
	*into = table.Dataset{Ref: ref}
	return []wanted{wantFormat1Dataset(ref, into), wantDatasetRecord(ref, into)}
}

func wantDatasetRecord(ref bqname.Ref, into *table.Dataset) wanted {
	return wantThen(keyOf(datasetKind, ref.WholeDataset()), func(d *datasetRecord) { *into = d.Dataset })
}

func (r *Records) wantSettings(ref bqname.Ref) []wanted {
	own := wantTable(ref, &r.Table)
	deliver := own.deliver
	own.deliver = func() {
		// A dataset's settings are about the app's data, and a probe's table holds none.
		if deliver(); isProbe(&r.Table) {
			r.Dataset = table.Dataset{Ref: ref.WholeDataset()}
		}
	}
	return append(wantDataset(ref, &r.Dataset), own)
}

func (r *Records) wantColumns(ref bqname.Ref) wanted {
	r.Columns = nil
	return wantThen(keyOf(schemaKind, ref), func(c *columnsRecord) { r.Columns = c.Schema })
}

// Records returns what is stored about a table.
func (s *Store) Records(ctx context.Context, ref bqname.Ref) (r Records, err error) {
	err = s.get(ctx, append(r.wantSettings(ref), r.wantColumns(ref))...)
	return r, err
}

// Settings is Records without Columns.
func (s *Store) Settings(ctx context.Context, ref bqname.Ref) (r Records, err error) {
	err = s.get(ctx, r.wantSettings(ref)...)
	return r, err
}

// SettingsAgain is Settings for one read less, given the dataset as Settings once returned it. What format 1 stored never changes.
func (s *Store) SettingsAgain(ctx context.Context, ref bqname.Ref, known table.Dataset) (r Records, err error) {
	r.Dataset = known
	err = s.get(ctx, wantDatasetRecord(ref, &r.Dataset), wantTable(ref, &r.Table))
	return r, err
}

// Table returns a table's own record.
func (s *Store) Table(ctx context.Context, ref bqname.Ref) (t table.Table, err error) {
	err = s.get(ctx, wantTable(ref, &t))
	return t, err
}

// Tables returns every table but those of probes, forgotten ones included, by name.
func (s *Store) Tables(ctx context.Context) ([]*table.Table, error) {
	tables, err := s.queryTables(ctx, datastore.NewQuery(tableKind))
	return slices.DeleteFunc(tables, isProbe), err
}

// TablesOf returns the tables that mirror a source, by name.
func (s *Store) TablesOf(ctx context.Context, source table.Source) ([]*table.Table, error) {
	return s.queryTables(ctx, datastore.NewQuery(tableKind).FilterField("Source", "=", source.ID()))
}

// TablesWithLogs returns the tables that have change logs, by name.
func (s *Store) TablesWithLogs(ctx context.Context) ([]*table.Table, error) {
	return s.queryTables(ctx, datastore.NewQuery(tableKind).FilterField("HasLogs", "=", true))
}

func (s *Store) queryTables(ctx context.Context, q *datastore.Query) ([]*table.Table, error) {
	records, err := query[*tableRecord](ctx, s, q)
	tables := make([]*table.Table, len(records))
	for i, r := range records {
		tables[i] = &r.Table
	}
	slices.SortFunc(tables, func(a, b *table.Table) int { return strings.Compare(a.Ref.String(), b.Ref.String()) })
	return tables, err
}

// ModifyTable changes a table's record atomically. It writes nothing if change returns an error. It leaves out Columns.
func (s *Store) ModifyTable(ctx context.Context, ref bqname.Ref, change func(*Records) error) error {
	return s.update(ctx, func(tx transaction) error {
		var r Records
		if err := tx.get(r.wantSettings(ref)...); err != nil {
			return err
		}
		if err := change(&r); err != nil {
			return err
		}
		return tx.put(&tableRecord{r.Table})
	})
}
