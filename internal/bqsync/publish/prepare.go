package publish

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"time"

	"cloud.google.com/go/bigquery"

	"github.com/kindsync/kindsync/internal/bqsync/bqname"
	"github.com/kindsync/kindsync/internal/bqsync/plan"
	"github.com/kindsync/kindsync/internal/bqsync/schema"
	"github.com/kindsync/kindsync/internal/bqsync/table"
	"github.com/kindsync/kindsync/internal/bqsync/warehouse"
	"github.com/kindsync/kindsync/internal/plural"
)

// listedColumns bounds the lists of changed columns in a run's record.
const listedColumns = 1000

// Staged is what a run has ready to publish.
type Staged struct {
	Tables   []warehouse.Staged // in the order they were written
	Columns  *schema.Schema     // of the last
	ReadTime time.Time
	// Keys matches at least every staged key, or is zero.
	Keys warehouse.KeyFilter
	// HasSurplus means that a comparison has found surplus rows in the table.
	HasSurplus bool
	// Spare is an unused table name in the staging dataset, for a swap.
	Spare bqname.Ref
	// JobName is the prefix for the names of jobs that must run only once for these rows.
	JobName string
	// HasDeletes means that some keys were staged as delete markers.
	HasDeletes bool
	// HarmedVersions is how many past versions the run removes or changes. They count against discardKept, together with kept rows.
	HarmedVersions int64
	// Note stores a change to the record of the views at once, so that it survives if the run stops.
	Note func(context.Context, func(*table.Views)) error
	// StillWanted is called before the table is touched. Its error stops a worker that has been overtaken.
	StillWanted func(context.Context) error
}

// A Publication has the jobs that put staged rows into the table, and what is known in advance about their effect.
type Publication struct {
	Jobs     []warehouse.Job
	MergeJob int

	Removals       warehouse.Removals // counted only if the run has maxDeletes, or may harm kept rows
	Added, Widened []string           // columns
	Warnings       []string
}

// A DeleteLimitError reports that a run would delete more rows than its plan allows.
type DeleteLimitError struct{ error }

func (e DeleteLimitError) Unwrap() error { return e.error }

// Prepare makes the last checks, creates or alters the table, and returns the jobs that publish the staged rows. It changes no row of the
// table.
func (d *Destination) Prepare(ctx context.Context, p plan.Plan, staged Staged) (out Publication, err error) {
	merge := d.mergeOf(p, staged)
	before := new(schema.Schema).Table() // system columns are not reported as added
	if d.Metadata == nil {
		err = d.prepareNew(ctx, p, staged, merge, &out)
	} else {
		before = d.Metadata.Schema
		err = d.prepareExisting(ctx, p, staged, merge, &out)
	}
	added, widened := warehouse.Differences(before, staged.Columns.Table())
	out.Added, out.Widened = added[:min(len(added), listedColumns)], widened[:min(len(widened), listedColumns)]
	return out, err
}

func (d *Destination) mergeOf(p plan.Plan, staged Staged) warehouse.Merge {
	merge := warehouse.Merge{Target: warehouse.Table{Ref: d.stored.Ref}, Staged: staged.Tables, KeepDeleted: p.Kept.Marks, ReadTime: staged.ReadTime, Keys: staged.Keys, LostMarks: p.Kept.LostMarks}
	if p.DeletesUnread() {
		merge.Scope, merge.DeletesOutside = new(ScopeOf(p)), p.Rewrites
	}
	return merge
}

func (d *Destination) prepareNew(ctx context.Context, p plan.Plan, staged Staged, merge warehouse.Merge, out *Publication) error {
	metadata, warnings, err := d.newTable(p, staged.Columns)
	if err != nil {
		return err
	}
	if err := staged.StillWanted(ctx); err != nil {
		return err
	}
	created, err := d.warehouse.Create(ctx, d.stored.Ref, metadata)
	if err == nil && !created {
		err = fmt.Errorf("table %s appeared meanwhile", d.stored.Ref) // the next attempt checks who owns it
	}
	if err != nil {
		return err
	}
	merge.Target.Columns = metadata.Schema
	out.Jobs, out.Warnings = []warehouse.Job{merge.Job()}, warnings
	return d.Views.prepare(ctx, p, staged, merge, out)
}

