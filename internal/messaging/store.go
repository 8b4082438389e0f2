// Package messaging defines a store for chat history, receipts and emoji
// reactions. Package dynamodb implements it.
//
// The caller handles membership, permissions, edit time limits, emoji validation and notifications. A read marked
// "Strong" sees every write that finished before it began, and one marked "May lag" is eventually consistent. A zero
// time means the store's own clock. A batch read that is given no keys returns nothing.
package messaging

import (
	"context"
	"encoding/json"
	"time"
)

// A Store is safe for concurrent use, even while other Stores work on the same data.
type Store interface {
	Messages
	Pointers
	Reactions
	Chats

	// Checked returns a view of the store that also checks each write against what is stored:
	//   - A pointer past the latest message is ErrNotFound. If such a pointer is already stored, any real ID replaces it.
	//   - A reaction or a new boost on an unknown or deleted message is ErrNotFound, and during DeleteChat is ErrChatDeleting.
	//   - A client ID or a boost ID that is someone else's, or was used for something else, is ErrClientIDTaken or ErrBoostIDTaken.
	//   - A sample is refilled, so it is as long as its count allows.
	//
	// The checks use the writes' own reads and conditions, so a concurrent write cannot slip past them.
	Checked() Store

	// Probe tries each sort of call that the store makes, and changes nothing.
	Probe(ctx context.Context) error
}

// Messages holds each chat's history and the log of changes to it.
type Messages interface {
	// PutMessage gives the draft the chat's next ID. Repeating a client ID
	// writes nothing and returns that message as it now stands.
	PutMessage(ctx context.Context, chat string, draft Draft) (message Message, created bool, err error)

	// PutMessages sends all the drafts, with adjacent IDs and events, or none.
	// It is a replay if every client ID was seen before, and ErrPartialReplay if only some were.
	PutMessages(ctx context.Context, chat string, drafts []Draft) (messages []Message, created bool, err error)

	// EditMessage replaces the content if the message's EventSeq is the expected
	// one. Otherwise it returns ErrConflict together with the current message.
	// Editing a tombstone is ErrDeleted.
	EditMessage(ctx context.Context, ref Ref, content json.RawMessage, at time.Time, expectedEventSeq uint64) (Message, error)

	// DeleteMessage leaves a tombstone, under the same check as EditMessage.
	// The deleter is optional. Deleting a tombstone changes nothing.
	DeleteMessage(ctx context.Context, ref Ref, deleter string, at time.Time, expectedEventSeq uint64) (Message, error)

	// GetMessage returns a message or tombstone, or ErrNotFound. Strong.
	GetMessage(ctx context.Context, ref Ref) (Message, error)

	// MessageExists is true for tombstones too, and fetches no content. Strong.
	MessageExists(ctx context.Context, ref Ref) (bool, error)

	// GetMessages returns a full page unless the history ends first. Strong.
	GetMessages(ctx context.Context, chat string, page Page) (messages []Message, hasMore bool, err error)

	// GetMessagesByRefs returns each message that exists once, by chat and then ID. May lag.
	GetMessagesByRefs(ctx context.Context, refs []Ref) ([]Message, error)

	// GetLatestEventSequence returns the chat's head, 0 if it has no messages. Strong.
	GetLatestEventSequence(ctx context.Context, chat string) (uint64, error)

	// GetLatestEventSequencesForChats leaves out chats at 0. May lag.
	GetLatestEventSequencesForChats(ctx context.Context, chats []string) (map[string]uint64, error)

	// GetEventDelta walks at most limit events in (after, head], oldest first,
	// and returns the messages whose latest event is among them. The cursor is
	// the last event walked, so an empty page can still advance. Strong.
	GetEventDelta(ctx context.Context, chat string, after, head uint64, limit int) (messages []Message, cursor uint64, err error)
}

// Pointers holds how far each member has received and read a chat.
type Pointers interface {
	// AdvancePointer moves a pointer forward. An equal or lower ID returns nil
	// and false. The ID is not checked against the history.
	AdvancePointer(ctx context.Context, chat, user string, kind PointerKind, messageID uint64) (pointer *Pointer, moved bool, err error)

	// GetPointers returns every member's pointers. May lag.
	GetPointers(ctx context.Context, chat string) ([]Pointer, error)

	// GetPointersForChats returns the named members' pointers, leaving out chats with none. May lag.
	GetPointersForChats(ctx context.Context, chats []ChatMembers) (map[string][]Pointer, error)
}

// Reactions holds emoji reactions and their boosts. Writes do not look up the
// message, so they succeed on deleted and unknown IDs. Reads are strong.
type Reactions interface {
	// AddReaction returns the reaction with Self. A repeat changes nothing.
	// Activating an emoji past MaxReactionTypesPerMessage returns nil and tooManyTypes.
	AddReaction(ctx context.Context, ref Ref, user, emoji string, at time.Time) (reaction *Reaction, created, tooManyTypes bool, err error)

	// RemoveReaction returns the reaction even at count 0, and nil if the emoji
	// was never used. A boosted reaction stays, with ErrReactionBoosted.
	RemoveReaction(ctx context.Context, ref Ref, user, emoji string) (reaction *Reaction, removed bool, err error)

	// AddBoost credits a boost and adds the user's reaction if it is missing,
	// whatever the number of active emoji. A boost ID that the message already
	// has changes nothing and returns the requested emoji as it stands.
	AddBoost(ctx context.Context, ref Ref, user, emoji string, boost Boost) (reaction *Reaction, credited, created bool, err error)

	// GetReactionSummary returns the active emoji in display order, without Self.
	GetReactionSummary(ctx context.Context, ref Ref) ([]Reaction, error)

	// GetReactionSummariesByRefs returns a summary for each distinct ID, ascending.
	GetReactionSummariesByRefs(ctx context.Context, chat string, ids []uint64) ([]Summary, error)

	// GetReactionSummaries returns a summary for each message that GetMessages would return, in the same order.
	GetReactionSummaries(ctx context.Context, chat string, page Page) (summaries []Summary, hasMore bool, err error)

	// GetSelfReactions returns the viewer's reactions to those messages, in no set order.
	GetSelfReactions(ctx context.Context, chat, viewer string, ids []uint64) ([]SelfReaction, error)

	// GetReactors pages in reactor order, from the start or from a Reactor's Cursor.
	// Past MaxStoredSampleReactors boosters it can briefly miss a fresh boost.
	GetReactors(ctx context.Context, ref Ref, emoji string, limit int, cursor string) (ReactorPage, error)
}

// TableNames returns the tables for messages, pointers, reactions, reactors,
// self reactions and boosts, in the order in which package dynamodb takes them.
func TableNames(prefix string) [6]string {
	return [6]string{
		prefix + "messages",
		prefix + "message_pointers",
		prefix + "message_reactions",
		prefix + "message_reactors",
		prefix + "message_self_reactions",
		prefix + "message_reaction_boosts",
	}
}
