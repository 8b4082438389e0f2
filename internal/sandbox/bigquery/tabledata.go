package bigquery

import (
	"cmp"
	"context"
	"encoding/base64"
	"encoding/json"
	"fmt"
	"math"
	"math/big"
	"strconv"
	"strings"
	"time"

	"github.com/duckdb/duckdb-go/v2"
	bq "google.golang.org/api/bigquery/v2"

	"github.com/kindsync/kindsync/internal/sandbox/bigquery/dialect"
)

const (
	maxPageRows  = 100000
	maxPageBytes = 10 << 20
)

// A pageRequest says which rows to return, and how to write timestamps.
type pageRequest struct {
	start, limit int64
	format       bq.DataFormatOptions
}

func (r request) pageRequest() (pageRequest, error) {
	if r.param("selectedFields") != "" {
		return pageRequest{}, errUnimplemented("selectedFields")
	}
	index, indexErr := r.number("startIndex", 0)
	start, tokenErr := r.number("pageToken", index)
	limit, limitErr := r.number("maxResults", maxPageRows)
	micros, formatErr := r.flag("formatOptions.useInt64Timestamp")
	return pageRequest{start, limit, bq.DataFormatOptions{
		UseInt64Timestamp:     micros,
		TimestampOutputFormat: r.param("formatOptions.timestampOutputFormat"),
	}}, cmp.Or(indexErr, tokenErr, limitErr, formatErr)
}

// The generated row types would leave out nulls, and are slow to encode.
type (
	wireRow struct {
		F []wireCell `json:"f"`
	}
	wireCell struct {
		V any `json:"v"`
	}
	page struct {
		Rows      []wireRow `json:"rows,omitempty"`
		TotalRows int64     `json:"totalRows,string"`
		PageToken string    `json:"pageToken,omitempty"`
	}
)

// within returns a reply with the page's members and those of another.
func (p *page) within(other any) (any, error) {
	head, err := json.Marshal(other)
	if err != nil {
		return nil, err
	}
	members := map[string]any{"totalRows": strconv.FormatInt(p.TotalRows, 10)}
	if p.Rows != nil {
		members["rows"] = p.Rows
	}
	if p.PageToken != "" {
		members["pageToken"] = p.PageToken
	}
	return members, decode(head, &members)
}

func (s *Server) listTableData(r request) (any, error) {
	want, err := r.pageRequest()
	if err != nil {
		return nil, err
	}
	return s.readPage(r.Context(), r.tableID(), want)
}

func (s *Server) readPage(ctx context.Context, id tableID, want pageRequest) (*page, error) {
	defer s.lockStore(id)()
	t, version, err := s.lookUp(id)
	if err != nil {
		return nil, err
	}
	if t.isView {
		return nil, errInvalid("Cannot list a table of type VIEW.")
	}
	if err := s.ready(t, version); err != nil {
		return nil, err
	}
	p := &page{TotalRows: t.rows}
	if want.start >= t.rows || want.limit == 0 {
		return p, nil
	}
	limit := min(want.limit, maxPageRows, 1+maxPageBytes/(1+t.bytes/t.rows))
	rows, err := s.database.db.QueryContext(ctx, fromQuery, fmt.Sprintf("SELECT * FROM %s LIMIT %d OFFSET %d", t.relation, limit, want.start))
	if err != nil {
		return nil, err
	}
	defer rows.Close()
	values := make([]any, len(version.fields))
	pointers := pointersTo(values)
	for rows.Next() {
		if err := rows.Scan(pointers...); err != nil {
			return nil, err
		}
		p.Rows = append(p.Rows, want.row(version.fields, func(i int) any { return values[i] }))
	}
	if next := want.start + limit; next < t.rows {
		p.PageToken = strconv.FormatInt(next, 10)
	}
	return p, rows.Err()
}

func (want pageRequest) row(fields []dialect.Field, value func(i int) any) wireRow {
	cells := make([]wireCell, len(fields))
	for i, f := range fields {
		cells[i].V = want.cell(f.Type, value(i))
	}
	return wireRow{cells}
}

func (want pageRequest) cell(typ *dialect.Type, value any) any {
	switch v := value.(type) {
	case []any:
		cells := make([]wireCell, len(v))
		for i, element := range v {
			cells[i].V = want.cell(typ.Elem, element)
		}
		return cells
	case map[string]any:
		return want.row(typ.Fields, func(i int) any { return v[dialect.FieldName(i)] })
	case []byte:
		return base64.StdEncoding.EncodeToString(v)
	case float64:
		if math.IsInf(v, 0) {
			return map[bool]string{true: "Infinity", false: "-Infinity"}[v > 0]
		}
		return strconv.FormatFloat(v, 'g', -1, 64)
	case duckdb.Decimal:
		return strings.TrimSuffix(strings.TrimRight(new(big.Rat).SetFrac(v.Value, big.NewInt(1e9)).FloatString(9), "0"), ".")
	case time.Time:
		return want.instant(typ.Kind, v.UTC())
	case nil, string:
		return v
	}
	return fmt.Sprint(value)
}

func (want pageRequest) instant(kind dialect.Kind, t time.Time) string {
	switch {
	case kind == dialect.Date:
		return t.Format(time.DateOnly)
	case kind == dialect.Time:
		return strings.TrimSuffix(t.Format("15:04:05.000000"), ".000000") // Python takes no other number of digits
	case kind == dialect.Datetime:
		return strings.TrimSuffix(t.Format("2006-01-02T15:04:05.000000"), ".000000")
	case want.format.TimestampOutputFormat == "ISO8601_STRING":
		return t.Format("2006-01-02T15:04:05.000000Z")
	case want.format.TimestampOutputFormat == "INT64", want.format.UseInt64Timestamp:
		return strconv.FormatInt(t.UnixMicro(), 10)
	}
	return big.NewRat(t.UnixMicro(), 1e6).FloatString(6)
}
