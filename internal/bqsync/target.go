package bqsync

import (
	"context"
	"errors"
	"fmt"

	"cloud.google.com/go/bigquery"

	"github.com/kindsync/kindsync/internal/bqsync/runstate"
	"github.com/kindsync/kindsync/internal/bqsync/schema"
	"github.com/kindsync/kindsync/internal/bqsync/warehouse"
	"github.com/kindsync/kindsync/internal/problem"
)

// checkOwner returns a 409 unless target is absent, the source's own, or empty and made for it.
func (s *Service) checkOwner(ctx context.Context, ref warehouse.Ref, target *bigquery.TableMetadata, of runstate.Source, table *runstate.Table) error {
	if target == nil {
		return nil
	}
	foreign := func(why string) error {
		return problem.New(problem.Conflict, fmt.Sprintf("table %s %s", ref, why), fmt.Sprintf(
			"Pass table= with an unused name, or drop the table. If it is a restored copy of this kind's table, give it the label %s:%s.",
			warehouse.OwnerLabel, of.ID()))
	}
	owner, labelled := target.Labels[warehouse.OwnerLabel]
	switch {
	case target.Type != bigquery.RegularTable:
		return foreign("is not a plain table")
	case owner == of.ID(), !labelled && table != nil && table.Published.Created.Equal(target.CreationTime):
		return nil
	case labelled:
		return foreign("mirrors another source")
	}
	empty, err := s.backends.Warehouse.IsEmpty(ctx, ref)
	switch {
	case err != nil:
		return err
	case !empty:
		return foreign("has rows that Kindsync did not write")
	case len(target.Schema) > 0 && warehouse.Column(target.Schema, schema.ColKey) == nil:
		return foreign("was made for something else: it has no " + schema.ColKey + " column")
	}
	return nil
}

// errReplanned reports that the run has gone back to Plan.
var errReplanned = errors.New("the table was replaced during the run")

var errTableRecordGone = problem.New(problem.Conflict, "the table's record was deleted from the state database during the run",
	"Send the request again, with all of the table's settings.")

// A destination is a table as BigQuery and the state database have it.
type destination struct {
	target *bigquery.TableMetadata // nil if BigQuery has none
	table  *runstate.Table
	stored *schema.Schema
}

// destinationOf returns the table that the run was planned for. If that, or one
// of its columns, has been dropped since, the run starts again: what it has read is not enough to refill it.
func (s *Service) destinationOf(ctx context.Context, run *runstate.Run) (d destination, err error) {
	ref := run.Request.Table
	err = together(
		func() (err error) { d.target, err = s.backends.Warehouse.Find(ctx, ref); return err },
		func() (err error) { d.table, d.stored, err = s.backends.State.Table(ctx, ref); return err },
	)
	switch planned := run.Work.TableCreated; {
	case err != nil:
		return d, err
	case d.table == nil:
		return d, errTableRecordGone
	case planned.IsZero():
		return d, s.checkOwner(ctx, ref, d.target, run.Source, nil)
	case d.target != nil && d.target.CreationTime.Equal(planned) &&
		(run.Work.Rewrite || run.Mode == runstate.Verify || d.table.Published.Created.IsZero() || !lacksColumns(d.stored, d.target)):
		return d, nil
	}
	c := run.Counts // what was staged is forgotten, but not what it cost
	run.Counts = runstate.Counts{BilledReads: c.BilledReads, StagedBytes: c.StagedBytes, BigQueryBytes: c.BigQueryBytes}
	run.Verification, run.NoSnapshot = nil, false
	run.Enter(runstate.Plan)
	if err := s.backends.State.Commit(ctx, run); err != nil {
		return d, err
	}
	return d, errReplanned
}

// publishedSchema returns the columns that a run may not change.
func publishedSchema(ref warehouse.Ref, stored *schema.Schema, target *bigquery.TableMetadata) (*schema.Schema, error) {
	if target == nil {
		return nil, nil
	}
	published, err := schema.Reconcile(stored, target.Schema)
	if target.NumRows > 0 && (warehouse.Column(target.Schema, schema.ColKey) == nil || warehouse.Column(target.Schema, schema.ColNamespace) == nil) {
		err = fmt.Errorf("without %s and %s its rows cannot be told apart", schema.ColKey, schema.ColNamespace)
	}
	if err != nil {
		return nil, problem.New(problem.Conflict, fmt.Sprintf("table %s: %v", ref, err), "Drop the table; the next run makes it again.")
	}
	return published, nil
}
