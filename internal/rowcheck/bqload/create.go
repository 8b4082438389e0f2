package bqload

import (
	"context"
	"encoding/json"
	"fmt"
	"strconv"
	"time"

	"cloud.google.com/go/bigquery"
)

// A request may have 10 MB and 50,000 rows. Even with the smallest rows, this many bytes stay within both limits.
const batchBytes = 2 << 20

// Create makes the table at destination, whose dataset must exist, and fills it.
// It streams the rows, which the stand-in, unlike BigQuery, lets DML change at once.
func (t Table) Create(ctx context.Context, destination *bigquery.Table) error {
	if err := destination.Create(ctx, &bigquery.TableMetadata{Schema: t.Schema}); err != nil {
		return fmt.Errorf("create %s: %w", destination.TableID, err)
	}
	var batch []savedRow
	size := 0
	for i, row := range t.Rows {
		saved := savedRow(exact(row).(Row))
		text, err := json.Marshal(saved)
		if err != nil {
			return err
		}
		batch, size = append(batch, saved), size+len(text)
		if size >= batchBytes || i == len(t.Rows)-1 {
			if err := destination.Inserter().Put(ctx, batch); err != nil {
				return fmt.Errorf("fill %s: %w", destination.TableID, err)
			}
			batch, size = nil, 0
		}
	}
	return nil
}

type savedRow Row

func (r savedRow) Save() (Row, string, error) { return r, bigquery.NoDedupeID, nil }

// exact turns into text the values that a JSON number would round or cannot represent.
func exact(cell bigquery.Value) bigquery.Value {
	switch v := cell.(type) {
	case int64:
		return strconv.FormatInt(v, 10)
	case float64:
		return strconv.FormatFloat(v, 'g', -1, 64)
	case time.Time:
		return v.Format(time.RFC3339Nano)
	case []bigquery.Value:
		elements := make([]bigquery.Value, len(v))
		for i, element := range v {
			elements[i] = exact(element)
		}
		return elements
	case Row:
		fields := make(Row, len(v))
		for name, field := range v {
			fields[name] = exact(field)
		}
		return fields
	}
	return cell
}
