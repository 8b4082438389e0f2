package publish

import (
	"cmp"
	"context"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"cloud.google.com/go/bigquery"

	"github.com/kindsync/kindsync/internal/bqsync/bqname"
	"github.com/kindsync/kindsync/internal/bqsync/plan"
	"github.com/kindsync/kindsync/internal/bqsync/schema"
	"github.com/kindsync/kindsync/internal/bqsync/table"
	"github.com/kindsync/kindsync/internal/bqsync/warehouse"
	"github.com/kindsync/kindsync/internal/parallel"
	"github.com/kindsync/kindsync/internal/problem"
)

// Views manages a table's live and history views. It holds the metadata of the logs and archives as read at one moment.
type Views struct {
	d              *Destination
	logs, archives []backing // only those that exist
	lostLog        bool
}

// A backing table is a change log or an archive.
type backing struct {
	warehouse.Mapped
	metadata *bigquery.TableMetadata
}

// A role is one of the two views.
type role struct{ suffix, setting, description string }

var (
	liveRole    = role{bqname.LiveSuffix, "lag", "The rows of %s with the changes that it has not merged yet, kept by Kindsync."}
	historyRole = role{bqname.HistorySuffix, "history", "Each version of the rows of %s, kept by Kindsync."}
	roles       = []role{liveRole, historyRole}
)

func (r role) isWanted(settings table.Values) bool {
	return r == liveRole && settings.Lag > 0 || r == historyRole && settings.History > 0
}

func openViews(ctx context.Context, d *Destination, columns *schema.Schema) (*Views, error) {
	stored := d.stored.Views
	var names []string
	for _, log := range stored.Logs {
		names = append(names, log.Name)
	}
	found := make([]*bigquery.TableMetadata, len(names)+len(stored.Archives))
	names = append(names, stored.Archives...)
	err := parallel.Each(ctx, names, func(ctx context.Context, i int, name string) (err error) {
		found[i], err = d.warehouse.Find(ctx, d.stored.Ref.Staging(name))
		return err
	})
	if err != nil {
		return nil, err
	}
	v := &Views{d: d}
	for i, metadata := range found {
		isLog := i < len(stored.Logs)
		if metadata == nil {
			v.lostLog = v.lostLog || isLog
			continue
		}
		b, err := backingOf(d.stored.Ref.Staging(names[i]), metadata, columns)
		if err != nil {
			return nil, err
		}
		if d.site = cmp.Or(d.site, metadata); isLog {
			v.logs = append(v.logs, b)
		} else {
			v.archives = append(v.archives, b)
		}
	}
	return v, nil
}

func backingOf(ref bqname.Ref, metadata *bigquery.TableMetadata, columns *schema.Schema) (backing, error) {
	mapped, err := schema.Reconcile(columns.AgreeingWith(metadata.Schema), metadata.Schema)
	return backing{warehouse.Mapped{Table: warehouse.Table{Ref: ref, Columns: metadata.Schema}, Map: mapped}, metadata}, err
}

func mappedOf(tables []backing) (all []warehouse.Mapped) {
	for _, b := range tables {
		all = append(all, b.Mapped)
	}
	return all
}

func namesOf(tables []backing) (names []string) {
	for _, b := range tables {
		names = append(names, b.Ref.Table)
	}
	return names
}

// LostArchives names the archives that have been dropped since the last run.
func (v *Views) LostArchives() []string {
	return table.Subtract(v.d.stored.Views.Seen, namesOf(v.archives))
}

// Logs returns the change logs that exist.
func (v *Views) Logs() warehouse.Logs {
	return warehouse.Logs{Tables: mappedOf(v.logs), Floor: v.d.stored.Views.Floor}
}

// table returns the user's table, or the zero value if it does not exist.
func (v *Views) table() warehouse.Mapped {
	if v.d.Metadata == nil {
		return warehouse.Mapped{}
	}
	return warehouse.Mapped{Table: v.d.Table(), Map: v.d.Columns}
}

