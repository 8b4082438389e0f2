// Package exportview keeps a table's export view, and compares the table with a loaded table. A loaded table
// is one that bq load has made from a Datastore export, and an export view has the same columns as one.
package exportview

import (
	"cmp"
	"context"
	"fmt"
	"strings"

	"cloud.google.com/go/bigquery"

	"github.com/kindsync/kindsync/internal/bqsync/bqname"
	"github.com/kindsync/kindsync/internal/bqsync/exportshape"
	"github.com/kindsync/kindsync/internal/bqsync/publish"
	"github.com/kindsync/kindsync/internal/bqsync/runstate"
	"github.com/kindsync/kindsync/internal/bqsync/table"
	"github.com/kindsync/kindsync/internal/bqsync/warehouse"
	"github.com/kindsync/kindsync/internal/config"
	"github.com/kindsync/kindsync/internal/plural"
	"github.com/kindsync/kindsync/internal/problem"
)

// A Keeper keeps export views and prepares comparisons, for any table.
type Keeper struct {
	Config    config.Config
	State     *runstate.Store
	Warehouse *warehouse.Warehouse
}

// A Sync describes a run that has just published.
type Sync struct {
	Destination *publish.Destination // as the run has left it
	Table       table.Table
	Settings    table.Values
	// MayOverflow means that the run may have put a property into overflow.
	MayOverflow bool
	// StillWanted is called before a view is touched. Its error stops a worker that has been overtaken.
	StillWanted func(context.Context) error
}

// Kept is the result of Keep: what to store in the table's record, and what to report on the run.
type Kept struct {
	table.Export
	Unfilled, Warnings []string
}

// listedColumns bounds the list of unfilled columns in a run's record.
const listedColumns = 200

// ownerSuffix ends the owner label of every export view.
const ownerSuffix = "_export"

// Keep creates, updates or removes a table's export view. It is safe to repeat. Its result must be stored even
// if it also returns an error.
func (k Keeper) Keep(ctx context.Context, s Sync) (Kept, error) {
	ref, kept := s.Table.Ref, Kept{Export: s.Table.Export}
	view, loaded := s.Settings.ExportView(ref), s.Settings.LoadedTable(ref, s.Table.Source.Kind)
	like, err := k.shapeOf(ctx, ref, loaded)
	if err != nil {
		return kept, err
	}
	var current *bigquery.TableMetadata
	if view != (bqname.Ref{}) {
		current, err = k.viewOf(ref, view).Find(ctx)
	}
	if problem.Is(err, problem.Conflict) && view == loaded {
		kept.Warnings = []string{fmt.Sprintf(
			"Table %s is still there, so no view has taken its place. Its shape is remembered: drop it when you are ready, and sync again.", view)}
		// Until the loaded table is dropped, any view that the table has in another dataset is kept up to date.
		if view, err = kept.View, nil; view == loaded {
			view, kept.Export = bqname.Ref{}, table.Export{}
		} else if view != (bqname.Ref{}) {
			current, err = k.viewOf(ref, view).Find(ctx)
		}
	}
	if err != nil {
		return kept, err
	}
	if view != (bqname.Ref{}) {
		if err := k.update(ctx, s, viewState{view, loaded, current, like}, &kept); err != nil {
			return kept, err
		}
	}
	if kept.View != view && kept.View != (bqname.Ref{}) {
		if err := k.viewOf(ref, kept.View).Remove(ctx, s.StillWanted); err != nil {
			return kept, err
		}
	}
	if kept.View = view; view == (bqname.Ref{}) {
		kept.Overflowing = nil
	}
	return kept, nil
}

// A viewState is an export view as BigQuery has it, with the loaded table whose columns it copies. current and
// like are nil if there is no such view or table.
type viewState struct {
	view, loaded bqname.Ref
	current      *bigquery.TableMetadata
	like         bigquery.Schema
}

