package publish

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"time"

	"cloud.google.com/go/bigquery"

	"github.com/kindsync/kindsync/internal/bqsync/plan"
	"github.com/kindsync/kindsync/internal/bqsync/schema"
	"github.com/kindsync/kindsync/internal/bqsync/table"
	"github.com/kindsync/kindsync/internal/bqsync/warehouse"
	"github.com/kindsync/kindsync/internal/problem"
)

// This file brings the views up to date once a run has published. Every step is safe to repeat.

// Expired versions are deleted expiriesPerRetention times in each retention period, or daily if that is more often. The view hides them
// meanwhile.
const expiriesPerRetention = 10

// An upkeep holds the state of one call of Keep.
type upkeep struct {
	*Views
	plan   plan.Plan
	staged Staged
	after  table.Views
	// floor is the logs' Floor from before the run. unarchived means that the logs have versions that are not archived yet, and so must not
	// be trimmed.
	floor      time.Time
	unarchived bool
}

// Keep updates the views, logs and archives, and returns the record to store for them. staged has no tables if the run had nothing to
// merge. A permanent failure goes into the record's Trouble instead of being returned, because the table has already changed and the run
// cannot fail any more.
func (v *Views) Keep(ctx context.Context, p plan.Plan, staged Staged) (table.Views, error) {
	u := &upkeep{Views: v, plan: p, staged: staged, after: v.d.stored.Views, floor: v.d.stored.Views.Floor}
	u.after.Logs, u.after.Guarded = slices.Clone(u.after.Logs), p.Guarded
	if u.after.Archiving.Name == staged.JobName {
		u.after.Archiving = table.Jobs{}
	}
	if p.Rewrites {
		u.after.Floor, v.d.stored.Views.Floor = staged.ReadTime, staged.ReadTime
	}
	if u.mayHaveCleared() { // forget dropped archives: one that was restored later would still have the cleared values
		u.after.Archives = namesOf(u.archives)
	}
	var trouble *problem.Error
	for _, step := range []func(context.Context) error{u.replaceLog, u.showLive, u.archiveLogs, u.showHistory, u.trimLogs, u.expireVersions} {
		err := step(ctx)
		if trouble = cmp.Or(trouble, problem.From(err)); err != nil && problem.From(err) == nil {
			return u.after, err
		}
	}
	u.after.Trouble, u.after.Seen = trouble, namesOf(u.archives)
	return u.after, nil
}

// replaceLog retires the open log if its columns or its key differ from the table's, or lag is off. If lag is set, it starts a new one.
func (u *upkeep) replaceLog(ctx context.Context) error {
	wanted, open := u.d.Columns.Staging(), slices.IndexFunc(u.after.Logs, func(log table.Log) bool { return log.Retired.IsZero() })
	if open >= 0 && u.plan.Settings.Lag > 0 && slices.ContainsFunc(u.logs, func(log backing) bool {
		return log.Ref.Table == u.after.Logs[open].Name && warehouse.KeyOf(log.metadata.EncryptionConfig) == u.d.key() &&
			warehouse.OnlyAdds(wanted, log.Columns) && warehouse.OnlyAdds(log.Columns, wanted) && len(schema.Compare(log.Map, u.d.Columns).Retyped) == 0
	}) {
		return nil
	}
	if u.plan.Settings.Lag > 0 {
		// A log that an overtaken worker created would never be recorded, and so never dropped.
		if err := u.staged.StillWanted(ctx); err != nil {
			return err
		}
		ref := u.backingName("changes", table.Digest(u.staged.JobName)[:12])
		log, err := u.create(ctx, ref, &bigquery.TableMetadata{Schema: wanted, Description: fmt.Sprintf("Recent changes for the view %s.", u.refOf(liveRole))})
		if err != nil {
			return err
		}
		u.logs, u.after.Logs = append(u.logs, log), append(u.after.Logs, table.Log{Name: ref.Table})
	}
	if open >= 0 {
		u.after.Logs[open].Retired = time.Now().UTC()
	}
	return nil
}

func (u *upkeep) showLive(ctx context.Context) error {
	switch {
	case u.plan.Settings.Lag > 0 && len(u.logs) > 0:
		return u.show(ctx, liveRole)
	case u.plan.Settings.Lag == 0 && len(u.after.Logs) > 0:
		return u.removeIfWanted(ctx, liveRole)
	}
	return nil
}

func (u *upkeep) mayHaveCleared() bool {
	p, was := u.plan, u.d.stored.Published
	return p.Rewrites && (p.Settings.Spec().Differing(was.Spec) != "" || !slices.Equal(p.Guarded, was.Guarded))
}

