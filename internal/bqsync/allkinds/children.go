package allkinds

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	"github.com/kindsync/kindsync/internal/bqsync/admit"
	"github.com/kindsync/kindsync/internal/bqsync/children"
	"github.com/kindsync/kindsync/internal/bqsync/exportshape"
	"github.com/kindsync/kindsync/internal/bqsync/plan"
	"github.com/kindsync/kindsync/internal/bqsync/runstate"
	"github.com/kindsync/kindsync/internal/bqsync/sample"
	"github.com/kindsync/kindsync/internal/bqsync/source"
	"github.com/kindsync/kindsync/internal/bqsync/table"
	"github.com/kindsync/kindsync/internal/parallel"
	"github.com/kindsync/kindsync/internal/problem"
)

// childrenAtOnce is the number of lanes, which share the parent's parallelism. More would leave a large kind too few workers.
const childrenAtOnce = 4

// Step does a parent's Plan or Kinds phase, and reports whether it then waits for its children.
func (c *Coordinator) Step(ctx context.Context, run *runstate.Run) (waits bool, err error) {
	if run.Phase == runstate.Plan {
		return false, c.plan(ctx, run)
	}
	return c.Children.Tend(ctx, run, c)
}

func (c *Coordinator) plan(ctx context.Context, run *runstate.Run) error {
	if _, err := c.State.Start(ctx, run, func(*runstate.Records) {}); err != nil {
		return err
	}
	d, err := c.Gate.OpenDataset(ctx, run.Request)
	if err != nil {
		return err
	}
	l, err := c.List(ctx, d)
	if err != nil {
		return err
	}
	run.Plan, run.Children, run.ExcludedKinds = d.Plan, l.Children, l.Excluded
	run.Warn(slices.Concat(d.Plan.Warnings, l.Warnings)...)
	if len(l.Unsynced) > 0 {
		missing, err := c.countEntities(ctx, d, l.Unsynced)
		if err != nil {
			return err
		}
		run.Verification = &runstate.Findings{Missing: missing, Undetermined: missing, Samples: []runstate.Finding{}, NotChecked: []string{}}
		if run.Request.Compare != nil {
			run.Verification.Causes = map[string]int64{exportshape.Undetermined.String(): missing}
		}
	}
	run.Work.Parallelism = cmp.Or(run.Request.Parallelism, c.Config.Parallelism)
	run.Work.SmallTables = smallTables(run.Request, d.Tables)
	run.Enter(runstate.Kinds)
	return c.State.Commit(ctx, run)
}

// smallTables returns the tables that may share a lane. Under a cap none may, because each child gets what the last one left of it.
func smallTables(request plan.Request, tables []*table.Table) map[string]bool {
	small := map[string]bool{}
	for _, t := range tables {
		if plan.IsSmall(*t) && request.Caps == (plan.Caps{}) {
			small[t.Ref.Table] = true
		}
	}
	return small
}

// countedPerKind bounds what it costs to say that a kind is missing.
const countedPerKind = 1_000_000

// countEntities returns at least one for each kind.
func (c *Coordinator) countEntities(ctx context.Context, d *admit.Dataset, kinds []string) (total int64, err error) {
	if d.Request.Compare != nil {
		return c.Gate.LoadedRows(ctx, d, kinds) // a comparison asks the source nothing
	}
	namespaces, err := sample.Resolve(ctx, d.Reader, d.Plan.Scope())
	if err != nil {
		return 0, err
	}
	counts := make([]int64, len(kinds))
	err = parallel.Each(ctx, kinds, func(ctx context.Context, i int, kind string) error {
		reader, err := c.Gate.Sources[d.Source.System].Open(d.Source.Database, kind)
		if err == nil {
			counts[i] = sample.Optional(ctx, "a count of a kind that has no table", func(ctx context.Context) (int64, error) {
				return sample.Count(ctx, reader, source.Whole(namespaces, source.Part{}), countedPerKind)
			})
		}
		return err
	})
	for _, count := range counts {
		total += max(1, count)
	}
	return total, err
}

// Lanes returns how many kinds are synced at once.
func (*Coordinator) Lanes(run *runstate.Run) int {
	if run.Request.Caps != (plan.Caps{}) {
		return 1 // each child gets what the last left of the caps
	}
	return max(1, min(childrenAtOnce, run.Work.Parallelism, len(run.Children)))
}

// StartChild submits the request for one kind.
func (c *Coordinator) StartChild(ctx context.Context, parent *runstate.Run, child runstate.ChildRun, id string) (*runstate.Run, error) {
	request := parent.Request.ForChild(child.Kind, child.Table)
	request.Parent, request.Parallelism = parent.ID, parent.Work.Parallelism/c.Lanes(parent)
	// A small kind may have grown, so it keeps a whole lane's workers unless the caller has set a limit.
	if parent.Work.SmallTables[child.Table] && parent.Request.Parallelism > 0 {
		request.Parallelism /= children.SmallPerLane(parent, c.Lanes(parent))
	}
	request.Share = request.Less(parent.Counts.BilledReads, parent.Changes.Deleted, parent.Changes.Discarded)
	return c.Gate.Submit(ctx, request, id)
}

// NoteEnd adds what a kind's run has found to its parent.
func (*Coordinator) NoteEnd(parent *runstate.Run, child *runstate.ChildRun, run *runstate.Run) {
	if run.Plan.KindExcluded && !slices.Contains(parent.ExcludedKinds, child.Kind) {
		parent.ExcludedKinds = append(parent.ExcludedKinds, child.Kind)
	}
	if child.Warnings = len(run.AllWarnings()); child.Warnings > 0 {
		parent.Warn("Some kinds' runs have warnings; each is listed under kinds.")
	}
	if found := run.Verification; found != nil {
		parent.Verification = cmp.Or(parent.Verification, &runstate.Findings{Samples: []runstate.Finding{}})
		parent.Verification.NotChecked = found.NotChecked
		if run.Request.Compare != nil {
			parent.Verification.NotChecked = []string{"Each kind's run says what it did not check, and lists its columns and keys."}
		}
		parent.Verification.AddCounts(found)
	}
}

// Conclude ends a parent whose children have all ended.
func (*Coordinator) Conclude(run *runstate.Run, failed []runstate.ChildRun) {
	if len(failed) == 0 {
		run.Conclude(runstate.Done, nil)
		return
	}
	remedy := "Each kind's state, error and remedy is listed under kinds."
	if run.Plan.Publishes && !run.Request.Change().IsEmpty() {
		remedy += " The kinds that are done were synced with this request's settings, its resets included. " +
			"They keep any history that it began, but the dataset has stored only the restrictions, so send the request again whole."
	}
	verb := "synced"
	if run.Plan.Reports {
		verb = "verified"
	}
	run.Conclude(runstate.Failed, problem.New(problem.Permanent,
		fmt.Sprintf("%d of %d kinds were not %s, the first being %q", len(failed), len(run.Children), verb, failed[0].Kind), remedy))
}

// SettleChildren cancels a parent's unfinished children, and reports whether the parent has to wait for any.
func (c *Coordinator) SettleChildren(ctx context.Context, run *runstate.Run) (waits bool, err error) {
	return c.Children.Settle(ctx, run, c)
}
