package dynamodb

import (
	"context"
	"sync"
)

// turns makes one store's writers to the same row take turns. This only saves work: n writers that race spend about n²
// transactions, and some run out of attempts. Correctness rests on the transactions' conditions.
type turns struct {
	mu     sync.Mutex
	queues map[key]*queue
}

type queue struct {
	holder  chan struct{}
	members int // the holder and those who wait
}

// retry waits for the turn at a row and keeps it through all the attempts.
func (t *turns) retry(ctx context.Context, contested key, attempts int, attempt func() error) error {
	q := t.join(contested)
	defer t.leave(contested, q)
	select {
	case <-ctx.Done():
		return ctx.Err()
	case q.holder <- struct{}{}:
		defer func() { <-q.holder }()
		return retry(ctx, attempts, attempt)
	}
}

func (t *turns) join(k key) *queue {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.queues == nil {
		t.queues = map[key]*queue{}
	}
	if t.queues[k] == nil {
		t.queues[k] = &queue{holder: make(chan struct{}, 1)}
	}
	t.queues[k].members++
	return t.queues[k]
}

func (t *turns) leave(k key, q *queue) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if q.members--; q.members == 0 {
		delete(t.queues, k)
	}
}
