package main

import (
	"context"
	"errors"
	"math"
	"strings"

	"cloud.google.com/go/bigquery"
	"google.golang.org/api/iterator"

	"github.com/kindsync/kindsync/internal/bqsync/sqltext"
)

// statement is a trial of some SQL. A SELECT has to give a row.
func (r *rig) statement(ctx context.Context, sql string, parameters ...bigquery.QueryParameter) trial {
	return func() (sample, error) {
		return r.timed(func() error {
			query := r.bigQuery.Query(sql)
			query.Parameters = parameters
			rows, err := query.Read(ctx)
			if err == nil && strings.HasPrefix(sql, "SELECT") {
				err = rows.Next(new([]bigquery.Value))
			}
			return err
		})
	}
}

// bytesRead returns NaN if the query fails.
func (r *rig) bytesRead(ctx context.Context, sql string) float64 {
	query := r.bigQuery.Query(sql)
	query.DryRun = true
	job, err := query.Run(ctx)
	if err != nil {
		return math.NaN()
	}
	return float64(job.LastStatus().Statistics.TotalBytesProcessed)
}

// checkQuery is check for the result of a query.
func (r *rig) checkQuery(ctx context.Context, k *kind, sql string) error {
	view := r.unique("view")
	if err := r.bigQuery.Dataset(dataset).Table(view).Create(ctx, &bigquery.TableMetadata{ViewQuery: sql}); err != nil {
		return err
	}
	return r.checkAndDrop(ctx, k, view)
}

// columnList returns a table's columns as SQL lists them.
func (r *rig) columnList(ctx context.Context, table string) (string, error) {
	metadata, err := r.bigQuery.Dataset(dataset).Table(table).Metadata(ctx)
	if err != nil {
		return "", err
	}
	return sqltext.List(metadata.Schema, func(f *bigquery.FieldSchema) string { return "`" + f.Name + "`" }), nil
}

// archivesOf returns the names and the total size of the tables that hold a table's past versions.
func (r *rig) archivesOf(ctx context.Context, table string) (names []string, bytes float64, err error) {
	for staged := r.bigQuery.Dataset(dataset + "_kindsync").Tables(ctx); ; {
		found, err := staged.Next()
		if errors.Is(err, iterator.Done) {
			return names, bytes, nil
		}
		if err != nil {
			return nil, 0, err
		}
		metadata, err := found.Metadata(ctx)
		if err != nil {
			return nil, 0, err
		}
		if strings.Contains(metadata.Description, "."+table+"_history.") {
			names, bytes = append(names, found.DatasetID+"."+found.TableID), bytes+float64(metadata.NumBytes)
		}
	}
}
