package admit

import (
	"cmp"
	"context"
	"strings"

	"cloud.google.com/go/bigquery"

	"github.com/kindsync/kindsync/internal/bqsync/bqname"
	"github.com/kindsync/kindsync/internal/bqsync/plan"
	"github.com/kindsync/kindsync/internal/bqsync/runstate"
	"github.com/kindsync/kindsync/internal/bqsync/source"
	"github.com/kindsync/kindsync/internal/bqsync/table"
	"github.com/kindsync/kindsync/internal/parallel"
	"github.com/kindsync/kindsync/internal/problem"
)

// A Dataset is a kind=* request, together with the stored state of its dataset.
type Dataset struct {
	Request plan.Request
	Source  table.Source
	Reader  source.Reader
	Plan    plan.Plan

	Stored table.Dataset
	Tables []*table.Table // forgotten ones included
	// IgnoresCase means that the dataset's table names are case-insensitive.
	IgnoresCase bool
}

// OpenDataset reads the current state of the dataset of a kind=* request that was accepted earlier.
func (g *Gate) OpenDataset(ctx context.Context, request plan.Request) (*Dataset, error) {
	d, err := g.readDataset(ctx, request)
	if err == nil {
		d.Plan = plan.Intend(g.inputOf(d))
	}
	return d, err
}

// FindDataset is like OpenDataset, but first checks the project and dataset, because a caller supplied them.
func (g *Gate) FindDataset(ctx context.Context, request plan.Request) (*Dataset, error) {
	if err := g.checkDestination(request.Table); err != nil {
		return nil, err
	}
	return g.OpenDataset(ctx, request)
}

func (g *Gate) readDataset(ctx context.Context, request plan.Request) (*Dataset, error) {
	d := &Dataset{Request: request}
	var stored runstate.Records
	var metadata *bigquery.DatasetMetadata
	err := parallel.Do(
		func() (err error) { stored, err = g.State.Settings(ctx, request.Table); return err },
		func() (err error) { metadata, err = g.Warehouse.FindDataset(ctx, request.Table); return err },
		func() (err error) { d.Tables, err = g.State.Tables(ctx); return err },
	)
	if d.IgnoresCase = ignoresCase(metadata); d.IgnoresCase && err == nil {
		d.Request.Table, err = spellDataset(request.Table, metadata, d.Tables)
	}
	if err == nil && d.Request.Table != request.Table {
		stored, err = g.State.Settings(ctx, d.Request.Table)
	}
	if d.Stored, d.Tables = stored.Dataset, tablesIn(d.Request.Table, d.Tables); err != nil {
		return d, err
	}
	if file := d.Stored.File; file != nil && request.Database == "" {
		d.Request.Database = file.Database
	}
	d.Source = g.sourceOf(d.Request, table.Table{})
	d.Reader, err = g.Sources[d.Source.System].Open(d.Source.Database, "")
	return d, err
}

func (g *Gate) inputOf(d *Dataset) plan.Input {
	return plan.Input{Request: d.Request, Dataset: d.Stored, Traits: g.Sources[d.Source.System].Traits(), HashKey: g.hashKeyID()}
}

