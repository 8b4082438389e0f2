package engine

import (
	"slices"

	"cloud.google.com/go/bigquery"

	"github.com/kindsync/kindsync/internal/bqsync/plan"
	"github.com/kindsync/kindsync/internal/bqsync/publish"
	"github.com/kindsync/kindsync/internal/bqsync/runstate"
	"github.com/kindsync/kindsync/internal/bqsync/table"
	"github.com/kindsync/kindsync/internal/bqsync/warehouse"
)

// record notes in a table's record how a run ended. metadata is what BigQuery said of the table afterwards, or nil if that is unknown.
func record(t *table.Table, run *runstate.Run, metadata *bigquery.TableMetadata) {
	p, changes := run.Plan, run.Changes
	t.Remember(summaryOf(run))
	switch {
	case run.Outcome == runstate.Failed && p.Publishes:
		t.Fail(run.ID, run.Error, p.Effects, len(run.Work.Jobs) > 0)
		if run.Work.HitDeleteLimit && p.LiveLimit != nil {
			t.StopFlushes(table.Stop{Run: run.ID, Limit: *p.LiveLimit, Error: run.Error}, run.ReadTime)
		}
	case run.Outcome != runstate.Done:
	case p.Publishes:
		stored := storedAfter(run, t.Published.Stored, metadata)
		t.Succeed(run.Request.Change(), p.Effects, table.Result{
			Stored: stored, Fingerprint: fingerprintAfter(run, stored), ReadTime: run.ReadTime, Parent: run.Request.Parent,
			Merged: len(run.Work.Jobs) > 0, Written: changes.Inserted + changes.Updated, Deleted: changes.Deleted,
			Scanned: p.DeletesUnread(), Added: changes.Inserted - changes.Deleted + run.Work.MarkedDeleted, FoundModified: run.Work.TableModified,
			Report: run.Counts.Report, Ended: run.Ended,
		})
	case run.Verification != nil && p.Choice != plan.ByExport:
		found := run.Verification
		t.Verified(run.ID, p.Covers, table.Damage{Rows: found.Damaged, Others: found.Undetermined + found.ChangedSince, Stale: found.Stale > 0})
	case p.KindExcluded && !t.IsPublished() && len(t.Waiting) == 0:
		t.Forget() // only this run ever asked for the table
	}
}

func summaryOf(run *runstate.Run) table.Summary {
	changes := run.Changes
	return table.Summary{
		ID: run.ID, Mode: string(run.Plan.Mode), State: string(run.Outcome), Ended: run.Ended, Duration: run.Duration(),
		Rebuild:      run.Request.Purpose(run.Plan.Mode) == plan.Rebuilding,
		EntitiesRead: run.Counts.EntitiesRead, RowsChanged: changes.Inserted + changes.Updated + changes.Deleted, Dollars: run.Counts.Dollars(),
	}
}

func storedAfter(run *runstate.Run, before table.Stored, metadata *bigquery.TableMetadata) table.Stored {
	if metadata == nil {
		before.Created = run.Ended // matches no table, so the next run rewrites it
		return before
	}
	stored := publish.StoredOf(metadata)
	// Someone may have re-created the table meanwhile. Keeping the planned creation time makes the next run notice that.
	if !run.Work.TableCreated.IsZero() && !slices.ContainsFunc(run.Work.Jobs, func(job warehouse.Job) bool { return job.SQL == "" }) {
		stored.Created = run.Work.TableCreated
	}
	if len(run.Work.Jobs) == 0 {
		stored.Modified = run.Work.TableModified
	}
	return stored
}

// fingerprintAfter returns the run's fingerprint, if the table is known to match it.
func fingerprintAfter(run *runstate.Run, stored table.Stored) table.Fingerprint {
	f := run.Work.Fingerprint
	editedSince := len(run.Work.Jobs) > 0 && stored.Modified.After(run.Work.JobsEnded)
	readLater := !run.Work.ReadTime.Equal(run.ReadTime) // the read time expired, so the rows are newer than the listing
	if f == (table.Fingerprint{}) || editedSince || readLater {
		return table.Fingerprint{}
	}
	f.Modified = stored.Modified
	return f
}
