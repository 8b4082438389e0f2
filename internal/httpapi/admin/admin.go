// Package admin serves the pages under /admin, which call the same code as the API.
//
// Every page works without JavaScript. To refresh a page, the script fetches it again and swaps in the parts marked
// data-live, so the server's templates are the only code that renders anything.
package admin

import (
	"context"
	"fmt"
	"net/http"
	"time"

	"cloud.google.com/go/bigquery"

	"github.com/kindsync/kindsync/internal/bqsync"
	"github.com/kindsync/kindsync/internal/bqsync/admit"
	"github.com/kindsync/kindsync/internal/config"
	"github.com/kindsync/kindsync/internal/httpapi/web"
	"github.com/kindsync/kindsync/internal/kv"
	"github.com/kindsync/kindsync/internal/preflight"
	"github.com/kindsync/kindsync/internal/problem"
)

const contentSecurityPolicy = "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; " +
	"form-action 'self'; base-uri 'none'; frame-ancestors 'none'"

// readTimeout limits a page's reads of the state database, which are fast unless something is wrong.
const readTimeout = 8 * time.Second

// A Service is what the pages show and act on.
type Service struct {
	Config    config.Config
	Version   string
	Sync      *bqsync.Service
	KV        *kv.Store
	Preflight func(context.Context, preflight.Target) []preflight.Check
	// SQL, if it is set, enables the SQL page, which runs any query that a visitor types.
	SQL *bigquery.Client
}

type pages struct {
	Service

	checks    cache[*setup]
	catalogs  cache[*bqsync.Catalog]
	samples   cache[*admit.Survey]
	estimates cache[*admit.Estimate]
}

// A handler returns its error, which serve shows as a page.
type handler func(http.ResponseWriter, *http.Request) error

// New returns the pages. They expect full paths, and leave sign-in and same-origin checks to the caller.
func New(service Service) http.Handler {
	p := &pages{Service: service}
	p.checks.keep, p.catalogs.keep, p.samples.keep, p.estimates.keep = 15*time.Minute, 5*time.Minute, 2*time.Minute, time.Minute
	p.checks.isBadNews = func(s *setup) bool { return len(s.Failed()) > 0 }

	// A page that needs only Datastore still renders while BigQuery is down, and reports that itself.
	datastore := []backend{{"Datastore", p.Sync.DatastoreAnswers}}
	both := []backend{datastore[0], {"BigQuery", p.Sync.BigQueryAnswers}}
	mux := http.NewServeMux()
	route := func(pattern string, h handler, needs []backend) {
		mux.Handle(pattern, p.serve(h, web.MaxParameterBytes, needs))
	}
	route("GET /admin", p.overview, datastore)
	route("GET /admin/{$}", p.overview, datastore)
	route("POST /admin/recheck", p.recheck, nil)
	route("GET /admin/sync", p.showSyncForm, both)
	route("POST /admin/sync", p.submitSyncForm, both)
	route("GET /admin/runs", p.listRuns, datastore)
	route("GET /admin/runs/{id}", p.showRun, datastore)
	route("POST /admin/runs/{id}", p.actOnRun, both)
	route("GET /admin/table", p.showTable, datastore)
	route("POST /admin/table", p.actOnTable, both)
	route("GET /admin/dataset", p.showDataset, both)
	route("GET /admin/compare", p.showCompare, both)
	route("POST /admin/compare", p.submitCompare, both)
	route("GET /admin/erase", p.showErase, nil)
	route("POST /admin/erase", p.submitErase, both)
	route("GET /admin/kv", p.showKV, datastore)
	mux.Handle("POST /admin/kv", p.serve(p.actOnKV, maxValueFormBytes, datastore))
	if service.SQL != nil {
		route("GET /admin/sql", p.showSQL, datastore)
		route("POST /admin/sql", p.runSQL, both)
	}
	route("GET /admin/assets/{name}", serveAsset, nil)
	route("/", notFound, nil)
	return mux
}

// serve sets the headers of every page, parses a form of up to limit bytes, and makes a page of any error.
func (p *pages) serve(h handler, limit int64, needs []backend) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		r, stop := watched(r, needs)
		defer stop()
		header := w.Header()
		header.Set("Content-Security-Policy", contentSecurityPolicy)
		header.Set("X-Content-Type-Options", "nosniff")
		header.Set("Referrer-Policy", "same-origin")
		header.Set("Cache-Control", "no-store")
		r.Body = http.MaxBytesReader(w, r.Body, limit)
		err := r.ParseForm()
		if err != nil {
			err = web.Refuse(web.ExplainBody(err).Status, "the form could not be read: "+err.Error(), "Go back, and check or shorten what you entered.")
		} else {
			err = h(w, r)
		}
		if err == nil {
			return
		}
		page := &frame{Problem: explain(r, err)}
		page.Title = http.StatusText(page.Problem.Status)
		if err := p.render(w, "error", page); err != nil {
			web.WriteError(w, r, err)
		}
	})
}

func notFound(_ http.ResponseWriter, r *http.Request) error {
	return web.Refuse(http.StatusNotFound, fmt.Sprintf("there is no page %.200q", r.URL.Path), "Start again from the overview.")
}

// explain is web.Explain, except that it accepts nil and names any backend that watched has found to be down.
func explain(r *http.Request, err error) *web.Refusal {
	if err == nil {
		return nil
	}
	switch outage, refusal := outageOf(r), web.RefusalOf(err); {
	case outage != nil && refusal == nil:
		return outage
	case outage != nil && refusal != outage && refusal.Status == outage.Status:
		return web.Refuse(refusal.Status, outage.Message+", so "+refusal.Message, refusal.Remedy)
	}
	return web.Explain(r, err)
}

// seeOther ends a POST at a page that is safe to reload.
func seeOther(w http.ResponseWriter, r *http.Request, to string) error {
	http.Redirect(w, r, to, http.StatusSeeOther)
	return nil
}

// confirmed checks that the visitor has typed the name of what a form is about to destroy.
func confirmed(r *http.Request, name string) error {
	if r.PostForm.Get("confirm") != name {
		return web.Refuse(http.StatusBadRequest, "the name does not match, so nothing was changed", fmt.Sprintf("Type %.1500s to confirm.", name))
	}
	return nil
}

func unknownAction(r *http.Request) error {
	return problem.BadParameter("action", fmt.Sprintf("%.100q is not something this page does", r.PostForm.Get("action")), "Use one of its buttons.")
}

// isRefresh reports whether the request is the script's refresh of a page that is already on screen.
func isRefresh(r *http.Request) bool { return r.Header.Get("Kindsync-Refresh") != "" }
