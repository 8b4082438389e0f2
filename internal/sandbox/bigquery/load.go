package bigquery

import (
	"context"
	"database/sql/driver"
	"fmt"
	"math"
	"math/big"
	"reflect"
	"slices"
	"strings"
	"time"

	"github.com/duckdb/duckdb-go/v2"

	"github.com/kindsync/kindsync/internal/sandbox/bigquery/dialect"
)

// Metadata calls and appends never wait for DuckDB. They change only the
// catalog, and DuckDB catches up before the next read or in the background.

// backlogBytes is how much a table may have pending before it is loaded in the background.
const backlogBytes = 32 << 20

// sumsPerQuery is small because DuckDB plans aggregates in quadratic time.
const sumsPerQuery = 400

type rowSink func(row ...driver.Value) error

// A batch is accepted rows in the form in which they came.
type batch struct {
	number      int64 // in order of acceptance, over all tables
	rows, bytes int64
	schema      schemaVersion // under which they were accepted
	decode      func(emit rowSink) error
}

func (s *Server) accept(t *table, b batch) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.batches++
	b.number = s.batches
	t.pending = append(t.pending, b)
	if _, bytes := t.pendingSize(); bytes > backlogBytes {
		s.requestChores()
	}
}

func (s *Server) requestChores() {
	select {
	case s.chores <- struct{}{}:
	default:
	}
}

func (s *Server) doChores() {
	for {
		select {
		case <-s.ctx.Done():
			return
		case <-s.chores:
		}
		discarded, backlogged := s.takeChores()
		for _, t := range discarded {
			t.locks.store.Lock()
			if t.stored != nil {
				s.database.drop(t.relation)
			}
			t.locks.store.Unlock()
		}
		for _, t := range backlogged {
			t.locks.store.Lock()
			if found, version, _ := s.lookUp(t.id); found == t {
				_ = s.load(t, version) // the next read reports a failure
			}
			t.locks.store.Unlock()
		}
	}
}

func (s *Server) takeChores() (discarded, backlogged []*table) {
	s.mu.Lock()
	defer s.mu.Unlock()
	discarded, s.discarded = s.discarded, nil
	for _, d := range s.datasets {
		for _, t := range d.tables {
			if _, bytes := t.pendingSize(); bytes > backlogBytes {
				backlogged = append(backlogged, t)
			}
		}
	}
	return discarded, backlogged
}

// load gives a table's relation a schema and the rows accepted under it. The caller holds the table's store.
func (s *Server) load(t *table, version schemaVersion) error {
	return s.loadUpTo(t, version, math.MaxInt64)
}

// loadUpTo leaves out the batches whose number is above last.
func (s *Server) loadUpTo(t *table, version schemaVersion, last int64) error {
	if t.damage == nil && len(version.fields) > 0 {
		t.damage = s.loadPending(t, version, last)
	}
	return t.damage
}

func (s *Server) loadPending(t *table, version schemaVersion, last int64) error {
	if err := s.reshape(t, version); err != nil {
		return err
	}
	s.mu.Lock()
	t.reveal(hiddenBatch.isDue)
	var batches []batch
	for len(t.pending) > 0 && t.pending[0].number <= last && !t.pending[0].schema.since.After(version.since) {
		b := t.pending[0]
		t.pending[0], t.pending = batch{}, t.pending[1:]
		batches, t.rows, t.bytes = append(batches, b), t.rows+b.rows, t.bytes+b.bytes
	}
	s.mu.Unlock()
	for len(batches) > 0 {
		n := 1
		for n < len(batches) && batches[n].schema.schema == batches[0].schema.schema {
			n++
		}
		t.loads, t.columnBytes = t.loads+1, nil
		if err := s.loadBatches(t, batches[:n]); err != nil {
			return fmt.Errorf("load streamed rows into %s: %w", t.id, err)
		}
		batches = batches[n:]
	}
	return nil
}

// loadBatches loads batches of one schema, by way of a scratch relation if the table's schema has changed since.
func (s *Server) loadBatches(t *table, batches []batch) error {
	produce := func(emit rowSink) error {
		for _, b := range batches {
			if err := b.decode(emit); err != nil {
				return err
			}
		}
		return nil
	}
	accepted := batches[0].schema
	if accepted.schema == t.stored.schema {
		return s.database.bulkLoad(t.relation, produce)
	}
	scratch := &table{relation: s.unique("scratch")}
	defer s.database.drop(scratch.relation)
	if err := s.reshape(scratch, accepted); err != nil {
		return err
	}
	if err := s.database.bulkLoad(scratch.relation, produce); err != nil {
		return err
	}
	return s.database.exec(s.ctx, "INSERT INTO "+t.relation+" SELECT "+dialect.Reshape(accepted.fields, t.stored.fields)+" FROM "+scratch.relation)
}

