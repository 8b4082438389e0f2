package redact

import (
	"encoding/base64"
	"errors"
	"unicode/utf8"

	"google.golang.org/protobuf/proto"

	"github.com/kindsync/kindsync/internal/bqsync/content"
	"github.com/kindsync/kindsync/internal/bqsync/wire"
	"github.com/kindsync/kindsync/internal/entityproto"
)

// This file looks inside strings and blobs. Each method appends to dst only if the outcome is changed.

// maxLayers bounds values inside values, such as JSON in a string in JSON in a compressed blob.
const maxLayers = 8

// stringOrBlob appends the content of the Value message that takes v's place, or of v itself.
func (f *Filter) stringOrBlob(dst []byte, v *value, at *place, in nesting) ([]byte, outcome) {
	format := content.OfText
	if v.tag == blobTag {
		format = content.Of
	}
	edited, result := f.inside(f.take(), v.content, format(v.content), at, in)
	defer f.give(edited)
	switch {
	case result == same:
		dst = append(dst, v.msg...)
	case result == changed && v.tag == stringTag && utf8.Valid(edited):
		dst = appendAttributes(wire.AppendBytes(dst, stringTag, edited), v)
	case result == changed:
		dst = appendAttributes(wire.AppendBytes(dst, blobTag, edited), v)
	}
	return dst, result
}

func (f *Filter) inside(dst, b []byte, format content.Format, at *place, in nesting) ([]byte, outcome) {
	switch in.layers++; {
	case format == content.Other:
		return dst, f.leave(at)
	case in.layers > maxLayers:
		return dst, f.withhold(at, TooDeep)
	case format == content.JSON:
		return f.insideJSON(dst, b, at, in)
	case format.IsCompressed():
		return f.insideCompressed(dst, b, format, at, in)
	case format == content.Entity:
		return f.insideEntity(dst, b, true, at, in)
	case format == content.LegacyEntity:
		return f.insideLegacyEntity(dst, b, at, in)
	case at.Raw:
		return dst, f.leave(at)
	case format == content.WideJSON:
		return dst, f.withhold(at, WideJSON)
	case format == content.Pickle:
		return dst, f.withhold(at, Pickle)
	}
	return dst, f.withhold(at, Java)
}

// leave gives the outcome for a value with nothing inside it. It stays, unless include allows only members of it.
func (f *Filter) leave(at *place) outcome {
	if at.Partial {
		return f.drop()
	}
	return same
}

// insideText looks into a string that is part of JSON text.
func (f *Filter) insideText(dst, text []byte, at *place, in nesting) ([]byte, outcome) {
	format := content.OfText(text)
	if f.inspecting && format == content.Other {
		if blob, err := base64.StdEncoding.AppendDecode(nil, text); err == nil {
			text, format = blob, content.Of(blob)
		}
	}
	return f.inside(dst, text, format, at, in)
}

// inflate returns a buffer that the caller gives back.
func (f *Filter) inflate(stored []byte, format content.Format) ([]byte, error) {
	if f.inflatable <= 0 {
		return nil, content.ErrTooLarge
	}
	inflated, err := f.inflater.Inflate(f.take(), stored, format)
	f.inflatable -= len(inflated)
	return inflated, err
}

func (f *Filter) insideCompressed(dst, stored []byte, format content.Format, at *place, in nesting) ([]byte, outcome) {
	inflated, err := f.inflate(stored, format)
	defer f.give(inflated)
	if errors.Is(err, content.ErrTooLarge) {
		return dst, f.withhold(at, TooLarge)
	}
	if errors.Is(err, content.ErrFollowed) && content.Of(f.inflater.Followers(stored)) != content.Other {
		return dst, f.withhold(at, Broken)
	}
	edited, result := f.inside(f.take(), inflated, content.Of(inflated), at, in)
	defer f.give(edited)
	switch {
	case result != changed:
		return dst, result
	case err != nil:
		return dst, f.withhold(at, Broken)
	}
	return f.deflater.Deflate(dst, edited, format), changed
}

// insideEntity filters an Entity message. isWhole is false if the message has only the part of the value that could be decoded.
func (f *Filter) insideEntity(dst, entity []byte, isWhole bool, at *place, in nesting) ([]byte, outcome) {
	before := f.changes
	out, left, err := f.entity(dst, entity, at, in.deeper())
	switch isSound := isWhole && err == nil; {
	case isWhole && errors.Is(err, errTooDeep):
		return dst, f.withhold(at, TooDeep)
	case isSound && f.changes > before && left == 0:
		return dst, gone
	case isSound && f.changes > before:
		return out, changed
	case isSound:
		return out[:len(dst)], same
	case f.changes > before || errors.Is(err, errCut):
		return dst, f.withhold(at, Broken)
	}
	return dst, f.leave(at) // some other message, which only began as an entity does
}

// insideLegacyEntity writes the entity in the v1 form if it has to change.
func (f *Filter) insideLegacyEntity(dst, b []byte, at *place, in nesting) ([]byte, outcome) {
	entity, errDecode := entityproto.Decode(b)
	if errors.Is(errDecode, entityproto.ErrTooDeep) {
		return dst, f.withhold(at, TooDeep)
	}
	// A row must not change from one run to the next, so the order of properties is fixed.
	converted, err := proto.MarshalOptions{Deterministic: true}.Marshal(entity)
	if err != nil {
		return dst, f.withhold(at, Broken)
	}
	return f.insideEntity(dst, converted, errDecode == nil, at, in)
}
