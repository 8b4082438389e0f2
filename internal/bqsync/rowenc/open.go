package rowenc

import (
	"cloud.google.com/go/datastore/apiv1/datastorepb"
	"google.golang.org/protobuf/proto"

	"github.com/kindsync/kindsync/internal/bqsync/content"
	"github.com/kindsync/kindsync/internal/bqsync/jsonscan"
	"github.com/kindsync/kindsync/internal/bqsync/keypath"
	"github.com/kindsync/kindsync/internal/bqsync/wire"
	"github.com/kindsync/kindsync/internal/entityproto"
)

// To open a string or a blob is to write the JSON or the serialized entity that it holds as JSON. This file opens the
// values that the json setting matches, and reports the other properties that could be opened.

// The bits that an encoder keeps in wire.Name.Notes.
const (
	noteJudged uint8 = 0x80
	noteOpens  uint8 = 0x40
	noteProbes uint8 = 0x0f // how many of its values have been probed

	probesPerName = 8
)

// maxOpenedDepth bounds serialized entities inside one another, which keeps a JSON value within BigQuery's 500 levels.
const maxOpenedDepth = 3

// An opener holds the memory that opening reuses.
type opener struct {
	inflater content.Inflater
	checker  jsonscan.Checker
	inflated []byte
	total    int // bytes inflated for the current row
	depth    int
	column   *wire.Name // the property whose JSON column is being written
}

func (e *Encoder) opens(name *wire.Name) bool {
	if e.plan.rules.HasJSON() && name.Notes&noteJudged == 0 {
		name.Notes |= noteJudged
		if path := name.Path(); e.plan.rules.MakesJSON(name.LastSegment(), path) && !e.plan.rules.Hashes(path) {
			name.Notes |= noteOpens
		}
	}
	return name.Notes&noteOpens != 0
}

// open returns the JSON text or the Entity message that a string or a blob holds. It returns neither
// if the value would not survive exactly. The text is valid until the next call.
func (o *opener) open(v *wire.Value) (text, entity []byte, format content.Format) {
	b := v.Bytes
	if v.Kind == wire.String {
		format = content.OfText(b)
	} else if format = content.Of(b); format.IsCompressed() {
		var err error
		o.inflated, err = o.inflater.Inflate(o.inflated[:0], b, format)
		if o.total += len(o.inflated); err != nil {
			return nil, nil, format
		}
		b, format = o.inflated, content.Of(o.inflated)
	}
	switch {
	case format == content.Entity || format == content.LegacyEntity:
		return nil, serializedEntity(b, format), format
	case format == content.JSON || v.Kind == wire.Blob: // a string such as 94110 stays text, as 02139 has to
		return o.checker.Exact(b), nil, format
	}
	return nil, nil, format
}

// serializedEntity returns a copy of b as an Entity message, or nil unless all of b is one entity.
func serializedEntity(b []byte, format content.Format) []byte {
	var entity *datastorepb.Entity
	var err error
	if format == content.LegacyEntity {
		entity, err = entityproto.Decode(b)
	} else {
		entity = new(datastorepb.Entity)
		err = proto.Unmarshal(b, entity)
	}
	if err != nil || len(entity.ProtoReflect().GetUnknown()) > 0 {
		return nil
	}
	msg, _ := proto.MarshalOptions{}.MarshalAppend([]byte{}, entity) // both decoders give only valid messages
	return msg
}

// appendOpened appends what a string or a blob holds, as JSON.
func (e *Encoder) appendOpened(dst []byte, v *wire.Value) []byte {
	o := &e.opener
	if o.total > content.MaxInflated {
		e.spill(v, reasonOutsize)
		return append(dst, "null"...)
	}
	text, entity, format := o.open(v)
	if text != nil {
		return append(dst, text...)
	}
	if entity != nil && o.depth < maxOpenedDepth {
		if inside, err := e.reader.ReadInside(v, entity); err == nil {
			o.depth++
			dst = e.appendJSON(dst, inside)
			o.depth--
			return dst
		}
	}
	// A pattern such as ^meta.* also matches everything inside meta. Those inner values need not be JSON, so they do not overflow.
	if v.Name != o.column {
		return appendUnopened(dst, v)
	}
	if e.spill(v, reasonNotJSON); v.Kind == wire.String && format != content.JSON {
		return appendUnopened(dst, v)
	}
	return append(dst, "null"...)
}

func appendUnopened(dst []byte, v *wire.Value) []byte {
	if v.Kind == wire.String {
		return keypath.AppendQuoted(dst, v.Bytes)
	}
	return appendBase64(dst, v.Bytes)
}

// probe reports a property whose first values hold an object, an array or an entity that the json rules could open.
func (e *Encoder) probe(v *wire.Value) {
	if len(v.Bytes) == 0 {
		return
	}
	if v.Name.Notes++; !content.MayBegin[v.Bytes[0]] {
		return
	}
	if text, entity, _ := e.opener.open(v); len(entity) > 0 || len(text) > 0 && (text[0] == '{' || text[0] == '[') {
		e.tally.holdsJSON = listing(e.tally.holdsJSON, v.Name.Path())
		v.Name.Notes |= noteProbes
	}
}
