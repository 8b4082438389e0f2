package engine

import (
	"context"
	"errors"
	"maps"
	"slices"
	"time"

	"cloud.google.com/go/datastore/apiv1/datastorepb"

	"github.com/kindsync/kindsync/internal/bqsync/keypath"
	"github.com/kindsync/kindsync/internal/bqsync/runstate"
	"github.com/kindsync/kindsync/internal/bqsync/source"
	"github.com/kindsync/kindsync/internal/bqsync/table"
	"github.com/kindsync/kindsync/internal/bqsync/warehouse"
)

const (
	examinedPerDifference = 300 // each costs a read
	shownPerDifference    = 20
)

// Why a key differs.
const (
	changedSince = "changedSinceLastRun"
	damaged      = "damaged"
	undetermined = "undetermined"
)

// verify counts the differences, and finds out for a sample of them whether the last run should have seen them.
func (e *Engine) verify(ctx context.Context, run *runstate.Run, comparison warehouse.Comparison, published table.Published) error {
	summary := comparison.Summary(examinedPerDifference)
	summary.Key = run.Work.Key
	result, err := e.runJob(ctx, run, jobName(run, run.Work.Listing, "summary"), summary)
	if err != nil {
		return err
	}
	traits := e.Sources[run.Source.System].Traits()
	found := &runstate.Findings{Samples: []runstate.Finding{}, NotChecked: notChecked(run, traits)}
	totals := map[string]*int64{warehouse.Missing: &found.Missing, warehouse.Extra: &found.Extra, warehouse.Stale: &found.Stale}
	var keys, surplus []warehouse.ListedKey
	var surplusRows int64
	for row, err := range warehouse.Rows[warehouse.Difference](ctx, e.Warehouse, result.JobID, 0, int64((len(totals)+1)*examinedPerDifference)) {
		if err != nil {
			return err
		}
		if row.Surplus {
			surplusRows, surplus = row.Total, append(surplus, row.ListedKey)
		} else {
			*totals[row.Reason], keys = row.Total, append(keys, row.ListedKey)
		}
	}

	reader, err := e.readerOf(run)
	if err != nil {
		return err
	}
	x := examiner{reader: reader, published: published, causes: map[warehouse.ListedKey]string{}}
	// Without snapshots and update times, a difference may be a later write as well as damage.
	if traits.Snapshots && affords(run, 2*int64(len(keys))) {
		err = x.examine(ctx, run, keys)
	}
	if run.Counts.BilledReads += reader.Billed(); err != nil {
		return err
	}
	// No write to the source can explain a surplus row.
	found.Extra, found.Damaged = found.Extra+surplusRows, surplusRows
	for _, key := range surplus[:min(len(surplus), shownPerDifference)] {
		found.Samples = append(found.Samples, runstate.Finding{Namespace: key.Namespace, Key: key.Key, Difference: key.Reason, Cause: damaged})
	}
	shown := map[string]int{}
	for _, key := range keys {
		cause := undetermined
		switch x.causes[key] {
		case changedSince:
			cause, found.ChangedSince = changedSince, found.ChangedSince+1
		case damaged:
			cause, found.Damaged = damaged, found.Damaged+1
		}
		if shown[key.Reason]++; shown[key.Reason] <= shownPerDifference {
			found.Samples = append(found.Samples, runstate.Finding{Namespace: key.Namespace, Key: key.Key, Difference: key.Reason, Cause: cause})
		}
	}
	found.Undetermined = found.Missing + found.Extra + found.Stale - found.ChangedSince - found.Damaged
	run.Verification = found
	return nil
}

func notChecked(run *runstate.Run, traits source.Traits) []string {
	if !traits.Snapshots {
		return []string{"Whether rows are up to date: only keys were compared. A sync compares whole rows, and mends those that differ."}
	}
	gaps := []string{"Values edited in BigQuery by hand; a full run mends those."}
	if !run.Plan.ReadsEveryEntity() {
		gaps = slices.Insert(gaps, 0, "Whether rows are up to date: only keys were compared. Pass deep=true to compare versions too.")
	}
	if !run.Plan.Scope().All {
		gaps = append(gaps, "Other namespaces.")
	}
	return gaps
}

// An examiner tells changes since the last run from damage.
type examiner struct {
	reader    source.Reader
	published table.Published
	causes    map[warehouse.ListedKey]string
}

func (e *examiner) examine(ctx context.Context, run *runstate.Run, rows []warehouse.ListedKey) error {
	// An entity that exists has its update time. One that is gone has to be looked up at the time of the last run.
	byTime := map[time.Time][]*datastorepb.Key{}
	reasons := map[warehouse.ListedKey]string{}
	for _, row := range rows {
		key, err := parseListed(run, row)
		at := run.Work.ReadTime
		if row.Reason == warehouse.Extra {
			at = e.published.CurrentAt(row.Namespace)
		}
		switch {
		case err != nil:
			e.causes[row] = damaged
		case !e.published.CurrentAt(row.Namespace).IsZero():
			byTime[at], reasons[identity(key)] = append(byTime[at], key), row.Reason
		}
	}
	for _, at := range slices.SortedFunc(maps.Keys(byTime), time.Time.Compare) {
		if err := e.lookUp(ctx, at, byTime[at], reasons); err != nil && !errors.Is(err, source.ErrReadTimeExpired) {
			return err
		}
	}
	return nil
}

func identity(key *datastorepb.Key) warehouse.ListedKey {
	return warehouse.ListedKey{Namespace: key.GetPartitionId().GetNamespaceId(), Key: keypath.Text(key)}
}

func (e *examiner) lookUp(ctx context.Context, at time.Time, keys []*datastorepb.Key, reasons map[warehouse.ListedKey]string) error {
	for page, err := range e.reader.At(at).Lookup(ctx, keys) {
		if err != nil {
			return err
		}
		for _, key := range page.Missing {
			row := identity(key)
			if row.Reason = reasons[row]; row.Reason == warehouse.Extra {
				e.causes[row] = damaged
			}
		}
		for _, wire := range page.Entities {
			entity, err := source.Decode(wire)
			if err != nil {
				return err
			}
			row := identity(entity.GetEntity().GetKey())
			row.Reason = reasons[row]
			changed := entity.GetUpdateTime()
			if row.Reason == warehouse.Missing && entity.GetCreateTime() != nil {
				changed = entity.GetCreateTime()
			}
			e.causes[row] = damaged
			if row.Reason == warehouse.Extra || changed.AsTime().After(e.published.CurrentAt(row.Namespace)) {
				e.causes[row] = changedSince
			}
		}
		page.Release()
	}
	return nil
}
