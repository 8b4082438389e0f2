package bigquery

import (
	"database/sql/driver"
	"errors"
	"fmt"
	"math"
	"time"
	"unicode/utf8"

	"google.golang.org/protobuf/encoding/protowire"
	"google.golang.org/protobuf/reflect/protoreflect"

	"github.com/kindsync/kindsync/internal/sandbox/bigquery/dialect"
)

// A rowDecoder reads serialized messages as the rows of a table or a RECORD.
type rowDecoder struct {
	fields   []dialect.Field
	byNumber map[protowire.Number]*fieldDecoder
	// defaults is a serialized message of the descriptor's default values.
	defaults []byte
	// required lists the columns whose proto fields are required.
	required []int
	// strict is set if checking a row means knowing which fields it has.
	strict bool
}

type fieldDecoder struct {
	at        int
	kind      dialect.Kind
	protoKind protoreflect.Kind
	wire      protowire.Type
	repeated  bool
	record    *rowDecoder
}

var errMalformed = errors.New("the row is not a valid serialization of the writer schema")

// decode fills row, which must be all nil. With no row it only checks the message, without allocating.
func (d *rowDecoder) decode(message []byte, row []driver.Value) error {
	if row == nil && d.strict {
		row = make([]driver.Value, len(d.fields))
	}
	for _, rest := range [...][]byte{d.defaults, message} {
		for len(rest) > 0 {
			number, wire, n := protowire.ConsumeTag(rest)
			f := d.byNumber[number]
			if n < 0 || f == nil {
				return errMalformed
			}
			var err error
			if rest, err = f.consume(wire, rest[n:], row); err != nil {
				return fmt.Errorf("field %s: %w", d.fields[f.at].Name, err)
			}
		}
	}
	for _, at := range d.required {
		if row[at] == nil {
			return fmt.Errorf("missing required field: %s", d.fields[at].Name)
		}
	}
	return completeRow(row, d.fields)
}

// consume reads one occurrence of the field and returns what follows it.
func (f *fieldDecoder) consume(wire protowire.Type, data []byte, row []driver.Value) ([]byte, error) {
	if wire == f.wire {
		return f.consumeValue(data, row)
	}
	packed, n := protowire.ConsumeBytes(data)
	if n < 0 || wire != protowire.BytesType || !f.repeated {
		return nil, errMalformed
	}
	for len(packed) > 0 {
		var err error
		if packed, err = f.consumeValue(packed, row); err != nil {
			return nil, err
		}
	}
	return data[n:], nil
}

func (f *fieldDecoder) consumeValue(data []byte, row []driver.Value) ([]byte, error) {
	var bits uint64
	var content []byte
	var n int
	switch f.wire {
	case protowire.BytesType:
		content, n = protowire.ConsumeBytes(data)
	case protowire.Fixed64Type:
		bits, n = protowire.ConsumeFixed64(data)
	case protowire.Fixed32Type:
		var narrow uint32
		narrow, n = protowire.ConsumeFixed32(data)
		bits = uint64(narrow)
	default:
		bits, n = protowire.ConsumeVarint(data)
	}
	if n < 0 {
		return nil, errMalformed
	}
	var cell driver.Value
	var err error
	if f.wire == protowire.BytesType {
		cell, err = f.delimited(content, row != nil)
	} else {
		cell, err = f.number(bits, row != nil)
	}
	if row != nil {
		if f.repeated {
			list, _ := row[f.at].([]any)
			cell = append(list, cell)
		}
		row[f.at] = cell
	}
	return data[n:], err
}

func (f *fieldDecoder) delimited(content []byte, wanted bool) (driver.Value, error) {
	switch f.kind {
	case dialect.Struct:
		if !wanted {
			return nil, f.record.decode(content, nil)
		}
		row := make([]driver.Value, len(f.record.fields))
		err := f.record.decode(content, row)
		return structCell(row), err
	case dialect.String, dialect.Bytes:
		if f.kind == dialect.String && !utf8.Valid(content) {
			return nil, errors.New("invalid UTF-8")
		}
		if !wanted {
			return nil, nil
		}
		return content, nil
	}
	return cellOf(f.kind, string(content))
}

func (f *fieldDecoder) number(bits uint64, wanted bool) (driver.Value, error) {
	const microsPerDay = 86400e6
	n := int64(bits)
	switch f.protoKind {
	case protoreflect.Int32Kind, protoreflect.Sfixed32Kind, protoreflect.EnumKind:
		n = int64(int32(bits))
	case protoreflect.Sint32Kind, protoreflect.Sint64Kind:
		n = protowire.DecodeZigZag(bits)
	}
	if f.kind == dialect.Date {
		n = min(max(n, -1e7), 1e7) * microsPerDay // clamped so that it cannot wrap into range
	}
	switch {
	case f.kind == dialect.Timestamp || f.kind == dialect.Date:
		if err := checkMicros(n); err != nil || !wanted {
			return nil, err
		}
		return time.UnixMicro(n).UTC(), nil
	case !wanted:
		return nil, nil
	case f.kind == dialect.Bool:
		return n != 0, nil
	case f.protoKind == protoreflect.DoubleKind:
		return storable(math.Float64frombits(bits)), nil
	case f.protoKind == protoreflect.FloatKind:
		return storable(float64(math.Float32frombits(uint32(bits)))), nil
	}
	return n, nil
}

// storable drops the sign of a negative zero, which a table cannot hold.
func storable(f float64) float64 {
	if f == 0 {
		return 0
	}
	return f
}
