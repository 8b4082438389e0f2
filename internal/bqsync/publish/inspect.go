package publish

import (
	"context"
	"time"

	"github.com/kindsync/kindsync/internal/bqsync/table"
	"github.com/kindsync/kindsync/internal/bqsync/warehouse"
)

// sampledValues is how many values the check for a restored copy inspects. That check also uses the rows' timestamps.
const sampledValues = 2000

// Inspect runs the queries that Target.Questions calls for, and fills in Target with the answers. checked is the table's modification time
// when its contents were last known to be right.
func (d *Destination) Inspect(ctx context.Context, checked time.Time) error {
	if d.Unusable != nil {
		return nil
	}
	questions := d.Target.Questions(d.stored, checked)
	if !questions.Namespaces.IsEmpty() {
		found, err := d.Namespaces(ctx)
		if err != nil {
			return err
		}
		d.Target.Namespaces = found.Within(questions.Namespaces)
	}
	if !questions.Restored {
		return nil
	}
	rows := warehouse.RowSet{Table: d.Table(), NotKept: d.stored.KeptBeforeFormat2}
	was := d.stored.Published
	values, err := d.findRestricted(ctx, rows, restriction{spec: was.Spec, hashed: was.Hash}, sampledValues)
	if err != nil {
		return err
	}
	follows := scopeOf(d.stored.Settings.Namespaces.With(d.Target.Namespaces))
	found, err := queryOne[warehouse.Found](ctx, d, rows.Count(warehouse.Search{Values: values.Clearing, Scope: follows, Outside: was.HadOthers}))
	d.Target.HoldsRestricted, d.Target.Newest = found.Rows > 0, found.Newest.Timestamp
	return err
}

// Namespaces returns the namespaces that have rows in the table, or all namespaces if there are too many to name.
func (d *Destination) Namespaces(ctx context.Context) (table.Namespaces, error) {
	if d.Target.Rows == 0 || d.Unusable != nil {
		return table.Namespaces{}, nil
	}
	var names []string
	for row, err := range query[warehouse.Namespace](ctx, d, warehouse.Namespaces(d.stored.Ref), table.MaxNamedNamespaces+1) {
		if err != nil {
			return table.Namespaces{}, err
		}
		names = append(names, row.Name)
	}
	return table.Named(names...).With(table.Namespaces{All: len(names) > table.MaxNamedNamespaces}), nil
}
