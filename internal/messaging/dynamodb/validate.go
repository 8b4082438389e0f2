package dynamodb

import (
	"cmp"
	"encoding/json"
	"fmt"
	"time"
	"unicode/utf8"

	"github.com/kindsync/kindsync/internal/messaging"
)

// checkText refuses bytes that are not UTF-8: the SDK would replace them, and so merge distinct names.
func checkText(what, value string, maxBytes int) error {
	switch {
	case value == "":
		return fmt.Errorf("%w: the %s is empty", messaging.ErrInvalid, what)
	case len(value) > maxBytes:
		return fmt.Errorf("%w: the %s has %d bytes, and the limit is %d", messaging.ErrTooLarge, what, len(value), maxBytes)
	case !utf8.ValidString(value):
		return fmt.Errorf("%w: the %s is not UTF-8", messaging.ErrInvalid, what)
	}
	return nil
}

func checkChat(chat string) error { return checkText("chat ID", chat, messaging.MaxIDBytes) }

func checkUser(user string) error { return checkText("user ID", user, messaging.MaxIDBytes) }

func checkEmoji(emoji string) error { return checkText("emoji", emoji, messaging.MaxEmojiBytes) }

func checkOptionalUser(user string) error {
	if user == "" {
		return nil
	}
	return checkUser(user)
}

func checkJSON(what string, value json.RawMessage) error {
	if err := checkText(what, string(value), messaging.MaxContentBytes); err != nil {
		return err
	}
	if !json.Valid(value) {
		return fmt.Errorf("%w: the %s is not JSON", messaging.ErrInvalid, what)
	}
	return nil
}

// checkTime refuses a time that could be written but never read back.
func checkTime(t time.Time) error {
	if year := t.UTC().Year(); year < 1 || year > 9999 {
		return fmt.Errorf("%w: the time is outside the years 1 to 9999", messaging.ErrInvalid)
	}
	return nil
}

// inList adds to an error the position of the item that it is about. i counts from 0.
func inList(err error, what string, i, n int) error {
	return fmt.Errorf("%w (%s %d of %d)", err, what, i+1, n)
}

// inBatch is inList for messages, where a single send is a batch of one.
func inBatch(err error, i, n int) error {
	if n == 1 {
		return err
	}
	return inList(err, "message", i, n)
}

func checkDrafts(drafts []messaging.Draft) error {
	if len(drafts) == 0 {
		return messaging.ErrEmptyBatch
	}
	if len(drafts) > messaging.MaxMessagesPerPut {
		return fmt.Errorf("%w: it has %d, and the limit is %d", messaging.ErrBatchTooLong, len(drafts), messaging.MaxMessagesPerPut)
	}
	size, seen := 0, map[string]bool{}
	for i, draft := range drafts {
		err := checkDraft(draft)
		if seen[draft.ClientID] {
			err = messaging.ErrDuplicateClientID
		}
		if err != nil {
			return inBatch(err, i, len(drafts))
		}
		seen[draft.ClientID] = true
		size += len(draft.Content)
	}
	if size > messaging.MaxBatchBytes {
		return fmt.Errorf("%w: the batch has %d bytes of content, and the limit is %d", messaging.ErrTooLarge, size, messaging.MaxBatchBytes)
	}
	return nil
}

func checkDraft(draft messaging.Draft) error {
	if draft.ClientID == "" {
		return messaging.ErrBlankClientID
	}
	return cmp.Or(checkText("client ID", draft.ClientID, messaging.MaxIDBytes),
		checkOptionalUser(draft.Sender), checkJSON("content", draft.Content), checkTime(draft.Time))
}

func checkBoost(boost messaging.Boost) error {
	switch {
	case boost.ID == "":
		return messaging.ErrBlankBoostID
	case boost.Amount == 0:
		return messaging.ErrZeroBoost
	case len(boost.Detail) > 0:
		if err := checkJSON("boost's detail", boost.Detail); err != nil {
			return err
		}
	}
	return cmp.Or(checkText("boost ID", boost.ID, messaging.MaxIDBytes), checkTime(boost.Time))
}
