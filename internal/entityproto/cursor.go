package entityproto

import "google.golang.org/protobuf/encoding/protowire"

// A cursor steps through the known fields of one message or group, and notes
// where the bytes depart from its layout.
type cursor struct {
	rest   []byte
	layout *layout
	seen   uint32 // has a bit for each field number
	found  faults

	// The current field.
	number   protowire.Number
	scalar   uint64 // of a varint or a double
	content  []byte // of a string, a message or a group
	cutShort bool   // says that content is only the start of what was written
}

// next moves to the next known field, and returns false when there is none.
func (c *cursor) next() bool {
	for len(c.rest) > 0 {
		wireType, ok := c.step()
		if !ok {
			c.rest = nil
			c.found |= malformed
			return false
		}
		if int(c.number) >= len(c.layout) || !c.layout[c.number].known || c.layout[c.number].wireType != wireType {
			c.found |= unknownField
			continue
		}
		// Protobuf would let the later field win, which loses the earlier one.
		if c.seen&(1<<c.number) != 0 && !c.layout[c.number].repeats {
			c.found |= ambiguous
		}
		c.seen |= 1 << c.number
		return true
	}
	return false
}

// step consumes one field, known or not.
func (c *cursor) step() (wireType protowire.Type, ok bool) {
	number, wireType, size := protowire.ConsumeTag(c.rest)
	if size < 0 {
		return 0, false
	}
	c.number, c.rest = number, c.rest[size:]
	switch wireType {
	case protowire.VarintType:
		c.scalar, size = protowire.ConsumeVarint(c.rest)
	case protowire.Fixed64Type:
		c.scalar, size = protowire.ConsumeFixed64(c.rest)
	case protowire.BytesType:
		size = c.takeBytes()
	case protowire.StartGroupType:
		c.content, size = protowire.ConsumeGroup(number, c.rest)
	default:
		size = protowire.ConsumeFieldValue(number, wireType, c.rest)
	}
	if size < 0 {
		return 0, false
	}
	c.rest = c.rest[size:]
	return wireType, true
}

// takeBytes is like protowire.ConsumeBytes, but keeps what there is of a field
// that is cut short, because a property's name may be in it.
func (c *cursor) takeBytes() (size int) {
	length, size := protowire.ConsumeVarint(c.rest)
	if size < 0 {
		return size
	}
	c.content = c.rest[size:]
	if length > uint64(len(c.content)) {
		c.cutShort = true
		c.found |= malformed
		return len(c.rest)
	}
	c.content = c.content[:length]
	return size + len(c.content)
}

// check returns the faults of a message whose content is not wanted.
func check(msg []byte, fields *layout) faults {
	c := cursor{rest: msg, layout: fields}
	for c.next() {
	}
	return c.found
}
