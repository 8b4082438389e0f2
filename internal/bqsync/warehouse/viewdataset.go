package warehouse

import (
	"cmp"
	"context"
	"slices"

	"cloud.google.com/go/bigquery"

	"github.com/kindsync/kindsync/internal/bqsync/bqname"
)

// EnsureViewDataset creates a view's dataset, if it is missing, in the location of the table's dataset and with the same access. BigQuery's
// default access would let all of the project's viewers read the table through the view.
func (w *Warehouse) EnsureViewDataset(ctx context.Context, view, table bqname.Ref) error {
	found, err := w.FindDataset(ctx, view)
	if err != nil || found != nil {
		return err
	}
	beside, err := w.FindDataset(ctx, table)
	if err != nil || beside == nil {
		return cmp.Or(err, missingDataset(table))
	}
	// Entries without a role are for authorized views and the like.
	access := slices.DeleteFunc(slices.Clone(beside.Access), func(e *bigquery.AccessEntry) bool { return e.Role == "" })
	_, err = w.createDataset(ctx, view, &bigquery.DatasetMetadata{
		Location: beside.Location, Access: access, Description: "Views of " + table.Dataset + " in the shape of loaded exports, kept by Kindsync.",
	})
	return err
}
