package dynamodb

import (
	"encoding/json"
	"fmt"
	"time"

	"github.com/aws/aws-sdk-go-v2/feature/dynamodb/attributevalue"

	"github.com/kindsync/kindsync/internal/messaging"
	"github.com/kindsync/kindsync/internal/messaging/awsclient"
	"github.com/kindsync/kindsync/internal/problem"
)

// The attribute names below become column names in the BigQuery mirror. Each
// row repeats the parts of its key as plain attributes, so SQL never parses a key.

type item = awsclient.Item

const rowFormat = 1

// A header starts every row. A row that does not exist decodes to zero values.
type header struct {
	key
	Type   string `dynamodbav:"row_type"`
	Format int    `dynamodbav:"format"`
	Chat   string `dynamodbav:"chat_id"`
}

func newHeader(k key, rowType, chat string) header {
	return header{key: k, Type: rowType, Format: rowFormat, Chat: chat}
}

func (h header) exists() bool { return h.PK != "" }

func (h header) head() header { return h }

type row interface{ head() header }

// decode fills into, which must point to a row, from an item that may be empty.
func decode(it item, into row) error {
	err := attributevalue.UnmarshalMap(it, into)
	if format := into.head().Format; format > rowFormat {
		return problem.New(problem.Corrupt,
			fmt.Sprintf("a chat row has format %d, and this version reads up to %d", format, rowFormat), "Deploy the newer version again.")
	}
	if err != nil {
		// The decoder's own text can quote a value.
		return fmt.Errorf("%w: an attribute of a %T has the wrong type", messaging.ErrCorrupt, into)
	}
	return nil
}

// rowPointer lets a generic function decode into the R that it returns.
type rowPointer[R any] interface {
	*R
	row
}

func decodeAll[R any, P rowPointer[R]](items []item) ([]R, error) {
	rows := make([]R, len(items))
	for i, it := range items {
		if err := decode(it, P(&rows[i])); err != nil {
			return nil, err
		}
	}
	return rows, nil
}

// convert never returns nil, so that an empty list is [] in JSON.
func convert[From, To any](from []From, f func(From) To) []To {
	to := make([]To, len(from))
	for i, each := range from {
		to[i] = f(each)
	}
	return to
}

type counterRow struct {
	header
	LastID    uint64 `dynamodbav:"last_message_id"`
	UnreadSeq uint64 `dynamodbav:"unread_seq"`
	EventSeq  uint64 `dynamodbav:"event_seq"`
	// Epoch is when the first message was sent, in microseconds. Chats from the first release have none.
	Epoch uint64 `dynamodbav:"epoch,omitempty"`

	DeletionStartedAt string `dynamodbav:"deletion_started_at,omitempty"`
	MarkerScan        string `dynamodbav:"marker_scan,omitempty"`
}

func (c counterRow) deleting() bool { return c.DeletionStartedAt != "" }

type messageRow struct {
	header
	ID        uint64     `dynamodbav:"message_id"`
	ClientID  string     `dynamodbav:"client_id,omitempty"` // names the marker; the first release left it out
	Sender    string     `dynamodbav:"sender_id,omitempty"`
	Content   string     `dynamodbav:"content,omitempty"`
	SentAt    time.Time  `dynamodbav:"sent_at"`
	UnreadSeq uint64     `dynamodbav:"unread_seq"`
	EventSeq  uint64     `dynamodbav:"event_seq"`
	EditedAt  *time.Time `dynamodbav:"edited_at,omitempty"`
	DeletedAt *time.Time `dynamodbav:"deleted_at,omitempty"`
	DeletedBy string     `dynamodbav:"deleted_by,omitempty"`
}

