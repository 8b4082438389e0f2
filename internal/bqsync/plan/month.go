package plan

import (
	"cmp"
	"fmt"
	"math"
	"slices"
	"time"

	"github.com/kindsync/kindsync/internal/bqsync/price"
	"github.com/kindsync/kindsync/internal/bqsync/table"
	"github.com/kindsync/kindsync/internal/duration"
)

const (
	day   = 24 * time.Hour
	month = 30 * day
	// usualDailyChange is the share of a kind's entities that is assumed to change each day, until past runs give a real figure.
	usualDailyChange = 0.01
)

// A Month is the cost of keeping an existing table up to date for 30 days.
type Month struct {
	Sync    price.Usage // what one sync uses
	Dollars float64
	// ExportDollars is the cost of one export and load. ExportMonthlyDollars assumes one each night, or one for each sync if syncs are less
	// frequent.
	ExportDollars, ExportMonthlyDollars float64
	Assumptions                         []string
}

// MonthOf prices a month for a table of size m. settings must come from Dataset.Scheduled, and recent are the table's latest runs.
func MonthOf(settings table.Values, incremental bool, m Measure, recent []table.Summary) Month {
	every, how := cmp.Or(settings.Every.Duration(), day), "full"
	syncs, repairs := float64(month)/float64(every), 0.0
	m.TableRows, m.TableBytes, m.NeedsColumns = m.Entities, cmp.Or(m.TableBytes, m.Entities*m.EntityBytes), false
	p := Plan{Publishes: true, Effects: table.Effects{Settings: settings}}
	var out Month
	var repair price.Usage
	if p.choose(Full, false); !incremental {
		out.Sync = p.usage(m, m.Entities)
	} else {
		changed, basis := changesIn(every, m.Entities, recent)
		p.choose(Incremental, false)
		out.Sync, how = p.usage(m, min(m.Entities, changed+m.Unstamped)), "incremental"
		out.Assumptions = []string{basis}
		if interval := settings.RepairEvery.Duration(); interval > 0 {
			p.choose(Repair, true)
			repairs, repair = float64(month)/float64(interval), p.usage(m, changed)
			out.Assumptions = append(out.Assumptions, fmt.Sprintf("The month also has a deep repair every %s.", settings.RepairEvery))
		}
	}
	pace := fmt.Sprintf("A month is 30 days with one %s sync every %s.", how, duration.Format(every))
	if settings.Every.Duration() == 0 {
		pace += " That interval is an assumption, because the table has no every."
	}
	export := price.Usage{BilledReads: m.Entities} // the load is free
	out.Assumptions = slices.Insert(out.Assumptions, 0, pace)
	out.Dollars = price.Round(out.Sync.Times(syncs) + repair.Times(repairs))
	out.ExportDollars, out.ExportMonthlyDollars = export.Dollars(), price.Round(export.Times(min(syncs, float64(month/day))))
	return out
}

// MonthsLeaveOut is the assumption that holds for every Month.
const MonthsLeaveOut = "A month leaves out Cloud Run, storage and live events. Export and load bills one read for each entity, and is priced at no more than once a night."

// changesIn returns how many entities are expected to change in an interval, and a sentence that says how that was estimated.
func changesIn(interval time.Duration, entities int64, recent []table.Summary) (changed int64, basis string) {
	perDay, basis := usualDailyChange*float64(entities), "The estimate assumes that 1% of the entities change each day."
	done := slices.DeleteFunc(slices.Clone(recent), func(r table.Summary) bool { return r.State != "done" })
	if len(done) > 1 && done[0].Ended.Sub(done[len(done)-1].Ended) >= day/2 {
		var rows int64
		for _, r := range done[:len(done)-1] {
			rows += r.RowsChanged
		}
		perDay = float64(rows) * float64(day) / float64(done[0].Ended.Sub(done[len(done)-1].Ended))
		basis = fmt.Sprintf("The estimate assumes that %.0f entities change each day, as in the table's last runs.", perDay)
	}
	return min(entities, int64(math.Ceil(perDay*float64(interval)/float64(day)))), basis
}
