// Package live keeps tables fresh from Datastore's change events. If a table has a live view, an event's
// entity goes straight into the table's change log. For any other table, or if that fails, the entity's key is
// stored. In both cases a later run, called a flush, reads those entities again and merges them into the
// table.
package live

import (
	"context"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promauto"

	"github.com/kindsync/kindsync/internal/bqsync/changelog"
	"github.com/kindsync/kindsync/internal/bqsync/queue"
	"github.com/kindsync/kindsync/internal/bqsync/runstate"
	"github.com/kindsync/kindsync/internal/bqsync/source"
	"github.com/kindsync/kindsync/internal/bqsync/table"
	"github.com/kindsync/kindsync/internal/bqsync/warehouse"
	"github.com/kindsync/kindsync/internal/config"
	"github.com/kindsync/kindsync/internal/shipper"
)

// A Submitter starts flushes.
type Submitter interface {
	SubmitFlush(ctx context.Context, t table.Table) error
}

// Dependencies are what a Follower works with.
type Dependencies struct {
	Config    config.Config
	Sources   source.Systems
	State     *runstate.Store
	Warehouse *warehouse.Warehouse
	Queues    *queue.Queues
	Runs      Submitter
}

// A Follower takes events and schedules flushes.
type Follower struct {
	Dependencies

	events  *prometheus.CounterVec
	changes *shipper.Shipper[*change]
	logs    *changelog.Writer
	pauses  pauses

	// Only the shipper's exporter uses these.
	mirrors   mirrors
	scheduled map[slot]time.Time // the last task enqueued
}

// New returns a follower that has to be closed.
func New(d Dependencies, registry prometheus.Registerer) *Follower {
	f := &Follower{
		Dependencies: d, scheduled: map[slot]time.Time{}, mirrors: mirrors{state: d.State, of: map[table.Source]*mirrored{}},
		logs: &changelog.Writer{Sources: d.Sources, State: d.State, Warehouse: d.Warehouse, HashKey: d.Config.HashKey},
	}
	f.events = promauto.With(registry).NewCounterVec(
		prometheus.CounterOpts{Namespace: "kindsync", Name: "events_total", Help: "Change events acknowledged."}, []string{"result"})
	// Eventarc waits 10 s for a reply and then sends the event again, so retrying for long gains nothing.
	f.changes = shipper.New(shipper.Config{Name: "Datastore", What: "changed keys"}, f.store, shipper.Options{
		Eager: true, Size: 2000, Bytes: 200 << 10, QueueBytes: 4 << 20, MaxRetries: 2, Timeout: logTime + 5*time.Second,
	})
	return f
}

// Close stores the events in hand.
func (f *Follower) Close(ctx context.Context) error { return f.changes.Close(ctx) }
