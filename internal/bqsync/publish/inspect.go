package publish

import (
	"context"
	"time"

	"github.com/kindsync/kindsync/internal/bqsync/table"
	"github.com/kindsync/kindsync/internal/bqsync/warehouse"
)

// sampledValues is how many a check for a restored copy looks into. The rows' timestamps are its other evidence.
const sampledValues = 2000

// Inspect fills in the parts of Target that take a query, where there is reason to ask.
// The table's contents were last known to be right when it had been modified at checked.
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

// Namespaces returns those that the table has rows of, or all if they are too many to name.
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
