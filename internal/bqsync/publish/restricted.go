package publish

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"strings"

	"cloud.google.com/go/bigquery"

	"github.com/kindsync/kindsync/internal/bqsync/redact"
	"github.com/kindsync/kindsync/internal/bqsync/rowenc"
	"github.com/kindsync/kindsync/internal/bqsync/schema"
	"github.com/kindsync/kindsync/internal/bqsync/warehouse"
)

// This file finds the values in a table that some restrictions would have kept out.

const (
	// If there are more than maxDigests values to clear, the columns with the most are cleared of every value that could contain a
	// restricted property.
	maxDigests = 5000
	// placesPerQuery keeps a query about a wide table within BigQuery's limits.
	placesPerQuery = 100
)

// A restriction describes the values that findRestricted looks for.
type restriction struct {
	spec    schema.Spec
	hashed  []string // the hash patterns that the rows were written under
	guarded []string // the properties that must not be in overflow
	// columns says which property each of the rows' columns holds, if they are not the table's own.
	columns *schema.Schema
}

func (r restriction) rules() (*schema.Rules, error) {
	rules, err := r.spec.Compile()
	if err != nil {
		return nil, err
	}
	return rules.Inspecting(r.hashed)
}

// A finding describes the restricted values in some rows.
type finding struct {
	warehouse.Clearing
	// unread are the columns that had too many values to inspect.
	unread []warehouse.Readable
}

// findRestricted inspects up to limit of the rows' values.
func (d *Destination) findRestricted(ctx context.Context, rows warehouse.RowSet, r restriction, limit int) (found finding, err error) {
	rules, err := r.rules()
	if err != nil {
		return found, err
	}
	restricted := cmp.Or(r.columns, d.Columns).Restricted(rules)
	found.Columns, found.Unhashed = restricted.Columns, restricted.Hashed
	// The filter needs no hash key to tell that a value would be hashed.
	in := inspector{filter: rules.NewFilter(new(schema.Matches)), guard: schema.NewGuard(r.guarded), digests: map[warehouse.Readable][]string{}}
	places := restricted.Places
	if warehouse.Column(rows.Table.Columns, schema.ColOverflow) != nil && (in.filter != nil || in.guard != nil) {
		places = append(places, schema.Place{Column: schema.ColOverflow})
	}
	for some := range slices.Chunk(places, placesPerQuery) {
		columns := readable(rows.Table.Columns, some)
		if limit >= 0 {
			for value, err := range query[warehouse.ReadValue](ctx, d, rows.Values(columns, limit+1), int64(limit+1)) {
				if err != nil {
					return found, err
				}
				limit--
				in.look(some[value.Column], columns[value.Column], value)
			}
		}
		if limit < 0 {
			found.unread = append(found.unread, columns...)
		}
	}
	found.Clearing = withDigests(found.Clearing, in.digests)
	return found, nil
}

func readable(fields bigquery.Schema, places []schema.Place) []warehouse.Readable {
	columns := make([]warehouse.Readable, len(places))
	for i, place := range places {
		f := &bigquery.FieldSchema{Schema: fields}
		for name := range strings.SplitSeq(place.Column, ".") {
			f = warehouse.Column(f.Schema, name)
		}
		columns[i] = warehouse.Readable{Path: place.Column}
		if place.Screened {
			columns[i].Screen = f.Type
		}
	}
	return columns
}

// An inspector gathers the digests of the values that its filters would change.
type inspector struct {
	filter, guard *redact.Filter
	digests       map[warehouse.Readable][]string
}

func (in *inspector) look(place schema.Place, column warehouse.Readable, value warehouse.ReadValue) {
	if len(in.digests[column]) <= maxDigests && in.isRestricted(place, value.Text) {
		in.digests[column] = append(in.digests[column], value.Digest)
	}
}

func (in *inspector) isRestricted(place schema.Place, text string) bool {
	if place.Column != schema.ColOverflow {
		return in.filter.ChangesJSON(place.Properties, []byte(text))
	}
	return in.filter != nil && rowenc.ChangesOverflow(in.filter, text) || in.guard != nil && rowenc.ChangesOverflow(in.guard, text)
}

// withDigests adds each column's digests to c, starting with the column that has the fewest. If a column's digests would exceed maxDigests,
// it chooses every value of that column that could contain a restricted property instead.
func withDigests(c warehouse.Clearing, byColumn map[warehouse.Readable][]string) warehouse.Clearing {
	for _, column := range slices.SortedFunc(maps.Keys(byColumn), func(a, b warehouse.Readable) int {
		return cmp.Or(len(byColumn[a])-len(byColumn[b]), strings.Compare(a.Path, b.Path))
	}) {
		if len(c.Digests)+len(byColumn[column]) > maxDigests {
			c.AddAll(column)
		} else {
			c.Listed, c.Digests = append(c.Listed, column.Path), append(c.Digests, byColumn[column]...)
		}
	}
	return c
}
