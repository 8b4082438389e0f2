package engine

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	"google.golang.org/protobuf/types/descriptorpb"

	"github.com/kindsync/kindsync/internal/bqsync/bqname"
	"github.com/kindsync/kindsync/internal/bqsync/rowenc"
	"github.com/kindsync/kindsync/internal/bqsync/runstate"
	"github.com/kindsync/kindsync/internal/bqsync/schema"
	"github.com/kindsync/kindsync/internal/bqsync/source"
	"github.com/kindsync/kindsync/internal/bqsync/stamp"
	"github.com/kindsync/kindsync/internal/bqsync/warehouse"
	"github.com/kindsync/kindsync/internal/problem"
	"github.com/kindsync/kindsync/internal/shipper"
)

const (
	chunkBytes = 128 << 10
	// A new table can be unknown to the write API for minutes, and the pauses add up to about four.
	appendRetries      = 60
	shortestAppendWait = 50 * time.Millisecond
	longestAppendWait  = 5 * time.Second
	refusalsBelieved   = 6 // rows that are refused this often fail the run
	failuresShown      = 8 // the run shows the error after this many, which take about six seconds
)

var batching = shipper.Options{
	Size:       16,
	Queue:      64,
	Bytes:      900 << 10, // a request then fits a pooled buffer of 1 MiB
	QueueBytes: 2 << 20,   // one batch in flight, and the next
	MaxRetries: appendRetries,
	Timeout:    time.Minute,
}

// A chunk is some encoded rows, end to end.
type chunk struct {
	data []byte
	ends []int
}

var chunks = sync.Pool{New: func() any { return &chunk{data: make([]byte, 0, chunkBytes+chunkBytes/8)} }}

// A stager encodes pages and appends them to a staging table while the next are read.
type stager struct {
	encoder *rowenc.Encoder // nil in a listing
	lister  rowenc.Lister
	watcher *stamp.Watcher
	reread  bool

	ship     *shipper.Shipper[*chunk]
	current  *chunk
	receipts []*shipper.Receipt
	counts   runstate.Counts
}

func (e *Engine) newStager(ctx context.Context, run *runstate.Run, content source.Content) (*stager, error) {
	out := &stager{watcher: watcherOf(run), reread: run.Work.Rereads != nil}
	sink := &sink{warehouse: e.Warehouse, troubled: func(ctx context.Context, trouble string) {
		_ = e.noteTrouble(ctx, run.ID, trouble) // failing to show the trouble must not fail the run
	}}
	if run.Phase == runstate.List {
		sink.table, sink.descriptor = run.Request.Table.Staging(run.Work.Listing), rowenc.ListingDescriptor()
		if content == source.Stamps || out.watcher != nil {
			rules, err := rulesOf(run, e.Config.HashKey)
			if err != nil {
				return nil, err
			}
			out.lister = rowenc.Lister{Stamp: run.Plan.Stamp, Filter: rules.NewFilter(new(schema.Matches)), Watcher: out.watcher}
		}
	} else {
		staging, err := e.schemas.get(ctx, run, lastStaging(run))
		if err != nil {
			return nil, err
		}
		sink.table, sink.descriptor = run.Request.Table.Staging(staging.table), staging.plan.Descriptor()
		out.encoder = staging.plan.NewEncoder(run.Work.ReadTime)
		out.encoder.Watcher = out.watcher
	}
	out.ship = shipper.New(shipper.Config{Name: "BigQuery", What: "rows"}, sink.export, batching)
	return out, nil
}

// add queues a page's rows, and releases it.
func (st *stager) add(ctx context.Context, page source.Page) (err error) {
	defer page.Release()
	for _, entity := range page.Entities {
		c := st.chunk()
		if st.encoder != nil {
			c.data, err = st.encoder.Append(c.data, entity)
		} else {
			c.data, err = st.lister.Append(c.data, entity)
		}
		if err != nil {
			return source.Unreadable(err)
		}
		if err := st.endRow(ctx); err != nil {
			return err
		}
	}
	for _, key := range page.Missing {
		c := st.chunk()
		c.data = st.encoder.AppendDelete(c.data, key)
		if err := st.endRow(ctx); err != nil {
			return err
		}
	}
	if st.encoder == nil {
		st.counts.KeysListed += int64(len(page.Entities))
		return nil
	}
	if st.counts.StagedKeys += int64(len(page.Entities) + len(page.Missing)); !st.reread {
		st.counts.EntitiesRead += int64(len(page.Entities))
	}
	return nil
}

