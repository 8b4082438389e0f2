package chat

import (
	"context"
	"net/http"
	"time"

	"github.com/kindsync/kindsync/internal/httpapi/web"
)

// deleteWithin limits one call, so that the reply comes before a client's usual 30-second timeout, however large the chat is.
const deleteWithin = 25 * time.Second

func (h handlers) deleteChat(w http.ResponseWriter, r *http.Request) error {
	p, chat := chatQuery(r)
	if p.Err() != nil {
		return p.Err()
	}
	ctx, cancel := context.WithTimeout(r.Context(), deleteWithin)
	defer cancel()
	existed, err := h.store.DeleteChat(ctx, chat)
	if err != nil {
		return err
	}
	return web.WriteJSON(w, http.StatusOK, map[string]bool{"deleted": existed})
}
