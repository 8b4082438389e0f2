package deep

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math"
	"strings"
	"time"

	"cloud.google.com/go/bigquery"
	"cloud.google.com/go/datastore"

	"github.com/kindsync/kindsync/internal/bqsync"
	"github.com/kindsync/kindsync/internal/bqsync/plan"
	"github.com/kindsync/kindsync/internal/bqsync/runstate"
	"github.com/kindsync/kindsync/internal/bqsync/table"
	"github.com/kindsync/kindsync/internal/preflight"
	"github.com/kindsync/kindsync/internal/problem"
)

// The first sync has some padded entities, which the second deletes. The second
// MERGE then has a large target and a small source, so its bill shows what the target costs.
const (
	paddedEntities = 10
	paddingBytes   = 20_000
)

// syncAndCompare writes entities, syncs their part, and reads the table back. It returns the run, if there was one.
func syncAndCompare[Entity any](ctx context.Context, t *trial, part string, entities map[int64]Entity, json ...string) (*runstate.Run, error) {
	if err := put(ctx, t, part, entities); err != nil {
		return nil, err
	}
	run, err := t.Sync.Submit(ctx, plan.Request{
		Probe: true, Table: t.probe.Table(part), Kind: t.probe.Kind(part), Database: cmp.Or(t.Plain.Config.StateDatabase, table.DefaultName),
		Settings: table.Values{Namespaces: table.Named(""), Queue: t.queue, JSON: json},
	}, "")
	if err != nil {
		return nil, err
	}
	switch run = t.Sync.Wait(ctx, run); run.State {
	case runstate.Done:
	case runstate.Failed:
		return run, run.Error
	case runstate.Cancelled:
		return run, fmt.Errorf("run %s was cancelled", run.ID)
	default:
		return run, errors.New(strings.TrimSuffix(fmt.Sprintf("the run was still in phase %s when the check had to end: %s", run.Phase, bqsync.ViewOf(run).Retrying), ": "))
	}
	rows, err := readRows[Entity](ctx, t.table(part))
	if err != nil {
		return run, err
	}
	return run, compare(rows, entities)
}

func (t *trial) table(part string) *bigquery.Table {
	ref := t.probe.Table(part)
	return t.Plain.BigQuery.DatasetInProject(ref.Project, ref.Dataset).Table(ref.Table)
}

// An order has a property of each common type. Its json tags name the columns.
type order struct {
	Count   int64     `datastore:"count" json:"count"`
	Price   float64   `datastore:"price" json:"price"`
	Paid    bool      `datastore:"paid" json:"paid"`
	Placed  time.Time `datastore:"placed" json:"placed"`
	Receipt []byte    `datastore:"receipt" json:"receipt"`
	Note    string    `datastore:"note,noindex" json:"note"`
	Lines   []line    `datastore:"lines" json:"lines"`
}

type line struct {
	Item string  `datastore:"item" json:"item"`
	Bins []int64 `datastore:"bins" json:"bins"`
}

func newOrder(note string) order {
	return order{
		Count: math.MaxInt64, Price: 67.174118, Paid: true, Placed: time.Date(2001, 2, 3, 4, 5, 6, 789012000, time.UTC),
		Receipt: []byte{0, 0xff}, Note: note, Lines: []line{{"é \"名\" 🙂", []int64{2, 1}}, {"\\\n", []int64{math.MinInt64}}},
	}
}

// syncTwice makes a table, and then inserts, updates and deletes rows in it.
func (t *trial) syncTwice(ctx context.Context) (task, first, merge, cost preflight.Check) {
	const unchanged, updated, inserted, firstPadded = 1, 2, 3, 100
	orders := map[int64]order{unchanged: newOrder("unchanged"), updated: newOrder("old")}
	var padded []*datastore.Key
	for id := int64(firstPadded); id < firstPadded+paddedEntities; id++ {
		orders[id], padded = newOrder(strings.Repeat("x", paddingBytes)), append(padded, t.key(rowsPart, id))
	}
	run, err := syncAndCompare(ctx, t, rowsPart, orders)
	if task, first = judgeStart(ctx, run, err), judge(firstSyncCheck, err); !first.OK {
		return task, first, preflight.Blocked(mergeCheck, first), preflight.Blocked(mergeCostCheck, first)
	}

	before, errBefore := t.table(rowsPart).Metadata(ctx)
	if err = t.Plain.State.DeleteMulti(ctx, padded); err == nil {
		run, err = syncAndCompare(ctx, t, rowsPart, map[int64]order{unchanged: orders[unchanged], updated: newOrder("new"), inserted: newOrder("added")})
	}
	if err == nil && (run.Changes.Inserted != 1 || run.Changes.Updated != 1 || run.Changes.Deleted != paddedEntities) {
		err = disproved("Runs would miscount what they change, or rewrite rows that have not changed. Report it.",
			"the MERGE inserted %d rows, updated %d and deleted %d, where it had to insert 1, update 1 and delete %d",
			run.Changes.Inserted, run.Changes.Updated, run.Changes.Deleted, paddedEntities)
	}
	switch merge = judge(mergeCheck, err); {
	case !merge.OK:
		return task, first, merge, preflight.Blocked(mergeCostCheck, merge)
	case errBefore != nil:
		return task, first, merge, judge(mergeCostCheck, errBefore)
	}
	return task, first, merge, judge(mergeCostCheck, t.billMerge(ctx, run.Work.Merged, before.NumBytes))
}

