package publish

import (
	"context"
	"fmt"

	"github.com/kindsync/kindsync/internal/bqsync/plan"
	"github.com/kindsync/kindsync/internal/bqsync/schema"
	"github.com/kindsync/kindsync/internal/bqsync/table"
	"github.com/kindsync/kindsync/internal/parallel"
	"github.com/kindsync/kindsync/internal/problem"
)

// This file keeps the views from exposing protected values, and from replacing other tables that have their names.

// CheckNew refuses a view that a request would add, and that cannot be made.
func (v *Views) CheckNew(ctx context.Context, p plan.Plan) error {
	var added table.Values
	if v.d.stored.Flushing.Lag == 0 || !v.d.stored.IsPublished() {
		added.Lag = p.Settings.Lag
	}
	if v.d.stored.Published.History == 0 {
		added.History = p.Settings.History
	}
	_, err := v.check(ctx, added)
	return err
}

// check returns a problem if the views that the settings call for cannot be created. It also reports whether the table has row access
// policies.
func (v *Views) check(ctx context.Context, settings table.Values) (hasRowPolicies bool, err error) {
	var steps []func() error
	for _, r := range roles {
		if r.isWanted(settings) {
			steps = append(steps, func() error { _, err := v.find(ctx, r); return err })
		}
	}
	if len(steps) > 0 && v.d.Metadata != nil {
		steps = append(steps, func() (err error) {
			hasRowPolicies, err = v.d.warehouse.HasRowAccessPolicies(ctx, v.d.stored.Ref)
			return err
		})
	}
	if err = parallel.Do(steps...); hasRowPolicies {
		err = problem.New(problem.Conflict, fmt.Sprintf("table %s has row access policies, which the views for lag and history could not enforce", v.d.stored.Ref),
			"Drop the policies, or do without the views: pass reset=lag,history if they are stored.")
	}
	return hasRowPolicies, err
}

// Protect is called at the start of a run that publishes. It copies the table's policy tags and masking rules to the logs and archives. If
// the table has gained row access policies, it drops the views. The logs and archives can stay, because the views' readers have no access
// to them.
func (v *Views) Protect(ctx context.Context, p plan.Plan) error {
	hasRowPolicies, refusal := v.check(ctx, p.Settings)
	if hasRowPolicies {
		for _, r := range roles {
			if err := v.remove(ctx, r); err != nil {
				return err
			}
		}
	}
	for _, tables := range [][]backing{v.logs, v.archives} {
		for i := range tables {
			protected := cloneFields(tables[i].Columns)
			schema.CarryPolicies(v.d.Columns.Table(), protected)
			if err := v.alter(ctx, &tables[i], protected); err != nil {
				return err
			}
		}
	}
	return refusal
}
