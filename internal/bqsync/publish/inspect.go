package publish

import (
	"context"
	"maps"
	"slices"
	"time"

	"github.com/kindsync/kindsync/internal/bqsync/rowenc"
	"github.com/kindsync/kindsync/internal/bqsync/schema"
	"github.com/kindsync/kindsync/internal/bqsync/table"
	"github.com/kindsync/kindsync/internal/bqsync/warehouse"
)

const (
	// sampledJSONValues is how many a check for a restored copy looks into. The rows' timestamps are its other evidence.
	sampledJSONValues = 2000
	// Past inspectedJSONValues of kept rows, every JSON value of theirs counts as holding what is excluded.
	inspectedJSONValues = 500_000
	// Past maxDigests of values to clear, the column with the most of them is cleared whole.
	maxDigests = 5000
)

// Inspect fills in the parts of Target that take a query, where there is reason to ask.
// The table's contents were last known to be right when it had been modified at checked.
func (d *Destination) Inspect(ctx context.Context, checked time.Time) error {
	if d.Unusable != nil {
		return nil
	}
	questions := d.Target.Questions(d.stored, checked)
	if !questions.Namespaces.IsEmpty() {
		found, err := d.Namespaces(ctx)
		if err != nil {
			return err
		}
		d.Target.Namespaces = found.Within(questions.Namespaces)
	}
	if !questions.Restored {
		return nil
	}
	rows := warehouse.RowSet{Table: d.Table(), NotKept: d.stored.KeptBeforeFormat2}
	values, _, err := d.excludedValues(ctx, rows, d.stored.Published.Exclude, sampledJSONValues)
	if err != nil {
		return err
	}
	follows := scopeOf(d.stored.Settings.Namespaces.With(d.Target.Namespaces))
	found, err := queryOne[warehouse.Found](ctx, d, rows.Count(warehouse.Search{Values: values, Scope: follows, Outside: d.stored.Published.HadOthers}))
	d.Target.HoldsRestricted, d.Target.Newest = found.Rows > 0, found.Newest.Timestamp
	return err
}

// Namespaces returns those that the table has rows of, or all if they are too many to name.
func (d *Destination) Namespaces(ctx context.Context) (table.Namespaces, error) {
	if d.Target.Rows == 0 || d.Unusable != nil {
		return table.Namespaces{}, nil
	}
	var names []string
	for row, err := range query[warehouse.Namespace](ctx, d, warehouse.Namespaces(d.stored.Ref), table.MaxNamedNamespaces+1) {
		if err != nil {
			return table.Namespaces{}, err
		}
		names = append(names, row.Name)
	}
	return table.Named(names...).With(table.Namespaces{All: len(names) > table.MaxNamedNamespaces}), nil
}

// excludedValues chooses the values in the rows that the patterns exclude, or that contain such a value.
// It looks into up to limit JSON values, and if there are more, it returns their columns as unread.
func (d *Destination) excludedValues(ctx context.Context, rows warehouse.RowSet, exclude []string, limit int) (c warehouse.Clearing, unread []string, err error) {
	rules, err := schema.NewRules(exclude, nil)
	if err != nil || !rules.HasExclude() {
		return c, nil, err
	}
	restricted := d.Columns.Restricted(rules)
	places := restricted.JSON
	if d.has(schema.ColOverflow) {
		places = append(places, schema.Place{Column: schema.ColOverflow})
	}
	if c.Columns = restricted.Columns; len(places) == 0 {
		return c, nil, nil
	}
	paths := make([]string, len(places))
	for i, place := range places {
		paths[i] = place.Column
	}

	digests, read := map[string][]string{}, 0
	for value, err := range query[warehouse.JSONValue](ctx, d, rows.JSONValues(paths, limit+1), int64(limit+1)) {
		if err != nil {
			return c, nil, err
		}
		read++
		if place := places[value.Column]; len(digests[place.Column]) <= maxDigests && isExcluded(rules, place, value.Text) {
			digests[place.Column] = append(digests[place.Column], value.Digest)
		}
	}
	if read > limit {
		unread = paths
	}
	return withDigests(c, digests), unread, nil
}

func isExcluded(rules *schema.Rules, place schema.Place, text string) bool {
	if place.Column == schema.ColOverflow {
		return rowenc.ExcludedInOverflow(rules, text)
	}
	return rowenc.ExcludedInJSON(rules, place.Property, text)
}

// withDigests adds the values of each column one by one while there is room, those with the fewest first, and then whole columns.
func withDigests(c warehouse.Clearing, byColumn map[string][]string) warehouse.Clearing {
	columns := slices.Sorted(maps.Keys(byColumn))
	slices.SortStableFunc(columns, func(a, b string) int { return len(byColumn[a]) - len(byColumn[b]) })
	for _, column := range columns {
		if len(c.Digests)+len(byColumn[column]) > maxDigests {
			c.Columns = append(c.Columns, column)
		} else {
			c.JSON, c.Digests = append(c.JSON, column), append(c.Digests, byColumn[column]...)
		}
	}
	return c
}
