package live

import (
	"context"
	"log/slog"
	"slices"

	"cloud.google.com/go/datastore/apiv1/datastorepb"

	"github.com/kindsync/kindsync/internal/bqsync/keypath"
	"github.com/kindsync/kindsync/internal/bqsync/runstate"
	"github.com/kindsync/kindsync/internal/bqsync/table"
	"github.com/kindsync/kindsync/internal/parallel"
	"github.com/kindsync/kindsync/internal/problem"
)

// A change is an entity that an event named. What happened to it does not matter: it is read afresh.
type change struct {
	source table.Source
	entity

	// These are set once its batch is stored.
	stored bool
	err    error // why a table that mirrors it has no flush due
}

type entity struct{ namespace, key string }

// Record returns once the key is stored and a flush is due for every table that mirrors it.
func (f *Follower) Record(ctx context.Context, key *datastorepb.Key) error {
	partition := key.GetPartitionId()
	c := &change{
		source: table.Source{Project: f.config.Project, Database: partition.GetDatabaseId(), Kind: keypath.Kind(key)},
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

// store asks which tables there are for every batch: a cached "none" would lose the events just after a first run.
func (f *Follower) store(ctx context.Context, changes []*change) error {
	tables, err := f.tablesOf(ctx, changes)
	if err != nil {
		return err
	}
	var batches []*runstate.ChangedKeys
	heard := make([][]*change, len(tables))
	for i, t := range tables {
		batch, seen := runstate.NewChangedKeys(t.Ref), map[entity]bool{}
		for _, c := range changes {
			if c.source != t.Source || !t.Hears(c.namespace) {
				continue
			}
			if heard[i] = append(heard[i], c); !seen[c.entity] {
				seen[c.entity], batch.Keys[c.namespace] = true, append(batch.Keys[c.namespace], c.key)
			}
		}
		if len(seen) > 0 {
			batches = append(batches, batch)
		}
	}
	if err := f.state.PutChangedKeys(ctx, batches); err != nil {
		return err
	}
	// One table's trouble fails only its own events.
	for i, t := range tables {
		if len(heard[i]) == 0 {
			continue
		}
		err := f.scheduleOnce(ctx, *t)
		if err != nil {
			slog.ErrorContext(ctx, "a flush could not be enqueued", "table", t.Ref.String(), "error", err)
		}
		for _, c := range heard[i] {
			if c.stored = true; err != nil {
				c.err = err
			}
		}
	}
	return nil
}

func (f *Follower) tablesOf(ctx context.Context, changes []*change) ([]*table.Table, error) {
	var sources []table.Source
	for _, c := range changes {
		if !slices.Contains(sources, c.source) {
			sources = append(sources, c.source)
		}
	}
	tables := make([][]*table.Table, len(sources))
	err := parallel.Each(ctx, sources, func(ctx context.Context, i int, of table.Source) (err error) {
		tables[i], err = f.state.TablesOf(ctx, of)
		return err
	})
	return slices.Concat(tables...), err
}

func (f *Follower) scheduleOnce(ctx context.Context, t table.Table) error {
	due := nextFlush(t)
	if f.scheduled[t.Ref].Equal(due) {
		return nil
	}
	err := f.schedule(ctx, t, due)
	if err == nil {
		f.scheduled[t.Ref] = due
	}
	return err
}
