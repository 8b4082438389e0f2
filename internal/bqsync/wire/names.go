package wire

import (
	"bytes"
	"strings"
	"unicode/utf8"

	"github.com/kindsync/kindsync/internal/bqsync/content"
	"github.com/kindsync/kindsync/internal/bqsync/wordwise"
)

// A Reader forgets its names once it has this many, or this much text. Otherwise,
// entities that are used as maps would make it grow without limit.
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

	index int32  // the name's position among the records that fold is making
	stamp uint64 // the last pass over an entity's members that met this name

	// These describe the property in the entity that was being read during the pass in stamp.
	valueFrom, valueEnd int
	links               [2]*Name

	// A name's children are the names of the properties that have been met directly under it.
	lastChild *Name
	children  int32
	isChild   bool

	parent         *Name
	hash           uint64
	prefix         wordwise.Prefix // of Text
	head, rest     *Name           // a dotted name's first segment, and the remainder under it
	dotted         bool
	judged, isData bool
}

// The indexes of Name.links. Each is one linked list that the name belongs to.
const (
	bySibling = iota // its parent's children
	byArrival        // the properties of one entity
)

// adopt makes name a child of n. It reports false if name is not UTF-8.
func (n *Name) adopt(name *Name) bool {
	if name.isChild = utf8.Valid(name.Text); name.isChild {
		name.links[bySibling], n.lastChild, n.children = n.lastChild, name, n.children+1
	}
	return name.isChild
}

// Dotted reports whether name stands for a path, which means that it has dots and that no segment is empty.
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
		t.buckets = make([]*Name, 512) // enough that a kind's usual names seldom collide
	case t.count > maxNames || t.size > maxNameText:
		t.buckets = t.buckets[:min(len(t.buckets), 8*maxNames)]
		clear(t.buckets)
		t.root, t.count, t.size = Name{}, 0, 0
		t.names.reset(4 * maxNames)
		t.text.reset(4 * maxNameText)
	}
}

// intern returns the one Name that has this text and parent. It copies the text, unless shared says that the text will not change.
func (t *nameTable) intern(parent *Name, text []byte, shared bool) *Name {
	prefix := wordwise.PrefixOf(text)
	hash := prefix.Hash(text) + parent.hash*31
	mask := uint64(len(t.buckets) - 1)
	at := hash & mask
	for ; t.buckets[at] != nil; at = (at + 1) & mask {
		if n := t.buckets[at]; n.prefix == prefix && n.parent == parent && len(n.Text) == len(text) &&
			(len(text) <= wordwise.PrefixBytes || bytes.Equal(n.Text, text)) {
			return n
		}
	}
	if !shared {
		text = append(t.text.take(len(text))[:0], text...)
		t.size += len(text)
	}
	n := &t.names.take(1)[0]
	*n = Name{Text: text, parent: parent, hash: hash, prefix: prefix, dotted: Dotted(text)}
	t.buckets[at] = n
	if t.count++; t.count > len(t.buckets)/4 {
		t.grow()
	}
	return n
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

// last returns n's last segment. That gives the members of a property "a.b" the
// same Names as the members of b inside an embedded entity a.
func (t *nameTable) last(n *Name) *Name {
	for n.dotted {
		_, n = t.split(n)
	}
	return n
}
