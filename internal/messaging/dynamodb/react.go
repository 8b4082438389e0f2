package dynamodb

import (
	"cmp"
	"context"
	"math"
	"time"

	"github.com/aws/aws-sdk-go-v2/service/dynamodb/types"

	"github.com/kindsync/kindsync/internal/messaging"
	"github.com/kindsync/kindsync/internal/parallel"
)

func (s *store) AddReaction(ctx context.Context, ref messaging.Ref, user, emoji string, at time.Time) (reaction *messaging.Reaction, created, tooManyTypes bool, err error) {
	if err := checkTime(at); err != nil {
		return nil, false, false, err
	}
	var active activeEmojiRow
	state, err := s.react(ctx, ref, user, emoji, adding, []target{{s.reactions, activeEmojiKey(ref), &active}}, func(state *reactionState) error {
		if state.refusal != nil {
			return state.refusal
		}
		tooManyTypes = state.aggregate.Count == 0 && active.Active >= messaging.MaxReactionTypesPerMessage
		if created = state.self == nil && !tooManyTypes; !created {
			return nil
		}
		state.self = state.aggregate.add(user, orNow(at))
		return s.commit(ctx, s.reactionWrites(state))
	})
	if err != nil || tooManyTypes {
		return nil, false, err == nil, err
	}
	return state.aggregate.reaction(state.self), created, false, nil
}

func (s *store) RemoveReaction(ctx context.Context, ref messaging.Ref, user, emoji string) (reaction *messaging.Reaction, removed bool, err error) {
	state, err := s.react(ctx, ref, user, emoji, removing, nil, func(state *reactionState) error {
		if removed = state.self != nil; !removed {
			return nil
		}
		if state.self.BoostTotal > 0 {
			return messaging.ErrReactionBoosted
		}
		state.aggregate.remove(user)
		state.self = nil
		return s.commit(ctx, s.reactionWrites(state))
	})
	if err != nil {
		return nil, false, err
	}
	return state.aggregate.reaction(nil), removed, nil
}

func (s *store) AddBoost(ctx context.Context, ref messaging.Ref, user, emoji string, boost messaging.Boost) (reaction *messaging.Reaction, credited, created bool, err error) {
	if err := checkBoost(boost); err != nil {
		return nil, false, false, err
	}
	var earlier boostRow
	state, err := s.react(ctx, ref, user, emoji, adding, []target{{s.boosts, boostKey(ref, boost.ID), &earlier}}, func(state *reactionState) error {
		credited = !earlier.exists()
		created = credited && state.self == nil
		switch {
		case !credited && s.checked:
			// A repeat succeeds even on a message that is deleted by now, since the caller has to learn that it was credited.
			return earlier.checkRepeat(user, emoji, boost)
		case !credited:
			return nil
		case state.refusal != nil:
			return state.refusal
		}
		// The emoji's total includes the user's, so it would overflow first.
		if boost.Amount > math.MaxUint64-state.aggregate.BoostTotal {
			return messaging.ErrBoostOverflow
		}
		at := orNow(boost.Time)
		state.self = state.aggregate.boost(state.self, user, at, boost.Amount)
		tx := s.reactionWrites(state)
		tx.put(s.boosts, boostRow{
			header:    newHeader(boostKey(ref, boost.ID), "boost", ref.Chat),
			MessageID: ref.ID, ID: boost.ID, User: user, Emoji: emoji, Amount: boost.Amount, Time: at, Detail: string(boost.Detail),
			Version: state.aggregate.Version, VersionOrder: versionPosition(emoji, state.aggregate.Version),
		}, absent)
		return s.commit(ctx, tx)
	})
	if err != nil {
		return nil, false, false, err
	}
	return state.aggregate.reaction(state.self), credited, created, nil
}

// A reactionState is one emoji on one message, and one user's part in it.
type reactionState struct {
	ref       messaging.Ref
	user      string
	aggregate aggregateRow
	self      *reactor // nil if the user has not reacted
	wasActive bool     // whether the emoji had reactors when it was read
	refusal   error    // why a checked store adds nothing to the message
}

type intent bool

const (
	adding   intent = true
	removing intent = false
)

