package allkinds

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/kindsync/kindsync/internal/bqsync/admit"
	"github.com/kindsync/kindsync/internal/bqsync/pattern"
	"github.com/kindsync/kindsync/internal/bqsync/plan"
	"github.com/kindsync/kindsync/internal/bqsync/runstate"
	"github.com/kindsync/kindsync/internal/bqsync/sample"
	"github.com/kindsync/kindsync/internal/bqsync/table"
	"github.com/kindsync/kindsync/internal/kv"
	"github.com/kindsync/kindsync/internal/plural"
	"github.com/kindsync/kindsync/internal/problem"
)

const (
	maxKinds = 3000

	namespacesCounted = 100
)

// A Listing names the tables that a request for every kind syncs, and the kinds that it leaves out.
type Listing struct {
	Children []runstate.ChildRun
	Excluded []string // kinds
	Unsynced []string // kinds that a verification has no table to compare with
	Warnings []string
}

func (l Listing) syncs(t *table.Table) bool {
	return slices.ContainsFunc(l.Children, func(child runstate.ChildRun) bool { return child.Table == t.Ref.Table && child.Kind == t.Source.Kind })
}

// Found lists the app's kinds in the namespaces of a request.
func (*Coordinator) Found(ctx context.Context, d *admit.Dataset) ([]string, error) {
	namespaces, err := sample.Resolve(ctx, d.Reader, d.Plan.Scope())
	if err != nil {
		return nil, err
	}
	found, err := sample.Kinds(ctx, d.Reader, namespaces)
	return slices.DeleteFunc(found, runstate.IsStateKind), err
}

// NewTables returns the tables that a request for every kind would add to those that a dataset has records of, or would follow again.
func (c *Coordinator) NewTables(ctx context.Context, dataset table.Dataset) (turns []runstate.Turn, err error) {
	database, _ := dataset.TakesEveryKind()
	d, err := c.Gate.OpenDataset(ctx, plan.Request{Table: dataset.Ref, Kind: plan.AllKinds, Database: database})
	if err != nil {
		return nil, err
	}
	l, err := c.List(ctx, d)
	followed := map[string]bool{}
	for _, t := range d.Stored.Followed(d.Tables) {
		followed[t.Ref.Table] = true
	}
	for _, child := range l.Children {
		turn := runstate.Turn{Table: dataset.Ref, Source: d.Source}
		if turn.Table.Table, turn.Source.Kind = child.Table, child.Kind; !followed[child.Table] {
			turns = append(turns, turn)
		}
	}
	return turns, err
}

// List returns the tables that a request for every kind syncs.
func (c *Coordinator) List(ctx context.Context, d *admit.Dataset) (Listing, error) {
	if d.Request.Compare != nil {
		return c.listLoaded(ctx, d)
	}
	found, err := c.Found(ctx, d)
	if err != nil {
		return Listing{}, err
	}
	l, err := Choose(d, found, d.Source.Database == c.Config.KVDatabase)
	l.Warnings = append(l.Warnings, c.Gate.WarnOfLeaks(ctx, d)...)
	if d.Plan.LooksElsewhere {
		l.Warnings = append(l.Warnings, warnOfOtherNamespaces(ctx, d)...)
	}
	return l, err
}

// warnOfOtherNamespaces is only advice, so it reads little and cannot fail.
func warnOfOtherNamespaces(ctx context.Context, d *admit.Dataset) []string {
	some := sample.Optional(ctx, "a look at other namespaces", func(ctx context.Context) ([]string, error) {
		return d.Reader.SomeNamespaces(ctx, namespacesCounted)
	})
	listed := len(some)
	switch others := len(slices.DeleteFunc(some, d.Plan.Scope().Has)); {
	case listed == namespacesCounted:
		return []string{plan.OtherNamespacesWarning(fmt.Sprintf("the database has at least %d others", others))}
	case others == 1:
		return []string{plan.OtherNamespacesWarning("the database has another")}
	case others > 1:
		return []string{plan.OtherNamespacesWarning("the database has " + plural.Of(others, "other"))}
	}
	return nil
}

