package redact

import (
	"errors"

	"cloud.google.com/go/datastore/apiv1/datastorepb"
	"google.golang.org/protobuf/proto"

	"github.com/kindsync/kindsync/internal/bqsync/content"
	"github.com/kindsync/kindsync/internal/bqsync/jsonscan"
	"github.com/kindsync/kindsync/internal/bqsync/wire"
)

// This file rewrites the messages of Datastore's v1 API. Each method appends its
// result to dst, and appends nothing if the whole value is removed.

const (
	delimited = 2

	keyTag      = 1<<3 | delimited // in Entity
	propertyTag = 3<<3 | delimited
	nameTag     = 1<<3 | delimited // in a property
	valueTag    = 2<<3 | delimited
	elementTag  = 1<<3 | delimited // in ArrayValue

	entityTag    = 6<<3 | delimited // in Value
	arrayTag     = 9<<3 | delimited
	nullTag      = 11 << 3
	meaningTag   = 14 << 3
	stringTag    = 17<<3 | delimited
	blobTag      = 18<<3 | delimited
	unindexedTag = 19 << 3
)

var (
	errTooDeep = errors.New("nested too deep")
	errCut     = errors.New("the entity ends in the middle of a property")
)

// entity appends the content of an Entity message, and returns how many of its members are left.
func (f *Filter) entity(dst, msg []byte, at *place, in nesting) (_ []byte, left int, err error) {
	isTop := at == &f.places.root
	fields := wire.FieldsOf(msg)
	for fields.Next() {
		before := len(dst)
		switch {
		case fields.Tag() == propertyTag:
			dst, err = f.property(dst, &fields, at, in)
		case fields.Tag() == keyTag && !isTop:
			dst, err = f.ownKey(dst, fields.Content(), at)
		case at.keepsScalars():
			dst = append(dst, fields.Whole()...)
		default:
			f.drop()
		}
		if err != nil {
			return dst, left, err
		}
		if len(dst) > before {
			left++
		}
	}
	if fields.Err() != nil {
		return dst, left, errCut
	}
	return dst, left, nil
}

func (f *Filter) property(dst []byte, field *wire.Fields, parent *place, in nesting) ([]byte, error) {
	whole := field.Whole()
	name, msg, err := field.Property()
	if err != nil {
		return dst, err
	}
	var at *place
	if in.layers == 0 {
		at = f.places.inside(parent, name)
	} else if at = f.places.insideValue(parent, name); at == nil {
		return dst, errTooDeep
	}
	if at.Drop {
		f.drop()
		return dst, nil
	}
	var v value
	if err := v.read(msg); err != nil {
		return dst, err
	}
	if v.staysAt(at) && at.pieces == nil {
		return append(dst, whole...), nil
	}

	out, start := wire.Begin(dst, propertyTag)
	out, nameStart := wire.Begin(out, nameTag)
	out, result := f.name(out, name, at)
	if result == gone {
		return dst, nil
	}
	out, valueStart := wire.Begin(wire.End(out, nameStart), valueTag)
	if out, result, err = f.value(out, &v, at, in); err != nil || result == gone {
		return out[:len(dst)], err
	}
	if parent == &f.places.root && len(out) > maxEntityBytes && len(out)-len(dst) > len(whole) {
		f.withhold(at, TooManyHashes)
		return out[:len(dst)], nil
	}
	return wire.End(wire.End(out, valueStart), start), nil
}

// ownKey treats an embedded entity's key as its property __key__.
func (f *Filter) ownKey(dst, key []byte, entity *place) ([]byte, error) {
	at := f.places.inside(entity, []byte(wire.OwnKeyName))
	switch {
	case at.Drop || at.Partial:
		f.drop()
		return dst, nil
	case !at.Hash:
		return wire.AppendBytes(dst, keyTag, key), nil
	}
	out, start := wire.Begin(dst, propertyTag)
	out, valueStart := wire.Begin(wire.AppendBytes(out, nameTag, []byte(wire.OwnKeyName)), valueTag)
	out, result, err := f.hashValue(out, &wire.Value{Kind: wire.KeyValue, Bytes: key}, at)
	if err != nil || result == gone {
		return dst, err
	}
	return wire.End(wire.End(out, valueStart), start), nil
}

// A value is a Value message, with the one field that gives its type.
type value struct {
	msg, content []byte
	tag          uint64
}

