// Package live keeps tables fresh from Datastore's events. It stores the keys
// that events name, and starts a run, a flush, that reads those keys afresh.
package live

import (
	"context"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promauto"

	"github.com/kindsync/kindsync/internal/bqsync/bqname"
	"github.com/kindsync/kindsync/internal/bqsync/queue"
	"github.com/kindsync/kindsync/internal/bqsync/runstate"
	"github.com/kindsync/kindsync/internal/bqsync/table"
	"github.com/kindsync/kindsync/internal/config"
	"github.com/kindsync/kindsync/internal/shipper"
)

// A Submitter starts flushes.
type Submitter interface {
	SubmitFlush(ctx context.Context, t table.Table) error
}

// A Follower takes events and schedules flushes.
type Follower struct {
	config config.Config
	state  *runstate.Store
	queues *queue.Queues
	runs   Submitter

	events    *prometheus.CounterVec
	changes   *shipper.Shipper[*change]
	scheduled map[bqname.Ref]time.Time // the last flush enqueued for each table; only the shipper's exporter uses it
}

// New returns a follower that has to be closed.
func New(c config.Config, state *runstate.Store, queues *queue.Queues, runs Submitter, registry prometheus.Registerer) *Follower {
	f := &Follower{config: c, state: state, queues: queues, runs: runs, scheduled: map[bqname.Ref]time.Time{}}
	f.events = promauto.With(registry).NewCounterVec(
		prometheus.CounterOpts{Namespace: "kindsync", Name: "events_total", Help: "Change events acknowledged."}, []string{"result"})
	// Eventarc waits 10 s for a reply and then sends the event again, so retrying for long gains nothing.
	f.changes = shipper.New(shipper.Config{Name: "Datastore", What: "changed keys"}, f.store, shipper.Options{
		Eager: true, Size: 2000, Bytes: 200 << 10, QueueBytes: 4 << 20, MaxRetries: 2, Timeout: 5 * time.Second,
	})
	return f
}

// Close stores the events in hand.
func (f *Follower) Close(ctx context.Context) error { return f.changes.Close(ctx) }
