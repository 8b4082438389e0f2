package report

import (
	"fmt"
	"strings"

	"github.com/kindsync/kindsync/internal/apiclient"
	"github.com/kindsync/kindsync/internal/plural"
)

// Run writes the result of a run that has ended. children is as Client.Children returns it.
func (p Printer) Run(run *apiclient.Run, children []*apiclient.Run) {
	p.Line("%s: %s after %s (%s, run %s)", subject(run), run.State, elapsed(run.Ended.Sub(run.Created)), modeBy(run.Mode, run.UpdatedField), run.ID)
	if run.State == apiclient.Done && run.Erasure == nil {
		p.Line("%s", workDone(run))
	}
	var remarks, warnings notes
	remarks.add("", columnRemarks(run)...)
	warnings.add("", run.Warnings...)
	var rows [][]string
	for i, kind := range run.Kinds {
		rows = append(rows, kindCells(kind, children[i]))
		if child := children[i]; child != nil {
			remarks.add(kind.Table, columnRemarks(child)...)
			warnings.add(kind.Table, child.Warnings...)
		}
	}
	if len(rows) > 0 {
		p.blank()
	}
	p.table([]string{"TABLE", "STATE", "MODE", "DIFFERENCES", "INSERTED", "UPDATED", "DELETED", "READS"}, rows)
	if run.Findings != nil {
		p.findings(run, children)
	}
	if run.Erasure != nil {
		p.erasure(run.Erasure)
	}
	p.section("Columns", remarks.lines())
	p.advice("Warnings", warnings.lines())
	p.kindErrors(run.Kinds)
}

// kindErrors writes each distinct error once, after the tables that have it.
func (p Printer) kindErrors(kinds []apiclient.ChildRun) {
	var problems []apiclient.Problem
	tables := map[apiclient.Problem][]string{}
	for _, kind := range kinds {
		if kind.Error == nil {
			continue
		}
		if tables[*kind.Error] == nil {
			problems = append(problems, *kind.Error)
		}
		tables[*kind.Error] = append(tables[*kind.Error], kind.Table)
	}
	for _, problem := range problems {
		p.Problem(strings.Join(tables[problem], ", "), &problem)
	}
}

// subject names what a run works on.
func subject(run *apiclient.Run) string {
	if run.Mode == "erase" && run.Table == "*" {
		return "every table"
	}
	return run.Table
}

func workDone(run *apiclient.Run) string {
	bill := fmt.Sprintf("%s, %s.", plural.Of(run.BilledReads, "billed read"), dollars(run.Dollars))
	if run.Findings != nil && run.Inserted+run.Updated+run.Deleted == 0 {
		return "No row was changed. " + bill
	}
	return fmt.Sprintf("%s inserted, %s updated, %s deleted. %s", count(run.Inserted), count(run.Updated), count(run.Deleted), bill)
}

func kindCells(kind apiclient.ChildRun, run *apiclient.Run) []string {
	if run == nil {
		return []string{kind.Table, string(kind.State)}
	}
	differences := ""
	if run.Findings != nil {
		differences = count(run.Differences())
	}
	return []string{kind.Table, string(kind.State), modeBy(run.Mode, run.UpdatedField), differences,
		count(run.Inserted), count(run.Updated), count(run.Deleted), count(run.BilledReads)}
}

// namesShown keeps the first sync of a wide kind from filling the screen.
const namesShown = 20

// columnRemarks lists the columns that a run added or widened, and the properties that it did not copy as they are.
func columnRemarks(run *apiclient.Run) (remarks []string) {
	if len(run.Kinds) > 0 {
		return nil // each kind's run has its own
	}
	list := func(label string, names []string) {
		if len(names) > namesShown {
			names = append(names[:namesShown:namesShown], fmt.Sprintf("%d more", len(names)-namesShown))
		}
		if len(names) > 0 {
			remarks = append(remarks, label+" "+strings.Join(names, ", "))
		}
	}
	list("added", run.AddedColumns)
	list("widened", run.WidenedColumns)
	list("excluded", run.Excluded)
	list("hashed", run.Hashed)
	misfits := func(fate string, all []apiclient.Overflow) {
		for _, o := range all {
			remarks = append(remarks, fmt.Sprintf("%q %s in %s, such as %s: %s", o.Property, fate, plural.Of(o.Count, "row"), o.SampleKey, o.Reason))
		}
	}
	misfits("went to __overflow__", run.Overflow)
	misfits("was withheld", run.Withheld)
	return remarks
}

// Cancelled writes what cancelling a run has done.
func (p Printer) Cancelled(run *apiclient.Run) {
	if run.State.Ended() {
		p.Line("Cancelled run %s.", run.ID)
		return
	}
	p.Line("Cancelled run %s. It ends once the tables that are already publishing have finished: use `kindsync wait %[1]s` to follow it.", run.ID)
}
