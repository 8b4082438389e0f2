package bigquery

import (
	"context"
	"database/sql"
	"database/sql/driver"
	"errors"
	"fmt"

	"github.com/duckdb/duckdb-go/v2"

	"github.com/kindsync/kindsync/internal/sandbox/bigquery/dialect"
)

const (
	noExtensions = "?autoinstall_known_extensions=false&autoload_known_extensions=false"
	// settings keep DuckDB in memory and away from the file system, and then lock its configuration.
	// The two optimizers that are off take quadratic time in a table's columns.
	// In immediate mode, a transaction takes its snapshot at BEGIN and not at its first read.
	settings = `SET temp_directory = ''; SET enable_external_access = false; SET GLOBAL immediate_transaction_mode = true;
		SET GLOBAL TimeZone = 'UTC'; SET GLOBAL max_expression_depth = 5000;
		SET disabled_optimizers = 'common_subexpressions,statistics_propagation'; SET lock_configuration = true`
	// fromQuery runs the SELECT that is passed as its parameter. The driver prepares every statement, and
	// DuckDB plans it again to execute it. Passed this way, a SELECT is planned only once, and planning
	// is most of the time that a statement on small tables takes.
	fromQuery = "FROM query($1)"
)

// A database is a DuckDB instance. Each statement that is run on it commits by itself.
type database struct {
	session
	db *sql.DB
}

// A session runs statements, in a transaction or not.
type session struct {
	on interface {
		ExecContext(ctx context.Context, query string, args ...any) (sql.Result, error)
		QueryRowContext(ctx context.Context, query string, args ...any) *sql.Row
	}
}

func openDatabase() (*database, error) {
	db, err := sql.Open("duckdb", noExtensions)
	if err != nil {
		return nil, fmt.Errorf("open DuckDB: %w", err)
	}
	conn, err := db.Conn(context.Background())
	if err != nil {
		return nil, errors.Join(err, db.Close())
	}
	_, err = conn.ExecContext(context.Background(), settings)
	text, typeErr := duckdb.NewTypeInfo(duckdb.TYPE_VARCHAR)
	for name, run := range dialect.Helpers() {
		err = errors.Join(err, duckdb.RegisterScalarUDF(conn, name, helper{run, text}))
	}
	if err := errors.Join(err, typeErr, conn.Close()); err != nil {
		return nil, errors.Join(fmt.Errorf("set up DuckDB: %w", err), db.Close())
	}
	return &database{session{db}, db}, nil
}

func (d *database) close() error { return d.db.Close() }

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
		appender, err := duckdb.NewAppenderFromConn(conn.(driver.Conn), "", relation)
		if err != nil {
			return err
		}
		return errors.Join(produce(appender.AppendRow), appender.Close())
	})
}

// A helper offers one of the dialect's functions to DuckDB.
type helper struct {
	run  dialect.Helper
	text duckdb.TypeInfo
}

func (h helper) Config() duckdb.ScalarFuncConfig {
	return duckdb.ScalarFuncConfig{InputTypeInfos: []duckdb.TypeInfo{h.text, h.text}, ResultTypeInfo: h.text}
}

func (h helper) Executor() duckdb.ScalarFuncExecutor {
	return duckdb.ScalarFuncExecutor{RowExecutor: func(args []driver.Value) (any, error) {
		result, err := h.run(args[0].(string), args[1].(string))
		if result == nil || err != nil {
			return nil, err
		}
		return []byte(*result), nil
	}}
}
