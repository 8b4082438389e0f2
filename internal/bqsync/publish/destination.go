// Package publish makes every change to a user's table and its views, and the checks that come first. It works with plans and staged rows,
// and does not depend on runs, tasks or sources.
package publish

import (
	"cmp"
	"context"
	"crypto/rand"
	"fmt"
	"iter"
	"slices"

	"cloud.google.com/go/bigquery"

	"github.com/kindsync/kindsync/internal/bqsync/bqname"
	"github.com/kindsync/kindsync/internal/bqsync/plan"
	"github.com/kindsync/kindsync/internal/bqsync/schema"
	"github.com/kindsync/kindsync/internal/bqsync/table"
	"github.com/kindsync/kindsync/internal/bqsync/warehouse"
	"github.com/kindsync/kindsync/internal/problem"
)

// A Destination is a table's BigQuery metadata at one moment, together with its stored record. It is not safe for concurrent use.
type Destination struct {
	Metadata *bigquery.TableMetadata // nil if BigQuery has no such table
	Target   plan.Target
	// Columns says which property each column holds. For a table that was dropped, it has only the columns' names.
	Columns *schema.Schema
	// Unusable says why no run can write to the table, or is nil.
	Unusable error
	Views    *Views
	// BytesBilled is what the Destination's own queries have cost.
	BytesBilled int64

	inherited warehouse.Expiries // the expiries that came from the dataset, and are to be removed
	warehouse *warehouse.Warehouse
	stored    table.Table
	// site is the table or, if that is gone, one of its logs or archives. Jobs use its location and its encryption key.
	site *bigquery.TableMetadata
}

// Open returns the destination, or a Conflict if the table does not belong to the source. metadata is nil if there is no table.
func Open(ctx context.Context, w *warehouse.Warehouse, metadata *bigquery.TableMetadata, stored table.Table, columns *schema.Schema) (_ *Destination, err error) {
	d := &Destination{Metadata: metadata, warehouse: w, stored: stored, site: metadata}
	if d.Views, err = openViews(ctx, d, columns); err != nil {
		return nil, err
	}
	if metadata == nil {
		d.Columns = columns.Recreated()
		d.Target.Guarded = d.Columns.Guarded()
		return d, nil
	}
	d.Target = plan.Target{
		Exists: true, Stored: StoredOf(metadata),
		HasKeyColumn: d.has(schema.ColKey), HasDeletedColumn: d.has(schema.ColDeleted), IsStreamedTo: metadata.StreamingBuffer != nil,
		// A table that format 1 made has no __created__ yet, and that is no reason to read it all again.
		LacksColumns: slices.ContainsFunc(warehouse.Lost(columns.Table(), metadata.Schema), func(path string) bool { return path != schema.ColCreated }),
	}
	if !metadata.CreationTime.Equal(stored.Published.Created) {
		columns = columns.AgreeingWith(metadata.Schema)
	}
	d.Columns, err = schema.Reconcile(columns, metadata.Schema)
	d.Target.Columns, d.Target.Guarded = d.Columns, d.Columns.Guarded()
	if metadata.NumRows > 0 && (!d.has(schema.ColKey) || !d.has(schema.ColNamespace)) {
		err = fmt.Errorf("without %s and %s its rows cannot be told apart", schema.ColKey, schema.ColNamespace)
	}
	if err != nil {
		d.Unusable = problem.New(problem.Conflict, fmt.Sprintf("table %s: %v", stored.Ref, err), "Drop the table; the next run makes it again."+d.costOfDropping())
	}
	if err := cmp.Or(d.checkOwner(ctx), d.checkSpelling()); err != nil {
		return d, err
	}
	return d, d.reviewSettings(ctx)
}

// StoredOf returns what a table's record keeps of its metadata.
func StoredOf(metadata *bigquery.TableMetadata) table.Stored {
	return table.Stored{
		Created: metadata.CreationTime, Modified: metadata.LastModifiedTime, Rows: int64(metadata.NumRows), Bytes: metadata.NumBytes,
		KMSKey: string(warehouse.KeyOf(metadata.EncryptionConfig)),
	}
}

// ScopeOf returns the rows that a plan covers.
func ScopeOf(p plan.Plan) warehouse.Scope {
	scope := scopeOf(p.Scope())
	scope.Start, scope.End = p.Covers.Start, p.Covers.End
	return scope
}

func scopeOf(namespaces table.Namespaces) warehouse.Scope {
	return warehouse.Scope{AllNamespaces: namespaces.All, Namespaces: namespaces.Names}
}

// Table returns the table, which must exist, with its columns.
func (d *Destination) Table() warehouse.Table {
	return warehouse.Table{Ref: d.stored.Ref, Columns: d.Metadata.Schema}
}

