package warehouse

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strings"

	"cloud.google.com/go/bigquery"
	"google.golang.org/api/iterator"

	"github.com/kindsync/kindsync/internal/bqsync/bqname"
	"github.com/kindsync/kindsync/internal/parallel"
	"github.com/kindsync/kindsync/internal/problem"
)

const stagingLabel = "staging"

// CheckDataset is FindDataset, with a problem if the dataset is missing and there is no location to make it in.
func (w *Warehouse) CheckDataset(ctx context.Context, table bqname.Ref, defaultLocation string) (*bigquery.DatasetMetadata, error) {
	dataset, err := w.FindDataset(ctx, table)
	if err == nil && dataset == nil && defaultLocation == "" {
		return nil, missingDataset(table)
	}
	return dataset, err
}

func missingDataset(table bqname.Ref) error {
	return problem.New(problem.NotFound, fmt.Sprintf("parameter dataset: %s:%s does not exist", table.Project, table.Dataset),
		fmt.Sprintf("Run: bq mk --dataset --location=LOCATION %s:%s, or set BIGQUERY_LOCATION so that the service creates datasets itself.", table.Project, table.Dataset))
}

// EnsureDatasets creates the table's dataset and its staging dataset if they are missing, and returns the table's dataset.
func (w *Warehouse) EnsureDatasets(ctx context.Context, table bqname.Ref, defaultLocation string) (*bigquery.DatasetMetadata, error) {
	var dataset, staging *bigquery.DatasetMetadata
	stagingRef := table.Staging("")
	err := parallel.Do(
		func() (err error) { dataset, err = w.FindDataset(ctx, table); return err },
		func() (err error) { staging, err = w.FindDataset(ctx, stagingRef); return err },
	)
	if err == nil && dataset == nil {
		if defaultLocation == "" {
			return nil, missingDataset(table)
		}
		dataset, err = w.createDataset(ctx, table, &bigquery.DatasetMetadata{Location: defaultLocation})
	}
	if err == nil && staging == nil {
		staging, err = w.createDataset(ctx, stagingRef, &bigquery.DatasetMetadata{
			Location:    dataset.Location,
			Description: "Kindsync's work in progress, and the tables behind its live and history views. Those named history_ cannot be made again.",
			Labels:      map[string]string{OwnerLabel: stagingLabel},
		})
	}
	if err != nil {
		return nil, err
	}
	if !strings.EqualFold(staging.Location, dataset.Location) {
		return nil, problem.New(problem.Conflict,
			fmt.Sprintf("dataset %s is in %s but %s is in %s", table.Dataset, dataset.Location, stagingRef.Dataset, staging.Location),
			fmt.Sprintf("Copy any tables whose names start with history_ out of the staging dataset, then remove the dataset. The next run creates it again. To remove it, run: bq rm -r -d %s:%s", table.Project, stagingRef.Dataset))
	}
	return dataset, w.closeStaging(ctx, stagingRef, staging)
}

// closeStaging revokes the access that BigQuery gives a project's viewers and editors on a new dataset, because the table's own access
// controls do not cover staged rows.
func (w *Warehouse) closeStaging(ctx context.Context, ref bqname.Ref, staging *bigquery.DatasetMetadata) error {
	isOpen := func(e *bigquery.AccessEntry) bool {
		return e.EntityType == bigquery.SpecialGroupEntity && e.Role != bigquery.OwnerRole
	}
	closed := slices.DeleteFunc(slices.Clone(staging.Access), isOpen)
	if staging.Labels[OwnerLabel] != stagingLabel || len(closed) == len(staging.Access) {
		return nil
	}
	_, err := w.dataset(ref).Update(ctx, bigquery.DatasetMetadataToUpdate{Access: closed}, staging.ETag)
	if hasStatus(err, http.StatusPreconditionFailed) { // another run may have done it, since a dataset's first runs start together
		if now, _ := w.FindDataset(ctx, ref); now != nil && !slices.ContainsFunc(now.Access, isOpen) {
			return nil
		}
	}
	return explain("restrict dataset "+ref.Dataset, err)
}

// FindDataset returns the metadata of a table's dataset, or nil if there is no such dataset.
func (w *Warehouse) FindDataset(ctx context.Context, ref bqname.Ref) (*bigquery.DatasetMetadata, error) {
	ctx, cancel := context.WithTimeout(ctx, callTime)
	defer cancel()
	dataset, err := w.dataset(ref).Metadata(ctx)
	if hasStatus(err, http.StatusNotFound) {
		return nil, nil
	}
	return dataset, explain("read dataset "+ref.Dataset, err)
}

func (w *Warehouse) createDataset(ctx context.Context, ref bqname.Ref, dataset *bigquery.DatasetMetadata) (*bigquery.DatasetMetadata, error) {
	if err := w.dataset(ref).Create(ctx, dataset); err != nil && !hasStatus(err, http.StatusConflict) {
		return nil, explain("create dataset "+ref.Dataset, err)
	}
	created, err := w.dataset(ref).Metadata(ctx)
	return created, explain("read dataset "+ref.Dataset, err)
}

// DropStagingTables removes the named tables from the table's staging dataset.
func (w *Warehouse) DropStagingTables(ctx context.Context, table bqname.Ref, names []string) error {
	return parallel.Each(ctx, names, func(ctx context.Context, _ int, name string) error {
		ctx, cancel := context.WithTimeout(ctx, callTime)
		defer cancel()
		return w.Drop(ctx, table.Staging(name))
	})
}

// DropStaging removes the table's staging tables whose names start with prefix.
// It drops the known ones while it looks for any that an overtaken worker made.
func (w *Warehouse) DropStaging(ctx context.Context, table bqname.Ref, prefix string, known []string) error {
	return parallel.Do(
		func() error { return w.DropStagingTables(ctx, table, known) },
		func() error {
			others, err := w.TableNames(ctx, table.Staging(""), prefix)
			others = slices.DeleteFunc(others, func(name string) bool { return slices.Contains(known, name) })
			return errors.Join(err, w.DropStagingTables(ctx, table, others))
		},
	)
}

// TableNames lists the names of a dataset's tables that start with prefix. A dataset that does not exist has none.
func (w *Warehouse) TableNames(ctx context.Context, dataset bqname.Ref, prefix string) (names []string, err error) {
	tables := w.dataset(dataset).Tables(ctx)
	tables.PageInfo().MaxSize = 1000
	for {
		table, err := tables.Next()
		if errors.Is(err, iterator.Done) || hasStatus(err, http.StatusNotFound) {
			return names, nil
		}
		if err != nil {
			return names, explain("list the tables of "+dataset.Dataset, err)
		}
		if strings.HasPrefix(table.TableID, prefix) {
			names = append(names, table.TableID)
		}
	}
}
