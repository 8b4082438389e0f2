package warehouse

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/url"
	"slices"
	"strings"
	"sync"
	"time"

	"cloud.google.com/go/bigquery/storage/apiv1/storagepb"
	"github.com/googleapis/gax-go/v2"
	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/metadata"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/types/descriptorpb"

	"github.com/kindsync/kindsync/internal/bqsync/bqname"
)

// idleLifetime is how long an unused connection is kept for the next task. BigQuery counts a
// short-lived connection against the quota for longer than it lasts.
const idleLifetime = 30 * time.Second

// newTableDelay is how long the write API may take to learn of a table.
const newTableDelay = 3 * time.Minute

// A connection is one AppendRows stream to a table's default stream.
type connection struct {
	table  bqname.Ref
	stream storagepb.BigQueryWrite_AppendRowsClient
	close  context.CancelFunc
	expiry *time.Timer
}

// Append writes rows and returns once BigQuery has them. After an error they may or may not
// be there, so appending again can repeat them. gRPC may then still be sending them, so the
// caller must never change their memory. After a success it may.
func (w *Warehouse) Append(ctx context.Context, table bqname.Ref, descriptor *descriptorpb.DescriptorProto, rows [][]byte) error {
	stream := fmt.Sprintf("projects/%s/datasets/%s/tables/%s/streams/_default", table.Project, table.Dataset, table.Table)
	conn := w.idle.take(table)
	var streamCtx context.Context
	var schema *storagepb.ProtoSchema
	if conn == nil {
		conn, schema = &connection{table: table}, &storagepb.ProtoSchema{ProtoDescriptor: descriptor}
		streamCtx, conn.close = context.WithCancel(metadata.AppendToOutgoingContext(context.Background(),
			"x-goog-request-params", "write_stream="+url.QueryEscape(stream)))
	}
	stopWatching := context.AfterFunc(ctx, conn.close)
	request, err := newAppendRequest(stream, schema, rows)
	if err == nil && conn.stream == nil {
		conn.stream, err = w.writer.AppendRows(streamCtx, gax.WithGRPCOptions(grpc.ForceCodecV2(appendCodec{})))
	}
	if err == nil {
		err = conn.exchange(request)
	}
	if stopWatching() && err == nil {
		request.recycle()
		w.idle.put(conn)
		return nil
	}
	conn.close()
	if refused := refusalOf(err, descriptor, rows); refused != nil {
		return refused
	}
	return w.explainAppend(ctx, table, err, rows)
}

func (c *connection) exchange(request *appendRequest) error {
	// When SendMsg meets a closed stream, Recv has the reason.
	if err := c.stream.SendMsg(request); err != nil && !errors.Is(err, io.EOF) {
		return err
	}
	response, err := c.stream.Recv()
	if err != nil {
		return err
	}
	if refused := response.GetRowErrors(); len(refused) > 0 {
		return rowErrors(refused)
	}
	return status.ErrorProto(response.GetError())
}

func (w *Warehouse) explainAppend(ctx context.Context, table bqname.Ref, err error, rows [][]byte) error {
	switch status.Code(err) {
	case codes.OK:
		return nil
	case codes.NotFound:
		// The write API can report a new table as not found for a minute, so only tables.get decides that it is gone.
		if found, findErr := w.Find(ctx, table); findErr == nil && found == nil {
			return problemOf("append rows", "notFound", "staging table "+table.String()+" is gone")
		}
	case codes.PermissionDenied:
		// For a new table, the write API may also say that permission is denied "or it may not exist".
		message := status.Convert(err).Message()
		if strings.Contains(message, "may not exist") {
			found, findErr := w.Find(ctx, table)
			if findErr != nil || found != nil && time.Since(found.CreationTime) < newTableDelay {
				break
			}
		}
		return problemOf("append rows", "accessDenied", message)
	}
	return fmt.Errorf("append rows: %w", status.Error(status.Code(err), withoutValues(status.Convert(err).Message(), rows...)))
}

type idleConnections struct {
	mu   sync.Mutex
	list []*connection
}

func (p *idleConnections) put(conn *connection) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.list = append(p.list, conn)
	conn.expiry = time.AfterFunc(idleLifetime, func() {
		if p.remove(func(c *connection) bool { return c == conn }) != nil {
			conn.close()
		}
	})
}

func (p *idleConnections) take(table bqname.Ref) *connection {
	return p.remove(func(c *connection) bool { return c.table == table })
}

func (p *idleConnections) closeAll(table bqname.Ref) {
	for conn := p.take(table); conn != nil; conn = p.take(table) {
		conn.close()
	}
}

func (p *idleConnections) remove(match func(*connection) bool) *connection {
	p.mu.Lock()
	defer p.mu.Unlock()
	i := slices.IndexFunc(p.list, match)
	if i < 0 {
		return nil
	}
	conn := p.list[i]
	conn.expiry.Stop()
	p.list = slices.Delete(p.list, i, i+1)
	return conn
}