func (st *stager) chunk() *chunk {
	if st.current == nil {
		st.current = chunks.Get().(*chunk)
		st.current.data, st.current.ends = st.current.data[:0], st.current.ends[:0]
	}
	return st.current
}

func (st *stager) endRow(ctx context.Context) error {
	st.current.ends = append(st.current.ends, len(st.current.data))
	if len(st.current.data) < chunkBytes {
		return nil
	}
	return st.send(ctx)
}

func (st *stager) send(ctx context.Context) error {
	size := len(st.current.data)
	receipt, err := st.ship.Send(ctx, st.current, size)
	if err != nil {
		return err
	}
	st.current = nil
	st.counts.StagedBytes += int64(size)
	if n := len(st.receipts); n == 0 || st.receipts[n-1] != receipt {
		st.receipts = append(st.receipts, receipt)
	}
	// The shipper's queue is bounded, so the oldest batch has been sent. Checking it now reveals a failure early.
	if len(st.receipts) > batching.Queue+1 {
		receipt, st.receipts = st.receipts[0], st.receipts[1:]
		return receipt.Wait(ctx)
	}
	return nil
}

// close returns nil only when BigQuery has acknowledged every row.
func (st *stager) close(ctx context.Context) error {
	var err error
	if st.current != nil {
		err = st.send(ctx)
	}
	if err := errors.Join(err, st.ship.Close(ctx)); err != nil {
		return err
	}
	for _, receipt := range st.receipts {
		if err := receipt.Wait(ctx); err != nil {
			return err
		}
	}
	return nil
}

// result returns what was staged, and the shape of any entities that did not fit the columns.
func (st *stager) result() (runstate.Counts, *schema.Profile) {
	if st.counts.Stamps = st.watcher.Evidence(); st.encoder == nil {
		return st.counts, nil
	}
	st.counts.Report = st.encoder.Report()
	return st.counts, st.encoder.Profile()
}

// A sink is a stager's exporter.
type sink struct {
	warehouse  *warehouse.Warehouse
	table      bqname.Ref
	descriptor *descriptorpb.DescriptorProto
	troubled   func(ctx context.Context, trouble string) // with "" once it is over

	rows      [][]byte
	failures  int // in a row
	refusals  int
	permanent error
}

func (k *sink) export(ctx context.Context, batch []*chunk) error {
	if k.permanent != nil {
		return k.permanent
	}
	k.rows = k.rows[:0]
	for _, c := range batch {
		start := 0
		for _, end := range c.ends {
			k.rows, start = append(k.rows, c.data[start:end]), end
		}
	}
	err := k.warehouse.Append(ctx, k.table, k.descriptor, k.rows)
	if err == nil {
		if k.failures >= failuresShown {
			k.troubled(ctx, "")
		}
		if k.failures == 0 { // gRPC may still be reading the rows of a failed try
			for _, c := range batch {
				chunks.Put(c)
			}
		}
		k.failures, k.refusals = 0, 0
		return nil
	}
	if refused, ok := errors.AsType[*warehouse.RefusedError](err); ok {
		if k.refusals++; k.refusals == refusalsBelieved {
			err = refused.Problem
		}
	}
	if k.failures++; problem.From(err) != nil || k.failures > appendRetries {
		k.permanent = shipper.Permanent(err)
		return k.permanent
	}
	if k.failures == failuresShown {
		k.troubled(ctx, fmt.Sprintf("%.500v", err))
	}
	return shipper.RetryAfter(err, min(longestAppendWait, shortestAppendWait<<min(k.failures-1, 10)))
}