func (r messageRow) message() messaging.Message {
	m := messaging.Message{Chat: r.Chat, ID: r.ID, Sender: r.Sender, Time: r.SentAt, UnreadSeq: r.UnreadSeq, EventSeq: r.EventSeq}
	if r.EditedAt != nil {
		m.EditedAt = *r.EditedAt
	}
	if r.DeletedAt != nil {
		m.Tombstone = &messaging.Tombstone{Time: *r.DeletedAt, By: r.DeletedBy}
	} else {
		m.Content = json.RawMessage(r.Content)
	}
	return m
}

// An eventRow logs the events First to Last, which touched adjacent messages
// from MessageID on. It is keyed by Last so that a cursor inside a batch finds it.
type eventRow struct {
	header
	Action    string `dynamodbav:"action"` // send, edit or delete
	First     uint64 `dynamodbav:"first_event_seq"`
	Last      uint64 `dynamodbav:"event_seq"`
	MessageID uint64 `dynamodbav:"first_message_id"`
}

type markerRow struct {
	header
	ClientID  string `dynamodbav:"client_id"`
	MessageID uint64 `dynamodbav:"message_id"`
	ExpiresAt int64  `dynamodbav:"expires_at"`
	Epoch     uint64 `dynamodbav:"epoch"` // the chat's epoch; written even if 0, unlike in markers from the first release
	// Digest is a hash of the content as it was sent, which outlives an edit or a delete. The first release left it out.
	Digest string `dynamodbav:"content_digest,omitempty"`
}

type pointerRow struct {
	header
	User        string    `dynamodbav:"user_id"`
	DeliveredID uint64    `dynamodbav:"delivered_id"`
	DeliveredAt time.Time `dynamodbav:"delivered_at"`
	ReadID      uint64    `dynamodbav:"read_id"`
	ReadAt      time.Time `dynamodbav:"read_at"`
}

func (r pointerRow) position(kind messaging.PointerKind) uint64 {
	if kind == messaging.Delivered {
		return r.DeliveredID
	}
	return r.ReadID
}

// An aggregateRow outlives its last reactor, so that Version never starts again.
type aggregateRow struct {
	header
	MessageID  uint64    `dynamodbav:"message_id"`
	Emoji      string    `dynamodbav:"emoji"`
	Count      uint64    `dynamodbav:"reactor_count"`
	Version    uint64    `dynamodbav:"version"`
	BoostTotal uint64    `dynamodbav:"boost_total"`
	Boosters   int       `dynamodbav:"booster_count"`
	Sample     []reactor `dynamodbav:"sample,omitempty"`
}

type activeEmojiRow struct {
	header
	Active int `dynamodbav:"active_emoji"`
}

// A reactor is a messaging.Reactor under its stored names.
type reactor struct {
	User       string    `dynamodbav:"user_id"`
	Time       time.Time `dynamodbav:"reacted_at"`
	Version    uint64    `dynamodbav:"version"`
	BoostTotal uint64    `dynamodbav:"boost_total"`
}

func (r reactor) public() messaging.Reactor { return messaging.Reactor(r) }

// A reactorRow in the reactors table has either VersionOrder or BoostOrder, which decides the index that lists it. In
// the self reactions table it has neither.
type reactorRow struct {
	header
	reactor
	MessageID    uint64 `dynamodbav:"message_id"`
	Emoji        string `dynamodbav:"emoji"`
	VersionOrder string `dynamodbav:"version_order,omitempty"`
	BoostOrder   string `dynamodbav:"boost_order,omitempty"`
}

type boostRow struct {
	header
	MessageID    uint64    `dynamodbav:"message_id"`
	ID           string    `dynamodbav:"boost_id"`
	User         string    `dynamodbav:"user_id"`
	Emoji        string    `dynamodbav:"emoji"`
	Amount       uint64    `dynamodbav:"amount"`
	Time         time.Time `dynamodbav:"boosted_at"`
	Detail       string    `dynamodbav:"detail,omitempty"`
	Version      uint64    `dynamodbav:"version"`
	VersionOrder string    `dynamodbav:"version_order"`
}