// archiveLogs copies the logs' replaced rows to the archives. It must run after the live view has stopped showing those rows, because until
// then a late row could still arrive and be seen.
func (u *upkeep) archiveLogs(ctx context.Context) error {
	p := u.plan
	// A rewrite that clears values has archived the logs before clearing. Archiving them again would bring those values back.
	if p.Settings.History == 0 || len(u.staged.Tables) == 0 || u.mayHaveCleared() {
		return nil
	}
	// A log that this run has made has no rows, and no archive has its columns yet.
	logs := slices.DeleteFunc(mappedOf(u.logs), func(log warehouse.Mapped) bool {
		return !slices.ContainsFunc(u.d.stored.Views.Logs, func(old table.Log) bool { return old.Name == log.Ref.Table })
	})
	h := warehouse.History{Archives: mappedOf(u.archives), Logs: warehouse.Logs{Tables: logs, Floor: u.floor}}
	err := u.runOnStagedRows(ctx, h.ArchiveLogs(u.d.mergeOf(p, u.staged)))
	u.unarchived = err != nil
	return err
}

// runOnStagedRows runs jobs that read the staging tables. If those are gone, an earlier attempt has already got past the jobs.
func (u *upkeep) runOnStagedRows(ctx context.Context, jobs []warehouse.Job) error {
	for _, job := range jobs {
		if _, err := u.d.run(ctx, job); err != nil && !problem.Is(err, problem.NotFound) {
			return err
		}
	}
	return nil
}

func (u *upkeep) showHistory(ctx context.Context) error {
	switch {
	case u.plan.Settings.History > 0:
		return u.show(ctx, historyRole)
	case u.d.stored.Published.History == 0 && len(u.after.Archives) == 0 && u.d.stored.Views.Trouble == nil:
		return nil
	}
	if err := u.removeIfWanted(ctx, historyRole); err != nil {
		return err
	}
	if err := u.d.warehouse.DropStagingTables(ctx, u.d.stored.Ref, u.after.Archives); err != nil {
		return err
	}
	u.archives, u.after.Archives = nil, nil
	return nil
}

func (u *upkeep) show(ctx context.Context, r role) error {
	return u.put(ctx, r, u.sqlOf(r, u.plan.Settings, u.table(), u.d.Metadata.Schema, u.d.Columns), u.staged.StillWanted)
}

func (u *upkeep) removeIfWanted(ctx context.Context, r role) error {
	if err := u.staged.StillWanted(ctx); err != nil {
		return err
	}
	return u.remove(ctx, r)
}

// trimLogs deletes the log rows that the table has caught up with, and drops the logs that can receive no more rows.
func (u *upkeep) trimLogs(ctx context.Context) error {
	if u.unarchived {
		return nil
	}
	p, readTime := u.plan, u.staged.ReadTime
	var expired time.Time
	if p.ReadsEveryChange() {
		expired = readTime.Add(-table.LateRows)
	}
	if len(u.staged.Tables) > 0 || p.ReadsEveryChange() {
		if err := u.runOnStagedRows(ctx, u.Logs().Trim(u.d.mergeOf(p, u.staged), expired)); err != nil {
			return err
		}
	}
	var done []string
	for _, log := range u.after.Logs {
		isLost := !slices.ContainsFunc(u.logs, func(b backing) bool { return b.Ref.Table == log.Name })
		if p.Settings.IgnoresEvents() || p.ReadsEveryChange() && log.IsClosed(readTime) || p.Rewrites && isLost {
			done = append(done, log.Name)
		}
	}
	return u.dropLogs(ctx, done)
}

func (u *upkeep) dropLogs(ctx context.Context, names []string) error {
	if len(names) == 0 {
		return nil
	}
	u.logs = slices.DeleteFunc(u.logs, func(log backing) bool { return slices.Contains(names, log.Ref.Table) })
	for _, step := range []func(context.Context) error{u.showLive, u.showHistory, u.staged.StillWanted} {
		if err := step(ctx); err != nil {
			return err
		}
	}
	if err := u.d.warehouse.DropStagingTables(ctx, u.d.stored.Ref, names); err != nil {
		return err
	}
	u.after.Logs = slices.DeleteFunc(u.after.Logs, func(log table.Log) bool { return slices.Contains(names, log.Name) })
	return nil
}

// expireVersions deletes the versions that are older than the history setting, or in namespaces that the table has stopped following.
func (u *upkeep) expireVersions(ctx context.Context) error {
	p, now, retried := u.plan, time.Now().UTC(), u.d.stored.Views.Trouble != nil
	search := warehouse.Search{Scope: scopeOf(p.Settings.Namespaces), Outside: (p.Narrows || retried) && !p.Settings.Namespaces.All}
	if p.Past.Shortens || now.Sub(u.after.Expired) > min(24*time.Hour, time.Duration(p.Settings.History)/expiriesPerRetention) {
		search.ClosedBy = p.Settings.History.Cutoff(now)
	}
	if search.IsEmpty() || len(u.archives) == 0 || p.Settings.History == 0 {
		return nil
	}
	if err := u.staged.StillWanted(ctx); err != nil {
		return err
	}
	for _, archive := range u.archives {
		if _, err := u.d.run(ctx, warehouse.Remove(archive.Table, search)); err != nil {
			return err
		}
	}
	u.after.Expired = now
	return nil
}
