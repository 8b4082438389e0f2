package admit

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	"cloud.google.com/go/bigquery"

	"github.com/kindsync/kindsync/internal/bqsync/bqname"
	"github.com/kindsync/kindsync/internal/bqsync/plan"
	"github.com/kindsync/kindsync/internal/bqsync/publish"
	"github.com/kindsync/kindsync/internal/bqsync/runstate"
	"github.com/kindsync/kindsync/internal/bqsync/sample"
	"github.com/kindsync/kindsync/internal/bqsync/schema"
	"github.com/kindsync/kindsync/internal/bqsync/source"
	"github.com/kindsync/kindsync/internal/bqsync/table"
	"github.com/kindsync/kindsync/internal/bqsync/warehouse"
	"github.com/kindsync/kindsync/internal/parallel"
	"github.com/kindsync/kindsync/internal/problem"
)

// checked is a request for one table, together with what the checks have learned about it.
type checked struct {
	in          plan.Input // its request has the defaults filled in, and its table follows the source
	source      table.Source
	reader      source.Reader
	destination *publish.Destination
	plan        plan.Plan
	harmed      plan.Harm
}

// checkRun runs every check on a request for a run. With thorough, it also makes the BigQuery queries that the run's Plan phase would make,
// so that the returned plan is the one that the run would get.
func (g *Gate) checkRun(ctx context.Context, request plan.Request, thorough bool) (*checked, error) {
	c, err := g.check(ctx, request, thorough)
	if err != nil {
		return nil, err
	}
	if thorough && c.destination.Unusable != nil && c.plan.Choice != plan.Nothing {
		return nil, c.destination.Unusable
	}
	return c, g.checkEffects(ctx, c)
}

func (g *Gate) check(ctx context.Context, request plan.Request, thorough bool) (*checked, error) {
	tableNamed := request.Table.Table != ""
	request.Table.Table = cmp.Or(request.Table.Table, bqname.OfKind(request.Kind))
	if err := cmp.Or(checkSourceNames(request), g.checkDestination(request.Table)); err != nil && !request.Probe {
		return nil, err
	}
	// Most tables use the default queue, so check the likely queue while the table's own settings are still being read.
	likelyQueue := g.queueOf(request.Settings)
	var found located
	var queueErr error
	err := parallel.Do(
		func() error { queueErr = g.Queues.Check(ctx, likelyQueue); return nil },
		func() (err error) { found, err = g.locate(ctx, request, tableNamed); return err },
	)
	if err != nil {
		return nil, err
	}
	switch request.Table = found.ref; {
	case request.File != nil:
	case found.stored.Dataset.File != nil:
		request, found, err = g.withFileDefaults(ctx, request, found, tableNamed)
	case !tableNamed && !isFollowedFor(found.stored.Table, request.Kind):
		request, err = g.withSiblingsRestrictions(ctx, request)
	}
	if err != nil {
		return nil, err
	}
	c, err := g.open(ctx, request, found.stored, found.metadata)
	if err != nil {
		return nil, err
	}
	intended := plan.Intend(c.in)
	err = parallel.Do(
		func() error {
			if queue := g.queueOf(intended.Settings); queue != likelyQueue {
				return g.Queues.Check(ctx, queue)
			}
			return queueErr
		},
		func() error { return c.checkSource(ctx, intended) },
	)
	if err != nil {
		return nil, err
	}
	if err := c.checkLeaks(ctx, intended); err != nil {
		return nil, err
	}
	c.warnOfReusedKeys(intended)
	return c, c.decide(ctx, thorough)
}

// withFileDefaults fills in the table, source and database that a request omits, from the entry for its kind in the dataset's settings
// file.
func (g *Gate) withFileDefaults(ctx context.Context, request plan.Request, found located, tableNamed bool) (_ plan.Request, _ located, err error) {
	d := found.stored.Dataset
	if name := d.TableFor(request.Kind); !tableNamed && name != "" && name != request.Table.Table {
		request.Table.Table = name
		found, err = g.lookUp(ctx, request.Table)
	}
	entry, known := d.Entry(request.Table)
	if !known || entry.Retired {
		entry.Source = table.Source{Database: d.File.Database}
	}
	if request.Child || request.System == "" && request.Database == "" {
		request = request.From(entry.Source)
	}
	return request, found, err
}

// open opens the request's source and its destination, and makes the checks that need no entities.
func (g *Gate) open(ctx context.Context, request plan.Request, stored runstate.Records, metadata *bigquery.TableMetadata) (c *checked, err error) {
	c = &checked{source: g.sourceOf(request, stored.Table)}
	system := g.Sources[c.source.System]
	if c.reader, err = system.Open(c.source.Database, c.source.Kind); err != nil {
		return nil, err
	}
	if !request.Inherits() {
		request.Generation = stored.Table.Settings.NextGeneration()
	}
	c.in = plan.Input{Request: request, Dataset: stored.Dataset, Table: stored.Table, Traits: system.Traits(), HashKey: g.hashKeyID()}
	if err := bind(&c.in.Table, request, c.source, metadata != nil); err != nil {
		return nil, err
	}
	if err := plan.Check(c.in); err != nil {
		return nil, err
	}
	c.destination, err = publish.Open(ctx, g.Warehouse, metadata, c.in.Table, stored.Columns)
	return c, err
}

