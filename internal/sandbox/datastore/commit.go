package datastore

import (
	"context"
	"errors"

	pb "cloud.google.com/go/datastore/apiv1/datastorepb"
)

// Put upserts entities in one commit, with a commit's checks of each entity but
// no limit on their total size, no faults and no billing. It leaves them unchanged.
func (s *Server) Put(project, database string, entities ...*pb.Entity) error {
	db, err := newDatabase(project, database)
	if err != nil {
		return err
	}
	upserts := make([]*pb.Mutation, len(entities))
	for i, e := range entities {
		upserts[i] = &pb.Mutation{Operation: &pb.Mutation_Upsert{Upsert: e}}
	}
	mutations, err := s.newMutations(db, upserts)
	if err == nil {
		_, err = s.writeAlone(context.Background(), mutations, true)
	}
	return err
}

func (s *Server) commit(ctx context.Context, db database, req *pb.CommitRequest) (*pb.CommitResponse, error) {
	transactional := req.Mode != pb.CommitRequest_NON_TRANSACTIONAL
	if transactional != (req.TransactionSelector != nil) {
		return nil, invalid("a commit names a transaction if, and only if, its mode is transactional")
	}
	var tx *transaction
	readOnly := req.GetSingleUseTransaction().GetReadOnly() != nil
	if selector, ok := req.TransactionSelector.(*pb.CommitRequest_Transaction); ok {
		var err error
		if tx, err = s.transactions.use(db, selector.Transaction); err != nil {
			return nil, err
		}
		defer s.transactions.rest(tx)
		defer s.transactions.fail(tx) // whatever happens, a commit ends it
		readOnly = tx.readOnlyAt != 0
	}
	mutations, err := s.newMutations(db, req.Mutations)
	if err == nil {
		err = checkSequence(mutations, transactional)
	}

	var reply *pb.CommitResponse
	faults := s.faults.Load()
	switch {
	case err != nil:
	case readOnly && len(mutations) > 0:
		err = invalid("a read-only transaction cannot change entities")
	case transactional && !readOnly && s.dice.roll(faults.Aborted):
		err = errContention
	case tx != nil:
		reply, err = s.write(ctx, tx, mutations, true)
	default:
		reply, err = s.writeAlone(ctx, mutations, transactional)
	}
	if err != nil {
		return nil, err
	}
	s.meter.write(req.Mutations)
	if s.dice.roll(faults.LostCommitReplies) {
		return nil, errUnavailable
	}
	return reply, nil
}

// writeAlone writes in a transaction of its own. That transaction has read nothing, so it is safe to retry after a deadlock.
func (s *Server) writeAlone(ctx context.Context, mutations []mutation, atomic bool) (*pb.CommitResponse, error) {
	for {
		tx := new(transaction)
		reply, err := s.write(ctx, tx, mutations, atomic)
		s.transactions.finish(tx)
		if !errors.Is(err, errContention) {
			return reply, err
		}
	}
}

// write locks and applies mutations, and on success finishes tx.
func (s *Server) write(ctx context.Context, tx *transaction, mutations []mutation, atomic bool) (*pb.CommitResponse, error) {
	ids := make([]lockID, len(mutations))
	for i, m := range mutations {
		ids[i] = m.lockID()
	}
	if err := s.transactions.acquire(ctx, tx, ids, exclusive); err != nil {
		return nil, err
	}
	conditions, err := s.transactions.seal(tx)
	if err != nil {
		return nil, err
	}
	reply, edits, err := s.store.commit(mutations, conditions, atomic)
	if err == nil {
		s.transactions.finish(tx)
	} else {
		s.transactions.fail(tx)
	}
	s.watchers.notify(edits)
	return reply, err
}

// An edit is a commit's net effect on one entity.
type edit struct {
	address
	before, after revision
}

// commit applies mutations at one time. Unless atomic, those before a failed one stay applied.
func (s *store) commit(mutations []mutation, conditions []func(micros) bool, atomic bool) (*pb.CommitResponse, []edit, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	now := s.tick()
	for _, holds := range conditions {
		if !holds(now) {
			return nil, nil, errContention
		}
	}

	reply := &pb.CommitResponse{}
	if atomic {
		reply.CommitTime = now.proto()
	}
	edits, place := make([]edit, 0, len(mutations)), make(map[address]int, len(mutations))
	for _, m := range mutations {
		i, ok := place[m.address]
		if !ok {
			current := s.get(m.address, now)
			i, place[m.address] = len(edits), len(edits)
			edits = append(edits, edit{m.address, current, current})
		}
		next, conflict, err := m.apply(edits[i].after, now)
		if err != nil {
			if atomic {
				return nil, nil, err
			}
			return nil, s.save(edits), err
		}
		edits[i].after = next
		reply.MutationResults = append(reply.MutationResults, m.result(next, conflict, now))
	}
	return reply, s.save(edits), nil
}

// save stores and returns the edits that change something.
func (s *store) save(edits []edit) []edit {
	saved := edits[:0]
	for _, e := range edits {
		if e.after.updated != e.before.updated && (e.before.exists() || e.after.exists()) {
			s.write(e.address, e.after)
			saved = append(saved, e)
		}
	}
	return saved
}
