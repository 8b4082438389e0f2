// Package wire reads Datastore entities straight from their protobuf bytes
// into reusable memory, and presents dotted names as the records they stand
// for. Schema inference and the row encoder both see entities through it, so
// they cannot disagree about what an entity holds.
package wire

import (
	"encoding/binary"
	"errors"

	"google.golang.org/protobuf/encoding/protowire"
)

// ErrMalformed reports bytes that Datastore cannot have sent.
var ErrMalformed = errors.New("malformed entity data")

// The wire types, which are the low bits of a tag. Protobuf treats a known field number with
// another wire type as an unknown field, so readers switch on whole tags.
const (
	varint    = uint64(protowire.VarintType)
	fixed64   = uint64(protowire.Fixed64Type)
	delimited = uint64(protowire.BytesType)
)

// A cursor steps through the fields of one message.
type cursor struct {
	msg      []byte
	from, at int    // the bounds of the current field's content
	tag, num uint64 // num is the content of a varint or fixed64 field
	broken   bool
}

func (c *cursor) bytes() []byte { return c.msg[c.from:c.at] }

// next moves to the next field. It returns false at the end of the message,
// and at a fault, which sets broken.
func (c *cursor) next() bool { return c.at < len(c.msg) && c.step() }

func (c *cursor) step() bool {
	msg, i := c.msg, c.at
	tag := uint64(msg[i])
	i++
	if tag >= 0x80 && i < len(msg) && msg[i] < 0x80 {
		tag = tag&0x7f | uint64(msg[i])<<7
		i++
	} else if tag >= 0x80 {
		return c.stepSlowly()
	}
	if i >= len(msg) || tag < 8 {
		return c.stepSlowly()
	}
	first := msg[i]
	switch {
	case tag&7 == delimited && first < 0x80 && int(first) < len(msg)-i:
		c.tag, c.from, c.at = tag, i+1, i+1+int(first)
	case tag&7 == varint && first < 0x80:
		c.tag, c.num, c.from, c.at = tag, uint64(first), i, i+1
	case tag&7 == fixed64 && len(msg)-i >= 8:
		c.tag, c.num, c.from, c.at = tag, binary.LittleEndian.Uint64(msg[i:]), i, i+8
	default:
		return c.content(tag, i)
	}
	return true
}

// nextShort is a quicker next for a field that shortField can read. At any other field it returns false and does not move.
func (c *cursor) nextShort(tag byte) bool {
	from, end := shortField(c.msg, c.at, tag)
	if end > len(c.msg) {
		return false
	}
	c.tag, c.from, c.at = uint64(tag), from, end
	return true
}

func (c *cursor) stepSlowly() bool {
	number, typ, n := protowire.ConsumeTag(c.msg[c.at:])
	if n < 0 || number > protowire.MaxValidNumber {
		return c.fail()
	}
	return c.content(protowire.EncodeTag(number, typ), c.at+n)
}

func (c *cursor) content(tag uint64, from int) bool {
	rest := c.msg[from:]
	var n int
	c.tag, c.from = tag, from
	switch tag & 7 {
	case varint:
		c.num, n = consumeVarint(rest)
	case fixed64:
		c.num, n = protowire.ConsumeFixed64(rest)
	case delimited:
		var content []byte
		content, n = protowire.ConsumeBytes(rest)
		c.from += n - len(content)
	default:
		n = protowire.ConsumeFieldValue(protowire.Number(tag>>3), protowire.Type(tag&7), rest)
	}
	if n < 0 {
		return c.fail()
	}
	c.at = from + n
	return true
}

func (c *cursor) fail() bool {
	c.broken, c.at = true, len(c.msg)
	return false
}

func (c *cursor) err() error {
	if c.broken {
		return ErrMalformed
	}
	return nil
}
