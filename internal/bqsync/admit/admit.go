// Package admit checks requests, estimates their cost, and stores the accepted ones as runs. A refused request stores no setting and starts
// no run.
package admit

import (
	"cmp"
	"context"
	"time"

	"github.com/kindsync/kindsync/internal/bqsync/plan"
	"github.com/kindsync/kindsync/internal/bqsync/queue"
	"github.com/kindsync/kindsync/internal/bqsync/redact"
	"github.com/kindsync/kindsync/internal/bqsync/runstate"
	"github.com/kindsync/kindsync/internal/bqsync/source"
	"github.com/kindsync/kindsync/internal/bqsync/table"
	"github.com/kindsync/kindsync/internal/bqsync/warehouse"
	"github.com/kindsync/kindsync/internal/config"
	"github.com/kindsync/kindsync/internal/kv"
	"github.com/kindsync/kindsync/internal/parallel"
	"github.com/kindsync/kindsync/internal/problem"
)

// A Launcher starts and cancels accepted runs.
type Launcher interface {
	Launch(ctx context.Context, run *runstate.Run) error
	Cancel(ctx context.Context, id string) (*runstate.Run, error)
}

// A Gate checks and accepts requests.
type Gate struct {
	Config    config.Config
	Sources   source.Systems
	State     *runstate.Store
	Records   *kv.Store // for idempotency keys
	Warehouse *warehouse.Warehouse
	Queues    *queue.Queues
	Slots     *parallel.Slots // limits how many samples are read at once
	Runs      Launcher
}

// Submit starts a run with the given ID for one table. If the request joins an identical earlier one, Submit returns that run instead.
func (g *Gate) Submit(ctx context.Context, request plan.Request, id string) (*runstate.Run, error) {
	c, err := g.checkRun(ctx, request, false)
	if err != nil {
		return nil, cmp.Or(g.noteRefusal(ctx, request, problem.From(err)), Unchecked(request, err))
	}
	return g.accept(ctx, func(ctx context.Context) (*runstate.Run, error) {
		return g.State.Accept(ctx, g.propose(id, c.in.Request, c.source, c.plan), c.bind)
	})
}

// SubmitScheduled is Submit for a run that the sweep starts. then lists the turns that follow it in its lane. claim is called with the
// table's record inside the transaction that accepts the run, and may refuse the run.
func (g *Gate) SubmitScheduled(ctx context.Context, request plan.Request, then []runstate.Turn, claim func(*table.Table) error) error {
	c, err := g.checkRun(ctx, request, false)
	if err != nil {
		return err
	}
	run := g.propose(runstate.NewRunID(), c.in.Request, c.source, c.plan)
	run.Then = then
	_, err = g.accept(ctx, func(ctx context.Context) (*runstate.Run, error) {
		return g.State.Accept(ctx, run, func(t *table.Table) error {
			if err := claim(t); err != nil {
				return err
			}
			return c.bind(t)
		})
	})
	return err
}

// SubmitFlush starts a flush of a table's changed keys. A flush changes no settings, so it skips the usual checks.
func (g *Gate) SubmitFlush(ctx context.Context, t table.Table) error {
	request := plan.Flush(t)
	intended := plan.Intend(plan.Input{Request: request, Table: t, Traits: g.Sources[t.Source.System].Traits()})
	intended.Settings.Queue = t.Flushing.Queue
	flush := g.propose(runstate.NewRunID(), request, t.Source, intended)
	flush.Notice.OnlyIfChanged = true
	_, err := g.accept(ctx, func(ctx context.Context) (*runstate.Run, error) {
		return g.State.Accept(ctx, flush, func(stored *table.Table) error {
			return checkFollowed(*stored, t.Source)
		})
	})
	if problem.Is(err, problem.NotFound) {
		return nil // the table was forgotten meanwhile
	}
	return err
}

// SubmitParent starts the parent run of a kind=* request that has passed CheckDataset.
func (g *Gate) SubmitParent(ctx context.Context, d *Dataset, id string) (*runstate.Run, error) {
	return g.accept(ctx, func(ctx context.Context) (*runstate.Run, error) {
		return g.State.AcceptParent(ctx, g.propose(id, d.Request, d.Source, d.Plan))
	})
}

// Intend returns the plan that a request would have if it were accepted now. It uses only the stored records, and does not ask BigQuery.
func (g *Gate) Intend(request plan.Request, stored runstate.Records) plan.Plan {
	if request.Generation = stored.Table.Settings.NextGeneration(); request.ForEveryKind() {
		request.Generation = stored.Dataset.Settings.NextGeneration()
	}
	return plan.Intend(plan.Input{Request: request, Dataset: stored.Dataset, Table: stored.Table, Traits: g.Sources[request.System].Traits()})
}

func (g *Gate) propose(id string, request plan.Request, of table.Source, p plan.Plan) runstate.Run {
	return runstate.Run{
		ID: id, Request: request, Source: of, Queue: g.queueOf(p.Settings), Plan: p, Warnings: request.Warnings,
		Notice: runstate.Notice{Topic: p.Settings.Notify}, // for a run that ends before it is planned
	}
}

func (g *Gate) accept(ctx context.Context, store func(context.Context) (*runstate.Run, error)) (*runstate.Run, error) {
	// A caller that hangs up must not leave a run stored but never enqueued.
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), time.Minute)
	defer cancel()
	run, err := store(ctx)
	if err != nil {
		return nil, err
	}
	return run, g.Runs.Launch(ctx, run)
}

func (g *Gate) queueOf(settings table.Values) string {
	return cmp.Or(settings.Queue, g.Config.TasksQueue)
}

func (g *Gate) hashKeyID() string { return redact.KeyID(g.Config.HashKey.Bytes()) }
