package engine

import (
	"cmp"
	"context"
	"errors"
	"log/slog"
	"time"

	"cloud.google.com/go/bigquery"

	"github.com/kindsync/kindsync/internal/bqsync/plan"
	"github.com/kindsync/kindsync/internal/bqsync/publish"
	"github.com/kindsync/kindsync/internal/bqsync/redact"
	"github.com/kindsync/kindsync/internal/bqsync/runstate"
	"github.com/kindsync/kindsync/internal/parallel"
	"github.com/kindsync/kindsync/internal/problem"
)

// This file checks, as a run goes on, that its plan still holds.

// errRedirected reports that the run has been sent back to Plan or on to Cleanup, and that this is stored.
var errRedirected = errors.New("the run has been sent to another phase")

var errTableRecordGone = problem.New(problem.Conflict, "the table's record was deleted from the state database during the run",
	"Send the request again, with all of the table's settings.")

// A redirection sends a run back to Plan, or ends it early.
type redirection func(*runstate.Run)

func replan(because string) redirection { return func(run *runstate.Run) { run.Replan(because) } }

func cancelRun(run *runstate.Run) { run.Conclude(runstate.Cancelled, nil) }

// isOrphan reports whether a run's parent is ending. The parent cannot have cancelled a child that was stored after it looked.
func (e *Engine) isOrphan(ctx context.Context, run *runstate.Run) (bool, error) {
	if run.Request.Parent == "" {
		return false, nil
	}
	parent, err := e.State.Run(ctx, run.Request.Parent)
	if problem.Is(err, problem.NotFound) {
		return false, nil
	}
	return err == nil && parent.Outcome != "", err
}

func (e *Engine) inputOf(run *runstate.Run, stored runstate.Records) plan.Input {
	return plan.Input{
		Request: run.Request, Dataset: stored.Dataset, Table: stored.Table,
		Traits: e.Sources[run.Source.System].Traits(), HashKey: redact.KeyID(e.Config.HashKey.Bytes()),
	}
}

// stopBy returns a redirection that ends the run if its table has been forgotten, or nil.
func stopBy(stored runstate.Records, run *runstate.Run) redirection {
	switch {
	case !stored.HasTable():
		return func(run *runstate.Run) { run.Conclude(runstate.Failed, errTableRecordGone) }
	case stored.Table.Stops(run.ID):
		return cancelRun
	}
	return nil
}

// redirectionBy returns what the stored settings require of a run that has a plan and has not begun to publish, or nil.
func (e *Engine) redirectionBy(stored runstate.Records, run *runstate.Run) redirection {
	stop := stopBy(stored, run)
	if stop == nil && run.Plan.Overtaken(e.inputOf(run, stored)) {
		return replan(cmp.Or(run.Plan.Outdated, "a newer request restricted the table"))
	}
	return stop
}

// redirect stores the run as redirected and returns errRedirected, unless another worker has moved it on.
func (e *Engine) redirect(ctx context.Context, run *runstate.Run, to redirection) error {
	staged := stagingTablesOf(run)
	_, unfinished, err := e.rangesOf(ctx, run)
	if err != nil {
		return err
	}
	err = e.override(ctx, run, func(run *runstate.Run) {
		if to(run); run.Phase == runstate.Plan {
			run.Counts.Usage.Add(unfinished.Usage)
		}
	})
	if err != nil {
		return err
	}
	// The staged rows may hold what is now restricted. Cleanup drops any that are left.
	if err := e.Warehouse.DropStagingTables(ctx, run.Request.Table, staged); err != nil {
		slog.WarnContext(ctx, "the staging tables of an earlier plan stay until the run ends", "error", err)
	}
	return errRedirected
}

// commitUnlessOvertaken replaces run with next. Its transaction is the last moment at which a restriction can reach the run.
func (e *Engine) commitUnlessOvertaken(ctx context.Context, run, next *runstate.Run) error {
	var to redirection
	err := e.State.CommitIf(ctx, next, func(stored runstate.Records) error {
		if to = e.redirectionBy(stored, run); to != nil {
			return errRedirected
		}
		return nil
	})
	if errors.Is(err, errRedirected) {
		return e.redirect(ctx, run, to)
	}
	if err == nil {
		*run = *next
	}
	return err
}

// review returns the run's table as it is now. If the plan no longer fits that table
// or its settings, the run starts again, because what it has read may not be enough.
func (e *Engine) review(ctx context.Context, run *runstate.Run) (d *publish.Destination, stored runstate.Records, err error) {
	var metadata *bigquery.TableMetadata
	err = parallel.Do(
		func() (err error) { metadata, err = e.Warehouse.Find(ctx, run.Request.Table); return err },
		func() (err error) { stored, err = e.State.Records(ctx, run.Request.Table); return err },
	)
	if err != nil {
		return nil, stored, err
	}
	to, planned := e.redirectionBy(stored, run), run.Work.TableCreated
	if to == nil && !planned.IsZero() && (metadata == nil || !metadata.CreationTime.Equal(planned)) {
		to = replan("the table was dropped")
	}
	if to != nil {
		return nil, stored, e.redirect(ctx, run, to)
	}
	if d, err = e.open(ctx, metadata, stored); err != nil {
		return nil, stored, err
	}
	if !planned.IsZero() && run.Plan.Publishes && d.Columns.Protection() != run.Work.Protection {
		return nil, stored, e.redirect(ctx, run, replan("the table's policy tags or masking rules changed"))
	}
	if planned.IsZero() || run.Plan.Rewrites || !run.Plan.Publishes || d.Target.Modified.Equal(run.Work.TableModified) {
		return d, stored, nil
	}
	if err := inspect(ctx, run, d, run.Work.TableModified); err != nil {
		return nil, stored, err
	}
	if now, err := plan.Decide(e.inputOf(run, stored), d.Target); err != nil || !run.Plan.Suffices(now) {
		return nil, stored, e.redirect(ctx, run, replan("the table was changed in BigQuery"))
	}
	run.Work.TableModified = d.Target.Modified
	return d, stored, nil
}

func (e *Engine) open(ctx context.Context, metadata *bigquery.TableMetadata, stored runstate.Records) (*publish.Destination, error) {
	d, err := publish.Open(ctx, e.Warehouse, metadata, stored.Table, stored.Columns)
	if err != nil {
		return nil, err
	}
	return d, d.Unusable
}

func inspect(ctx context.Context, run *runstate.Run, d *publish.Destination, checked time.Time) error {
	defer billQueries(run, d)
	return d.Inspect(ctx, checked)
}

// billQueries moves what the destination's queries have cost into the run.
func billQueries(run *runstate.Run, d *publish.Destination) {
	run.Counts.BigQueryBytes, d.BytesBilled = run.Counts.BigQueryBytes+d.BytesBilled, 0
}
