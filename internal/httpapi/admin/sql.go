package admin

import (
	"context"
	"encoding/base64"
	"errors"
	"fmt"
	"math"
	"math/big"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"time"

	"cloud.google.com/go/bigquery"
	"google.golang.org/api/googleapi"
	"google.golang.org/api/iterator"

	"github.com/kindsync/kindsync/internal/bqsync"
	"github.com/kindsync/kindsync/internal/bqsync/bqname"
	"github.com/kindsync/kindsync/internal/bqsync/schema"
	"github.com/kindsync/kindsync/internal/httpapi/web"
)

const (
	shownRows     = 200
	shownRunes    = 2000 // of one value
	queryTimeout  = 30 * time.Second
	cancelTimeout = 5 * time.Second
)

type sqlPage struct {
	frame
	SQL    string
	Tables []bqsync.Followed
	Result *queryResult

	TablesProblem *web.Refusal
}

func (*sqlPage) QueryLink(table bqname.Ref) string { return queryLink(table) }

type queryResult struct {
	Columns bigquery.Schema
	Rows    [][]cell
	More    bool
	// Changed counts the rows that a statement such as DELETE has changed. It is nil for any other.
	Changed *int64
}

type cell struct {
	Text string
	Null bool
}

// firstQuery leaves out the bookkeeping columns, which would push a newcomer's own off the screen.
func firstQuery(table bqname.Ref) string {
	hidden := []string{schema.ColOrder, schema.ColParent, schema.ColID, schema.ColName, schema.ColVersion, schema.ColCreated, schema.ColUpdated, schema.ColTimestamp}
	return fmt.Sprintf("SELECT * EXCEPT (%s)\nFROM `%s.%s.%s`\nORDER BY %s\nLIMIT 50",
		strings.Join(hidden, ", "), table.Project, table.Dataset, table.Table, schema.ColOrder)
}

func queryLink(table bqname.Ref) string { return link("/admin/sql", "sql", firstQuery(table)) }

// showSQL only fills the box: a statement can change a table, so running one takes a POST.
func (p *pages) showSQL(w http.ResponseWriter, r *http.Request) error {
	return p.renderSQL(w, r, nil, nil)
}

func (p *pages) runSQL(w http.ResponseWriter, r *http.Request) error {
	result, err := p.query(r.Context(), r.Form.Get("sql"))
	if err != nil && outageOf(r) == nil {
		// The warehouse is the visitor's own, so its words are safe to show.
		message := err.Error()
		if refused, ok := errors.AsType[*googleapi.Error](err); ok {
			message = refused.Message
		}
		err = web.Refuse(http.StatusBadRequest, message, "Write GoogleSQL, and name a table as `project.dataset.table`.")
	}
	return p.renderSQL(w, r, result, err)
}

func (p *pages) renderSQL(w http.ResponseWriter, r *http.Request, result *queryResult, refusal error) error {
	page := &sqlPage{frame: newFrame(r, "SQL", refusal), SQL: r.Form.Get("sql"), Result: result}
	tables, err := p.tables(r.Context())
	page.Tables, page.TablesProblem = tables, explain(r, err)
	if !r.Form.Has("sql") && len(page.Tables) > 0 {
		page.SQL = firstQuery(page.Tables[0].Ref)
	}
	return p.render(w, "sql", page)
}

func (p *pages) query(ctx context.Context, sql string) (*queryResult, error) {
	ctx, cancel := context.WithTimeout(ctx, queryTimeout)
	defer cancel()
	job, err := p.SQL.Query(sql).Run(ctx)
	if err != nil {
		return nil, err
	}
	rows, err := job.Read(ctx)
	if ctx.Err() != nil {
		return nil, cancelJob(ctx, job)
	}
	if err != nil {
		return nil, err
	}
	status, err := job.Status(ctx)
	if err != nil {
		return nil, err
	}
	result := &queryResult{Changed: rowsChanged(status.Statistics)}
	for {
		var values []bigquery.Value
		err := rows.Next(&values)
		if err != nil && !errors.Is(err, iterator.Done) {
			return nil, err
		}
		if err != nil || len(result.Rows) == shownRows {
			result.Columns, result.More = rows.Schema, err == nil
			return result, nil
		}
		row := make([]cell, len(values))
		for i, value := range values {
			text, isString := value.(string)
			if !isString {
				text = literal(value, *rows.Schema[i])
			}
			if start := fmt.Sprintf("%.*s", shownRunes, text); start != text {
				text = start + "…"
			}
			row[i] = cell{Text: text, Null: value == nil}
		}
		result.Rows = append(result.Rows, row)
	}
}

func rowsChanged(statistics *bigquery.JobStatistics) *int64 {
	query, isQuery := statistics.Details.(*bigquery.QueryStatistics)
	if !isQuery || !slices.Contains([]string{"INSERT", "UPDATE", "DELETE", "MERGE"}, query.StatementType) {
		return nil
	}
	return &query.NumDMLAffectedRows
}

// cancelJob cancels a query that has timed out, which BigQuery would otherwise run to its end.
func cancelJob(ctx context.Context, job *bigquery.Job) error {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), cancelTimeout)
	defer cancel()
	if err := job.Cancel(ctx); err != nil {
		return fmt.Errorf("the query took more than %v and could not be cancelled: %w", queryTimeout, err)
	}
	return fmt.Errorf("the query took more than %v and was cancelled", queryTimeout)
}

// literal writes a value out exactly. Nothing passes through a float, so IDs above 2^53 keep their digits.
func literal(value bigquery.Value, field bigquery.FieldSchema) string {
	switch v := value.(type) {
	case nil:
		return "NULL"
	case []bigquery.Value:
		return composite(v, field)
	case string:
		if field.Type == bigquery.JSONFieldType {
			return v
		}
		return strconv.Quote(v)
	case []byte:
		return base64.StdEncoding.EncodeToString(v)
	case time.Time:
		return v.UTC().Format(time.RFC3339Nano)
	case float64:
		// Past these, the zeros would be too many to count.
		if size := math.Abs(v); size == 0 || 1e-9 <= size && size < 1e21 {
			return strconv.FormatFloat(v, 'f', -1, 64)
		}
	case *big.Rat:
		digits, _ := v.FloatPrec()
		return v.FloatString(digits)
	}
	return fmt.Sprint(value)
}

// composite writes an array or a record, both of which the client gives as a list.
func composite(values []bigquery.Value, field bigquery.FieldSchema) string {
	parts := make([]string, len(values))
	if field.Repeated {
		field.Repeated = false
		for i, element := range values {
			parts[i] = literal(element, field)
		}
		return "[" + strings.Join(parts, ", ") + "]"
	}
	for i, member := range values {
		parts[i] = field.Schema[i].Name + ": " + literal(member, *field.Schema[i])
	}
	return "{" + strings.Join(parts, ", ") + "}"
}
