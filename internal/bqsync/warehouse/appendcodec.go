package warehouse

import (
	"cloud.google.com/go/bigquery/storage/apiv1/storagepb"
	"google.golang.org/grpc/mem"
	"google.golang.org/protobuf/encoding/protowire"
	"google.golang.org/protobuf/proto"

	"github.com/kindsync/kindsync/internal/bqsync/buffers"
	"github.com/kindsync/kindsync/internal/bqsync/wire"
)

// The tags that lead from an AppendRowsRequest to its rows.
const (
	writeStreamTag   = 1<<3 | uint64(protowire.BytesType) // AppendRowsRequest.write_stream
	protoRowsTag     = 4<<3 | uint64(protowire.BytesType) // AppendRowsRequest.proto_rows
	writerSchemaTag  = 1<<3 | uint64(protowire.BytesType) // ProtoData.writer_schema
	rowsTag          = 2<<3 | uint64(protowire.BytesType) // ProtoData.rows
	serializedRowTag = 1<<3 | uint64(protowire.BytesType) // ProtoRows.serialized_rows
)

// largeRowBytes is the size from which gRPC is given a row's own memory. Smaller rows are cheaper to copy into one buffer.
const largeRowBytes = 4 << 10

// An appendRequest is a marshalled AppendRowsRequest.
type appendRequest struct {
	pieces mem.BufferSlice
	copied *[]byte // from buffers.Pool; it holds the small rows and every row's tag and length
}

// newAppendRequest marshals a request. schema is set for the first request of a connection, and nil for the others.
func newAppendRequest(stream string, schema *storagepb.ProtoSchema, rows [][]byte) (*appendRequest, error) {
	rowsSize, largeSize := 0, 0
	for _, row := range rows {
		if rowsSize += 1 + protowire.SizeBytes(len(row)); len(row) >= largeRowBytes {
			largeSize += len(row)
		}
	}
	var data []byte
	if schema != nil {
		marshalled, err := proto.Marshal(schema)
		if err != nil {
			return nil, err
		}
		data = wire.AppendBytes(data, writerSchemaTag, marshalled)
	}
	data = appendFieldHead(data, rowsTag, rowsSize)
	head := appendFieldHead(wire.AppendBytes(nil, writeStreamTag, []byte(stream)), protoRowsTag, len(data)+rowsSize)

	r := &appendRequest{pieces: mem.BufferSlice{mem.SliceBuffer(head), mem.SliceBuffer(data)}, copied: buffers.Pool.Get(rowsSize - largeSize)}
	piece := (*r.copied)[:0]
	for _, row := range rows {
		if piece = appendFieldHead(piece, serializedRowTag, len(row)); len(row) < largeRowBytes {
			piece = append(piece, row...)
		} else {
			r.pieces, piece = append(r.pieces, mem.SliceBuffer(piece), mem.SliceBuffer(row)), piece[len(piece):]
		}
	}
	if len(piece) > 0 {
		r.pieces = append(r.pieces, mem.SliceBuffer(piece))
	}
	return r, nil
}

func appendFieldHead(dst []byte, tag uint64, size int) []byte {
	return protowire.AppendVarint(append(dst, byte(tag)), uint64(size))
}

// recycle returns the request's buffer to the pool. Call it only once BigQuery has
// acknowledged the request: after a failure, gRPC may still be sending it.
func (r *appendRequest) recycle() { buffers.Pool.Put(r.copied) }

// appendCodec sends an appendRequest as it is, and decodes replies as usual.
type appendCodec struct{}

func (appendCodec) Name() string { return buffers.CodecName }

func (appendCodec) Marshal(v any) (mem.BufferSlice, error) { return v.(*appendRequest).pieces, nil }

func (appendCodec) Unmarshal(data mem.BufferSlice, v any) error {
	return proto.Unmarshal(data.Materialize(), v.(proto.Message))
}
