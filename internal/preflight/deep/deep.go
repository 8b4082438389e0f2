// Package deep checks a deployment by syncing a few entities of its own through the ordinary Service. It also tests the
// assumptions about Google Cloud that no emulator can confirm.
//
// Each call works on its own probe: temporary kinds in the state database, and temporary tables in the user's dataset.
package deep

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"time"

	"cloud.google.com/go/bigquery"
	"github.com/googleapis/gax-go/v2"

	"github.com/kindsync/kindsync/internal/bqsync"
	"github.com/kindsync/kindsync/internal/bqsync/bqname"
	"github.com/kindsync/kindsync/internal/bqsync/runstate"
	"github.com/kindsync/kindsync/internal/bqsync/source"
	"github.com/kindsync/kindsync/internal/bqsync/warehouse"
	"github.com/kindsync/kindsync/internal/config"
	"github.com/kindsync/kindsync/internal/preflight"
	"github.com/kindsync/kindsync/internal/problem"
)

const (
	// defaultLimit and bqsync.ProbeRemovalTime come to under four minutes.
	defaultLimit = 210 * time.Second
	// defaultLifetime lets a task that began during the clean-up meet its deadline.
	defaultLifetime = defaultLimit + bqsync.ProbeRemovalTime + config.TaskDeadline
)

const (
	readTimeCheck    = "read time"
	listingCostCheck = "listing cost"
	writeCheck       = "Storage Write"
	newTableCheck    = "new table"
	taskCheck        = "sync task"
	firstSyncCheck   = "first sync"
	mergeCheck       = "MERGE"
	mergeCostCheck   = "MERGE cost"
	typeCheck        = "change of type"
	numbersCheck     = "numbers in JSON"
	namesCheck       = "nested names"
	cleanupCheck     = "clean-up"
)

// experiments are the checks before the clean-up, in the order of the reply.
var experiments = []string{readTimeCheck, listingCostCheck, writeCheck, newTableCheck, taskCheck,
	firstSyncCheck, mergeCheck, mergeCostCheck, typeCheck, numbersCheck, namesCheck}

// Each part of a probe has its own kind and table.
const (
	readTimePart = "time"
	listingPart  = "listing"
	rowsPart     = "rows"
	typePart     = "type"
	numbersPart  = "numbers"
	namesPart    = "names"
)

// A Checker holds the service and its own clients.
type Checker struct {
	Plain     preflight.Checker
	Sync      *bqsync.Service
	Datastore source.System // on the connection that runs read through
	Warehouse *warehouse.Warehouse
	Times
}

// Times lets tests shorten the time limits. Zero means the default.
type Times struct {
	Limit    time.Duration // for the checks before the clean-up
	Lifetime time.Duration // until a sweep may remove a probe
}

// Run makes the plain checks and then, if the target asks for them, the deep ones.
func (c Checker) Run(ctx context.Context, target preflight.Target) []preflight.Check {
	if !target.Deep {
		return c.Plain.Run(ctx, target)
	}
	ctx, cancel := context.WithTimeout(ctx, cmp.Or(c.Limit, defaultLimit))
	defer cancel()
	plain := c.Plain.Run(ctx, target)
	if i := slices.IndexFunc(plain, func(check preflight.Check) bool { return !check.OK }); i >= 0 {
		return append(plain, each(append(slices.Clone(experiments), cleanupCheck), func(name string) preflight.Check {
			return preflight.Blocked(name, plain[i])
		})...)
	}
	t := &trial{Checker: c, queue: target.Queue, probe: &runstate.Probe{
		ID:      runstate.NewProbeID(),
		Dataset: bqname.Ref{Project: cmp.Or(target.Project, c.Plain.Config.Project), Dataset: target.Dataset}.WholeDataset(),
		Parts:   []string{readTimePart, listingPart, rowsPart, typePart, numbersPart, namesPart},
		Expires: time.Now().Add(cmp.Or(c.Lifetime, defaultLifetime)),
	}}
	deep := t.experiment(ctx)
	return slices.Concat(plain, deep, []preflight.Check{t.cleanUp(ctx)})
}

func each(names []string, result func(name string) preflight.Check) (checks []preflight.Check) {
	for _, name := range names {
		checks = append(checks, result(name))
	}
	return checks
}

// A trial is one call's deep checks.
type trial struct {
	Checker
	probe   *runstate.Probe
	queue   string
	dataset *bigquery.DatasetMetadata
}