func (v *value) read(msg []byte) error {
	types, err := v.findType(msg)
	if err != nil || types <= 1 {
		return err
	}
	// Datastore never writes two, so the library may work out which one counts.
	var merged datastorepb.Value
	if err := (proto.UnmarshalOptions{DiscardUnknown: true}).Unmarshal(msg, &merged); err != nil {
		return err
	}
	if msg, err = proto.Marshal(&merged); err == nil {
		_, err = v.findType(msg)
	}
	return err
}

func (v *value) findType(msg []byte) (types int, err error) {
	v.msg, v.tag = msg, nullTag
	fields := wire.FieldsOf(msg)
	for fields.Next() {
		if tag := fields.Tag(); tag != meaningTag && tag != unindexedTag {
			v.tag, v.content, types = tag, fields.Content(), types+1
		}
	}
	return types, fields.Err()
}

// staysAt reports whether there is certainly nothing to do to the value.
func (v *value) staysAt(at *place) bool {
	switch {
	case at.Clear || v.tag == nullTag:
		return true
	case v.tag == entityTag || v.tag == arrayTag || !at.keepsScalars():
		return false
	case v.tag == stringTag:
		return content.OfText(v.content) == content.Other
	case v.tag == blobTag:
		return content.Of(v.content) == content.Other
	}
	return true
}

// value appends the content of a Value message.
func (f *Filter) value(dst []byte, v *value, at *place, in nesting) (_ []byte, _ outcome, err error) {
	switch isBytes := v.tag == stringTag || v.tag == blobTag; {
	case v.staysAt(at):
		return append(dst, v.msg...), same, nil
	case v.tag == entityTag || v.tag == arrayTag:
		return f.container(dst, v, at, in.deeper())
	case isBytes && (at.Partial || !at.Hash):
		dst, result := f.stringOrBlob(dst, v, at, in)
		return dst, result, nil
	case at.Partial:
		return dst, f.drop(), nil
	}
	var scalar wire.Value
	if err := f.scalars.ReadScalar(&scalar, v.msg); err != nil {
		return dst, gone, err
	}
	return f.hashValue(dst, &scalar, at)
}

// container appends an entity or an array. If everything in it has been removed, the container is removed too.
func (f *Filter) container(dst []byte, v *value, at *place, in nesting) (_ []byte, _ outcome, err error) {
	if in.depth > jsonscan.MaxDepth {
		return dst, gone, errTooDeep
	}
	var left int
	before := f.changes
	out, start := wire.Begin(dst, v.tag)
	if v.tag == entityTag {
		out, left, err = f.entity(out, v.content, at, in)
	} else {
		out, left, err = f.elements(out, v.content, at, in)
	}
	switch {
	case errors.Is(err, errCut):
		return dst, gone, wire.ErrMalformed
	case err != nil:
		return dst, gone, err
	case f.changes == before:
		return append(out[:len(dst)], v.msg...), same, nil
	case left == 0:
		return out[:len(dst)], gone, nil
	}
	return appendAttributes(wire.End(out, start), v), changed, nil
}

// elements leaves an empty entity or a null in place of an element that is gone, so that the others keep their positions.
func (f *Filter) elements(dst, msg []byte, at *place, in nesting) (_ []byte, left int, err error) {
	fields := wire.FieldsOf(msg)
	for fields.Next() {
		if fields.Tag() != elementTag {
			continue
		}
		var v value
		if err := v.read(fields.Content()); err != nil {
			return dst, left, err
		}
		var start int
		var result outcome
		dst, start = wire.Begin(dst, elementTag)
		switch dst, result, err = f.value(dst, &v, at, in); {
		case err != nil:
			return dst, left, err
		case result == gone && v.tag == entityTag:
			dst = append(dst, entityTag, 0)
		case result == gone:
			dst = append(dst, nullTag, 0)
		case v.tag != nullTag:
			left++
		}
		if dst = wire.End(dst, start); len(dst) > 2*content.MaxInflated {
			f.withhold(at, TooManyHashes)
			return dst, 0, nil
		}
	}
	return dst, left, fields.Err()
}

// appendAttributes appends the fields of v that do not give its type.
func appendAttributes(dst []byte, v *value) []byte {
	for fields := wire.FieldsOf(v.msg); fields.Next(); {
		if fields.Tag() != v.tag {
			dst = append(dst, fields.Whole()...)
		}
	}
	return dst
}
