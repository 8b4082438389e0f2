package wire

import (
	"encoding/binary"
	"errors"

	"google.golang.org/protobuf/encoding/protowire"
)

// Fields steps through the fields of a message, for code that copies some and changes others.
type Fields struct {
	c     cursor
	start int
}

// FieldsOf returns a Fields that stands before the message's first field.
func FieldsOf(msg []byte) Fields { return Fields{c: cursor{msg: msg}} }

// Next moves to the next field. It returns false at the end of the message, and at a fault.
func (f *Fields) Next() bool {
	f.start = f.c.at
	return f.c.next()
}

// Tag returns the field's number and wire type, as protobuf encodes them.
func (f *Fields) Tag() uint64 { return f.c.tag }

// Content returns what follows the field's tag and length.
func (f *Fields) Content() []byte { return f.c.bytes() }

// Whole returns the field with its tag.
func (f *Fields) Whole() []byte { return f.c.msg[f.start:f.c.at] }

// Err returns ErrMalformed if Next stopped at a fault.
func (f *Fields) Err() error { return f.c.err() }

// Property returns the name and the Value message of a field that is one of an entity's properties.
func (f *Fields) Property() (name, value []byte, err error) {
	msg := f.c.msg[:f.c.at]
	if name, from, end := usualEntry(msg, f.start); end == len(msg) {
		return name, msg[from:], nil
	}
	if name, from, end, err := anyEntry(msg, f.c.from); !errors.Is(err, errRepeated) {
		return name, msg[from:end], err
	}
	// The last name counts, and the values merge.
	c := cursor{msg: f.Content()}
	for c.next() {
		switch c.tag {
		case 1<<3 | delimited:
			name = c.bytes()
		case 2<<3 | delimited:
			value = append(value, c.bytes()...)
		}
	}
	return name, value, c.err()
}

// AppendBytes appends a field that has a length.
func AppendBytes(dst []byte, tag uint64, b []byte) []byte {
	return append(binary.AppendUvarint(binary.AppendUvarint(dst, tag), uint64(len(b))), b...)
}

// Begin starts a field whose length is not known yet, and returns where its content starts, for End.
func Begin(dst []byte, tag uint64) ([]byte, int) {
	dst = append(binary.AppendUvarint(dst, tag), 0)
	return dst, len(dst)
}

// End finishes the field whose content is dst[start:].
func End(dst []byte, start int) []byte {
	size := len(dst) - start
	if size < 0x80 {
		dst[start-1] = byte(size)
		return dst
	}
	extra := protowire.SizeVarint(uint64(size)) - 1
	dst = append(dst, dst[:extra]...)
	copy(dst[start+extra:], dst[start:start+size])
	binary.PutUvarint(dst[start-1:], uint64(size))
	return dst
}
