package exportview

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/kindsync/kindsync/internal/bqsync/exportshape"
	"github.com/kindsync/kindsync/internal/bqsync/keypath"
	"github.com/kindsync/kindsync/internal/bqsync/plan"
	"github.com/kindsync/kindsync/internal/bqsync/publish"
	"github.com/kindsync/kindsync/internal/bqsync/runstate"
	"github.com/kindsync/kindsync/internal/bqsync/table"
	"github.com/kindsync/kindsync/internal/bqsync/warehouse"
	"github.com/kindsync/kindsync/internal/plural"
)

const (
	samplesPerCause = 20
	// These keep a run's record small. Columns with unexplained differences are listed first.
	shownColumns     = 300
	samplesPerColumn = 5
)

// A Comparison is the query that compares a synced table with a loaded one, and the code that reads its result.
type Comparison struct {
	query    exportshape.Comparison
	Warnings []string
}

// Compare prepares the comparison that a request asks for. It reads nothing from the source.
func (k Keeper) Compare(ctx context.Context, d *publish.Destination, t table.Table, r plan.Request, p plan.Plan) (*Comparison, error) {
	ref, err := r.Loaded(p.Settings)
	if err != nil {
		return nil, err
	}
	loaded, err := k.Loaded(ctx, d, ref)
	if err != nil {
		return nil, err
	}
	overflowing, err := d.Overflowing(ctx)
	if err != nil {
		return nil, err
	}
	rules, err := t.Published.Compile() // the rules that the rows were written under, not any newer ones
	c := &Comparison{query: exportshape.Comparison{
		Ours:   exportshape.Source{Table: d.Table(), Columns: d.Columns, Project: t.Source.Project, Overflowing: overflowing},
		Theirs: warehouse.Table{Ref: ref, Columns: loaded.Schema}, Namespaces: publish.ScopeOf(p), Rules: rules,
		Followed: warehouse.Scope{AllNamespaces: t.Settings.Namespaces.All, Namespaces: t.Settings.Namespaces.Names},
		AsOf:     cmp.Or(r.Compare.AsOf, loaded.LastModifiedTime), Samples: samplesPerCause,
	}}
	if synced := table.StatusOf(table.Dataset{}, t, table.Sighting{}, 0, time.Now()).DataTime; synced.Before(c.query.AsOf) {
		c.Warnings = append(c.Warnings, fmt.Sprintf("The table was last synced at %s, which may be before the export. Its rows may then differ "+
			"only because they are older. Sync it, and compare again.", synced.UTC().Format(time.RFC3339)))
	}
	if r.Compare.AsOf.IsZero() {
		c.Warnings = append(c.Warnings, "There is no asOf, so the time at which the loaded table was written is taken as the time of the export. Pass asOf to give the real time.")
	}
	return c, err
}

// Job returns the query, whose rows are exportshape.Counts.
func (c *Comparison) Job() warehouse.Job { return c.query.Job() }

// Findings adds up the query's rows. It may add to Warnings.
func (c *Comparison) Findings(counts []exportshape.Count) *runstate.Findings {
	found := &runstate.Findings{Causes: map[string]int64{}, Samples: []runstate.Finding{}, NotChecked: c.notChecked()}
	byDifference := map[string]*int64{warehouse.Missing: &found.Missing, warehouse.Extra: &found.Extra, warehouse.Stale: &found.Stale}
	columns := c.query.Columns()
	byPlace, worst := map[int]*runstate.ColumnFindings{}, map[string]int{}
	// The most serious causes come first, so that the samples show their keys.
	slices.SortStableFunc(counts, func(a, b exportshape.Count) int { return b.Cause - a.Cause })
	for _, count := range counts {
		cause := exportshape.Cause(count.Cause).String()
		if exportshape.Cause(count.Cause) == exportshape.Unfollowed {
			c.Warnings = append(c.Warnings, fmt.Sprintf("The view lacks %s of the loaded table, from namespaces that the synced table does not follow, such as %q. "+
				"Sync with namespace=* to add those namespaces.", plural.Of(count.Rows, "row"), count.Samples[0].Namespace))
			if !c.query.Namespaces.AllNamespaces {
				continue
			}
		}
		if count.Place == 0 {
			*byDifference[count.Difference] += count.Rows
			found.Causes[cause] += count.Rows
			found.Samples = append(found.Samples, samplesOf(count)...)
			continue
		}
		column := cmp.Or(byPlace[count.Place], &runstate.ColumnFindings{Column: columns[count.Place-1].Name, Causes: map[string]int64{}})
		byPlace[count.Place], column.Rows, column.Causes[cause] = column, column.Rows+count.Rows, count.Rows
		column.Samples = append(column.Samples, samplesOf(count)...)
		column.Samples, worst[column.Column] = column.Samples[:min(len(column.Samples), samplesPerColumn)], max(worst[column.Column], count.Cause)
	}
	for _, place := range slices.Sorted(maps.Keys(byPlace)) {
		found.Columns = append(found.Columns, *byPlace[place])
	}
	slices.SortStableFunc(found.Columns, func(a, b runstate.ColumnFindings) int { return worst[b.Column] - worst[a.Column] })
	if more := len(found.Columns) - shownColumns; more > 0 {
		found.Columns, found.NotChecked = found.Columns[:shownColumns], append(found.NotChecked, plural.Phrase(more, "more column differs, and is", "more columns differ, and are")+" not listed.")
	}
	found.ChangedSince, found.Undetermined = found.Causes[exportshape.Changed.String()], found.Causes[exportshape.Undetermined.String()]
	found.Damaged = found.Causes[exportshape.Unexplained.String()]
	return found
}

func samplesOf(count exportshape.Count) (samples []runstate.Finding) {
	for _, sample := range count.Samples {
		if key, err := keypath.ParseText(sample.Key, sample.Namespace); err == nil {
			sample.Key = keypath.Text(key)
		}
		samples = append(samples, runstate.Finding{
			Namespace: sample.Namespace, Key: fmt.Sprintf("%.400s", sample.Key), Difference: count.Difference, Cause: exportshape.Cause(count.Cause).String(),
		})
	}
	return samples
}

func (c *Comparison) notChecked() []string {
	gaps := []string{"The differences between 2 and 2.0, between a string and Text, and between a null record and a record of nulls. The app field of keys, and the __error__ column."}
	if extra := c.query.Uncompared(); len(extra) > 0 {
		gaps = append(gaps, fmt.Sprintf("%s that the loaded table has no column for: %.1000s.", plural.Of(len(extra), "property"), strings.Join(extra, ", ")))
	}
	if followed := c.query.Followed; !c.query.Namespaces.AllNamespaces && (followed.AllNamespaces || len(followed.Namespaces) > len(c.query.Namespaces.Namespaces)) {
		gaps = append(gaps, "The table's other namespaces.")
	}
	return gaps
}
