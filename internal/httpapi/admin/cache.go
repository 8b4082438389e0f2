package admin

import (
	"context"
	"errors"
	"maps"
	"slices"
	"sync"
	"time"
)

const (
	cacheEntries = 32
	loadTimeout  = time.Minute
	// keepFailure is short, so that an error stops showing soon after its cause is fixed.
	keepFailure = 2 * time.Second
	keepBadNews = time.Minute
)

var errStillLoading = errors.New("the answer has not come yet")

// A cache holds answers that are slow or billed. A load outlives the request that began it, so a page can be sent
// without the answer and a later request finds it ready.
type cache[V any] struct {
	keep time.Duration
	// isBadNews, if it is set, selects the answers that are kept only for keepBadNews.
	isBadNews func(V) bool

	mu      sync.Mutex
	entries map[string]*load[V]
}

type load[V any] struct {
	started time.Time
	done    chan struct{}
	before  *load[V] // the expired answer, which stands in until this one comes

	value   V
	err     error
	expires time.Time // zero until done
}

// get returns the answer for key. If ctx ends first, it returns the expired answer, or else errStillLoading.
func (c *cache[V]) get(ctx context.Context, key string, fetch func(context.Context) (V, error)) (value V, err error) {
	l := c.start(ctx, key, fetch)
	select {
	case <-l.done:
	case <-ctx.Done():
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	switch {
	case !l.expires.IsZero():
		return l.value, l.err
	case l.before != nil:
		return l.before.value, l.before.err
	}
	return value, errStillLoading
}

func (c *cache[V]) start(ctx context.Context, key string, fetch func(context.Context) (V, error)) *load[V] {
	c.mu.Lock()
	defer c.mu.Unlock()
	last := c.entries[key]
	if last != nil && (last.expires.IsZero() || time.Now().Before(last.expires)) {
		return last
	}
	if c.entries == nil {
		c.entries = map[string]*load[V]{}
	}
	if last == nil && len(c.entries) == cacheEntries {
		delete(c.entries, slices.MinFunc(slices.Collect(maps.Keys(c.entries)), func(a, b string) int {
			return c.entries[a].started.Compare(c.entries[b].started)
		}))
	}
	l := &load[V]{started: time.Now(), done: make(chan struct{}), before: last}
	c.entries[key] = l
	go func() {
		defer close(l.done)
		ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), loadTimeout)
		defer cancel()
		value, err := fetch(ctx)
		c.mu.Lock()
		defer c.mu.Unlock()
		l.value, l.err, l.before, l.expires = value, err, nil, time.Now().Add(c.keep)
		if err != nil {
			l.expires = time.Now().Add(keepFailure)
		} else if c.isBadNews != nil && c.isBadNews(value) {
			l.expires = time.Now().Add(keepBadNews)
		}
	}()
	return l
}

// dropOlder forgets the answer for key if it was asked for before a time.
func (c *cache[V]) dropOlder(key string, than time.Time) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if l := c.entries[key]; l != nil && l.started.Before(than) {
		delete(c.entries, key)
	}
}

func (c *cache[V]) clear() {
	c.mu.Lock()
	defer c.mu.Unlock()
	clear(c.entries)
}