func (v *Views) refOf(r role) bqname.Ref {
	ref := v.d.stored.Ref
	ref.Table += r.suffix
	return ref
}

// backingName includes the table's name, so that somebody who browses the staging dataset can tell what a log or archive belongs to. unique
// must never repeat for a table.
func (v *Views) backingName(prefix, unique string) bqname.Ref {
	return v.d.stored.Ref.Staging(fmt.Sprintf("%s_%.200s_%s", prefix, notInBackingNames.ReplaceAllString(v.d.stored.Ref.Table, "_"), unique))
}

var notInBackingNames = regexp.MustCompile(`\W`)

// create creates a backing table unless it exists.
func (v *Views) create(ctx context.Context, ref bqname.Ref, metadata *bigquery.TableMetadata) (backing, error) {
	w := v.d.warehouse
	metadata.Labels, metadata.EncryptionConfig = map[string]string{warehouse.OwnerLabel: v.d.stored.Source.ID()}, v.d.key().Config()
	metadata.Clustering = &bigquery.Clustering{Fields: []string{schema.ColKey}}
	if _, err := w.Create(ctx, ref, metadata); err != nil {
		return backing{}, err
	}
	made, err := w.Find(ctx, ref)
	if err != nil || made == nil {
		return backing{}, cmp.Or(err, fmt.Errorf("table %s is not there yet", ref))
	}
	b, err := backingOf(ref, made, v.d.Columns)
	if err != nil {
		return b, err
	}
	return b, v.alter(ctx, &b, b.Columns)
}

// alter gives a backing table more columns or policies. It also removes any expiry, which a worker that died after making the table would have left.
func (v *Views) alter(ctx context.Context, b *backing, columns bigquery.Schema) error {
	w := v.d.warehouse
	alteration := warehouse.Alteration{Owner: v.d.stored.Source.ID(), Columns: columns, Unexpire: warehouse.Expiries{
		Table: !b.metadata.ExpirationTime.IsZero(), Partitions: warehouse.PartitionLifetime(b.metadata) != 0,
	}}
	if !alteration.IsNeeded(b.metadata) {
		return nil
	}
	if err := w.Alter(ctx, b.Ref, b.metadata, alteration); err != nil {
		return err
	}
	altered, err := w.Find(ctx, b.Ref)
	if altered != nil {
		*b, err = backingOf(b.Ref, altered, v.d.Columns)
	}
	return err
}

// viewFor returns one of the two views, or a problem if the table's name leaves no room for the view's suffix.
func (v *Views) viewFor(r role) (OwnedView, error) {
	ref, stored := v.refOf(r), v.d.stored
	if bqname.OfKind(ref.Table) != ref.Table {
		return OwnedView{}, problem.BadParameter(r.setting, "the table's name is too long to have "+r.suffix+" added", "Pass table= with a shorter name.")
	}
	return OwnedView{
		Warehouse: v.d.warehouse, Ref: ref, Owner: stored.Source.ID() + r.suffix,
		Description: fmt.Sprintf(r.description, stored.Ref.Table), Reads: stored.Ref.Staging(""),
		NameTaken: problem.New(problem.Conflict, fmt.Sprintf("%s needs the name %s for its view, and something else has it", r.setting, ref),
			fmt.Sprintf("Rename or drop the table or view that has the name, or sync the kind with table= and another name. To do without the view, pass reset=%s.", r.setting)),
	}, nil
}

// find returns a view, or nil if its name is free. Anything else of that name is a Conflict.
func (v *Views) find(ctx context.Context, r role) (*bigquery.TableMetadata, error) {
	view, err := v.viewFor(r)
	if err != nil {
		return nil, err
	}
	return view.Find(ctx)
}

