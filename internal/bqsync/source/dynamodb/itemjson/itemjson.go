// Package itemjson turns items in DynamoDB's JSON straight into marshalled Datastore EntityResult messages. It does no I/O.
//
// The SDK's values and Datastore's messages are never built, because that takes most of the CPU of a sync. An entity's
// properties are in the order in which DynamoDB sent the attributes.
package itemjson

import (
	"errors"
	"slices"

	"github.com/kindsync/kindsync/internal/bqsync/wire"
)

// A Table is what has to be known of a table to convert its items.
type Table struct {
	// Key has the partition key, and then any sort key.
	Key []KeyAttribute
	// AppendKey appends the Key message for the values of those attributes. A number is in plain decimal, and binary is in base64.
	AppendKey func(dst []byte, values [][]byte) []byte
	Rules     Rules
}

// A KeyAttribute has the type "S", "N" or "B".
type KeyAttribute struct{ Name, Type string }

// Rules say by name which attributes of an item, or of a map, are treated specially.
type Rules map[string]Rule

// A Rule gives a value a type where that loses nothing, or leaves the value out.
type Rule struct {
	Omit     bool
	Time     bool  // RFC 3339 text becomes a timestamp
	Whole    bool  // a number never becomes a double
	Elements Rules // for the maps in a list
}

// ErrUnknownType reports a type that DynamoDB did not have when this package was written.
var ErrUnknownType = errors.New("a value has an unknown type")

// A Converter converts one reply after another, reusing its memory. The zero Converter is ready for use, by one goroutine.
type Converter struct {
	scanner
	table Table

	out      []byte
	ends     []int // of the entities in out
	entities [][]byte
	key      [][]byte
}

// Page converts the reply to a Scan. lastKey is its LastEvaluatedKey, which is nil on the last page and otherwise
// points into reply. The entities are valid until the next call.
func (c *Converter) Page(t Table, reply []byte) (entities [][]byte, lastKey []byte, err error) {
	c.begin(t, reply)
	hasItems := false
	for more := c.open('{', '}'); more; more = c.next('}') {
		switch string(c.name()) {
		case "Items":
			hasItems = true
			c.items()
		case "LastEvaluatedKey":
			lastKey = c.skip()
		default:
			c.skip()
		}
	}
	if !hasItems {
		c.fail(errors.New("the reply has no list of items")) // an empty page would make a sync delete rows
	}
	entities, err = c.end()
	return entities, lastKey, err
}

// Items converts a JSON array of items. The entities are valid until the next call.
func (c *Converter) Items(t Table, items []byte) ([][]byte, error) {
	c.begin(t, items)
	c.items()
	return c.end()
}

func (c *Converter) begin(t Table, text []byte) {
	c.scanner, c.table = scanner{text: text, unescaped: c.unescaped}, t
	c.out, c.ends, c.entities = slices.Grow(c.out[:0], len(text)), c.ends[:0], c.entities[:0]
	c.key = slices.Grow(c.key[:0], len(t.Key))[:len(t.Key)]
}

func (c *Converter) end() ([][]byte, error) {
	if c.finish(); c.err != nil {
		return nil, c.err
	}
	start := 0
	for _, end := range c.ends {
		c.entities, start = append(c.entities, c.out[start:end]), end
	}
	return c.entities, nil
}

func (c *Converter) items() {
	for more := c.open('[', ']'); more; more = c.next(']') {
		c.item()
		c.ends = append(c.ends, len(c.out))
	}
}

func (c *Converter) item() {
	for i := range c.key {
		c.key[i] = c.key[i][:0]
	}
	entity := c.field(resultEntity)
	c.members(c.table.Rules, 0, false)
	if slices.ContainsFunc(c.key, func(value []byte) bool { return len(value) == 0 }) {
		c.fail(errors.New("an item lacks an attribute of the table's key"))
		return
	}
	key := c.field(entityKey)
	c.out = wire.End(wire.End(c.table.AppendKey(c.out, c.key), key), entity)
}

// noteKey reads ahead to the value of an item's attribute, if that attribute is part of the key.
func (c *Converter) noteKey(name []byte) {
	for i, attribute := range c.table.Key {
		if attribute.Name != string(name) {
			continue
		}
		ahead := c.ahead()
		if string(ahead.typeName()) != attribute.Type {
			return
		}
		value := ahead.string()
		if attribute.Type == "N" {
			value, _ = PlainDecimal(value) // converting the attribute reports a bad number
		}
		c.key[i] = append(c.key[i][:0], value...)
	}
}

// field begins a field whose length is not known yet, and returns what wire.End needs.
func (c *Converter) field(tag uint64) (start int) {
	c.out, start = wire.Begin(c.out, tag)
	return start
}
