package wire

import (
	"encoding/binary"
	"errors"
	"fmt"

	"cloud.google.com/go/datastore/apiv1/datastorepb"
	"google.golang.org/protobuf/proto"

	"github.com/kindsync/kindsync/internal/bqsync/content"
	"github.com/kindsync/kindsync/internal/bqsync/wordwise"
)

// maxDepth bounds nested entities and arrays together. Datastore's 20 levels
// of entity, each in an array, stay well inside it.
const maxDepth = 100

// The tags of Entity.properties and ArrayValue.values.
const (
	entryTag   = byte(3<<3 | delimited)
	elementTag = byte(1<<3 | delimited)
)

// maxSparseness is how many names a Reader searches through, at most, for each property that it finds.
const maxSparseness = 4

// keepValues is the largest number of Values whose memory a Reader keeps for the next entity.
const keepValues = 1 << 15

// errRepeated reports a field or a name that occurs twice. Datastore never writes
// that, so Read leaves it to the protobuf library to merge the two.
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

// errOutOfBounds reports a well-formed message whose content Datastore does not allow. Read retries
// with the protobuf library, because a later field may replace that content.
var errOutOfBounds = fmt.Errorf("%w: a timestamp is outside the years 1 to 9999, or values are nested too deep", ErrMalformed)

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

// ReadInside reads an Entity message that is serialized inside v, a blob or a string of the current
// entity. The result is what an embedded entity in v's place would have given.
func (r *Reader) ReadInside(v *Value, entity []byte) (*Value, error) {
	inside := &r.values.take(1)[0]
	*inside, r.top = Value{Name: v.Name, Top: v.Top, Kind: Entity, Stored: Entity}, v.Top
	return inside, r.readNested(inside, entity, 1)
}

// ReadScalar reads a single Value message, which must not be an entity or an array.
func (r *Reader) ReadScalar(v *Value, msg []byte) error {
	r.compressed = r.compressed[:0]
	return r.readValue(v, msg, nil, 0)
}

// readEntity reads the properties in the order of parent's list of children, whatever order they arrive in. Their types then
// follow the same sequence in each entity, so the CPU predicts the branches that read and encode them.
func (r *Reader) readEntity(v *Value, msg []byte, parent *Name, depth int) error {
	r.pass++
	pass := r.pass
	name, count, err := r.findProperties(v, msg, parent)
	if err != nil {
		return err
	}
	// An entity that is used as a map has only a few of the names in that list, so it is read in its own order.
	order := byArrival
	if int(parent.children) <= maxSparseness*count {
		name, order = parent.lastChild, bySibling
	}
	v.Items = r.values.take(count + 1)[:count] // with room for the entity's own key
	for i := 0; i < count; name = name.links[order] {
		if name.stamp != pass {
			continue
		}
		if depth == 0 {
			r.top = int32(i)
		}
		member, value := &v.Items[i], msg[name.valueFrom:name.valueEnd]
		if *member = (Value{Name: name, Top: r.top}); !member.readPlain(value) {
			if err := r.readFields(member, value, depth); err != nil {
				return err
			}
		}
		i++
	}
	if depth > 0 && v.Bytes != nil {
		return r.addOwnKey(v, parent, pass)
	}
	return nil
}

// findProperties sets v's key and finds its properties without reading their values. It stamps each property's name,
// records there where the value lies, and links the name to the previous one. It returns the last name.
func (r *Reader) findProperties(v *Value, msg []byte, parent *Name) (last *Name, count int, err error) {
	for at := 0; at < len(msg); {
		text, valueFrom, end := usualEntry(msg, at)
		valueEnd := end
		if end > len(msg) {
			c := cursor{msg: msg, at: at}
			if !c.step() {
				return nil, 0, ErrMalformed
			}
			if at = c.at; c.tag == 1<<3|delimited {
				if v.Bytes != nil {
					return nil, 0, errRepeated
				}
				v.Bytes = c.bytes()
			}
			if c.tag != 3<<3|delimited {
				continue
			}
			if text, valueFrom, valueEnd, err = anyEntry(msg[:c.at], c.from); err != nil {
				return nil, 0, err
			}
			end = c.at
		}
		name := r.names.intern(parent, text, false)
		if !name.isChild && !parent.adopt(name) {
			return nil, 0, ErrMalformed
		}
		if name.stamp == r.pass {
			return nil, 0, errRepeated
		}
		if name.dotted {
			v.Flags |= dotted
		}
		name.stamp, name.valueFrom, name.valueEnd, name.links[byArrival] = r.pass, valueFrom, valueEnd, last
		at, last, count = end, name, count+1
	}
	return last, count, nil
}

