package wire

import (
	"encoding/binary"
	"errors"
	"fmt"
	"unicode/utf8"

	"cloud.google.com/go/datastore/apiv1/datastorepb"
	"google.golang.org/protobuf/encoding/protowire"
	"google.golang.org/protobuf/proto"

	"github.com/kindsync/kindsync/internal/bqsync/content"
)

// maxDepth bounds nested entities and arrays together. Datastore's 20 levels
// of entity, each in an array, stay well inside it.
const maxDepth = 100

// The tags of Entity.properties and ArrayValue.values.
const (
	entryTag   = byte(3<<3 | delimited)
	elementTag = byte(1<<3 | delimited)
)

// keepValues is how many Values' memory a Reader keeps between entities.
const keepValues = 1 << 15

// errRepeated reports a field or name that occurs twice. Protobuf then merges
// or replaces, which is left to the library: Datastore never writes this.
var errRepeated = errors.New("repeated field")

// A Reader reads one entity after another, allocating nothing once it has met
// their names. The zero Reader is ready for use, by one goroutine.
type Reader struct {
	// The entity that was read last.
	Key     Key
	Version int64
	Created Moment
	Updated Moment
	Root    Value // its Items are the properties

	names      nameTable
	values     arena[Value]
	pass       uint64
	top        int32
	scratchKey Key
	groups     []group
	counts     []int
	compressed []*Value
	inflater   content.Inflater
	inflated   []byte
}

// A Moment is a time that an entity may have.
type Moment struct {
	Micros int64
	Known  bool
}

// Read reads an EntityResult message. The Reader keeps pointing into it.
func (r *Reader) Read(entityResult []byte) error {
	err := r.readResult(entityResult)
	if err == nil || !errors.Is(err, errRepeated) && !errors.Is(err, errOutOfBounds) {
		return err
	}
	var result datastorepb.EntityResult
	if proto.Unmarshal(entityResult, &result) != nil {
		return ErrMalformed
	}
	merged, err := proto.Marshal(&result)
	if err != nil {
		return ErrMalformed
	}
	return r.readResult(merged)
}

// errOutOfBounds reports a sound message whose content Datastore does not
// allow. A later field may yet replace that content.
var errOutOfBounds = fmt.Errorf("%w: a timestamp or the nesting is out of bounds", ErrMalformed)

func (r *Reader) readResult(msg []byte) error {
	r.names.tidy()
	r.values.reset(keepValues)
	r.compressed = r.compressed[:0]
	r.Version, r.Root = 0, Value{}

	var entity, created, updated []byte
	c := cursor{msg: msg}
	for c.next() {
		switch c.tag {
		case 1<<3 | delimited:
			if entity != nil {
				return errRepeated
			}
			entity = c.bytes()
		case 4<<3 | varint:
			r.Version = int64(c.num)
		case 5<<3 | delimited:
			if updated != nil {
				return errRepeated
			}
			updated = c.bytes()
		case 6<<3 | delimited:
			if created != nil {
				return errRepeated
			}
			created = c.bytes()
		}
	}
	if c.broken {
		return ErrMalformed
	}
	r.Root.Kind, r.Root.Stored = Entity, Entity
	if err := r.readEntity(&r.Root, entity, &r.names.root, 0); err != nil {
		return err
	}
	if err := r.Key.Read(r.Root.Bytes); err != nil {
		return err
	}
	if len(r.Key.Path) == 0 {
		return fmt.Errorf("%w: it has no key", ErrMalformed)
	}
	if err := r.Created.read(created); err != nil {
		return err
	}
	return r.Updated.read(updated)
}

func (m *Moment) read(msg []byte) (err error) {
	m.Known = msg != nil
	m.Micros, err = readTime(msg)
	return err
}

// ReadInside reads an Entity message that the blob or string v of the entity at hand holds, as if it were embedded in v's place.
func (r *Reader) ReadInside(v *Value, entity []byte) (*Value, error) {
	inside := &r.values.take(1)[0]
	*inside, r.top = Value{Name: v.Name, Top: v.Top, Kind: Entity, Stored: Entity}, v.Top
	return inside, r.readNested(inside, entity, 1)
}

// ReadScalar reads a Value message that is not an entity or an array, apart from any entity.
func (r *Reader) ReadScalar(v *Value, msg []byte) error {
	r.compressed = r.compressed[:0]
	return r.readValue(v, msg, nil, 0)
}

