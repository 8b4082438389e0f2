package bqsync

import (
	"context"
	"fmt"
	"slices"
	"time"

	"cloud.google.com/go/datastore/apiv1/datastorepb"

	"github.com/kindsync/kindsync/internal/bqsync/keypath"
	"github.com/kindsync/kindsync/internal/bqsync/queue"
	"github.com/kindsync/kindsync/internal/bqsync/runstate"
	"github.com/kindsync/kindsync/internal/bqsync/warehouse"
	"github.com/kindsync/kindsync/internal/problem"
	"github.com/kindsync/kindsync/internal/shipper"
)

const (
	marksPerFlush = 500_000
	marksPerRange = 2000

	shortestDefaultFreshness = time.Minute
	liveDollarsPerDay        = 1.0
)

// MaxFreshness keeps a flush within what Cloud Tasks can schedule.
const MaxFreshness = 7 * 24 * time.Hour

// A changedKey is an entity that an event named. What happened to it does not matter: it is read afresh.
type changedKey struct {
	source    runstate.Source
	namespace string
	key       string
}

func (s *Service) newChangeShipper() *shipper.Shipper[changedKey] {
	// Eventarc waits 10 s for a reply and then sends the event again, so retrying for long gains nothing.
	return shipper.New(shipper.Config{Name: "Datastore", What: "changed keys"}, s.storeChanges, shipper.Options{
		Eager: true, Size: 2000, Bytes: 200 << 10, QueueBytes: 4 << 20, MaxRetries: 2, Timeout: 5 * time.Second,
	})
}

// RecordChange returns once the key is stored and a flush is due for every table that mirrors it.
func (s *Service) RecordChange(ctx context.Context, key *datastorepb.Key) error {
	partition := key.GetPartitionId()
	change := changedKey{
		source:    runstate.Source{Project: s.config.Project, Database: partition.GetDatabaseId(), Kind: keypath.Kind(key)},
		namespace: partition.GetNamespaceId(),
		key:       keypath.Text(key),
	}
	if _, err := keypath.ParseText(change.key, change.namespace); err != nil || !keypath.IsNamespace(change.namespace) {
		return problem.New(problem.Invalid, "the event's entity has no valid, complete key", "Send Datastore's events unchanged.")
	}
	// Storing a change to our own state would raise another event.
	if IsStateKind(change.source.Kind) {
		s.metrics.events.WithLabelValues("ignored").Inc()
		return nil
	}
	receipt, err := s.changes.Send(ctx, change, len(change.key)+len(change.namespace))
	if err != nil {
		return err
	}
	return receipt.Wait(ctx)
}

// storeChanges asks which tables there are for every batch: a cached "none" would lose the events just after a first run.
func (s *Service) storeChanges(ctx context.Context, changes []changedKey) error {
	var sources []runstate.Source
	for _, change := range changes {
		if !slices.Contains(sources, change.source) {
			sources = append(sources, change.source)
		}
	}
	tablesOf := make([][]*runstate.Table, len(sources))
	err := eachAtOnce(ctx, sources, func(ctx context.Context, i int, of runstate.Source) (err error) {
		tablesOf[i], err = s.backends.State.TablesOf(ctx, of)
		return err
	})
	if err != nil {
		return err
	}

	var tables []*runstate.Table
	var marks []*runstate.Marks
	stored := map[changedKey]bool{}
	for _, table := range slices.Concat(tablesOf...) {
		record, seen := runstate.NewMarks(table.Ref), map[changedKey]bool{}
		for _, change := range changes {
			if change.source == table.Source && follows(table) && table.Namespaces.Has(change.namespace) && !seen[change] {
				seen[change], stored[change] = true, true
				record.Keys[change.namespace] = append(record.Keys[change.namespace], change.key)
			}
		}
		if len(seen) > 0 {
			tables, marks = append(tables, table), append(marks, record)
		}
	}
	if err := s.backends.State.PutMarks(ctx, marks); err != nil {
		return err
	}
	for _, table := range tables {
		if due := nextFlush(table); s.flushes[table.Ref] != due.UnixNano() {
			if err := s.enqueueFlush(ctx, table, due); err != nil {
				return err
			}
			s.flushes[table.Ref] = due.UnixNano()
		}
	}
	for _, change := range changes {
		result := "ignored"
		if stored[change] {
			result = "stored"
		}
		s.metrics.events.WithLabelValues(result).Inc()
	}
	return nil
}

