package chat

import (
	"cmp"
	"context"
	"fmt"
	"net/http"

	"github.com/kindsync/kindsync/internal/httpapi/web"
	"github.com/kindsync/kindsync/internal/messaging"
)

func resync(why string) error {
	return web.Refuse(http.StatusConflict, "the client has to resync: "+why,
		"Drop the local copy of the chat, and read it again without a cursor.")
}

// checkDeltaCursor refuses a cursor that the chat cannot have given out. The epoch is nil if the caller has none.
func checkDeltaCursor(chat messaging.Chat, after uint64, epoch *uint64) error {
	switch {
	case after == 0 && chat.Deleting:
		return messaging.ErrChatDeleting // this caller has no copy to drop
	case after == 0:
		return nil
	case chat.Deleting:
		return resync("the chat is being deleted")
	case after > chat.Head:
		return resync(fmt.Sprintf("the cursor is at event %d, and the chat's latest is %d", after, chat.Head))
	// The first release drops a chat's epoch when it writes, so 0 proves nothing. A chat that was created again has an epoch.
	case epoch != nil && chat.Epoch != 0 && *epoch != chat.Epoch:
		return resync("the cursor is from an earlier chat of this name")
	}
	return nil
}

// checkPageCursor refuses a cursor past the chat's latest message. A caller that polled with it would miss every message up to it.
func (h handlers) checkPageCursor(ctx context.Context, chat string, page messaging.Page, found int) error {
	if found > 0 || page.Descending || page.Cursor == 0 {
		return nil
	}
	state, err := h.store.GetChat(ctx, chat)
	if err != nil || page.Cursor <= state.LastMessageID {
		return err
	}
	return resync(fmt.Sprintf("the cursor is at message %d, and the chat's latest is %d", page.Cursor, state.LastMessageID))
}

// explainGap asks the client to resync if rows are missing because the chat was deleted during the read. Otherwise it returns gap.
func (h handlers) explainGap(ctx context.Context, chat string, before messaging.Chat, gap error) error {
	now, err := h.store.GetChat(ctx, chat)
	if err == nil && (now.Deleting || now.Epoch != before.Epoch || now.Head < before.Head) {
		return resync("the chat was deleted during the read")
	}
	return cmp.Or(err, gap)
}