func (r *Reader) readEntity(v *Value, msg []byte, parent *Name, depth int) error {
	count := 0
	c := cursor{msg: msg}
	for c.nextShort(entryTag) || c.next() {
		switch c.tag {
		case 3<<3 | delimited:
			count++
		case 1<<3 | delimited:
			if v.Bytes != nil {
				return errRepeated
			}
			v.Bytes = c.bytes()
			count++
		}
	}
	if c.broken {
		return ErrMalformed
	}
	r.pass++
	pass := r.pass
	members := r.values.take(count)
	v.Items, count = members, 0 // set early, since addOwnKey marks the root's
	for c = (cursor{msg: msg}); c.nextShort(entryTag) || c.next(); {
		if c.tag != 3<<3|delimited {
			continue
		}
		text, value, err := readEntry(c.bytes())
		if err != nil {
			return err
		}
		name := r.names.intern(parent, text, false)
		if !name.checked {
			if name.checked = utf8.Valid(text); !name.checked {
				return ErrMalformed
			}
		}
		if name.stamp == pass {
			return errRepeated
		}
		name.stamp = pass
		if name.dotted {
			v.Flags |= dotted
		}
		if depth == 0 {
			r.top = int32(count)
		}
		if err := r.readValue(&members[count], value, name, depth); err != nil {
			return err
		}
		count++
	}
	v.Items = members[:count]
	if depth > 0 && v.Bytes != nil {
		return r.addOwnKey(v, parent, pass)
	}
	return nil
}

// addOwnKey makes an embedded entity's key one of its members.
func (r *Reader) addOwnKey(v *Value, parent *Name, pass uint64) error {
	if err := r.scratchKey.Read(v.Bytes); err != nil {
		return err
	}
	if name := r.names.intern(parent, ownKeyName, true); name.stamp == pass {
		r.Root.Items[r.top].Flags |= Clashed
	} else {
		v.Items = append(v.Items, Value{Name: name, Bytes: v.Bytes, Top: r.top, Kind: KeyValue, Stored: KeyValue, Flags: OwnKey})
	}
	return nil
}

var ownKeyName = []byte(OwnKeyName)

// readEntry reads one entry of the map of properties.
func readEntry(msg []byte) (name, value []byte, err error) {
	// Nearly always a short name and then a short value.
	if len(msg) >= 4 && len(msg) < 0x80 && msg[0] == 1<<3|byte(delimited) {
		if end := 2 + int(msg[1]); end+2 <= len(msg) && msg[end] == 2<<3|byte(delimited) && end+2+int(msg[end+1]) == len(msg) {
			return msg[2:end], msg[end+2:], nil
		}
	}
	c := cursor{msg: msg}
	for c.next() {
		switch {
		case c.tag == 1<<3|delimited && name == nil:
			name = c.bytes()
		case c.tag == 2<<3|delimited && value == nil:
			value = c.bytes()
		case c.tag == 1<<3|delimited || c.tag == 2<<3|delimited:
			return nil, nil, errRepeated
		}
	}
	return name, value, c.err()
}

// readPlain reads the commonest Value messages: one short string or one number, and nothing else.
// It reports false, having changed nothing, for any other.
func (v *Value) readPlain(msg []byte) bool {
	if len(msg) < 2 {
		return false
	}
	switch uint64(msg[0]) {
	case (17<<3|delimited)&0x7f | 0x80:
		if len(msg) < 3 || len(msg) >= 3+0x80 || msg[1] != 17>>4 || int(msg[2]) != len(msg)-3 || !utf8.Valid(msg[3:]) {
			return false
		}
		v.Kind, v.Bytes = String, msg[3:]
	case 2<<3 | varint:
		n, size := protowire.ConsumeVarint(msg[1:])
		if size != len(msg)-1 {
			return false
		}
		v.Kind, v.Num = Integer, n
	case 3<<3 | fixed64:
		if len(msg) != 9 {
			return false
		}
		v.Kind, v.Num = Double, binary.LittleEndian.Uint64(msg[1:])
	case 1<<3 | varint:
		if len(msg) != 2 || msg[1] > 1 {
			return false
		}
		v.Kind, v.Num = Bool, uint64(msg[1])
	default:
		return false
	}
	v.Stored = v.Kind
	return true
}