// open stores the probe and readies its datasets.
func (t *trial) open(ctx context.Context) error {
	found, err := t.Warehouse.FindDataset(ctx, t.probe.Dataset)
	switch {
	case err != nil:
		return err
	case found == nil:
		// Use a temporary dataset in place of a missing one, so that a misspelt name leaves nothing behind.
		t.probe.Dataset.Dataset = t.probe.ID
	case found.IsCaseInsensitive:
		// Use BigQuery's spelling of the name. Any other spelling would create a second staging dataset.
		t.probe.Dataset.Dataset = found.FullID[strings.LastIndex(found.FullID, ":")+1:]
	}
	if err := t.Sync.OpenProbe(ctx, t.probe); err != nil {
		return err
	}
	// Of two callers that make the staging dataset at once, one has to try again.
	return keepTrying(ctx, func() (err error) {
		t.dataset, err = t.Warehouse.EnsureDatasets(ctx, t.probe.Dataset, t.Plain.Config.BigQueryLocation)
		return err
	})
}

// keepTrying repeats call until it succeeds, returns a problem, or ctx ends. When ctx ends, it returns the last error
// from before that, which the check has to show. gax.Invoke would return only the context's error.
func keepTrying(ctx context.Context, call func() error) (last error) {
	for backoff := (gax.Backoff{Initial: 100 * time.Millisecond, Max: 2 * time.Second}); ; {
		err := call()
		if err == nil || problem.From(err) != nil {
			return err
		}
		if last == nil || ctx.Err() == nil {
			last = err
		}
		if gax.Sleep(ctx, backoff.Pause()) != nil {
			return last
		}
	}
}

// experiment runs the experiments side by side. Each has its own table, so that one that BigQuery refuses spoils no other.
func (t *trial) experiment(ctx context.Context) []preflight.Check {
	if err := t.open(ctx); err != nil {
		return each(experiments, func(name string) preflight.Check { return judge(name, err) })
	}
	var readTime, listingCost, write, newTable, task, firstSync, merge, mergeCost, retype, numbers, names preflight.Check
	var group sync.WaitGroup
	group.Go(func() { readTime = judge(readTimeCheck, t.readEarlierValue(ctx)) })
	group.Go(func() { listingCost = judge(listingCostCheck, t.explainListings(ctx)) })
	group.Go(func() { write, newTable = t.appendToNewTable(ctx) })
	group.Go(func() { task, firstSync, merge, mergeCost = t.syncTwice(ctx) })
	group.Go(func() { retype = judge(typeCheck, t.changeType(ctx)) })
	group.Go(func() { numbers = judge(numbersCheck, t.syncNumbers(ctx)) })
	group.Go(func() { names = judge(namesCheck, t.syncNames(ctx)) })
	group.Wait()

	// A check that fails together with a more basic one proves nothing, so it is reported as blocked.
	firstSync = unlessCausedBy(firstSync, task, write)
	return []preflight.Check{readTime, listingCost, write, newTable, task, firstSync, merge, mergeCost,
		unlessCausedBy(retype, firstSync, merge), unlessCausedBy(numbers, firstSync), unlessCausedBy(names, firstSync)}
}

func unlessCausedBy(check preflight.Check, causes ...preflight.Check) preflight.Check {
	for _, cause := range causes {
		if !check.OK && !cause.OK {
			return preflight.Blocked(check.Name, cause)
		}
	}
	return check
}

// cleanUp goes on even if the request has ended.
func (t *trial) cleanUp(ctx context.Context) preflight.Check {
	interrupted := ctx.Err() != nil
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), bqsync.ProbeRemovalTime)
	defer cancel()
	err := t.Sync.RemoveProbe(ctx, t.probe, interrupted)
	if err == nil {
		return preflight.Passed(cleanupCheck)
	}
	swept := fmt.Sprintf("The first sweep after %s removes what is left of %s.", t.probe.Expires.UTC().Format(time.RFC3339), t.probe.ID)
	if p := problem.From(err); p != nil {
		return preflight.Failed(cleanupCheck, p.Message, p.Remedy+" "+swept)
	}
	return preflight.NotChecked(cleanupCheck, preflight.Cause(err), swept)
}

// An inconclusive error means that a check ran but could not decide.
type inconclusive struct{ why, remedy string }

func (u inconclusive) Error() string { return u.why }

// judge turns an experiment's outcome into a Check. Only a problem.Error counts as a failure. Any other error gives "not checked".
func judge(name string, err error) preflight.Check {
	if err == nil {
		return preflight.Passed(name)
	}
	if p := problem.From(err); p != nil {
		return preflight.Failed(name, p.Message, p.Remedy)
	}
	if u, ok := errors.AsType[inconclusive](err); ok {
		return preflight.NotChecked(name, u.why, u.remedy)
	}
	return preflight.NotChecked(name, preflight.Cause(err), preflight.TryAgain)
}

// disproved reports that Google does not behave as the service assumes.
func disproved(remedy, format string, args ...any) error {
	return problem.New(problem.Permanent, fmt.Sprintf(format, args...), remedy)
}
