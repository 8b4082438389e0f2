// Package bqsync keeps BigQuery tables equal to Datastore kinds.
// Its Service only wires the packages below it together; docs/architecture.md describes them.
package bqsync

import (
	"context"
	"errors"
	"maps"

	"cloud.google.com/go/datastore/apiv1/datastorepb"
	"github.com/prometheus/client_golang/prometheus"

	"github.com/kindsync/kindsync/internal/bqsync/admit"
	"github.com/kindsync/kindsync/internal/bqsync/allkinds"
	"github.com/kindsync/kindsync/internal/bqsync/children"
	"github.com/kindsync/kindsync/internal/bqsync/configure"
	"github.com/kindsync/kindsync/internal/bqsync/engine"
	"github.com/kindsync/kindsync/internal/bqsync/erase"
	"github.com/kindsync/kindsync/internal/bqsync/live"
	"github.com/kindsync/kindsync/internal/bqsync/notify"
	"github.com/kindsync/kindsync/internal/bqsync/plan"
	"github.com/kindsync/kindsync/internal/bqsync/queue"
	"github.com/kindsync/kindsync/internal/bqsync/runstate"
	"github.com/kindsync/kindsync/internal/bqsync/schedule"
	"github.com/kindsync/kindsync/internal/bqsync/source"
	"github.com/kindsync/kindsync/internal/bqsync/source/datastore"
	"github.com/kindsync/kindsync/internal/bqsync/warehouse"
	"github.com/kindsync/kindsync/internal/config"
	"github.com/kindsync/kindsync/internal/kv"
	"github.com/kindsync/kindsync/internal/parallel"
)

// Backends are what a Service works with.
type Backends struct {
	Datastore *datastore.Client
	Others    source.Systems // the sources besides Datastore
	State     *runstate.Store
	Records   *kv.Store // idempotency records and cached schemas
	Warehouse *warehouse.Warehouse
	Queues    *queue.Queues
	Topics    *notify.Topics
}

// A Service starts runs and does their work. Any number can share one state database.
type Service struct {
	// Files applies and returns the datasets' settings files.
	Files *configure.Configurer

	datastore *datastore.Client
	state     *runstate.Store
	records   *kv.Store

	gate      *admit.Gate
	allKinds  *allkinds.Coordinator
	eraser    *erase.Eraser
	live      *live.Follower
	notifier  *notify.Notifier
	scheduler *schedule.Scheduler
	engine    *engine.Engine
	drain     context.CancelFunc
}

// New returns a service that has to be closed.
func New(c config.Config, b Backends, registry prometheus.Registerer) *Service {
	sources := source.Systems{"": b.Datastore}
	maps.Copy(sources, b.Others)
	draining, drain := context.WithCancel(context.Background())
	slots := parallel.NewSlots(draining, config.CopySlots)

	gate := &admit.Gate{Config: c, Sources: sources, State: b.State, Records: b.Records, Warehouse: b.Warehouse, Queues: b.Queues, Slots: slots}
	tender := &children.Tender{State: b.State}
	parents := &allkinds.Coordinator{Config: c, State: b.State, Gate: gate, Children: tender}
	eraser := &erase.Eraser{Config: c, Datastore: b.Datastore, State: b.State, Warehouse: b.Warehouse, Queues: b.Queues, Slots: slots, Gate: gate, Children: tender}
	follower := live.New(live.Dependencies{Config: c, Sources: sources, State: b.State, Warehouse: b.Warehouse, Queues: b.Queues, Runs: gate}, registry)
	s := &Service{datastore: b.Datastore, state: b.State, records: b.Records, gate: gate, allKinds: parents, eraser: eraser, live: follower, drain: drain}
	s.Files = &configure.Configurer{State: b.State, Gate: gate, AllKinds: parents}
	s.scheduler = &schedule.Scheduler{State: b.State, Gate: gate, AllKinds: parents}
	s.notifier = notify.New(notify.Dependencies{Config: c, State: b.State, Queues: b.Queues, Topics: b.Topics, Render: s.render}, registry)
	s.engine = engine.New(engine.Dependencies{
		Config: c, Sources: sources, State: b.State, Records: b.Records, Warehouse: b.Warehouse, Queues: b.Queues,
		Parents: parents, Erasers: eraser, Flushes: follower, Schedules: s.scheduler, Notices: s.notifier, Slots: slots, Draining: draining,
	}, registry)
	gate.Runs, tender.Runs = s.engine, s.engine
	return s
}

