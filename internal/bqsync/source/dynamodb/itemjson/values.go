package itemjson

import (
	"bytes"
	"encoding/base64"
	"fmt"
	"slices"
	"time"

	"google.golang.org/protobuf/encoding/protowire"

	"github.com/kindsync/kindsync/internal/bqsync/wire"
)

const (
	varint    = uint64(protowire.VarintType)
	fixed64   = uint64(protowire.Fixed64Type)
	delimited = uint64(protowire.BytesType)
)

// The tags of Datastore's messages.
const (
	resultEntity   = 1<<3 | delimited
	entityKey      = 1<<3 | delimited
	entityProperty = 3<<3 | delimited
	propertyName   = 1<<3 | delimited
	propertyValue  = 2<<3 | delimited
	arrayElement   = 1<<3 | delimited
	timeSeconds    = 1<<3 | varint
	timeNanos      = 2<<3 | varint

	booleanValue = 1<<3 | varint
	integerValue = 2<<3 | varint
	doubleValue  = 3<<3 | fixed64
	entityValue  = 6<<3 | delimited
	arrayValue   = 9<<3 | delimited
	timeValue    = 10<<3 | delimited
	nullValue    = 11<<3 | varint
	meaning      = 14<<3 | varint
	stringValue  = 17<<3 | delimited
	blobValue    = 18<<3 | delimited
)

// maxDepth is well above the 32 levels of maps and lists that DynamoDB allows.
const maxDepth = 64

// listWrapper is the one property of the entity that stands for a list or set
// directly inside a list, since a Datastore array cannot hold an array.
const listWrapper = "_list"

// members appends the attributes of an item or a map as an entity's properties.
func (c *Converter) members(rules Rules, depth int, inList bool) {
	for more, isFirst := c.open('{', '}'), true; more; more, isFirst = c.next('}'), false {
		name := c.name()
		if depth == 0 {
			c.noteKey(name)
		}
		var rule Rule
		if len(rules) > 0 {
			rule = rules[string(name)]
		}
		if rule.Omit {
			c.skip()
			continue
		}
		if inList && isFirst && looksLikeWrapper(name) && c.isAtLastValue() {
			name = append([]byte{'_'}, name...) // keeps a real map apart from a wrapper
		}
		property, value := c.property(name)
		c.value(rule, depth, false)
		c.out = wire.End(wire.End(c.out, value), property)
	}
}

func (c *Converter) property(name []byte) (property, value int) {
	property = c.field(entityProperty)
	c.out = wire.AppendBytes(c.out, propertyName, name)
	return property, c.field(propertyValue)
}

func looksLikeWrapper(name []byte) bool {
	return bytes.HasSuffix(name, []byte(listWrapper)) && string(bytes.TrimLeft(name, "_")) == listWrapper[1:]
}

func (c *Converter) isAtLastValue() bool {
	ahead := c.ahead()
	ahead.skip()
	return ahead.take('}')
}

// value appends the content of a Value message for an object such as {"S": "text"}.
func (c *Converter) value(rule Rule, depth int, inList bool) {
	if depth > maxDepth {
		c.malformed()
		return
	}
	switch typ := c.typeName(); string(typ) {
	case "S":
		c.stringOrTime(c.string(), rule)
	case "N":
		c.number(c.string(), rule)
	case "B":
		c.blob(c.string())
	case "BOOL":
		c.out = wire.AppendVarint(c.out, booleanValue, protowire.EncodeBool(c.boolean()))
	case "NULL":
		c.boolean()
		c.out = wire.AppendVarint(c.out, nullValue, 0)
	case "M":
		if !inList {
			rule.Elements = nil
		}
		entity := c.field(entityValue)
		c.members(rule.Elements, depth+1, inList)
		c.out = wire.End(c.out, entity)
	case "L":
		c.array(inList, func() { c.list(rule, depth+1, inList) })
	case "SS", "NS", "BS":
		of := typ[0]
		c.array(inList, func() { c.set(of) })
	default:
		c.fail(fmt.Errorf("%w, %.20q", ErrUnknownType, typ))
	}
	c.expect('}')
}

// array appends an array of the elements that fill appends.
func (c *Converter) array(inList bool, fill func()) {
	if inList {
		wrapper := c.field(entityValue)
		property, value := c.property([]byte(listWrapper))
		c.array(false, fill)
		c.out = wire.End(wire.End(wire.End(c.out, value), property), wrapper)
		return
	}
	array := c.field(arrayValue)
	fill()
	c.out = wire.End(c.out, array)
}

func (c *Converter) list(rule Rule, depth int, inList bool) {
	var ofElements Rule
	if !inList {
		ofElements.Elements = rule.Elements
	}
	for more := c.open('[', ']'); more; more = c.next(']') {
		element := c.field(arrayElement)
		c.value(ofElements, depth, true)
		c.out = wire.End(c.out, element)
	}
}

// set sorts the members, which DynamoDB returns in no set order. of is their type.
func (c *Converter) set(of byte) {
	var members [][]byte
	for more := c.open('[', ']'); more; more = c.next(']') {
		if member := c.string(); of == 'B' {
			members = append(members, c.appendDecoded(nil, member))
		} else {
			members = append(members, bytes.Clone(member))
		}
	}
	if of == 'N' {
		slices.SortFunc(members, compareNumbers)
	} else {
		slices.SortFunc(members, bytes.Compare)
	}
	for _, member := range members {
		element := c.field(arrayElement)
		switch of {
		case 'S':
			c.out = wire.AppendBytes(c.out, stringValue, member)
		case 'B':
			c.out = wire.AppendBytes(c.out, blobValue, member)
		default:
			c.number(member, Rule{})
		}
		c.out = wire.End(c.out, element)
	}
}

func (c *Converter) stringOrTime(text []byte, rule Rule) {
	if rule.Time {
		if t, exact := parseTime(text); exact {
			timestamp := c.field(timeValue)
			c.out = wire.AppendVarint(wire.AppendVarint(c.out, timeSeconds, uint64(t.Unix())), timeNanos, uint64(t.Nanosecond()))
			c.out = wire.AppendVarint(wire.End(c.out, timestamp), meaning, wire.MeaningTextTime)
			return
		}
	}
	c.out = wire.AppendBytes(c.out, stringValue, text)
}

// parseTime reports whether a timestamp would give the same text again.
func parseTime(text []byte) (t time.Time, exact bool) {
	var buffer [len(time.RFC3339Nano)]byte
	err := t.UnmarshalText(text)
	return t, err == nil && t.Year() > 0 && bytes.Equal(t.UTC().Truncate(time.Microsecond).AppendFormat(buffer[:0], time.RFC3339Nano), text)
}

func (c *Converter) blob(encoded []byte) {
	blob := c.field(blobValue)
	c.out = wire.End(c.appendDecoded(c.out, encoded), blob)
}

func (c *Converter) appendDecoded(dst, encoded []byte) []byte {
	dst, err := base64.StdEncoding.AppendDecode(dst, encoded)
	if err != nil {
		c.malformed()
	}
	return dst
}
