package runstate

import (
	"context"
	"time"

	"cloud.google.com/go/datastore"
	"github.com/googleapis/gax-go/v2"

	"github.com/kindsync/kindsync/internal/bqsync/table"
)

const (
	leaseKind = KindPrefix + "lease"
	// LongestLease bounds how long a run waits for one.
	LongestLease = 10 * time.Second
	clockMargin  = 500 * time.Millisecond
)

// A Lease lets instances cache the records of a source's tables until a given time. An instance reads the records after
// taking the lease, and a run reads the lease after changing its record. So either the cache has the change, or the run waits.
type Lease struct {
	Source table.Source `json:"source"`
	Until  time.Time    `json:"until"`
}

func (l *Lease) key() *datastore.Key { return datastore.NameKey(leaseKind, l.Source.ID(), nil) }

func (*Lease) indexed() []datastore.Property { return nil }

func wantLease(of table.Source, into *Lease) wanted {
	*into = Lease{Source: of}
	return wantThen(into.key(), func(l *Lease) { *into = *l })
}

// Outlast returns once no instance relies on the lease.
func (l Lease) Outlast(ctx context.Context) error {
	if left := time.Until(l.Until); left > -clockMargin {
		return gax.Sleep(ctx, min(left, LongestLease)+clockMargin)
	}
	return nil
}

// OutlastLease returns once no instance has a copy of a source's tables that is older than the call.
func (s *Store) OutlastLease(ctx context.Context, of table.Source) error {
	var lease Lease
	if err := s.get(ctx, wantLease(of, &lease)); err != nil {
		return err
	}
	return lease.Outlast(ctx)
}

// TakeLease returns how long from the call a source's lease lasts. It reuses a lease that has at least half of that length left.
func (s *Store) TakeLease(ctx context.Context, of table.Source, length time.Duration) (granted time.Duration, err error) {
	now := time.Now()
	err = s.update(ctx, func(tx transaction) error {
		var lease Lease
		if err := tx.get(wantLease(of, &lease)); err != nil {
			return err
		}
		if granted = min(length, lease.Until.Sub(now)); granted >= length/2 {
			return nil
		}
		granted, lease.Until = length, now.Add(length).UTC()
		return tx.put(&lease)
	})
	return granted, err
}
