// Package chat serves a messaging.Store over HTTP.
//
// Chats, users and emoji are arbitrary text, so they travel in the query or
// the body and never in the path, where Cloud Run decodes some escapes and
// reserves some names.
package chat

import (
	_ "embed"
	"net/http"
	"strings"

	"github.com/go-chi/chi/v5"

	"github.com/kindsync/kindsync/internal/httpapi/web"
	"github.com/kindsync/kindsync/internal/messaging"
)

// OpenAPI describes the routes, as mounted at /chats, in OpenAPI 3.0 YAML.
//
//go:embed openapi.yaml
var OpenAPI []byte

type handlers struct{ store messaging.Store }

// Routes returns the routes to mount at /chats. They do no authentication, and
// leave unknown paths and methods to the router that mounts them.
func Routes(store messaging.Store) http.Handler {
	h, router := handlers{store.Checked()}, chi.NewRouter()
	router.Use(func(next http.Handler) http.Handler {
		return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			// The router treats /chats/ as /chats, which deletes a chat, and clients turn /chats/messages/.. into /chats/.
			if strings.HasSuffix(r.URL.Path, "/") {
				router.NotFoundHandler().ServeHTTP(w, r)
				return
			}
			next.ServeHTTP(w, r)
		})
	})
	route := func(method, pattern string, handle web.Handler) {
		router.Method(method, pattern, web.Handler(func(w http.ResponseWriter, r *http.Request) error {
			w.Header().Set("Cache-Control", "no-store")
			return explain(w, r, handle(w, r))
		}))
	}
	route(http.MethodDelete, "/", h.deleteChat)

	route(http.MethodPost, "/messages", h.send)
	route(http.MethodPost, "/messages/batch", h.sendBatch)
	route(http.MethodGet, "/messages", h.pageMessages)
	route(http.MethodPost, "/messages/lookup", h.lookUpMessages)
	route(http.MethodGet, "/messages/{id}", h.getMessage)
	route(http.MethodHead, "/messages/{id}", h.messageExists)
	route(http.MethodPatch, "/messages/{id}", h.edit)
	route(http.MethodDelete, "/messages/{id}", h.delete)

	route(http.MethodGet, "/head", h.getHead)
	route(http.MethodPost, "/head/lookup", h.lookUpHeads)
	route(http.MethodGet, "/delta", h.getDelta)

	route(http.MethodPost, "/pointers", h.advancePointer)
	route(http.MethodGet, "/pointers", h.getPointers)
	route(http.MethodPost, "/pointers/lookup", h.lookUpPointers)

	route(http.MethodPut, "/messages/{id}/reactions", h.addReaction)
	route(http.MethodDelete, "/messages/{id}/reactions", h.removeReaction)
	route(http.MethodGet, "/messages/{id}/reactions", h.getSummary)
	route(http.MethodGet, "/messages/{id}/reactors", h.pageReactors)
	route(http.MethodPost, "/messages/{id}/boosts", h.addBoost)
	route(http.MethodGet, "/reactions", h.pageSummaries)
	route(http.MethodGet, "/reactions/lookup", h.lookUpSummaries)
	route(http.MethodGet, "/reactions/self", h.getSelfReactions)
	return router
}

// createdStatus is 201 for a write that took effect, and 200 for a repeat.
func createdStatus(created bool) int {
	if created {
		return http.StatusCreated
	}
	return http.StatusOK
}

func badRequest(message, remedy string) error {
	return web.Refuse(http.StatusBadRequest, message, remedy)
}
