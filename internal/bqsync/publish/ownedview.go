package publish

import (
	"cmp"
	"context"

	"cloud.google.com/go/bigquery"

	"github.com/kindsync/kindsync/internal/bqsync/bqname"
	"github.com/kindsync/kindsync/internal/bqsync/warehouse"
	"github.com/kindsync/kindsync/internal/problem"
)

// An OwnedView is an authorized view that the service maintains: a live, history or export view. Its methods never change or drop another
// table or view that has the same name.
type OwnedView struct {
	Warehouse *warehouse.Warehouse
	Ref       bqname.Ref
	// Owner is the label value that identifies the view as the service's.
	Owner       string
	Description string
	// Reads names the dataset that the view is authorized to read.
	Reads bqname.Ref
	// NameTaken is the Conflict to report if something else has the name.
	NameTaken *problem.Error
}

// Find returns the view, or nil if its name is free.
func (v OwnedView) Find(ctx context.Context) (*bigquery.TableMetadata, error) {
	found, err := v.Warehouse.Find(ctx, v.Ref)
	if found != nil && !warehouse.IsView(found, v.Owner) {
		return nil, v.NameTaken
	}
	return found, err
}

// Put creates or updates the view, and authorizes it. current is what Find returned. changed is valid even if authorizing fails.
func (v OwnedView) Put(ctx context.Context, sql string, current *bigquery.TableMetadata, stillWanted func(context.Context) error) (changed bool, err error) {
	// current was read before this check, so its ETag makes the update fail if a later worker has changed the view.
	if err := stillWanted(ctx); err != nil {
		return false, err
	}
	changed, err = v.Warehouse.PutView(ctx, warehouse.View{Ref: v.Ref, SQL: sql, Owner: v.Owner, Description: v.Description}, current)
	if err != nil {
		return false, err
	}
	return changed, v.Warehouse.Authorize(ctx, v.Reads, []bqname.Ref{v.Ref}, nil, changed)
}

// Remove drops the view, if it exists. It revokes the authorization first, or the next view of that name would inherit it.
func (v OwnedView) Remove(ctx context.Context, stillWanted func(context.Context) error) error {
	found, err := v.Find(ctx)
	if problem.Is(err, problem.Conflict) {
		err = nil
	}
	if err := cmp.Or(err, stillWanted(ctx)); err != nil {
		return err
	}
	if err := v.Warehouse.Authorize(ctx, v.Reads, nil, []bqname.Ref{v.Ref}, false); err != nil || found == nil {
		return err
	}
	return v.Warehouse.Drop(ctx, v.Ref)
}