// follows reports whether a table has rows, or a read time, that an event could be news to.
func follows(table *runstate.Table) bool {
	return table.Current != nil || !table.Published.Created.IsZero()
}

// flushable is false while a rewrite is owed. Each flush would become that
// rewrite, and if it keeps failing, events would pay for a full scan every time.
func flushable(table *runstate.Table) bool { return follows(table) && table.RewriteOwed == "" }

// Freshness returns the time between a table's flushes. Each MERGE bills the
// whole table, so by default that grows with the table to hold the cost steady.
func Freshness(table *runstate.Table) time.Duration {
	if table.Settings.Freshness > 0 {
		return table.Settings.Freshness
	}
	perFlush := dollars(runstate.Counts{BigQueryBytes: table.Published.Bytes})
	days := min(perFlush/liveDollarsPerDay, MaxFreshness.Hours()/24)
	return max(shortestDefaultFreshness, time.Duration(days*24*float64(time.Hour)).Round(time.Minute))
}

// nextFlush returns the end of the current interval. Every instance gets the
// same one, so they enqueue one task. The margin is for their clocks: a task that has run must not be counted on.
func nextFlush(table *runstate.Table) time.Time {
	interval := Freshness(table)
	return time.Now().Add(min(time.Second, interval/4)).Truncate(interval).Add(interval)
}

func (s *Service) enqueueFlush(ctx context.Context, table *runstate.Table, due time.Time) error {
	return s.backends.Queues.Enqueue(ctx, s.queueOf(table.Settings),
		queue.Task{Flush: table.Ref.String(), Occasion: fmt.Sprint(due.UnixNano()), Due: due})
}

// marked returns the table if it has marks to flush.
func (s *Service) marked(ctx context.Context, ref warehouse.Ref) (*runstate.Table, error) {
	names, err := s.backends.State.MarkNames(ctx, ref, 1)
	if err != nil || len(names) == 0 {
		return nil, err
	}
	table, _, err := s.backends.State.Table(ctx, ref)
	return table, err
}

func (s *Service) flushLeftovers(ctx context.Context, ref warehouse.Ref) error {
	table, err := s.marked(ctx, ref)
	if err != nil || table == nil {
		return err
	}
	return ignoreProblem(ctx, s.enqueueFlush(ctx, table, nextFlush(table)))
}

// flush starts a live run, if the table has marks.
func (s *Service) flush(ctx context.Context, id string) error {
	ref, _ := warehouse.ParseRef(id)
	table, err := s.marked(ctx, ref)
	if err != nil || table == nil || !flushable(table) || !s.config.AllowsDestination(ref.Project, ref.Dataset) {
		return err
	}
	_, err = s.accept(ctx, runstate.Run{
		ID:      runstate.NewRunID(),
		Request: runstate.Request{Table: ref, Kind: table.Source.Kind, Live: true},
		Source:  table.Source,
		Queue:   s.queueOf(table.Settings),
		Mode:    runstate.Live,
	}, func(stored *runstate.Table) error {
		if stored.Source != table.Source {
			return problem.New(problem.Conflict, "the table is no longer followed", "")
		}
		return nil
	})
	return ignoreProblem(ctx, err)
}

// listMarks starts the listing of a live run. Going through BigQuery, a key that changed often is read once.
func (p *planner) listMarks(ctx context.Context, marks []string, published bool) error {
	if len(marks) == 0 || !published {
		p.bill()
		p.run.ReadTime, p.run.Work.ReadTime = time.Time{}, time.Time{}
		return p.succeedUnchanged(ctx, p.run)
	}
	var ranges []*runstate.Range
	for some := range slices.Chunk(marks, min(marksPerRange, max(100, len(marks)/p.run.Work.Parallelism))) {
		ranges = append(ranges, &runstate.Range{Feed: runstate.Marked, Marks: some})
	}
	return p.fanOutListing(ctx, ranges)
}
