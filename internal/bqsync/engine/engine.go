// Package engine takes runs through their phases. It follows a run's plan.Plan, and never looks at the run's mode.
//
// Every run does the same thing: choose keys, read their state at one time
// into a staging table, and publish that with one MERGE. Cloud Tasks may
// deliver a task late, twice or never, so all state is in Datastore, every
// step is safe to repeat, and a sweep finds the work that was lost.
package engine

import (
	"context"
	"sync/atomic"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/kindsync/kindsync/internal/bqsync/bqname"
	"github.com/kindsync/kindsync/internal/bqsync/queue"
	"github.com/kindsync/kindsync/internal/bqsync/redact"
	"github.com/kindsync/kindsync/internal/bqsync/runstate"
	"github.com/kindsync/kindsync/internal/bqsync/schema"
	"github.com/kindsync/kindsync/internal/bqsync/source"
	"github.com/kindsync/kindsync/internal/bqsync/table"
	"github.com/kindsync/kindsync/internal/bqsync/warehouse"
	"github.com/kindsync/kindsync/internal/config"
	"github.com/kindsync/kindsync/internal/kv"
	"github.com/kindsync/kindsync/internal/parallel"
	"github.com/kindsync/kindsync/internal/problem"
)

// Parents do the work of runs that have children.
type Parents interface {
	// Step does the run's Plan or Kinds phase, and reports whether the run then waits for its children.
	Step(ctx context.Context, run *runstate.Run) (waits bool, err error)
	// SettleChildren cancels the run's unfinished children, and reports whether the run has to wait for any.
	SettleChildren(ctx context.Context, run *runstate.Run) (waits bool, err error)
}

// Erasers do the work of the runs that erase, both parents and children.
type Erasers interface {
	// Parents' Step also does a child's Plan and Publish phases.
	Parents
	// Finish does a run's Cleanup phase, and returns what its end does to its table's record.
	Finish(ctx context.Context, run *runstate.Run) (func(*table.Table), error)
	// FollowUp schedules what a table needs once the run has ended.
	FollowUp(ctx context.Context, run *runstate.Run) error
	// Explain rewords a failure for a run that may have removed some rows and not others.
	Explain(run *runstate.Run, cause *problem.Error) *problem.Error
}

// Flushes start the runs that apply events.
type Flushes interface {
	// Flush starts a run now, if the table has changed keys.
	Flush(ctx context.Context, ref bqname.Ref) error
	// CatchUp puts a table's changed keys into its live view.
	CatchUp(ctx context.Context, ref bqname.Ref) error
	// Resume schedules the flush and the catch-up that the table's changed keys are waiting for.
	Resume(ctx context.Context, ref bqname.Ref) error
}

// Schedules start the runs that every and repairEvery call for.
type Schedules interface {
	// Continue starts a run for the first of the tables that is still due. That run starts the next when it ends.
	Continue(ctx context.Context, turns []runstate.Turn) error
}

// Notices publish a Pub/Sub message for a run that has ended.
type Notices interface {
	// Announce does no I/O for a run that needs no message, and does not return Pub/Sub's failures.
	Announce(ctx context.Context, run *runstate.Run) error
}

// Dependencies are what an Engine works with.
type Dependencies struct {
	Config    config.Config
	Sources   source.Systems
	State     *runstate.Store
	Records   *kv.Store // for the schemas of staging tables
	Warehouse *warehouse.Warehouse
	Queues    *queue.Queues
	Parents   Parents
	Erasers   Erasers
	Flushes   Flushes
	Schedules Schedules
	Notices   Notices

	// Slots bound memory: a worker must hold one while it has entities in memory.
	Slots *parallel.Slots
	// Draining ends when the instance shuts down. Workers then checkpoint and return, and another instance continues.
	Draining context.Context
}

// An Engine does the work of runs. Any number can share one state database.
type Engine struct {
	Dependencies
	metrics    *metrics
	schemas    schemaCache
	nextEnding atomic.Pointer[ending]
}

// New returns an engine. It does no I/O.
func New(d Dependencies, registry prometheus.Registerer) *Engine {
	e := &Engine{Dependencies: d, metrics: newMetrics(registry), schemas: schemaCache{records: d.Records, hashKey: d.Config.HashKey}}
	e.nextEnding.Store(newEnding())
	return e
}

// rulesOf compiles a run's rules. It fails unless hashKey is the key that the run was planned with.
func rulesOf(run *runstate.Run, hashKey config.Secret) (*schema.Rules, error) {
	if planned := run.Plan.HashKey; planned != "" && planned != redact.KeyID(hashKey.Bytes()) {
		return nil, problem.New(problem.Conflict, "HASH_KEY changed during the run", "Run again once every instance has the same key.")
	}
	rules, err := run.Plan.Settings.Rules()
	if err != nil {
		return nil, err
	}
	return rules.WithKey(hashKey.Bytes()), nil
}
