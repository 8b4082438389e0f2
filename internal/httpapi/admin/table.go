package admin

import (
	"cmp"
	"fmt"
	"net/http"
	"net/url"
	"time"

	"github.com/kindsync/kindsync/internal/bqsync"
	"github.com/kindsync/kindsync/internal/bqsync/runstate"
	"github.com/kindsync/kindsync/internal/bqsync/schema"
	"github.com/kindsync/kindsync/internal/bqsync/warehouse"
	"github.com/kindsync/kindsync/internal/httpapi/syncparams"
	"github.com/kindsync/kindsync/internal/httpapi/web"
)

// A setting is one that a table has stored, under the name of its parameter.
type setting struct {
	Name   string
	Values []string
}

func settingsOf(stored runstate.Settings) (settings []setting) {
	_, values := syncparams.Format(runstate.Request{Settings: stored})
	for _, name := range runstate.Resettable {
		if values.Has(name) {
			settings = append(settings, setting{name, values[name]})
		}
	}
	return settings
}

// scopesOf returns the values of namespace that between them cover a table. A run takes one.
func scopesOf(table *runstate.Table) (scopes []string) {
	switch {
	case table.Source.System == runstate.DynamoDB:
		return []string{""}
	case table.Namespaces.All:
		return []string{"*"}
	case len(table.Namespaces.Names) == 0:
		return []string{runstate.DefaultName}
	}
	for _, name := range table.Namespaces.Names {
		scopes = append(scopes, namespaceName(name))
	}
	return scopes
}

// paramsOf names a table and its source as the API takes them.
func paramsOf(table *runstate.Table, namespace string) url.Values {
	return url.Values{
		"kind": {table.Source.Kind}, "source": {table.Source.System}, "database": {table.Source.Database}, "namespace": {namespace},
		"project": {table.Ref.Project}, "dataset": {table.Ref.Dataset}, "table": {table.Ref.Table},
	}
}

type tablePage struct {
	frame
	Table     tableRow
	Form      url.Values
	Scopes    []string
	Settings  []setting
	Freshness time.Duration
	Columns   *columnTree
	Charts    []chart

	Edit, Console, Query string
}

func parseTable(id string) (warehouse.Ref, error) {
	ref, ok := warehouse.ParseRef(id)
	if !ok {
		return ref, web.Refuse(http.StatusBadRequest, fmt.Sprintf("%.100q is not a table's full ID", id), "Pick the table on the overview.")
	}
	return ref, nil
}

func (p *pages) addressedTable(r *http.Request) (*runstate.Table, *schema.Schema, error) {
	ref, err := parseTable(r.Form.Get("id"))
	if err != nil {
		return nil, nil, err
	}
	return p.table(r.Context(), ref)
}

func (p *pages) showTable(w http.ResponseWriter, r *http.Request) error {
	return p.renderTable(w, r, nil)
}

func (p *pages) renderTable(w http.ResponseWriter, r *http.Request, refusal error) error {
	table, published, err := p.addressedTable(r)
	if err != nil {
		return err
	}
	maxAge, err := maxAgeOf(r)
	if err != nil {
		return err
	}
	// The columns were made under the rules of the last run, which later settings may not be.
	var rules *schema.Rules
	if table.Settings.RulesID() == table.Published.Rules {
		if rules, err = schema.NewRules(table.Settings.Exclude, nil); err != nil {
			return err
		}
	}
	scopes := scopesOf(table)
	page := &tablePage{
		frame: newFrame(r, table.Ref.Table, refusal), Table: newTableRow(table, maxAge), Form: r.PostForm, Scopes: scopes,
		Settings: settingsOf(table.Settings), Freshness: bqsync.Freshness(table),
		Columns: newColumnTree(published, rules), Charts: historyCharts(table.Recent),
		Edit: "/admin/sync?" + syncparams.Query(paramsOf(table, scopes[0])), Console: bigQueryLink(table.Ref), Query: queryLink(table.Ref),
	}
	page.Refresh = refreshIdle
	if table.Current != nil {
		page.Refresh = refreshBusy
	}
	return p.render(w, "table", page)
}

func (p *pages) actOnTable(w http.ResponseWriter, r *http.Request) error {
	table, _, err := p.addressedTable(r)
	if err != nil {
		return err
	}
	next, err := p.tableAction(r, table)
	if err != nil {
		return p.renderTable(w, r, err)
	}
	return seeOther(w, r, next)
}

// tableAction does what the button asks, and returns the page of the result.
func (p *pages) tableAction(r *http.Request, table *runstate.Table) (string, error) {
	route, values := syncparams.SyncKind, paramsOf(table, cmp.Or(r.PostForm.Get("namespace"), scopesOf(table)[0]))
	switch action := r.PostForm.Get("action"); action {
	case "sync":
	case "verify", "repair":
		route = syncparams.Verify
		values.Set("deep", fmt.Sprint(r.PostForm.Has("deep")))
		values.Set("repair", fmt.Sprint(action == "repair"))
	case "rebuild":
		if err := confirmed(r, table.Ref.Table); err != nil {
			return "", err
		}
		values.Set("rebuild", "true")
	case "forget":
		if err := confirmed(r, table.Ref.Table); err != nil {
			return "", err
		}
		return "/admin?done=forgotten", p.Sync.Forget(r.Context(), table.Ref)
	default:
		return "", unknownAction(r)
	}
	request, err := route.Parse(web.NewParams(values, route.Names...))
	if err != nil {
		return "", err
	}
	return p.submit(r.Context(), request)
}
