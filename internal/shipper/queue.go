package shipper

import "time"

// A batch is the unit of queueing as well as of export: items are appended to
// the slice that the exporter will see, so handing over costs the same for one
// item as for hundreds.
type batch[T any] struct {
	items   []T
	bytes   int
	opened  time.Time
	sealed  bool     // it takes no more items, and may leave at once
	awaited *Receipt // nil unless Send or Flush has asked for it
	next    *batch[T]
}

func (b *batch[T]) receipt() *Receipt {
	if b.awaited == nil {
		b.awaited = &Receipt{done: make(chan struct{})}
	}
	return b.awaited
}

// A queue holds batches from their first item until they are settled. It grows
// on demand and reuses its batches, so a steady flow allocates nothing. The
// Shipper's mutex guards it.
type queue[T any] struct {
	limits     Options
	head, tail *batch[T] // waiting; all but the tail are sealed
	exporting  *batch[T]
	spare      *batch[T]
	items      int // waiting
	bytes      int // waiting or being exported
}

func (q *queue[T]) fits(size int) bool {
	return q.items < q.limits.Queue && (q.bytes == 0 || !exceeds(q.bytes+size, q.limits.QueueBytes))
}

func exceeds(n, bound int) bool { return bound > 0 && n > bound }

// push appends item and returns the batch that took it.
func (q *queue[T]) push(item T, size int) *batch[T] {
	b := q.tail
	if b == nil || b.sealed || exceeds(b.bytes+size, q.limits.Bytes) {
		b = q.open()
	}
	b.items = append(b.items, item)
	b.bytes += size
	q.items++
	q.bytes += size
	if len(b.items) == min(q.limits.Size, q.limits.Queue) || exceeds(b.bytes+1, q.limits.Bytes) {
		b.sealed = true
	}
	return b
}

func (q *queue[T]) open() *batch[T] {
	b := q.spare
	if b == nil {
		b = new(batch[T])
	}
	q.spare, b.next = b.next, nil
	b.opened = time.Now()
	if q.tail == nil {
		q.head = b
	} else {
		q.tail.sealed = true
		q.tail.next = b
	}
	q.tail = b
	return b
}

// sealIfAlone lets a partly filled batch be exported early, if no export is running that would make room in the queue.
func (q *queue[T]) sealIfAlone() {
	if q.head != nil && q.exporting == nil {
		q.head.sealed = true
	}
}

// newest returns the batch that will be settled last, or nil.
func (q *queue[T]) newest() *batch[T] {
	if q.tail != nil {
		return q.tail
	}
	return q.exporting
}

// take moves the oldest batch to the exporter.
func (q *queue[T]) take() *batch[T] {
	b := q.head
	if q.head = b.next; q.head == nil {
		q.tail = nil
	}
	q.items -= len(b.items)
	q.exporting = b
	return b
}

// settle gives the outcome of the batch that take returned to whoever awaits it.
func (q *queue[T]) settle(err error) {
	b := q.exporting
	if b.awaited != nil {
		b.awaited.err = err
		close(b.awaited.done)
	}
	q.bytes -= b.bytes
	clear(b.items) // let the collector have what they point to
	*b = batch[T]{items: b.items[:0], next: q.spare}
	q.spare, q.exporting = b, nil
}
