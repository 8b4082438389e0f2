package admin

import (
	"cmp"
	"context"
	"net/http"
	"net/url"
	"slices"
	"strings"

	"github.com/kindsync/kindsync/internal/bqsync"
	"github.com/kindsync/kindsync/internal/bqsync/plan"
	"github.com/kindsync/kindsync/internal/bqsync/table"
	"github.com/kindsync/kindsync/internal/httpapi/syncparams"
	"github.com/kindsync/kindsync/internal/preflight"
)

const suggestedDataset = "datastore"

// The form's controls have the names of the API's parameters.
var (
	basicFields = []string{"kind", "namespace", "project", "dataset", "table", "exclude", "scope", "startKey", "endKey", "reset", "lift", "tickedFor", "action", "done"}
	// Every other setting is in a fold, and so are the parameters of a single run.
	foldedFields = append(slices.DeleteFunc(table.SettingNames(), func(name string) bool { return slices.Contains(basicFields, name) }),
		"source", "database", "parallelism", "maxReads", "maxDeletes", "discardKept")

	// The last fold takes what no other names, and so any new setting.
	syncFolds = []struct {
		id, title string
		names     []string
	}{
		{"restrictions", "Hash, or leave out more", []string{"include", "hash", "raw", "excludeKinds"}},
		{"schedule", "Schedule, and read only what has changed", []string{"every", "updatedField", "mode", "repairEvery"}},
		{"events", "Fresh data and history", []string{"lag", "freshness", "live", "maxLiveDeletes", "history", "deletes"}},
		{"layout", "Columns, layout and export views", []string{"json", "partitionBy", "clusterBy", "exportViews", "exportLike"}},
		{"limits", "Source, limits and notifications", nil},
	}
)

type syncPage struct {
	frame
	Form              url.Values
	Kinds, Namespaces []string // suggestions
	Checks            []preflight.Check
	Preview           preview
}

// Folds returns the collapsed groups of controls, which a first sync does not need.
func (page *syncPage) Folds() (folds []fold) {
	rest := slices.Clone(foldedFields)
	for _, f := range syncFolds {
		if f.names == nil {
			f.names = slices.Clone(rest)
		}
		rest = slices.DeleteFunc(rest, func(name string) bool { return slices.Contains(f.names, name) })
		fields := make([]field, len(f.names))
		for i, name := range f.names {
			fields[i] = newField(page.Form, name)
		}
		folds = append(folds, fold{ID: f.id, Title: f.title, Fields: fields})
	}
	return folds
}

func (p *pages) showSyncForm(w http.ResponseWriter, r *http.Request) error {
	p.suggestDestination(r)
	untickIfMoved(r.Form)
	return p.renderSyncForm(w, r, nil, nil)
}

func (p *pages) suggestDestination(r *http.Request) {
	if r.Form.Has("project") {
		return
	}
	project, dataset := p.likelyDestination(r.Context(), r.Form.Get("dataset"))
	if r.Form.Set("project", project); !r.Form.Has("dataset") {
		r.Form.Set("dataset", dataset)
	}
}

// likelyDestination returns the dataset that was synced last, or else the first allowed one. It prefers a dataset of the given name.
func (p *pages) likelyDestination(ctx context.Context, given string) (project, dataset string) {
	if tables, err := p.tables(ctx); err == nil && len(tables) > 0 {
		if named := slices.DeleteFunc(slices.Clone(tables), func(t bqsync.Followed) bool { return t.Ref.Dataset != given }); len(named) > 0 {
			tables = named
		}
		ref := slices.MaxFunc(tables, func(a, b bqsync.Followed) int { return a.Published.ReadTime.Compare(b.Published.ReadTime) }).Ref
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
	untickIfMoved(r.Form)
	switch r.PostForm.Get("action") {
	case "preview":
		r.PostForm.Del("action")
		return seeOther(w, r, "/admin/sync?"+syncparams.Query(filledIn(r.PostForm)))
	case "check":
		target := preflight.Target{Project: cmp.Or(r.Form.Get("project"), p.Config.Project), Dataset: r.Form.Get("dataset"), Queue: r.Form.Get("queue"), Notify: r.Form.Get("notify")}
		checks := p.Preflight(r.Context(), target)
		if outage := outageOf(r); outage != nil {
			return p.renderSyncForm(w, r, nil, outage)
		}
		return p.renderSyncForm(w, r, checks, nil)
	}
	next, err := p.startFromForm(r)
	if err != nil {
		return p.renderSyncForm(w, r, nil, err)
	}
	return seeOther(w, r, next)
}

// startFromForm does what the form's button asks, and returns the page of the result.
func (p *pages) startFromForm(r *http.Request) (string, error) {
	stored, err := p.storedFor(r.Context(), r.Form)
	if err != nil {
		return "", err
	}
	if clearsUnseen(r.Form, stored) {
		return "", plan.ErrUnseen
	}
	request, err := requestOf(withLifts(r.Form, storedSettings(stored)))
	if err != nil {
		return "", err
	}
	if len(resetsOf(r.Form)) > 0 || r.Form.Has("lift") || r.Form.Get("deletes") == table.Remove {
		request.Seen = new(generationOf(stored)) // a restriction may yet be added while the request is being checked
	}
	switch r.PostForm.Get("action") {
	case "sync":
		return p.submit(r.Context(), request)
	case "create":
		request.Keys = nil
		ref, err := p.Sync.CreateTable(r.Context(), request)
		return withNotice(tableLink(ref.String()), "created"), err
	}
	return "", unknownAction(r)
}

// submit starts a run and returns its page.
func (p *pages) submit(ctx context.Context, request plan.Request) (string, error) {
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
				page.Kinds, page.Namespaces = append(page.Kinds, kind.Kind), append(page.Namespaces, table.NamespaceLabel(kind.Namespace))
			}
			slices.Sort(page.Kinds)
			page.Kinds, page.Namespaces = slices.Compact(page.Kinds), slices.Compact(page.Namespaces)
		}
	}
	return p.render(w, "sync", page)
}
