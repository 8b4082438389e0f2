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
	"github.com/kindsync/kindsync/internal/bqsync/table"
	"github.com/kindsync/kindsync/internal/parallel"
	"github.com/kindsync/kindsync/internal/problem"
)

func (k Keeper) checkAllowed(view bqname.Ref) error {
	if k.Config.AllowsDestination(view.Project, view.Dataset) {
		return nil
	}
	return problem.New(problem.Forbidden, fmt.Sprintf("parameter exportViews: %s:%s is not an allowed destination", view.Project, view.Dataset),
		"Add it to the service's ALLOWED_DESTINATIONS.")
}

// CheckDatasets refuses a new exportViews or exportLike that could not work for the tables of ref's dataset.
func (k Keeper) CheckDatasets(ctx context.Context, ref bqname.Ref, before, after table.Values) error {
	return parallel.Do(
		func() error {
			if after.ExportViews == "" || after.ExportViews == before.ExportViews {
				return nil
			}
			return k.checkViewDataset(ctx, ref, after.ExportView(ref))
		},
		func() error {
			if after.ExportLike == "" || after.ExportLike == before.ExportLike {
				return nil
			}
			like := after.LoadedTable(ref, ref.Table)
			const remedy = "Name the dataset that holds the tables from bq load. Do not name a table."
			if like.Project == ref.Project && like.Dataset == ref.Dataset {
				return problem.BadParameter("exportLike", "that is the dataset of the synced tables", remedy)
			}
			found, err := k.Warehouse.FindDataset(ctx, like)
			if err == nil && found == nil {
				return problem.New(problem.NotFound, fmt.Sprintf("parameter exportLike: %s:%s does not exist", like.Project, like.Dataset), remedy)
			}
			return err
		},
	)
}

func (k Keeper) checkViewDataset(ctx context.Context, ref, view bqname.Ref) error {
	if strings.EqualFold(view.Dataset, ref.Dataset) || strings.HasSuffix(view.Dataset, bqname.StagingSuffix) {
		return problem.BadParameter("exportViews", "an export view has its table's name, so it needs a dataset of its own, which cannot be a staging dataset", "Name another dataset.")
	}
	if err := k.checkAllowed(view); err != nil {
		return err
	}
	var ofTable, ofView *bigquery.DatasetMetadata
	err := parallel.Do(
		func() (err error) { ofTable, err = k.Warehouse.FindDataset(ctx, ref); return err },
		func() (err error) { ofView, err = k.Warehouse.FindDataset(ctx, view); return err },
	)
	if err != nil || ofView == nil {
		return err
	}
	return checkLocation("exportViews", view, ofView.Location, cmp.Or(ofTable, &bigquery.DatasetMetadata{Location: k.Config.BigQueryLocation}).Location)
}

func checkLocation(parameter string, other bqname.Ref, theirs, ours string) error {
	if ours == "" || strings.EqualFold(theirs, ours) {
		return nil
	}
	return problem.New(problem.Conflict, fmt.Sprintf("parameter %s: dataset %s is in %s and the synced tables are in %s, and no query can span two locations", parameter, other.Dataset, theirs, ours),
		"Choose a dataset in the same location as the synced tables.")
}

// CheckView refuses a new export view whose name is taken, unless it is taken by the loaded table that the
// view will replace.
func (k Keeper) CheckView(ctx context.Context, t table.Table, settings table.Values) error {
	view := settings.ExportView(t.Ref)
	if view == (bqname.Ref{}) || view == t.Export.View || view == settings.LoadedTable(t.Ref, t.Source.Kind) {
		return nil
	}
	_, err := k.viewOf(t.Ref, view).Find(ctx)
	return err
}

// Loaded returns the loaded table to compare a synced table with, or a problem if ref is not one.
func (k Keeper) Loaded(ctx context.Context, d *publish.Destination, ref bqname.Ref) (*bigquery.TableMetadata, error) {
	const remedy = "Name the table that bq load has made of the kind's export, as with=PROJECT:DATASET.TABLE."
	found, err := k.Warehouse.Find(ctx, ref)
	switch {
	case err != nil:
		return nil, err
	case found == nil:
		return nil, problem.New(problem.NotFound, fmt.Sprintf("parameter with: there is no table %s", ref), remedy)
	case isExportView(found):
		return nil, problem.BadParameter("with", fmt.Sprintf("%s is a view of a synced table, so a comparison with it could only agree", ref), remedy)
	case !exportshape.IsLoaded(found.Schema):
		return nil, problem.BadParameter("with", fmt.Sprintf("table %s was not loaded from an export: it has no __key__ RECORD", ref), remedy)
	}
	return found, checkLocation("with", ref, found.Location, d.Metadata.Location)
}