// put makes a view, or brings it up to date.
func (v *Views) put(ctx context.Context, r role, sql string, stillWanted func(context.Context) error) error {
	if len(sql) > warehouse.MaxViewBytes {
		return problem.New(problem.OverLimit, fmt.Sprintf("table %s has too many columns for BigQuery to allow a view of them", v.d.stored.Ref),
			fmt.Sprintf("Publish fewer columns with include or json and rebuild=true, or pass reset=%s.", r.setting))
	}
	view, err := v.viewFor(r)
	if err != nil {
		return err
	}
	current, err := view.Find(ctx)
	if err != nil {
		return err
	}
	_, err = view.Put(ctx, sql, current, stillWanted)
	return err
}

// remove drops a view, if the service owns it. The caller must have checked that its worker has not been overtaken.
func (v *Views) remove(ctx context.Context, r role) error {
	view, err := v.viewFor(r)
	if err != nil {
		return err
	}
	return view.Remove(ctx, func(context.Context) error { return nil })
}

func (v *Views) sqlOf(r role, settings table.Values, of warehouse.Mapped, fields bigquery.Schema, columns *schema.Schema) string {
	if r == liveRole {
		return v.Logs().LiveView(of, fields)
	}
	history, shown := v.history(settings, columns)
	history.Table = of
	return history.View(shown.Table(), keptFor(settings.History))
}

// prepare is called before the table is altered. It archives the rows that the MERGE replaces, and puts the jobs that update the backing
// tables ahead of the MERGE.
func (v *Views) prepare(ctx context.Context, p plan.Plan, staged Staged, merge warehouse.Merge, out *Publication) error {
	jobs, err := v.archive(ctx, p, staged, merge)
	if len(v.logs) > 0 && (staged.HasDeletes || merge.Scope != nil) {
		jobs = append(jobs, v.Logs().MarkDeletes(merge, v.table().Table))
	}
	for i := range jobs {
		jobs[i].Role = warehouse.Prepares
	}
	out.Jobs, out.MergeJob = append(jobs, out.Jobs...), out.MergeJob+len(jobs)
	return err
}

// updateBeforeAlter updates the views before the table gets the wanted columns, if a record gains a field. That would break a view that
// does not list the record's fields by name.
func (v *Views) updateBeforeAlter(ctx context.Context, p plan.Plan, wanted bigquery.Schema, staged Staged) error {
	added, _ := warehouse.Differences(v.d.Metadata.Schema, wanted)
	if !slices.ContainsFunc(added, func(path string) bool { return strings.Contains(path, ".") }) {
		return nil
	}
	return v.reshape(ctx, p, v.table(), wanted, staged.Columns, staged.StillWanted)
}

// updateBeforeMerge updates the views for the columns that the table has just before the MERGE. The MERGE moves values to new columns, and
// leaves some versions only in an archive, so the views must include both by then. It always updates, because an earlier attempt may have
// been the one that added them.
func (v *Views) updateBeforeMerge(ctx context.Context, p plan.Plan, fields bigquery.Schema, columns *schema.Schema, staged Staged) error {
	return v.reshape(ctx, p, warehouse.Mapped{Table: warehouse.Table{Ref: v.d.stored.Ref, Columns: fields}, Map: columns}, fields, columns, staged.StillWanted)
}

// reshape redefines the table's existing views to read from the table of.
func (v *Views) reshape(ctx context.Context, p plan.Plan, of warehouse.Mapped, fields bigquery.Schema, columns *schema.Schema, stillWanted func(context.Context) error) error {
	before := p.Settings
	before.History, before.Lag = v.d.stored.Published.History, v.d.stored.Flushing.Lag
	for _, r := range roles {
		if !r.isWanted(before) || r == liveRole && len(v.logs) == 0 {
			continue
		}
		// A permanent problem is ignored here, because Keep tries again and reports it.
		if err := v.put(ctx, r, v.sqlOf(r, before, of, fields, columns), stillWanted); err != nil && problem.From(err) == nil {
			return err
		}
	}
	return nil
}
