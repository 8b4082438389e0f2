package publish

import (
	"context"
	"fmt"
	"slices"

	"github.com/kindsync/kindsync/internal/bqsync/plan"
	"github.com/kindsync/kindsync/internal/bqsync/warehouse"
)

// HarmedKeptRows counts the rows kept so far that a plan would remove, or take a
// value from. Of the patterns that it clears, only the given ones count.
func (d *Destination) HarmedKeptRows(ctx context.Context, p plan.Plan, exclude []string) (int64, error) {
	if !p.Publishes || !p.Kept.MayExist || p.Keys != nil || d.Unusable != nil {
		return 0, nil
	}
	kept := warehouse.RowSet{Table: d.Table(), Kept: true}
	search := warehouse.Search{Scope: ScopeOf(p), Inside: !p.Kept.Marks, Outside: p.Rewrites && !p.Scope().All}
	if p.Kept.Marks {
		retyped, err := d.retyped(p)
		if err != nil {
			return 0, err
		}
		if search.Values, err = d.clearing(ctx, kept, exclude); err != nil {
			return 0, err
		}
		search.Values.Columns = append(search.Values.Columns, warehouse.Lost(d.Metadata.Schema, retyped)...)
	}
	return d.count(ctx, kept, search)
}

func (d *Destination) count(ctx context.Context, rows warehouse.RowSet, s warehouse.Search) (int64, error) {
	if !s.Inside && !s.Outside && len(s.Values.Columns)+len(s.Values.JSON) == 0 {
		return 0, nil
	}
	found, err := queryOne[warehouse.Found](ctx, d, rows.Count(s))
	return found.Rows, err
}

// clearing chooses what has to go from rows that cannot be read again. A value that was not looked into goes too.
func (d *Destination) clearing(ctx context.Context, rows warehouse.RowSet, exclude []string) (warehouse.Clearing, error) {
	c, unread, err := d.excludedValues(ctx, rows, exclude, inspectedJSONValues)
	if len(unread) > 0 {
		c = warehouse.Clearing{Columns: slices.Concat(c.Columns, unread)}
	}
	return c, err
}

// warnOfSpared says how many of the rows keep values that the plan's settings exclude.
func (d *Destination) warnOfSpared(ctx context.Context, rows warehouse.RowSet, p plan.Plan) ([]string, error) {
	values, err := d.clearing(ctx, rows, p.Kept.Spares)
	if err != nil {
		return nil, err
	}
	n, err := d.count(ctx, rows, warehouse.Search{Values: values})
	if n == 0 {
		return nil, err
	}
	return []string{fmt.Sprintf("%d kept rows still hold values that were excluded before exclude reached such rows. "+
		"To clear those values, sync the kind with discardKept=%[1]d.", n)}, err
}