// react reads the state, with any further rows, and lets step change and commit
// it. The read is a snapshot because an answer that writes nothing, such as a
// repeat or a refusal, has no condition to check it.
func (s *store) react(ctx context.Context, ref messaging.Ref, user, emoji string, to intent, further []target, step func(*reactionState) error) (*reactionState, error) {
	if err := cmp.Or(checkChat(ref.Chat), checkUser(user), checkEmoji(emoji)); err != nil {
		return nil, err
	}
	var state *reactionState
	k := aggregateKey(ref, emoji)
	err := s.turns.retry(ctx, k, reactionAttempts, func() error {
		state = &reactionState{ref: ref, user: user}
		state.aggregate = aggregateRow{header: newHeader(k, "reaction", ref.Chat), MessageID: ref.ID, Emoji: emoji}
		var own reactorRow
		targets := []target{{s.reactions, k, &state.aggregate}, {s.reactors, reactorKey(ref, user, emoji), &own}}
		var message messageState
		if s.checked {
			targets = append(targets, target{s.messages, messageKey(ref.Chat, ref.ID), &message})
		}
		reads := []func() error{func() error { return s.snapshot(ctx, append(targets, further...)...) }}
		var counter counterRow
		if s.checked && to == adding {
			// The counter is read outside the snapshot, because any send in the chat would cancel a snapshot that included it.
			reads = append(reads, func() error { return s.get(ctx, target{s.messages, counterKey(ref.Chat), &counter}) })
		}
		if err := parallel.Do(reads...); err != nil {
			return err
		}
		if counter.deleting() {
			state.refusal = messaging.ErrChatDeleting
		} else if s.checked {
			state.refusal = message.checkLive()
		}
		if own.exists() {
			state.self = &own.reactor
		}
		if !state.aggregate.agreesWith(user, state.self) {
			// DeleteChat removes the message, then the totals, and then the reactors.
			return cmp.Or[error](state.refusal, tornRead("a reactor disagrees with its reaction's totals"))
		}
		// Fill the sample with one reactor to spare, so that it is still full after a removal.
		if err := s.fillSample(ctx, &state.aggregate, messaging.MaxSampleReactors+1); err != nil {
			return err
		}
		state.wasActive = state.aggregate.Count > 0
		return step(state)
	})
	return state, err
}

// reactionWrites stores a state that is one version on from what was read.
// Every change to a reactor raises that version, so one condition guards all the rows.
func (s *store) reactionWrites(state *reactionState) *transaction {
	ref, emoji := state.ref, state.aggregate.Emoji
	tx := new(transaction)
	tx.put(s.reactions, state.aggregate, unchanged("version", state.aggregate.Version-1))
	if isActive := state.aggregate.Count > 0; isActive != state.wasActive {
		tx.writes = append(tx.writes, s.countActiveEmoji(state))
		if isActive && s.checked {
			tx.writes = append(tx.writes, s.anchor(ref, messageIsLive))
		}
	}
	listed, own := reactorKey(ref, state.user, emoji), selfKey(ref, state.user, emoji)
	if state.self == nil {
		tx.delete(s.reactors, listed)
		tx.delete(s.selfReactions, own)
		return tx
	}
	r := reactorRow{header: newHeader(own, "self_reaction", ref.Chat), reactor: *state.self, MessageID: ref.ID, Emoji: emoji}
	tx.put(s.selfReactions, r, condition{})
	r.header = newHeader(listed, "reactor", ref.Chat)
	if r.BoostTotal > 0 {
		r.BoostOrder = boostPosition(emoji, r.BoostTotal, r.Version)
	} else {
		r.VersionOrder = versionPosition(emoji, r.Version)
	}
	tx.put(s.reactors, r, condition{})
	return tx
}

// countActiveEmoji adds to the count rather than setting it, so different emoji race only at the cap.
func (s *store) countActiveEmoji(state *reactionState) types.TransactWriteItem {
	values := item{":id": number(state.ref.ID), ":change": number(1)}
	set, names := setHeader("active_emoji", state.ref.Chat, values)
	update := &types.Update{
		TableName: &s.reactions, Key: activeEmojiKey(state.ref).item(),
		UpdateExpression:         new(set + ", message_id = :id ADD active_emoji :change"),
		ExpressionAttributeNames: names, ExpressionAttributeValues: values,
	}
	switch {
	case state.wasActive:
		values[":change"] = number(-1)
	case state.self.BoostTotal == 0:
		values[":cap"] = number(messaging.MaxReactionTypesPerMessage)
		update.ConditionExpression = new("attribute_not_exists(active_emoji) OR active_emoji < :cap")
	}
	return types.TransactWriteItem{Update: update}
}
