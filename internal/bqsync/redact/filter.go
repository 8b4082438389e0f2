// Package redact takes what users have restricted out of entities.
//
// It turns an entity's bytes into other such bytes before anything else reads
// them, so columns, JSON, overflow, listings and schemas cannot disagree about
// what is restricted. It looks inside JSON text, compressed blobs and serialized
// entities, and withholds a value that it has to look into but cannot.
package redact

import (
	"crypto/hmac"
	"crypto/sha256"
	"hash"

	"github.com/kindsync/kindsync/internal/bqsync/content"
	"github.com/kindsync/kindsync/internal/bqsync/wire"
)

const (
	// maxEntityBytes bounds the size that an entity may grow to through hashing, so that its row can still be written.
	maxEntityBytes = 3 << 20
	// maxInflatedInEntity bounds the bytes that are inflated for one entity, and so the time that it takes.
	maxInflatedInEntity = 64 << 20
	// keepBytes is the largest buffer that a Filter keeps between entities.
	keepBytes = 2 << 20
)

// A Verdict says what becomes of the values at one path.
type Verdict struct {
	Drop bool
	// Partial keeps only those of the members inside that get a verdict other than Drop.
	Partial bool
	// Hash applies to everything inside the value too. Hashed means that a value which looks like a hash has been hashed already.
	Hash, Hashed bool
	// Clear means that nothing inside is restricted, so there is no need to look.
	Clear bool
	// Raw lets through a value that cannot be inspected, such as a pickle. It applies to everything inside the value too.
	Raw bool
}

// A Judge gives the verdict on a name. parent is the dotted path of what holds the
// name, or "" for a top-level property. A Filter caches the answers.
type Judge func(parent, name string) Verdict

// A Filter applies a Judge's verdicts. It is for one goroutine.
type Filter struct {
	// Withheld lists what the last entity lost because it could not be looked into.
	Withheld []Withholding

	places  places
	mac     hash.Hash // nil without a key
	changes int       // rises with everything that is removed or replaced

	// inspecting means that the text comes from a BigQuery table, where a string may be a blob in base64.
	inspecting bool
	inflatable int // what is left of maxInflatedInEntity

	out      []byte
	spare    [][]byte
	scalars  wire.Reader
	key      wire.Key
	text     []byte
	digest   [sha256.Size]byte
	inflater content.Inflater
	deflater content.Deflater
}

// New returns a filter. Without a key, it withholds the values that it should hash.
func New(judge Judge, hashKey []byte) *Filter {
	f := &Filter{places: places{judge: judge}}
	if len(hashKey) > 0 {
		f.mac = hmac.New(sha256.New, hashKey)
	}
	return f
}

// Dropped lists the first paths that the filter has dropped.
func (f *Filter) Dropped() []string { return f.places.dropped }

// Hashed lists the first paths that the filter has hashed.
func (f *Filter) Hashed() []string { return f.places.hashed }

// Apply returns what may be published of an EntityResult message. The result is
// valid until the next call. A nil Filter changes nothing.
func (f *Filter) Apply(entityResult []byte) ([]byte, error) {
	if f == nil {
		return entityResult, nil
	}
	const entityTag = 1<<3 | 2
	f.begin()
	out := f.out[:0]
	if cap(out) > keepBytes {
		out = nil
	}
	fields := wire.FieldsOf(entityResult)
	for fields.Next() {
		if fields.Tag() != entityTag {
			out = append(out, fields.Whole()...)
			continue
		}
		var start int
		var err error
		out, start = wire.Begin(out, entityTag)
		if out, _, err = f.entity(out, fields.Content(), &f.places.root, nesting{}); err != nil {
			return nil, wire.ErrMalformed
		}
		out = wire.End(out, start)
	}
	f.out = out
	return out, fields.Err()
}

// Changes reports whether the filter would change an Entity message, or cannot read it.
func (f *Filter) Changes(entity []byte) bool {
	f.begin()
	var err error
	f.out, _, err = f.entity(f.out[:0], entity, &f.places.root, nesting{})
	return err != nil || f.changes > 0
}

// ChangesJSON is Changes for the value of a table's column, as JSON. path has the name of each property on the way to it.
func (f *Filter) ChangesJSON(path []string, text []byte) bool {
	f.begin()
	at := &f.places.root
	for _, name := range path {
		if at = f.places.inside(at, []byte(name)); at.Drop {
			return true
		}
	}
	f.inspecting = true
	s := jsonEditor{f: f, text: text}
	_, result := s.value(0, at, nesting{})
	return result != same || s.fault != noFault || f.changes > 0
}

func (f *Filter) begin() {
	f.places.tidy()
	f.Withheld, f.changes, f.inspecting, f.inflatable = f.Withheld[:0], 0, false, maxInflatedInEntity
}

// nesting says how deep the filter is. depth counts entities, objects and arrays.
// layers counts the strings and blobs that it has gone inside.
type nesting struct{ depth, layers int }

func (n nesting) deeper() nesting { return nesting{n.depth + 1, n.layers} }

// An outcome is what has become of a value.
type outcome uint8

const (
	same outcome = iota
	changed
	gone
)

// take returns an empty buffer, to give back when its content is no longer needed.
func (f *Filter) take() (buffer []byte) {
	if last := len(f.spare) - 1; last >= 0 {
		buffer, f.spare = f.spare[last], f.spare[:last]
	}
	return buffer[:0]
}

func (f *Filter) give(buffer []byte) {
	if 0 < cap(buffer) && cap(buffer) <= keepBytes {
		f.spare = append(f.spare, buffer)
	}
}
