package live

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"sync"
	"time"

	"cloud.google.com/go/datastore/apiv1/datastorepb"
	"golang.org/x/sync/errgroup"

	"github.com/kindsync/kindsync/internal/bqsync/bqname"
	"github.com/kindsync/kindsync/internal/bqsync/changelog"
	"github.com/kindsync/kindsync/internal/bqsync/keypath"
	"github.com/kindsync/kindsync/internal/bqsync/queue"
	"github.com/kindsync/kindsync/internal/bqsync/runstate"
	"github.com/kindsync/kindsync/internal/bqsync/table"
	"github.com/kindsync/kindsync/internal/problem"
)

// This file gets changes into live views. It logs them as their events arrive. If that fails, their keys are
// stored, and a task called a catch-up logs them later.

const (
	// logTime leaves an event time to have its key stored before Eventarc sends it again.
	logTime = 4 * time.Second
	// logsAtOnce bounds memory, as each holds a page of entities.
	logsAtOnce = 4
	// A catch-up that has worked for catchUpTime hands over to another task.
	catchUpTime    = time.Minute
	catchUpBatches = 3000
	batchesAtOnce  = 100

	shortestPause = 250 * time.Millisecond
	longestPause  = 30 * time.Second
	// behindAfter is how long a view may be stuck, beyond its lag, before its table's state says so.
	behindAfter = 30 * time.Second
)

// A pause is a time in which events skip a failing change log, so that it does not cost reads or delay other
// tables' events.
type pause struct{ since, until time.Time }

func (p pause) afterFailure(now time.Time) pause {
	p.since = cmp.Or(p.since, now)
	p.until = now.Add(min(longestPause, max(shortestPause, now.Sub(p.since)/4)))
	return p
}

type pauses struct {
	mu sync.Mutex
	of map[bqname.Ref]pause
}

func (p *pauses) get(ref bqname.Ref) pause {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.of[ref]
}

func (p *pauses) note(ref bqname.Ref, failed bool) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if !failed {
		delete(p.of, ref)
		return
	}
	if p.of == nil {
		p.of = map[bqname.Ref]pause{}
	}
	p.of[ref] = p.of[ref].afterFailure(time.Now())
}

func (f *Follower) hasView(t table.Table) bool {
	return len(t.OpenLogs(time.Now())) > 0 && f.Config.AllowsDestination(t.Ref.Project, t.Ref.Dataset)
}

// shown divides entities into the keys that the live view is for, and the others.
func shown(t table.Table, entities []entity) (keys []*datastorepb.Key, others []entity) {
	for _, e := range entities {
		if key, err := keypath.ParseText(e.key, e.namespace); err == nil && keypath.Kind(key) == t.Source.Kind && t.Shows(e.namespace) {
			keys = append(keys, key)
		} else {
			others = append(others, e)
		}
	}
	return keys, others
}

func (f *Follower) log(ctx context.Context, t table.Table, keys []*datastorepb.Key) error {
	if len(keys) == 0 {
		return nil
	}
	err := f.logs.Write(ctx, t, keys)
	if f.pauses.note(t.Ref, err != nil); err != nil && !errors.Is(err, changelog.ErrNoLog) {
		slog.WarnContext(ctx, "changes did not reach a live view; their keys are stored, and it will catch up", "table", t.Ref.String(), "error", err)
	}
	return err
}

// logAll logs the entities of each delivery, and leaves in unlogged those that it could not log.
func (f *Follower) logAll(ctx context.Context, all []*delivery) {
	ctx, cancel := context.WithTimeout(ctx, logTime)
	defer cancel()
	var group errgroup.Group
	group.SetLimit(logsAtOnce)
	for _, d := range all {
		if !f.hasView(d.table) {
			d.behind = d.table.IsStartingView() // its run may end before these keys are stored
			continue
		}
		group.Go(func() error {
			keys, others := shown(d.table, d.unlogged)
			if d.behind = time.Now().Before(f.pauses.get(d.table.Ref).until) || f.log(ctx, d.table, keys) != nil; !d.behind {
				d.unlogged, d.behind = others, len(others) > 0
			}
			return nil
		})
	}
	_ = group.Wait()
}

