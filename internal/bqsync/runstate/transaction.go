package runstate

import (
	"context"
	"errors"
	"time"

	"cloud.google.com/go/datastore"
	"github.com/googleapis/gax-go/v2"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
)

// Transactions that write the same record abort one another, and one of them wins each time.
// The pauses grow long enough for all the workers that a run can have to take turns.
const (
	firstPause      = 40 * time.Millisecond
	longestPause    = 5 * time.Second
	contentionLimit = 3 * time.Minute
	faultAttempts   = 6
)

type transaction struct{ tx *datastore.Transaction }

func (t transaction) get(all ...wanted) error {
	return fetch(func(keys []*datastore.Key, into []datastore.PropertyLoadSaver) error {
		return t.tx.GetMulti(keys, into)
	}, all)
}

func (t transaction) put(records ...record) error {
	_, err := t.tx.Mutate(mutations(records)...)
	return err
}

// update runs change in a transaction, perhaps several times, and perhaps
// again after it has committed: a commit that reports an error may have been applied.
func (s *Store) update(ctx context.Context, change func(transaction) error) error {
	return s.transact(ctx, change, false)
}

// updateRepeatably is update for a change that recognizes its own result, and so can be repeated when its outcome is unknown.
func (s *Store) updateRepeatably(ctx context.Context, change func(transaction) error) error {
	return s.transact(ctx, change, true)
}

// transact does not leave retries to the client, which stops as soon as a rollback fails.
func (s *Store) transact(ctx context.Context, change func(transaction) error, repeatable bool) error {
	started, faults, committing := time.Now(), 0, false
	worthRetrying := func(err error) bool {
		if isPassingFault(err) && (repeatable || !committing) {
			faults++
			return faults < faultAttempts
		}
		return isAborted(err) && time.Since(started) < contentionLimit
	}
	return gax.Invoke(ctx, func(ctx context.Context, _ gax.CallSettings) error {
		committing = false
		// The client's second attempt names the first, which gives it priority when it waits for locks.
		_, err := s.client.RunInTransaction(ctx, func(tx *datastore.Transaction) error {
			err := change(transaction{tx})
			committing = err == nil
			return err
		}, datastore.BeginLater, datastore.MaxAttempts(2))
		return err
	}, gax.WithRetry(func() gax.Retryer {
		return gax.OnErrorFunc(gax.Backoff{Initial: firstPause, Max: longestPause}, worthRetrying)
	}))
}

// isAborted reports whether Datastore turned a transaction down, which means that it had no effect.
func isAborted(err error) bool {
	return errors.Is(err, datastore.ErrConcurrentTransaction) || status.Code(err) == codes.Aborted
}

// isPassingFault leaves out UNAVAILABLE, which gRPC has already tried again.
func isPassingFault(err error) bool {
	return status.Code(err) == codes.Internal || status.Code(err) == codes.DeadlineExceeded
}
