package publish

import (
	"context"
	"fmt"
	"slices"
	"time"

	"cloud.google.com/go/bigquery"

	"github.com/kindsync/kindsync/internal/bqsync/plan"
	"github.com/kindsync/kindsync/internal/bqsync/schema"
	"github.com/kindsync/kindsync/internal/bqsync/table"
	"github.com/kindsync/kindsync/internal/bqsync/warehouse"
)

// This file stores a table's past versions. They cannot be read again, so an archive is never converted. When a column changes type, a new
// archive is started, and the view converts the old one's values.

// keptFor converts a retention to a duration, in which zero means for ever.
func keptFor(r table.Retention) time.Duration {
	if r == table.Forever {
		return 0
	}
	return time.Duration(r)
}

// history returns the tables that hold versions, and the columns of the history view. Those are the given columns, followed by any column
// of an archive whose values do not fit them. If such a column's name is taken, the archive's number is appended to it.
func (v *Views) history(settings table.Values, columns *schema.Schema) (warehouse.History, *schema.Schema) {
	h := warehouse.History{Table: v.table(), Archives: mappedOf(v.archives), Logs: v.Logs()}
	shown := &schema.Schema{Level: schema.Level{Fields: slices.Clone(columns.Top().Fields)}}
	rules, _ := settings.Rules() // they were compiled when they were accepted
	for i, archive := range slices.Backward(h.Archives) {
		cleared, fields := archive.Map.Restricted(rules).Columns, shown.Table()
		lost := slices.DeleteFunc(warehouse.Lost(archive.Map.Table(), fields), func(path string) bool { return slices.Contains(cleared, path) })
		h.Archives[i].Aliases = map[string]string{}
		for _, c := range archive.Map.Fields {
			if !slices.ContainsFunc(lost, func(path string) bool { return isWithin(path, c.Name) }) {
				continue
			}
			old := *c
			for warehouse.Column(shown.Table(), old.Name) != nil {
				old.Name = fmt.Sprintf("%.280s__%d", old.Name, i+1)
			}
			h.Archives[i].Aliases[old.Name], shown.Fields = c.Name, append(shown.Fields, &old)
		}
	}
	for i, log := range h.Logs.Tables {
		if at := h.ArchiveOf(log); at >= 0 && len(warehouse.Lost(log.Map.Table(), columns.Table())) > 0 {
			h.Logs.Tables[i].Aliases = h.Archives[at].Aliases
		}
	}
	return h, shown
}

// HarmedVersions counts the past versions that a plan would remove or clear values in. Of the plan's restrictions, it considers only those
// in counted.
func (v *Views) HarmedVersions(ctx context.Context, p plan.Plan, counted schema.Spec) (int64, error) {
	was := v.d.stored.Published.History
	if was == 0 || !p.Publishes || !p.Past.Shortens && !p.Rewrites || v.d.Unusable != nil || len(v.archives)+len(v.logs) == 0 {
		return 0, nil
	}
	columns := v.lastKnownColumns()
	h, shown := v.history(table.Values{}, columns)
	closed := h.Closed(shown.Table(), keptFor(was))
	search := warehouse.Search{Scope: scopeOf(p.Settings.Namespaces), Outside: p.Narrows}
	switch {
	case p.Settings.History == 0:
		search = warehouse.Search{Scope: warehouse.Scope{AllNamespaces: true}, Inside: true}
	case p.Past.Shortens:
		search.ClosedBy = p.Settings.History.Cutoff(time.Now())
	}
	if p.Rewrites && p.Settings.History > 0 {
		values, err := v.clearing(ctx, closed, shown, p, counted)
		if err != nil {
			return 0, err
		}
		search.Values = values
	}
	return v.d.count(ctx, closed, search)
}

// lastKnownColumns returns the table's columns or, if the table was dropped, those of its last log or archive. In that case there must be
// one.
func (v *Views) lastKnownColumns() *schema.Schema {
	if v.d.Metadata != nil {
		return v.d.Columns
	}
	tables := slices.Concat(v.archives, v.logs)
	return tables[len(tables)-1].Map
}

func (v *Views) clearing(ctx context.Context, rows warehouse.RowSet, columns *schema.Schema, p plan.Plan, spec schema.Spec) (warehouse.Clearing, error) {
	return v.d.clearing(ctx, rows, restriction{spec: spec, hashed: v.d.stored.Published.Hash, guarded: p.Guarded, columns: columns})
}

