package engine

import (
	"context"

	"github.com/kindsync/kindsync/internal/bqsync/plan"
	"github.com/kindsync/kindsync/internal/bqsync/publish"
	"github.com/kindsync/kindsync/internal/bqsync/runstate"
	"github.com/kindsync/kindsync/internal/bqsync/schema"
	"github.com/kindsync/kindsync/internal/bqsync/warehouse"
)

// compare turns the listing into the keys that have to be read.
func (e *Engine) compare(ctx context.Context, run *runstate.Run) error {
	ref := run.Request.Table
	d, stored, err := e.review(ctx, run)
	if err != nil {
		return err
	}
	p := run.Plan
	if p.Choice == plan.ByExport {
		return e.compareWithExport(ctx, run, d, stored)
	}
	listing := warehouse.Staged{Table: warehouse.Table{Ref: ref.Staging(run.Work.Listing)}, Acknowledged: run.Counts.KeysListed, IsListing: true}
	job := warehouse.ChangedKeys(listing, d.Views.Logs(), publish.ScopeOf(p), run.ReadTime)
	if _, compares := p.Listed(); compares {
		comparison := warehouse.Comparison{
			Target: d.Table(), Listing: listing, Scope: publish.ScopeOf(p), KeepDeleted: p.Settings.KeepsDeleted(),
			Versions: p.Choice == plan.ByVersions, Stamps: p.Choice == plan.ByStamps,
		}
		if comparison.Stamps {
			if comparison.StampColumn = d.Columns.PathOf(p.Stamp); !comparison.HasStampColumn() {
				run.Warn("updatedField has no TIMESTAMP, INTEGER, FLOAT or STRING column to be compared with, so every entity was read.")
			}
		}
		if p.Reports {
			if err := e.verify(ctx, run, comparison, stored.Table.Published); err != nil {
				return err
			}
			if run.Verification.Stale > 0 {
				if err := e.countMisses(ctx, run, d, listing); err != nil {
					return err
				}
			}
			if found := run.Verification; !p.Publishes || found.Missing+found.Extra+found.Stale == 0 {
				return e.succeedWithoutDifferences(ctx, run, d)
			}
		}
		job = comparison.Job()
	}
	chosen, err := e.listKeys(ctx, run, run.Work.Listing, job, d.Columns)
	if err != nil {
		return err
	}
	if chosen.Count == 0 {
		return e.succeedWithoutDifferences(ctx, run, d)
	}
	run.Work.Chosen, run.Expected = chosen, chosen.Count
	return e.copyKeys(ctx, run, chosen, d.Columns)
}

func (e *Engine) listKeys(ctx context.Context, run *runstate.Run, subject string, job warehouse.Job, columns *schema.Schema) (*runstate.KeyQuery, error) {
	name := jobName(run, subject, "keys")
	job.Into, job.Key = run.Request.Table.Staging(name), run.Work.Key
	if err := e.Warehouse.CreateStaging(ctx, job.Into, warehouse.KeyListSchema(columns), job.Key); err != nil {
		return nil, err
	}
	result, err := e.runJob(ctx, run, name, job)
	if err != nil {
		return nil, err
	}
	count, err := e.Warehouse.CountRows(ctx, result.JobID)
	return &runstate.KeyQuery{Job: result.JobID, Count: count}, err
}

// succeedWithoutDifferences ends a run whose comparison has left it nothing to copy. It may still turn history off, or change the clustering.
func (e *Engine) succeedWithoutDifferences(ctx context.Context, run *runstate.Run, d *publish.Destination) error {
	if err := e.recountVersions(ctx, run, d); err != nil {
		return err
	}
	if d.Target.Exists {
		warnings, err := d.Recluster(ctx, run.Plan, func(ctx context.Context) error { return e.stillCurrent(ctx, run) })
		if run.Warn(warnings...); err != nil {
			return err
		}
	}
	return e.succeedUnchanged(ctx, run)
}

// succeedUnchanged ends a run that has nothing to publish.
func (e *Engine) succeedUnchanged(ctx context.Context, run *runstate.Run) error {
	done := *run
	done.Conclude(runstate.Done, nil)
	return e.commitUnlessOvertaken(ctx, run, &done)
}
