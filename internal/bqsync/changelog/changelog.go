// Package changelog appends the current state of entities to their table's change log, which the live view
// reads. That takes no lock, runs no job and creates no table, so it costs the same for a table of any size.
package changelog

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"sync"
	"time"

	"cloud.google.com/go/datastore/apiv1/datastorepb"

	"github.com/kindsync/kindsync/internal/bqsync/bqname"
	"github.com/kindsync/kindsync/internal/bqsync/runstate"
	"github.com/kindsync/kindsync/internal/bqsync/source"
	"github.com/kindsync/kindsync/internal/bqsync/table"
	"github.com/kindsync/kindsync/internal/bqsync/warehouse"
	"github.com/kindsync/kindsync/internal/config"
)

const (
	// writeTime limits the time from reading a page in Datastore to appending it. It has to be well under table.LateRows.
	writeTime = 30 * time.Second
	// requestBytes leaves room for one more row of the largest size, in a request of under 20 MB.
	requestBytes = 900 << 10
)

// ErrNoLog reports that the table has no log that may take the keys now.
var ErrNoLog = errors.New("the table has no change log for these keys")

// A Writer appends to the change logs of any number of tables. It is safe for concurrent use.
type Writer struct {
	Sources   source.Systems
	State     *runstate.Store
	Warehouse *warehouse.Warehouse
	HashKey   config.Secret

	known sync.Map // of *known, by bqname.Ref
}

// Write reads the entities from the source, and returns once the live view has them. t may be an old copy of
// the record.
func (w *Writer) Write(ctx context.Context, t table.Table, keys []*datastorepb.Key) error {
	reader, err := w.Sources[t.Source.System].Open(t.Source.Database, t.Source.Kind)
	if err != nil {
		return err
	}
	for some := range slices.Chunk(keys, source.LookupSize) {
		if err := w.writeSome(ctx, t, reader, some); err != nil {
			return err
		}
	}
	return nil
}

func (w *Writer) writeSome(ctx context.Context, t table.Table, reader source.Reader, keys []*datastorepb.Key) error {
	ctx, cancel := context.WithTimeout(ctx, writeTime)
	defer cancel()
	for page, err := range reader.Lookup(ctx, keys) {
		if err != nil {
			return err
		}
		// The settings are read after the entities, so that no value written after a restriction can get past it.
		k, err := w.refresh(ctx, t.Ref)
		if err == nil {
			err = k.checkAccepts(t.Source, keys)
		}
		if err == nil {
			err = w.writePage(ctx, k, page)
		}
		if page.Release(); err != nil {
			return err
		}
	}
	return nil
}

// writePage tries each open log in turn, since the write API may not know the newest yet.
func (w *Writer) writePage(ctx context.Context, k *known, page source.Page) error {
	if page.ReadTime.IsZero() {
		return errors.New("the source gave no read time")
	}
	var first error
	for _, name := range k.table.OpenLogs(time.Now()) {
		plan, err := w.planOf(ctx, k, name)
		if err == nil {
			err = w.append(ctx, k.table.Ref.Staging(name), plan, page)
		}
		if first = cmp.Or(first, err); err == nil {
			return nil
		}
	}
	return cmp.Or(first, ErrNoLog)
}

func (w *Writer) append(ctx context.Context, log bqname.Ref, plan *compiled, page source.Page) error {
	encoder := plan.NewEncoder(page.ReadTime)
	var rows [][]byte
	for _, key := range page.Missing {
		rows = append(rows, encoder.AppendDelete(nil, key))
	}
	size := 0
	for i, entity := range page.Entities {
		row, err := encoder.Append(nil, entity)
		if err != nil {
			return source.Unreadable(err)
		}
		if rows, size = append(rows, row), size+len(row); size > requestBytes && i < len(page.Entities)-1 {
			if err := w.send(ctx, log, plan, rows); err != nil {
				return err
			}
			rows, size = nil, 0
		}
	}
	return w.send(ctx, log, plan, rows)
}

// send tries twice, because BigQuery may have closed an idle connection. Rows that arrive twice are equal.
func (w *Writer) send(ctx context.Context, log bqname.Ref, plan *compiled, rows [][]byte) error {
	if len(rows) == 0 || w.Warehouse.Append(ctx, log, plan.descriptor, rows) == nil {
		return nil
	}
	return w.Warehouse.Append(ctx, log, plan.descriptor, rows)
}
