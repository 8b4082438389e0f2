package bqsync

import (
	"context"
	"fmt"
	"iter"
	"slices"

	"cloud.google.com/go/datastore/apiv1/datastorepb"
	"google.golang.org/protobuf/proto"

	"github.com/kindsync/kindsync/internal/bqsync/keypath"
	"github.com/kindsync/kindsync/internal/bqsync/runstate"
	"github.com/kindsync/kindsync/internal/bqsync/schema"
	"github.com/kindsync/kindsync/internal/bqsync/source"
	"github.com/kindsync/kindsync/internal/bqsync/warehouse"
	"github.com/kindsync/kindsync/internal/problem"
)

// A portion is one page of a range. A leg can end only after one that has a position.
type portion struct {
	source.Page
	position  *runstate.Position
	last      bool
	unstamped int64
}

// A feed passes a range's portions to emit until that returns false.
type feed func(ctx context.Context, emit func(portion) bool) error

func (s *Service) feedOf(run *runstate.Run, r *runstate.Range, reader *source.Reader) feed {
	switch r.Feed {
	case runstate.Listed:
		return s.listedFeed(run, r, reader)
	case runstate.Marked:
		return s.markedFeed(r)
	case runstate.Segment:
		return s.segmentFeed(run, r)
	}
	return s.scanFeed(run, r, reader)
}

func (s *Service) scanFeed(run *runstate.Run, r *runstate.Range, reader *source.Reader) feed {
	return func(ctx context.Context, emit func(portion) bool) error {
		left := s.config.BatchSize
		for at := r.Position; ; {
			scan, err := openScan(reader, r.Feed, at, run.Work.Settings.UpdatedField)
			if err != nil {
				return err
			}
			for !scan.Done() {
				// A limit below a page would cost a listing more reads; it only keeps a leg to its size.
				limit := max(1, left)
				if r.Feed != runstate.Entities {
					limit = max(limit, keysPerPage)
				}
				page, err := scan.Next(ctx, limit)
				if err != nil {
					return err
				}
				left -= len(page.Entities)
				last := scan.Done() && len(at.Then) == 0
				switch {
				case scan.Done() && !last:
					at = runstate.Position{Namespace: at.Then[0], Then: at.Then[1:]}
				case r.Feed == runstate.Stamps:
					at.Cursor = scan.Cursor()
				default:
					at.After = keyText(scan.After())
				}
				if !emit(portion{Page: page, position: new(at), last: last}) || last {
					return nil
				}
			}
		}
	}
}

func openScan(reader *source.Reader, feed runstate.Feed, at runstate.Position, stamp string) (*source.Scan, error) {
	if feed == runstate.Stamps {
		var bounds [2]*datastorepb.Value
		for i, wire := range [][]byte{at.Low, at.High} {
			if wire == nil {
				continue
			}
			bounds[i] = new(datastorepb.Value)
			if err := proto.Unmarshal(wire, bounds[i]); err != nil {
				return nil, err
			}
		}
		return reader.ScanProperty(at.Namespace, stamp, bounds[0], bounds[1], at.Cursor), nil
	}
	span, err := spanAt(at)
	if feed == runstate.Keys {
		return reader.ScanKeys(span), err
	}
	return reader.ScanEntities(span), err
}

// listedFeed looks up a share of the keys that a query chose.
func (s *Service) listedFeed(run *runstate.Run, r *runstate.Range, reader *source.Reader) feed {
	list := run.Work.Chosen
	if run.Work.Rereads != nil {
		list = run.Work.Rereads
	}
	return func(ctx context.Context, emit func(portion) bool) error {
		var rows []warehouse.ListedKey
		offset := r.Offset
		for row, err := range warehouse.Rows[warehouse.ListedKey](ctx, s.backends.Warehouse, list.Job, offset, r.Limit-offset) {
			if err != nil {
				return err
			}
			rows, offset = append(rows, row), offset+1
			if len(rows) < min(source.LookupSize, s.config.BatchSize) && offset < r.Limit {
				continue
			}
			end := portion{position: &runstate.Position{Offset: offset}, last: offset == r.Limit}
			if end.unstamped, err = s.lookUpListed(ctx, run, reader, rows, emit); err != nil || !emit(end) || end.last {
				return err
			}
			rows = rows[:0]
		}
		return fmt.Errorf("job %s gave %d of %d keys", list.Job.ID, offset, r.Limit)
	}
}

