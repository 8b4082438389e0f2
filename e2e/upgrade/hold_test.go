//go:build upgrade

package upgrade

import (
	"encoding/json"
	"sync"
	"sync/atomic"

	"github.com/kindsync/kindsync/internal/bqsync/runstate"
	"github.com/kindsync/kindsync/internal/sandbox/datastore"
)

// A record has the fields of a run or a range of format 1 that say how far it has come.
type record struct {
	Source struct{ Kind string }
	State  runstate.State
	Phase  runstate.Phase

	Feed string
	Leg  int
	Done bool
}

// A point is a place in a run, told by the record that is stored there.
type point func(record) bool

func inPhase(phase runstate.Phase) point {
	return func(r record) bool { return r.Phase == phase && r.State == runstate.Running }
}

// afterLeg is the nth checkpoint of a range that has more to read.
func afterLeg(feed string, n int) point {
	return func(r record) bool { return r.Feed == feed && r.Leg == n && !r.Done }
}

// of narrows a phase to the runs of one kind.
func (p point) of(kind string) point {
	return func(r record) bool { return p(r) && r.Source.Kind == kind }
}

// A hold withholds the reply to one commit, so the state is exactly that of the point when the server is killed.
type hold struct {
	taken   atomic.Bool
	release func()
}

// holdAt calls start, and returns once the released server has been stopped at the point.
func (s *service) holdAt(at point, start func()) {
	s.TB.Helper()
	released := make(chan struct{})
	h := &hold{release: sync.OnceFunc(func() { close(released) })}
	s.holds = append(s.holds, h)
	defer s.Backends.Datastore.OnChange(func(c datastore.Change) {
		var r record
		body := c.New.GetEntity().GetProperties()["JSON"].GetBlobValue()
		if json.Unmarshal(body, &r) == nil && at(r) && !h.taken.Swap(true) {
			<-released
		}
	})()
	start()
	s.Eventually("the run reaches the point or ends", func() bool { return h.taken.Load() || s.Backends.Tasks.Pending() == 0 })
	if !h.taken.Load() {
		s.TB.Fatal("the run ended without coming to the point at which it was to be held")
	}
}

// beginUntil starts a run, holds it at the point, and returns its ID.
func (s *service) beginUntil(at point, path string, parameters ...string) (id string) {
	s.TB.Helper()
	s.holdAt(at, func() { id = s.Begin(path, parameters...).ID })
	return id
}