func (k Keeper) update(ctx context.Context, s Sync, v viewState, kept *Kept) error {
	if err := k.checkAllowed(v.view); err != nil {
		return err
	}
	d := s.Destination
	if s.MayOverflow || kept.View != v.view || s.Table.Views.Trouble != nil {
		overflowing, err := d.Overflowing(ctx)
		if err != nil {
			return err
		}
		kept.Overflowing = overflowing
	}
	query := exportshape.Source{Table: d.Table(), Columns: d.Columns, Project: s.Table.Source.Project, Overflowing: kept.Overflowing}.View(exportshape.Shape(d.Columns, v.like))
	kept.Unfilled = query.Unfilled[:min(len(query.Unfilled), listedColumns)]
	changed, err := k.put(ctx, s, v.view, query.SQL, v.current)
	if changed {
		kept.View = cmp.Or(kept.View, v.view) // so that a reset finds it, even if it could not be authorized
		kept.Warnings = append(kept.Warnings, v.warnings(query)...)
	}
	if (changed || s.MayOverflow) && len(query.Partial) > 0 {
		kept.Warnings = append(kept.Warnings, fmt.Sprintf("In view %s, the types of these columns may have no place for some values, which the view shows as NULL: %.1000s. "+
			"The table itself has the complete values.", v.view, strings.Join(query.Partial, ", ")))
	}
	return err
}

func (v viewState) warnings(query exportshape.View) []string {
	switch {
	case v.like == nil && v.loaded != bqname.Ref{}:
		return []string{fmt.Sprintf("There is no table %s that was loaded from an export, so view %s takes its columns from the synced table.", v.loaded, v.view)}
	case len(query.Unfilled) > 0:
		return []string{fmt.Sprintf("In view %s, %s NULL, because no published property has the same name and type: %.1000s.",
			v.view, plural.Phrase(len(query.Unfilled), "column is", "columns are"), strings.Join(query.Unfilled, ", "))}
	}
	return nil
}

// shapeOf returns the columns of the loaded table. If that table is gone, it returns the ones that were
// remembered, or nil.
func (k Keeper) shapeOf(ctx context.Context, ref, loaded bqname.Ref) (bigquery.Schema, error) {
	if loaded == (bqname.Ref{}) {
		return nil, nil
	}
	found, err := k.Warehouse.Find(ctx, loaded)
	if err != nil {
		return nil, err
	}
	var fields bigquery.Schema
	if found != nil && !isExportView(found) && exportshape.IsLoaded(found.Schema) {
		fields = exportshape.Bare(found.Schema)
	}
	return k.State.RememberShape(ctx, ref, loaded, fields)
}

func isExportView(t *bigquery.TableMetadata) bool {
	return t.Type == bigquery.ViewTable && strings.HasSuffix(t.Labels[warehouse.OwnerLabel], ownerSuffix)
}

// viewOf returns the export view of a table, under the given name.
func (k Keeper) viewOf(ref, name bqname.Ref) publish.OwnedView {
	return publish.OwnedView{
		Warehouse: k.Warehouse, Ref: name, Owner: table.Digest(ref.String()) + ownerSuffix, Reads: ref,
		Description: fmt.Sprintf("The rows of %s in the shape of a loaded export, kept by Kindsync.", ref),
		NameTaken: problem.New(problem.Conflict, fmt.Sprintf("exportViews needs the name %s for its view, and something else has it", name),
			"Choose another dataset. If that name belongs to a table from bq load that the view should replace, set exportLike to the same dataset."),
	}
}

func (k Keeper) put(ctx context.Context, s Sync, view bqname.Ref, sql string, current *bigquery.TableMetadata) (changed bool, err error) {
	if len(sql) > warehouse.MaxViewBytes {
		return false, problem.New(problem.OverLimit, fmt.Sprintf("the view %s needs %d bytes of SQL, which is more than BigQuery allows", view, len(sql)),
			"Publish fewer columns with include or json and rebuild=true, or pass reset=exportViews.")
	}
	if current == nil {
		if err := k.Warehouse.EnsureViewDataset(ctx, view, s.Table.Ref); err != nil {
			return false, err
		}
	}
	return k.viewOf(s.Table.Ref, view).Put(ctx, sql, current, s.StillWanted)
}