// CheckDataset runs every check on a kind=* request, except those of CheckKeptRows. If the request has a File, it sets that file's
// Revision.
func (g *Gate) CheckDataset(ctx context.Context, request plan.Request) (*Dataset, error) {
	if request.Table.Table != "" || request.System != "" {
		return nil, problem.BadParameter("kind", "* cannot go with table or source", "Set those in a request for one kind; its table remembers them.")
	}
	request.Table.Table = bqname.EveryTable
	if err := cmp.Or(checkSourceNames(request), g.checkDestination(request.Table)); err != nil {
		return nil, err
	}
	d, err := g.readDataset(ctx, request)
	if err != nil {
		return nil, err
	}
	if d.IgnoresCase {
		if err := checkOneRecordEach(d.Tables); err != nil {
			return nil, err
		}
	}
	d.Request.Generation = d.Stored.Settings.NextGeneration()
	named := request.Settings.Namespaces
	if request.File != nil {
		request.File.Revision, named = d.Request.Generation, request.File.Defaults.Namespaces
	}
	if err := plan.CheckEveryKind(g.inputOf(d), d.Tables); err != nil {
		return nil, err
	}
	d.Plan = plan.Intend(g.inputOf(d))
	fresh := table.Named(named.Names...).Without(table.Named("").With(table.Named(d.Stored.Values().Namespaces.Names...)))
	for _, t := range d.Tables {
		fresh = fresh.Without(knownNamespaces(*t))
	}
	return d, parallel.Do(
		func() error { return g.Queues.Check(ctx, g.queueOf(d.Plan.Settings)) },
		func() error {
			_, err := g.Warehouse.CheckDataset(ctx, request.Table, g.Config.BigQueryLocation)
			return err
		},
		func() error {
			if request.Compare != nil {
				_, err := g.LoadedTables(ctx, d)
				return err
			}
			return checkNamespacesExist(ctx, d.Reader, fresh, nil)
		},
		func() error {
			return g.exports().CheckDatasets(ctx, d.Request.Table, d.Stored.Values(), d.Plan.Settings)
		},
	)
}

// CheckKeptRows refuses a kind=* request that would harm more kept rows and past versions than it allows, summed over the dataset's tables.
// It also refuses a change of type that a table cannot take. syncs reports whether the request starts a run for a table.
func (g *Gate) CheckKeptRows(ctx context.Context, d *Dataset, syncs func(*table.Table) bool) error {
	harmed := make([]plan.Harm, len(d.Tables))
	err := parallel.Each(ctx, d.Tables, func(ctx context.Context, i int, t *table.Table) (err error) {
		in := plan.Input{Request: d.Request.ForChild(t.Source.Kind, t.Ref.Table), Dataset: d.Stored, Table: *t, Traits: g.Sources[t.Source.System].Traits()}
		if !syncs(t) || plan.Intend(in).Scope().IsEmpty() {
			in.Request = in.Request.Additions(t.Source)
		}
		// If the dataset has a settings file, a request can only add restrictions. Harm from any other cause is checked by each table's own
		// run.
		if (d.Stored.File == nil || !d.Request.Change().IsEmpty() || d.Plan.InfersAfresh) && plan.MayHarm(in) {
			harmed[i], err = g.harm(ctx, in.Request, d.Stored)
		}
		return err
	})
	var total plan.Harm
	var tables []string
	for i, h := range harmed {
		if total.Kept, total.Versions = total.Kept+h.Kept, total.Versions+h.Versions; h.Total() > 0 {
			tables = append(tables, d.Tables[i].Ref.String())
		}
	}
	return cmp.Or(err, d.Plan.CheckDiscards(total, strings.Join(tables, ", ")))
}

func (g *Gate) harm(ctx context.Context, request plan.Request, dataset table.Dataset) (h plan.Harm, err error) {
	stored, err := g.State.Records(ctx, request.Table)
	if err != nil {
		return h, err
	}
	metadata, err := g.Warehouse.Find(ctx, request.Table)
	if err != nil {
		return h, err
	}
	// Even if the table's kind is excluded for now, the dataset's restrictions will apply whenever the table is synced.
	if stored.Dataset = dataset.Released(); dataset.File != nil {
		stored.Table = dataset.Release(stored.Table)
	}
	stored.Dataset.Settings.ExcludeKinds = nil
	c, err := g.open(ctx, request, stored, metadata)
	if err == nil {
		err = c.decide(ctx, false)
	}
	if problem.From(err) != nil {
		return h, nil // the table's own run will be refused, and will say why
	}
	if err != nil {
		return h, err
	}
	return c.harm(ctx)
}
