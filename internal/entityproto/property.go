package entityproto

import (
	"strings"
	"unicode/utf8"

	"cloud.google.com/go/datastore/apiv1/datastorepb"
)

// zlibURI is the meaning_uri with which ndb marks a compressed value.
const zlibURI = "ZLIB"

// A property is one Property message: a single value, or one element of an array.
type property struct {
	name, value       []byte
	meaning           int32
	indexed, multiple bool
	compressed        bool
}

// properties gathers an entity's values by name. It stays nil until it has one.
type properties map[string]*datastorepb.Value

// read adds the property that the entity's cursor is at.
func (props *properties) read(entity *cursor, depth int) faults {
	p := property{indexed: entity.number == entityIndexed}
	c := cursor{rest: entity.content, layout: &propertyLayout}
	for c.next() {
		switch c.number {
		case propertyMeaning:
			p.meaning = int32(c.scalar)
		case propertyMeaningURI:
			p.compressed = string(c.content) == zlibURI
		case propertyMultiple:
			p.multiple = c.scalar != 0
		case propertyValue:
			p.value = c.content
		case propertyName:
			if c.cutShort {
				break
			}
			if p.name != nil {
				props.add(p.name, null(), false) // Either name may be the true one.
			}
			p.name = c.content
		}
	}
	found := c.found
	if p.name == nil {
		return found | badName
	}
	var value *datastorepb.Value
	if !entity.cutShort && !found.spoilValue() {
		var inValue faults
		value, inValue = p.readValue(depth)
		found |= inValue
	}
	if entity.cutShort || found.spoilValue() {
		value, p.multiple = null(), false
	}
	props.add(p.name, value, p.multiple)
	if !utf8.Valid(p.name) {
		found |= badName
	}
	return found
}

// add makes an array of all the values that share a name, even if they do not
// claim to be multiple, so that none replaces another.
func (props *properties) add(rawName []byte, value *datastorepb.Value, multiple bool) {
	if *props == nil {
		*props = properties{}
	}
	// Invalid bytes are replaced, and the name is not base64-encoded as a key's is, so that patterns can still match the rest of it.
	name := strings.ToValidUTF8(string(rawName), string(utf8.RuneError))
	isEmptyList := value.GetArrayValue() != nil
	held := (*props)[name]
	switch {
	case held == nil && (!multiple || isEmptyList):
		(*props)[name] = value
		return
	case held == nil:
		held = array()
		(*props)[name] = held
	case held.GetArrayValue() == nil:
		held = array(held)
		(*props)[name] = held
	}
	if !isEmptyList {
		elements := held.GetArrayValue()
		elements.Values = append(elements.Values, value)
	}
}

func null() *datastorepb.Value {
	return &datastorepb.Value{ValueType: &datastorepb.Value_NullValue{}}
}

func array(elements ...*datastorepb.Value) *datastorepb.Value {
	return &datastorepb.Value{ValueType: &datastorepb.Value_ArrayValue{ArrayValue: &datastorepb.ArrayValue{Values: elements}}}
}
