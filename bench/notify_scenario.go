package main

import (
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"time"

	"github.com/kindsync/kindsync/internal/bqsync/runstate"
	"github.com/kindsync/kindsync/internal/sandbox"
)

const (
	topic     = "runs"
	pollEvery = time.Second
)

// notifications compares the ways to learn that a sync has ended. Every kind has changed before each sync.
func notifications(ctx context.Context, r *rig) (*table, error) {
	t := newTable(fmt.Sprintf("Kinds of %d flat entities, with %v added to every backend call. Each time is from the request until the caller can know that the run is done.",
		entitiesPerKind, addedLatency), "Sync", "`notify`", "Messages", "`wait=true`", fmt.Sprintf("Polling every %v", pollEvery))
	r.backends.PubSub.AddTopic(fmt.Sprintf("projects/%s/topics/%s", sandbox.Project, topic))
	kinds, err := r.growTo(ctx, nil, r.scaled(40))
	if err != nil {
		return nil, err
	}
	revision := 0
	_, err = r.withService(ctx, "notify", func(p *process) (sample, error) {
		for _, c := range []struct {
			name, kind string
			changed    []*kind
		}{{"One kind", kinds[0].name, kinds[:1]}, {count(len(kinds)) + " kinds, with `kind=*`", "*", kinds}} {
			var messages int
			learn := func(settings string, await func(path string) error) trial {
				path := syncPathOf(r.unique("dataset"), c.kind) + settings
				return func() (sample, error) {
					revision++
					if err := concurrently(ctx, len(c.changed), 1, func(i int) error { return r.write(ctx, c.changed[i], scatteredIDs(1), revision) }); err != nil {
						return sample{}, err
					}
					return r.withLatency(addedLatency, func() (sample, error) { return r.timedWithTasks(ctx, func() error { return await(path) }) })
				}
			}
			trials := []trial{
				learn("&notify="+topic, func(path string) (err error) { messages, err = r.awaitMessage(ctx, p, path); return err }),
				learn("", func(path string) error { _, err := p.run(ctx, path); return err }),
				learn("", func(path string) error { return p.poll(ctx, path) }),
			}
			if err := once(trials...); err != nil { // the first syncs
				return sample{}, err
			}
			s, err := r.interleave(trials...)
			if err != nil {
				return sample{}, err
			}
			t.add(c.name, s[0].wall(), count(messages), s[1].wall(), s[2].wall())
		}
		return sample{}, nil
	})
	return t, err
}

// A briefRun is the part of a run's JSON that says whether it is over.
type briefRun struct {
	ID    string
	State runstate.State
}

func parseRun(body []byte, err error) (run briefRun, _ error) {
	if err == nil {
		err = json.Unmarshal(body, &run)
	}
	if err == nil && run.State.Ended() && run.State != runstate.Done {
		err = fmt.Errorf("the run is not done: %s", body)
	}
	return run, err
}

// awaitMessage starts a run and waits for its message. It returns how many messages there were until then.
func (r *rig) awaitMessage(ctx context.Context, p *process, path string) (int, error) {
	ctx, cancel := context.WithTimeout(ctx, flushTimeout)
	defer cancel()
	earlier := len(r.backends.PubSub.Messages())
	started, err := parseRun(p.call(ctx, http.MethodPost, path, ""))
	for seen := earlier; err == nil; err = ctx.Err() {
		time.Sleep(5 * time.Millisecond)
		for _, message := range r.backends.PubSub.Messages()[seen:] {
			seen++
			if run, err := parseRun(message.Data, nil); err != nil || run.ID == started.ID {
				return seen - earlier, err
			}
		}
	}
	return 0, err
}

func (p *process) poll(ctx context.Context, path string) error {
	run, err := parseRun(p.call(ctx, http.MethodPost, path, ""))
	for err == nil && !run.State.Ended() {
		time.Sleep(pollEvery)
		run, err = parseRun(p.call(ctx, http.MethodGet, "/runs/"+run.ID, ""))
	}
	return err
}
