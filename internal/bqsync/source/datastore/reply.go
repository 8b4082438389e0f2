package datastore

import (
	"fmt"
	"sync"

	"cloud.google.com/go/datastore/apiv1/datastorepb"
	"google.golang.org/grpc/mem"
	"google.golang.org/protobuf/encoding/protowire"
	"google.golang.org/protobuf/proto"

	"github.com/kindsync/kindsync/internal/bqsync/buffers"
	"github.com/kindsync/kindsync/internal/bqsync/source"
	"github.com/kindsync/kindsync/internal/bqsync/wire"
)

// Field numbers of google.datastore.v1.
const (
	runQueryBatchField = 1 // RunQueryResponse.batch
	batchResultsField  = 2 // QueryResultBatch.entity_results
	lookupFoundField   = 1 // LookupResponse.found
	resultEntityField  = 1 // EntityResult.entity
	entityKeyField     = 1 // Entity.key
)

// A batch is one page of a query's results.
type batch struct {
	source.Page
	info *datastorepb.QueryResultBatch // without its results
}

// keyAt decodes only the key that lies at a path of fields, or returns nil if there is none.
func keyAt(message []byte, path ...protowire.Number) (*datastorepb.Key, error) {
	for _, field := range path {
		values, err := lift(nil, message, field, nil)
		if err != nil || len(values) == 0 {
			return nil, err
		}
		message = values[0]
	}
	key := new(datastorepb.Key)
	return key, proto.Unmarshal(message, key)
}

// A reply is the bytes of a response, and the entities in them.
type reply struct {
	wire     *[]byte // from buffers.Pool
	entities [][]byte
}

var replies = sync.Pool{New: func() any { return new(reply) }}

func (r *reply) recycle() {
	buffers.Pool.Put(r.wire)
	r.wire = nil
	clear(r.entities) // so that they do not keep the buffer from the collector
	replies.Put(r)
}

// rawCodec marshals requests as usual and leaves replies as bytes.
type rawCodec struct{}

func (rawCodec) Name() string { return buffers.CodecName }

func (rawCodec) Marshal(v any) (mem.BufferSlice, error) {
	request, err := proto.Marshal(v.(proto.Message))
	return mem.BufferSlice{mem.SliceBuffer(request)}, err
}

func (rawCodec) Unmarshal(data mem.BufferSlice, v any) error {
	out := v.(*reply)
	out.wire = buffers.Pool.Get(data.Len())
	data.CopyTo(*out.wire)
	return nil
}

// lift appends each value of one field of message to values, and merges the other fields into rest, unless that is nil.
func lift(values [][]byte, message []byte, field protowire.Number, rest proto.Message) ([][]byte, error) {
	var others []byte
	fields := wire.FieldsOf(message)
	for fields.Next() {
		if fields.Tag() == protowire.EncodeTag(field, protowire.BytesType) {
			values = append(values, fields.Content())
		} else if rest != nil {
			others = append(others, fields.Whole()...)
		}
	}
	if err := fields.Err(); err != nil {
		return nil, fmt.Errorf("decode Datastore's reply: %w", err)
	}
	if rest == nil {
		return values, nil
	}
	return values, proto.UnmarshalOptions{Merge: true}.Unmarshal(others, rest)
}

func (r *reply) queryBatch() (batch, error) {
	parts, err := lift(nil, *r.wire, runQueryBatchField, nil)
	if err != nil {
		return batch{}, err
	}
	info := new(datastorepb.QueryResultBatch)
	r.entities = r.entities[:0]
	for _, part := range parts {
		if r.entities, err = lift(r.entities, part, batchResultsField, info); err != nil {
			return batch{}, err
		}
	}
	return batch{source.Page{Entities: r.entities, Recycle: r.recycle}, info}, nil
}

func (r *reply) lookupPage() (page source.Page, deferred []*datastorepb.Key, err error) {
	rest := new(datastorepb.LookupResponse)
	if r.entities, err = lift(r.entities[:0], *r.wire, lookupFoundField, rest); err != nil {
		return source.Page{}, nil, err
	}
	page = source.Page{Entities: r.entities, Recycle: r.recycle}
	if at := rest.GetReadTime(); at != nil {
		page.ReadTime = at.AsTime()
	}
	for _, missing := range rest.GetMissing() {
		page.Missing = append(page.Missing, missing.GetEntity().GetKey())
	}
	return page, rest.GetDeferred(), nil
}
