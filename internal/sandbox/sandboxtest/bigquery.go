package sandboxtest

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"strings"

	"cloud.google.com/go/bigquery"
	"google.golang.org/api/googleapi"
	"google.golang.org/api/iterator"

	"github.com/kindsync/kindsync/internal/bqsync/bqname"
	"github.com/kindsync/kindsync/internal/bqsync/keypath"
	"github.com/kindsync/kindsync/internal/rowcheck"
)

// A Row is a row by column name.
type Row = map[string]bigquery.Value

func isNotFound(err error) bool {
	api, ok := errors.AsType[*googleapi.Error](err)
	return ok && api.Code == http.StatusNotFound
}

// Table returns the table of the Env's kind.
func (e *Env) Table() *bigquery.Table {
	return e.BigQuery.DatasetInProject(e.Project, e.Dataset).Table(bqname.OfKind(e.Kind))
}

// Metadata returns the metadata of the Env's table, or nil if there is no table.
func (e *Env) Metadata() *bigquery.TableMetadata {
	e.TB.Helper()
	table, err := e.Table().Metadata(context.Background())
	if !isNotFound(err) {
		e.Must(err)
	}
	return table
}

// Rows reads every row of the Env's table.
func (e *Env) Rows() []Row {
	e.TB.Helper()
	return collect[Row](e, e.Table().Read(context.Background()))
}

func collect[T any](e *Env, rows *bigquery.RowIterator) (all []T) {
	e.TB.Helper()
	for {
		var row T
		err := rows.Next(&row)
		if errors.Is(err, iterator.Done) {
			return all
		}
		e.Must(err)
		all = append(all, row)
	}
}

// View returns the view of the Env's table that has a suffix such as "_live".
func (e *Env) View(suffix string) *bigquery.Table {
	return e.BigQuery.DatasetInProject(e.Project, e.Dataset).Table(bqname.OfKind(e.Kind) + suffix)
}

// HasView reports whether a view or a table has the name that View gives.
func (e *Env) HasView(suffix string) bool {
	e.TB.Helper()
	_, err := e.View(suffix).Metadata(context.Background())
	if !isNotFound(err) {
		e.Must(err)
	}
	return err == nil
}

// ViewRows reads every row of the view with a suffix.
func (e *Env) ViewRows(suffix string) (bigquery.Schema, []Row) {
	e.TB.Helper()
	rows, err := e.BigQuery.Query("SELECT * FROM " + e.quoted(suffix)).Read(context.Background())
	e.Must(err)
	all := collect[Row](e, rows)
	return rows.Schema, all
}

func (e *Env) quoted(suffix string) string {
	return fmt.Sprintf("`%s.%s.%s`", e.Project, e.Dataset, e.View(suffix).TableID)
}

// Query runs SQL in which $T stands for the Env's table, and $L and $H for its live and history views.
// It returns the result's rows as text: "[[1 a] [2 <nil>]]".
func (e *Env) Query(sql string) string {
	e.TB.Helper()
	rows, err := e.BigQuery.Query(strings.NewReplacer("$T", e.quoted(""), "$L", e.quoted("_live"), "$H", e.quoted("_history")).Replace(sql)).Read(context.Background())
	e.Must(err)
	if !strings.HasPrefix(sql, "SELECT") {
		return ""
	}
	return fmt.Sprint(collect[[]bigquery.Value](e, rows))
}

// WantQuery fails the test unless Query gives want.
func (e *Env) WantQuery(sql, want string) {
	e.TB.Helper()
	if got := e.Query(sql); got != want {
		e.TB.Errorf("%s\n got %s\nwant %s", sql, got, want)
	}
}

// StagingTables lists the tables in the staging dataset.
func (e *Env) StagingTables() (names []string) {
	e.TB.Helper()
	for tables := e.BigQuery.DatasetInProject(e.Project, e.Dataset+"_kindsync").Tables(context.Background()); ; {
		table, err := tables.Next()
		if errors.Is(err, iterator.Done) || isNotFound(err) {
			return names
		}
		e.Must(err)
		names = append(names, table.TableID)
	}
}

// StagedRows reads every row of a table in the staging dataset.
func (e *Env) StagedRows(name string) []Row {
	e.TB.Helper()
	return collect[Row](e, e.BigQuery.DatasetInProject(e.Project, e.Dataset+"_kindsync").Table(name).Read(context.Background()))
}

// WantEqual fails the test unless the table has exactly one row for each entity, and that row has all of its values.
func (e *Env) WantEqual(s Snapshot) {
	e.TB.Helper()
	e.Must(e.Difference(s))
}

// Difference returns the first way in which the table differs from the snapshot, or nil.
func (e *Env) Difference(s Snapshot) error {
	e.TB.Helper()
	table := e.Metadata()
	if table == nil {
		return errors.New("there is no table")
	}
	return e.difference(table.Schema, e.Rows(), s)
}

// LiveDifference is Difference for the live view.
func (e *Env) LiveDifference(s Snapshot) error {
	e.TB.Helper()
	_, rows := e.ViewRows("_live")
	return e.difference(e.Metadata().Schema, rows, s) // only the table's columns say which property they hold
}

func (e *Env) difference(columns bigquery.Schema, all []Row, s Snapshot) error {
	e.TB.Helper()
	rows := map[string]Row{}
	for _, row := range all {
		id := fmt.Sprint(row["__namespace__"], " ", row["__key__"])
		if rows[id] != nil {
			return fmt.Errorf("%s has two rows", id)
		}
		if row["__deleted__"] == nil {
			rows[id] = row
		}
	}
	for _, result := range e.results(s) {
		key := result.GetEntity().GetKey()
		id := key.GetPartitionId().GetNamespaceId() + " " + keypath.Text(key)
		row := rows[id]
		if row == nil {
			return fmt.Errorf("%s has no row", id)
		}
		if err := rowcheck.Check(columns, row, result.GetEntity()); err != nil {
			return fmt.Errorf("%s: %w", id, err)
		}
		if row["__version__"] != result.GetVersion() {
			return fmt.Errorf("%s has version %d, but its row has %v", id, result.GetVersion(), row["__version__"])
		}
		delete(rows, id)
	}
	for id := range rows {
		return fmt.Errorf("%s and %d more have a row but no entity", id, len(rows)-1)
	}
	return nil
}
