package datastore

import (
	"iter"
	"slices"
	"sync"

	"google.golang.org/grpc/encoding"
	grpcproto "google.golang.org/grpc/encoding/proto"
	"google.golang.org/grpc/mem"
	"google.golang.org/protobuf/encoding/protowire"
	"google.golang.org/protobuf/proto"
)

// Field numbers of the messages that are read or written without decoding.
const (
	entityKeyField        = 1
	entityPropertiesField = 3
	mapKeyField           = 1
	mapValueField         = 2
	resultEntityField     = 1
	resultCursorField     = 3
	resultVersionField    = 4
	resultUpdatedField    = 5
	resultCreatedField    = 6
	secondsField          = 1
	nanosField            = 2
	lookupFoundField      = 1
	queryBatchField       = 1
	batchResultsField     = 2
)

// An encodedReply goes to the client as it is.
type encodedReply mem.BufferSlice

type codec struct{ encoding.CodecV2 }

func newCodec() codec { return codec{encoding.GetCodecV2(grpcproto.Name)} }

func (c codec) Marshal(v any) (mem.BufferSlice, error) {
	if reply, ok := v.(encodedReply); ok {
		return mem.BufferSlice(reply), nil
	}
	return c.CodecV2.Marshal(v)
}

// A bufferPool recycles reply buffers without clearing them, unlike gRPC's own.
type bufferPool struct{ pool sync.Pool }

var replyBuffers bufferPool

func (p *bufferPool) Get(length int) *[]byte {
	b, ok := p.pool.Get().(*[]byte)
	if !ok {
		b = new([]byte)
	}
	*b = slices.Grow((*b)[:0], length)[:length]
	return b
}

func (p *bufferPool) Put(b *[]byte) { p.pool.Put(b) }

// appendMessage encodes a message whose strings are known to be valid UTF-8, which cannot fail.
func appendMessage(b []byte, m proto.Message) []byte {
	b, err := proto.MarshalOptions{}.MarshalAppend(b, m)
	if err != nil {
		panic(err)
	}
	return b
}

// decodeStored decodes bytes that this package encoded, which cannot fail.
func decodeStored[M proto.Message](b []byte, m M) M {
	if err := proto.Unmarshal(b, m); err != nil {
		panic(err)
	}
	return m
}

func appendHeader(b []byte, field protowire.Number, length int) []byte {
	return protowire.AppendVarint(protowire.AppendTag(b, field, protowire.BytesType), uint64(length))
}

func appendField(b []byte, field protowire.Number, content []byte) []byte {
	return append(appendHeader(b, field, len(content)), content...)
}

func appendInt(b []byte, field protowire.Number, n int64) []byte {
	if n == 0 {
		return b
	}
	return protowire.AppendVarint(protowire.AppendTag(b, field, protowire.VarintType), uint64(n))
}

func appendTime(b []byte, field protowire.Number, t micros) []byte {
	var scratch [24]byte
	return appendField(b, field, appendInt(appendInt(scratch[:0], secondsField, int64(t/1e6)), nanosField, int64(t%1e6*1e3)))
}

// appendResult appends an EntityResult. whole is nil for a key or a projection, which has no version or times.
func appendResult(b []byte, field protowire.Number, entity, cursor []byte, whole *revision) []byte {
	var headScratch [16]byte
	var tailScratch [160]byte
	head, tail := appendHeader(headScratch[:0], resultEntityField, len(entity)), tailScratch[:0]
	if cursor != nil {
		tail = appendField(tail, resultCursorField, cursor)
	}
	if whole != nil {
		tail = appendInt(tail, resultVersionField, whole.updated.version())
		tail = appendTime(tail, resultUpdatedField, whole.updated)
		tail = appendTime(tail, resultCreatedField, whole.created)
	}
	b = appendHeader(b, field, len(head)+len(entity)+len(tail))
	return append(append(append(b, head...), entity...), tail...)
}

// cutField splits off the first field of a stored message, which is length-delimited.
func cutField(b []byte) (content, rest []byte) {
	_, _, tag := protowire.ConsumeTag(b)
	content, n := protowire.ConsumeBytes(b[tag:])
	return content, b[tag+n:]
}

// keyOnly is the part of a stored entity that holds its key, itself a valid Entity.
func keyOnly(entity []byte) []byte {
	_, rest := cutField(entity)
	return entity[:len(entity)-len(rest)]
}

// storedProperties yields each name and encoded Value of a stored entity.
func storedProperties(entity []byte) iter.Seq2[[]byte, []byte] {
	return func(yield func(name, value []byte) bool) {
		for _, rest := cutField(entity); len(rest) > 0; {
			var entry []byte
			entry, rest = cutField(rest)
			name, entry := cutField(entry)
			value, _ := cutField(entry)
			if !yield(name, value) {
				return
			}
		}
	}
}
