package runstate

import (
	"bytes"
	"context"
	"crypto/rand"
	"fmt"
	"time"

	"cloud.google.com/go/datastore"

	"github.com/kindsync/kindsync/internal/bqsync/schema"
	"github.com/kindsync/kindsync/internal/bqsync/source"
	"github.com/kindsync/kindsync/internal/bqsync/table"
)

// A RangeSet is the ranges of one phase. They start in order, and no more than
// the run's parallelism are ever active: one that finishes starts the next.
type RangeSet struct {
	ID      string `json:"id"`
	Step    int    `json:"step"`  // the run's, while these ranges are its work
	First   int    `json:"first"` // how many start at once
	Started int    `json:"started"`
	Total   int    `json:"total"`
	Active  int    `json:"active"`
}

// A RangeKind says where a range's keys come from.
type RangeKind string

// The kinds of range.
const (
	FromSource RangeKind = "source" // a part of the kind
	FromQuery  RangeKind = "listed" // some rows of a KeyQuery
	FromEvents RangeKind = "marked" // batches of ChangedKeys
)

// A Range is one worker's share of a phase. Each task does one leg of it.
type Range struct {
	Run   string    `json:"run"`
	Set   string    `json:"fan"`
	Index int       `json:"index"`
	Kind  RangeKind `json:"feed"`

	Position
	Limit   int64    `json:"limit,omitempty"` // where Offset ends
	Batches []string `json:"marks,omitempty"`

	Leg     int       `json:"leg"`
	Done    bool      `json:"done,omitempty"`
	Woke    []int     `json:"woke,omitempty"` // the ranges that the last checkpoint started
	Counts  Counts    `json:"counts,omitzero"`
	Touched time.Time `json:"touched"`
}

// A Position is what is left of a range. BigQuery has acknowledged everything before it.
type Position struct {
	source.Part
	Offset int64 `json:"offset,omitempty"` // into the query's rows, or into Batches
}

// Equal reports whether two positions of one range are the same.
func (p Position) Equal(other Position) bool {
	return p.Namespace == other.Namespace && p.Offset == other.Offset && bytes.Equal(p.Cursor, other.Cursor)
}

func rangeName(run, set string, index int) string { return fmt.Sprintf("%s/%s/%07d", run, set, index) }

func rangeKey(run, set string, index int) *datastore.Key {
	return datastore.NameKey(rangeKind, rangeName(run, set, index), nil)
}

func (r *Range) key() *datastore.Key { return rangeKey(r.Run, r.Set, r.Index) }

func (*Range) indexed() []datastore.Property { return nil }

// legProfile is the shape of the entities of one leg that need new columns.
type legProfile struct {
	Name    string `json:"name"`
	Profile []byte `json:"profile"`
}

func (p *legProfile) key() *datastore.Key { return datastore.NameKey(profileKind, p.Name, nil) }

func (*legProfile) indexed() []datastore.Property { return nil }

// StartRanges stores the ranges and commits the run as working on them. Their names
// are fresh, so a worker that loses the commit has disturbed nothing. head is the Profile of what the plan has copied, or nil.
func (s *Store) StartRanges(ctx context.Context, run *Run, ranges []*Range, head *schema.Profile) error {
	run.Outage = nil
	first := min(len(ranges), run.Work.Parallelism)
	run.Ranges = RangeSet{ID: table.Digest(rand.Text())[:8], Step: run.Step + 1, First: first, Started: first, Active: first, Total: len(ranges)}
	for i, r := range ranges {
		r.Run, r.Set, r.Index, r.Touched = run.ID, run.Ranges.ID, i, time.Now().UTC()
		if r.Kind == FromEvents {
			run.Work.EventRanges = run.Ranges.ID
		}
	}
	profile, err := profileRecords(run.ID+"/"+run.Ranges.ID+"/head", head)
	if err != nil {
		return err
	}
	if err := put(ctx, s, profile, 1); err != nil {
		return err
	}
	if err := put(ctx, s, ranges, recordsPerCommit); err != nil {
		return err
	}
	return s.Commit(ctx, run)
}

// RunAndRange returns both in one call; either is nil if it is gone.
func (s *Store) RunAndRange(ctx context.Context, id, set string, index int) (run *Run, r *Range, err error) {
	err = s.get(ctx, want(runKey(id), &run), want(rangeKey(id, set, index), &r))
	return run, r, err
}

// Ranges returns the ranges of one set, in order.
func (s *Store) Ranges(ctx context.Context, id, set string) ([]*Range, error) {
	if set == "" {
		return nil, nil
	}
	return query[*Range](ctx, s, named(rangeKind, id+"/"+set))
}

func profileRecords(name string, profile *schema.Profile) ([]record, error) {
	if profile == nil {
		return nil, nil
	}
	encoded, err := profile.MarshalBinary()
	return []record{&legProfile{Name: name, Profile: encoded}}, err
}

