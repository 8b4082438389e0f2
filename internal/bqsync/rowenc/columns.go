package rowenc

import (
	"math"
	"math/bits"

	"github.com/kindsync/kindsync/internal/bqsync/schema"
	"github.com/kindsync/kindsync/internal/bqsync/wire"
)

// negativeZero has the bits of a double that BigQuery stores as 0.
const negativeZero = 1 << 63

// A tray sorts a record's members into column order. Its cost grows with the
// number of members, and hardly with the number of columns.
type tray struct {
	members []int32  // by column: an index into the record's members
	filled  []uint64 // a bit for each column
}

func (e *Encoder) appendMembers(dst []byte, l *level, members []wire.Value) []byte {
	t := &e.trays[l.id]
	if t.members == nil {
		t.members, t.filled = make([]int32, len(l.columns)), make([]uint64, (len(l.columns)+63)/64)
	}
	for i := range members {
		v := &members[i]
		if v.Empty() {
			continue
		}
		slot := l.slot(v.Name)
		if slot < 0 {
			e.homeless(l, v, slot == slotVacant)
			continue
		}
		at := uint(slot - 1)
		t.members[at] = int32(i)
		t.filled[at/64] |= 1 << (at % 64)
	}
	for word, filled := range t.filled {
		t.filled[word] = 0
		for ; filled != 0; filled &= filled - 1 {
			at := word*64 + bits.TrailingZeros64(filled)
			c, v := &l.columns[at], &members[t.members[at]]
			switch {
			case c.kind == wire.Odd:
				dst = e.appendJSONColumn(dst, c, v)
			case v.Kind == wire.Array || v.Is(wire.Parallel):
				dst = e.appendList(dst, c, v)
			default:
				dst = e.appendValue(dst, c, v)
			}
		}
	}
	return dst
}

// homeless deals with a member that has no column. It either overflows, or makes the entity wait for new columns.
func (e *Encoder) homeless(l *level, v *wire.Value, vacant bool) {
	switch {
	case v.Kinds()&wire.Typed == 0:
		e.spill(v, untyped(v))
	case vacant && !e.reader.HasTyped(v, schema.MaxDepth):
		e.spill(v, reasonEmptyEntity)
	case l.open:
		e.needsColumns = true
	default:
		e.spill(v, reasonNoColumn)
	}
}

// appendList appends an array, or a record of parallel arrays.
func (e *Encoder) appendList(dst []byte, c *column, v *wire.Value) []byte {
	switch {
	case v.Is(wire.Parallel) && c.kind != wire.Entity:
		e.misfit(c, v, reasonType)
	case c.repeated:
		elements := e.reader.Elements(v)
		for i := range elements {
			dst = e.appendValue(dst, c, &elements[i])
		}
	case v.Kinds()&c.repeatFor != 0:
		e.needsColumns = true
	case v.Is(wire.Parallel):
		// The record cannot repeat, but its fields may.
		dst = e.appendValue(dst, c, v)
	default:
		e.misfit(c, v, reasonArray)
	}
	return dst
}

// appendValue appends a lone value or an element to a typed column.
func (e *Encoder) appendValue(dst []byte, c *column, v *wire.Value) []byte {
	if v.Kind != c.kind {
		return e.appendOtherKind(dst, c, v)
	}
	e.fits[c.ballot]++
	switch v.Kind {
	case wire.Integer:
		if c.numeric {
			return e.appendAsText(dst, c, v)
		}
	case wire.String, wire.Blob:
		if e.checkZlib(v); v.Name.Notes&noteProbes < probesPerName {
			e.probe(v)
		}
		return wire.AppendBytes(dst, c.tag, v.Bytes)
	case wire.Double:
		return appendFixed64(dst, c.tag, e.storable(v, v.Num))
	case wire.KeyValue:
		return appendKeyText(dst, c.tag, e.localPath(v))
	case wire.Point:
		dst, start := wire.Begin(dst, c.tag)
		return wire.End(appendFixed64(appendFixed64(dst, c.lat, e.storable(v, v.Num)), c.long, e.storable(v, v.Long)), start)
	case wire.Entity:
		dst, start := wire.Begin(dst, c.tag)
		return wire.End(e.appendMembers(dst, c.fields, e.reader.Members(v)), start)
	case wire.Time:
		if !v.InRange() {
			e.spill(v, reasonDate)
			return dst
		}
	}
	return appendVarint(dst, c.tag, v.Num)
}

