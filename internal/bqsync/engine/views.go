package engine

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"

	"cloud.google.com/go/bigquery"

	"github.com/kindsync/kindsync/internal/bqsync/plan"
	"github.com/kindsync/kindsync/internal/bqsync/publish"
	"github.com/kindsync/kindsync/internal/bqsync/runstate"
	"github.com/kindsync/kindsync/internal/bqsync/schema"
	"github.com/kindsync/kindsync/internal/bqsync/table"
	"github.com/kindsync/kindsync/internal/bqsync/warehouse"
	"github.com/kindsync/kindsync/internal/parallel"
	"github.com/kindsync/kindsync/internal/problem"
)

// readyViews protects the views at the start of a run, and stops a run that would lose more past versions than discardKept allows.
func readyViews(ctx context.Context, run *runstate.Run, d *publish.Destination) error {
	if !run.Plan.Publishes {
		return nil
	}
	defer billQueries(run, d)
	if err := d.Views.Protect(ctx, run.Plan); err != nil {
		return err
	}
	return checkHarmedVersions(ctx, run, d)
}

// recountVersions makes the last count for a run that turns history off, because events have gone on closing versions
// since it was planned. The run cannot be refused once it publishes, so the logs are paused from here on.
//
// Other runs need no second count. A shorter history keeps newly closed versions, and the changes of a namespace that
// is being removed are not logged.
func (e *Engine) recountVersions(ctx context.Context, run *runstate.Run, d *publish.Destination) error {
	if p := run.Plan; !p.Past.Shortens || p.Settings.History > 0 || p.MayDiscard || len(d.Views.Logs().Tables) == 0 {
		return nil
	}
	defer billQueries(run, d)
	if err := e.State.Note(ctx, run, (*table.Table).PauseLogs); err != nil {
		return err
	}
	return checkHarmedVersions(ctx, run, d)
}

// checkHarmedVersions counts the past versions that the run removes or changes, and checks that number against discardKept.
func checkHarmedVersions(ctx context.Context, run *runstate.Run, d *publish.Destination) (err error) {
	// What restrictions clear was agreed to when they were accepted.
	if run.Work.HarmedVersions, err = d.Views.HarmedVersions(ctx, run.Plan, schema.Spec{}); err != nil {
		return err
	}
	run.Changes.Discarded = run.Work.HarmedVersions
	return run.Plan.CheckDiscards(plan.Harm{Versions: run.Work.HarmedVersions}, run.Request.Table.String())
}

// keepViews brings a table's views up to date after a run has published, while its staged rows are still there.
// It returns what that does to the table's record, or nil.
func (e *Engine) keepViews(ctx context.Context, run *runstate.Run) (note func(*table.Table), _ error) {
	if !run.Work.KeepsViews || run.Outcome != runstate.Done {
		return nil, nil
	}
	var metadata *bigquery.TableMetadata
	var stored runstate.Records
	var staged publish.Staged
	err := parallel.Do(
		func() (err error) { metadata, err = e.Warehouse.Find(ctx, run.Request.Table); return err },
		func() (err error) { stored, err = e.State.Records(ctx, run.Request.Table); return err },
		func() (err error) { staged, err = e.staged(ctx, run); return err },
	)
	if err != nil || metadata == nil {
		return nil, ignoreProblem(ctx, err) // the next run rewrites the table
	}
	if staged.Columns != nil {
		stored.Columns = staged.Columns.Published()
	}
	d, err := e.open(ctx, metadata, stored)
	if err != nil {
		return nil, ignoreProblem(ctx, err) // the next run says why
	}
	defer billQueries(run, d)
	if lost := d.Views.LostArchives(); len(lost) > 0 && run.Plan.Settings.History > 0 {
		run.Warn(fmt.Sprintf("History has lost the versions in %s, which is gone from dataset %s. Restore it under that name while BigQuery's time travel "+
			"allows and before any restriction changes, and sync again. Then repeat any erasure that you have made since it was dropped.", strings.Join(lost, " and "), run.Request.Table.Staging("").Dataset))
	}
	var export table.Export
	views, err := d.Views.Keep(ctx, run.Plan, staged)
	if err == nil {
		export, err = e.keepExportView(ctx, run, d, stored.Table)
	}
	if p := problem.From(err); p != nil {
		views.Trouble, err = cmp.Or(views.Trouble, p), nil
	}
	if outage, ok := errors.AsType[*warehouse.OutageError](err); ok {
		// An OutageError would send the run back to before its MERGE, so the task is retried instead.
		return nil, errors.New(outage.Message)
	}
	if p := views.Trouble; p != nil && err == nil {
		run.Warn(fmt.Sprintf("The table was synced, but its views could not be brought up to date: %s. %s", p.Message, p.Remedy))
	}
	return func(t *table.Table) { t.Views, t.Export = views, export }, err
}
