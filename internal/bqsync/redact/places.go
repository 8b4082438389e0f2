package redact

import (
	"bytes"
	"slices"

	"github.com/kindsync/kindsync/internal/bqsync/wordwise"
)

const (
	// An entity that is used as a map brings new names without limit, so the cache is bounded.
	maxPlaces    = 1 << 14
	maxPathsText = 4 << 20

	// Each pattern is tried on each prefix of a path. These limits bound that work inside
	// strings and blobs, where Datastore's own limits on names do not apply.
	maxPathBytes = 4 << 10
	maxNameDots  = 100

	maxListed = 100
)

// A place is a path, with its verdict.
type place struct {
	Verdict
	path string
	// label is the path for reports, with * for each name that is itself data.
	label string
	// pieces are set if the name has data in it that is to be hashed.
	pieces []piece
	inside map[string]*place
}

// keepsScalars reports whether a value with nothing inside it stays as it is.
func (p *place) keepsScalars() bool { return !p.Partial && !p.Hash }

// places caches verdicts, and lists what they were.
type places struct {
	judge           Judge
	root            place
	count, size     int
	dropped, hashed []string
	recent          [512]recentPlace // by the hash of a name
}

// A recentPlace is an entry of a small cache in front of place.inside, whose map is several times slower.
type recentPlace struct {
	parent, place *place
	name          wordwise.Prefix
	nameBytes     int
}

func (ps *places) isFull() bool { return ps.count >= maxPlaces || ps.size >= maxPathsText }

func (ps *places) tidy() {
	if ps.isFull() {
		ps.root, ps.count, ps.size = place{}, 0, 0
		clear(ps.recent[:])
	}
}

// known returns the cached place of a name inside parent, or nil.
func (ps *places) known(parent *place, name []byte) *place {
	if len(name) > wordwise.PrefixBytes {
		return parent.inside[string(name)]
	}
	prefix := wordwise.PrefixOf(name)
	r := &ps.recent[(prefix.Hash(name)+uint64(len(parent.path)))%uint64(len(ps.recent))]
	if r.place == nil || r.parent != parent || r.name != prefix || r.nameBytes != len(name) {
		*r = recentPlace{parent, parent.inside[string(name)], prefix, len(name)}
	}
	return r.place
}

func (ps *places) inside(parent *place, name []byte) *place {
	if p := ps.known(parent, name); p != nil {
		return p
	}
	return ps.add(parent, name)
}

// insideValue is like inside, for a name that was found in a string or a blob. It returns nil if the path is too long to judge.
func (ps *places) insideValue(parent *place, name []byte) *place {
	if p := ps.known(parent, name); p != nil {
		return p
	}
	if len(parent.path)+len(name) > maxPathBytes || bytes.Count(name, []byte(".")) > maxNameDots {
		return nil
	}
	return ps.add(parent, name)
}

func (ps *places) add(parent *place, text []byte) *place {
	name := string(text)
	p := &place{Verdict: ps.judge(parent.path, name), path: name, label: name}
	// The first segment of a top-level name is the property's own name, so an email address can start only after it.
	own := 0
	if parent == &ps.root {
		own = 1
	}
	if pieces := piecesOf(name, 0, own); pieces != nil {
		p.label = labelOf(pieces)
		if p.Hash || parent.Hash {
			p.pieces = ps.hashedPieces(parent, name, own)
		}
	}
	if parent != &ps.root {
		p.path, p.label = parent.path+"."+name, parent.label+"."+p.label
	}
	switch {
	case p.Drop:
		ps.dropped = listing(ps.dropped, p.label)
	case p.Hash && !parent.Hash:
		ps.hashed = listing(ps.hashed, p.label)
	}
	p.Hash, p.Hashed, p.Raw = p.Hash || parent.Hash, p.Hashed || parent.Hashed, p.Raw || parent.Raw
	p.Clear = p.Clear && p.keepsScalars()
	if ps.isFull() {
		return p
	}
	if parent.inside == nil {
		parent.inside = map[string]*place{}
	}
	parent.inside[name], ps.count, ps.size = p, ps.count+1, ps.size+len(p.path)
	return p
}

func listing(labels []string, label string) []string {
	if len(labels) < maxListed && !slices.Contains(labels, label) {
		return append(labels, label)
	}
	return labels
}