func (e *Encoder) appendOtherKind(dst []byte, c *column, v *wire.Value) []byte {
	if dst, fits := e.appendExact(dst, c, v); fits {
		return dst
	}
	switch {
	case v.Kind == wire.Integer && c.kind == wire.Double:
		e.fits[c.ballot]++
		n := int64(v.Num)
		if f := float64(n); f < 1<<63 && int64(f) == n {
			return appendFixed64(dst, c.tag, math.Float64bits(f))
		}
		e.spill(v, reasonRounding)
	case c.widenFor.Has(v.Kind):
		e.needsColumns = true
	case !wire.Typed.Has(v.Kind):
		e.spill(v, untyped(v))
	default:
		e.misfit(c, v, reasonType)
		if c.kind == wire.String || c.kind == wire.KeyValue {
			return e.appendAsText(dst, c, v)
		}
	}
	return dst
}

// appendAsText writes the text form of a value, if it has one, to a column that holds text. When the
// column's type is not the value's, the caller also sends the value to overflow.
func (e *Encoder) appendAsText(dst []byte, c *column, v *wire.Value) []byte {
	switch v.Kind {
	case wire.String:
		return wire.AppendBytes(dst, c.tag, v.Bytes)
	case wire.KeyValue:
		return appendKeyText(dst, c.tag, e.localPath(v))
	case wire.Integer, wire.Double, wire.Bool, wire.Time:
		dst, start := wire.Begin(dst, c.tag)
		return wire.End(v.AppendText(dst), start)
	}
	return dst
}

// misfit sends a value to overflow because it does not have its column's type. If the column is provisional, the
// entity is also profiled, so that Extend can change the type if most values disagree with it.
func (e *Encoder) misfit(c *column, v *wire.Value, why reason) {
	e.spill(v, why)
	e.contests = e.contests || c.ballot != 0
}

// storable returns the bits that a FLOAT column can hold for a double in v.
// BigQuery drops the sign of -0.0, so that value also overflows.
func (e *Encoder) storable(v *wire.Value, bits uint64) uint64 {
	if bits != negativeZero {
		return bits
	}
	e.spill(v, reasonNegativeZero)
	return 0
}

// untyped says why a value with no column type overflows.
func untyped(v *wire.Value) reason {
	if v.Kind == wire.Array && len(v.Items) > 0 {
		v = &v.Items[0]
	}
	switch v.Stored {
	case wire.String:
		return reasonNumber
	case wire.Odd, wire.Array:
		return reasonType
	}
	return reasonNullElement
}

func (e *Encoder) checkZlib(v *wire.Value) {
	if v.Flags&(wire.BadZlib|wire.HugeZlib) != 0 {
		e.spillZlib(v)
	}
}

func (e *Encoder) spillZlib(v *wire.Value) {
	if v.Is(wire.BadZlib) {
		e.spill(v, reasonBadZlib)
	} else {
		e.spill(v, reasonHugeZlib)
	}
}

// readKey returns the key in v, valid until the next call.
func (e *Encoder) readKey(v *wire.Value) *wire.Key {
	_ = e.key.Read(v.Bytes) // the reader has checked it
	return &e.key
}

// localPath returns the path of a key, which is all that a column holds. If the key is in another namespace, database or
// project than the entity, it also overflows. A key that names no project is in the source's project.
func (e *Encoder) localPath(v *wire.Value) []wire.Element {
	k, source := e.readKey(v), &e.plan.options
	named := len(k.Project) > 0
	if string(k.Namespace) != string(e.reader.Key.Namespace) ||
		named && string(k.Project) != source.Project ||
		(named || len(k.Database) > 0) && string(k.Database) != source.Database {
		e.spill(v, reasonForeignKey)
	}
	return k.Path
}
