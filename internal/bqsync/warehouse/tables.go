package warehouse

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"reflect"
	"slices"
	"time"

	"cloud.google.com/go/bigquery"
	bigqueryapi "google.golang.org/api/bigquery/v2"
	"google.golang.org/api/iterator"

	"github.com/kindsync/kindsync/internal/bqsync/bqname"
	"github.com/kindsync/kindsync/internal/parallel"
)

// OwnerLabel is the label that says which source a table mirrors.
const OwnerLabel = "kindsync"

// StagingLifetime is how long a staging table outlives a run that could not drop it.
const StagingLifetime = 7 * 24 * time.Hour

// Find returns a table's metadata, or nil if there is no such table.
func (w *Warehouse) Find(ctx context.Context, ref bqname.Ref) (table *bigquery.TableMetadata, err error) {
	ctx, cancel := context.WithTimeout(ctx, callTime)
	defer cancel()
	var masked *bigqueryapi.Table
	var errMasks error
	err = parallel.Do(
		func() (err error) { table, err = w.table(ref).Metadata(ctx); return err },
		func() error { masked, errMasks = w.findMasks(ctx, ref); return nil },
	)
	if err == nil && errMasks != nil {
		masked, err = w.findMasks(ctx, ref) // the client library retries its call, but findMasks does not
	}
	if hasStatus(err, http.StatusNotFound) {
		return nil, nil
	}
	if err != nil {
		return nil, explain("read table "+ref.String(), err)
	}
	if masked.Schema != nil {
		addMasks(table.Schema, masked.Schema.Fields)
	}
	return table, nil
}

// Create makes a table, or reports that one is already there. It has only the
// expiries and collations that it is given, whatever the dataset's defaults.
func (w *Warehouse) Create(ctx context.Context, ref bqname.Ref, table *bigquery.TableMetadata) (created bool, err error) {
	made, err := w.insert(ctx, ref, table)
	if hasStatus(err, http.StatusConflict) {
		return false, nil
	}
	if err != nil {
		return false, explainPolicies("create table "+ref.String(), table.Schema, err)
	}
	// The API cannot create a table without the dataset's default expiries, so they are removed afterwards.
	unwanted := Expiries{
		Table:      made.ExpirationTime != 0 && table.ExpirationTime.IsZero(),
		Partitions: made.TimePartitioning != nil && made.TimePartitioning.ExpirationMs != 0 && PartitionLifetime(table) == 0,
	}
	if unwanted == (Expiries{}) {
		return true, nil
	}
	return true, explain("remove the expiry of table "+ref.String(), w.patch(ctx, ref, unwanted.removal(table), ""))
}

// CreateStaging makes a table that expires by itself.
func (w *Warehouse) CreateStaging(ctx context.Context, ref bqname.Ref, columns bigquery.Schema, key KMSKey) error {
	_, err := w.Create(ctx, ref, &bigquery.TableMetadata{Schema: columns, EncryptionConfig: key.Config(), ExpirationTime: time.Now().Add(StagingLifetime)})
	return err
}

// IsEmpty reads a row rather than trust the row count, which leaves out rows that were just streamed.
func (w *Warehouse) IsEmpty(ctx context.Context, ref bqname.Ref) (bool, error) {
	rows := w.table(ref).Read(ctx)
	rows.PageInfo().MaxSize = 1
	err := rows.Next(new([]bigquery.Value))
	if errors.Is(err, iterator.Done) {
		return true, nil
	}
	return false, explain("read table "+ref.String(), err)
}

// An Alteration describes what a table should have. Its zero fields leave the table as it is.
type Alteration struct {
	Columns     bigquery.Schema // may only add columns and policies to the table's
	Clustering  []string
	Owner       string
	Constraints *bigquery.TableConstraints
	Unexpire    Expiries
}

// IsNeeded reports whether the alteration would change the table. Needless updates matter, because BigQuery allows a table only five in ten
// seconds.
func (a Alteration) IsNeeded(current *bigquery.TableMetadata) bool {
	return a.changesColumns(current) || a.reclusters(current) || current.Labels[OwnerLabel] != a.Owner ||
		a.constrains(current) || a.Unexpire != Expiries{}
}

func (a Alteration) changesColumns(current *bigquery.TableMetadata) bool {
	return a.Columns != nil && (!sameFields(current.Schema, a.Columns) || !samePolicies(current.Schema, a.Columns))
}

func (a Alteration) reclusters(current *bigquery.TableMetadata) bool {
	return len(a.Clustering) > 0 && !slices.Equal(ClusteringOf(current), a.Clustering)
}

func (a Alteration) constrains(current *bigquery.TableMetadata) bool {
	return a.Constraints != nil && !reflect.DeepEqual(restConstraints(a.Constraints), restConstraints(current.TableConstraints))
}

// Alter changes what differs, unless the table has changed since current was read.
func (w *Warehouse) Alter(ctx context.Context, ref bqname.Ref, current *bigquery.TableMetadata, want Alteration) error {
	update := want.Unexpire.removal(current)
	update.Labels = map[string]string{OwnerLabel: want.Owner}
	if want.reclusters(current) {
		update.Clustering = &bigqueryapi.Clustering{Fields: want.Clustering}
	}
	if want.constrains(current) {
		update.TableConstraints = restConstraints(want.Constraints)
	}
	var columns bigquery.Schema
	var err error
	if want.changesColumns(current) {
		columns = want.Columns
		if update.Schema, err = restSchema(columns); err != nil {
			return err
		}
	}
	err = w.patch(ctx, ref, update, current.ETag)
	if hasStatus(err, http.StatusPreconditionFailed) {
		return fmt.Errorf("table %s changed meanwhile: %w", ref, err)
	}
	return explainPolicies("update table "+ref.String(), columns, err)
}

// ClusteringOf returns the columns that a table is clustered by.
func ClusteringOf(table *bigquery.TableMetadata) []string {
	if table == nil || table.Clustering == nil {
		return nil
	}
	return table.Clustering.Fields
}

// HasRowAccessPolicies reports whether the table has any row access policy.
func (w *Warehouse) HasRowAccessPolicies(ctx context.Context, ref bqname.Ref) (bool, error) {
	listed, err := w.rest.RowAccessPolicies.List(ref.Project, ref.Dataset, ref.Table).Context(ctx).Do()
	if err != nil {
		return false, explain("list the row access policies of "+ref.String(), err)
	}
	return len(listed.RowAccessPolicies) > 0, nil
}
