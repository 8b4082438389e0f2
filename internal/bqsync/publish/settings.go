package publish

import (
	"cmp"
	"context"
	"fmt"
	"time"

	"cloud.google.com/go/bigquery"

	"github.com/kindsync/kindsync/internal/bqsync/plan"
	"github.com/kindsync/kindsync/internal/bqsync/schema"
	"github.com/kindsync/kindsync/internal/bqsync/warehouse"
	"github.com/kindsync/kindsync/internal/problem"
)

// This file checks a table's own options in BigQuery. An expiry that the table inherited from its dataset is removed. Any other option that
// would make the table wrong is refused.

func (d *Destination) reviewSettings(ctx context.Context) error {
	if !d.Metadata.ExpirationTime.IsZero() || warehouse.PartitionLifetime(d.Metadata) != 0 {
		dataset, err := d.warehouse.FindDataset(ctx, d.stored.Ref)
		if err != nil {
			return err
		}
		d.inherited = warehouse.InheritedExpiries(d.Metadata, cmp.Or(dataset, &bigquery.DatasetMetadata{}))
	}
	d.Unusable = cmp.Or(d.Unusable, d.checkSettings())
	return nil
}

func (d *Destination) checkSettings() error {
	refuse := func(why, remedy string) error {
		return problem.New(problem.Conflict, fmt.Sprintf("table %s %s", d.stored.Ref, why), remedy)
	}
	by := cmp.Or(d.Metadata.TimePartitioning, &bigquery.TimePartitioning{})
	switch {
	case d.isCollated(schema.ColKey) || d.isCollated(schema.ColNamespace):
		return refuse("has a collation on its keys, under which a and A are one key",
			"Drop the table; the next run makes it again without a collation."+d.costOfDropping())
	case by.Expiration != 0 && !d.inherited.Partitions:
		return refuse("is set to let its partitions expire, so BigQuery deletes the rows of entities that still exist",
			fmt.Sprintf("Run: bq update --time_partitioning_expiration=-1 '%s', and then sync with mode=full.", d.stored.Ref))
	case d.Metadata.RequirePartitionFilter:
		return refuse("requires a partition filter, but a run has to search every partition for a key",
			fmt.Sprintf("Run: bq update --norequire_partition_filter '%s', and sync again.", d.stored.Ref))
	}
	return nil
}

func (d *Destination) isCollated(column string) bool {
	f := warehouse.Column(d.Metadata.Schema, column)
	return f != nil && f.Collation != ""
}

// CheckStamps refuses an incremental run whose updatedField column has a collation, which would hide some changes.
func (d *Destination) CheckStamps(p plan.Plan) error {
	if d.Metadata == nil || d.Unusable != nil || p.Choice != plan.ByStamps {
		return nil
	}
	column := &bigquery.FieldSchema{Schema: d.Metadata.Schema}
	for _, name := range d.Columns.PathOf(p.Stamp) {
		column = cmp.Or(warehouse.Column(column.Schema, name), &bigquery.FieldSchema{})
	}
	if column.Collation == "" {
		return nil
	}
	return problem.New(problem.Conflict,
		fmt.Sprintf("parameter updatedField: its column in %s has a collation, so a change of letter case would go unseen", d.stored.Ref),
		"Choose another property, or drop the column; the next run makes it again without a collation.")
}

// mayHaveLostRows reports whether an inherited partition expiry may have deleted rows that a run wrote.
func (d *Destination) mayHaveLostRows() bool { return d.inherited.Partitions && d.stored.IsPublished() }

// WithLosses returns the input for plan.Decide, with RewriteOwed set if rows may have expired or a change log was dropped.
func (d *Destination) WithLosses(in plan.Input) plan.Input {
	if d.mayHaveLostRows() {
		in.Table.RewriteOwed = cmp.Or(in.Table.RewriteOwed, "its partitions had the dataset's expiry")
	}
	if d.Views.lostLog {
		in.Table.RewriteOwed = cmp.Or(in.Table.RewriteOwed, "its change log was dropped, with changes that the table does not have")
	}
	return in
}

// Mend corrects the table's metadata if the run publishes, and returns warnings. It changes no row. The caller must first store the
// RewriteOwed that WithLosses sets, because Mend removes the expiry that is the evidence for it.
func (d *Destination) Mend(ctx context.Context, p plan.Plan) (warnings []string, err error) {
	if d.Metadata == nil {
		return nil, nil
	}
	if d.inherited != (warehouse.Expiries{}) && p.Publishes {
		warnings = append(warnings, "The table had an expiry from its dataset's defaults. It was removed, so that BigQuery does not delete rows.")
	}
	if p.Publishes {
		if err := d.unexpire(ctx, p.Rewrites); err != nil {
			return nil, err
		}
		if err := d.protectOverflow(ctx); err != nil {
			return nil, err
		}
	}
	if at := d.Metadata.ExpirationTime; !at.IsZero() {
		warnings = append(warnings, fmt.Sprintf("BigQuery will delete the table at %s, when it expires. To keep it, run: bq update --expiration=0 '%s'",
			at.UTC().Format(time.RFC3339), d.stored.Ref))
	}
	return warnings, nil
}

// Adopt removes the inherited expiries of an existing table, without a run. If an expiry may have deleted rows, it stays, so that the next
// run sees it and rewrites the table.
func (d *Destination) Adopt(ctx context.Context) error {
	if d.Unusable != nil || d.mayHaveLostRows() {
		return d.Unusable
	}
	return d.unexpire(ctx, false)
}

func (d *Destination) unexpire(ctx context.Context, rewrites bool) error {
	if d.inherited == (warehouse.Expiries{}) {
		return nil
	}
	if d.mayHaveLostRows() && !rewrites {
		return problem.New(problem.Conflict, fmt.Sprintf("the partitions of %s were given the dataset's expiry during the run, so rows may be gone", d.stored.Ref),
			"Run again. That removes the expiry and writes every row.")
	}
	err := d.alter(ctx, warehouse.Alteration{Owner: d.stored.Source.ID(), Unexpire: d.inherited})
	if err == nil {
		d.inherited = warehouse.Expiries{}
	}
	return err
}

// alter changes the table, and reads it again.
func (d *Destination) alter(ctx context.Context, alteration warehouse.Alteration) error {
	if err := d.warehouse.Alter(ctx, d.stored.Ref, d.Metadata, alteration); err != nil {
		return err
	}
	altered, err := d.warehouse.Find(ctx, d.stored.Ref)
	if altered != nil && altered.CreationTime.Equal(d.Target.Created) {
		d.Metadata, d.Target.Modified = altered, altered.LastModifiedTime
	}
	return err
}
