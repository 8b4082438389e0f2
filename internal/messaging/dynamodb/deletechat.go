package dynamodb

import (
	"context"
	"errors"
	"slices"

	"github.com/aws/aws-sdk-go-v2/service/dynamodb"
	"github.com/aws/aws-sdk-go-v2/service/dynamodb/types"

	"github.com/kindsync/kindsync/internal/messaging"
	"github.com/kindsync/kindsync/internal/messaging/awsclient"
	"github.com/kindsync/kindsync/internal/parallel"
)

// DeleteChat first marks the chat's counter, which stops every new event, and removes the counter last. In between, it
// removes a row only after the rows that are found through it, so a later call can always find what is left.
func (s *store) DeleteChat(ctx context.Context, chat string) (existed bool, err error) {
	if err := checkChat(chat); err != nil {
		return false, err
	}
	counter, err := s.markDeleting(ctx, chat)
	if err != nil {
		return false, err
	}
	d := &deletion{store: s, chat: chat, started: counter.DeletionStartedAt}
	for _, step := range []func(context.Context) error{
		d.removeMessages, // from here on no pointer and no aggregate can be created
		d.removeEvents,
		d.removePointers,
		d.removeAggregates, // from here on no reactor and no boost can be written
		d.removeReactors,
		d.removeUnlinkedMarkers,
	} {
		if err = step(ctx); err == nil {
			err = d.flush(ctx)
		}
		if err != nil {
			break
		}
	}
	if err == nil {
		err = d.removeCounter(ctx)
	}
	switch {
	case err == nil, errors.Is(err, errDeletedByAnother):
		return counter.EventSeq > 0 || d.removedAny, nil
	case ctx.Err() != nil:
		return false, messaging.ErrUnfinished
	}
	return false, err
}

// markDeleting creates the counter if need be, so that a first message cannot race the deletion either.
func (s *store) markDeleting(ctx context.Context, chat string) (counter counterRow, err error) {
	values := item{":now": text(timeText(now()))}
	set, names := setHeader("counter", chat, values)
	err = s.turns.retry(ctx, counterKey(chat), messageAttempts, func() error {
		out, err := s.client.UpdateItem(ctx, &dynamodb.UpdateItemInput{
			TableName: &s.messages, Key: counterKey(chat).item(), ReturnValues: types.ReturnValueAllNew,
			UpdateExpression:         new(set + ", deletion_started_at = if_not_exists(deletion_started_at, :now)"),
			ConditionExpression:      new("attribute_not_exists(pk) OR #format <= :format"),
			ExpressionAttributeNames: names, ExpressionAttributeValues: values,
			ReturnValuesOnConditionCheckFailure: types.ReturnValuesOnConditionCheckFailureAllOld,
		})
		if newer, refused := errors.AsType[*types.ConditionalCheckFailedException](err); refused {
			return errors.Join(decode(newer.Item, &counter), err)
		}
		if err != nil {
			return err
		}
		return decode(out.Attributes, &counter)
	})
	return counter, err
}

// A doomedRow is what a deletion needs of any row.
type doomedRow struct {
	header
	MessageID uint64 `dynamodbav:"message_id"`
	ClientID  string `dynamodbav:"client_id"`
	User      string `dynamodbav:"user_id"`
	Emoji     string `dynamodbav:"emoji"`
	Content   string `dynamodbav:"content"`
	Detail    string `dynamodbav:"detail"`
}

// A pagedSpan is a span whose rows are all to be removed, with the page that was read last.
type pagedSpan struct {
	span
	rows []doomedRow
	next item
}

// start reads the first page of the rows under a prefix. The newest come first, so the messages that are left have no gap.
func (d *deletion) start(ctx context.Context, table, partition, prefix string) (paged pagedSpan, err error) {
	paged.span = span{table: table, partition: partition, from: prefix, to: pastPrefix(prefix), descending: true, consistency: strong}
	paged.rows, paged.next, err = queryPage[doomedRow](ctx, d.store, paged.span, nil)
	return paged, err
}

// finish removes a span's rows. If first is not nil, it is called with each group of rows before they are removed.
func (d *deletion) finish(ctx context.Context, paged pagedSpan, first func([]doomedRow) error) (err error) {
	for {
		for some := range slices.Chunk(paged.rows, awsclient.ParallelReads) {
			if first != nil {
				if err := first(some); err != nil {
					return err
				}
			}
			for _, r := range some {
				if err := d.remove(ctx, paged.table, r.key, len(r.Content)+len(r.Detail)); err != nil {
					return err
				}
			}
		}
		if paged.next == nil {
			return nil
		}
		if paged.rows, paged.next, err = queryPage[doomedRow](ctx, d.store, paged.span, paged.next); err != nil {
			return err
		}
	}
}

// removeAll is start and finish for rows of the chat's own partition.
func (d *deletion) removeAll(ctx context.Context, table, prefix string, first func([]doomedRow) error) error {
	paged, err := d.start(ctx, table, chatPartition(d.chat), prefix)
	if err != nil {
		return err
	}
	return d.finish(ctx, paged, first)
}

func (d *deletion) removeMessages(ctx context.Context) error {
	return d.removeAll(ctx, d.messages, messageRows, func(messages []doomedRow) error {
		for _, m := range messages {
			if m.ClientID == "" {
				d.needsScan = true
			} else if err := d.remove(ctx, d.messages, markerKey(d.chat, m.ClientID), 0); err != nil {
				return err
			}
		}
		return nil
	})
}

func (d *deletion) removeEvents(ctx context.Context) error {
	return d.removeAll(ctx, d.messages, eventRows, nil)
}

func (d *deletion) removePointers(ctx context.Context) error {
	return d.removeAll(ctx, d.pointers, userRows, nil)
}

func (d *deletion) removeAggregates(ctx context.Context) error {
	return d.removeAll(ctx, d.reactions, aggregateRows, nil)
}

// removeReactors finds the messages through their active-emoji rows, since every message that was ever reacted to has one.
func (d *deletion) removeReactors(ctx context.Context) error {
	return d.removeAll(ctx, d.reactions, activeEmojiRows, func(counts []doomedRow) error {
		reactors, boosts := make([]pagedSpan, len(counts)), make([]pagedSpan, len(counts))
		err := parallel.Each(ctx, counts, func(ctx context.Context, i int, count doomedRow) error {
			partition := messagePartition(messaging.Ref{Chat: d.chat, ID: count.MessageID})
			return parallel.Do(
				func() (err error) { reactors[i], err = d.start(ctx, d.reactors, partition, userRows); return err },
				func() (err error) { boosts[i], err = d.start(ctx, d.boosts, partition, boostRows); return err },
			)
		})
		for i := 0; i < len(counts) && err == nil; i++ {
			if err = d.finish(ctx, reactors[i], func(rows []doomedRow) error { return d.removeSelfReactions(ctx, rows) }); err == nil {
				err = d.finish(ctx, boosts[i], nil)
			}
		}
		return err
	})
}

func (d *deletion) removeSelfReactions(ctx context.Context, reactors []doomedRow) error {
	for _, r := range reactors {
		if err := d.remove(ctx, d.selfReactions, selfKey(messaging.Ref{Chat: d.chat, ID: r.MessageID}, r.User, r.Emoji), 0); err != nil {
			return err
		}
	}
	return nil
}
