package engine

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"cloud.google.com/go/bigquery"

	"github.com/kindsync/kindsync/internal/bqsync/plan"
	"github.com/kindsync/kindsync/internal/bqsync/publish"
	"github.com/kindsync/kindsync/internal/bqsync/runstate"
	"github.com/kindsync/kindsync/internal/bqsync/sample"
	"github.com/kindsync/kindsync/internal/bqsync/schema"
	"github.com/kindsync/kindsync/internal/bqsync/source"
	"github.com/kindsync/kindsync/internal/bqsync/table"
	"github.com/kindsync/kindsync/internal/parallel"
)

const (
	// longScan is the number of entities from which a scan might take more than an hour.
	longScan = 5_000_000
	// batchesPerFlush bounds one flush. Another follows for the rest.
	batchesPerFlush = 500_000
)

// A planner does a run's Plan phase.
type planner struct {
	engine  *Engine
	run     *runstate.Run
	stored  runstate.Records
	dataset *bigquery.DatasetMetadata
	table   *publish.Destination
	rules   *schema.Rules
	// isFirstAttempt means that no worker had started the run, so none has left a staging table.
	isFirstAttempt bool

	reader     source.Reader // at the run's read time
	counted    int64         // the reader's billed reads that the run already holds
	namespaces []string
	batches    []string // of changed keys, in a flush
	size       int64    // about how many entities the kind has, or 0
	isOrphan   bool     // the run's parent has been cancelled or has failed
}

// bill moves the reads made so far into the run.
func (p *planner) bill() {
	billed := p.reader.Billed()
	p.run.Counts.BilledReads += billed - p.counted
	p.counted = billed
}

// plan fixes the run's read time, decides its plan, and starts reading.
func (e *Engine) plan(ctx context.Context, run *runstate.Run) (err error) {
	p := &planner{engine: e, run: run, isFirstAttempt: run.State == runstate.Queued}
	p.stored, err = e.State.Start(ctx, run, func(stored *runstate.Records) {
		run.Plan = plan.Intend(e.inputOf(run, *stored))
		run.Notice.Topic = run.Plan.Settings.Notify
		stored.Table.Start(run.Plan.Settings)
	})
	if err != nil {
		return err
	}
	if to := stopBy(p.stored, run); to != nil {
		return e.redirect(ctx, run, to)
	}
	if run.Plan.Choice == plan.ByExport {
		run.Warn(run.Plan.Warnings...)
		run.Enter(runstate.Compare)
		return e.State.Commit(ctx, run)
	}
	if p.stored.Table.IsRetuning() {
		// Until the lease ends, an instance may be handling events under the table's earlier settings.
		if err := p.stored.Lease.Outlast(ctx); err != nil {
			return err
		}
	}
	run.Work = runstate.Work{Parallelism: cmp.Or(run.Request.Parallelism, e.Config.Parallelism)}
	run.NoSnapshot = !e.Sources[run.Source.System].Traits().Snapshots
	if p.reader, err = e.readerOf(run); err != nil {
		return err
	}
	defer p.bill()
	metadata, err := p.survey(ctx)
	if err != nil {
		return err
	}
	if p.isOrphan {
		return e.redirect(ctx, run, cancelRun)
	}
	d, err := e.open(ctx, metadata, p.stored)
	if err != nil {
		return err
	}
	run.Work.Location, run.Work.Key = p.dataset.Location, d.Key(p.dataset)
	if err := p.decide(ctx, d); err != nil {
		return err
	}
	return p.begin(ctx, d)
}

func (e *Engine) readerOf(run *runstate.Run) (source.Reader, error) {
	return e.Sources[run.Source.System].Open(run.Source.Database, run.Source.Kind)
}

// survey makes, in parallel, the calls that do not depend on what BigQuery says of the table.
func (p *planner) survey(ctx context.Context) (metadata *bigquery.TableMetadata, err error) {
	e, run, current := p.engine, p.run, p.reader
	var elsewhere []string
	err = parallel.Do(
		func() (err error) {
			p.dataset, err = e.Warehouse.EnsureDatasets(ctx, run.Request.Table, e.Config.BigQueryLocation)
			return err
		},
		func() (err error) { metadata, err = e.Warehouse.Find(ctx, run.Request.Table); return err },
		func() (err error) {
			// Changed keys are listed first, so that the read time is later than every change that they report.
			if run.Plan.Choice == plan.ByEvents {
				if p.batches, err = e.State.ChangedKeyBatches(ctx, run.Request.Table, batchesPerFlush); err != nil {
					return err
				}
			}
			return p.fixReadTime(ctx)
		},
		func() (err error) { p.isOrphan, err = e.isOrphan(ctx, run); return err },
		func() error { p.size = knownSize(ctx, current, run, p.stored.Table); return nil },
		func() error {
			elsewhere = sample.Optional(ctx, "a look in other namespaces", func(ctx context.Context) ([]string, error) { return warnOfOtherNamespaces(ctx, current, run) })
			return nil
		},
	)
	run.Warn(elsewhere...)
	return metadata, err
}