func (s *Server) reshape(t *table, version schemaVersion) error {
	var rows string
	var columnBytes []int64
	switch {
	case t.stored == nil:
		rows, columnBytes = emptyRows(version.fields), make([]int64, len(version.fields))
	case t.stored.schema == version.schema || reflect.DeepEqual(t.stored.fields, version.fields):
		t.stored = &version
		return nil
	default:
		rows = "SELECT " + dialect.Reshape(t.stored.fields, version.fields) + " FROM " + t.relation
	}
	if err := s.database.createAs(s.ctx, t.relation, rows); err != nil {
		return err
	}
	t.stored = &version
	t.replaced(columnBytes)
	return nil
}

// measure counts a loaded table's rows and logical bytes. The caller holds the table's store.
func (s *Server) measure(t *table) error {
	if t.stored == nil {
		return nil
	}
	if err := s.expirePartitions(t); err != nil || t.columnBytes != nil {
		return err
	}
	sizes, err := s.database.sizesOf(context.Background(), t.stored.fields, t.relation)
	if err != nil {
		return err
	}
	s.setSizes(t, sizes)
	return nil
}

// setSizes stores a result of sizesOf. The caller holds the table's store.
func (s *Server) setSizes(t *table, sizes []int64) {
	t.columnBytes = sizes[1:]
	s.mu.Lock()
	defer s.mu.Unlock()
	t.rows, t.bytes = sizes[0], 0
	for _, n := range t.columnBytes {
		t.bytes += n
	}
}

// sizesOf returns the number of rows in a FROM clause, and then the logical bytes of each column.
func (s session) sizesOf(ctx context.Context, fields []dialect.Field, from string) ([]int64, error) {
	sums := []string{"count(*)"}
	for i, f := range fields {
		sums = append(sums, dialect.SizeOf(dialect.ColumnName(i), f.Type))
	}
	var sizes []int64
	for some := range slices.Chunk(sums, sumsPerQuery) {
		numbers, err := s.numbers(ctx, len(some), "SELECT "+strings.Join(some, ", ")+" FROM "+from)
		if err != nil {
			return nil, err
		}
		if sizes = append(sizes, numbers...); sizes[0] == 0 {
			sizes = make([]int64, len(sums))
			break
		}
	}
	return sizes, nil
}

// ready loads and measures a table, so that it can be read. The caller holds the table's store.
func (s *Server) ready(t *table, version schemaVersion) error {
	if err := s.load(t, version); err != nil {
		return err
	}
	return s.measure(t)
}

// cellOf parses the text form of a scalar into what the appender takes.
func cellOf(kind dialect.Kind, text string) (driver.Value, error) {
	parsed, err := dialect.ParseScalar(kind, text)
	if err != nil {
		return nil, fmt.Errorf("invalid %s value", kind)
	}
	switch v := parsed.(type) {
	case string:
		return []byte(v), nil // as a string it would end at its first NUL
	case *big.Rat:
		scaled, _ := new(big.Int).SetString(strings.Replace(v.FloatString(9), ".", "", 1), 10)
		return duckdb.Decimal{Width: 38, Scale: 9, Value: scaled}, nil
	}
	return parsed, nil
}

func checkMicros(micros int64) error {
	if micros < dialect.MinMicros || micros > dialect.MaxMicros {
		return fmt.Errorf("timestamp is out of range: the limits are %s and %s",
			time.UnixMicro(dialect.MinMicros).UTC().Format(time.RFC3339Nano), time.UnixMicro(dialect.MaxMicros).UTC().Format(time.RFC3339Nano))
	}
	return nil
}

// completeRow gives absent arrays their empty value and refuses absent REQUIRED fields.
func completeRow(row []driver.Value, fields []dialect.Field) error {
	for i := range row {
		switch f := &fields[i]; {
		case row[i] != nil:
		case f.Required:
			return fmt.Errorf("missing required field: %s", f.Name)
		case f.Type.Kind == dialect.Array:
			row[i] = emptyArray
		}
	}
	return nil
}

var emptyArray driver.Value = []any{}

func structCell(row []driver.Value) driver.Value {
	cell := make(map[string]any, len(row))
	for i, v := range row {
		cell[dialect.FieldName(i)] = v
	}
	return cell
}