func (c *checked) decide(ctx context.Context, thorough bool) (err error) {
	known := c.destination.Target.Modified
	if thorough {
		known = c.in.Table.Published.Modified
	}
	if err := c.destination.Inspect(ctx, known); err != nil {
		return err
	}
	c.plan, err = plan.Decide(c.destination.WithLosses(c.in), c.destination.Target)
	return err
}

// bind makes the table's record follow the request's source. It runs inside the transaction that accepts the request, because the record
// may have changed since the checks read it.
func (c *checked) bind(t *table.Table) error {
	if err := c.in.Request.CheckSeen(t.Settings); err != nil {
		return err
	}
	if c.in.Dataset.File != nil && !c.in.Request.StoredChange().IsEmpty() {
		t.Settings.Generation++ // its restrictions must count as newer than the file, even if the request joins an earlier run
	}
	return bind(t, c.in.Request, c.source, c.destination.Target.Exists)
}

func bind(t *table.Table, request plan.Request, of table.Source, exists bool) error {
	before := *t
	if err := t.Follow(of, exists); err != nil || !request.NeedsSyncedTable() {
		return err
	}
	return checkFollowed(before, of)
}

func checkFollowed(t table.Table, of table.Source) error {
	if t.Source != of || t.Forgotten {
		return problem.New(problem.NotFound, fmt.Sprintf("there is no synced table %s of %s", t.Ref, of), "Check the spelling of the kind and the table. If they are right, sync the kind first.")
	}
	return nil
}

// checkEffects refuses a plan that would fail in the Publish phase, or that would harm more kept rows and past versions than the request
// allows.
func (g *Gate) checkEffects(ctx context.Context, c *checked) error {
	if c.plan.Choice == plan.ByExport {
		_, err := g.loaded(ctx, c)
		return err
	}
	if !c.plan.Publishes {
		return nil
	}
	if err := g.checkExportView(ctx, c); err != nil {
		return err
	}
	err := c.destination.CheckLayout(c.plan, func(base *schema.Schema) (*schema.Schema, error) { return g.infer(ctx, c.reader, c.plan, base) })
	if err := cmp.Or(err, c.destination.CheckStamps(c.plan)); err != nil {
		return err
	}
	if err := c.destination.Views.CheckNew(ctx, c.plan); err != nil {
		return err
	}
	c.harmed, err = c.harm(ctx)
	return cmp.Or(err, c.plan.CheckDiscards(c.harmed, c.in.Table.Ref.String()))
}

// harm counts the kept rows and past versions that the request would remove or clear values in.
func (c *checked) harm(ctx context.Context) (h plan.Harm, err error) {
	d, p := c.destination, c.plan
	if err := d.CheckRetyping(ctx, p); err != nil {
		return h, err
	}
	if h.Kept, err = d.HarmedKeptRows(ctx, p, plan.NewlyCleared(c.in, p, p.Kept.Clears)); err == nil {
		h.Versions, err = d.Views.HarmedVersions(ctx, p, plan.NewlyCleared(c.in, p, p.Past.Clears))
	}
	if _, down := errors.AsType[*warehouse.OutageError](err); down {
		// A restriction may be too urgent to wait for BigQuery, so accept it uncounted if discardKept covers every row.
		if h = (plan.Harm{Kept: d.Target.Rows, Versions: d.Views.ArchivedRows()}); p.CheckDiscards(h, "") == nil {
			return h, nil
		}
		return plan.Harm{}, fmt.Errorf("the kept rows that the request would change cannot be counted (pass discardKept=%d to go ahead without a count): %w", h.Total(), err)
	}
	return h, err
}

// infer extends base, which may be nil, with the columns that a sample of the plan's namespaces needs.
func (g *Gate) infer(ctx context.Context, reader source.Reader, p plan.Plan, base *schema.Schema) (*schema.Schema, error) {
	rules, err := p.Settings.Rules()
	if err != nil {
		return nil, err
	}
	profile := schema.NewProfile(rules.WithKey(g.Config.HashKey.Bytes()))
	if err := sample.Profile(ctx, g.Slots, reader, p.Scope(), profile); err != nil {
		return nil, err
	}
	return schema.Extend(base, profile, rules), nil
}

func isFollowedFor(t table.Table, kind string) bool { return t.Source.Kind == kind && !t.Forgotten }

// withSiblingsRestrictions gives a new table the restrictions of the kind's other tables in the dataset. It is for a request without
// table=, because omitting that parameter by mistake must not publish what the other tables keep out.
func (g *Gate) withSiblingsRestrictions(ctx context.Context, request plan.Request) (plan.Request, error) {
	siblings, err := g.State.TablesOf(ctx, g.sourceOf(request, table.Table{}))
	for _, t := range siblings {
		if t.Ref.WholeDataset() == request.Table.WholeDataset() && t.Ref != request.Table && t.Settings.Spec().Restricts() {
			own := &request.Settings
			own.Exclude, own.Include = slices.Concat(own.Exclude, t.Settings.Exclude), slices.Concat(own.Include, t.Settings.Include)
			own.Hash = slices.Concat(own.Hash, t.Settings.Hash)
			request.Warnings = append(slices.Clone(request.Warnings), fmt.Sprintf(
				"The kind already has table %s. This request is for a second table, which starts with the first one's exclude, include and hash. To sync the first one instead, pass table=%s.", t.Ref, t.Ref.Table))
		}
	}
	return request, err
}
