package dynamodb

import (
	"context"
	"fmt"
	"iter"
	"slices"
	"time"

	"cloud.google.com/go/datastore/apiv1/datastorepb"

	"github.com/kindsync/kindsync/internal/bqsync/source"
	"github.com/kindsync/kindsync/internal/problem"
)

// Name is the value of the source parameter that chooses DynamoDB.
const Name = "dynamodb"

const (
	itemsPerSegment = 5000
	bytesPerSegment = 4 << 20
	itemsPerLookup  = 40 // of up to 400 KB each
)

// A System reads the DynamoDB tables that it is allowed to. The zero value is allowed none.
type System struct {
	Client *Client
	Tables []string
}

// Traits implements source.System.
func (System) Traits() source.Traits {
	return source.Traits{UnpricedNote: "What AWS bills for the scan and the transfer is not included."}
}

// Open implements source.System.
func (s System) Open(_, table string) (source.Reader, error) {
	if !slices.Contains(s.Tables, table) {
		return nil, problem.New(problem.Forbidden, fmt.Sprintf("parameter kind: DynamoDB table %.300q is not an allowed source", table),
			"Add it to the service's DYNAMODB_SOURCE_TABLES; DynamoDB is off without MESSAGING_TABLE_PREFIX.")
	}
	return reader{s, table}, nil
}

// A reader always reads the current state, and has only the default namespace.
type reader struct {
	System
	table string
}

func (reader) Now(context.Context) (time.Time, error) {
	return time.Now().UTC().Truncate(time.Microsecond), nil
}

func (reader) LastingTime(_ context.Context, now time.Time) (time.Time, error) { return now, nil }

func (r reader) At(time.Time) source.Reader { return r }

func (reader) Billed() int64 { return 0 }

func (reader) Namespaces(context.Context) ([]string, error) { return []string{""}, nil }

func (r reader) SomeNamespaces(ctx context.Context, _ int) ([]string, error) {
	return r.Namespaces(ctx)
}

func (r reader) Kinds(context.Context, string) ([]string, error) { return slices.Clone(r.Tables), nil }

func (r reader) Exists(ctx context.Context, namespace string) (bool, error) {
	_, err := r.Size(ctx, nil)
	return err == nil && namespace == "", err
}

func (reader) Count(context.Context, source.Part, int64) (int64, error) {
	return 0, source.ErrCannotCount
}

func (reader) CountStamped(context.Context, string, string, time.Time, int64) (int64, error) {
	return 0, source.ErrCannotCount
}

func (r reader) Size(ctx context.Context, _ *string) (size source.Size, err error) {
	size.Entities, size.Bytes, err = r.Client.Describe(ctx, r.table)
	return size, err
}

func (reader) PropertyTypes(context.Context, *string) ([]source.PropertyType, error) { return nil, nil }

func (r reader) Lookup(ctx context.Context, keys []*datastorepb.Key) iter.Seq2[source.Page, error] {
	return func(yield func(source.Page, error) bool) {
		for some := range slices.Chunk(keys, itemsPerLookup) {
			found, missing, err := r.Client.Lookup(ctx, r.table, some)
			if !yield(source.Page{Entities: found, Missing: missing}, err) || err != nil {
				return
			}
		}
	}
}

// Split starts again from the beginning, because a segment cannot start where a scan of the whole table stopped.
func (r reader) Split(ctx context.Context, parts []source.Part, workers int) (source.Division, error) {
	if len(parts) == 0 {
		return source.Division{}, nil
	}
	size, err := r.Size(ctx, nil)
	d := source.Division{Parts: make([]source.Part, segmentsFor(size, len(parts[0].Cursor) > 0, workers)), Restarts: true}
	for i := range d.Parts {
		d.Parts[i] = cursor{Segment: i, Segments: len(d.Parts)}.part(parts[0].Content)
	}
	return d, err
}

// segmentsFor decides how to divide a table. hasPages means that a scan has found more than one page.
func segmentsFor(size source.Size, hasPages bool, workers int) int {
	if hasPages && size.Bytes < pageBytes {
		return workers // the estimate is from before the table was filled, and a segment cannot be divided later
	}
	return min(workers, 2+int(max(size.Entities/itemsPerSegment, size.Bytes/bytesPerSegment)))
}

func (reader) Cuts(context.Context, source.Part, source.Part, int) ([]string, error) { return nil, nil }

func (reader) Ahead(source.Part, []string) []string { return nil }