// Choose returns the tables to sync, given the kinds that were found in the source.
// holdsKV says whether that is the database of the service's key-value store.
func Choose(d *admit.Dataset, found []string, holdsKV bool) (l Listing, err error) {
	excluded, err := pattern.CompileKinds(d.Plan.Settings.ExcludeKinds)
	if err != nil {
		return l, err
	}
	tables := tablesByKind(d, slices.DeleteFunc(slices.Clone(found), runstate.IsStateKind))
	if isFiled(d) {
		tables = filedTables(d, tables)
	}
	if len(tables) > maxKinds {
		return l, problem.BadParameter("kind", fmt.Sprintf("* stands for more than %d kinds", maxKinds), "Sync them by name.")
	}
	var matched []string
	names := d.TableNames()
	for _, kind := range slices.Sorted(maps.Keys(tables)) {
		matching := excluded.Matching(kind)
		if matched = append(matched, matching...); len(matching) > 0 || kind == plan.AllKinds || kind == kv.PublicKind && holdsKV {
			if tables[kind] = awaited(d, kind); len(tables[kind]) == 0 {
				l.Excluded = append(l.Excluded, kind)
				continue
			}
		}
		if d.Request.NeedsSyncedTable() && !isFollowed(d, kind) {
			l.Unsynced = append(l.Unsynced, kind)
			continue
		}
		if tables[kind] == nil {
			tables[kind] = []string{names.Claim(kind)}
		}
		for _, name := range tables[kind] {
			l.Children = append(l.Children, runstate.ChildRun{Kind: kind, Table: name, State: runstate.Queued})
		}
	}
	if len(l.Unsynced) > 0 {
		l.Warnings = append(l.Warnings, fmt.Sprintf("%s no synced table in the dataset, so every entity counts as missing: %.2000s. "+
			"Sync each such kind, or name it in excludeKinds.", plural.Phrase(len(l.Unsynced), "kind has", "kinds have"), strings.Join(l.Unsynced, ", ")))
	} else if len(l.Children) == 0 {
		l.Warnings = append(l.Warnings, "No kind was found. Check namespace, database and excludeKinds.")
	}
	if left := l.unreached(d); len(left) > 0 {
		l.Warnings = append(l.Warnings, fmt.Sprintf("A new restriction has not reached %s that this request does not sync: %.2000s. "+
			"Sync each by name to apply it.", plural.Of(len(left), "table"), strings.Join(left, ", ")))
	}
	slices.Sort(matched)
	given := d.Request.Change().Values
	if d.Request.File != nil {
		given = d.Request.File.Defaults
	}
	if unmatched := table.Subtract(given.ExcludeKinds, matched); len(unmatched) > 0 && d.Plan.Publishes {
		l.Warnings = append(l.Warnings, fmt.Sprintf("In excludeKinds, %s matched no kind. A plain name is that kind alone, in that letter case.", plural.Names(unmatched)))
	}
	return l, nil
}

// unreached names the tables that get a request's restrictions but no run, and whose rows were written without them. Their kinds are
// left out, or they mirror another database or DynamoDB.
func (l Listing) unreached(d *admit.Dataset) (names []string) {
	change := d.Request.Change()
	if !d.Plan.Publishes || !change.Values.Spec().Restricts() {
		return nil
	}
	for _, t := range d.Tables {
		lacking := table.Apply(d.Stored, *t, change).Spec().Combine(t.Published.Spec, table.Subtract)
		if lacking.Restricts() && t.IsPublished() && d.Stored.Follows(*t) && !l.syncs(t) {
			names = append(names, t.Ref.Table)
		}
	}
	return names
}

func isFollowed(d *admit.Dataset, kind string) bool {
	of := d.Source
	of.Kind = kind
	return slices.ContainsFunc(d.Tables, func(t *table.Table) bool {
		return (t.Source == of || isFiled(d) && t.Source.Kind == kind) && !t.Forgotten
	})
}

// isFiled reports whether the dataset's file says which tables the request is for. A file in a dry run does not have its tables yet.
func isFiled(d *admit.Dataset) bool { return d.Stored.File != nil && d.Request.File == nil }

// awaited names the tables of an excluded kind that still need a sync to apply a change in the dataset's file.
func awaited(d *admit.Dataset, kind string) (names []string) {
	if !isFiled(d) || !d.Plan.Publishes {
		return nil
	}
	for _, t := range d.Stored.Followed(d.Tables) {
		if t.Source.Kind == kind && d.Stored.Awaits(t) {
			names = append(names, t.Ref.Table)
		}
	}
	return names
}

// filedTables returns the tables that a dataset's file calls for, given those that the request would sync without it.
func filedTables(d *admit.Dataset, unfiled map[string][]string) map[string][]string {
	tables := map[string][]string{}
	for _, t := range d.Stored.Followed(d.Tables) {
		if t.Source.System == "" || d.Plan.Publishes && !d.Plan.Reports {
			tables[t.Source.Kind] = append(tables[t.Source.Kind], t.Ref.Table)
		}
	}
	for kind, names := range unfiled {
		if _, has := tables[kind]; !has && d.Stored.File.AllKinds {
			tables[kind] = names[:min(len(names), 1)]
		}
	}
	return tables
}

// tablesByKind names each kind's tables, which are nil if it has none yet. A kind that has one in the dataset gets no other, which would lack that one's restrictions.
func tablesByKind(d *admit.Dataset, found []string) map[string][]string {
	followed, forgotten := map[string][]string{}, map[string][]string{}
	for _, t := range d.Tables {
		of, kind := d.Source, t.Source.Kind
		switch of.Kind = kind; {
		case t.Source != of:
		case t.Forgotten:
			forgotten[kind] = append(forgotten[kind], t.Ref.Table)
		default:
			// Its kind may have been emptied, and so not found. The table then has to be emptied too.
			followed[kind] = append(followed[kind], t.Ref.Table)
		}
	}
	for _, kind := range found {
		if followed[kind] == nil {
			followed[kind] = forgotten[kind]
		}
	}
	return followed
}