// decide makes the final plan from the table as BigQuery has it, and stores what it has learned about the table.
func (p *planner) decide(ctx context.Context, d *publish.Destination) error {
	e, run, was := p.engine, p.run, p.stored.Table
	if run.Plan.Choice == plan.ByEvents && len(p.batches)+len(was.Views.Logs) == 0 {
		run.Plan = run.Plan.Skipped()
		return nil
	}
	if err := inspect(ctx, run, d, was.Published.Modified); err != nil {
		return err
	}
	in := d.WithLosses(e.inputOf(run, p.stored))
	decided, err := plan.Decide(in, d.Target)
	if err == nil && decided.IsFlush && decided.Rewrites && was.Published.Parent != "" {
		if parent, err := e.State.Run(ctx, was.Published.Parent); err == nil {
			in.ParentRunning = !parent.State.Ended()
		}
		decided, err = plan.Decide(in, d.Target)
	}
	if err != nil {
		return err
	}
	run.Plan, run.Work.TableCreated, run.Work.TableModified = decided, d.Target.Created, d.Target.Modified
	run.Warn(decided.Warnings...)

	found := d.Target.Namespaces
	if decided.RewriteOwed == "" && found.IsEmpty() && was.Unconfirmed.IsEmpty() {
		return nil
	}
	err = e.State.Note(ctx, run, func(t *table.Table) {
		t.Confirm(found)
		t.OweRewrite(decided.RewriteOwed, decided.Rewrites)
		t.Start(decided.Settings)
		t.Views.Guarded = d.Target.Guarded
	})
	if err != nil || found.IsEmpty() && slices.Equal(was.Views.Guarded, d.Target.Guarded) {
		return err
	}
	return p.fixReadTime(ctx) // only from now on are events stored for the namespaces that were found, or logged under the new guard
}

// begin starts on the keys that the plan chooses.
func (p *planner) begin(ctx context.Context, d *publish.Destination) (err error) {
	run := p.run
	if run.Plan.Choice == plan.Nothing {
		p.bill()
		run.ReadTime, run.Work.ReadTime = time.Time{}, time.Time{}
		return p.engine.succeedUnchanged(ctx, run)
	}
	if p.rules, err = rulesOf(run, p.engine.Config.HashKey); err != nil {
		return err
	}
	if err := p.noteLeaks(ctx); err != nil {
		return err
	}
	mended, err := d.Mend(ctx, run.Plan)
	if run.Warn(mended...); err != nil {
		return err
	}
	run.Work.KeepsViews = run.Plan.Publishes && p.stored.Table.HasViews(run.Plan.Settings)
	if err := readyViews(ctx, run, d); err != nil {
		return err
	}
	run.Warn(d.WarnOfLostPolicies(p.stored.Columns)...)
	p.table, run.Work.TableModified, run.Work.Protection = d, d.Target.Modified, d.Columns.Protection()
	run.Work.Watched = run.Plan.Watches(d.Columns)
	run.Counts.Report.Matches = p.stored.Table.Published.Matches.With(p.rules.MatchesIn(d.Columns))
	if run.Plan.Choice == plan.ByEvents {
		return p.listEvents(ctx)
	}
	if p.size >= longScan && run.Plan.ReadsEveryEntity() {
		readTime, err := p.reader.LastingTime(ctx, run.ReadTime)
		if err != nil {
			return err
		}
		p.setReadTime(readTime)
	}
	if err := p.relistNamespaces(ctx); err != nil {
		return err
	}
	if template, compares := run.Plan.Listed(); compares {
		return p.listSource(ctx, template)
	}
	base := d.Columns
	if run.Plan.InfersAfresh && d.Target.Exists {
		base = base.Forget()
	}
	return p.copySource(ctx, base, !d.Target.Exists)
}

func (p *planner) fixReadTime(ctx context.Context) (err error) {
	if p.namespaces, err = sample.Resolve(ctx, p.reader, p.run.Plan.Scope()); err != nil {
		return err
	}
	readTime, err := p.reader.Now(ctx)
	p.setReadTime(readTime)
	return err
}

func (p *planner) setReadTime(t time.Time) {
	p.run.ReadTime, p.run.Work.ReadTime, p.reader = t, t, p.reader.At(t)
}

// relistNamespaces joins the lists from before and after the read time, because Datastore cannot list namespaces as of a read time.
func (p *planner) relistNamespaces(ctx context.Context) error {
	scope := p.run.Plan.Scope()
	now, err := sample.Resolve(ctx, p.reader, scope)
	p.namespaces = table.Named(slices.Concat(p.namespaces, now)...).Within(scope).Names
	return err
}

// knownSize returns about how many entities the kind has, or 0 if nothing says.
func knownSize(ctx context.Context, reader source.Reader, run *runstate.Run, t table.Table) int64 {
	if t.Published.Rows > 0 || run.Plan.Keys != nil || run.Plan.Choice == plan.ByEvents || tooNearMaxReads(run, 0) {
		return t.Published.Rows
	}
	return sample.Size(ctx, reader, run.Plan.Scope()).Entities
}

// warnOfOtherNamespaces is for a caller who named no namespace and may think that the whole kind is synced.
func warnOfOtherNamespaces(ctx context.Context, reader source.Reader, run *runstate.Run) ([]string, error) {
	if !run.Plan.LooksElsewhere || tooNearMaxReads(run, sample.OthersProbed) {
		return nil, nil
	}
	others, more, err := sample.OthersHolding(ctx, reader, run.Plan.Scope())
	switch {
	case len(others) > 0:
		return []string{plan.OtherNamespacesWarning("the kind also has entities in other namespaces: " + strings.Join(others, ", "))}, err
	case more:
		return []string{plan.OtherNamespacesWarning(fmt.Sprintf("only the first %d other namespaces were checked for the kind", sample.OthersProbed))}, err
	}
	return nil, err
}
