package bigquery

import (
	"context"
	"database/sql"
	"database/sql/driver"
	"errors"
	"fmt"
	"sync/atomic"

	"github.com/duckdb/duckdb-go/v2"
)

// fromQuery runs the SELECT that is passed as its parameter. The driver prepares every statement, and
// DuckDB plans it again to execute it. Passed this way, a SELECT is planned only once, and planning
// is most of the time that a statement on small tables takes.
const fromQuery = "FROM query($1)"

// idleConnections is how many connections a Server keeps for its next statements.
const idleConnections = 8

var schemaSerial atomic.Int64

// A database is one Server's schema in DuckDB. Each statement that is run on it commits by itself.
type database struct {
	session
	db     *sql.DB
	schema string
}

// A session runs statements, in a transaction or not.
type session struct {
	on interface {
		ExecContext(ctx context.Context, query string, args ...any) (sql.Result, error)
		QueryRowContext(ctx context.Context, query string, args ...any) *sql.Row
	}
}

func openDatabase() (*database, error) {
	connector, err := engine()
	if err != nil {
		return nil, err
	}
	schema := fmt.Sprint("server", schemaSerial.Add(1))
	db := sql.OpenDB(schemaConnector{connector, schema})
	db.SetMaxIdleConns(idleConnections)
	// The first connection creates the schema. Two that did so at once would conflict.
	if err := db.Ping(); err != nil {
		return nil, errors.Join(err, db.Close())
	}
	return &database{session{db}, db, schema}, nil
}

func (d *database) close() error {
	return errors.Join(d.exec(context.Background(), "DROP SCHEMA "+d.schema+" CASCADE"), d.db.Close())
}

func (s session) exec(ctx context.Context, statement string) error {
	_, err := s.on.ExecContext(ctx, statement)
	return err
}

// createAs creates a relation, or replaces it, with the rows of a query.
func (s session) createAs(ctx context.Context, relation, query string) error {
	_, err := s.on.ExecContext(ctx, "CREATE OR REPLACE TABLE "+relation+" AS "+fromQuery, query)
	return err
}

func (d *database) drop(relation string) {
	_ = d.exec(context.Background(), "DROP TABLE IF EXISTS "+relation) // a failure only costs memory
}

// numbers runs a query that yields one row of n integers.
func (s session) numbers(ctx context.Context, n int, query string) ([]int64, error) {
	numbers := make([]int64, n)
	return numbers, s.on.QueryRowContext(ctx, fromQuery, query).Scan(pointersTo(numbers)...)
}

func pointersTo[T any](values []T) []any {
	pointers := make([]any, len(values))
	for i := range values {
		pointers[i] = &values[i]
	}
	return pointers
}

// A transaction ends only when commit or end is called. No context cancels it, so its outcome is always known.
type transaction struct {
	session
	tx *sql.Tx
}

// begin starts a transaction, which sees the relations as they are at this moment.
func (d *database) begin() (*transaction, error) {
	tx, err := d.db.BeginTx(context.Background(), nil)
	if err != nil {
		return nil, err
	}
	return &transaction{session{tx}, tx}, nil
}

func (t *transaction) commit() error { return t.tx.Commit() }

// end undoes whatever has not been committed.
func (t *transaction) end() { _ = t.tx.Rollback() }

// bulkLoad adds the rows that produce emits to a relation.
func (d *database) bulkLoad(relation string, produce func(emit rowSink) error) error {
	conn, err := d.db.Conn(context.Background())
	if err != nil {
		return err
	}
	defer conn.Close()
	return conn.Raw(func(conn any) error {
		appender, err := duckdb.NewAppenderFromConn(conn.(driver.Conn), d.schema, relation)
		if err != nil {
			return err
		}
		return errors.Join(produce(appender.AppendRow), appender.Close())
	})
}