func (d *Destination) prepareExisting(ctx context.Context, p plan.Plan, staged Staged, merge warehouse.Merge, out *Publication) (err error) {
	// The worker that created the table may have died before it removed the inherited expiries.
	if err := d.unexpire(ctx, p.Rewrites); err != nil {
		return err
	}
	current := d.Metadata.Schema
	wanted := withDeletedColumn(staged.Columns.Onto(current), p.Settings)
	merge.Target.Columns, merge.Compared = current, d.compared(p, staged)
	surplus, err := d.findSurplus(ctx, p, staged)
	if err != nil {
		return err
	}
	if out.Removals, err = d.checkRemovals(ctx, p, staged, merge, d.lostColumns(p, wanted), surplus); err != nil {
		return err
	}
	if merge.Clearing, err = d.clearKept(ctx, p, staged, wanted, out); err != nil {
		return err
	}
	clustering, warnings := d.clusteringFor(p.Settings, staged.Columns, wanted)
	out.Warnings = slices.Concat(out.Warnings, warnings, d.warnOfUnknownColumns(p))
	alteration := warehouse.Alteration{Owner: d.stored.Source.ID(), Clustering: clustering}
	if merge.Target.Columns = wanted; warehouse.OnlyAdds(current, wanted) {
		alteration.Columns, out.Jobs = wanted, []warehouse.Job{merge.Job()}
	} else if err := d.prepareSwap(ctx, p, staged.Spare, merge, &alteration, out); err != nil {
		return err
	}
	d.addRepairs(p, staged, wanted, surplus, out)
	if err := d.Views.prepare(ctx, p, staged, merge, out); err != nil {
		return err
	}
	if err := d.alterForRun(ctx, p, alteration, staged); err != nil {
		return err
	}
	if alteration.Columns == nil { // the table keeps its columns until the swap
		return d.Views.updateBeforeMerge(ctx, p, current, d.Columns, staged)
	}
	return d.Views.updateBeforeMerge(ctx, p, wanted, staged.Columns, staged)
}

func (d *Destination) alterForRun(ctx context.Context, p plan.Plan, alteration warehouse.Alteration, staged Staged) error {
	if !alteration.IsNeeded(d.Metadata) {
		return nil
	}
	// The metadata was read before this check, so its ETag makes the update fail if a later worker has changed the table.
	if err := staged.StillWanted(ctx); err != nil {
		return err
	}
	if err := d.Views.updateBeforeAlter(ctx, p, alteration.Columns, staged); err != nil {
		return err
	}
	return d.warehouse.Alter(ctx, d.stored.Ref, d.Metadata, alteration)
}

// checkRemovals enforces maxDeletes and discardKept. It also counts the rows to be marked as deleted, because BigQuery reports those as
// updates.
func (d *Destination) checkRemovals(ctx context.Context, p plan.Plan, staged Staged, merge warehouse.Merge, lost []string, surplus surplus) (warehouse.Removals, error) {
	mayHarm := p.Kept.MayExist || p.Kept.IncludesUnmarked || p.Rewrites && d.Target.HasDeletedColumn || surplus.orphans > 0
	if !d.Target.HasKeyColumn || p.Caps.MaxDeletes == nil && !mayHarm {
		return warehouse.Removals{}, nil
	}
	removals, err := queryOne[warehouse.Removals](ctx, d, merge.CountRemovals(lost, p.Kept.IncludesUnmarked, surplus.rows > 0))
	if err != nil {
		return removals, err
	}
	removals.Harmed += surplus.orphans
	if err := p.CheckDeletes(removals.Deletes); err != nil {
		return removals, DeleteLimitError{err}
	}
	return removals, p.CheckDiscards(plan.Harm{Kept: removals.Harmed, Versions: staged.HarmedVersions}, d.stored.Ref.String())
}

// clearKept chooses the values that a rewrite clears in the rows that it does not read.
func (d *Destination) clearKept(ctx context.Context, p plan.Plan, staged Staged, wanted bigquery.Schema, out *Publication) (warehouse.Clearing, error) {
	if d.Target.Rows == 0 {
		return warehouse.Clearing{}, nil
	}
	unread := warehouse.RowSet{Table: d.Table(), NotStaged: staged.Tables[0].Ref}
	warnings, err := d.warnOfSpared(ctx, unread, p)
	if out.Warnings = append(out.Warnings, warnings...); err != nil {
		return warehouse.Clearing{}, err
	}
	guarded, err := d.countGuarded(ctx, unread, p)
	if err := cmp.Or(err, p.CheckDiscards(plan.Harm{Kept: guarded, Versions: staged.HarmedVersions}, d.stored.Ref.String())); err != nil {
		return warehouse.Clearing{}, err
	}
	c, err := d.clearing(ctx, unread, d.restrictionOf(p, p.Kept.Clears))
	return c.Without(warehouse.Lost(d.Metadata.Schema, wanted)), err
}

func (d *Destination) warnOfUnknownColumns(p plan.Plan) []string {
	rules, err := p.Settings.Rules()
	if err != nil || !p.Rewrites {
		return nil
	}
	foreign := d.Columns.Restricted(rules).Foreign
	if len(foreign) == 0 {
		return nil
	}
	return []string{fmt.Sprintf("A column that is not known to hold a property keeps its values, even if it matches exclude or hash: %s. Drop any such column that should go.", plural.Names(foreign))}
}
