package publish

import (
	"context"
	"fmt"

	"cloud.google.com/go/bigquery"

	"github.com/kindsync/kindsync/internal/bqsync/schema"
	"github.com/kindsync/kindsync/internal/bqsync/warehouse"
	"github.com/kindsync/kindsync/internal/parallel"
	"github.com/kindsync/kindsync/internal/problem"
)

// protectOverflow gives __overflow__ the policy tag that the other columns call for, if it has none. That protects the existing rows,
// including kept rows, without rewriting them.
func (d *Destination) protectOverflow(ctx context.Context) error {
	if d.Metadata == nil || d.Columns.Top().System[schema.ColOverflow] == nil {
		return nil
	}
	if overflow := warehouse.Column(d.Metadata.Schema, schema.ColOverflow); overflow == nil || schema.PoliciesOf(overflow) != nil {
		return nil
	}
	alteration := warehouse.Alteration{Owner: d.stored.Source.ID(), Columns: d.Columns.Onto(d.Metadata.Schema)}
	return d.alter(ctx, alteration)
}

// CheckPolicies refuses columns that would change the protection of a value, as when two fields with different policy tags become one JSON
// value.
func (d *Destination) CheckPolicies(columns *schema.Schema) error {
	property := columns.Unprotected(d.Columns)
	if property == "" {
		return nil
	}
	return problem.New(problem.Conflict,
		fmt.Sprintf("property %.200q of %s would share a JSON column with one that has another policy tag or masking rule, "+
			"because json matches their record or it has become a map", property, d.stored.Ref),
		"Give both properties the same protection, or leave out json or the rebuild. If the table was dropped, create it yourself with the columns that you want.")
}

// WarnOfLostPolicies returns a warning if a column has lost its policy tag or masking rule since the last run.
func (d *Destination) WarnOfLostPolicies(stored *schema.Schema) []string {
	property := d.Columns.Unprotected(stored)
	if property == "" {
		return nil
	}
	return []string{fmt.Sprintf("The column of %.200q no longer has the policy tag or masking rule that it had, and other columns may have lost theirs too. "+
		"If the table was restored from a copy, add the policies again.", property)}
}

// CarryPolicies must be called just before a job is submitted. If the job is a swap's copy, it gives the replacement table any policies and
// constraints that were added to the old table while the replacement was being filled.
func CarryPolicies(ctx context.Context, w *warehouse.Warehouse, job warehouse.Job) error {
	if job.SQL != "" {
		return nil
	}
	var current, spare *bigquery.TableMetadata
	err := parallel.Do(
		func() (err error) { current, err = w.Find(ctx, job.To); return err },
		func() (err error) { spare, err = w.Find(ctx, job.From); return err },
	)
	if err != nil || current == nil || spare == nil {
		return err
	}
	protected := cloneFields(spare.Schema)
	schema.CarryPolicies(current.Schema, protected)
	alteration := warehouse.Alteration{Owner: spare.Labels[warehouse.OwnerLabel], Columns: protected}
	if constraint, _ := brokenConstraint(current, spare.Schema); constraint == "" {
		alteration.Constraints = current.TableConstraints
	}
	if alteration.IsNeeded(spare) {
		return w.Alter(ctx, job.From, spare, alteration)
	}
	return nil
}

func cloneFields(fields bigquery.Schema) (clones bigquery.Schema) {
	for _, f := range fields {
		clone := *f
		clone.Schema = cloneFields(f.Schema)
		clones = append(clones, &clone)
	}
	return clones
}
