package admin

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"sync"
	"time"

	"github.com/kindsync/kindsync/internal/bqsync"
	"github.com/kindsync/kindsync/internal/bqsync/bqname"
	"github.com/kindsync/kindsync/internal/bqsync/table"
	"github.com/kindsync/kindsync/internal/httpapi/web"
	"github.com/kindsync/kindsync/internal/kv"
)

const (
	// defaultMaxAge lets a nightly sync be an hour late.
	defaultMaxAge = 25 * time.Hour
	// listed is how many tables, or kinds of one namespace, are shown until the visitor asks for all of them.
	listed = 50

	// A page is first sent without the catalog and the checks if they are slow. The refresh that follows waits longer for them.
	firstPatience, refreshPatience = 100 * time.Millisecond, 5 * time.Second
)

// tableRunning is shown for a table that has a run under way, unless the table is failed, damaged or stale. A run that
// hangs must not hide those states.
const tableRunning table.State = "running"

// tableStates is in the order in which tables need attention.
var tableStates = []table.State{table.Failed, table.Damaged, table.Stale, table.Incomplete, tableRunning, table.OK}

type tableRow struct {
	table.Table
	Status table.Status
}

func newTableRow(t bqsync.Followed, maxAge time.Duration) tableRow {
	status := t.Status(0)
	if status.Every == "" { // maxAge does not apply to a table that has its own schedule
		status = t.Status(maxAge)
	}
	if t.Current != nil && (status.State == table.OK || status.State == table.Incomplete) {
		status.State, status.Error = tableRunning, nil
	}
	return tableRow{t.Table, status}
}

func (t tableRow) Sparkline() map[string]string { return sparkline(t.Recent) }

type namespaceKinds struct {
	Name        string
	Kinds       []bqsync.CatalogKind
	Total, More int
}

// A tally counts tables, in all and by the filter for their state.
type tally struct {
	Total  int
	Counts map[string]int
}

func (t *tally) add(state table.State) {
	if t.Total++; t.Counts == nil {
		t.Counts = map[string]int{}
	}
	t.Counts[string(state)]++
	if isTrouble(state) {
		t.Counts[inTrouble]++
	}
}

type overviewPage struct {
	frame
	Filter overviewFilter
	States []table.State
	// MaxAge is the text as it was typed. Filter.MaxAge is empty if that is not a valid duration.
	MaxAge string

	// All counts every table, and Named those that the filter's name matches.
	All, Named    tally
	MoreTables    int
	Tables        []tableRow
	TablesProblem *web.Refusal
	// Unchecked counts the tables that could not be looked up in BigQuery.
	Unchecked int
	Datasets  []table.Dataset
	Month     table.Spending // of all the tables

	Catalog        *bqsync.Catalog // nil while it loads
	Unsynced       []namespaceKinds
	CatalogProblem *web.Refusal
	holdsKV        bool // the catalog's database has the key-value store

	Setup *setup // nil while it is being checked
}

func (*overviewPage) DefaultMaxAge() string { return fmt.Sprint(defaultMaxAge.Hours(), "h") }

// IsKV reports whether a kind of the catalog is the one that holds the key-value store.
func (page *overviewPage) IsKV(kind bqsync.CatalogKind) bool {
	return page.holdsKV && kind.Kind == kv.PublicKind
}

// StatesUnknown reports whether a backend has just failed to give the tables' states.
func (page *overviewPage) StatesUnknown() bool {
	return page.TablesProblem != nil || page.Unchecked > 0
}

func (p *pages) overview(w http.ResponseWriter, r *http.Request) error {
	page := &overviewPage{frame: newFrame(r, "Overview", nil), States: tableStates, Filter: filterOf(r.Form), MaxAge: r.Form.Get("maxAge")}
	maxAge, err := maxAgeOf(r)
	if page.Problem = explain(r, err); err != nil {
		page.Filter.MaxAge = ""
	}

	slow, cancel := patience(r)
	defer cancel()
	var group sync.WaitGroup
	var catalogErr, checksErr error
	group.Go(func() { page.Catalog, catalogErr = p.catalog(slow, page.Filter.Database) })
	group.Go(func() { page.Setup, checksErr = p.checks.get(slow, "", p.checkSetup) })
	tables, err := p.tables(r.Context())
	group.Wait()
	if catalogErr == nil && len(page.Catalog.Kinds) == 0 {
		// The cached catalog is empty. If a run has found entities since it was loaded, it is out of date.
		database := databaseID(page.Filter.Database)
		p.catalogs.dropOlder(database, lastFound(tables, database))
		again, cancel := patience(r)
		defer cancel()
		page.Catalog, catalogErr = p.catalog(again, database)
	}

	page.holdsKV = databaseID(page.Filter.Database) == p.Config.KVDatabase
	page.TablesProblem = explain(r, err)
	page.listTables(tables, maxAge)
	loading := errors.Is(catalogErr, errStillLoading)
	if catalogErr == nil {
		page.listUnsynced(tables)
	} else if !loading {
		page.CatalogProblem = explain(r, catalogErr)
	}
	switch {
	case loading || checksErr != nil:
		page.Refresh = refreshSoon
	case slices.ContainsFunc(tables, func(t bqsync.Followed) bool { return t.Current != nil }):
		page.Refresh = paced(refreshBusy, len(tables))
	default:
		page.Refresh = paced(refreshIdle, len(tables))
	}
	return p.render(w, "overview", page)
}