// Key returns the table's encryption key or, if there is no table, the key that a new one in the dataset will get.
func (d *Destination) Key(dataset *bigquery.DatasetMetadata) warehouse.KMSKey {
	if d.Metadata == nil {
		return cmp.Or(d.formerKey(), warehouse.KeyOf(dataset.DefaultEncryptionConfig))
	}
	return warehouse.KeyOf(d.Metadata.EncryptionConfig)
}

func (d *Destination) formerKey() warehouse.KMSKey {
	return warehouse.KMSKey(d.stored.Published.KMSKey)
}

func (d *Destination) has(column string) bool {
	return warehouse.Column(d.Metadata.Schema, column) != nil
}

// costOfDropping returns a sentence about what dropping the table would lose, to append to a remedy. It may be empty.
func (d *Destination) costOfDropping() string {
	switch {
	case d.Target.HasDeletedColumn:
		return " Dropping it loses the rows that deletes=keep holds, so copy those first."
	case d.stored.Published.History > 0:
		return " Its history stays, apart from the last version of each entity that has changed since the last run."
	}
	return ""
}

// checkOwner allows a table that belongs to the source, or an empty one that has no columns or has a __key__ column.
func (d *Destination) checkOwner(ctx context.Context) error {
	ref, label := d.stored.Ref, d.stored.Source.ID()
	foreign := func(why string) error {
		return problem.New(problem.Conflict, fmt.Sprintf("table %s %s", ref, why), fmt.Sprintf(
			"If it is a restored copy of this kind's table, give it the label %s:%s. Otherwise sync the kind by name, and pass table= with an unused name.",
			warehouse.OwnerLabel, label))
	}
	owner, labelled := d.Metadata.Labels[warehouse.OwnerLabel]
	switch {
	case d.Metadata.Type != bigquery.RegularTable:
		return foreign("is not a plain table")
	case owner == label, !labelled && d.stored.Published.Created.Equal(d.Metadata.CreationTime):
		return nil
	case labelled:
		return foreign("mirrors another source")
	}
	empty, err := d.warehouse.IsEmpty(ctx, ref)
	switch {
	case err != nil:
		return err
	case !empty:
		return foreign("has rows that Kindsync did not write")
	case len(d.Metadata.Schema) > 0 && !d.has(schema.ColKey):
		return foreign("was made for something else: it has no " + schema.ColKey + " column")
	}
	return nil
}

// checkSpelling keeps a record from taking over a table whose name differs only in letter case, because that table may have its own record
// and restrictions.
func (d *Destination) checkSpelling() error {
	ref := d.stored.Ref
	actual, ok := bqname.Parse(d.Metadata.FullID)
	if !ok || actual.Table == ref.Table || d.stored.Published.Created.Equal(d.Metadata.CreationTime) {
		return nil
	}
	return problem.New(problem.Conflict, fmt.Sprintf("the dataset ignores letter case, so %s stands for table %s, which was not made for it", ref, actual.Table),
		fmt.Sprintf("If /tables lists both, call /bq/table/forget for %s. Otherwise copy the table away, drop it, and copy it back as %s.", ref, ref.Table))
}

// run runs a job that is safe to repeat. It uses a new job ID each time, because the table may have changed since an earlier attempt.
func (d *Destination) run(ctx context.Context, job warehouse.Job) (warehouse.Result, error) {
	return d.runAs(ctx, "check_"+rand.Text(), job)
}

const jobPrefix = "kindsync_"

// runAs runs a job once, however many workers call it with that name.
func (d *Destination) runAs(ctx context.Context, name string, job warehouse.Job) (warehouse.Result, error) {
	result, err := d.warehouse.Run(ctx, warehouse.JobID{ID: jobPrefix + name, Location: d.site.Location}, job)
	d.BytesBilled += result.BytesBilled
	return result, err
}

func (d *Destination) key() warehouse.KMSKey { return warehouse.KeyOf(d.site.EncryptionConfig) }

// query yields up to limit rows of a query about the table.
func query[Row any](ctx context.Context, d *Destination, job warehouse.Job, limit int64) iter.Seq2[Row, error] {
	job.Key = d.key()
	result, err := d.run(ctx, job)
	if err != nil {
		return func(yield func(Row, error) bool) { yield(*new(Row), err) }
	}
	return warehouse.Rows[Row](ctx, d.warehouse, result.JobID, 0, limit)
}

func queryOne[Row any](ctx context.Context, d *Destination, job warehouse.Job) (Row, error) {
	for row, err := range query[Row](ctx, d, job, 1) {
		return row, err
	}
	return *new(Row), fmt.Errorf("a query that counts rows of %s gave no result", d.stored.Ref)
}