// addOwnKey makes an embedded entity's key one of its members.
func (r *Reader) addOwnKey(v *Value, parent *Name, pass uint64) error {
	if err := r.scratchKey.Read(v.Bytes); err != nil {
		return err
	}
	if name := r.names.intern(parent, ownKeyName, true); name.stamp == pass {
		r.markClashed(r.top)
	} else {
		v.Items = append(v.Items, Value{Name: name, Bytes: v.Bytes, Top: r.top, Kind: KeyValue, Stored: KeyValue, Flags: OwnKey})
	}
	return nil
}

var ownKeyName = []byte(OwnKeyName)

// usualEntry reads the field at msg[at:] if it is a property with a short name and then a value, as nearly all are.
// For any other field it returns an end past len(msg).
func usualEntry(msg []byte, at int) (name []byte, valueFrom, end int) {
	from, end := shortField(msg, at, entryTag)
	if end <= len(msg) && from+2 < end && msg[from] == 1<<3|byte(delimited) && msg[from+1] < 0x80 {
		nameEnd := from + 2 + int(msg[from+1])
		if valueFrom, valueEnd := shortField(msg, nameEnd, 2<<3|byte(delimited)); valueEnd == end {
			return msg[from+2 : nameEnd], valueFrom, end
		}
	}
	return nil, 0, len(msg) + 1
}

// anyEntry reads the entry of the map of properties that fills msg[at:].
func anyEntry(msg []byte, at int) (name []byte, valueFrom, valueEnd int, err error) {
	c := cursor{msg: msg, at: at}
	for c.next() {
		switch {
		case c.tag == 1<<3|delimited && name == nil:
			name = c.bytes()
		case c.tag == 2<<3|delimited && valueEnd == 0:
			valueFrom, valueEnd = c.from, c.at
		case c.tag == 1<<3|delimited || c.tag == 2<<3|delimited:
			return nil, 0, 0, errRepeated
		}
	}
	return name, valueFrom, valueEnd, c.err()
}

// readPlain reads the commonest Value messages, which have one string, number, boolean or timestamp
// and no other field. For any other message it reports false and changes nothing.
func (v *Value) readPlain(msg []byte) bool {
	if len(msg) < 2 {
		return false
	}
	switch uint64(msg[0]) {
	case (17<<3|delimited)&0x7f | 0x80:
		from, end := shortField(msg, 1, 17>>4) // the tag's second byte
		if end != len(msg) || !wordwise.ValidUTF8(msg[from:]) {
			return false
		}
		v.Kind, v.Bytes = String, msg[from:]
	case 10<<3 | delimited:
		if int(msg[1]) != len(msg)-2 || msg[1] >= 0x80 {
			return false
		}
		micros, err := readTime(msg[2:])
		if err != nil {
			return false
		}
		v.Kind, v.Num = Time, uint64(micros)
	case 2<<3 | varint:
		n, size := consumeVarint(msg[1:])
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
	return r.readFields(v, msg, depth)
}

// readFields reads any Value message into v, which has only its Name and Top.
func (r *Reader) readFields(v *Value, msg []byte, depth int) error {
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
	// The two fields in their usual order are quicker to read without a cursor.
	var usual [2]int64
	c := cursor{msg: msg}
	for i := range usual {
		if c.at < len(msg) && uint64(msg[c.at]) == uint64(i+1)<<3|varint {
			if n, size := consumeVarint(msg[c.at+1:]); size > 0 {
				usual[i], c.at = int64(n), c.at+1+size
			}
		}
	}
	seconds, nanos := usual[0], int64(int32(usual[1]))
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