// judgeStart says whether a task took up the run.
func judgeStart(ctx context.Context, run *runstate.Run, err error) preflight.Check {
	switch {
	case run != nil && !run.Started.IsZero():
		return preflight.Passed(taskCheck)
	case run != nil && run.State == runstate.Queued && errors.Is(ctx.Err(), context.DeadlineExceeded):
		return preflight.Failed(taskCheck, "a run's task was enqueued, and no instance began the run",
			"See whether the queue is busy, and what the service's log says of /tasks/work. Then try again.")
	}
	return judge(taskCheck, err)
}

// A measure has one number at the top level and one in a record. Both change type in the same sync.
type measure[Number int64 | float64] struct {
	Amount Number         `datastore:"amount" json:"amount"`
	Parts  []part[Number] `datastore:"parts" json:"parts"`
}

type part[Number int64 | float64] struct {
	Share Number `datastore:"share" json:"share"`
}

// changeType widens INTEGER columns to FLOAT, which takes a new table and a copy job.
func (t *trial) changeType(ctx context.Context) error {
	whole := measure[int64]{3, []part[int64]{{1}, {2}}}
	if _, err := syncAndCompare(ctx, t, typePart, map[int64]measure[int64]{1: whole, 2: whole}); err != nil {
		return err
	}
	if _, err := syncAndCompare(ctx, t, typePart, map[int64]measure[float64]{
		1: {3, []part[float64]{{1}, {2}}}, 2: {0.75, []part[float64]{{0.25}, {0.5}}},
	}); err != nil {
		return err
	}
	after, err := t.table(typePart).Metadata(ctx)
	if err != nil {
		return err
	}
	if !after.ExpirationTime.IsZero() {
		return disproved("A table that changes type would be deleted. Report it.", "after a change of type, the table expires at %v", after.ExpirationTime.UTC())
	}
	return nil
}

// numbers goes into a JSON column.
type numbers struct {
	Doubles  []float64 `datastore:"doubles" json:"doubles"`
	Integers []int64   `datastore:"integers" json:"integers"`
}

// syncNumbers tries doubles that BigQuery's PARSE_JSON is known to refuse, and integers that a double cannot hold.
func (t *trial) syncNumbers(ctx context.Context) error {
	type document struct {
		Body numbers `datastore:"body" json:"body"`
	}
	_, err := syncAndCompare(ctx, t, numbersPart, map[int64]document{1: {numbers{
		Doubles:  []float64{67.174118, 50.0007544437, 1687473876.057356, 0.30000000000000004, 1e300, -1.5e-300},
		Integers: []int64{math.MinInt64, 1<<53 + 1, math.MaxInt64},
	}}}, "body")
	return withConsequence(err, "Until this passes, do not rely on numbers in JSON columns.")
}

// syncNames tries names in other scripts, at the top and inside records. The Storage Write API takes those only through an annotation.
func (t *trial) syncNames(ctx context.Context) error {
	type room struct {
		Size int64  `datastore:"größe" json:"größe"`
		Name string `datastore:"名前" json:"名前"`
	}
	type address struct {
		City  string `datastore:"город" json:"город"`
		Rooms []room `datastore:"部屋" json:"部屋"`
	}
	type house struct {
		Price   int64   `datastore:"preço" json:"preço"`
		Address address `datastore:"住所" json:"住所"`
	}
	_, err := syncAndCompare(ctx, t, namesPart, map[int64]house{1: {1, address{"Київ", []room{{2, "台所"}, {3, "居間"}}}}})
	return withConsequence(err, "Until this passes, exclude the properties whose names are not ASCII.")
}

// withConsequence says what a failure means for the user's own tables.
func withConsequence(err error, consequence string) error {
	if p := problem.From(err); p != nil {
		return problem.New(p.Kind, p.Message, consequence+" "+p.Remedy)
	}
	return err
}
