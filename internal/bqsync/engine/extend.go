package engine

import (
	"context"
	"fmt"

	"github.com/kindsync/kindsync/internal/bqsync/runstate"
	"github.com/kindsync/kindsync/internal/bqsync/schema"
	"github.com/kindsync/kindsync/internal/bqsync/warehouse"
)

// extend adds the columns that some entities need, corrects those that the sample got wrong, and has those entities read
// again. One worker does it after seeing every shape, so column names do not depend on the order of the scan.
func (e *Engine) extend(ctx context.Context, run *runstate.Run) error {
	d, _, err := e.review(ctx, run)
	if err != nil {
		return err
	}
	if run.Work.Rereads != nil {
		return e.prepare(ctx, run, d)
	}
	if err := e.reconsider(ctx, run); err != nil {
		return err
	}
	tables, stagedColumns, err := e.stagedTables(ctx, run)
	if err != nil {
		return err
	}
	staged := tables[len(tables)-1]
	if run.Plan.DeletesUnread() {
		if err := e.countMisses(ctx, run, d, staged); err != nil {
			return err
		}
	}
	columns, err := e.extended(ctx, run, stagedColumns)
	if err != nil {
		return err
	}
	if err := d.CheckPolicies(columns); err != nil {
		return err
	}
	changes := schema.Compare(stagedColumns, columns)
	reread := warehouse.Reread{
		Staged:     staged,
		Columns:    columns.Table(),
		Markers:    run.Counts.Report.NeedNewColumns > 0,
		Retyped:    changes.Retyped,
		Overflowed: !changes.Convertible,
	}
	if d.Target.Exists && !run.Plan.InfersAfresh {
		reread.Target = d.Table()
	}
	job, some := reread.Job()
	if !some {
		return e.prepare(ctx, run, d)
	}
	keys, err := e.listKeys(ctx, run, staged.Ref.Table, job, columns)
	switch {
	case err != nil:
		return err
	case keys.Count == 0 && reread.Markers:
		return fmt.Errorf("staging table %s lacks the keys that need new columns", staged.Ref.Table)
	case keys.Count == 0:
		return e.prepare(ctx, run, d)
	case reread.Overflowed:
		run.Counts.Report.Overflows = nil // the second staging table counts those that remain
	}
	// A streamed table takes minutes to show a new column, so the rows go to a second one.
	run.Work.Rereads, run.Work.WidensGuarded = keys, d.WidensGuarded(run.Plan, columns)
	return e.copyKeys(ctx, run, keys, columns)
}

func (e *Engine) extended(ctx context.Context, run *runstate.Run, columns *schema.Schema) (*schema.Schema, error) {
	report := run.Counts.Report
	if report.NeedNewColumns == 0 && !report.Profiled {
		return columns, nil
	}
	rules, err := run.Plan.Settings.Rules()
	if err != nil {
		return nil, err
	}
	profile := schema.NewProfile(nil)
	if err := e.State.AddProfiles(ctx, run, profile); err != nil {
		return nil, err
	}
	return schema.Extend(schema.Recount(columns, profile, report.Fits), profile, rules), nil
}
