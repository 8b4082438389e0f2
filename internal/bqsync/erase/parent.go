package erase

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/kindsync/kindsync/internal/bqsync/bqname"
	"github.com/kindsync/kindsync/internal/bqsync/plan"
	"github.com/kindsync/kindsync/internal/bqsync/runstate"
	"github.com/kindsync/kindsync/internal/bqsync/table"
	"github.com/kindsync/kindsync/internal/problem"
)

// tablesAtOnce is high because a child mostly waits, either for its table's other runs or for a BigQuery job.
const tablesAtOnce = 16

func (e *Eraser) planParent(ctx context.Context, run *runstate.Run) error {
	if _, err := e.State.Start(ctx, run, func(*runstate.Records) {}); err != nil {
		return err
	}
	l, err := e.list(ctx, run.Request)
	if err != nil {
		return err
	}
	run.Children, run.Erased, run.Counts = childrenOf(l.tables, runstate.Queued), l.found, l.used
	run.Warn(l.warnings...)
	run.Enter(runstate.Kinds)
	return e.State.Commit(ctx, run)
}

// A listing holds the tables to erase from, and what is known before any of them is searched.
type listing struct {
	choice
	found *runstate.Erased
	used  runstate.Counts
}

func (e *Eraser) list(ctx context.Context, request plan.Request) (l listing, err error) {
	all, err := e.State.Tables(ctx)
	if err != nil {
		return l, err
	}
	if l.choice = choose(request, all); len(l.tables) == 0 {
		return l, nil // the database may not exist
	}
	_, versions, err := e.lookUp(ctx, l.tables[0].Source, request.Erase.Namespace, l.tableless, &l.used)
	l.found = l.found.With(&runstate.Erased{Existing: slices.Collect(maps.Keys(versions))})
	return l, err
}

func childrenOf(tables []*table.Table, state runstate.State) (children []runstate.ChildRun) {
	for _, t := range tables {
		children = append(children, runstate.ChildRun{Kind: t.Source.Kind, Table: t.Ref.String(), State: state})
	}
	return children
}

// Lanes returns how many tables are erased from at once.
func (*Eraser) Lanes(*runstate.Run) int { return tablesAtOnce }

// StartChild submits the run that erases from one table.
func (e *Eraser) StartChild(ctx context.Context, parent *runstate.Run, child runstate.ChildRun, id string) (*runstate.Run, error) {
	ref, _ := bqname.Parse(child.Table)
	request := parent.Request.ForChild(child.Kind, ref.Table)
	request.Table, request.Parent = ref, parent.ID
	return e.Gate.SubmitTableErase(ctx, request, id)
}

// NoteEnd adds what a table's erase has found and removed to its parent.
func (*Eraser) NoteEnd(parent *runstate.Run, child *runstate.ChildRun, run *runstate.Run) {
	if run.State == runstate.Done && run.Erased == nil {
		child.State, child.Error = runstate.Failed, problem.New(problem.Conflict, "the table's run was handled by an instance of an older release, which cannot erase", safeToRepeat)
	}
	parent.Erased = parent.Erased.With(run.Erased)
	warnings := run.Warnings
	if len(warnings) > 0 && len(parent.Warnings) >= 2*maxWarnings {
		warnings = []string{"More tables have warnings. See each table's own run."}
	}
	parent.Warn(warnings...)
}

// Conclude fails a parent unless every table is done.
func (*Eraser) Conclude(run *runstate.Run, failed []runstate.ChildRun) {
	if len(failed) == 0 {
		run.Conclude(runstate.Done, nil)
		return
	}
	run.Conclude(runstate.Failed, problem.New(problem.Permanent,
		fmt.Sprintf("%d of %d tables may still hold the rows: %s", len(failed), len(run.Children), namesOf(failed)),
		"Each table's error and remedy is listed under erasure. The other tables are done. "+safeToRepeat))
}

func namesOf(tables []runstate.ChildRun) string {
	var names []string
	for _, child := range tables {
		names = append(names, child.Table)
	}
	return fmt.Sprintf("%.2000s", strings.Join(names, ", "))
}
