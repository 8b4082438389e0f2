package publish

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	"cloud.google.com/go/bigquery"

	"github.com/kindsync/kindsync/internal/bqsync/bqname"
	"github.com/kindsync/kindsync/internal/bqsync/plan"
	"github.com/kindsync/kindsync/internal/bqsync/schema"
	"github.com/kindsync/kindsync/internal/bqsync/warehouse"
	"github.com/kindsync/kindsync/internal/problem"
)

// prepareSwap is for a change of type, which BigQuery cannot make in place. The
// run fills and merges a new table in staging, then copies that over the old
// one, which keeps the old one's grants and is atomic for readers.
func (d *Destination) prepareSwap(ctx context.Context, p plan.Plan, spare bqname.Ref, merge warehouse.Merge, alteration *warehouse.Alteration, out *Publication) error {
	old, wanted := d.Metadata, merge.Target.Columns
	if err := d.checkSwap(ctx, wanted); err != nil {
		return err
	}
	if !p.Rewrites && d.Target.Rows > 0 && !warehouse.KeepsValues(old.Schema, wanted) {
		return problem.New(problem.Conflict, fmt.Sprintf("a column of %s has to change type, and this run does not read every row", d.stored.Ref),
			"Run with rebuild=true, or sync into a new table.")
	}
	// The copy needs both tables to have the same clustering, so until the swap only the old table's columns can be used.
	if slices.ContainsFunc(alteration.Clustering, func(name string) bool { return !d.has(name) }) {
		alteration.Clustering = []string{schema.ColKey}
	}
	// The replacement gets all of the old table's options, because the copy applies some of them to its destination.
	key := warehouse.KeyOf(old.EncryptionConfig)
	replacement := &bigquery.TableMetadata{
		Schema: wanted, Name: old.Name, Description: old.Description, Labels: old.Labels, ExpirationTime: old.ExpirationTime,
		TimePartitioning: old.TimePartitioning, RangePartitioning: old.RangePartitioning,
		DefaultCollation: old.DefaultCollation, TableConstraints: old.TableConstraints, EncryptionConfig: key.Config(),
	}
	if len(alteration.Clustering) > 0 {
		replacement.Clustering = &bigquery.Clustering{Fields: alteration.Clustering}
	}
	merge.Target.Ref = spare
	out.Jobs, out.MergeJob = []warehouse.Job{warehouse.Refill(d.Table(), merge.Target), merge.Job(), {From: spare, To: d.stored.Ref, Key: key}}, 1
	created, err := d.warehouse.Create(ctx, spare, replacement)
	if p := problem.From(err); p != nil && old.TableConstraints != nil {
		return problem.New(p.Kind, p.Message, p.Remedy+" If it names a primary or foreign key, drop that, run again, and add it back.")
	}
	if err == nil && !created {
		// A reply was lost, so the table may still have its dataset's expiries. The next attempt has another name.
		err = fmt.Errorf("table %s was there already", spare)
	}
	return err
}

// brokenConstraint returns a constraint of the table whose column is missing from wanted, or has another type there.
func brokenConstraint(table *bigquery.TableMetadata, wanted bigquery.Schema) (constraint, column string) {
	changes := func(name string) bool {
		now, was := warehouse.Column(wanted, name), warehouse.Column(table.Schema, name)
		return was != nil && (now == nil || now.Repeated || now.Type != was.Type)
	}
	constraints := cmp.Or(table.TableConstraints, &bigquery.TableConstraints{})
	for _, key := range constraints.ForeignKeys {
		for _, reference := range key.ColumnReferences {
			if changes(reference.ReferencingColumn) {
				return "foreign key", reference.ReferencingColumn
			}
		}
	}
	for _, name := range cmp.Or(constraints.PrimaryKey, &bigquery.PrimaryKey{}).Columns {
		if changes(name) {
			return "primary key", name
		}
	}
	return "", ""
}

func (d *Destination) checkSwap(ctx context.Context, wanted bigquery.Schema) error {
	if by := d.partitionColumn(); by != nil {
		if f := warehouse.Column(wanted, by.Name); f == nil || f.Repeated || f.Type != by.Type {
			return d.partitionLost(by.Name)
		}
	}
	if constraint, column := brokenConstraint(d.Metadata, wanted); constraint != "" {
		return problem.New(problem.Conflict, fmt.Sprintf("column %s of %s has to change type or go, and it is part of a %s", column, d.stored.Ref, constraint),
			"Drop that constraint with ALTER TABLE, and run again.")
	}
	guarded, err := d.warehouse.HasRowAccessPolicies(ctx, d.stored.Ref)
	if guarded {
		return problem.New(problem.Conflict,
			fmt.Sprintf("a column of %s has to change type, and replacing the table's contents would drop its row access policies", d.stored.Ref),
			"Take away readers' access, drop the row access policies, run again, then create the policies and restore access.")
	}
	return err
}

func (d *Destination) partitionColumn() *bigquery.FieldSchema {
	if by := d.Metadata.TimePartitioning; by != nil {
		return warehouse.Column(d.Metadata.Schema, by.Field)
	}
	return nil
}

func (d *Destination) partitionLost(column string) error {
	return problem.New(problem.Conflict, fmt.Sprintf("%s is partitioned by %s, which would no longer be a TIMESTAMP column", d.stored.Ref, column),
		"Change include, exclude, hash and json so that they leave that property alone, or drop the table and run again with reset=partitionBy."+d.costOfDropping())
}

// retyped returns the table's columns with the plan's json and hash rules applied, as far as that is known before any entity is read.
func (d *Destination) retyped(p plan.Plan) (bigquery.Schema, error) {
	rules, err := p.Settings.Rules()
	if err != nil || !p.Rewrites {
		return d.Metadata.Schema, err
	}
	return schema.Extend(d.Columns, nil, rules).Onto(d.Metadata.Schema), nil
}

// CheckRetyping returns a problem if the plan's changes of type are certain to fail in the Publish phase.
func (d *Destination) CheckRetyping(ctx context.Context, p plan.Plan) error {
	if d.Metadata == nil || d.Unusable != nil || !p.Rewrites {
		return nil
	}
	rules, err := p.Settings.Rules()
	if err != nil {
		return err
	}
	if by := d.partitionColumn(); by != nil && p.InfersAfresh && slices.Contains(d.Columns.Restricted(rules).Columns, by.Name) {
		return d.partitionLost(by.Name)
	}
	if err := d.CheckPolicies(schema.Extend(d.Columns, nil, rules)); err != nil {
		return err
	}
	wanted, err := d.retyped(p)
	if err != nil || warehouse.KeepsValues(d.Metadata.Schema, wanted) {
		return err
	}
	return d.checkSwap(ctx, wanted)
}
