// Package httpapi is the service's HTTP interface: its routes, and who may call them.
package httpapi

import (
	"context"
	"fmt"
	"net/http"
	"strings"

	"github.com/go-chi/chi/v5"

	"github.com/kindsync/kindsync/internal/bqsync"
	"github.com/kindsync/kindsync/internal/bqsync/queue"
	"github.com/kindsync/kindsync/internal/httpapi/auth"
	"github.com/kindsync/kindsync/internal/httpapi/chat"
	"github.com/kindsync/kindsync/internal/httpapi/syncparams"
	"github.com/kindsync/kindsync/internal/httpapi/web"
	"github.com/kindsync/kindsync/internal/kv"
	"github.com/kindsync/kindsync/internal/logging"
	"github.com/kindsync/kindsync/internal/messaging"
	"github.com/kindsync/kindsync/internal/plural"
	"github.com/kindsync/kindsync/internal/preflight"
)

// A Server holds what the routes call.
type Server struct {
	Guard     *auth.Guard
	Sync      *bqsync.Service
	KV        *kv.Store
	Preflight func(context.Context, preflight.Target) []preflight.Check
	Metrics   http.Handler
	Admin     http.Handler    // the pages under /admin
	Chats     messaging.Store // nil leaves out the routes under /chats
}

// Router returns every route, grouped by the callers that may use it.
func (s *Server) Router() chi.Router {
	router := chi.NewRouter()
	router.Use(logging.Middleware)
	// Cloud Run's probes carry no token.
	router.Method(http.MethodGet, "/health", web.Handler(health))

	callers := func(roles ...auth.Role) chi.Router { return router.With(s.Guard.Require(roles...), auth.SameOrigin) }
	handle := func(r chi.Router, methods, path string, handler web.Handler) {
		for method := range strings.FieldsSeq(methods) {
			r.Method(method, path, handler)
		}
	}

	scheduled := callers(auth.Operator, auth.Scheduler)
	handle(scheduled, "GET POST", syncparams.SyncKind.Path, s.SyncKindHandler)
	handle(scheduled, "GET POST", syncparams.SyncEntity.Path, s.SyncEntityHandler)
	handle(scheduled, "GET POST", syncparams.Verify.Path, s.VerifyHandler)
	handle(scheduled, "GET POST", syncparams.Compare.Path, s.compare)
	handle(scheduled, "GET POST", "/kv/gc", s.collectGarbage)
	handle(scheduled, "GET POST", "/sweep", s.sweep)

	people := callers(auth.Operator)
	handle(people, "GET", syncparams.Schema.Path, s.SchemaHandler)
	handle(people, "GET POST", syncparams.CreateTable.Path, s.CreateTableHandler)
	handle(people, "POST", "/bq/table/forget", s.forgetTable)
	handle(people, "POST", syncparams.Erase.Path, s.erase)
	handle(people, "GET", "/runs", s.listRuns)
	handle(people, "GET", "/runs/{id}", s.getRun)
	handle(people, "POST", "/runs/{id}/cancel", s.cancelRun)
	handle(people, "GET", "/status", s.status)
	handle(people, "GET", "/tables", s.listTables)
	handle(people, "GET", "/config", s.getConfig)
	handle(people, "PUT", "/config", s.putConfig)
	handle(people, "DELETE", "/config", s.deleteConfig)
	handle(people, "GET", "/config/schema.json", configSchema)
	handle(people, "GET", "/preflight", s.preflight)
	handle(people, "GET", "/openapi.yaml", s.openAPI)
	people.Method(http.MethodGet, "/metrics", s.Metrics)

	applications := callers(auth.Operator, auth.Application)
	handle(applications, "GET", "/kv", s.getValue)
	handle(applications, "PUT", "/kv", s.putValue)
	handle(applications, "DELETE", "/kv", s.deleteValue)
	if s.Chats != nil {
		applications.Mount("/chats", chat.Routes(s.Chats))
	}

	tasks := callers(auth.Tasks)
	handle(tasks, "POST", queue.Path, s.work)
	handle(tasks, "POST", preflight.PingPath, ping)
	handle(callers(auth.Eventarc), "POST", "/events/datastore", s.recordEvent)

	// Other sites may link to the pages, since a GET of one changes nothing.
	pages := router.With(s.Guard.Require(auth.Operator), auth.SameOriginWrites)
	pages.Method(http.MethodGet, "/", http.RedirectHandler("/admin", http.StatusFound))
	pages.Mount("/admin", http.HandlerFunc(s.AdminHandler))

	anyone := s.Guard.Require(auth.Operator, auth.Application, auth.Scheduler, auth.Tasks, auth.Eventarc)
	noRoute, noPage := anyone(web.Handler(notFound)), s.Guard.Require(auth.Operator)(http.HandlerFunc(s.AdminHandler))
	router.NotFound(func(w http.ResponseWriter, r *http.Request) {
		if r.Method == http.MethodGet && strings.HasPrefix(r.Header.Get("Accept"), "text/html,application/xhtml+xml") {
			noPage.ServeHTTP(w, r) // someone has mistyped an address in a browser
		} else {
			noRoute.ServeHTTP(w, r)
		}
	})
	router.MethodNotAllowed(anyone(methodNotAllowed(router)).ServeHTTP)
	return router
}

// AdminHandler serves the pages under /admin.
func (s *Server) AdminHandler(w http.ResponseWriter, r *http.Request) { s.Admin.ServeHTTP(w, r) }

func notFound(_ http.ResponseWriter, r *http.Request) error {
	return web.Refuse(http.StatusNotFound, fmt.Sprintf("there is no route %.200q", r.URL.Path), "/openapi.yaml lists the routes.")
}

func methodNotAllowed(router chi.Router) web.Handler {
	return func(w http.ResponseWriter, r *http.Request) error {
		var allowed []string
		for _, method := range []string{http.MethodGet, http.MethodHead, http.MethodPost, http.MethodPut, http.MethodPatch, http.MethodDelete} {
			if router.Match(chi.NewRouteContext(), method, r.URL.Path) {
				allowed = append(allowed, method)
			}
		}
		w.Header().Set("Allow", strings.Join(allowed, ", "))
		return web.Refuse(http.StatusMethodNotAllowed, fmt.Sprintf("this route does not take %.20q", r.Method), "Use "+plural.Or(allowed)+".")
	}
}
