package configure

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/kindsync/kindsync/internal/bqsync/admit"
	"github.com/kindsync/kindsync/internal/bqsync/plan"
	"github.com/kindsync/kindsync/internal/bqsync/price"
	"github.com/kindsync/kindsync/internal/bqsync/schema"
	"github.com/kindsync/kindsync/internal/bqsync/table"
	"github.com/kindsync/kindsync/internal/plural"
	"github.com/kindsync/kindsync/internal/problem"
)

// sweepInterval is how often the deployment's Cloud Scheduler job calls /sweep.
const sweepInterval = 5 * time.Minute

// A Report says what a file changes, and what that costs.
type Report struct {
	DryRun  bool     `json:"dryRun"`
	Dataset string   `json:"dataset"`
	Changes []Change `json:"changes"`
	// NeedsForce has a sentence for each change that publishes more or destroys rows.
	NeedsForce []string      `json:"needsForce"`
	Drift      []table.Drift `json:"drift"` // restrictions that requests added, and that the file lacks
	Rewrites   []string      `json:"rewrites"`
	Tables     []TablePlan   `json:"tables"`

	// Dollars is the cost of the runs that the changes need.
	Dollars              float64  `json:"dollars"`
	MonthlyDollars       float64  `json:"monthlyDollars"`
	ExportMonthlyDollars float64  `json:"exportMonthlyDollars"`
	Assumptions          []string `json:"assumptions"`
	Warnings             []string `json:"warnings"`

	// Error is why a file that needs force was not applied.
	Error *problem.Error `json:"error,omitempty"`
}

// An Action is what applying a file means for one table.
type Action string

// The actions.
const (
	Create  Action = "create"
	Rewrite Action = "rewrite"
	Sync    Action = "sync"
	None    Action = "none"
	Retire  Action = "retire"
)

// A TablePlan is one table of a Report. Its mode, reads and dollars are those of the table's next sync.
type TablePlan struct {
	Table       string    `json:"table"`
	Kind        string    `json:"kind"`
	Action      Action    `json:"action"`
	Reason      string    `json:"reason,omitempty"`
	Every       string    `json:"every,omitempty"`
	Mode        plan.Mode `json:"mode,omitempty"`
	Entities    int64     `json:"entities"`
	BilledReads int64     `json:"billedReads"`
	Dollars     float64   `json:"dollars"`
	admit.Bill
	Assumptions []string `json:"assumptions"`
	Warnings    []string `json:"warnings"`
}

// report describes the proposal, and records each table's Debt in the file. estimates has one item for each of
// p.wanted.
func (p *proposal) report(estimates []*admit.Estimate) *Report {
	r := &Report{
		Dataset: p.dataset.Ref.Project + ":" + p.dataset.Ref.Dataset, Changes: p.changes(), Drift: p.drifts(),
		Rewrites: []string{}, Tables: []TablePlan{}, Assumptions: []string{admit.ListPrices, plan.MonthsLeaveOut}, Warnings: []string{},
	}
	var risks riskList
	var matches schema.Matches
	var unscheduled []string
	var tooOften bool
	risks.add(theDataset, p.risksToDataset()...)
	for i, name := range p.wanted() {
		e := estimates[i]
		own := p.risksOf(name, e)
		risks.add("table "+name, own...)
		p.recordDebt(name, slices.ContainsFunc(own, func(r risk) bool { return r.discards }))

		t, every := p.tablePlan(name, e)
		if t.Action != None {
			if r.Dollars += t.Dollars; every == 0 {
				unscheduled = append(unscheduled, name)
			}
		}
		if t.Action == Rewrite {
			r.Rewrites = append(r.Rewrites, t.Table)
		}
		r.Tables, matches, tooOften = append(r.Tables, t), matches.With(e.Matches), tooOften || 0 < every && every < sweepInterval
		r.MonthlyDollars, r.ExportMonthlyDollars = r.MonthlyDollars+t.MonthlyDollars, r.ExportMonthlyDollars+t.ExportMonthlyDollars
	}
	r.Dollars, r.MonthlyDollars, r.ExportMonthlyDollars = price.Round(r.Dollars), price.Round(r.MonthlyDollars), price.Round(r.ExportMonthlyDollars)
	r.NeedsForce = risks.sentences()

	warn := func(applies bool, format string, args ...any) {
		if applies {
			r.Warnings = append(r.Warnings, fmt.Sprintf(format, args...))
		}
	}
	var retired []string
	for _, t := range p.retired() {
		retired = append(retired, t.Ref.Table)
		r.Tables = append(r.Tables, TablePlan{Table: t.Ref.String(), Kind: t.Source.Kind, Action: Retire, Reason: "the file leaves it out", Assumptions: []string{}, Warnings: []string{}})
	}
	warn(len(estimates) == 0, "The file syncs no table. Check allKinds, kinds, namespace and database.")
	warn(len(retired) > 0, "These tables are no longer synced, and keep the rows that they have: %.1000s.", strings.Join(retired, ", "))
	stranded := p.retiredWithRestrictedValues()
	warn(len(stranded) > 0, "These tables are not synced, so they keep values that the file restricts. Drop them, or list them under kinds for one sync: %.1000s.", strings.Join(stranded, ", "))
	warn(len(unscheduled) > 0, "These tables have no every setting, so no schedule will apply the file's changes to them. Only a sync that you start does: %.1000s.", strings.Join(unscheduled, ", "))
	warn(tooOften, "Syncs start when /sweep is called, which a deployment does every 5 minutes. For a shorter every, make the Cloud Scheduler job run more often.")
	r.Warnings = append(r.Warnings, plan.Plan{Watched: p.file.Defaults.Spec().Matchable()}.Unmatched(matches, "a sample of each kind")...)
	return r
}

