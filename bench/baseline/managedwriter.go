package baseline

import (
	"context"
	"time"

	"cloud.google.com/go/bigquery/storage/managedwriter"
	"cloud.google.com/go/bigquery/storage/managedwriter/adapt"
	"cloud.google.com/go/datastore"
	"google.golang.org/protobuf/reflect/protoreflect"
)

const (
	appendBytes     = 1 << 20
	appendsInFlight = 4
)

// appendRanges copies through the iterator, dynamicpb and the default stream, with pipelined appends.
func (b *baseline) appendRanges(ctx context.Context, j job, ranges []keyRange) error {
	table, err := b.bigQuery.Dataset(j.Dataset).Table(j.Table).Metadata(ctx)
	if err != nil {
		return err
	}
	schema, err := adapt.BQSchemaToStorageTableSchema(table.Schema)
	if err != nil {
		return err
	}
	descriptor, err := adapt.StorageSchemaToProto2Descriptor(schema, "row")
	if err != nil {
		return err
	}
	message := descriptor.(protoreflect.MessageDescriptor)
	normalized, err := adapt.NormalizeDescriptor(message)
	if err != nil {
		return err
	}
	encoder := newEncoder(message, time.Now())
	return inParallel(ctx, ranges, func(ctx context.Context, r keyRange) error {
		stream, err := b.writer.NewManagedStream(ctx, managedwriter.WithType(managedwriter.DefaultStream), managedwriter.WithSchemaDescriptor(normalized),
			managedwriter.WithDestinationTable(managedwriter.TableParentFromParts(b.config.Project, j.Dataset, j.Table)))
		if err != nil {
			return err
		}
		defer stream.Close()
		out, editor := &appender{stream: stream}, newEditor(j.rules, b.config.HashKey.Bytes())
		err = b.scan(ctx, r.query(j.Kind), func(key *datastore.Key, properties []datastore.Property) error {
			properties, err := editor.edit(properties)
			if err != nil {
				return err
			}
			row, err := encoder.encode(key, properties)
			if err != nil {
				return err
			}
			if out.rows, out.size = append(out.rows, row), out.size+len(row); out.size < appendBytes {
				return nil
			}
			return out.flush(ctx, appendsInFlight)
		})
		if err != nil {
			return err
		}
		return out.flush(ctx, 0)
	})
}

type appender struct {
	stream  *managedwriter.ManagedStream
	rows    [][]byte
	size    int
	pending []*managedwriter.AppendResult
}

// flush sends the rows in hand, and waits until at most leave appends are unacknowledged.
func (a *appender) flush(ctx context.Context, leave int) error {
	if len(a.rows) > 0 {
		result, err := a.stream.AppendRows(ctx, a.rows)
		if err != nil {
			return err
		}
		a.rows, a.size, a.pending = make([][]byte, 0, len(a.rows)), 0, append(a.pending, result)
	}
	for ; len(a.pending) > leave; a.pending = a.pending[1:] {
		if _, err := a.pending[0].GetResult(ctx); err != nil {
			return err
		}
	}
	return nil
}
