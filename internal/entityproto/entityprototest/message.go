package entityprototest

import (
	"math"

	"google.golang.org/protobuf/encoding/protowire"
)

// A message is protobuf bytes. Each method appends one field.
type message []byte

func (m message) varint(number protowire.Number, n int64) message {
	return protowire.AppendVarint(protowire.AppendTag(m, number, protowire.VarintType), uint64(n))
}

func (m message) boolean(number protowire.Number, b bool) message {
	return m.varint(number, int64(protowire.EncodeBool(b)))
}

func (m message) double(number protowire.Number, f float64) message {
	return protowire.AppendFixed64(protowire.AppendTag(m, number, protowire.Fixed64Type), math.Float64bits(f))
}

func (m message) bytes(number protowire.Number, content []byte) message {
	return protowire.AppendBytes(protowire.AppendTag(m, number, protowire.BytesType), content)
}

func (m message) text(number protowire.Number, s string) message {
	return m.bytes(number, []byte(s))
}

func (m message) textIfSet(number protowire.Number, s string) message {
	if s == "" {
		return m
	}
	return m.text(number, s)
}

func (m message) group(number protowire.Number, fields message) message {
	return protowire.AppendGroup(protowire.AppendTag(m, number, protowire.StartGroupType), number, fields)
}
