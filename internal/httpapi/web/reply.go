// Package web holds what every route shares: strict parameters, bounded
// bodies, JSON replies and the one error format.
package web

import (
	"encoding/json"
	"net/http"
)

// A Handler returns its error, which ServeHTTP logs and sends to the caller.
type Handler func(http.ResponseWriter, *http.Request) error

func (h Handler) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	if err := h(w, r); err != nil {
		WriteError(w, r, err)
	}
}

// WriteJSON answers with body. It encodes first, so a failure can still become an error reply.
func WriteJSON[T any](w http.ResponseWriter, status int, body T) error {
	encoded, err := json.Marshal(body)
	if err != nil {
		return err
	}
	w.Header().Set("Content-Type", "application/json")
	w.Header().Set("X-Content-Type-Options", "nosniff")
	w.WriteHeader(status)
	_, _ = w.Write(append(encoded, '\n')) // a failed write means that the caller has gone
	return nil
}

// WriteError answers with {"error": {"message", "remedy"}}.
func WriteError(w http.ResponseWriter, r *http.Request, err error) {
	p := Explain(r, err)
	_ = WriteJSON(w, p.Status, map[string]*Refusal{"error": p}) // two strings always encode
}
