package entityproto

import (
	"math"
	"math/bits"
	"time"
	"unicode/utf8"

	"cloud.google.com/go/datastore/apiv1/datastorepb"
	"google.golang.org/genproto/googleapis/type/latlng"
	"google.golang.org/protobuf/types/known/timestamppb"
)

// A Timestamp holds the years 1 to 9999.
const (
	minMicros = -62_135_596_800_000_000
	maxMicros = 253_402_300_799_999_999
)

// readValue converts the property's value. The result must not be used if the faults report
// spoilValue. Like Datastore, it drops a meaning that does not suit the type.
func (p *property) readValue(depth int) (*datastorepb.Value, faults) {
	c := cursor{rest: p.value, layout: &valueLayout}
	var only cursor
	for c.next() {
		only = c
	}
	if bits.OnesCount32(c.seen) > 1 {
		c.found |= ambiguous
	}
	if c.found.spoilValue() {
		return nil, c.found
	}
	if c.seen == 0 && p.meaning == meaningEmptyList {
		return array(), c.found
	}

	value := &datastorepb.Value{ExcludeFromIndexes: !p.indexed}
	if p.meaning == meaningIndexValue {
		value.Meaning = p.meaning
	}
	var found faults
	switch only.number {
	case valueInteger:
		p.setInteger(value, int64(only.scalar))
	case valueBoolean:
		value.ValueType = &datastorepb.Value_BooleanValue{BooleanValue: only.scalar != 0}
	case valueDouble:
		value.ValueType = &datastorepb.Value_DoubleValue{DoubleValue: math.Float64frombits(only.scalar)}
	case valueString:
		found = p.setString(value, only.content, depth)
	case valuePoint:
		found = p.setPoint(value, only.content)
	case valueUser:
		found = setUser(value, only.content)
	case valueKey:
		found = setKey(value, only.content)
	default:
		value.ValueType = &datastorepb.Value_NullValue{}
	}
	return value, c.found | found
}

func (p *property) setInteger(value *datastorepb.Value, n int64) {
	if p.meaning == meaningDate && minMicros <= n && n <= maxMicros {
		value.ValueType = &datastorepb.Value_TimestampValue{TimestampValue: timestamppb.New(time.UnixMicro(n))}
		return
	}
	value.ValueType = &datastorepb.Value_IntegerValue{IntegerValue: n}
	if p.meaning == meaningDate || p.meaning == meaningRating {
		value.Meaning = p.meaning
	}
}

// setString converts the one legacy type that holds text, bytes and entities.
func (p *property) setString(value *datastorepb.Value, content []byte, depth int) faults {
	switch {
	case p.compressed || p.meaning == meaningZlib:
		value.Meaning = meaningZlib
	case p.meaning == meaningEntity:
		return setEntity(value, content, depth+1)
	case p.meaning == meaningByteString:
		if !p.indexed {
			value.Meaning = p.meaning
		}
	case p.meaning != meaningBlob && utf8.Valid(content):
		value.ValueType = &datastorepb.Value_StringValue{StringValue: string(content)}
		if describesText(p.meaning) {
			value.Meaning = p.meaning
		}
		return 0
	}
	value.ValueType = &datastorepb.Value_BlobValue{BlobValue: content}
	return 0
}

// setEntity keeps an embedded entity that does not decode as a blob. That
// loses nothing, so its faults are not those of the entity around it.
func setEntity(value *datastorepb.Value, msg []byte, depth int) faults {
	found := tooDeep
	if depth <= maxDepth {
		var entity *datastorepb.Entity
		if entity, found = readEntity(msg, depth); found&^tooDeep == 0 {
			value.ValueType = &datastorepb.Value_EntityValue{EntityValue: entity}
			return found
		}
	}
	value.ValueType, value.Meaning = &datastorepb.Value_BlobValue{BlobValue: msg}, meaningEntity
	return found & tooDeep
}

func (p *property) setPoint(value *datastorepb.Value, group []byte) faults {
	point := &latlng.LatLng{}
	c := cursor{rest: group, layout: &pointLayout}
	for c.next() {
		switch c.number {
		case pointLatitude:
			point.Latitude = math.Float64frombits(c.scalar)
		case pointLongitude:
			point.Longitude = math.Float64frombits(c.scalar)
		}
	}
	value.ValueType = &datastorepb.Value_GeoPointValue{GeoPointValue: point}
	if p.meaning != meaningPoint {
		value.Meaning = meaningUnmarkedPoint
	}
	return c.found
}
