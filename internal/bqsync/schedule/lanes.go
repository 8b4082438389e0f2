package schedule

import (
	"cmp"
	"slices"
	"strings"
	"time"

	"github.com/kindsync/kindsync/internal/bqsync/runstate"
	"github.com/kindsync/kindsync/internal/bqsync/table"
)

const (
	// lanes is how many scheduled runs normally go at once. A lane is a list of tables that are synced one after
	// another: each run carries the rest of its list, and starts the next run when it ends.
	lanes = 4
	// laneLength limits the list in a run's record. Tables that do not fit wait for the next sweep.
	laneLength = 100
)

// A candidate is a table that the sweep may start a run on.
type candidate struct {
	dataset table.Dataset
	table   table.Table
}

// duty returns the run that the table is due for. None is due while a whole sync is under way or waiting, so
// runs never pile up.
func (c candidate) duty(now time.Time) (table.Duty, table.Schedule) {
	d, t := c.dataset, c.table
	if t.IsSyncing() || !d.Follows(t) {
		return table.NoDuty, table.Schedule{}
	}
	s := table.ScheduleOf(d, t, now)
	return s.Due(now), s
}

// fillLanes distributes the tables that are due over the free lanes, smallest tables first. It always uses at
// least one lane, so that a few long runs cannot hold up the other tables.
func fillLanes(all []candidate, now time.Time) [][]runstate.Turn {
	var due []candidate
	busy := 0
	for _, c := range all {
		if duty, _ := c.duty(now); duty != table.NoDuty {
			due = append(due, c)
		} else if c.table.IsSyncing() {
			busy++
		}
	}
	// If not all fit, the tables that have waited longest are chosen.
	slices.SortStableFunc(due, func(a, b candidate) int { return a.table.Tried.Sync.Compare(b.table.Tried.Sync) })
	filled := make([][]runstate.Turn, min(len(due), max(1, lanes-busy)))
	due = due[:min(len(due), len(filled)*laneLength)]
	slices.SortFunc(due, func(a, b candidate) int {
		return cmp.Or(cmp.Compare(a.table.Published.Rows, b.table.Published.Rows), strings.Compare(a.table.Ref.String(), b.table.Ref.String()))
	})
	for i, c := range due {
		filled[i%len(filled)] = append(filled[i%len(filled)], runstate.Turn{Table: c.table.Ref, Source: c.table.Source})
	}
	return filled
}

// isSearchDue reports whether it is time to look for a dataset's new kinds.
func isSearchDue(d table.Dataset, now time.Time) bool {
	_, takes := d.TakesEveryKind()
	every := d.Values().Every.Duration()
	return takes && every > 0 && !table.NextTick(d.Ref.String(), every, d.Searched).After(now)
}
