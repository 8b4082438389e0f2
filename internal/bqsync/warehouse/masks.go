package warehouse

import (
	"context"
	"fmt"
	"slices"

	"cloud.google.com/go/bigquery"
	bigqueryapi "google.golang.org/api/bigquery/v2"

	"github.com/kindsync/kindsync/internal/bqsync/bqname"
	"github.com/kindsync/kindsync/internal/bqsync/schema"
	"github.com/kindsync/kindsync/internal/problem"
)

// The client library's schema has no field for masking rules that are set directly on a column, so it would drop them. This file keeps them
// in the column's list of policy tags instead, and separates them again for the REST API.

// findMasks returns a table's schema as the REST API has it.
func (w *Warehouse) findMasks(ctx context.Context, ref bqname.Ref) (*bigqueryapi.Table, error) {
	return w.rest.Tables.Get(ref.Project, ref.Dataset, ref.Table).View("BASIC").Context(ctx).Do()
}

func addMasks(fields bigquery.Schema, rest []*bigqueryapi.TableFieldSchema) {
	find := byName(fields)
	for _, r := range rest {
		f, masks := find(r.Name), r.DataPolicies
		if f == nil {
			continue // it was added between the two calls
		}
		if addMasks(f.Schema, r.Fields); r.DataPolicyList != nil {
			masks = r.DataPolicyList.DataPolicies
		}
		for _, mask := range masks {
			f.PolicyTags = &bigquery.PolicyTagList{Names: append(policyNames(f), mask.Name)}
		}
	}
}

func policyNames(f *bigquery.FieldSchema) []string {
	if f.PolicyTags == nil {
		return nil
	}
	return f.PolicyTags.Names
}

func hasPolicy(fields bigquery.Schema, matches func(name string) bool) bool {
	return slices.ContainsFunc(fields, func(f *bigquery.FieldSchema) bool {
		return slices.ContainsFunc(policyNames(f), matches) || hasPolicy(f.Schema, matches)
	})
}

func samePolicies(a, b bigquery.Schema) bool {
	return slices.EqualFunc(a, b, func(a, b *bigquery.FieldSchema) bool {
		return slices.Equal(policyNames(a), policyNames(b)) && samePolicies(a.Schema, b.Schema)
	})
}

func moveMasks(fields []*bigqueryapi.TableFieldSchema) {
	for _, f := range fields {
		if moveMasks(f.Fields); f.PolicyTags == nil {
			continue
		}
		for _, name := range f.PolicyTags.Names {
			if schema.IsMask(name) {
				f.DataPolicies = append(f.DataPolicies, &bigqueryapi.DataPolicyOption{Name: name})
			}
		}
		if f.PolicyTags.Names = slices.DeleteFunc(f.PolicyTags.Names, schema.IsMask); len(f.PolicyTags.Names) == 0 {
			f.PolicyTags = nil
		}
	}
}

// explainPolicies is explain for a call that sends a schema, which may be refused for its policies.
func explainPolicies(doing string, fields bigquery.Schema, err error) error {
	err = explain(doing, err)
	if p := problem.From(err); p != nil && hasPolicy(fields, func(string) bool { return true }) {
		return problem.New(p.Kind, p.Message, fmt.Sprintf("%s The synced table's policy tags and masking rules go on every table that holds its values, "+
			"so they must still exist, and the service's account needs roles/datacatalog.viewer on each tag's taxonomy.", p.Remedy))
	}
	return err
}
