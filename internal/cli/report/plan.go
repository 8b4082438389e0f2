package report

import (
	"fmt"
	"slices"
	"strings"

	"github.com/kindsync/kindsync/internal/apiclient"
	"github.com/kindsync/kindsync/internal/plural"
)

// Plan writes what a file changes and costs. With explain it adds what the costs assume.
func (p Printer) Plan(plan *apiclient.Plan, explain bool) {
	p.Line("Plan for %s: %s, %s.", plan.Dataset, plural.Of(len(plan.Changes), "change"), plural.Of(len(plan.Tables), "table"))
	var changes, drift []string
	for _, c := range plan.Changes {
		changes = append(changes, changeLine(c))
	}
	p.section("Changes", changes)

	var rows [][]string
	var costs []apiclient.Cost
	var reasons notes
	for _, t := range plan.Tables {
		name := tableName(t.Table)
		rows, costs = append(rows, append([]string{name, t.Action, t.Every}, costCells(t.Cost)...)), append(costs, t.Cost)
		if t.Reason != "" && t.Action != "create" {
			reasons.add(name, t.Reason)
		}
	}
	if len(rows) > 0 {
		p.blank()
	}
	p.table(append([]string{"TABLE", "ACTION", "EVERY"}, costHeadings...), rows)
	p.blank()
	if slices.ContainsFunc(plan.Tables, func(t apiclient.PlannedTable) bool { return t.Action != "none" && t.Action != "retire" }) {
		p.Line("The runs that the changes call for cost %s.", roughly(plan.Dollars))
	} else {
		p.Line("The file calls for no extra run.")
	}
	p.monthly(plan.MonthlyDollars, plan.ExportMonthlyDollars)
	p.section("Reasons", reasons.lines())
	p.costNotes(apiclient.Cost{Assumptions: plan.Assumptions, Warnings: plan.Warnings}, costs, explain)

	for _, d := range plan.Drift {
		drift = append(drift, fmt.Sprintf("%s: %s %s", owner(d.Table), d.Setting, d.Value))
	}
	p.section("Restrictions that requests have added since the last apply", drift)
	p.section("These changes publish more or destroy rows, so they need --force", plan.NeedsForce)
}

func changeLine(c apiclient.Change) string {
	from, to := strings.Join(c.From, ", "), strings.Join(c.To, ", ")
	switch {
	case len(c.From) == 0:
		return fmt.Sprintf("+ %s: %s %s", owner(c.Table), c.Setting, to)
	case len(c.To) == 0:
		return fmt.Sprintf("- %s: %s %s", owner(c.Table), c.Setting, from)
	}
	return fmt.Sprintf("~ %s: %s %s -> %s", owner(c.Table), c.Setting, from, to)
}

func owner(table string) string {
	if name := tableName(table); name != "*" {
		return name
	}
	return "(dataset)"
}

// Applied says that the file was applied, unless the plan has an error.
func (p Printer) Applied(plan *apiclient.Plan) {
	if plan.Error == nil {
		p.blank()
		p.Line("Applied the file to %s.", plan.Dataset)
	}
}
