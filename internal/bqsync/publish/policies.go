package publish

import (
	"context"
	"fmt"

	"github.com/kindsync/kindsync/internal/bqsync/schema"
	"github.com/kindsync/kindsync/internal/bqsync/warehouse"
	"github.com/kindsync/kindsync/internal/problem"
)

// ProtectOverflow gives the overflow column the policy tag that its columns call for, if it has none.
// That protects the rows which are there already, kept ones too, without changing them.
func (d *Destination) ProtectOverflow(ctx context.Context) error {
	if d.Metadata == nil || d.Columns.Top().System[schema.ColOverflow] == nil {
		return nil
	}
	if overflow := warehouse.Column(d.Metadata.Schema, schema.ColOverflow); overflow == nil || schema.PoliciesOf(overflow) != nil {
		return nil
	}
	alteration := warehouse.Alteration{Owner: d.stored.Source.ID(), Columns: d.Columns.Onto(d.Metadata.Schema)}
	if err := d.warehouse.Alter(ctx, d.stored.Ref, d.Metadata, alteration); err != nil {
		return err
	}
	altered, err := d.warehouse.Find(ctx, d.stored.Ref)
	if altered != nil && altered.CreationTime.Equal(d.Target.Created) {
		d.Metadata, d.Target.Modified = altered, altered.LastModifiedTime
	}
	return err
}

// checkPolicies refuses columns in which a protected value would have other protection, as when two fields with different tags become one JSON value.
func (d *Destination) checkPolicies(columns *schema.Schema) error {
	property := columns.Unprotected(d.Columns)
	if property == "" {
		return nil
	}
	return problem.New(problem.Conflict,
		fmt.Sprintf("property %.200q of %s would share a column with one that has another policy tag or masking rule", property, d.stored.Ref),
		"Leave the record that holds them out of json, or give them the same protection.")
}