// catchUpTask is due at the end of an interval of lag, so that every instance enqueues the same one.
func (f *Follower) catchUpTask(t table.Table) queue.Task {
	due := endOfInterval(slices.MaxFunc([]time.Time{time.Now(), f.pauses.get(t.Ref).until}, time.Time.Compare), t.CatchUpInterval())
	return queue.Task{Flush: t.Ref.String(), CatchUp: true, Suffix: fmt.Sprint(due.UnixNano()), Due: due}
}

// CatchUp logs the entities of a table's stored keys, and then deletes those keys. The next flush finds them
// in the log.
func (f *Follower) CatchUp(ctx context.Context, ref bqname.Ref) error {
	t, err := f.State.Table(ctx, ref)
	// If a run is about to give the table a view, it calls Resume when it ends.
	if err != nil || !f.hasView(t) {
		return err
	}
	names, err := f.State.ChangedKeyBatches(ctx, ref, catchUpBatches)
	if err != nil {
		return err
	}
	more, logged, started := len(names) == catchUpBatches, 0, time.Now()
	for some := range slices.Chunk(names, batchesAtOnce) {
		n, err := f.catchUpOn(ctx, t, some)
		if err != nil {
			return errors.Join(f.noteBehind(ctx, t, err), f.schedule(ctx, t, f.catchUpTask(t)))
		}
		if logged += n; time.Since(started) > catchUpTime {
			more = true
			break
		}
	}
	if more && logged > 0 {
		return f.Queues.Enqueue(ctx, f.Config.TasksQueue, queue.Task{Flush: ref.String(), CatchUp: true, Suffix: rand.Text()})
	}
	return f.noteBehind(ctx, t, nil)
}

// catchUpOn logs the keys of some batches, and returns how many batches it deleted. A batch with keys that do
// not belong in the view is left for a flush.
func (f *Follower) catchUpOn(ctx context.Context, t table.Table, names []string) (int, error) {
	batches, err := f.State.ChangedKeys(ctx, names)
	if err != nil {
		return 0, err
	}
	var keys []*datastorepb.Key
	var done []string
	seen := map[entity]bool{}
	for _, batch := range slices.DeleteFunc(batches, func(b *runstate.ChangedKeys) bool { return b == nil }) {
		var entities []entity
		for namespace, texts := range batch.Keys {
			for _, text := range texts {
				if e := (entity{namespace, text}); !seen[e] || !t.Shows(namespace) {
					seen[e], entities = true, append(entities, e)
				}
			}
		}
		some, others := shown(t, entities)
		if keys = append(keys, some...); len(others) == 0 {
			done = append(done, batch.Name)
		}
	}
	if err := f.log(ctx, t, keys); err != nil || len(done) == 0 {
		return 0, err
	}
	// A flush that has listed these batches may now find them gone, and has not seen the log's new rows.
	if err := f.schedule(ctx, t, flushTask(t.Ref, nextFlush(t))); err != nil {
		return 0, err
	}
	return len(done), f.State.DeleteBatches(ctx, done)
}

// noteBehind records in the table's state why its live view has been stuck for a long time. A nil cause clears that.
func (f *Follower) noteBehind(ctx context.Context, t table.Table, cause error) error {
	var why *problem.Error
	if since := f.pauses.get(t.Ref).since; cause != nil {
		if since.IsZero() || time.Since(since) < behindAfter && problem.From(cause) == nil || t.Flushing.ViewBehind != nil {
			return nil
		}
		why = problem.New(problem.Unavailable, fmt.Sprintf("changes have not reached the live view since %s: %.500v", since.UTC().Format(time.RFC3339), cause),
			"No change is lost, and the view catches up by itself once the cause is gone. If this continues, sync the kind and call /preflight.")
	} else if t.Flushing.ViewBehind == nil {
		return nil
	}
	return f.State.ModifyTable(ctx, t.Ref, func(stored *runstate.Records) error {
		stored.Table.Flushing.ViewBehind = why
		return nil
	})
}