// risksOf returns the risks of a table's settings, together with those that the estimate found in BigQuery.
func (p *proposal) risksOf(name string, e *admit.Estimate) []risk {
	risks, t := p.risksTo(name), p.tableNamed(name)
	before, after := p.settings(t)
	if debt := p.dataset.Debt(t); len(before.NeedingSync(after)) == 0 && debt.Discards {
		return risks // the previous file was applied with force, which covered these
	}
	if e.Plan.Narrows {
		risks = append(risks, risk{what: dropsNamespaces, discards: true})
	}
	if e.Harm.Kept > 0 {
		risks = append(risks, risk{what: fmt.Sprintf("%d of the rows that deletes: keep holds would be removed or lose values, and cannot be read again", e.Harm.Kept), discards: true})
	}
	if e.Harm.Versions > 0 {
		risks = append(risks, risk{what: plural.Of(e.Harm.Versions, "past version") + " would be removed or lose values, and cannot be read again", discards: true})
	}
	return risks
}

func (p *proposal) tablePlan(name string, e *admit.Estimate) (_ TablePlan, every time.Duration) {
	t, entry := p.tableNamed(name), p.file.Entries[name]
	_, after := p.settings(t)
	out := TablePlan{
		Table: t.Ref.String(), Kind: entry.Source.Kind, Action: None, Mode: e.Mode, Entities: e.Entities, BilledReads: e.BilledReads, Dollars: e.Dollars, Bill: e.Bill,
		Assumptions: slices.DeleteFunc(append([]string{}, e.Assumptions...), func(a string) bool { return a == admit.ListPrices || a == plan.MonthsLeaveOut }),
		Warnings:    append([]string{}, e.Warnings...),
	}
	if every = after.Every.Duration(); every > 0 {
		out.Every = after.Every.String()
	}
	out.Warnings = append(out.Warnings, warningsOf(after, e)...)
	if len(entry.Debt.Settings) > 0 {
		out.Action, out.Reason = Sync, strings.Join(entry.Debt.Settings, ", ")+" changed"
	}
	switch {
	case !t.IsPublished() || t.Source != entry.Source:
		out.Action = Create
	case e.Plan.Rewrites:
		out.Action = Rewrite
	}
	return out, every
}

// warningsOf points out a table's settings that will not do what they seem to.
func warningsOf(settings table.Values, next *admit.Estimate) (warnings []string) {
	if settings.UpdatedField != "" && !settings.Incremental && !settings.AlwaysFull && next.Plan.JudgesStamps {
		warnings = append(warnings, "The table has updatedField but not mode: incremental, so every sync reads every entity.")
	}
	repairs := table.Dataset{}.Scheduled(table.Table{}, settings).RepairEvery.Duration() > 0
	switch limit := settings.MaxReads; {
	case limit == nil:
	case settings.Every.Duration() > 0 && next.BilledReads > *limit:
		warnings = append(warnings, fmt.Sprintf("The next scheduled sync may need %d reads, and fails past maxReads: %d.", next.BilledReads, *limit))
	case repairs && next.Entities > *limit:
		warnings = append(warnings, fmt.Sprintf("A deep repair reads all %d entities, and so will fail at maxReads: %d.", next.Entities, *limit))
	}
	return warnings
}
