package messaging

import "errors"

// Input that is refused before any I/O. A Store may wrap any of this
// package's errors with detail, so test for them with errors.Is.
var (
	ErrInvalid           = errors.New("invalid input")
	ErrTooLarge          = errors.New("input is too large")
	ErrEmptyBatch        = errors.New("the batch has no messages")
	ErrBatchTooLong      = errors.New("the batch has too many messages")
	ErrBlankClientID     = errors.New("a message has no client ID")
	ErrDuplicateClientID = errors.New("a client ID is repeated within the batch")
	ErrPointerKind       = errors.New("a pointer's kind must be delivered or read")
	ErrBlankBoostID      = errors.New("the boost has no ID")
	ErrZeroBoost         = errors.New("the boost's amount is 0")
	ErrBadCursor         = errors.New("the cursor is unreadable")
)

// Requests that the stored state rules out. Nothing was written.
var (
	ErrNotFound        = errors.New("the message does not exist")
	ErrConflict        = errors.New("the message is not at the expected event")
	ErrDeleted         = errors.New("the message is deleted")
	ErrPartialReplay   = errors.New("only some of the batch's client IDs were sent before")
	ErrReactionBoosted = errors.New("a boosted reaction cannot be removed")
	ErrBoostOverflow   = errors.New("the boost would overflow a 64-bit total")
	ErrClientIDTaken   = errors.New("the client ID has been used in this chat")
	ErrBoostIDTaken    = errors.New("the boost ID has been used on this message")
	ErrChatDeleting    = errors.New("the chat is being deleted")
)

// Failures of the store.
var (
	// ErrBusy means that every attempt met contention or throttling. The call is safe to repeat.
	ErrBusy = errors.New("the store is too busy")
	// ErrUnfinished means that DeleteChat ran out of time. Calling it again goes on from there.
	ErrUnfinished = errors.New("the chat is only partly deleted so far")
	// ErrCorrupt means that rows still disagreed after being read again, as with a hole in the event log.
	ErrCorrupt = errors.New("stored rows are missing or disagree")
	// ErrBoostIndex means that the index needed to list more than MaxStoredSampleReactors boosters is not available.
	ErrBoostIndex = errors.New("the by_boost index is missing or not yet active")
)