func (s *Service) lookUpListed(ctx context.Context, run *runstate.Run, reader *source.Reader, rows []warehouse.ListedKey, emit func(portion) bool) (unstamped int64, err error) {
	keys := make([]*datastorepb.Key, len(rows))
	for i, row := range rows {
		if keys[i], err = parseListed(run, row); err != nil {
			return 0, err
		}
		if row.Reason == warehouse.Unstamped {
			unstamped++
		}
	}
	for page, err := range s.lookUp(ctx, run.Source, reader, keys) {
		if err != nil {
			return 0, err
		}
		if run.Work.Settings.KeepsDeleted() {
			if err := checkKeptRowsDoNotRound(rows, page.Missing); err != nil {
				return 0, err
			}
		}
		emit(portion{Page: page})
	}
	return unstamped, ctx.Err()
}

func parseListed(run *runstate.Run, row warehouse.ListedKey) (*datastorepb.Key, error) {
	key, err := keypath.ParseText(row.Key, row.Namespace)
	// A key in any other form was put there by hand, and looking it up would not settle its row.
	if err != nil || keypath.Kind(key) != run.Source.Kind || keypath.Text(key) != row.Key {
		return nil, problem.New(problem.Conflict, fmt.Sprintf("table %s has a row whose %s is not one of the kind's keys", run.Request.Table, schema.ColKey),
			"Run with mode=full, which deletes it.")
	}
	return key, nil
}

func checkKeptRowsDoNotRound(rows []warehouse.ListedKey, missing []*datastorepb.Key) error {
	for _, key := range missing {
		gone := warehouse.ListedKey{Namespace: key.GetPartitionId().GetNamespaceId(), Key: keypath.Text(key), Reason: warehouse.Rounds}
		if slices.Contains(rows, gone) {
			return problem.New(problem.Conflict,
				fmt.Sprintf("a column has to widen to FLOAT, which would round an integer in the kept row of deleted entity %s", gone.Key),
				"Copy that row elsewhere and delete it from the table, then run again.")
		}
	}
	return nil
}

func (s *Service) lookUp(ctx context.Context, of runstate.Source, reader *source.Reader, keys []*datastorepb.Key) iter.Seq2[source.Page, error] {
	if of.System != runstate.DynamoDB {
		return reader.Lookup(ctx, keys)
	}
	return func(yield func(source.Page, error) bool) {
		const itemsAtOnce = 40 // of up to 400 KB each
		for some := range slices.Chunk(keys, itemsAtOnce) {
			found, missing, err := s.backends.DynamoDB.Lookup(ctx, of.Kind, some)
			if !yield(source.Page{Entities: found, Missing: missing}, err) {
				return
			}
		}
	}
}

func (s *Service) segmentFeed(run *runstate.Run, r *runstate.Range) feed {
	return func(ctx context.Context, emit func(portion) bool) error {
		for cursor := r.Cursor; ; {
			entities, next, err := s.backends.DynamoDB.Scan(ctx, run.Source.Kind, r.Segment, r.Segments, cursor)
			if err != nil {
				return err
			}
			cursor = next
			if !emit(portion{Page: source.Page{Entities: entities}, position: &runstate.Position{Cursor: next}, last: next == nil}) || next == nil {
				return nil
			}
		}
	}
}

// markedFeed yields the keys that events named, as a keys-only query would.
func (s *Service) markedFeed(r *runstate.Range) feed {
	const recordsAtOnce = 25
	return func(ctx context.Context, emit func(portion) bool) error {
		offset := r.Offset
		for names := range slices.Chunk(r.Marks[offset:], recordsAtOnce) {
			records, err := s.backends.State.Marks(ctx, names)
			if err != nil {
				return err
			}
			offset += int64(len(names))
			next := portion{position: &runstate.Position{Offset: offset}, last: offset == int64(len(r.Marks))}
			for _, record := range records {
				if next.Entities, err = appendMarked(next.Entities, record); err != nil {
					return err
				}
			}
			if !emit(next) {
				break
			}
		}
		return nil
	}
}

func appendMarked(entities [][]byte, record *runstate.Marks) ([][]byte, error) {
	if record == nil {
		return entities, nil
	}
	for namespace, keys := range record.Keys {
		for _, text := range keys {
			key, err := keypath.ParseText(text, namespace)
			if err != nil {
				return nil, err
			}
			entity, err := proto.Marshal(&datastorepb.EntityResult{Entity: &datastorepb.Entity{Key: key}})
			if err != nil {
				return nil, err
			}
			entities = append(entities, entity)
		}
	}
	return entities, nil
}
