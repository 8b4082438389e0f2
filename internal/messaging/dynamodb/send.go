package dynamodb

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	"github.com/kindsync/kindsync/internal/messaging"
)

func (s *store) PutMessage(ctx context.Context, chat string, draft messaging.Draft) (messaging.Message, bool, error) {
	messages, created, err := s.PutMessages(ctx, chat, []messaging.Draft{draft})
	if err != nil {
		return messaging.Message{}, false, err
	}
	return messages[0], created, nil
}

func (s *store) PutMessages(ctx context.Context, chat string, drafts []messaging.Draft) ([]messaging.Message, bool, error) {
	if err := cmp.Or(checkChat(chat), checkDrafts(drafts)); err != nil {
		return nil, false, err
	}
	var rows []messageRow
	var created bool
	err := s.turns.retry(ctx, counterKey(chat), messageAttempts, func() (err error) {
		rows, created, err = s.trySend(ctx, chat, drafts)
		return err
	})
	if err != nil {
		return nil, false, err
	}
	return convert(rows, messageRow.message), created, nil
}

func (s *store) trySend(ctx context.Context, chat string, drafts []messaging.Draft) (rows []messageRow, created bool, err error) {
	var counter counterRow
	markers := make([]markerRow, len(drafts))
	targets := []target{{s.messages, counterKey(chat), &counter}}
	for i, draft := range drafts {
		targets = append(targets, target{s.messages, markerKey(chat, draft.ClientID), &markers[i]})
	}
	if err := s.getEach(ctx, targets...); err != nil {
		return nil, false, err
	}
	if counter.deleting() {
		return nil, false, messaging.ErrChatDeleting
	}
	seen := slices.IndexFunc(markers, markerRow.exists)
	unseen := slices.IndexFunc(markers, func(m markerRow) bool { return !m.exists() })
	switch {
	case seen < 0:
		rows, err = s.appendMessages(ctx, chat, counter, drafts)
		return rows, true, err
	case unseen < 0:
		rows, err = s.replay(ctx, chat, drafts, markers)
		return rows, false, err
	}
	// Some markers exist and some do not, which could be an identical batch in the middle of its commit. A snapshot that
	// has one marker and lacks another rules that out.
	var there, notThere markerRow
	err = s.snapshot(ctx,
		target{s.messages, markerKey(chat, drafts[seen].ClientID), &there},
		target{s.messages, markerKey(chat, drafts[unseen].ClientID), &notThere})
	switch {
	case err != nil:
		return nil, false, err
	case there.exists() && !notThere.exists():
		return nil, false, fmt.Errorf("%w: message %d was, and message %d was not", messaging.ErrPartialReplay, seen+1, unseen+1)
	}
	return nil, false, tornRead("a batch's markers keep changing")
}

func (s *store) appendMessages(ctx context.Context, chat string, counter counterRow, drafts []messaging.Draft) ([]messageRow, error) {
	var tx transaction
	rows := make([]messageRow, len(drafts))
	// The window counts from the store's clock, so a backdated message gets all of it.
	expiry := now().Add(messaging.DeduplicationWindow).Unix() + 1
	next := counter
	if !counter.exists() {
		next.Epoch = uint64(now().UnixMicro())
	}
	for i, draft := range drafts {
		next.LastID++
		next.EventSeq++
		if draft.CountsAsUnread {
			next.UnreadSeq++
		}
		rows[i] = messageRow{
			header: newHeader(messageKey(chat, next.LastID), "message", chat),
			ID:     next.LastID, ClientID: draft.ClientID, Sender: draft.Sender, Content: string(draft.Content), SentAt: orNow(draft.Time),
			UnreadSeq: next.UnreadSeq, EventSeq: next.EventSeq,
		}
		tx.put(s.messages, rows[i], absent)
		tx.put(s.messages, markerRow{
			header:   newHeader(markerKey(chat, draft.ClientID), "marker", chat),
			ClientID: draft.ClientID, MessageID: next.LastID, ExpiresAt: expiry, Epoch: next.Epoch, Digest: digestOf(rows[i].Content),
		}, absent)
	}
	s.logEvents(&tx, "send", rows[0], next)
	return rows, s.commit(ctx, &tx)
}

// logEvents records the events from first's up to next's, and moves the
// counter to next provided that no other event came before them.
func (s *store) logEvents(tx *transaction, action string, first messageRow, next counterRow) {
	next.header = newHeader(counterKey(first.Chat), "counter", first.Chat)
	tx.put(s.messages, next, sameChat(next.Epoch, first.EventSeq-1))
	tx.put(s.messages, eventRow{
		header: newHeader(eventKey(first.Chat, next.EventSeq), "event", first.Chat),
		Action: action, First: first.EventSeq, Last: next.EventSeq, MessageID: first.ID,
	}, absent)
}

func (s *store) replay(ctx context.Context, chat string, drafts []messaging.Draft, markers []markerRow) ([]messageRow, error) {
	rows := make([]messageRow, len(markers))
	targets := make([]target, len(markers))
	for i, marker := range markers {
		targets[i] = target{s.messages, messageKey(chat, marker.MessageID), &rows[i]}
	}
	if err := s.getEach(ctx, targets...); err != nil {
		return nil, err
	}
	for i, r := range rows {
		if !r.exists() {
			return nil, tornRead(fmt.Sprintf("message %d has a marker and no row", markers[i].MessageID))
		}
		if !s.checked {
			continue
		}
		if err := checkRepeat(drafts[i], markers[i], r); err != nil {
			return nil, inBatch(err, i, len(rows))
		}
	}
	return rows, nil
}
