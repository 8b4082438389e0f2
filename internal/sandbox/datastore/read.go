package datastore

import (
	"cmp"
	"context"

	pb "cloud.google.com/go/datastore/apiv1/datastorepb"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/types/known/timestamppb"
)

// A snapshot says what a read saw.
type snapshot struct {
	at       micros
	eventual bool
	began    []byte // the ID of the transaction that the read began
}

// A footprint is what a read depends on, which a read-write transaction has to protect.
type footprint struct {
	entities func() []lockID
	plan     *plan // for a query; a new entity of this plan within scanned would change the result
	scanned  span
}

// A reader reads the store at a time. It may be called more than once.
type reader func(at micros) footprint

// read runs view as the read options ask.
func (s *Server) read(ctx context.Context, db database, opts *pb.ReadOptions, view reader) (seen snapshot, err error) {
	var id []byte
	switch x := opts.GetConsistencyType().(type) {
	case *pb.ReadOptions_Transaction:
		id = x.Transaction
	case *pb.ReadOptions_NewTransaction:
		if id, err = s.begin(db, x.NewTransaction); err != nil {
			return seen, err
		}
		seen.began = id
	default:
		seen.eventual = opts.GetReadConsistency() == pb.ReadOptions_EVENTUAL
		s.store.mu.RLock()
		defer s.store.mu.RUnlock()
		if seen.at, err = s.readTime(opts.GetReadTime()); err == nil {
			view(seen.at)
		}
		return seen, err
	}

	tx, err := s.transactions.use(db, id)
	if err != nil {
		return seen, err
	}
	defer s.transactions.rest(tx)
	seen.at, err = s.readIn(ctx, tx, view)
	if seen.began != nil && (err != nil || ctx.Err() != nil) {
		s.transactions.finish(tx) // the client will never learn its ID
	}
	return seen, err
}

func (s *Server) readIn(ctx context.Context, tx *transaction, view reader) (micros, error) {
	run := func() (micros, footprint) {
		s.store.mu.RLock()
		defer s.store.mu.RUnlock()
		at := cmp.Or(tx.readOnlyAt, s.store.now())
		return at, view(at)
	}
	at, touched := run()
	if tx.readOnlyAt != 0 {
		return at, nil
	}
	if err := s.transactions.acquire(ctx, tx, touched.entities(), shared); err != nil {
		return 0, err
	}
	at, touched = run() // the wait may have let a writer in
	if touched.plan != nil {
		s.transactions.require(tx, func(now micros) bool { return s.store.unchanged(touched.plan, touched.scanned, at, now) })
	}
	return at, nil
}

// readTime checks a requested read time; nil means now. The caller holds the store's lock.
func (s *Server) readTime(requested *timestamppb.Timestamp) (micros, error) {
	now := s.store.now()
	if requested == nil {
		return now, nil
	}
	at := micros(requested.AsTime().UnixMicro())
	window := min(retention, cmp.Or(s.faults.Load().ReadTimeWindow, retention))
	switch {
	case !requested.IsValid() || requested.Nanos%1000 != 0:
		return 0, invalid("read_time must be a timestamp with no more than microsecond precision")
	case at > now:
		return 0, invalid("read_time must not be in the future")
	case at < max(s.store.earliest, now.minus(window)):
		return 0, status.Error(codes.FailedPrecondition, "the requested read_time is too old")
	}
	return at, nil
}
