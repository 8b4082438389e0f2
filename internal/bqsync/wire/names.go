package wire

import (
	"bytes"
	"encoding/binary"
	"hash/maphash"
	"math/bits"
	"math/rand/v2"
	"strings"

	"github.com/kindsync/kindsync/internal/bqsync/content"
)

// A Reader forgets its names once it has this many, or this much text, so that
// entities used as maps cannot grow it without end.
const (
	maxNames    = 1 << 14
	maxNameText = 1 << 20
)

// A Name is a property name at one place in an entity. Readers intern names,
// so whatever follows from one is worked out once and not for each entity.
type Name struct {
	Text []byte
	// Slot and Notes are for the Reader's owner to cache what it has worked out. They start at 0.
	Slot  int32
	Notes uint8

	index int32  // scratch, valid for the pass that stamp names
	stamp uint64 // the last pass that met this name

	parent         *Name
	hash           uint64
	head, rest     *Name // a dotted name's first segment, and the remainder under it
	dotted         bool
	checked        bool // it is valid UTF-8
	judged, isData bool
}

// Dotted reports whether name stands for a path: it has dots, and something on
// both sides of each.
func Dotted(name []byte) bool {
	return bytes.IndexByte(name, '.') > 0 && name[len(name)-1] != '.' && !bytes.Contains(name, []byte(".."))
}

// IsData is content.IsData, worked out once.
func (n *Name) IsData() bool {
	if !n.judged {
		n.judged, n.isData = true, content.IsData(n.Text)
	}
	return n.isData
}

// LastSegment returns the part of a dotted name after its last dot, or any other name whole.
func (n *Name) LastSegment() string {
	if !n.dotted {
		return string(n.Text)
	}
	return string(n.Text[bytes.LastIndexByte(n.Text, '.')+1:])
}

// Path returns the dotted path to n.
func (n *Name) Path() string {
	if n.parent == nil {
		return ""
	}
	var path strings.Builder
	n.writePath(&path)
	return path.String()
}

func (n *Name) writePath(path *strings.Builder) {
	if n.parent.parent != nil {
		n.parent.writePath(path)
		path.WriteByte('.')
	}
	path.Write(n.Text)
}

// A nameTable is a hash table of its own, because a Go map would allocate for
// each new name, and an entity used as a map brings new names all the time.
type nameTable struct {
	root    Name
	seed    maphash.Seed
	salt    [2]uint64
	buckets []*Name
	count   int
	size    int
	names   arena[Name]
	text    arena[byte]
}

// tidy makes the table ready for the next entity.
func (t *nameTable) tidy() {
	switch {
	case t.buckets == nil:
		t.seed, t.buckets = maphash.MakeSeed(), make([]*Name, 64)
		t.salt = [2]uint64{rand.Uint64(), rand.Uint64()}
	case t.count > maxNames || t.size > maxNameText:
		t.buckets = t.buckets[:min(len(t.buckets), 4*maxNames)]
		clear(t.buckets)
		t.count, t.size = 0, 0
		t.names.reset(4 * maxNames)
		t.text.reset(4 * maxNameText)
	}
}

// intern returns the name text under parent. With shared set, text is already
// in the table's memory.
func (t *nameTable) intern(parent *Name, text []byte, shared bool) *Name {
	hash := t.hash(text) + parent.hash*31
	mask := uint64(len(t.buckets) - 1)
	at := hash & mask
	for ; t.buckets[at] != nil; at = (at + 1) & mask {
		if n := t.buckets[at]; n.hash == hash && n.parent == parent && bytes.Equal(n.Text, text) {
			return n
		}
	}
	if !shared {
		text = append(t.text.take(len(text))[:0], text...)
		t.size += len(text)
	}
	n := &t.names.take(1)[0]
	*n = Name{Text: text, parent: parent, hash: hash, dotted: Dotted(text)}
	t.buckets[at] = n
	if t.count++; t.count > len(t.buckets)/3 {
		t.grow()
	}
	return n
}

// hash mixes a short name's bytes itself, which takes a fraction of maphash's time.
func (t *nameTable) hash(text []byte) uint64 {
	var first, last uint64
	switch n := len(text); {
	case n > 16 || n == 0:
		return maphash.Bytes(t.seed, text)
	case n >= 8:
		first, last = binary.LittleEndian.Uint64(text), binary.LittleEndian.Uint64(text[n-8:])
	case n >= 4:
		first, last = uint64(binary.LittleEndian.Uint32(text)), uint64(binary.LittleEndian.Uint32(text[n-4:]))
	default:
		first, last = uint64(text[0])|uint64(text[n/2])<<8, uint64(text[n-1])
	}
	high, low := bits.Mul64(first^t.salt[0], last^t.salt[1]+uint64(len(text)))
	return high ^ low
}

func (t *nameTable) grow() {
	old := t.buckets
	t.buckets = make([]*Name, 2*len(old))
	mask := uint64(len(t.buckets) - 1)
	for _, n := range old {
		if n == nil {
			continue
		}
		at := n.hash & mask
		for t.buckets[at] != nil {
			at = (at + 1) & mask
		}
		t.buckets[at] = n
	}
}

// split returns a dotted name's first segment and the remainder.
func (t *nameTable) split(n *Name) (head, rest *Name) {
	if n.head == nil {
		dot := bytes.IndexByte(n.Text, '.')
		n.head = t.intern(n.parent, n.Text[:dot], true)
		n.rest = t.intern(n.head, n.Text[dot+1:], true)
	}
	return n.head, n.rest
}

// last returns n's last segment, so that what is under "a.b" has the same
// names as what is under b in a.
func (t *nameTable) last(n *Name) *Name {
	for n.dotted {
		_, n = t.split(n)
	}
	return n
}
