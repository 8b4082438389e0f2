package warehouse

import (
	"context"
	"encoding/json"
	"errors"
	"net/http"
	"slices"
	"time"

	"cloud.google.com/go/bigquery"
	"github.com/googleapis/gax-go/v2"
	bigqueryapi "google.golang.org/api/bigquery/v2"
	"google.golang.org/api/googleapi"

	"github.com/kindsync/kindsync/internal/bqsync/bqname"
)

// Tables are made and changed through the REST API. The client can send neither
// a masking rule nor the empty collation that overrides a dataset's default.

func (w *Warehouse) insert(ctx context.Context, ref bqname.Ref, table *bigquery.TableMetadata) (made *bigqueryapi.Table, err error) {
	rest, err := restTable(ref, table)
	if err != nil {
		return nil, err
	}
	err = retrying(ctx, func() (err error) {
		made, err = w.rest.Tables.Insert(ref.Project, ref.Dataset, rest).Context(ctx).Do()
		return err
	})
	return made, err
}

// patch updates a table. With an etag, it fails if the table has changed since.
func (w *Warehouse) patch(ctx context.Context, ref bqname.Ref, update *bigqueryapi.Table, etag string) error {
	return retrying(ctx, func() error {
		call := w.rest.Tables.Patch(ref.Project, ref.Dataset, ref.Table, update).Context(ctx)
		if etag != "" {
			call.Header().Set("If-Match", etag)
		}
		_, err := call.Do()
		return err
	})
}

// retrying retries a call on the same errors as the client library does.
func retrying(ctx context.Context, call func() error) error {
	isTransient := func(err error) bool {
		api, ok := errors.AsType[*googleapi.Error](err)
		return ok && (api.Code >= http.StatusInternalServerError && api.Code != http.StatusNotImplemented ||
			slices.ContainsFunc(api.Errors, func(e googleapi.ErrorItem) bool { return e.Reason == "backendError" || e.Reason == "rateLimitExceeded" }))
	}
	return gax.Invoke(ctx, func(context.Context, gax.CallSettings) error { return call() }, gax.WithRetry(func() gax.Retryer {
		return gax.OnErrorFunc(gax.Backoff{Initial: time.Second, Max: 32 * time.Second, Multiplier: 2}, isTransient)
	}))
}

// restTable converts the parts of a table's metadata that the service sets.
func restTable(ref bqname.Ref, table *bigquery.TableMetadata) (rest *bigqueryapi.Table, err error) {
	rest = &bigqueryapi.Table{
		TableReference: &bigqueryapi.TableReference{ProjectId: ref.Project, DatasetId: ref.Dataset, TableId: ref.Table},
		FriendlyName:   table.Name, Description: table.Description, Labels: table.Labels,
		TimePartitioning: restPartitioning(table.TimePartitioning), TableConstraints: restConstraints(table.TableConstraints),
		DefaultCollation: table.DefaultCollation, ForceSendFields: []string{"DefaultCollation"},
	}
	if table.ViewQuery != "" {
		rest.View, rest.ForceSendFields = restView(table.ViewQuery), nil
		return rest, nil
	}
	if !table.ExpirationTime.IsZero() {
		rest.ExpirationTime = table.ExpirationTime.UnixMilli()
	}
	if key := KeyOf(table.EncryptionConfig); key != "" {
		rest.EncryptionConfiguration = &bigqueryapi.EncryptionConfiguration{KmsKeyName: string(key)}
	}
	if by := table.Clustering; by != nil {
		rest.Clustering = &bigqueryapi.Clustering{Fields: by.Fields}
	}
	if by := table.RangePartitioning; by != nil {
		rest.RangePartitioning = &bigqueryapi.RangePartitioning{Field: by.Field, Range: &bigqueryapi.RangePartitioningRange{
			Start: by.Range.Start, End: by.Range.End, Interval: by.Range.Interval, ForceSendFields: []string{"Start", "End"},
		}}
	}
	rest.Schema, err = restSchema(table.Schema)
	return rest, err
}

func restPartitioning(by *bigquery.TimePartitioning) *bigqueryapi.TimePartitioning {
	if by == nil {
		return nil
	}
	return &bigqueryapi.TimePartitioning{Field: by.Field, Type: string(by.Type), ExpirationMs: by.Expiration.Milliseconds()}
}

func restConstraints(constraints *bigquery.TableConstraints) *bigqueryapi.TableConstraints {
	if constraints == nil {
		return nil
	}
	rest := new(bigqueryapi.TableConstraints)
	if key := constraints.PrimaryKey; key != nil {
		rest.PrimaryKey = &bigqueryapi.TableConstraintsPrimaryKey{Columns: key.Columns}
	}
	for _, key := range constraints.ForeignKeys {
		to := key.ReferencedTable
		foreign := &bigqueryapi.TableConstraintsForeignKeys{Name: key.Name, ReferencedTable: &bigqueryapi.TableConstraintsForeignKeysReferencedTable{
			ProjectId: to.ProjectID, DatasetId: to.DatasetID, TableId: to.TableID,
		}}
		for _, c := range key.ColumnReferences {
			foreign.ColumnReferences = append(foreign.ColumnReferences, &bigqueryapi.TableConstraintsForeignKeysColumnReferences{
				ReferencingColumn: c.ReferencingColumn, ReferencedColumn: c.ReferencedColumn,
			})
		}
		rest.ForeignKeys = append(rest.ForeignKeys, foreign)
	}
	return rest
}

func restSchema(fields bigquery.Schema) (*bigqueryapi.TableSchema, error) {
	encoded, err := fields.ToJSONFields()
	if err != nil {
		return nil, err
	}
	rest := new(bigqueryapi.TableSchema)
	err = json.Unmarshal(encoded, &rest.Fields)
	moveMasks(rest.Fields)
	stateCollations(rest.Fields)
	return rest, err
}

// stateCollations keeps STRING fields from inheriting a collation, under which the keys a and A would be equal.
func stateCollations(fields []*bigqueryapi.TableFieldSchema) {
	for _, f := range fields {
		if stateCollations(f.Fields); f.Type == string(bigquery.StringFieldType) {
			f.ForceSendFields = []string{"Collation"}
		}
	}
}