func (r *Reader) readValue(v *Value, msg []byte, name *Name, depth int) error {
	*v = Value{Name: name, Top: r.top}
	if v.readPlain(msg) {
		return nil
	}
	kind, types := Null, 0
	var inner []byte
	var unknown uint64
	c := cursor{msg: msg}
	for c.next() {
		switch c.tag {
		case 17<<3 | delimited:
			kind, v.Bytes = String, c.text()
		case 2<<3 | varint:
			kind, v.Num = Integer, c.num
		case 3<<3 | fixed64:
			kind, v.Num = Double, c.num
		case 1<<3 | varint:
			kind, v.Num = Bool, min(c.num, 1)
		case 11<<3 | varint:
			kind = Null
		case 18<<3 | delimited:
			kind, v.Bytes = Blob, c.bytes()
		case 5<<3 | delimited:
			kind, v.Bytes = KeyValue, c.bytes()
		case 10<<3 | delimited:
			kind, inner = Time, c.bytes()
		case 8<<3 | delimited:
			kind, inner = Point, c.bytes()
		case 6<<3 | delimited:
			kind, inner = Entity, c.bytes()
		case 9<<3 | delimited:
			kind, inner = Array, c.bytes()
		case 14<<3 | varint:
			v.Meaning = int32(c.num)
			continue
		case 19<<3 | varint:
			v.Flags = Unindexed * Flags(min(c.num, 1))
			continue
		default:
			if types == 0 {
				unknown, inner = c.tag, c.bytes()
			}
			continue
		}
		types++
	}
	switch {
	case c.broken:
		return ErrMalformed
	case types > 1:
		return errRepeated
	case types == 0 && unknown != 0:
		// A type newer than this program must not pass for null.
		kind, v.Num, v.Bytes = Odd, unknown>>3, inner
	}
	v.Kind, v.Stored = kind, kind

	var err error
	switch kind {
	case Time:
		var micros int64
		micros, err = readTime(inner)
		v.Num = uint64(micros)
	case KeyValue:
		err = r.scratchKey.Read(v.Bytes)
	case Point:
		err = readPoint(v, inner)
	case Entity, Array:
		err = r.readNested(v, inner, depth+1)
	}
	if v.Meaning != 0 && err == nil {
		r.applyMeaning(v)
	}
	return err
}

func (r *Reader) readNested(v *Value, msg []byte, depth int) error {
	if depth > maxDepth {
		return errOutOfBounds
	}
	if v.Kind == Entity {
		return r.readEntity(v, msg, r.names.last(v.Name), depth)
	}
	count := 0
	c := cursor{msg: msg}
	for c.nextShort(elementTag) || c.next() {
		if c.tag == 1<<3|delimited {
			count++
		}
	}
	if c.broken {
		return ErrMalformed
	}
	v.Items, count = r.values.take(count), 0
	for c = (cursor{msg: msg}); c.nextShort(elementTag) || c.next(); {
		if c.tag != 1<<3|delimited {
			continue
		}
		if err := r.readValue(&v.Items[count], c.bytes(), v.Name, depth); err != nil {
			return err
		}
		count++
	}
	return nil
}

func (r *Reader) applyMeaning(v *Value) {
	switch {
	case v.Meaning == meaningDate && v.Kind == Integer:
		v.Kind = Time
	case v.IsZlib():
		r.compressed = append(r.compressed, v)
	case v.Meaning == MeaningExactNumber && v.Kind == String:
		v.Kind = Odd
	case v.Meaning == meaningPoint && v.Kind == Entity && len(v.Items) == 2:
		x, y := &v.Items[0], &v.Items[1]
		if string(x.Name.Text) != "x" {
			x, y = y, x
		}
		if string(x.Name.Text) == "x" && string(y.Name.Text) == "y" && x.Kind == Double && y.Kind == Double {
			v.Kind, v.Num, v.Long = Point, x.Num, y.Num
		}
	}
}

// readTime returns a Timestamp message in microseconds, Datastore's precision.
func readTime(msg []byte) (int64, error) {
	var seconds, nanos int64
	if len(msg) > 1 && uint64(msg[0]) == 1<<3|varint { // as a rule, seconds come first
		if n, size := protowire.ConsumeVarint(msg[1:]); size > 0 {
			seconds, msg = int64(n), msg[1+size:]
		}
	}
	c := cursor{msg: msg}
	for c.next() {
		switch c.tag {
		case 1<<3 | varint:
			seconds = int64(c.num)
		case 2<<3 | varint:
			nanos = int64(int32(c.num))
		}
	}
	if seconds < minSeconds || seconds > maxSeconds || nanos < 0 || nanos >= 1e9 {
		return 0, errOutOfBounds
	}
	return seconds*1e6 + nanos/1e3, c.err()
}

func readPoint(v *Value, msg []byte) error {
	c := cursor{msg: msg}
	for c.next() {
		switch c.tag {
		case 1<<3 | fixed64:
			v.Num = c.num
		case 2<<3 | fixed64:
			v.Long = c.num
		}
	}
	return c.err()
}
