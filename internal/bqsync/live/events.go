package live

import (
	"context"
	"log/slog"
	"slices"

	"cloud.google.com/go/datastore/apiv1/datastorepb"

	"github.com/kindsync/kindsync/internal/bqsync/bqname"
	"github.com/kindsync/kindsync/internal/bqsync/keypath"
	"github.com/kindsync/kindsync/internal/bqsync/queue"
	"github.com/kindsync/kindsync/internal/bqsync/runstate"
	"github.com/kindsync/kindsync/internal/bqsync/table"
	"github.com/kindsync/kindsync/internal/problem"
)

// A change is an entity that an event named. The event's type and data do not matter, because the entity is
// read again.
type change struct {
	source table.Source
	entity

	// These are set once its batch is stored.
	stored bool
	err    error // why no flush could be scheduled for one of its tables
}

type entity struct{ namespace, key string }

// Record returns once the key is stored or its entity is logged, and a flush is due for every table that mirrors it.
func (f *Follower) Record(ctx context.Context, key *datastorepb.Key) error {
	partition := key.GetPartitionId()
	c := &change{
		source: table.Source{Project: f.Config.Project, Database: partition.GetDatabaseId(), Kind: keypath.Kind(key)},
		entity: entity{partition.GetNamespaceId(), keypath.Text(key)},
	}
	if _, err := keypath.ParseText(c.key, c.namespace); err != nil || !keypath.IsNamespace(c.namespace) {
		return problem.New(problem.Invalid, "the event's entity has no valid, complete key", "Send Datastore's events unchanged.")
	}
	// Storing a change to our own state would raise another event.
	if !runstate.IsStateKind(c.source.Kind) {
		receipt, err := f.changes.Send(ctx, c, len(c.key)+len(c.namespace))
		if err == nil {
			err = receipt.Wait(ctx)
		}
		if err != nil {
			return err
		}
	}
	switch {
	case c.err != nil:
		return c.err
	case c.stored:
		f.events.WithLabelValues("stored").Inc()
	default:
		f.events.WithLabelValues("ignored").Inc()
	}
	return nil
}

// A delivery is the part of a batch of changes that one table needs.
type delivery struct {
	table   table.Table
	changes []*change
	// unlogged lists the entities that are not in a change log, so their keys have to be stored. behind means that
	// some of them belong in the live view, so a catch-up is needed.
	unlogged []entity
	behind   bool
}

func deliveries(tables []*table.Table, changes []*change) (all []*delivery) {
	for _, t := range tables {
		d, seen := &delivery{table: *t}, map[entity]bool{}
		for _, c := range changes {
			if c.source != t.Source || !t.Hears(c.namespace) {
				continue
			}
			if d.changes = append(d.changes, c); !seen[c.entity] {
				seen[c.entity], d.unlogged = true, append(d.unlogged, c.entity)
			}
		}
		if len(d.changes) > 0 {
			all = append(all, d)
		}
	}
	return all
}

func (f *Follower) store(ctx context.Context, changes []*change) error {
	var sources []table.Source
	for _, c := range changes {
		if !slices.Contains(sources, c.source) {
			sources = append(sources, c.source)
		}
	}
	tables, err := f.mirrors.tablesOf(ctx, sources)
	if err != nil {
		return err
	}
	all := deliveries(tables, changes)
	f.logAll(ctx, all)
	var batches []*runstate.ChangedKeys
	for _, d := range all {
		keys := map[string][]string{}
		for _, e := range d.unlogged {
			keys[e.namespace] = append(keys[e.namespace], e.key)
		}
		if len(keys) > 0 {
			batches = append(batches, runstate.NewChangedKeys(d.table.Ref, keys))
		}
	}
	if err := f.State.PutChangedKeys(ctx, batches); err != nil {
		return err
	}
	// One table's trouble fails only its own events.
	for _, d := range all {
		err := f.scheduleOnce(ctx, d.table, flushTask(d.table.Ref, nextFlush(d.table)))
		if err == nil && d.behind {
			err = f.scheduleOnce(ctx, d.table, f.catchUpTask(d.table))
		}
		if err != nil {
			slog.ErrorContext(ctx, "a flush could not be enqueued", "table", d.table.Ref.String(), "error", err)
		}
		for _, c := range d.changes {
			if c.stored = true; err != nil {
				c.err = err
			}
		}
	}
	return nil
}

// A slot is one sort of task for one table.
type slot struct {
	table   bqname.Ref
	catchUp bool
}

func (f *Follower) scheduleOnce(ctx context.Context, t table.Table, task queue.Task) error {
	at := slot{t.Ref, task.CatchUp}
	if f.scheduled[at].Equal(task.Due) {
		return nil
	}
	err := f.schedule(ctx, t, task)
	if err == nil {
		f.scheduled[at] = task.Due
	}
	return err
}
