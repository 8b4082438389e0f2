package publish

import (
	"context"
	"fmt"
	"slices"

	"cloud.google.com/go/bigquery"

	"github.com/kindsync/kindsync/internal/bqsync/plan"
	"github.com/kindsync/kindsync/internal/bqsync/schema"
	"github.com/kindsync/kindsync/internal/bqsync/table"
	"github.com/kindsync/kindsync/internal/bqsync/warehouse"
	"github.com/kindsync/kindsync/internal/plural"
)

// inspectedValues is the most values of kept rows that are inspected. Beyond it, every value that could contain a restricted property is
// assumed to contain one.
const inspectedValues = 500_000

// HarmedKeptRows counts the existing kept rows that a plan would remove or clear values in. Of the plan's restrictions, it considers only
// those in counted.
func (d *Destination) HarmedKeptRows(ctx context.Context, p plan.Plan, counted schema.Spec) (int64, error) {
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
		if search.Values, err = d.clearing(ctx, kept, d.restrictionOf(p, counted)); err != nil {
			return 0, err
		}
		search.Values.Columns = append(search.Values.Columns, d.lostColumns(p, retyped)...)
	}
	return d.count(ctx, kept, search)
}

// lostColumns lists the columns whose values do not fit in wanted, except those that a restriction clears anyway.
func (d *Destination) lostColumns(p plan.Plan, wanted bigquery.Schema) []string {
	lost := warehouse.Lost(d.Metadata.Schema, wanted)
	rules, err := d.restrictionOf(p, p.Kept.Clears).rules()
	if err != nil {
		return lost
	}
	return table.Subtract(lost, slices.Sorted(slices.Values(d.Columns.Restricted(rules).Columns)))
}

func (d *Destination) count(ctx context.Context, rows warehouse.RowSet, s warehouse.Search) (int64, error) {
	if s.IsEmpty() {
		return 0, nil
	}
	found, err := queryOne[warehouse.Found](ctx, d, rows.Count(s))
	return found.Rows, err
}

func (d *Destination) restrictionOf(p plan.Plan, spec schema.Spec) restriction {
	r := restriction{spec: spec, hashed: d.stored.Published.Hash}
	if p.Rewrites && p.Kept.Marks {
		r.guarded = p.Guarded
	}
	return r
}

// clearing chooses the values to remove from rows that cannot be read again. That includes any value that it could not inspect.
func (d *Destination) clearing(ctx context.Context, rows warehouse.RowSet, r restriction) (warehouse.Clearing, error) {
	found, err := d.findRestricted(ctx, rows, r, inspectedValues)
	for _, column := range found.unread {
		found.AddAll(column)
	}
	return found.Clearing, err
}

// countGuarded counts the rows whose overflow has to be cleared because it holds a guarded property. No request has asked for that, so
// every such run needs discardKept.
func (d *Destination) countGuarded(ctx context.Context, rows warehouse.RowSet, p plan.Plan) (int64, error) {
	values, err := d.clearing(ctx, rows, d.restrictionOf(p, schema.Spec{}))
	if err != nil {
		return 0, err
	}
	return d.count(ctx, rows, warehouse.Search{Values: values})
}

// warnOfSpared returns a warning if some of the rows still hold values that the plan's settings exclude.
func (d *Destination) warnOfSpared(ctx context.Context, rows warehouse.RowSet, p plan.Plan) ([]string, error) {
	values, err := d.clearing(ctx, rows, restriction{spec: schema.Spec{Exclude: p.Kept.Spares, Raw: p.Settings.Raw}})
	if err != nil {
		return nil, err
	}
	n, err := d.count(ctx, rows, warehouse.Search{Values: values})
	if n == 0 {
		return nil, err
	}
	return []string{fmt.Sprintf("%s excluded values, because the release that accepted those exclude patterns did not apply them to kept rows. "+
		"To clear those values, sync the kind with discardKept=%d.", plural.Phrase(n, "kept row still holds", "kept rows still hold"), n)}, err
}
