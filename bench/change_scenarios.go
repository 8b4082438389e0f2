package main

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"sync"
	"syscall"
	"time"

	"github.com/kindsync/kindsync/bench/workload"
	synced "github.com/kindsync/kindsync/internal/bqsync/table"
	"github.com/kindsync/kindsync/internal/sandbox/eventarc"
)

const (
	flushTimeout = 2 * time.Minute
	incremental  = "&mode=incremental&freshness=1s&updatedField=" + workload.UpdatedField
)

// A churn changes a kind, differently each time.
type churn struct {
	kind            *kind
	present, absent []int64
	revision        int
	inserts         int // each time; it deletes as many and updates twice as many
}

// loadChurn loads flat entities, of which each change touches one in a hundred.
func (r *rig) loadChurn(ctx context.Context, entities int) (c *churn, err error) {
	inserts := max(1, entities/400)
	ids := scatteredIDs(401 * inserts)
	c = &churn{present: ids[inserts:], absent: ids[:inserts], inserts: inserts}
	if c.kind, err = r.load(ctx, workload.Flat, c.present); err == nil {
		_, err = r.keysInOrderOf(ctx, c.kind, workload.UpdatedField)
	}
	return c, err
}

func (r *rig) change(ctx context.Context, c *churn) error {
	c.revision++
	deleted, updated, inserted := c.present[:c.inserts], c.present[c.inserts:3*c.inserts], c.absent
	c.present, c.absent = slices.Concat(c.present[3*c.inserts:], updated, inserted), deleted
	return errors.Join(r.remove(ctx, c.kind, deleted), r.write(ctx, c.kind, slices.Concat(updated, inserted), c.revision))
}

// eventsOf returns Eventarc's requests to p for the changes that write makes.
func (r *rig) eventsOf(ctx context.Context, p *process, write func() error) ([]*http.Request, error) {
	var mu sync.Mutex
	var events []*http.Request
	var failure error
	stop := r.backends.Datastore.OnChange(func(change eventarc.Change) {
		event, err := eventarc.NewRequest(p.url+"/events/datastore", change)
		mu.Lock()
		defer mu.Unlock()
		if failure = errors.Join(failure, err); err == nil {
			events = append(events, event.WithContext(ctx))
		}
	})
	err := write()
	stop()
	return events, errors.Join(err, failure)
}

func (p *process) deliver(ctx context.Context, events []*http.Request, senders int) error {
	return concurrently(ctx, len(events), senders, func(i int) error {
		_, err := p.send(events[i])
		return err
	})
}

func fewChanges(ctx context.Context, r *rig) (*table, error) {
	c, err := r.loadChurn(ctx, r.scaled(200_000))
	if err != nil {
		return nil, err
	}
	k, inserts := c.kind, c.inserts
	about := fmt.Sprintf("%v. Before each run, %s are updated, %s inserted and as many deleted. ", k, count(2*inserts), count(inserts))
	path := syncPath(k, k.name)
	if _, err := r.withService(ctx, "first", func(p *process) (sample, error) { return r.timeRun(ctx, p, path+incremental) }); err != nil {
		return nil, err
	}

	// Each trial changes the kind and must leave the table equal to it.
	catchUp := func(label string, work func(*process, []*http.Request) (sample, error)) trial {
		return func() (sample, error) {
			s, err := r.withService(ctx, label, func(p *process) (sample, error) {
				events, err := r.eventsOf(ctx, p, func() error { return r.change(ctx, c) })
				if err != nil {
					return sample{}, err
				}
				return work(p, events)
			})
			if err == nil {
				err = r.check(ctx, k, k.name)
			}
			if err != nil {
				return s, fmt.Errorf("%s: %w", label, err)
			}
			return s, nil
		}
	}
	results, err := r.interleave(
		catchUp("full", func(p *process, _ []*http.Request) (sample, error) { return r.timeRun(ctx, p, path+"&mode=full") }),
		catchUp("incremental", func(p *process, _ []*http.Request) (sample, error) { return r.timeRun(ctx, p, path+incremental) }),
		catchUp("live", func(p *process, events []*http.Request) (sample, error) { return r.timeFlush(ctx, p, events) }),
		catchUp("verify", func(p *process, events []*http.Request) (sample, error) {
			s, err := r.timeVerify(ctx, p, k, int64(inserts))
			if err == nil {
				_, err = r.timeFlush(ctx, p, events)
			}
			return s, err
		}))
	if err != nil {
		return nil, err
	}
	full := results[0]
	t := newTable(about+"Billed reads are the stand-in's count, the service's own state included.", "Run", "Wall time", "Billed reads", "To a full run's", "Target")
	add := func(name string, s sample, verdict string) {
		t.add(name, s.wall(), count(s.billedReads), fraction(s.billedReads, full.billedReads), verdict)
	}
	cheap := func(s sample) string { return target("at most 1/50", 50*s.billedReads <= full.billedReads) }
	t.add("Full", full.wall(), count(full.billedReads), "", "")
	add("Incremental", results[1], cheap(results[1]))
	add("Live, from the first event, with `freshness=1s`", results[2], cheap(results[2]))
	add("Verify", results[3], "none")
	return t, nil
}

