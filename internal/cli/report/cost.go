package report

import (
	"github.com/kindsync/kindsync/internal/apiclient"
	"github.com/kindsync/kindsync/internal/plural"
)

var costHeadings = []string{"MODE", "ENTITIES", "READS", "NEXT RUN", "A MONTH", "A MONTH BY EXPORT"}

func costCells(c apiclient.Cost) []string {
	if c.Mode == "" {
		return nil // the table will have no run
	}
	return []string{modeBy(c.Mode, c.UpdatedField), count(c.Entities), count(c.BilledReads), dollars(c.Dollars),
		dollarsIfAny(c.MonthlyDollars), dollarsIfAny(c.ExportMonthlyDollars)}
}

// Estimate writes the answer to a dry run. With explain it adds what the costs assume.
func (p Printer) Estimate(e *apiclient.Estimate, explain bool) {
	if e.Erasure != nil {
		p.Line("An erase would remove these, in every dataset:")
		p.erasure(e.Erasure)
		p.advice("Warnings", e.Warnings)
		return
	}
	p.Line("Dry run for %s: about %s, and %s.", e.Table, plural.Of(e.BilledReads, "billed read"), dollars(e.Dollars))
	if e.ExportDollars > 0 {
		p.Line("One export and load would cost %s.", roughly(e.ExportDollars))
	}
	p.monthly(e.MonthlyDollars, e.ExportMonthlyDollars)
	costs := e.Kinds
	if tableName(e.Table) != "*" {
		costs = []apiclient.Cost{e.Cost}
	}
	var rows [][]string
	for _, c := range costs {
		rows = append(rows, append([]string{tableName(c.Table)}, costCells(c)...))
	}
	p.blank()
	p.table(append([]string{"TABLE"}, costHeadings...), rows)
	p.costNotes(e.Cost, e.Kinds, explain)
}

func (p Printer) monthly(ours, byExport float64) {
	if ours > 0 || byExport > 0 {
		p.Line("A month costs %s, against %s by export and load.", roughly(ours), roughly(byExport))
	}
}

func (p Printer) costNotes(whole apiclient.Cost, tables []apiclient.Cost, explain bool) {
	var assumptions, warnings notes
	assumptions.add("", whole.Assumptions...)
	warnings.add("", whole.Warnings...)
	for _, c := range tables {
		assumptions.add(tableName(c.Table), c.Assumptions...)
		warnings.add(tableName(c.Table), c.Warnings...)
	}
	if explain {
		p.section("Assumptions", assumptions.lines())
	} else if len(assumptions.sentences) > 0 {
		p.blank()
		p.Line("--explain lists what these costs assume.")
	}
	p.advice("Warnings", warnings.lines())
}
