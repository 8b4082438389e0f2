// Package bqload makes the table that `bq load` makes of a Datastore export,
// for tests. It shares no code with the service, so that each checks the other.
//
// Google documents only part of that table, so this package chooses the rest. It puts
// properties in order of column name, and comments state its other choices.
package bqload

import (
	"fmt"

	"cloud.google.com/go/bigquery"
	pb "cloud.google.com/go/datastore/apiv1/datastorepb"
)

// A Row is a row or a RECORD, as the official client reads it into a map.
type Row = map[string]bigquery.Value

// A Table has one row for each entity, in their order.
type Table struct {
	Schema bigquery.Schema
	Rows   []Row
}

// Build infers the table of some entities of one kind. Keys into an entity's
// own project show app, such as "s~shop". Others show their project, after
// app's location prefix.
//
// It fails where nothing says what `bq load` does: if two names make one
// column, or if one entity has values for both `a` and `a.b`.
func Build(app string, entities []*pb.Entity) (Table, error) {
	root := &shape{keyed: true}
	records := make([]*record, len(entities))
	for i, e := range entities {
		var err error
		if records[i], err = (reader{app, e.GetKey().GetPartitionId().GetProjectId()}).record(e); err != nil {
			return Table{}, fmt.Errorf("entity %s: %w", pathText(e.GetKey()), err)
		}
		root.observe(records[i])
	}
	table := Table{Schema: append(root.schema(),
		&bigquery.FieldSchema{Name: "__error__", Type: bigquery.StringFieldType, Repeated: true},
		&bigquery.FieldSchema{Name: "__has_error__", Type: bigquery.BooleanFieldType})}
	if err := checkNames(table.Schema); err != nil {
		return Table{}, err
	}
	for _, r := range records {
		row := root.row(r)
		row["__error__"], row["__has_error__"] = []bigquery.Value{}, false
		table.Rows = append(table.Rows, row)
	}
	return table, nil
}
