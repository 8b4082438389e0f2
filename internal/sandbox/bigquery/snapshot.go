package bigquery

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"strings"
	"sync"
)

// Jobs run side by side, each in a DuckDB transaction that sees its tables as
// they were at one moment. A table is locked only to load it and to commit to it.

// tableLocks belong to a table's name, so that they also cover a table that a job is about to create.
// Comments in this package that say "holds the table's store" mean the store lock.
type tableLocks struct {
	rank int // several stores are locked in this order
	// turn is held by DML from its snapshot to its commit. It is taken before any store.
	turn chan struct{}
	// store guards the table's relation. It is taken before Server.mu.
	store sync.Mutex
}

// locksOf returns the locks of a name. The caller holds s.mu.
func (s *Server) locksOf(id tableID) *tableLocks {
	name := strings.ToLower(id.String())
	if s.locks[name] == nil {
		s.locks[name] = &tableLocks{rank: len(s.locks), turn: make(chan struct{}, 1)}
	}
	return s.locks[name]
}

func (s *Server) lockStore(id tableID) (unlock func()) {
	s.mu.Lock()
	locks := s.locksOf(id)
	s.mu.Unlock()
	locks.store.Lock()
	return locks.store.Unlock
}

func lockStores(uses []*tableUse) (unlock func()) {
	var all []*tableLocks
	for _, use := range uses {
		all = append(all, use.table.locks)
	}
	slices.SortFunc(all, func(a, b *tableLocks) int { return cmp.Compare(a.rank, b.rank) })
	all = slices.Compact(all)
	for _, locks := range all {
		locks.store.Lock()
	}
	return func() {
		for _, locks := range all {
			locks.store.Unlock()
		}
	}
}

func (l *tableLocks) takeTurn(ctx context.Context) (release func(), err error) {
	select {
	case l.turn <- struct{}{}:
		return func() { <-l.turn }, nil
	case <-ctx.Done():
		return nil, ctx.Err()
	}
}

// errOvertaken means that a job has to start again. Its attempt has changed nothing.
var errOvertaken = errors.New("a table was replaced or changed its schema under the job")

// rerunning repeats an attempt for as long as it is overtaken.
func rerunning[T any](ctx context.Context, attempt func() (T, error)) (T, error) {
	for {
		result, err := attempt()
		if !errors.Is(err, errOvertaken) {
			return result, err
		}
		if err := ctx.Err(); err != nil {
			return result, err
		}
	}
}

// snapshot begins a transaction that sees the tables as they all are at one moment.
func (s *Server) snapshot(uses ...*tableUse) (*transaction, error) {
	// Load each table under its own lock first, so that a long load of one does not block readers of the others.
	for i := 0; len(uses) > 1 && i < len(uses); i++ {
		unlock := lockStores(uses[i : i+1])
		err := s.catchUp(uses[i : i+1])
		if unlock(); err != nil {
			return nil, err
		}
	}
	defer lockStores(uses)()
	if err := s.catchUp(uses); err != nil {
		return nil, err
	}
	return s.database.begin()
}

// catchUp loads the rows that have been accepted so far, and none that come meanwhile. The caller holds the stores.
func (s *Server) catchUp(uses []*tableUse) error {
	s.mu.Lock()
	last := s.batches
	overtaken := slices.ContainsFunc(uses, func(use *tableUse) bool {
		t := use.table
		return t.gone || t.relation != use.Relation || t.current().schema != use.version.schema
	})
	s.mu.Unlock()
	if overtaken {
		return errOvertaken
	}
	for _, use := range uses {
		t := use.table
		if err := s.loadUpTo(t, use.version, last); err != nil {
			return err
		}
		if err := s.measure(t); err != nil {
			return err
		}
		use.seen, use.rows, use.bytes = t.contents, t.rows, t.bytes
	}
	return nil
}
