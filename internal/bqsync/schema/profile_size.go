package schema

import (
	"bytes"
	"cmp"
	"encoding/binary"
	"errors"
	"io"
	"maps"
	"math/bits"
	"slices"
	"strings"

	"google.golang.org/protobuf/encoding/protowire"

	"github.com/kindsync/kindsync/internal/bqsync/wire"
)

// MaxProfileBytes bounds a marshalled Profile.
const MaxProfileBytes = 590_000

const (
	profileFormat = 1

	// Upper bounds on the size of a node's encoding. The base is its name's length, four sets of kinds, its flags
	// and its number of children. Each count of votes, and the count of members, adds to that.
	baseNodeBytes    = 2 + 4*2 + 1 + 3
	voteBytes        = binary.MaxVarintLen32
	memberBytes      = binary.MaxVarintLen64
	typicalNodeBytes = baseNodeBytes + voteBytes
	maxNodeBytes     = baseNodeBytes + int(wire.Array)*voteBytes + memberBytes

	// Top-level names may take half of a profile, which is more names than a table has columns.
	maxRootBytes = MaxProfileBytes / 2
)

var errBadProfile = errors.New("a stored profile of property types is damaged, or a later release of Kindsync wrote it")

// bound trims p now and then, so that it never holds much more than its limit.
func (p *Profile) bound() {
	if p.grown > MaxProfileBytes {
		p.root.trim()
		p.grown = 0
	}
}

// trimmed returns p's root as MarshalBinary writes it, leaving p alone.
func (p *Profile) trimmed() *node {
	if p == nil {
		return new(node)
	}
	if p.root.weight() <= maxRootBytes {
		return &p.root
	}
	var clone Profile
	clone.merge(&clone.root, &p.root)
	clone.root.trim()
	return &clone.root
}

// weight bounds the encoded size of everything under n.
func (n *node) weight() (total int) {
	for name, child := range n.children {
		total += len(name) + baseNodeBytes + voteBytes*max(1, bits.OnesCount16(uint16(child.seen()))) + child.weight()
		if child.members > 0 {
			total += memberBytes
		}
	}
	return total
}

// trim brings a root within the limit, giving up the largest subtrees first.
func (n *node) trim() {
	n.keepNames(maxRootBytes, typicalNodeBytes)
	excess := n.weight() - MaxProfileBytes
	for shed := true; shed && excess > 0; {
		shed = false
		weights, heaviest := make(map[string]int, len(n.children)), 0
		for name, child := range n.children {
			weights[name] = child.weight()
			heaviest = max(heaviest, weights[name])
		}
		for _, name := range slices.SortedFunc(maps.Keys(weights), func(a, b string) int {
			return cmp.Or(weights[b]-weights[a], strings.Compare(a, b))
		}) {
			if excess > 0 && weights[name] > heaviest/2 {
				excess -= n.children[name].shed(weights[name] / 16)
				shed = true
			}
		}
	}
	if excess > 0 {
		n.keepNames(MaxProfileBytes, maxNodeBytes)
	}
}

// keepNames keeps the shortest names that fit in room. Which those are does
// not depend on the order in which they came.
func (n *node) keepNames(room, overhead int) {
	for _, name := range slices.SortedFunc(maps.Keys(n.children), func(a, b string) int {
		return cmp.Or(len(a)-len(b), strings.Compare(a, b))
	}) {
		if room -= len(name) + overhead; room < 0 {
			delete(n.children, name)
			n.crowded = true
		}
	}
}

// shed follows the children that weigh more than small, down to a node that has none. That node
// is probably a map, so its names are dropped. It returns the weight freed.
func (n *node) shed(small int) int {
	for _, name := range slices.Sorted(maps.Keys(n.children)) {
		if child := n.children[name]; child.weight() > small {
			return child.shed(small)
		}
	}
	freed := n.weight()
	n.crowd()
	return freed
}

// MarshalBinary encodes p, trimmed so that it takes at most a little over MaxProfileBytes.
func (p *Profile) MarshalBinary() ([]byte, error) {
	return p.trimmed().append([]byte{profileFormat}), nil
}

func (n *node) append(b []byte) []byte {
	flags := protowire.EncodeBool(n.crowded) | protowire.EncodeBool(n.keyed)<<1
	for _, x := range []uint64{uint64(n.lone), uint64(n.listed), uint64(n.spread), uint64(n.hinted), flags, uint64(len(n.children))} {
		b = binary.AppendUvarint(b, x)
	}
	for kind, votes := range n.votes {
		if n.seen().Has(wire.Kind(kind)) {
			b = binary.AppendUvarint(b, uint64(votes))
		}
	}
	if n.seen().Has(wire.Entity) {
		b = binary.AppendUvarint(b, n.members)
	}
	for _, name := range slices.Sorted(maps.Keys(n.children)) {
		b = append(binary.AppendUvarint(b, uint64(len(name))), name...)
		b = n.children[name].append(b)
	}
	return b
}

// UnmarshalBinary replaces what p has gathered, and keeps its rules.
func (p *Profile) UnmarshalBinary(data []byte) error {
	d := profileDecoder{Buffer: bytes.NewBuffer(data)}
	if d.number() != profileFormat {
		return errBadProfile
	}
	root := d.node(0)
	if d.err != nil || d.Len() > 0 {
		return errBadProfile
	}
	p.root, p.grown = *root, 0
	return nil
}

type profileDecoder struct {
	*bytes.Buffer
	err error
}

func (d *profileDecoder) number() uint64 {
	x, err := binary.ReadUvarint(d)
	d.err = cmp.Or(d.err, err)
	return x
}

func (d *profileDecoder) node(depth int) *node {
	n := new(node)
	for _, kinds := range []*wire.Kinds{&n.lone, &n.listed, &n.spread, &n.hinted} {
		*kinds = wire.Kinds(d.number()) & wire.Typed
	}
	flags := d.number()
	n.crowded, n.keyed = flags&1 != 0, flags&2 != 0
	children := d.number()
	for kind := range n.votes {
		if n.seen().Has(wire.Kind(kind)) {
			n.votes[kind] = uint32(d.number())
		}
	}
	if n.seen().Has(wire.Entity) {
		n.members = d.number()
	}
	for ; children > 0 && d.err == nil; children-- {
		size := d.number()
		if size > uint64(d.Len()) || depth >= MaxDepth {
			d.err = io.ErrUnexpectedEOF
			break
		}
		if n.children == nil {
			n.children = make(map[string]*node)
		}
		name := string(d.Next(int(size)))
		n.children[name] = d.node(depth + 1)
	}
	return n
}