// lastFound returns the latest read time of a database's tables that have rows.
func lastFound(tables []bqsync.Followed, database string) (last time.Time) {
	for _, t := range tables {
		if t.Source.System == "" && t.Source.Database == database && t.Published.Rows > 0 && t.Published.ReadTime.After(last) {
			last = t.Published.ReadTime
		}
	}
	return last
}

// paced lengthens the time between refreshes that each read many records, to bound what an open tab costs.
func paced(interval time.Duration, reads int) time.Duration {
	const readsPerSecond = 25
	return max(interval, time.Duration(reads)*time.Second/readsPerSecond)
}

func patience(r *http.Request) (context.Context, context.CancelFunc) {
	if isRefresh(r) {
		return context.WithTimeout(r.Context(), refreshPatience)
	}
	return context.WithTimeout(r.Context(), firstPatience)
}

func maxAgeOf(r *http.Request) (time.Duration, error) {
	params := web.NewParams(map[string][]string{"maxAge": {r.Form.Get("maxAge")}}, "maxAge")
	maxAge := params.Duration("maxAge", time.Nanosecond)
	return cmp.Or(maxAge, defaultMaxAge), params.Err()
}

func (p *pages) tables(ctx context.Context) ([]bqsync.Followed, error) {
	ctx, cancel := context.WithTimeout(ctx, readTimeout)
	defer cancel()
	return p.Sync.Tables(ctx, bqname.Ref{})
}

func (p *pages) catalog(ctx context.Context, database string) (*bqsync.Catalog, error) {
	database = databaseID(database)
	return p.catalogs.get(ctx, database, func(ctx context.Context) (*bqsync.Catalog, error) { return p.Sync.Catalog(ctx, database) })
}

func databaseID(name string) string {
	if name == table.DefaultName {
		return ""
	}
	return name
}

func (page *overviewPage) listTables(tables []bqsync.Followed, maxAge time.Duration) {
	var rows []tableRow
	now := time.Now()
	for _, t := range tables {
		row := newTableRow(t, maxAge)
		page.All.add(row.Status.State)
		if page.Filter.names(row) {
			page.Named.add(row.Status.State)
		}
		if t.Seen.Err != nil {
			page.Unchecked++
		}
		if n := len(page.Datasets); n == 0 || page.Datasets[n-1].Ref != t.Dataset.Ref {
			page.Datasets = append(page.Datasets, t.Dataset)
		}
		page.Month = page.Month.Plus(t.Spending.In(now))
		if page.Filter.shows(row) {
			rows = append(rows, row)
		}
	}
	slices.SortStableFunc(rows, func(a, b tableRow) int {
		return slices.Index(tableStates, a.Status.State) - slices.Index(tableStates, b.Status.State)
	})
	page.Tables, page.MoreTables = shorten(page.Filter, rows)
}

func (page *overviewPage) listUnsynced(tables []bqsync.Followed) {
	synced := map[string]table.Namespaces{}
	for _, t := range tables {
		if of := t.Source; of.System == "" && of.Database == databaseID(page.Filter.Database) {
			synced[of.Kind] = synced[of.Kind].With(t.Settings.Namespaces)
			if t.Dataset.File != nil {
				synced[of.Kind] = synced[of.Kind].With(t.Dataset.FiledNamespaces(t.Table).OrDefault())
			}
		}
	}
	for _, kind := range page.Catalog.Kinds {
		if synced[kind.Kind].Has(kind.Namespace) || !page.Filter.matches(kind.Kind) {
			continue
		}
		if n := len(page.Unsynced); n == 0 || page.Unsynced[n-1].Name != kind.Namespace {
			page.Unsynced = append(page.Unsynced, namespaceKinds{Name: kind.Namespace})
		}
		group := &page.Unsynced[len(page.Unsynced)-1]
		group.Kinds = append(group.Kinds, kind)
	}
	for i := range page.Unsynced {
		group := &page.Unsynced[i]
		group.Total = len(group.Kinds)
		group.Kinds, group.More = shorten(page.Filter, group.Kinds)
	}
}
