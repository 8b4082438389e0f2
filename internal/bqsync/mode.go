package bqsync

import (
	"context"
	"fmt"

	"cloud.google.com/go/bigquery"

	"github.com/kindsync/kindsync/internal/bqsync/runstate"
	"github.com/kindsync/kindsync/internal/bqsync/schema"
	"github.com/kindsync/kindsync/internal/bqsync/warehouse"
	"github.com/kindsync/kindsync/internal/problem"
)

// rewriteReason says why every row has to be written again, if it has.
func rewriteReason(request runstate.Request, table *runstate.Table, stored *schema.Schema, target *bigquery.TableMetadata) string {
	switch was := table.Published; {
	case request.Rebuild:
		return "rebuild=true"
	case table.RewriteOwed != "":
		return table.RewriteOwed
	case isStranger(table, target):
		return "nothing is stored about how its rows were written"
	case was.Created.IsZero():
		return ""
	case target == nil || !target.CreationTime.Equal(was.Created):
		return "the table was dropped"
	case was.Rules != table.Settings.RulesID():
		return "exclude or json has changed"
	case lacksColumns(stored, target):
		return "a column was dropped"
	}
	return ""
}

// isStranger reports whether the table has the source's label and rows, but no run is known to have written them.
func isStranger(table *runstate.Table, target *bigquery.TableMetadata) bool {
	return table.Published.Created.IsZero() && target != nil && target.NumRows > 0
}

func lacksColumns(stored *schema.Schema, target *bigquery.TableMetadata) bool {
	return !warehouse.KeepsValues(stored.Table(), target.Schema)
}

// modeOf returns how a request will choose its keys, and from which namespaces.
func modeOf(request runstate.Request, table *runstate.Table, rewrite bool) (runstate.Mode, runstate.Namespaces) {
	mode := requestedMode(request, table.Settings)
	switch {
	case mode == runstate.Verify:
	case rewrite:
		return runstate.Full, request.Namespaces.With(table.Namespaces)
	case (mode == runstate.Incremental || mode == runstate.Repair) && table.Published.Created.IsZero():
		return runstate.Full, request.Namespaces
	}
	return mode, request.Namespaces
}

func (p *planner) chooseMode(ctx context.Context, table *runstate.Table, target *bigquery.TableMetadata, reason string) error {
	run := p.run
	run.Mode, run.Work.Namespaces = modeOf(run.Request, table, reason != "")
	switch {
	case run.Mode == runstate.Verify && (target == nil || warehouse.Column(target.Schema, schema.ColKey) == nil):
		return problem.New(problem.NotFound, fmt.Sprintf("table %s is gone", table.Ref), "Sync the kind, and it is rebuilt.")
	case reason == "":
		return nil
	case run.Mode == runstate.Verify:
		run.Warn("The next run rewrites the table, because " + reason + ".")
		return nil
	}
	run.Work.Rewrite = true
	if isStranger(table, target) {
		if err := p.addNamespacesOfTable(ctx); err != nil {
			return err
		}
	}
	if run.Request.Rebuild {
		return nil
	}
	run.Warn("This run rewrites every synced namespace, because " + reason + ".")
	if table.Settings.KeepsDeleted() && target != nil {
		run.Warn("Rows kept by deletes=keep cannot be read again, so they keep any value that is now excluded.")
	}
	// Should this run fail halfway, the reason may no longer show: a dropped column is back, and empty.
	return p.backends.State.OweRewrite(ctx, run, reason)
}

func (p *planner) addNamespacesOfTable(ctx context.Context) error {
	result, err := p.runJob(ctx, p.run, stagingName(p.run), "namespaces", warehouse.Namespaces(p.run.Request.Table))
	if err != nil {
		return err
	}
	var found runstate.Namespaces
	for row, err := range warehouse.Rows[warehouse.Namespace](ctx, p.backends.Warehouse, result.JobID, 0, maxNamedNamespaces+1) {
		if err != nil {
			return err
		}
		found.Names = append(found.Names, row.Name)
	}
	found.All = len(found.Names) > maxNamedNamespaces
	p.run.Work.Namespaces = p.run.Work.Namespaces.With(found)
	return nil
}
