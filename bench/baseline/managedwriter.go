package baseline

import (
	"context"
	"time"

	"cloud.google.com/go/bigquery/storage/managedwriter"
	"cloud.google.com/go/bigquery/storage/managedwriter/adapt"
	"cloud.google.com/go/datastore"
	"google.golang.org/protobuf/reflect/protoreflect"
	"google.golang.org/protobuf/types/descriptorpb"
)

const (
	appendBytes     = 1 << 20
	appendsInFlight = 4
)

// appendRanges copies through the iterator, dynamicpb and the default stream, with pipelined appends.
func (b *baseline) appendRanges(ctx context.Context, j job, ranges []keyRange) error {
	d, err := b.describe(ctx, j)
	if err != nil {
		return err
	}
	return inParallel(ctx, ranges, func(ctx context.Context, r keyRange) error {
		editor := newEditor(j.rules, b.config.HashKey.Bytes())
		return b.write(ctx, d, func(out *appender) error {
			return b.scan(ctx, r.query(j.Kind), func(key *datastore.Key, properties []datastore.Property) error {
				properties, err := editor.edit(properties)
				if err != nil {
					return err
				}
				row, err := d.encode(key, properties)
				if err != nil {
					return err
				}
				return out.add(ctx, row)
			})
		})
	})
}

// A destination is a table, and the means to make its rows.
type destination struct {
	*encoder
	parent     string
	descriptor *descriptorpb.DescriptorProto
}

func (b *baseline) describe(ctx context.Context, j job) (destination, error) {
	table, err := b.bigQuery.Dataset(j.Dataset).Table(j.Table).Metadata(ctx)
	if err != nil {
		return destination{}, err
	}
	schema, err := adapt.BQSchemaToStorageTableSchema(table.Schema)
	if err != nil {
		return destination{}, err
	}
	descriptor, err := adapt.StorageSchemaToProto2Descriptor(schema, "row")
	if err != nil {
		return destination{}, err
	}
	message := descriptor.(protoreflect.MessageDescriptor)
	normalized, err := adapt.NormalizeDescriptor(message)
	return destination{newEncoder(message, time.Now()), managedwriter.TableParentFromParts(b.config.Project, j.Dataset, j.Table), normalized}, err
}

// write opens a stream for fill, and waits until all of fill's rows are stored.
func (b *baseline) write(ctx context.Context, d destination, fill func(*appender) error) error {
	stream, err := b.writer.NewManagedStream(ctx, managedwriter.WithType(managedwriter.DefaultStream),
		managedwriter.WithSchemaDescriptor(d.descriptor), managedwriter.WithDestinationTable(d.parent))
	if err != nil {
		return err
	}
	defer stream.Close()
	out := &appender{stream: stream}
	if err := fill(out); err != nil {
		return err
	}
	return out.flush(ctx, 0)
}

type appender struct {
	stream  *managedwriter.ManagedStream
	rows    [][]byte
	size    int
	pending []*managedwriter.AppendResult
}

func (a *appender) add(ctx context.Context, row []byte) error {
	if a.rows, a.size = append(a.rows, row), a.size+len(row); a.size < appendBytes {
		return nil
	}
	return a.flush(ctx, appendsInFlight)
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
