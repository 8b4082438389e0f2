package engine

import (
	"context"
	"fmt"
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
	position *runstate.Position
	last     bool
	listed   runstate.Counts // of the keys that a query chose
}

// A feed passes a range's portions to emit until that returns false.
type feed func(ctx context.Context, emit func(portion) bool) error

func (e *Engine) feedOf(run *runstate.Run, r *runstate.Range, reader source.Reader) feed {
	switch r.Kind {
	case runstate.FromQuery:
		return e.queryFeed(run, r, reader)
	case runstate.FromEvents:
		return e.eventFeed(run, r)
	}
	return e.sourceFeed(run, r.Part, reader)
}

func (e *Engine) sourceFeed(run *runstate.Run, part source.Part, reader source.Reader) feed {
	if part.Content == source.Stamps {
		part.Stamp = run.Plan.Stamp // a range of format 1 does not name it
	}
	return func(ctx context.Context, emit func(portion) bool) error {
		scan, err := reader.Read(part)
		if err != nil {
			return err
		}
		for left := e.Config.BatchSize; ; {
			page, err := scan.Next(ctx, max(1, left))
			if err != nil {
				return err
			}
			left -= len(page.Entities)
			if !emit(portion{Page: page, position: &runstate.Position{Part: scan.Rest()}, last: scan.Done()}) || scan.Done() {
				return nil
			}
		}
	}
}

// queryFeed looks up a share of the keys that a query chose.
func (e *Engine) queryFeed(run *runstate.Run, r *runstate.Range, reader source.Reader) feed {
	list := run.Work.Chosen
	if run.Work.Rereads != nil {
		list = run.Work.Rereads
	}
	return func(ctx context.Context, emit func(portion) bool) error {
		var rows []warehouse.ListedKey
		offset := r.Offset
		for row, err := range warehouse.Rows[warehouse.ListedKey](ctx, e.Warehouse, list.Job, offset, r.Limit-offset) {
			if err != nil {
				return err
			}
			rows, offset = append(rows, row), offset+1
			if len(rows) < min(source.LookupSize, e.Config.BatchSize) && offset < r.Limit {
				continue
			}
			end := portion{position: &runstate.Position{Offset: offset}, last: offset == r.Limit}
			if end.listed, err = lookUpListed(ctx, run, reader, rows, emit); err != nil || !emit(end) || end.last {
				return err
			}
			rows = rows[:0]
		}
		return fmt.Errorf("job %s gave %d of %d keys", list.Job.ID, offset, r.Limit)
	}
}

func lookUpListed(ctx context.Context, run *runstate.Run, reader source.Reader, rows []warehouse.ListedKey, emit func(portion) bool) (listed runstate.Counts, err error) {
	var keys []*datastorepb.Key
	for _, row := range rows {
		if listed.Listed.Add(warehouse.FilterOf(row.Key)); row.Reason == warehouse.Unstamped {
			listed.Unstamped++
		}
		key, err := parseListed(run, row)
		if row.Surplus {
			listed.Surplus++
		}
		switch {
		case err == nil:
			keys = append(keys, key)
		case !row.Surplus || row.Key != "":
			return listed, err
		}
	}
	for page, err := range reader.Lookup(ctx, keys) {
		if err != nil {
			return listed, err
		}
		if run.Plan.Kept.Marks && run.Work.WidensGuarded {
			if err := checkKeptRowsDoNotRound(rows, page.Missing); err != nil {
				return listed, err
			}
		}
		emit(portion{Page: page})
	}
	return listed, ctx.Err()
}

func parseListed(run *runstate.Run, row warehouse.ListedKey) (*datastorepb.Key, error) {
	key, err := keypath.ParseText(row.Key, row.Namespace)
	// A key in any other form was put there by hand, and the result of looking it up would not match its row.
	if err != nil || keypath.Kind(key) != run.Source.Kind || keypath.Text(key) != row.Key {
		return nil, problem.New(problem.Conflict, fmt.Sprintf("table %s has a row whose %s is not one of the kind's keys", run.Request.Table, schema.ColKey),
			"Run with mode=full, which deletes it.")
	}
	return key, nil
}

func checkKeptRowsDoNotRound(rows []warehouse.ListedKey, missing []*datastorepb.Key) error {
	for _, key := range missing {
		gone := warehouse.ListedKey{Namespace: key.GetPartitionId().GetNamespaceId(), Key: keypath.Text(key), Reason: warehouse.WouldRound}
		if slices.Contains(rows, gone) {
			return problem.New(problem.Conflict,
				fmt.Sprintf("a column has to widen to FLOAT, which would round an integer in the kept row of deleted entity %s, and its policy tag or masking rule keeps it out of __overflow__", gone.Key),
				"Copy that row elsewhere and delete it from the table, then run again.")
		}
	}
	return nil
}

// eventFeed yields the keys that events named, as a keys-only query would.
func (e *Engine) eventFeed(run *runstate.Run, r *runstate.Range) feed {
	const batchesAtOnce = 25
	return func(ctx context.Context, emit func(portion) bool) error {
		offset := r.Offset
		for names := range slices.Chunk(r.Batches[offset:], batchesAtOnce) {
			batches, err := e.State.ChangedKeys(ctx, names)
			if err != nil {
				return err
			}
			offset += int64(len(names))
			next := portion{position: &runstate.Position{Offset: offset}, last: offset == int64(len(r.Batches))}
			for _, batch := range batches {
				if next.Entities, err = appendChanged(next.Entities, batch, run); err != nil {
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

// appendChanged leaves out keys that are not the table's. Those were stored for
// a run that was to add their namespace and did not, or for a kind that the table once mirrored.
func appendChanged(entities [][]byte, batch *runstate.ChangedKeys, run *runstate.Run) ([][]byte, error) {
	if batch == nil {
		return entities, nil
	}
	for namespace, keys := range batch.Keys {
		for _, text := range keys {
			key, err := keypath.ParseText(text, namespace)
			if err != nil {
				return nil, err
			}
			if keypath.Kind(key) != run.Source.Kind || !run.Plan.Scope().Has(namespace) {
				continue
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
