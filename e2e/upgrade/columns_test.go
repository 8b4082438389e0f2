//go:build upgrade

package upgrade

import (
	"slices"
	"strings"
	"testing"

	"cloud.google.com/go/bigquery"

	"github.com/kindsync/kindsync/internal/bqsync/plan"
	"github.com/kindsync/kindsync/internal/bqsync/table"
)

// This file tests what the system columns of a released table gain.

func TestCreatedFillsAsRowsAreReadAgain(t *testing.T) {
	const filled = "SELECT n FROM $T WHERE __created__ IS NOT NULL ORDER BY n"
	s := released(t)
	s.Fill(1, 4, revised(1))
	s.Sync(incrementalWith(live)...)
	want(t, "the released table has __created__", column(s.Metadata().Schema, "__created__") != nil, false)

	s.upgrade()
	wantRead(t, s.Sync(), plan.Incremental, 0)
	s.Set(1, revised(2)(1))
	wantRead(t, s.Sync(), plan.Incremental, 1)
	s.WantQuery(filled, "[[1]]")
	s.WantQuery("SELECT n FROM $T WHERE __created__ < __updated__", "[[1]]")
	s.wantState(table.OK)

	s.Set(2, revised(2)(2))
	s.announce(s.Key(2))
	s.settle()
	s.WantQuery(filled, "[[1] [2]]")

	// The other two have not changed, and reading them is enough.
	s.Sync("mode=full")
	s.WantQuery(filled, "[[1] [2] [3] [4]]")
}

func TestAPolicyTagReachesOverflow(t *testing.T) {
	const tag = "projects/p/locations/us/taxonomies/1/policyTags/a"
	s := released(t)
	s.Fill(1, 3, func(int) props { return props{"rev": 1, "profile": props{"ssn": "secret", "age": 1}} })
	s.Set(2, props{"rev": 1, "profile": props{"ssn": "secret", "age": "two"}})
	s.Sync(incremental...)
	fields := s.Metadata().Schema
	column(column(fields, "profile").Schema, "ssn").PolicyTags = &bigquery.PolicyTagList{Names: []string{tag}}
	_, err := s.Table().Update(t.Context(), bigquery.TableMetadataToUpdate{Schema: fields}, "")
	s.Must(err)
	s.Sync()
	s.WantQuery("SELECT __id__ FROM $T WHERE STRPOS(TO_JSON_STRING(__overflow__), 'secret') > 0", "[[2]]")
	want(t, "the tags of overflow before the upgrade", tagsOf(column(s.Metadata().Schema, "__overflow__")), "")

	s.upgrade()
	wantRead(t, s.Sync(), plan.Incremental, 0)
	fields = s.Metadata().Schema
	want(t, "the tags of overflow", tagsOf(column(fields, "__overflow__")), tag)
	want(t, "the tags of profile.ssn", tagsOf(column(column(fields, "profile").Schema, "ssn")), tag)
	s.WantEqual(now)
}

func column(fields bigquery.Schema, name string) *bigquery.FieldSchema {
	if i := slices.IndexFunc(fields, func(f *bigquery.FieldSchema) bool { return f.Name == name }); i >= 0 {
		return fields[i]
	}
	return nil
}

func tagsOf(f *bigquery.FieldSchema) string {
	if f.PolicyTags == nil {
		return ""
	}
	return strings.Join(f.PolicyTags.Names, " ")
}
