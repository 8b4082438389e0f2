package datastore

import (
	"cmp"
	"context"
	"slices"
	"time"

	"google.golang.org/grpc/status"
)

// readerPatience is how long a reader waits before it shares a lock that another
// reader holds. Most transactions write what they read, and two that shared the
// lock would then deadlock. A short wait usually lets the first one finish.
const readerPatience = 500 * time.Millisecond

type lockID struct {
	partition
	path string
}

func (a address) lockID() lockID { return lockID{a.partition, a.path} }

type lockMode int

const (
	shared lockMode = iota + 1
	exclusive
)

// A lock guards one entity and is granted in order of arrival.
type lock struct {
	id      lockID
	holders map[*transaction]lockMode
	queue   []*waiter
	granted time.Time
}

type waiter struct {
	tx    *transaction
	lock  *lock
	mode  lockMode
	woken chan struct{}
}

func (w *waiter) wake() {
	select {
	case w.woken <- struct{}{}:
	default:
	}
}

// blockers lists the transactions that have to move before w can.
func (w *waiter) blockers() []*transaction {
	var blockers []*transaction
	for holder, mode := range w.lock.holders {
		if holder != w.tx && (mode == exclusive || w.mode == exclusive) {
			blockers = append(blockers, holder)
		}
	}
	if i := slices.Index(w.lock.queue, w); i > 0 && w.lock.holders[w.tx] == 0 && w.lock.queue[i-1].tx != w.tx {
		blockers = append(blockers, w.lock.queue[i-1].tx)
	}
	return blockers
}

// waitsFor reports whether tx is blocked by target, directly or through others.
func (tx *transaction) waitsFor(target *transaction, visited map[*transaction]bool) bool {
	visited[tx] = true
	for _, w := range tx.waits {
		for _, blocker := range w.blockers() {
			if blocker == target || !visited[blocker] && blocker.waitsFor(target, visited) {
				return true
			}
		}
	}
	return false
}

// acquire waits for the locks. If tx would deadlock, it ends with ABORTED.
func (ts *transactions) acquire(ctx context.Context, tx *transaction, ids []lockID, mode lockMode) error {
	slices.SortFunc(ids, func(a, b lockID) int {
		return cmp.Or(cmp.Compare(a.path, b.path), cmp.Compare(a.namespace, b.namespace))
	})
	ts.mu.Lock()
	defer ts.mu.Unlock()
	for _, id := range ids {
		if tx.ended != nil {
			break
		}
		l := ts.locks[id]
		if l == nil {
			l = &lock{id: id, holders: map[*transaction]lockMode{}}
			ts.locks[id] = l
			l.grant(tx, mode)
		} else if l.holders[tx] < mode {
			if err := ts.await(ctx, &waiter{tx, l, mode, make(chan struct{}, 1)}); err != nil {
				return err
			}
		}
	}
	return tx.ended
}

// await queues w until it has its lock. It releases ts.mu while it sleeps.
func (ts *transactions) await(ctx context.Context, w *waiter) error {
	tx, l := w.tx, w.lock
	place := len(l.queue)
	if l.holders[tx] != 0 {
		place = 0 // everyone in the queue is waiting for tx
	}
	l.queue, tx.waits = slices.Insert(l.queue, place, w), append(tx.waits, w)
	defer func() {
		isW := func(other *waiter) bool { return other == w }
		l.queue, tx.waits = slices.DeleteFunc(l.queue, isW), slices.DeleteFunc(tx.waits, isW)
		ts.changed(l)
	}()

	for tx.ended == nil && ctx.Err() == nil {
		var turnOver <-chan time.Time
		switch patience := readerPatience - time.Since(l.granted); {
		case len(w.blockers()) > 0:
			if len(tx.held) > 0 && tx.waitsFor(tx, map[*transaction]bool{}) {
				ts.end(tx, errContention)
				continue
			}
		case len(l.holders) > 0 && l.holders[tx] == 0 && patience > 0 && !tx.impatient:
			turnOver = time.After(patience)
		default:
			l.grant(tx, w.mode)
			return nil
		}
		ts.mu.Unlock()
		select {
		case <-w.woken:
		case <-turnOver:
		case <-ctx.Done():
		}
		ts.mu.Lock()
	}
	return cmp.Or(tx.ended, status.FromContextError(ctx.Err()).Err())
}

func (l *lock) grant(tx *transaction, mode lockMode) {
	if l.holders[tx] == 0 {
		tx.held = append(tx.held, l)
	}
	l.holders[tx], l.granted = max(mode, l.holders[tx]), time.Now()
}

// changed wakes those who may now get l or be in a deadlock, or drops l if nobody wants it.
func (ts *transactions) changed(l *lock) {
	for i, w := range l.queue {
		if i == 0 || len(w.tx.held) > 0 {
			w.wake()
		}
	}
	if len(l.holders)+len(l.queue) == 0 {
		delete(ts.locks, l.id)
	}
}
