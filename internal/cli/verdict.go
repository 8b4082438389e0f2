package cli

import (
	"slices"
	"strings"

	"github.com/kindsync/kindsync/internal/apiclient"
)

// judgeRun returns the failure that an ended run amounts to, or nil. children is as Client.Children returns it.
func judgeRun(run *apiclient.Run, children []*apiclient.Run, allowExpected bool) *failure {
	switch {
	case run.State == apiclient.Cancelled:
		return verdictf(Cancelled, "", "run %s was cancelled", run.ID)
	case run.State != apiclient.Done && run.Error != nil:
		return verdictf(Failed, run.Error.Remedy, "run %s failed: %s", run.ID, run.Error.Message)
	case run.State != apiclient.Done:
		return verdictf(Failed, "", "run %s failed", run.ID)
	case run.Erasure != nil && len(run.Erasure.StillExist) > 0:
		return verdictf(NotErased, "Delete the entities in Datastore, and erase again.", "some of the keys are still in Datastore, so their current rows stay")
	}
	if rows := unrepaired(run, children, allowExpected); rows > 0 {
		return verdictf(Differences, "", "%s differs (rows: %d)", run.Table, rows)
	}
	return nil
}

// unrepaired counts the rows that still differ after a run. A kind=* run's total includes kinds that have no table. A
// repair does not create those tables, so only what its children have repaired is subtracted.
func unrepaired(run *apiclient.Run, children []*apiclient.Run, allowExpected bool) int64 {
	if repairs(run) {
		return 0
	}
	rows := differences(run.Findings, allowExpected)
	for _, child := range children {
		if child != nil && repairs(child) {
			rows -= differences(child.Findings, allowExpected)
		}
	}
	return rows
}

// repairs reports whether a run syncs the differences that it finds. A repair becomes a full run if its table needs a rewrite.
func repairs(run *apiclient.Run) bool { return run.Mode == "repair" || run.Mode == "full" }

// expectedCauses are the causes, in a comparison with an export, that do not mean that the table is wrong.
var expectedCauses = []string{"changedSinceExport", "cutAt64KB", "excluded", "hashed"}

func differences(f *apiclient.Findings, allowExpected bool) int64 {
	rows := f.Differences()
	if rows == 0 || !allowExpected {
		return rows
	}
	if len(f.Causes) == 0 {
		return rows - f.ChangedSinceLastRun
	}
	for _, cause := range expectedCauses {
		rows -= f.Causes[cause]
	}
	return rows
}

// judgeTables returns nil if the tables are current, and each of the kinds has one.
func judgeTables(tables []*apiclient.Table, kinds []string) *failure {
	const remedy = "Check the project, the dataset and the spelling, or run `kindsync sync`."
	absent := slices.DeleteFunc(slices.Clone(kinds), func(kind string) bool {
		return slices.ContainsFunc(tables, func(t *apiclient.Table) bool { return t.Kind == kind })
	})
	behind := slices.DeleteFunc(slices.Clone(tables), (*apiclient.Table).IsCurrent)
	switch {
	case len(absent) > 0:
		return verdictf(NotCurrent, remedy, "no table is synced for %s", strings.Join(absent, ", "))
	case len(tables) == 0:
		return verdictf(NotCurrent, remedy, "no table is synced")
	case len(behind) > 0:
		return verdictf(NotCurrent, "", "%d of %d tables are not current", len(behind), len(tables))
	}
	return nil
}
