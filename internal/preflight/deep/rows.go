package deep

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"maps"
	"slices"

	"cloud.google.com/go/bigquery"
	"google.golang.org/api/iterator"

	"github.com/kindsync/kindsync/internal/bqsync/schema"
)

const reportRows = "Tables could hold wrong values. Report it, with this message."

// A row is an entity as a table holds it.
type row[Entity any] struct {
	id     int64
	entity Entity
}

// readRows reads a whole table. It converts rows to entities through JSON, because JSON tags can match any column name.
func readRows[Entity any](ctx context.Context, table *bigquery.Table) (rows []row[Entity], err error) {
	for results := table.Read(ctx); ; {
		var columns map[string]bigquery.Value
		err := results.Next(&columns)
		if errors.Is(err, iterator.Done) {
			return rows, nil
		}
		if err != nil {
			return nil, err
		}
		for _, column := range results.Schema {
			if text, ok := columns[column.Name].(string); ok && column.Type == bigquery.JSONFieldType {
				columns[column.Name] = json.RawMessage(text)
			}
		}
		var r row[Entity]
		r.id, _ = columns[schema.ColID].(int64)
		encoded, err := json.Marshal(columns)
		if err == nil {
			err = json.Unmarshal(encoded, &r.entity)
		}
		if err != nil {
			return nil, disproved(reportRows, "the row of entity %d does not have the entity's types: %v", r.id, err)
		}
		rows = append(rows, r)
	}
}

// compare returns a problem unless there is exactly one row for each entity, with its values.
func compare[Entity any](rows []row[Entity], entities map[int64]Entity) error {
	var ids []int64
	for _, r := range rows {
		ids = append(ids, r.id)
	}
	slices.Sort(ids)
	if wanted := slices.Sorted(maps.Keys(entities)); !slices.Equal(ids, wanted) {
		return disproved(reportRows, "the table has rows for the IDs %v, and the kind has %v", ids, wanted)
	}
	for _, r := range rows {
		// Equal doubles have equal text here, however BigQuery wrote them.
		got, errGot := json.Marshal(r.entity)
		want, errWant := json.Marshal(entities[r.id])
		if err := errors.Join(errGot, errWant); err != nil {
			return err
		}
		if !bytes.Equal(got, want) {
			return disproved(reportRows, "the row of entity %d holds %.400s, and the entity %.400s", r.id, got, want)
		}
	}
	return nil
}
