package bigquery

import (
	"context"
	"database/sql"
	"database/sql/driver"
	"errors"
	"fmt"
	"sync"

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
)

// engine returns the DuckDB instance that every Server of the process shares, each in a schema of its own.
// Tests start hundreds of Servers, and an instance is slow to start. It is never closed.
var engine = sync.OnceValues(func() (driver.Connector, error) {
	connector, err := duckdb.NewConnector(noExtensions, nil)
	if err != nil {
		return nil, fmt.Errorf("open DuckDB: %w", err)
	}
	db := sql.OpenDB(schemaConnector{connector, "setup"})
	if err := errors.Join(setUp(db), db.Close()); err != nil {
		return nil, errors.Join(fmt.Errorf("set up DuckDB: %w", err), connector.Close())
	}
	return connector, nil
})

func setUp(db *sql.DB) error {
	conn, err := db.Conn(context.Background())
	if err != nil {
		return err
	}
	_, err = conn.ExecContext(context.Background(), settings)
	text, typeErr := duckdb.NewTypeInfo(duckdb.TYPE_VARCHAR)
	for name, run := range dialect.Helpers() {
		err = errors.Join(err, duckdb.RegisterScalarUDF(conn, name, helper{run, text}))
	}
	return errors.Join(err, typeErr, conn.Close())
}

// A schemaConnector makes connections that work in one schema. It has no Close method,
// so closing a pool of them leaves the instance open.
type schemaConnector struct {
	driver.Connector
	schema string
}

func (c schemaConnector) Connect(ctx context.Context) (driver.Conn, error) {
	conn, err := c.Connector.Connect(ctx)
	if err != nil {
		return nil, err
	}
	use := fmt.Sprintf("CREATE SCHEMA IF NOT EXISTS %s; USE %[1]s", c.schema)
	if _, err := conn.(driver.ExecerContext).ExecContext(ctx, use, nil); err != nil {
		return nil, errors.Join(err, conn.Close())
	}
	return conn, nil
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
