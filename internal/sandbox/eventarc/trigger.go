// Package eventarc is a local stand-in for an Eventarc trigger on Datastore.
//
// It delivers the Datastore stand-in's changes to a loopback URL as binary-mode
// CloudEvents: concurrently, in no order and at least once, except that it
// loses events over 512 KB, as the service is assumed to.
package eventarc

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"math/rand/v2"
	"net/http"
	"sync"
	"time"

	"github.com/kindsync/kindsync/internal/sandbox/datastore"
	"github.com/kindsync/kindsync/internal/sandbox/tasks/loopback"
)

const (
	maxEventBytes = 512 << 10
	replyTimeout  = 10 * time.Second
	// The service backs off from 10 s to 10 min; local runs should be quick.
	minBackoff = 10 * time.Millisecond
	maxBackoff = time.Second
)

// Options configure a Trigger. An empty filter matches everything.
type Options struct {
	// Seed fixes the sequence of injected faults.
	Seed int64
	// Type defaults to Written.
	Type Type
	// Database and Namespace filter on the key's partition; see Default.
	Database, Namespace string
	// Kind filters on the key's last element.
	Kind string
	// Concurrency is how many requests may be in flight. The default is 16.
	Concurrency int
	// MaxAttempts is how often an event is tried before it is lost. The default is 100.
	MaxAttempts int
	// Token, if set, gives each request's bearer token.
	Token func() string
	// Faults apply until SetFaults replaces them.
	Faults Faults
}

// Faults are things the service may do and seldom does. The zero value injects nothing.
type Faults struct {
	// Lost is the probability that an event is never sent.
	Lost float64
	// Doubled is the probability that an event is sent twice.
	Doubled float64
	// MaxDelay holds each copy back for a random time up to this, which reorders them.
	MaxDelay time.Duration
}

// Stats count the events that a Trigger has finished with. An event that is sent twice counts twice.
type Stats struct {
	// Delivered counts those acknowledged with a 2xx.
	Delivered int64
	// Lost counts those too large, out of attempts or lost to a fault.
	Lost int64
}

// A Trigger forwards changes until it is closed. Its methods are safe for concurrent use.
type Trigger struct {
	url     string
	opts    Options
	client  *http.Client
	slots   chan struct{}
	ctx     context.Context // ends with Close
	cancel  context.CancelFunc
	unwatch func()
	refusal error // why nothing can be delivered to url

	mu      sync.Mutex
	settled sync.Cond // signalled when pending falls to zero
	rand    *rand.Rand
	faults  Faults
	stats   Stats
	pending int
}

// Start forwards the changes that ds makes from now on. If url is not a
// loopback URL, nothing is sent and WaitIdle says so.
func Start(ds *datastore.Server, url string, opts Options) *Trigger {
	opts.Type, opts.MaxAttempts = cmp.Or(opts.Type, Written), cmp.Or(opts.MaxAttempts, 100)
	t := &Trigger{
		url:    url,
		opts:   opts,
		client: loopback.NewClient(),
		slots:  make(chan struct{}, cmp.Or(opts.Concurrency, 16)),
		rand:   rand.New(rand.NewPCG(uint64(opts.Seed), 0)),
		faults: opts.Faults,
	}
	t.settled.L = &t.mu
	t.ctx, t.cancel = context.WithCancel(context.Background())
	req, err := event{}.request(url)
	if err == nil {
		_, err = loopback.Resolve(req.URL.Hostname())
	}
	t.refusal = err
	t.unwatch = ds.OnChange(t.publish)
	return t
}

// SetFaults replaces the faults injected from now on.
func (t *Trigger) SetFaults(f Faults) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.faults = f
}

// Stats returns the counters.
func (t *Trigger) Stats() Stats {
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.stats
}

// WaitIdle returns when every event so far is delivered or lost, or with the context's error.
func (t *Trigger) WaitIdle(ctx context.Context) error {
	defer context.AfterFunc(ctx, func() {
		t.mu.Lock()
		defer t.mu.Unlock()
		t.settled.Broadcast()
	})()
	t.mu.Lock()
	defer t.mu.Unlock()
	for t.pending > 0 {
		if err := ctx.Err(); err != nil {
			return fmt.Errorf("%d events are still pending: %w", t.pending, err)
		}
		t.settled.Wait()
	}
	return t.refusal
}

// Close stops forwarding and abandons the events not yet delivered.
func (t *Trigger) Close() {
	t.unwatch()
	t.cancel()
	_ = t.WaitIdle(context.Background()) // a refused URL no longer matters
	t.client.CloseIdleConnections()
}

func (t *Trigger) matches(c Change) bool {
	passes := func(filter, value string) bool { return filter == "" || filter == cmp.Or(value, Default) }
	key := c.Key()
	return (t.opts.Type == Written || t.opts.Type == typeOf(c)) &&
		passes(t.opts.Database, key.PartitionId.GetDatabaseId()) &&
		passes(t.opts.Namespace, key.PartitionId.GetNamespaceId()) &&
		passes(t.opts.Kind, key.Path[len(key.Path)-1].Kind)
}

func (t *Trigger) publish(c Change) {
	if !t.matches(c) {
		return
	}
	e, err := newEvent(t.opts.Type, c)
	t.mu.Lock()
	defer t.mu.Unlock()
	if err != nil || t.refusal != nil || len(e.body) > maxEventBytes || t.rand.Float64() < t.faults.Lost {
		t.stats.Lost++
		return
	}
	copies := 1
	if t.rand.Float64() < t.faults.Doubled {
		copies++
	}
	for range copies {
		t.pending++
		delay := time.Duration(t.rand.Float64() * float64(t.faults.MaxDelay))
		go func() { t.settle(t.deliver(e, delay)) }()
	}
}

func (t *Trigger) settle(delivered bool) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if delivered {
		t.stats.Delivered++
	} else {
		t.stats.Lost++
	}
	if t.pending--; t.pending == 0 {
		t.settled.Broadcast()
	}
}

func (t *Trigger) deliver(e event, wait time.Duration) bool {
	backoff := minBackoff
	for range t.opts.MaxAttempts {
		select {
		case <-time.After(wait):
		case <-t.ctx.Done():
			return false
		}
		if t.send(e) {
			return true
		}
		wait, backoff = backoff, min(2*backoff, maxBackoff)
	}
	return false
}

// send reports whether one request was acknowledged.
func (t *Trigger) send(e event) bool {
	t.slots <- struct{}{}
	defer func() { <-t.slots }()
	ctx, cancel := context.WithTimeout(t.ctx, replyTimeout)
	defer cancel()
	req, err := e.request(t.url)
	if err != nil {
		return false
	}
	if t.opts.Token != nil {
		req.Header.Set("Authorization", "Bearer "+t.opts.Token())
	}
	resp, err := t.client.Do(req.WithContext(ctx))
	if err != nil {
		return false
	}
	defer resp.Body.Close()
	_, err = io.Copy(io.Discard, resp.Body)
	return err == nil && resp.StatusCode/100 == 2
}