// AddProfiles merges into profile the shapes of the run's entities that did not fit its columns.
func (s *Store) AddProfiles(ctx context.Context, run *Run, profile *schema.Profile) error {
	const profilesAtOnce = 20
	keys, err := s.keysOf(ctx, named(profileKind, run.ID+"/"+run.Ranges.ID))
	if err != nil {
		return err
	}
	for ; len(keys) > 0; keys = keys[min(len(keys), profilesAtOnce):] {
		stored := make([]*legProfile, min(len(keys), profilesAtOnce))
		all := make([]wanted, len(stored))
		for i := range stored {
			all[i] = want(keys[i], &stored[i])
		}
		if err := s.get(ctx, all...); err != nil {
			return err
		}
		for _, leg := range stored {
			part := schema.NewProfile(nil)
			if err := part.UnmarshalBinary(leg.Profile); err != nil {
				return err
			}
			profile.Merge(part)
		}
	}
	return nil
}

// A Leg is what one task got done.
type Leg struct {
	Position Position
	Done     bool
	Counts   Counts
	Profile  *schema.Profile // of the entities that did not fit the columns, or nil
	Cuts     []string        // sorted keys at which what is left could be shared out
	ReadTime time.Time       // a fresh one, if the run's has expired
}

// Checkpoint records a leg, unless a duplicate task already has, and returns the run
// and the range as they then stand. It touches the run only when it must,
// because the run is one entity that every worker shares.
func (s *Store) Checkpoint(ctx context.Context, run *Run, from *Range, leg Leg) (latest *Run, r *Range, err error) {
	profile, err := profileRecords(fmt.Sprintf("%s/%d", rangeName(from.Run, from.Set, from.Index), from.Leg), leg.Profile)
	if err != nil {
		return nil, nil, err
	}
	changesRun := leg.Done || len(leg.Cuts) > 0 || !leg.ReadTime.IsZero()
	// Retrying is safe, because recording a leg twice changes nothing. Giving up would mean reading the leg again.
	err = s.updateRepeatably(ctx, func(tx transaction) error {
		latest = run
		all := []wanted{want(from.key(), &r)}
		if changesRun {
			all = append(all, want(run.key(), &latest))
		}
		if err := tx.get(all...); err != nil {
			return err
		}
		if latest == nil || r == nil {
			return ErrOvertaken
		}
		if r.Leg != from.Leg || latest.Step != run.Step {
			return nil
		}
		r.Leg, r.Position, r.Done, r.Woke, r.Touched = r.Leg+1, leg.Position, leg.Done, nil, time.Now().UTC()
		r.Counts.Add(leg.Counts)
		writes := append([]record{r}, profile...)
		if !changesRun {
			return tx.put(writes...)
		}
		if !leg.ReadTime.IsZero() && latest.Work.ReadTime.Equal(run.Work.ReadTime) {
			latest.Work.ReadTime, latest.NoSnapshot = leg.ReadTime, true
		}
		if leg.Done {
			latest.retire(r)
		} else {
			writes = append(writes, latest.split(r, leg.Cuts)...)
		}
		return tx.put(append(writes, latest)...)
	})
	return latest, r, err
}

// IdleWorkers returns how many more ranges could be active than there are.
func (r *Run) IdleWorkers() int { return r.Work.Parallelism - r.Ranges.Active }

func (r *Run) retire(done *Range) {
	r.Counts.Add(done.Counts)
	if r.Ranges.Started < r.Ranges.Total {
		done.Woke = []int{r.Ranges.Started}
		r.Ranges.Started++
		return
	}
	if r.Ranges.Active--; r.Ranges.Active > 0 {
		return
	}
	r.Step++
	if r.Phase == List {
		r.Enter(Compare)
	} else {
		r.Enter(Extend)
	}
}

// split gives the far end of a range to workers that are idle.
func (r *Run) split(slow *Range, cuts []string) (added []record) {
	if idle := r.IdleWorkers(); len(cuts) > idle {
		spread := make([]string, idle)
		for i := range spread {
			spread[i] = cuts[(i+1)*len(cuts)/(idle+1)]
		}
		cuts = spread
	}
	last, end := slow, slow.End
	for _, cut := range cuts {
		last.End = cut
		last = &Range{Run: slow.Run, Set: slow.Set, Index: r.Ranges.Total, Kind: slow.Kind, Touched: slow.Touched,
			Position: Position{Part: source.Part{Content: slow.Content, Namespace: slow.Namespace, Start: cut, End: end}}}
		slow.Woke, added = append(slow.Woke, last.Index), append(added, last)
		r.Ranges.Total++
		r.Ranges.Started++
		r.Ranges.Active++
	}
	return added
}
