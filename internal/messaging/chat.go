package messaging

import "context"

// A Chat holds a chat's counters. A chat without messages is the zero Chat.
type Chat struct {
	LastMessageID uint64
	Head          uint64
	// Epoch distinguishes a chat from a deleted one of the same name, whose message and event numbers it reuses.
	Epoch uint64
	// Deleting means that DeleteChat has begun and not yet finished.
	Deleting bool
}

// Chats acts on a chat as a whole.
type Chats interface {
	// GetChat returns a chat's counters. The read is strongly consistent.
	GetChat(ctx context.Context, chat string) (Chat, error)

	// DeleteChat removes all that is stored for a chat, and reports whether there was anything.
	// If it fails or its context ends, calling it again goes on from there.
	//
	// Until it succeeds, sends, edits and deletes return ErrChatDeleting, and reads see what is left. It also removes
	// any pointer or reaction that a Checked store writes meanwhile.
	DeleteChat(ctx context.Context, chat string) (existed bool, err error)
}
