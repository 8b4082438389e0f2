package main

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"time"

	"cloud.google.com/go/bigquery"

	"github.com/kindsync/kindsync/bench/workload"
	"github.com/kindsync/kindsync/internal/bqsync/keypath"
)

// probeLatency is long beside the stand-ins' own work, which it would otherwise overlap and hide.
const probeLatency = 100 * time.Millisecond

// A smallRequest gets a warm instance and a kind that is new to it, and measures one request.
type smallRequest func(p *process, k *kind, latency time.Duration) (sample, error)

// smallRequests counts round trips in sequence as the time that latency adds, divided by that latency.
func smallRequests(ctx context.Context, r *rig) (*table, error) {
	ids := scatteredIDs(10)
	timeSync := func(p *process, k *kind, latency time.Duration, path string) (sample, error) {
		s, err := r.withLatency(latency, func() (sample, error) { return r.timeRun(ctx, p, path) })
		if err != nil {
			return s, err
		}
		return s, r.check(ctx, k, k.name)
	}
	first := func(p *process, k *kind, latency time.Duration) (sample, error) {
		return timeSync(p, k, latency, syncPath(k, k.name))
	}
	afterChange := func(path func(*kind) string) smallRequest {
		return func(p *process, k *kind, latency time.Duration) (sample, error) {
			if _, err := first(p, k, 0); err != nil {
				return sample{}, err
			}
			if err := r.write(ctx, k, ids[:1], 1); err != nil {
				return sample{}, err
			}
			return timeSync(p, k, latency, path(k))
		}
	}
	requests := []struct {
		name    string
		measure smallRequest
	}{
		{"A 10-entity kind, into a new table", first},
		{"A 10-entity kind, after a change", afterChange(func(k *kind) string { return syncPath(k, k.name) })},
		{"A 10-entity kind that has not changed", func(p *process, k *kind, latency time.Duration) (sample, error) {
			if _, err := first(p, k, 0); err != nil {
				return sample{}, err
			}
			return timeSync(p, k, latency, syncPath(k, k.name))
		}},
		{"One entity", afterChange(func(k *kind) string {
			key := url.QueryEscape(keypath.Text(workload.Key(k.name, ids[0])))
			return "/bq/sync/entity" + destination(k.name) + "&startKey=" + key + "&endKey=" + key
		})},
		{"`/schema`, not cached", func(p *process, k *kind, latency time.Duration) (sample, error) {
			return r.withLatency(latency, func() (sample, error) { return r.timed(func() error { return checkSchema(ctx, p, k) }) })
		}},
	}

	t := newTable(fmt.Sprintf("On a warm instance. Round trips in sequence are the time that %v on every call adds, divided by that.", probeLatency),
		"Request", "Time", "With latency", "Round trips", "Target")
	_, err := r.withService(ctx, "requests", func(p *process) (sample, error) {
		onNewKind := func(measure smallRequest, latency time.Duration) trial {
			return func() (sample, error) {
				k, err := r.load(ctx, workload.Flat, ids)
				if err != nil {
					return sample{}, err
				}
				return measure(p, k, latency)
			}
		}
		if _, err := onNewKind(first, 0)(); err != nil {
			return sample{}, err
		}
		for _, request := range requests {
			results, err := r.interleave(onNewKind(request.measure, 0), onNewKind(request.measure, probeLatency))
			if err != nil {
				return sample{}, fmt.Errorf("%s: %w", request.name, err)
			}
			trips := (results[1].seconds - results[0].seconds) / probeLatency.Seconds()
			t.add(request.name, results[0].wall(), results[1].wall(), fmt.Sprintf("%.1f", trips), target("under 15", trips < 15))
		}
		return sample{}, nil
	})
	return t, err
}

func checkSchema(ctx context.Context, p *process, k *kind) error {
	body, err := p.call(ctx, http.MethodGet, "/schema?kind="+k.name, "")
	if err != nil {
		return err
	}
	type column struct {
		Name string
		Type bigquery.FieldType
	}
	var got struct{ Fields []column }
	if err := json.Unmarshal(body, &got); err != nil {
		return err
	}
	for _, want := range k.shape.Schema() {
		if !slices.Contains(got.Fields, column{want.Name, want.Type}) {
			return fmt.Errorf("the schema lacks %s %s", want.Name, want.Type)
		}
	}
	return nil
}

func keyValue(ctx context.Context, r *rig) (*table, error) {
	n, callers, value := r.scaled(10_000), r.instance.concurrency, strings.Repeat("0123456789", 20)
	t := newTable(fmt.Sprintf("%s values of %d bytes, from %d callers. The bare client calls Datastore directly, with no HTTP in between.", count(n), len(value), callers),
		"Request", "Datastore calls each", "Target", "A second", "The bare client", "Ratio")
	for _, method := range []string{http.MethodPut, http.MethodGet} {
		sent, want := value, ""
		if method == http.MethodGet {
			sent, want = "", value
		}
		service := func(p *process) (sample, error) {
			return r.timed(func() error {
				return concurrently(ctx, n, callers, func(i int) error {
					got, err := p.call(ctx, method, fmt.Sprint("/kv?key=", i), sent)
					if err == nil && string(got) != want {
						err = errors.New("a value came back changed")
					}
					return err
				})
			})
		}
		bare := func(p *process) (sample, error) {
			return r.timed(func() error {
				_, err := p.call(ctx, http.MethodPost, fmt.Sprintf("/kv/%s?count=%d&callers=%d&value=%s", method, n, callers, value), "")
				return err
			})
		}
		results, err := r.interleave(
			func() (sample, error) { return r.withService(ctx, method, service) },
			func() (sample, error) { return r.withBaseline(ctx, bare) })
		if err != nil {
			return nil, err
		}
		calls := results[0].calls / float64(n)
		t.add(method, fmt.Sprintf("%.2f", calls), target("one", calls == 1), results[0].rate(n), results[1].rate(n), times(results[1].seconds/results[0].seconds))
	}
	return t, nil
}

func firstReply(ctx context.Context, r *rig) (*table, error) {
	results, err := r.interleave(func() (sample, error) {
		return r.withService(ctx, "health", func(p *process) (sample, error) { return sample{seconds: p.startup.Seconds()}, nil })
	})
	if err != nil {
		return nil, err
	}
	t := newTable("From starting the process to a 200 from `/health`.", "Time", "Target", "Peak memory")
	t.add(results[0].wall(), target("under 300 ms", results[0].seconds < 0.3), results[0].peak())
	return t, nil
}
