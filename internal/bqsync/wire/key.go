package wire

import "github.com/kindsync/kindsync/internal/bqsync/wordwise"

// A Key is a Datastore key whose text points into the bytes it was read from.
type Key struct {
	Project, Database, Namespace []byte
	Path                         []Element
}

// An Element is one step of a key's path. With neither a name nor an ID it is
// incomplete, as the key of an embedded entity may be.
type Element struct {
	Kind, Name []byte
	ID         int64
}

// Read replaces k with the Key message in msg, reusing k's memory.
func (k *Key) Read(msg []byte) error {
	*k = Key{Path: k.Path[:0]}
	c := cursor{msg: msg}
	for c.next() {
		var err error
		switch c.tag {
		case 1<<3 | delimited:
			err = k.readPartition(c.bytes())
		case 2<<3 | delimited:
			k.Path = append(k.Path, Element{})
			err = k.Path[len(k.Path)-1].read(c.bytes())
		}
		if err != nil {
			return err
		}
	}
	return c.err()
}

func (k *Key) readPartition(msg []byte) error {
	c := cursor{msg: msg}
	for c.next() {
		switch c.tag {
		case 2<<3 | delimited:
			k.Project = c.text()
		case 3<<3 | delimited:
			k.Database = c.text()
		case 4<<3 | delimited:
			k.Namespace = c.text()
		}
	}
	return c.err()
}

func (e *Element) read(msg []byte) error {
	c := cursor{msg: msg}
	for c.next() {
		switch c.tag {
		case 1<<3 | delimited:
			e.Kind = c.text()
		case 2<<3 | varint:
			e.ID, e.Name = int64(c.num), nil
		case 3<<3 | delimited:
			e.ID, e.Name = 0, c.text()
		}
	}
	return c.err()
}

// text returns the current field, which must be UTF-8.
func (c *cursor) text() []byte {
	b := c.bytes()
	if !wordwise.ValidUTF8(b) {
		c.fail()
	}
	return b
}
