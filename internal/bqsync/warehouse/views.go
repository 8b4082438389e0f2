package warehouse

import (
	"context"
	"fmt"
	"net/http"
	"slices"
	"time"

	"cloud.google.com/go/bigquery"
	"github.com/googleapis/gax-go/v2"
	bigqueryapi "google.golang.org/api/bigquery/v2"

	"github.com/kindsync/kindsync/internal/bqsync/bqname"
)

// MaxViewBytes is the most SQL that a view can have.
const MaxViewBytes = 256_000

// A View describes a view that the service maintains.
type View struct {
	Ref                     bqname.Ref
	SQL, Description, Owner string
}

// IsView reports whether a table is a view that has the given owner.
func IsView(table *bigquery.TableMetadata, owner string) bool {
	return table.Type == bigquery.ViewTable && table.Labels[OwnerLabel] == owner
}

// PutView creates the view if current is nil. Otherwise it updates the view, and fails if that has changed since current was read. It
// reports whether a change was needed.
func (w *Warehouse) PutView(ctx context.Context, view View, current *bigquery.TableMetadata) (changed bool, err error) {
	if current == nil {
		created, err := w.Create(ctx, view.Ref, &bigquery.TableMetadata{ViewQuery: view.SQL, Description: view.Description, Labels: map[string]string{OwnerLabel: view.Owner}})
		if err == nil && !created {
			err = fmt.Errorf("table %s appeared meanwhile", view.Ref) // the next attempt checks who owns it
		}
		return true, err
	}
	if current.ViewQuery == view.SQL && current.ExpirationTime.IsZero() {
		return false, nil
	}
	update := Expiries{Table: !current.ExpirationTime.IsZero()}.removal(current)
	update.View = restView(view.SQL)
	return true, explain("update view "+view.Ref.String(), w.patch(ctx, view.Ref, update, current.ETag))
}

func restView(sql string) *bigqueryapi.ViewDefinition {
	return &bigqueryapi.ViewDefinition{Query: sql, ForceSendFields: []string{"UseLegacySql"}}
}

// Authorize makes the granted views authorized views of the dataset read, and removes the revoked ones. With renew it writes the access
// list even if that is unchanged, because an updated view may need to be authorized again.
func (w *Warehouse) Authorize(ctx context.Context, read bqname.Ref, granted, revoked []bqname.Ref, renew bool) error {
	update := func(ctx context.Context, _ gax.CallSettings) error {
		dataset, err := w.FindDataset(ctx, read)
		if err != nil || dataset == nil {
			return err
		}
		access, changed := withViews(dataset.Access, granted, revoked)
		if !changed && !renew {
			return nil
		}
		_, err = withCallTimeout(ctx, func(ctx context.Context) (*bigquery.DatasetMetadata, error) {
			return w.dataset(read).Update(ctx, bigquery.DatasetMetadataToUpdate{Access: access}, dataset.ETag)
		})
		return err
	}
	// All tables of the dataset share its access list, so retry if another run has changed it meanwhile.
	return explain("let views read dataset "+read.Dataset, gax.Invoke(ctx, update, gax.WithRetry(func() gax.Retryer {
		return gax.OnHTTPCodes(gax.Backoff{Initial: 100 * time.Millisecond, Max: 5 * time.Second}, http.StatusPreconditionFailed)
	})))
}

func withViews(access []*bigquery.AccessEntry, granted, revoked []bqname.Ref) (after []*bigquery.AccessEntry, changed bool) {
	after, missing := []*bigquery.AccessEntry{}, slices.Clone(granted)
	for _, entry := range access {
		var view bqname.Ref
		if entry.EntityType == bigquery.ViewEntity {
			view = bqname.Ref{Project: entry.View.ProjectID, Dataset: entry.View.DatasetID, Table: entry.View.TableID}
		}
		if missing = slices.DeleteFunc(missing, func(ref bqname.Ref) bool { return ref == view }); !slices.Contains(revoked, view) {
			after = append(after, entry)
		}
	}
	changed = len(after) < len(access) || len(missing) > 0
	for _, ref := range missing {
		after = append(after, &bigquery.AccessEntry{EntityType: bigquery.ViewEntity, View: &bigquery.Table{ProjectID: ref.Project, DatasetID: ref.Dataset, TableID: ref.Table}})
	}
	return after, changed
}
