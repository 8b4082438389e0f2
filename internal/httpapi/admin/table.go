package admin

import (
	"context"
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"time"

	"github.com/kindsync/kindsync/internal/bqsync/bqname"
	"github.com/kindsync/kindsync/internal/bqsync/live"
	"github.com/kindsync/kindsync/internal/bqsync/plan"
	"github.com/kindsync/kindsync/internal/bqsync/runstate"
	"github.com/kindsync/kindsync/internal/bqsync/schema"
	"github.com/kindsync/kindsync/internal/bqsync/table"
	"github.com/kindsync/kindsync/internal/httpapi/syncparams"
	"github.com/kindsync/kindsync/internal/httpapi/web"
)

// paramsOf names a table and its source as the API takes them.
func paramsOf(t table.Table) url.Values {
	return url.Values{
		"kind": {t.Source.Kind}, "source": {t.Source.System}, "database": {t.Source.Database},
		"project": {t.Ref.Project}, "dataset": {t.Ref.Dataset}, "table": {t.Ref.Table},
	}
}

type tablePage struct {
	frame
	Table     tableRow
	Filed     bool // its dataset has a file
	Form      url.Values
	Scopes    []string
	Settings  []setting
	Pending   []schema.SpecList // the restrictions that the rows were not written under
	Freshness time.Duration
	Columns   *columnTree
	Charts    []chart
	Month     table.Spending

	Views []view
	Lag   *lag
	// UpdatedField is the property that incremental runs compare. WhyFull says why the table has none.
	UpdatedField, WhyFull string
	Advice                *plan.Advice

	Edit, Compare, Console, Query, OverflowQuery string
}

func parseTable(id string) (bqname.Ref, error) {
	ref, ok := bqname.Parse(id)
	if !ok {
		return ref, web.Refuse(http.StatusBadRequest, fmt.Sprintf("%.100q is not a table's full ID", id), "Pick the table on the overview.")
	}
	return ref, nil
}

func (p *pages) addressedTable(r *http.Request) (runstate.Records, error) {
	ref, err := parseTable(r.Form.Get("id"))
	if err != nil {
		return runstate.Records{}, err
	}
	stored, err := p.stored(r.Context(), ref)
	if err != nil {
		return stored, err
	}
	// A settings file can name a table that has no record yet, or that was forgotten. Its source then comes from the file.
	if entry, _ := stored.Dataset.Entry(ref); !stored.HasTable() {
		stored.Table.Source = entry.Source
	}
	if isRetired(stored) {
		return stored, web.Refuse(http.StatusGone, fmt.Sprintf("table %.1100s is not synced any more", ref),
			"Its rows stay in BigQuery until you drop it there, and later restrictions do not reach them.")
	}
	if !stored.HasTable() || !stored.Dataset.Follows(stored.Table) {
		return stored, web.Refuse(http.StatusNotFound, fmt.Sprintf("table %.1100s is not synced", ref), "The overview lists those that are.")
	}
	return stored, nil
}

func (p *pages) stored(ctx context.Context, ref bqname.Ref) (runstate.Records, error) {
	ctx, cancel := context.WithTimeout(ctx, readTimeout)
	defer cancel()
	return p.Sync.Stored(ctx, ref)
}

func (p *pages) showTable(w http.ResponseWriter, r *http.Request) error {
	return p.renderTable(w, r, nil)
}

func (p *pages) renderTable(w http.ResponseWriter, r *http.Request, refusal error) error {
	stored, err := p.addressedTable(r)
	if isRetired(stored) {
		return p.renderRetired(w, r, stored, err)
	}
	if err != nil {
		return err
	}
	maxAge, err := maxAgeOf(r)
	if err != nil {
		return err
	}
	// Show the columns under the last run's rules, since the settings may have changed after that run.
	t, now := stored.Table, time.Now()
	rules, err := t.Published.Compile()
	if err != nil {
		return err
	}
	settings := table.Apply(stored.Dataset, t, table.Change{})
	page := &tablePage{
		frame: newFrame(r, t.Ref.Table, refusal), Table: newTableRow(p.Sync.Sighted(r.Context(), stored), maxAge), Form: r.PostForm,
		Scopes: t.Settings.Namespaces.Labels(), Settings: settingsOf(table.Origins(stored.Dataset, t)), Freshness: live.Freshness(t),
		Columns: newColumnTree(stored.Columns, rules), Charts: historyCharts(t.Recent),
		Edit: "/admin/sync?" + syncparams.Query(paramsOf(t)), Console: bigQueryLink(t.Ref), Query: queryLink(t.Ref),
		Filed: stored.Dataset.File != nil, Month: t.Spending.In(now), OverflowQuery: overflowQuery(t.Ref),
		Views: viewsOf(t, settings, now), Lag: p.lagOf(r, t), Pending: pendingOf(t, settings),
	}
	if t.Source.System == "" {
		if t.IsPublished() {
			page.Compare = compareLink(plan.SyncOf(t.Ref, t.Source))
		}
		p.advise(page, stored)
	}
	page.Refresh = refreshIdle
	if t.Current != nil || page.Lag != nil && page.Lag.Changes > 0 {
		page.Refresh = refreshBusy
	}
	return p.render(w, "table", page)
}

func pendingOf(t table.Table, settings table.Values) []schema.SpecList {
	added := settings.Spec().Combine(t.Published.Spec, table.Subtract)
	return slices.DeleteFunc(added.Lists(), func(l schema.SpecList) bool { return len(*l.Values) == 0 || !controls[l.Setting].Restriction })
}

// advise says how the table's syncs choose what to read, and what they would save by reading only what has changed.
func (p *pages) advise(page *tablePage, stored runstate.Records) {
	t := stored.Table
	if page.UpdatedField, page.WhyFull = plan.StampOf(stored.Dataset, t); page.UpdatedField != "" || page.WhyFull != "" {
		return
	}
	rows := t.Published.Rows
	page.WhyFull = t.Trust.Why
	page.Advice, _ = p.Sync.Intend(plan.SyncOf(t.Ref, t.Source), stored).Advise(plan.Verdict{Trust: t.Trust}, plan.Measure{
		Entities: rows, EntityBytes: t.Published.Bytes / max(1, rows), Namespaces: int64(max(1, len(t.Settings.Namespaces.Names))), Workers: int64(p.Config.Parallelism),
	})
}
