package publish

import (
	"context"
	"slices"
	"strings"

	"cloud.google.com/go/bigquery"

	"github.com/kindsync/kindsync/internal/bqsync/plan"
	"github.com/kindsync/kindsync/internal/bqsync/schema"
	"github.com/kindsync/kindsync/internal/bqsync/warehouse"
)

// This file adds the jobs that a publication needs besides its MERGE.

// compared returns the columns that the MERGE compares to tell whether a row has changed, or nil for all columns. Only whole rows reveal
// new settings and manual edits, but comparing them doubles the bytes billed.
func (d *Destination) compared(p plan.Plan, staged Staged) []string {
	if p.DeletesUnread() || len(staged.Tables) > 1 || staged.HasSurplus || p.Choice == plan.OneKey && d.isEdited() {
		return nil
	}
	columns := []string{schema.ColVersion, schema.ColUpdated, schema.ColCreated}
	if stamp := staged.Columns.PathOf(p.Stamp); p.Choice == plan.ByStamps && stamp != nil {
		columns = append(columns, stamp[0])
	}
	return columns
}

func (d *Destination) isEdited() bool { return d.stored.Published.IsEdited(d.Target.Modified) }

// surplus counts the surplus rows that a run removes. orphans counts those that are the only trace of a deleted entity, and so cannot be
// read again.
type surplus struct{ rows, orphans int64 }

// findSurplus counts surplus rows only if there may be some: a comparison has found them, or a full run is rewriting the table or finds it
// edited.
func (d *Destination) findSurplus(ctx context.Context, p plan.Plan, staged Staged) (surplus, error) {
	suspected := p.DeletesUnread() && p.Keys == nil && d.Target.Rows > 0 && (p.Rewrites || d.isEdited())
	if !staged.HasSurplus && !suspected {
		return surplus{}, nil
	}
	found, err := queryOne[warehouse.Surplus](ctx, d, warehouse.CountSurplus(d.Table(), ScopeOf(p)))
	if err != nil || found.Keyless == 0 || !p.Kept.IncludesUnmarked && !d.Target.HasDeletedColumn || !d.has(schema.ColOrder) {
		return surplus{rows: found.Rows}, err
	}
	orphans, err := queryOne[warehouse.Surplus](ctx, d, warehouse.CountOrphans(d.Table(), staged.Tables[0], ScopeOf(p), p.Kept.IncludesUnmarked))
	return surplus{found.Rows, orphans.Rows}, err
}

// addRepairs adds a job before the MERGE that removes surplus rows, and one after it that saves the integers of kept rows that FLOAT would
// round.
func (d *Destination) addRepairs(p plan.Plan, staged Staged, wanted bigquery.Schema, surplus surplus, out *Publication) {
	merged := warehouse.Table{Ref: d.stored.Ref, Columns: wanted}
	if swaps := len(out.Jobs) > 1; swaps {
		merged.Ref = staged.Spare
	}
	if widened := d.widened(staged.Columns); len(widened) > 0 && p.Kept.Marks {
		out.Jobs = slices.Insert(out.Jobs, out.MergeJob+1, warehouse.Rescue(d.Table(), merged.Ref, widened, staged.ReadTime))
	}
	if surplus.rows > 0 {
		out.Jobs, out.MergeJob = slices.Insert(out.Jobs, out.MergeJob, warehouse.Purge(merged, ScopeOf(p))), out.MergeJob+1
	}
}

// widened lists the columns that are INTEGER in the table and FLOAT in columns.
func (d *Destination) widened(columns *schema.Schema) []warehouse.Widened {
	if d.Metadata == nil {
		return nil
	}
	return warehouse.WidenedIn(d.Metadata.Schema, columns.Table(), columns)
}

// WidensGuarded reports whether the schema widens a column whose values have to stay out of overflow.
func (d *Destination) WidensGuarded(p plan.Plan, columns *schema.Schema) bool {
	return slices.ContainsFunc(d.widened(columns), func(w warehouse.Widened) bool {
		return slices.ContainsFunc(p.Guarded, func(guarded string) bool { return isWithin(w.Property, guarded) })
	})
}

func isWithin(path, outer string) bool { return strings.HasPrefix(path+".", outer+".") }
