package admit

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"sync/atomic"

	"cloud.google.com/go/bigquery"

	"github.com/kindsync/kindsync/internal/bqsync/bqname"
	"github.com/kindsync/kindsync/internal/bqsync/exportview"
	"github.com/kindsync/kindsync/internal/bqsync/plan"
	"github.com/kindsync/kindsync/internal/bqsync/price"
	"github.com/kindsync/kindsync/internal/bqsync/table"
	"github.com/kindsync/kindsync/internal/parallel"
	"github.com/kindsync/kindsync/internal/problem"
)

func (g *Gate) exports() exportview.Keeper {
	return exportview.Keeper{Config: g.Config, State: g.State, Warehouse: g.Warehouse}
}

// checkExportView refuses a new exportViews or exportLike that could not work for one table. It skips the children of a kind=* request: the
// parent has checked the datasets, and a view whose name is taken should not keep a kind from being synced.
func (g *Gate) checkExportView(ctx context.Context, c *checked) error {
	before, after := table.Apply(c.in.Dataset, c.in.Table, table.Change{}), c.plan.Settings
	if c.in.Request.Child || before.ExportViews == after.ExportViews && before.ExportLike == after.ExportLike {
		return nil
	}
	if err := g.exports().CheckDatasets(ctx, c.in.Table.Ref, before, after); err != nil {
		return err
	}
	return g.exports().CheckView(ctx, c.in.Table, after)
}

// loaded returns the metadata of the loaded table that the request compares the synced table with.
func (g *Gate) loaded(ctx context.Context, c *checked) (*bigquery.TableMetadata, error) {
	ref, err := c.in.Request.Loaded(c.plan.Settings)
	if err != nil {
		return nil, err
	}
	return g.exports().Loaded(ctx, c.destination, ref)
}

func (g *Gate) estimateComparison(ctx context.Context, c *checked, e *Estimate) error {
	loaded, err := g.loaded(ctx, c)
	if err != nil {
		return err
	}
	used := price.Usage{BigQueryBytes: max(price.LeastBytesBilled, loaded.NumBytes) + max(price.LeastBytesBilled, c.destination.Target.Bytes) + price.LeastBytesBilled}
	e.Entities, e.BigQueryBytes, e.Dollars = c.destination.Target.Rows, used.BigQueryBytes, used.Dollars()
	e.Assumptions = append(e.Assumptions, "The comparison reads both tables once, and nothing from Datastore.")
	return nil
}

// LoadedTables lists the tables in the dataset of loaded exports that a kind=* comparison uses.
func (g *Gate) LoadedTables(ctx context.Context, d *Dataset) ([]string, error) {
	if d.Request.Compare.With.Table != "" {
		return nil, problem.BadParameter("with", "kind=* takes a dataset, and not one table", "Write with=PROJECT:DATASET.")
	}
	if !slices.ContainsFunc(d.Tables, func(t *table.Table) bool { return !t.Forgotten }) {
		return nil, problem.New(problem.NotFound, fmt.Sprintf("dataset %s has no synced table to compare", d.Request.Table.Dataset), "Check its name, or sync first.")
	}
	ref, err := d.Request.Loaded(d.Plan.Settings)
	if err != nil {
		return nil, err
	}
	names, err := g.Warehouse.TableNames(ctx, ref, "")
	if err == nil && len(names) == 0 {
		return nil, problem.New(problem.NotFound, fmt.Sprintf("parameter with: there are no tables in %s:%s", ref.Project, ref.Dataset), "Name the dataset that bq load puts its tables in.")
	}
	return names, err
}

// LoadedRows returns the total number of rows in the named loaded tables.
func (g *Gate) LoadedRows(ctx context.Context, d *Dataset, names []string) (int64, error) {
	dataset, err := d.Request.Loaded(d.Plan.Settings)
	if err != nil {
		return 0, err
	}
	var rows atomic.Int64
	err = parallel.Each(ctx, names, func(ctx context.Context, _ int, name string) error {
		found, err := g.Warehouse.Find(ctx, bqname.Ref{Project: dataset.Project, Dataset: dataset.Dataset, Table: name})
		if found != nil {
			rows.Add(int64(found.NumRows))
		}
		return err
	})
	return rows.Load(), err
}

// checkFollows refuses to compare a namespace that the table does not follow. A comparison never reads the source, so a misspelt namespace
// would otherwise report no differences.
func (c *checked) checkFollows(intended plan.Plan) error {
	others := intended.Scope().Without(c.in.Table.Settings.Namespaces)
	if len(others.Names) == 0 || c.in.Request.Child || !c.in.Table.IsPublished() {
		return nil
	}
	return problem.New(problem.NotFound, fmt.Sprintf("parameter namespace: table %s does not follow %.300s", c.in.Table.Ref, strings.Join(others.Labels(), ", ")),
		"Check the name, or sync that namespace first.")
}
