package admit

import (
	"fmt"

	"github.com/kindsync/kindsync/internal/bqsync/plan"
	"github.com/kindsync/kindsync/internal/bqsync/price"
	"github.com/kindsync/kindsync/internal/bqsync/sample"
	"github.com/kindsync/kindsync/internal/bqsync/schema"
	"github.com/kindsync/kindsync/internal/bqsync/source"
	"github.com/kindsync/kindsync/internal/bqsync/stamp"
	"github.com/kindsync/kindsync/internal/bqsync/wire"
)

// ListPrices is the first assumption that every estimate lists.
const ListPrices = "US list prices, before any free tier."

// A Bill compares the monthly cost of syncing a table with the cost of exporting and loading its kind.
type Bill struct {
	// UpdatedField is the property that incremental runs are expected to use.
	UpdatedField         string  `json:"updatedField,omitempty"`
	MonthlyDollars       float64 `json:"monthlyDollars"`
	ExportDollars        float64 `json:"exportDollars"`
	ExportMonthlyDollars float64 `json:"exportMonthlyDollars"`
}

// Add adds the dollars of other to b.
func (b *Bill) Add(other Bill) {
	b.MonthlyDollars = price.Round(b.MonthlyDollars + other.MonthlyDollars)
	b.ExportDollars = price.Round(b.ExportDollars + other.ExportDollars)
	b.ExportMonthlyDollars = price.Round(b.ExportMonthlyDollars + other.ExportMonthlyDollars)
}

// bill prices a month of syncs. m must measure the whole kind, and columns are those that the table will have.
func (c *checked) bill(m plan.Measure, head *sample.Head, columns *schema.Schema) (_ Bill, assumptions []string, _ error) {
	p, t := c.plan, c.in.Table
	settings := c.in.Dataset.Under(c.in.Request.File).Scheduled(t, p.Settings)
	watcher := stamp.NewWatcher(stamp.Candidates(columns.Timestamps(), settings.UpdatedFields()))
	var reader wire.Reader
	for _, page := range head.Pages {
		for _, entity := range page.Entities {
			if err := reader.Read(entity); err != nil {
				return Bill{}, nil, source.Unreadable(err)
			}
			watcher.See(&reader)
		}
	}
	field, whyNone := p.Foresee(watcher.Evidence(), columns)
	if p.Choice != plan.ByStamps { // for ByStamps, measure has already counted them
		m.Unstamped = watcher.Evidence().Lacking(field, m.Entities)
	}
	month := plan.MonthOf(settings, field != "", m, t.Recent)
	assumptions = append(month.Assumptions, plan.MonthsLeaveOut)
	switch other := plan.MonthOf(settings, field == "", m, t.Recent); {
	case p.IsUndecided() && field != "":
		assumptions = append(assumptions, fmt.Sprintf("A sample suggests that updatedField=auto will choose %q. If the whole kind shows that it is unsuitable, a month costs %s.", field, price.Format(other.Dollars)))
	case p.IsUndecided():
		assumptions = append(assumptions, fmt.Sprintf("A sample shows no property for updatedField=auto to choose. If the whole kind has one, a month costs %s.", price.Format(other.Dollars)))
	case field == "" && whyNone != "":
		assumptions = append(assumptions, "Syncs read every entity, because "+whyNone+".")
	}
	return Bill{UpdatedField: field, MonthlyDollars: month.Dollars, ExportDollars: month.ExportDollars, ExportMonthlyDollars: month.ExportMonthlyDollars}, assumptions, nil
}