// archive copies the rows that a merge replaces to an archive. For a rewrite, it also returns the jobs that clear restricted values from
// the archives. If the run then stops, the copies do no harm, because the view shows each version once.
func (v *Views) archive(ctx context.Context, p plan.Plan, staged Staged, merge warehouse.Merge) (jobs []warehouse.Job, err error) {
	if p.Settings.History == 0 {
		return nil, nil
	}
	if v.d.site == nil { // neither the table nor any log or archive exists
		return nil, nil
	}
	if err := v.beginArchiving(ctx, staged); err != nil {
		return nil, err
	}
	if v.d.Target.HasRows() && v.d.Target.Rows > 0 || len(v.logs) > 0 {
		if err := v.readyArchive(ctx, staged); err != nil {
			return nil, err
		}
		h := warehouse.History{Table: v.table(), Archives: mappedOf(v.archives), Logs: v.Logs()}
		var copies []warehouse.Job
		if v.d.Target.HasRows() {
			copies = append(copies, h.ArchiveTable(merge, p.Past.ByContent))
		}
		if p.Rewrites { // logs are usually archived after the MERGE, but a rewrite needs their rows in the archive now, to clear them
			copies = append(copies, h.ArchiveLogs(merge)...)
		}
		for i, job := range copies {
			// The job has a fixed name, so that a second worker cannot copy back values that the first has cleared.
			if _, err := v.d.runAs(ctx, archiveJob(staged.JobName, i), job); err != nil {
				return nil, err
			}
		}
	}
	if !p.Rewrites {
		return nil, nil
	}
	for _, archive := range v.archives {
		values, err := v.clearing(ctx, warehouse.RowSet{Table: archive.Table}, archive.Map, p, p.Past.Clears)
		if err != nil {
			return nil, err
		}
		if len(values.Paths()) > 0 {
			jobs = append(jobs, values.Clear(archive.Table))
		}
	}
	return jobs, nil
}

func archiveJob(jobName string, i int) string { return fmt.Sprint(jobName, "_archive", i) }

// beginArchiving waits for any archive jobs that an earlier plan has left running, and then stores the name of this plan's jobs.
func (v *Views) beginArchiving(ctx context.Context, staged Staged) error {
	earlier := v.d.stored.Views.Archiving
	if earlier.Name == staged.JobName {
		return nil
	}
	if err := AwaitArchiving(ctx, v.d.warehouse, earlier); err != nil {
		return err
	}
	return staged.Note(ctx, func(views *table.Views) {
		views.Archiving = table.Jobs{Name: staged.JobName, Location: v.d.site.Location}
	})
}

// AwaitArchiving waits for the archive jobs of a run that was cancelled or has planned again. A job that committed later could bring back
// values that have been erased or cleared. That run can start no more jobs, because its staging tables have been dropped.
func AwaitArchiving(ctx context.Context, w *warehouse.Warehouse, jobs table.Jobs) error {
	for i := 0; jobs.Name != ""; i++ {
		if found, err := w.Await(ctx, warehouse.JobID{ID: jobPrefix + archiveJob(jobs.Name, i), Location: jobs.Location}); err != nil || !found {
			return err
		}
	}
	return nil
}

// readyArchive makes sure that the last archive can hold the table's rows as they are before the run. It adds columns to that archive, or
// starts a new one.
func (v *Views) readyArchive(ctx context.Context, staged Staged) error {
	columns := v.lastKnownColumns()
	if n := len(v.archives); n > 0 {
		last := &v.archives[n-1]
		wanted := columns.Onto(last.Columns)
		if len(schema.Compare(last.Map, columns).Retyped) == 0 && warehouse.OnlyAdds(last.Columns, wanted) && warehouse.KeyOf(last.metadata.EncryptionConfig) == v.d.key() {
			return v.alter(ctx, last, wanted)
		}
	}
	ref := v.backingName("history", table.Digest(staged.JobName)[:12])
	if err := staged.Note(ctx, func(views *table.Views) { views.AddArchive(ref.Table) }); err != nil {
		return err
	}
	archive, err := v.create(ctx, ref, &bigquery.TableMetadata{
		Description:      fmt.Sprintf("Past versions for the view %s. They cannot be read again.", v.refOf(historyRole)),
		Schema:           warehouse.ArchiveSchema(columns.Table()),
		TimePartitioning: &bigquery.TimePartitioning{Field: schema.ColValidTo, Type: bigquery.DayPartitioningType},
	})
	v.archives = append(v.archives, archive)
	return err
}

// ArchivedRows returns the total number of rows in the archives, according to their metadata.
func (v *Views) ArchivedRows() (rows int64) {
	for _, archive := range v.archives {
		rows += int64(archive.metadata.NumRows)
	}
	return rows
}
