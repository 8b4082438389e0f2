package dynamodb

import (
	"cmp"
	"context"
	"fmt"
	"time"

	"github.com/aws/aws-sdk-go-v2/service/dynamodb/types"

	"github.com/kindsync/kindsync/internal/messaging"
	"github.com/kindsync/kindsync/internal/parallel"
)

// This file holds the extra checks of the store that Checked returns.

func (s *store) Checked() messaging.Store {
	checked := *s
	checked.checked = true
	return &checked
}

// A messageState is a message's row without its content.
type messageState struct {
	header
	DeletedAt *time.Time `dynamodbav:"deleted_at"`
}

func (messageState) projection() string { return "pk, deleted_at" }

// checkLive refuses a message that cannot take a new reaction or boost.
func (m messageState) checkLive() error {
	switch {
	case !m.exists():
		return messaging.ErrNotFound
	case m.DeletedAt != nil:
		return fmt.Errorf("%w any more, because it is deleted", messaging.ErrNotFound)
	}
	return nil
}

// The conditions of an anchor.
const (
	messageExists = "attribute_exists(pk)"
	messageIsLive = messageExists + " AND attribute_not_exists(deleted_at)"
)

// anchor makes a transaction that creates a row depend on the message's existence. DeleteChat removes messages first, so
// no new row can appear after it has passed. A write to an existing row needs no anchor.
//
// It is an update that changes nothing, because a ConditionCheck needs a permission of its own.
func (s *store) anchor(ref messaging.Ref, condition string) types.TransactWriteItem {
	return types.TransactWriteItem{Update: &types.Update{
		TableName: &s.messages, Key: messageKey(ref.Chat, ref.ID).item(), ConditionExpression: &condition,
		UpdateExpression: new("SET message_id = :id"), ExpressionAttributeValues: item{":id": number(ref.ID)},
	}}
}

// checkPosition refuses a pointer at a message that the chat does not have.
func (c counterRow) checkPosition(messageID uint64) error {
	switch {
	case c.deleting():
		return messaging.ErrChatDeleting
	case c.LastID == 0:
		return fmt.Errorf("%w: the chat has no messages", messaging.ErrNotFound)
	case messageID > c.LastID:
		return fmt.Errorf("%w: the chat's latest is %d", messaging.ErrNotFound, c.LastID)
	}
	return nil
}

// advanceChecked moves a pointer within the chat's history.
func (s *store) advanceChecked(ctx context.Context, chat string, to messaging.Pointer) (moved bool, err error) {
	var counter counterRow
	var stored pointerRow
	err = retry(ctx, otherAttempts, func() error {
		counter, stored = counterRow{}, pointerRow{}
		return s.getEach(ctx, target{s.messages, counterKey(chat), &counter}, target{s.pointers, pointerKey(chat, to.User), &stored})
	})
	if err := cmp.Or(err, counter.checkPosition(to.MessageID)); err != nil {
		return false, err
	}
	if stored.exists() && stored.position(to.Kind) < to.MessageID {
		moved, stored, err = s.updatePointer(ctx, s.pointerUpdate(chat, to, "attribute_exists(pk) AND ("+forward+")"))
	}
	switch at := stored.position(to.Kind); {
	case moved || err != nil:
		return moved, err
	case !stored.exists():
		return s.createPointer(ctx, chat, to)
	case at > counter.LastID:
		return s.repairPointer(ctx, chat, to, at)
	}
	return false, nil
}

func (s *store) createPointer(ctx context.Context, chat string, to messaging.Pointer) (moved bool, err error) {
	ref := messaging.Ref{Chat: chat, ID: to.MessageID}
	tx := &transaction{writes: []types.TransactWriteItem{s.anchor(ref, messageExists), {Update: s.pointerUpdate(chat, to, forward)}}}
	err = s.turns.retry(ctx, messageKey(chat, ref.ID), otherAttempts, func() error {
		err := s.commit(ctx, tx)
		switch moved = err == nil; {
		case failedCondition(err, 0):
			return messaging.ErrNotFound
		case failedCondition(err, 1):
			return nil
		}
		return err
	})
	return moved, err
}

// repairPointer replaces a position past the chat's latest message, which only an unchecked write can have stored. It
// reads the counter again, because the message at that position may have been sent meanwhile.
func (s *store) repairPointer(ctx context.Context, chat string, to messaging.Pointer, past uint64) (moved bool, err error) {
	counter, err := s.getCounter(ctx, chat)
	if err != nil || past <= counter.LastID {
		return false, err
	}
	update := s.pointerUpdate(chat, to, "#id = :past OR #id < :id")
	update.ExpressionAttributeValues[":past"] = number(past)
	moved, _, err = s.updatePointer(ctx, update)
	return moved, err
}

// needsReactors reports whether the sample has fewer than wanted reactors, although there are more.
func (a aggregateRow) needsReactors(wanted int) bool {
	return uint64(len(a.Sample)) < min(a.Count, uint64(wanted))
}

// fillSamples tops up the samples that unchecked removals have left short. It changes only the reply, and stores nothing.
func (s *store) fillSamples(ctx context.Context, aggregates []aggregateRow) error {
	var short []*aggregateRow
	for i, a := range aggregates {
		if a.needsReactors(messaging.MaxSampleReactors) {
			short = append(short, &aggregates[i])
		}
	}
	return parallel.Each(ctx, short, func(ctx context.Context, _ int, a *aggregateRow) error {
		return s.fillSample(ctx, a, messaging.MaxSampleReactors)
	})
}

// fillSample tops up a sample that has fewer than wanted reactors, if there are more.
// It holds every booster already, since boosters never leave and only 16 others displace one.
func (s *store) fillSample(ctx context.Context, a *aggregateRow, wanted int) error {
	have := len(a.Sample)
	if !s.checked || !a.needsReactors(wanted) {
		return nil
	}
	after := messaging.Reactor{Version: a.Version + 1}
	if have > 0 && a.Sample[have-1].BoostTotal == 0 {
		after = a.Sample[have-1].public()
	}
	missing := int(min(a.Count, messaging.MaxStoredSampleReactors)) - have
	next, err := s.unboostedTail(ctx, messaging.Ref{Chat: a.Chat, ID: a.MessageID}, a.Emoji, &after, missing)
	a.Sample = append(a.Sample, next...)
	return err
}
