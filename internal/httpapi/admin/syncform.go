package admin

import (
	"cmp"
	"context"
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"strings"

	"github.com/kindsync/kindsync/internal/bqsync/runstate"
	"github.com/kindsync/kindsync/internal/httpapi/syncparams"
	"github.com/kindsync/kindsync/internal/httpapi/web"
	"github.com/kindsync/kindsync/internal/preflight"
	"github.com/kindsync/kindsync/internal/problem"
)

// The form's choices of what to sync, besides the whole kind.
const (
	scopeRange  = "range"
	scopeEntity = "entity"
)

const suggestedDataset = "datastore"

// The form's controls have the names of the API's parameters.
var (
	basicFields    = []string{"kind", "namespace", "project", "dataset", "table", "exclude", "reset", "scope", "startKey", "endKey", "action", "done"}
	advancedFields = []string{"json", "excludeKinds", "mode", "updatedField", "deletes", "freshness", "partitionBy", "clusterBy",
		"source", "database", "queue", "parallelism", "maxReads", "maxDeletes"}
)

type syncPage struct {
	frame
	Form              url.Values
	Kinds, Namespaces []string // suggestions
	Checks            []preflight.Check
	Preview           preview
}

// Advanced reports whether any of the folded controls is in use.
func (page *syncPage) Advanced() bool {
	return slices.ContainsFunc(advancedFields, func(name string) bool { return page.Form.Get(name) != "" })
}

// Resets reports whether the form clears a stored setting.
func (page *syncPage) Resets(name string) bool {
	return slices.Contains(strings.Split(strings.Join(page.Form["reset"], ","), ","), name)
}

// A field is a labelled text control. A parameter that was repeated gets a control for each value.
type field struct {
	Name, Label, Hint string
	Values            []string
}

func newField(form url.Values, name, label, hint string) field {
	f := field{Name: name, Label: label, Hint: hint, Values: form[name]}
	if len(f.Values) == 0 {
		f.Values = []string{""}
	}
	return f
}

// requestOf reads the form as the API would read the same parameters.
func requestOf(form url.Values) (runstate.Request, error) {
	// A misspelt exclude in a link must not pass for none.
	if err := web.NewParams(form, slices.Concat(basicFields, advancedFields)...).Err(); err != nil {
		return runstate.Request{}, err
	}
	route, scope := syncparams.SyncKind, form.Get("scope")
	if scope == scopeRange || scope == scopeEntity {
		if form.Get("startKey") == "" {
			return runstate.Request{}, web.Refuse(http.StatusBadRequest, "a key is needed", "Fill in Key, or choose the whole kind.")
		}
		route = syncparams.SyncEntity
	}
	values := url.Values{}
	for _, name := range route.Names {
		if form.Has(name) {
			values[name] = form[name]
		}
	}
	if scope == scopeEntity {
		values["endKey"] = values["startKey"]
	}
	request, err := route.Parse(web.NewParams(values, route.Names...))
	if kind := form.Get("kind"); err == nil && kind != "" && kind != request.Kind {
		err = problem.BadParameter("startKey", fmt.Sprintf("it is of kind %.100q, not %.100q", request.Kind, kind), "Change the key or the kind.")
	}
	return request, err
}

// formOf is the inverse of requestOf.
func formOf(request runstate.Request) url.Values {
	_, form := syncparams.Format(request)
	form.Set("kind", request.Kind)
	for _, name := range []string{"rebuild", "deep", "repair"} {
		form.Del(name) // these are on the table's page
	}
	switch keys := request.Keys; {
	case keys != nil && keys.Start == keys.End:
		form.Set("scope", scopeEntity)
	case keys != nil:
		form.Set("scope", scopeRange)
	}
	return form
}

func formLink(request runstate.Request) string {
	return "/admin/sync?" + syncparams.Query(formOf(request))
}

func (p *pages) showSyncForm(w http.ResponseWriter, r *http.Request) error {
	if !r.Form.Has("project") && !r.Form.Has("dataset") {
		project, dataset := p.likelyDestination(r.Context())
		r.Form.Set("project", project)
		r.Form.Set("dataset", dataset)
	}
	return p.renderSyncForm(w, r, nil, nil)
}

// likelyDestination is where the newest data went, or else the first place allowed.
func (p *pages) likelyDestination(ctx context.Context) (project, dataset string) {
	if tables, err := p.tables(ctx); err == nil && len(tables) > 0 {
		ref := slices.MaxFunc(tables, func(a, b *runstate.Table) int { return a.Published.ReadTime.Compare(b.Published.ReadTime) }).Ref
		return ref.Project, ref.Dataset
	}
	for _, allowed := range p.Config.AllowedDestinations {
		if i := strings.LastIndex(allowed, ":"); i >= 0 && p.Config.AllowsDestination(allowed[:i], allowed[i+1:]) {
			return allowed[:i], allowed[i+1:]
		}
	}
	return p.Config.Project, suggestedDataset
}

func (p *pages) submitSyncForm(w http.ResponseWriter, r *http.Request) error {
	switch r.PostForm.Get("action") {
	case "preview":
		return p.renderSyncForm(w, r, nil, nil)
	case "check":
		target := preflight.Target{Project: cmp.Or(r.Form.Get("project"), p.Config.Project), Dataset: r.Form.Get("dataset"), Queue: r.Form.Get("queue")}
		return p.renderSyncForm(w, r, p.Preflight(r.Context(), target), nil)
	}
	next, err := p.startFromForm(r)
	if err != nil {
		return p.renderSyncForm(w, r, nil, err)
	}
	return seeOther(w, r, next)
}

// startFromForm does what the form's button asks, and returns the page of the result.
func (p *pages) startFromForm(r *http.Request) (string, error) {
	request, err := requestOf(r.Form)
	if err != nil {
		return "", err
	}
	switch r.PostForm.Get("action") {
	case "sync":
		return p.submit(r.Context(), request)
	case "create":
		request.Keys = nil
		table, err := p.Sync.CreateTable(r.Context(), request)
		return tableLink(table.String()) + "&done=created", err
	}
	return "", unknownAction(r)
}

// submit starts a run and returns its page.
func (p *pages) submit(ctx context.Context, request runstate.Request) (string, error) {
	run, err := p.Sync.Submit(ctx, request, "")
	if err != nil {
		return "", err
	}
	return runLink(run.ID), nil
}

func (p *pages) renderSyncForm(w http.ResponseWriter, r *http.Request, checks []preflight.Check, refusal error) error {
	page := &syncPage{frame: newFrame(r, "New sync", refusal), Form: r.Form, Checks: checks, Preview: p.preview(r)}
	if page.Problem != nil && page.Preview.Problem != nil && *page.Problem == *page.Preview.Problem {
		page.Preview.Problem = nil // it is beside the button already
	}
	if !isRefresh(r) {
		ctx, cancel := patience(r)
		defer cancel()
		// The form works without suggestions, and the overview reports a catalog that fails.
		if catalog, err := p.catalog(ctx, r.Form.Get("database")); err == nil {
			for _, kind := range catalog.Kinds {
				page.Kinds, page.Namespaces = append(page.Kinds, kind.Kind), append(page.Namespaces, namespaceName(kind.Namespace))
			}
			slices.Sort(page.Kinds)
			page.Kinds, page.Namespaces = slices.Compact(page.Kinds), slices.Compact(page.Namespaces)
		}
	}
	return p.render(w, "sync", page)
}