// Drain makes the work in hand checkpoint and return soon, for another instance to take up.
func (s *Service) Drain() { s.drain() }

// Close stops the service once its requests have ended.
func (s *Service) Close(ctx context.Context) error {
	s.Drain()
	return s.live.Close(ctx)
}

// Submit starts a run, or returns the one that already stands for the request.
// A bad request is a problem, and starts nothing. Requests that are identical
// and share a non-empty idempotencyKey get one run.
func (s *Service) Submit(ctx context.Context, request plan.Request, idempotencyKey string) (*runstate.Run, error) {
	return s.gate.Once(ctx, request, idempotencyKey, func(id string) (*runstate.Run, error) {
		switch {
		case request.Erase != nil:
			return s.gate.SubmitErase(ctx, request, id)
		case request.ForEveryKind():
			return s.allKinds.Submit(ctx, request, id)
		}
		return s.gate.Submit(ctx, request, id)
	})
}

// Estimate checks a request as Submit would, and writes nothing.
func (s *Service) Estimate(ctx context.Context, request plan.Request) (*admit.Estimate, error) {
	if request.ForEveryKind() {
		return s.allKinds.Estimate(ctx, request)
	}
	return s.gate.Estimate(ctx, request)
}

// PreviewErase lists what a request to erase would remove now, and changes nothing.
func (s *Service) PreviewErase(ctx context.Context, request plan.Request) (*erase.Preview, error) {
	return s.eraser.Preview(ctx, request)
}

// Cancel ends a run that has not begun to publish, and returns it.
func (s *Service) Cancel(ctx context.Context, id string) (*runstate.Run, error) {
	return s.engine.Cancel(ctx, id)
}

// Wait returns the run when it has ended, or as it stands when ctx ends or the service drains.
func (s *Service) Wait(ctx context.Context, run *runstate.Run) *runstate.Run {
	return s.engine.Wait(ctx, run)
}

// Work does a task, which has been delivered retries times before. An error means that it should be delivered again.
func (s *Service) Work(ctx context.Context, task queue.Task, retries int) error {
	if notify.IsRetry(task) {
		return s.notifier.Retry(ctx, task)
	}
	return s.engine.Work(ctx, task, retries)
}

// RecordChange returns once an event's key is stored, and a flush is due for every table that mirrors it.
func (s *Service) RecordChange(ctx context.Context, key *datastorepb.Key) error {
	return s.live.Record(ctx, key)
}

// Swept is what a sweep did.
type Swept struct {
	Requeued      int64 `json:"requeued"`
	Flushes       int64 `json:"flushes"`
	Scheduled     int64 `json:"scheduled,omitempty"`
	Notifications int64 `json:"notifications,omitempty"`
}

// Sweep does the service's periodic work. It enqueues tasks again for stalled runs and pending flushes, starts
// the scheduled runs that are due, publishes overdue Pub/Sub messages, and removes expired probes.
func (s *Service) Sweep(ctx context.Context) (Swept, error) {
	requeued, errRuns := s.engine.Sweep(ctx)
	flushes, errFlushes := s.live.Sweep(ctx)
	notices, errNotices := s.notifier.Sweep(ctx)
	scheduled, errSchedules := s.scheduler.Sweep(ctx)
	return Swept{Requeued: requeued, Flushes: flushes, Scheduled: scheduled, Notifications: notices}, errors.Join(errRuns, errFlushes, errNotices, errSchedules, s.sweepProbes(ctx))
}
