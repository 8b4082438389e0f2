package bigquery

import (
	"context"
	"errors"
	"io"
	"regexp"
	"strings"
	"time"

	"cloud.google.com/go/bigquery/storage/apiv1/storagepb"
	bq "google.golang.org/api/bigquery/v2"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/types/known/timestamppb"
)

// maxQueuedReplies bounds the replies that wait out their latency on one connection.
const maxQueuedReplies = 1024

// writeService is the Storage Write API, for default streams.
type writeService struct {
	storagepb.UnimplementedBigQueryWriteServer
	server *Server
}

var streamName = regexp.MustCompile(`^projects/([^/]+)/datasets/([^/]+)/tables/([^/]+)/(?:streams/)?([^/]+)$`)

// A streamTarget is a table as the Storage Write API sees it.
type streamTarget struct {
	table *table
	meta  *bq.Table
	// visible is the schema that appends are checked against. Under the SchemaDelay fault it lags behind meta.
	visible schemaVersion
}

// openStream admits a call and finds the table behind a stream's name.
func (s *Server) openStream(ctx context.Context, name string, call Call) (streamTarget, error) {
	m := streamName.FindStringSubmatch(name)
	if m == nil {
		return streamTarget{}, status.Errorf(codes.InvalidArgument, "Invalid stream name: %q", name)
	}
	call.Project, call.Dataset, call.Table = m[1], m[2], m[3]
	if err := s.admit(ctx, call); err != nil {
		if _, ok := status.FromError(err); !ok {
			err = status.Error(codes.Unavailable, err.Error())
		}
		return streamTarget{}, err
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	t, err := s.findTable(tableID{datasetID{m[1], m[2]}, m[3]})
	if err != nil || m[4] != "_default" || time.Since(t.schemas[0].since) < s.faults.NewTableNotFound {
		return streamTarget{}, status.Errorf(codes.NotFound, "Requested entity was not found. Entity: %s", name)
	}
	if t.isView {
		return streamTarget{}, status.Errorf(codes.InvalidArgument, "Cannot add rows to a table of type VIEW. Entity: %s", name)
	}
	return streamTarget{t, t.meta, t.schemaAt(time.Now().Add(-s.faults.SchemaDelay))}, nil
}

func (w *writeService) GetWriteStream(ctx context.Context, r *storagepb.GetWriteStreamRequest) (*storagepb.WriteStream, error) {
	if err := sleep(ctx, w.server.currentFaults().Latency); err != nil {
		return nil, err
	}
	target, err := w.server.openStream(ctx, r.GetName(), Call{Method: "GetWriteStream"})
	if err != nil {
		return nil, err
	}
	stream := &storagepb.WriteStream{
		Name: r.GetName(), Type: storagepb.WriteStream_COMMITTED, WriteMode: storagepb.WriteStream_INSERT,
		Location: strings.ToLower(target.meta.Location), CreateTime: timestamppb.New(time.UnixMilli(target.meta.CreationTime)),
	}
	if r.GetView() == storagepb.WriteStreamView_FULL {
		stream.TableSchema = &storagepb.TableSchema{Fields: storageFields(target.meta.Schema.Fields)}
	}
	return stream, nil
}

func storageFields(schema []*bq.TableFieldSchema) []*storagepb.TableFieldSchema {
	var fields []*storagepb.TableFieldSchema
	for _, f := range schema {
		kind, _ := kindOf(f.Type)
		typ := storagepb.TableFieldSchema_Type_value[strings.Replace(string(kind), "FLOAT64", "DOUBLE", 1)]
		mode := max(storagepb.TableFieldSchema_Mode(storagepb.TableFieldSchema_Mode_value[f.Mode]), storagepb.TableFieldSchema_NULLABLE)
		fields = append(fields, &storagepb.TableFieldSchema{
			Name: f.Name, Type: storagepb.TableFieldSchema_Type(typ), Mode: mode, Description: f.Description, Fields: storageFields(f.Fields),
		})
	}
	return fields
}

type queuedReply struct {
	due      time.Time
	response *storagepb.AppendRowsResponse
}

func (w *writeService) AppendRows(stream storagepb.BigQueryWrite_AppendRowsServer) error {
	s := w.server
	s.count(func(stats *Stats) {
		stats.Connections, stats.OpenConnections = stats.Connections+1, stats.OpenConnections+1
	})
	defer s.count(func(stats *Stats) { stats.OpenConnections-- })

	replies, sent := make(chan queuedReply, maxQueuedReplies), make(chan struct{})
	go func() {
		defer close(sent)
		for reply := range replies {
			if sleep(stream.Context(), time.Until(reply.due)) == nil && reply.response != nil {
				_ = stream.Send(reply.response) // a broken stream fails the next Recv
			}
		}
	}()
	defer func() {
		close(replies)
		<-sent
	}()

	c := &connection{server: s}
	for {
		request, err := stream.Recv()
		if errors.Is(err, io.EOF) {
			return nil
		} else if err != nil {
			return err
		}
		faults := s.currentFaults()
		due := time.Now().Add(faults.Latency)
		response, err := c.append(stream.Context(), request, faults)
		replies <- queuedReply{due, response}
		if err != nil {
			return err
		}
	}
}
