package engine

import (
	"context"
	"errors"

	"github.com/kindsync/kindsync/internal/bqsync/fingerprint"
	"github.com/kindsync/kindsync/internal/bqsync/runstate"
	"github.com/kindsync/kindsync/internal/bqsync/sample"
	"github.com/kindsync/kindsync/internal/bqsync/schema"
	"github.com/kindsync/kindsync/internal/bqsync/source"
	"github.com/kindsync/kindsync/internal/bqsync/table"
)

// This file ends the run of a small kind that has not changed, without a staging table or a job.

// fingerprintEntities fingerprints the whole of a kind. It also returns what staging those entities would have counted.
func (p *planner) fingerprintEntities(columns *schema.Schema, pages []source.Page) (counts runstate.Counts, err error) {
	run, read := p.run, table.Fingerprint{Plan: p.run.Plan.Digest()}
	rows, err := compileRows(run, p.rules, columns, false)
	if err != nil {
		return counts, err
	}
	watcher := watcherOf(run)
	if read.Rows, counts.Report, err = fingerprint.Rows(rows, watcher, pages); err != nil {
		return counts, err
	}
	entities, _ := (&sample.Head{Pages: pages}).Size()
	counts.EntitiesRead, counts.Stamps = int64(entities), watcher.Evidence()
	if run.Plan.Settings.Incremental {
		// The next run lists the property that this one's evidence chooses.
		property := run.Plan.Judge(counts.Stamps, run.ReadTime, columns).Stamp.Property
		read.Stamps, err = fingerprint.Stamps(property, pages, pages)
	}
	run.Work.Fingerprint = read
	return counts, err
}

func (p *planner) isUnchanged() bool {
	return p.run.Plan.IsUnchanged(p.stored.Table, p.table.Target, p.run.Work.Fingerprint)
}

// endUnchanged ends a run whose fingerprint matches its table's.
func (p *planner) endUnchanged(ctx context.Context, counts runstate.Counts) error {
	e, run := p.engine, p.run
	run.Counts.Add(counts)
	if p.bill(); run.Work.KeepsViews || !p.isFirstAttempt {
		return e.succeedUnchanged(ctx, run) // Cleanup has views to keep, or an earlier attempt's staging tables to drop
	}
	done := *run
	done.Conclude(runstate.Done, nil)
	note := noteEnd(&done, p.table.Metadata, nil)
	var to redirection
	err := e.State.FinishIf(ctx, &done, func(stored *runstate.Records) error {
		if to = e.redirectionBy(*stored, run); to != nil {
			return errRedirected
		}
		note(&stored.Table)
		return nil
	})
	if errors.Is(err, errRedirected) {
		return e.redirect(ctx, run, to)
	}
	if err == nil {
		*run = done
		logEnd(ctx, run)
		e.announceEnd(run)
	}
	return err
}

func releasePages(pages []source.Page) {
	for _, page := range pages {
		page.Release()
	}
}
