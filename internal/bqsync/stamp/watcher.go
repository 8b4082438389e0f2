package stamp

import (
	"cmp"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/kindsync/kindsync/internal/bqsync/keypath"
	"github.com/kindsync/kindsync/internal/bqsync/wire"
)

const (
	// A stamp may precede its write by mostBefore, since a transaction can take 270 seconds. It may follow it by
	// mostAfter, since the app's clock can be fast.
	mostBefore, mostAfter = 5 * time.Minute, 30 * time.Second
	// A write within atOnce of the creation may have set a stamp that is not after the creation, because of a
	// race, a slow clock, or rounding to whole seconds.
	atOnce = time.Second
	// mostWatched bounds the evidence that each checkpoint stores.
	mostWatched = 32
)

var likelyName = regexp.MustCompile(`(?i)updat|modif|chang|touch|edit|mtime`)

// likelierFirst only breaks ties. A name is no evidence.
func likelierFirst(a, b string) int {
	rank := func(name string) int {
		if likelyName.MatchString(name) {
			return 0
		}
		return 1
	}
	return cmp.Or(cmp.Compare(rank(a), rank(b)), strings.Compare(a, b))
}

// Candidates chooses the timestamp properties to gather evidence on in a run that reads every entity. It
// always includes those in needed.
func Candidates(timestamps, needed []string) (watched []string) {
	for i, property := range slices.SortedFunc(slices.Values(timestamps), likelierFirst) {
		if i < mostWatched || slices.Contains(needed, property) {
			watched = append(watched, property)
		}
	}
	return watched
}

// A Watcher gathers evidence from one entity after another. It is for one goroutine. A nil Watcher gathers none.
type Watcher struct {
	entities, rewritten int64
	watched             []watched       // few, so a search is quicker than a map
	parents             map[string]bool // the paths of the embedded entities that may hold a watched property
	path                []byte
}

type watched struct {
	Tally
	lastEntity int64 // a dotted name and an embedded entity can both have the path
	sampleKey  []byte
}

// NewWatcher returns a watcher of properties, which may be dotted.
func NewWatcher(properties []string) *Watcher {
	w := &Watcher{parents: map[string]bool{}}
	for _, property := range properties {
		w.watched = append(w.watched, watched{Tally: Tally{Property: property}})
		for i := range property {
			if property[i] == '.' {
				w.parents[property[:i]] = true
			}
		}
	}
	return w
}

// See adds the entity that r has just read.
func (w *Watcher) See(r *wire.Reader) {
	if w == nil || !r.Created.Known || !r.Updated.Known {
		return
	}
	if w.entities++; r.Updated.Micros > r.Created.Micros {
		w.rewritten++
	}
	if len(w.watched) > 0 {
		w.path = w.path[:0]
		w.seeMembers(r, &r.Root, true)
	}
}

func (w *Watcher) seeMembers(r *wire.Reader, entity *wire.Value, indexable bool) {
	prefix := len(w.path)
	for i := range entity.Items {
		v := &entity.Items[i]
		if v.Kind != wire.Time && (v.Kind != wire.Entity || len(w.parents) == 0) {
			continue
		}
		path := v.Name.Text
		if prefix > 0 || v.Kind == wire.Entity {
			w.path = append(w.path[:prefix], path...)
			path = w.path
		}
		indexed := indexable && !v.Is(wire.Unindexed)
		if v.Kind == wire.Entity {
			if w.parents[string(path)] {
				w.path = append(w.path, '.')
				w.seeMembers(r, v, indexed)
			}
		} else if p := w.find(path); p != nil && p.lastEntity != w.entities && v.InRange() {
			p.lastEntity = w.entities
			p.see(r, int64(v.Num), indexed)
		}
	}
}

func (w *Watcher) find(path []byte) *watched {
	for i := range w.watched {
		if w.watched[i].Property == string(path) {
			return &w.watched[i]
		}
	}
	return nil
}

func (p *watched) see(r *wire.Reader, stamp int64, indexed bool) {
	if !indexed {
		p.Unindexed++ // an incremental run reads such an entity whatever its stamp is
		return
	}
	p.Indexed++
	created, updated := r.Created.Micros, r.Updated.Micros
	lag := max(updated-stamp, stamp-updated)
	isNear := updated-stamp <= mostBefore.Microseconds() && stamp-updated <= mostAfter.Microseconds()
	switch {
	case updated <= created:
		if stamp > created {
			p.Ahead++
		}
		if isNear {
			p.Fresh, p.FreshLagMillis = p.Fresh+1, p.FreshLagMillis+lag/1000
		}
		return
	case !isNear, stamp <= created && updated-created > atOnce.Microseconds():
		p.Behind++
	case stamp <= created:
		p.Unmoved++
	default:
		if p.Moved, p.LagMillis = p.Moved+1, p.LagMillis+lag/1000; lag < stamp-created {
			p.Clear++
		}
		if lag <= atOnce.Microseconds() {
			p.Prompt++
		}
		return
	}
	if at := time.UnixMicro(updated); at.After(p.SampleTime) {
		p.SampleTime, p.sampleKey = at.UTC(), keypath.AppendText(p.sampleKey[:0], r.Key.Path)
	}
}

// Evidence returns what the watcher has gathered.
func (w *Watcher) Evidence() (e Evidence) {
	if w == nil {
		return e
	}
	seen := Evidence{Entities: w.entities, Rewritten: w.rewritten}
	for _, p := range w.watched {
		if p.SampleKey = fmt.Sprintf("%.200s", p.sampleKey); p.Indexed+p.Unindexed > 0 {
			seen.Tallies = append(seen.Tallies, p.Tally)
		}
	}
	e.Add(seen) // which sorts them
	return e
}