func (r *rig) timeFlush(ctx context.Context, p *process, events []*http.Request) (sample, error) {
	ctx, cancel := context.WithTimeout(ctx, flushTimeout)
	defer cancel()
	return r.timed(func() error {
		if err := p.deliver(ctx, events, r.instance.concurrency); err != nil {
			return err
		}
		return r.backends.Tasks.WaitIdle(ctx)
	})
}

func (r *rig) timeVerify(ctx context.Context, p *process, k *kind, want int64) (sample, error) {
	return r.timedWithTasks(ctx, func() error {
		view, err := p.run(ctx, "/bq/verify"+destination(k.name)+"&kind="+k.name)
		if err == nil && (view.Findings == nil || view.Missing != want || view.Extra != want) {
			err = fmt.Errorf("want %d rows missing and as many extra, got %+v", want, view.Findings)
		}
		return err
	})
}

// storingEvents kills the instance at its last acknowledgement, and has another one prove that nothing was lost.
func storingEvents(ctx context.Context, r *rig) (*table, error) {
	ids := scatteredIDs(r.scaled(10_000))
	k, err := r.load(ctx, workload.Flat, ids)
	if err != nil {
		return nil, err
	}
	if _, err := r.withService(ctx, "first", func(p *process) (sample, error) { return r.timeRun(ctx, p, syncPath(k, k.name)) }); err != nil {
		return nil, err
	}
	revision := 0
	rewrite := func(p *process, ids []int64, freshness time.Duration) ([]*http.Request, error) {
		if _, err := p.call(ctx, http.MethodPost, fmt.Sprintf("/bq/table/new%s&kind=%s&freshness=%v", destination(k.name), k.name, freshness), ""); err != nil {
			return nil, err
		}
		revision++
		return r.eventsOf(ctx, p, func() error { return r.write(ctx, k, ids, revision) })
	}
	flush := func(p *process) (sample, error) {
		// Of the flushes now scheduled, only the one that this event asks for will come soon.
		distant := r.backends.Tasks.Pending()
		events, err := rewrite(p, ids[:1], 100*time.Millisecond)
		if err == nil {
			err = p.deliver(ctx, events, 1)
		}
		if err == nil {
			err = r.awaitPending(ctx, distant)
		}
		if err != nil {
			return sample{}, err
		}
		return sample{}, r.check(ctx, k, k.name)
	}
	from := func(senders int) trial {
		return func() (sample, error) {
			s, err := r.withService(ctx, fmt.Sprint(senders, "-senders"), func(p *process) (sample, error) {
				events, err := rewrite(p, ids, synced.MaxFreshness) // so that no flush competes
				if err != nil {
					return sample{}, err
				}
				if r.profileDir == "" { // a killed process writes no profile
					defer p.stop(syscall.SIGKILL)
				}
				return r.timed(func() error { return p.deliver(ctx, events, senders) })
			})
			if err == nil {
				_, err = r.withService(ctx, "flush", flush)
			}
			return s, err
		}
	}
	senders := []int{r.instance.concurrency, mostSenders}
	results, err := r.interleave(from(senders[0]), from(senders[1]))
	if err != nil {
		return nil, err
	}
	t := newTable(fmt.Sprintf("%s updates of flat entities, sent to one instance; service.yaml lets %d in at once. Another instance then flushes them, and the table is checked.",
		count(len(ids)), senders[0]), "Senders", "Events a second", "Target", "CPU per event", "Datastore calls")
	for i, s := range results {
		t.add(count(senders[i]), s.rate(len(ids)), target("at least 10,000", float64(len(ids))/s.seconds >= 10_000), s.cpuPer(len(ids)), count(s.calls))
	}
	return t, nil
}

// awaitPending waits until at most left tasks are pending.
func (r *rig) awaitPending(ctx context.Context, left int) error {
	ctx, cancel := context.WithTimeout(ctx, flushTimeout)
	defer cancel()
	for r.backends.Tasks.Pending() > left && ctx.Err() == nil {
		time.Sleep(10 * time.Millisecond)
	}
	return ctx.Err()
}
