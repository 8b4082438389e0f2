package datastore

import (
	"context"
	"crypto/rand"
	"sync"
	"time"

	pb "cloud.google.com/go/datastore/apiv1/datastorepb"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
)

const transactionLifetime = 270 * time.Second

var (
	errContention = status.Error(codes.Aborted, "too much contention on these entities; try the transaction again")
	errExpired    = invalid("the referenced transaction has expired or is no longer valid")
)

// A transaction locks the entities it reads until it ends. Gaps between them
// are not locked: its queries are checked again when it commits.
type transaction struct {
	id         string
	db         database
	readOnlyAt micros // zero if it may write
	deadline   time.Time
	impatient  bool // takes a shared lock at once, without waiting for readerPatience

	// Guarded by transactions.mu.
	expiry     *time.Timer
	calls      int   // in flight; it is idle at zero
	ended      error // once set, the error that any further use returns
	committing bool
	held       []*lock
	waits      []*waiter
	conditions []func(now micros) bool
}

// transactions holds the open transactions and their locks.
type transactions struct {
	idle time.Duration

	mu    sync.Mutex
	open  map[string]*transaction
	locks map[lockID]*lock
}

func newTransactions(idle time.Duration) *transactions {
	return &transactions{idle: idle, open: map[string]*transaction{}, locks: map[lockID]*lock{}}
}

func (s *Server) beginTransaction(_ context.Context, db database, req *pb.BeginTransactionRequest) (*pb.BeginTransactionResponse, error) {
	id, err := s.begin(db, req.TransactionOptions)
	return &pb.BeginTransactionResponse{Transaction: id}, err
}

func (s *Server) begin(db database, opts *pb.TransactionOptions) ([]byte, error) {
	tx := &transaction{id: rand.Text(), db: db, deadline: time.Now().Add(transactionLifetime), impatient: s.dice.roll(s.faults.Load().SharedLocks)}
	if readOnly := opts.GetReadOnly(); readOnly != nil {
		s.store.mu.RLock()
		at, err := s.readTime(readOnly.ReadTime)
		s.store.mu.RUnlock()
		if err != nil {
			return nil, err
		}
		tx.readOnlyAt = at
	}
	ts := s.transactions
	ts.mu.Lock()
	defer ts.mu.Unlock()
	ts.open[tx.id] = tx
	tx.expiry = time.AfterFunc(ts.idle, func() { ts.expire(tx) })
	return []byte(tx.id), nil
}

// rollback also accepts a transaction that failed, since clients roll back before they retry.
func (s *Server) rollback(_ context.Context, db database, req *pb.RollbackRequest) (*pb.RollbackResponse, error) {
	ts := s.transactions
	ts.mu.Lock()
	defer ts.mu.Unlock()
	tx := ts.open[string(req.Transaction)]
	if tx == nil || tx.db != db || tx.committing {
		return nil, errExpired
	}
	refused := tx.ended != nil && s.dice.roll(s.faults.Load().RefusedRollbacks)
	if ts.remove(tx); refused {
		return nil, errExpired
	}
	return new(pb.RollbackResponse), nil
}

// use finds a transaction, and stops its idle timer until the caller calls rest.
func (ts *transactions) use(db database, id []byte) (*transaction, error) {
	ts.mu.Lock()
	defer ts.mu.Unlock()
	tx := ts.open[string(id)]
	switch {
	case tx == nil || tx.db != db || tx.committing:
		return nil, errExpired
	case tx.ended != nil:
		return nil, tx.ended
	}
	tx.calls++
	tx.expiry.Reset(time.Until(tx.deadline))
	return tx, nil
}

func (ts *transactions) rest(tx *transaction) {
	ts.mu.Lock()
	defer ts.mu.Unlock()
	if tx.calls--; tx.calls == 0 && ts.open[tx.id] != nil {
		tx.expiry.Reset(min(ts.idle, time.Until(tx.deadline)))
	}
}

// require adds a condition that must hold when tx commits.
func (ts *transactions) require(tx *transaction, condition func(now micros) bool) {
	ts.mu.Lock()
	defer ts.mu.Unlock()
	tx.conditions = append(tx.conditions, condition)
}

// seal keeps tx and its locks alive until finish or fail, and returns its conditions.
func (ts *transactions) seal(tx *transaction) ([]func(micros) bool, error) {
	ts.mu.Lock()
	defer ts.mu.Unlock()
	if tx.committing {
		return nil, errExpired
	}
	tx.committing = tx.ended == nil
	return tx.conditions, tx.ended
}

// fail ends tx and frees its locks, but keeps its ID valid so that the client can roll it back.
func (ts *transactions) fail(tx *transaction) {
	ts.mu.Lock()
	defer ts.mu.Unlock()
	ts.end(tx, errExpired)
}

func (ts *transactions) finish(tx *transaction) {
	ts.mu.Lock()
	defer ts.mu.Unlock()
	ts.remove(tx)
}

func (ts *transactions) expire(tx *transaction) {
	ts.mu.Lock()
	defer ts.mu.Unlock()
	if !tx.committing {
		ts.remove(tx)
	}
}

func (ts *transactions) close() {
	ts.mu.Lock()
	defer ts.mu.Unlock()
	for _, tx := range ts.open {
		ts.remove(tx)
	}
}

func (ts *transactions) remove(tx *transaction) {
	ts.end(tx, errExpired)
	if tx.expiry != nil {
		tx.expiry.Stop()
		delete(ts.open, tx.id)
	}
}

func (ts *transactions) end(tx *transaction, reason error) {
	if tx.ended == nil {
		tx.ended = reason
	}
	for _, l := range tx.held {
		delete(l.holders, tx)
		ts.changed(l)
	}
	for _, w := range tx.waits {
		w.wake()
	}
	tx.held, tx.conditions, tx.committing = nil, nil, false
}
