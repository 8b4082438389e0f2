package messaging

import (
	"encoding/json"
	"time"
)

// A Ref names one message.
type Ref struct {
	Chat string
	ID   uint64
}

// A Draft is a message that has yet to be sent.
type Draft struct {
	ClientID       string // the sender's own ID for it, which makes a retry safe
	Sender         string // empty for a system message
	Content        json.RawMessage
	Time           time.Time
	CountsAsUnread bool
}

// A Message is the current state of one message. Like every type here it
// writes 64-bit numbers to JSON as strings, which JavaScript does not round.
type Message struct {
	Chat    string          `json:"chat"`
	ID      uint64          `json:"id,string"`
	Sender  string          `json:"sender,omitempty"`
	Content json.RawMessage `json:"content,omitempty"` // nil once deleted
	Time    time.Time       `json:"time"`

	// UnreadSeq is how many messages up to this one count as unread. An unread count is the difference of two of these.
	UnreadSeq uint64 `json:"unreadSeq,string"`
	// EventSeq is the latest event that sent, edited or deleted this message.
	EventSeq uint64 `json:"eventSeq,string"`

	EditedAt  time.Time  `json:"editedAt,omitzero"`
	Tombstone *Tombstone `json:"tombstone,omitempty"`
}

// A Tombstone says when a message was deleted and, optionally, by whom.
type Tombstone struct {
	Time time.Time `json:"time"`
	By   string    `json:"by,omitempty"`
}

// A Page selects messages by ID. The zero Page is the oldest DefaultPageSize.
type Page struct {
	Limit      int
	Descending bool
	Cursor     uint64 // start just past this ID; 0 starts at the oldest or the newest
}

// A PointerKind is one of a member's two independent positions in a chat.
type PointerKind string

// The kinds of pointer.
const (
	Delivered PointerKind = "delivered"
	Read      PointerKind = "read"
)

// A Pointer is the furthest message that a member has received or read.
type Pointer struct {
	User      string      `json:"user"`
	Kind      PointerKind `json:"kind"`
	MessageID uint64      `json:"messageId,string"`
	Time      time.Time   `json:"time"` // when it last moved, by the store's clock
}

// ChatMembers names some of a chat's members.
type ChatMembers struct {
	Chat    string
	Members []string
}
