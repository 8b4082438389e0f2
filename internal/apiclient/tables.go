package apiclient

import (
	"context"
	"encoding/json"
	"errors"
	"net/http"
	"time"
)

// A Table is a table that the service syncs.
type Table struct {
	Reply
	Table, Kind, State, Every, Run string
	SyncedAt, NextSync             time.Time
	Error                          *Problem
}

// IsCurrent reports whether the table needs nobody's attention.
func (t *Table) IsCurrent() bool { return t.State == "ok" }

// Tables lists a dataset's tables, or every table if dataset is the zero Dataset. maxAge may be empty.
func (c *Client) Tables(ctx context.Context, dataset Dataset, maxAge string) ([]*Table, error) {
	query := dataset.Parameters()
	if maxAge != "" {
		query.Set("maxAge", maxAge)
	}
	list, err := fetch[struct {
		Reply
		Tables []json.RawMessage
	}](ctx, c, call{method: http.MethodGet, path: "/tables", query: query})
	if refusal, ok := errors.AsType[*Error](err); ok && refusal.Refused && refusal.status == http.StatusNotFound {
		return nil, nil // the dataset has no table
	} else if err != nil {
		return nil, err
	}
	tables := make([]*Table, len(list.Tables))
	for i, entry := range list.Tables {
		if tables[i], err = decode[Table](c, entry); err != nil {
			return nil, err
		}
	}
	return tables, nil
}
