package datastore

import (
	"iter"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	pb "cloud.google.com/go/datastore/apiv1/datastorepb"
	"github.com/google/btree"
	"google.golang.org/protobuf/types/known/timestamppb"
)

const (
	retention     = time.Hour
	sweepInterval = 10 * time.Minute
	treeDegree    = 32
)

// micros is a time in microseconds since the Unix epoch.
type micros int64

func (t micros) proto() *timestamppb.Timestamp { return timestamppb.New(time.UnixMicro(int64(t))) }

func (t micros) minus(d time.Duration) micros { return t - micros(d.Microseconds()) }

// version is the entity version for a commit at t. It is offset so that a client
// cannot use it as a timestamp, since the API promises only that versions rise.
func (t micros) version() int64 { return int64(t) - 1e15 }

// A revision is an entity's state from one commit until the next.
type revision struct {
	entity           []byte // nil once deleted
	created, updated micros
}

func (r revision) exists() bool { return r.entity != nil }

func (r revision) result() *pb.EntityResult {
	if !r.exists() {
		return nil
	}
	return &pb.EntityResult{
		Entity:     decodeStored(r.entity, new(pb.Entity)),
		Version:    r.updated.version(),
		CreateTime: r.created.proto(),
		UpdateTime: r.updated.proto(),
	}
}

// A row is the history of one key, oldest first.
type row struct {
	path      string
	revisions []revision
}

// until counts the revisions made up to t.
func (r *row) until(t micros) int {
	n, _ := slices.BinarySearchFunc(r.revisions, t+1, func(rev revision, t micros) int { return int(rev.updated - t) })
	return n
}

func (r *row) at(t micros) revision {
	if n := r.until(t); n > 0 {
		return r.revisions[n-1]
	}
	return revision{}
}

// A table holds one kind in one partition.
type table struct {
	rows       *btree.BTreeG[*row]
	hasHistory bool

	building sync.Mutex // guards indexes, which readers build while they share the store's lock
	indexes  map[indexID]*index
}

func newTable() *table {
	return &table{
		rows:    btree.NewG(treeDegree, func(a, b *row) bool { return a.path < b.path }),
		indexes: map[indexID]*index{},
	}
}

func (t *table) write(path string, rev revision) {
	r, ok := t.rows.Get(&row{path: path})
	if !ok {
		r = &row{path: path}
		t.rows.ReplaceOrInsert(r)
	}
	t.hasHistory = t.hasHistory || ok
	r.revisions = append(r.revisions, rev)
	for _, ix := range t.indexes {
		ix.add(r, len(r.revisions)-1)
	}
}

// scan yields the entities in paths as they were at a time, in key order.
func (t *table) scan(paths span, at micros) iter.Seq[hit] {
	return func(yield func(hit) bool) {
		t.rows.AscendRange(&row{path: paths.start}, &row{path: paths.end}, func(r *row) bool {
			rev := r.at(at)
			return !rev.exists() || yield(hit{position: r.path, path: r.path, revision: rev})
		})
	}
}

// forget drops the revisions that no read at or after horizon can see.
func (t *table) forget(horizon micros) {
	var gone []*row
	t.hasHistory = false
	t.rows.Ascend(func(r *row) bool {
		if n := r.until(horizon); n > 1 {
			r.revisions = slices.Clone(r.revisions[n-1:])
			clear(t.indexes)
		}
		if len(r.revisions) > 1 {
			t.hasHistory = true
		} else if !r.revisions[0].exists() {
			gone = append(gone, r)
		}
		return true
	})
	for _, r := range gone {
		t.rows.Delete(r)
	}
}

// A store holds every entity, with its revisions of the last hour. Callers read-lock mu to read, and lock it to write.
type store struct {
	mu         sync.RWMutex
	partitions map[partition]map[string]*table
	latest     atomic.Int64 // the latest time read or written; commits come after it
	earliest   micros       // the earliest time that can still be read
	swept      micros
}

func newStore() *store { return &store{partitions: map[partition]map[string]*table{}} }

// now returns the current time, and makes sure that every later commit gets a later one.
func (s *store) now() micros {
	for {
		latest := s.latest.Load()
		now := max(latest, time.Now().UnixMicro())
		if s.latest.CompareAndSwap(latest, now) {
			return micros(now)
		}
	}
}

// tick returns the time for a commit, later than anything read or written so far.
func (s *store) tick() micros {
	s.latest.Add(1)
	now := s.now()
	if s.swept < now.minus(sweepInterval) {
		s.sweep(now)
	}
	return now
}

func (s *store) sweep(now micros) {
	s.swept, s.earliest = now, max(s.earliest, now.minus(retention))
	for _, tables := range s.partitions {
		for _, t := range tables {
			if t.hasHistory {
				t.forget(now.minus(retention))
			}
		}
	}
}

func (s *store) expireReadTimes() {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.earliest = s.tick()
}

func (s *store) get(a address, at micros) revision {
	if t := s.partitions[a.partition][a.kind]; t != nil {
		if r, ok := t.rows.Get(&row{path: a.path}); ok {
			return r.at(at)
		}
	}
	return revision{}
}

func (s *store) write(a address, rev revision) {
	tables := s.partitions[a.partition]
	if tables == nil {
		tables = map[string]*table{}
		s.partitions[a.partition] = tables
	}
	if tables[a.kind] == nil {
		tables[a.kind] = newTable()
	}
	tables[a.kind].write(a.path, rev)
}
