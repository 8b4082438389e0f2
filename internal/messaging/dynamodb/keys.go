package dynamodb

import (
	"fmt"
	"strings"

	"github.com/aws/aws-sdk-go-v2/service/dynamodb/types"

	"github.com/kindsync/kindsync/internal/messaging"
)

// Indexes, and the attributes that they sort by.
const (
	byVersion      = "by_version"
	byBoost        = "by_boost"
	byEmojiVersion = "by_emoji_version"

	versionOrder = "version_order"
	boostOrder   = "boost_order"
)

// The prefixes of sort keys.
const (
	messageRows     = "msg#"
	eventRows       = "evt#"
	userRows        = "user#"
	aggregateRows   = "agg#"
	activeEmojiRows = "active#"
	boostRows       = "boost#"
)

// A key is a row's pk and sk. Their parts are joined by #.
type key struct {
	PK string `dynamodbav:"pk"`
	SK string `dynamodbav:"sk"`
}

func (k key) item() item { return item{"pk": text(k.PK), "sk": text(k.SK)} }

// escape keeps a # in a name from forging a key. Unlike hex it leaves keys
// readable, and it too at most doubles a name.
var escape = strings.NewReplacer("~", "~0", "#", "~1").Replace

// pad makes numbers sort as text.
func pad(n uint64) string { return fmt.Sprintf("%020d", n) }

// pastPrefix sorts after every key that starts with prefix, which ends in #, and before any later one.
func pastPrefix(prefix string) string { return strings.TrimSuffix(prefix, "#") + "$" }

func text(s string) types.AttributeValue { return &types.AttributeValueMemberS{Value: s} }

func number[T int | uint64](n T) types.AttributeValue {
	return &types.AttributeValueMemberN{Value: fmt.Sprint(n)}
}

func chatPartition(chat string) string { return "chat#" + escape(chat) }

func messagePartition(ref messaging.Ref) string { return chatPartition(ref.Chat) + "#" + pad(ref.ID) }

func viewerPartition(chat, viewer string) string { return chatPartition(chat) + "#" + escape(viewer) }

func counterKey(chat string) key { return key{chatPartition(chat), "counter"} }

func messageKey(chat string, id uint64) key { return key{chatPartition(chat), messageRows + pad(id)} }

func eventKey(chat string, lastEvent uint64) key {
	return key{chatPartition(chat), eventRows + pad(lastEvent)}
}

// markerKey returns the key of a marker, which is the row that remembers a client ID so that a send can be repeated
// safely. Each marker has its own partition, to keep load off the chat's.
func markerKey(chat, clientID string) key {
	return key{"cmid#" + escape(chat) + "#" + escape(clientID), "cmid#"}
}

func pointerKey(chat, user string) key { return key{chatPartition(chat), userRows + escape(user)} }

func aggregatePrefix(id uint64) string { return aggregateRows + pad(id) + "#" }

func aggregateKey(ref messaging.Ref, emoji string) key {
	return key{chatPartition(ref.Chat), aggregatePrefix(ref.ID) + escape(emoji)}
}

func activeEmojiKey(ref messaging.Ref) key {
	return key{chatPartition(ref.Chat), activeEmojiRows + pad(ref.ID)}
}

func reactorKey(ref messaging.Ref, user, emoji string) key {
	return key{messagePartition(ref), userRows + escape(user) + "#" + escape(emoji)}
}

func selfPrefix(id uint64) string { return messageRows + pad(id) + "#" }

func selfKey(ref messaging.Ref, user, emoji string) key {
	return key{viewerPartition(ref.Chat, user), selfPrefix(ref.ID) + escape(emoji)}
}

func boostKey(ref messaging.Ref, boostID string) key {
	return key{messagePartition(ref), boostRows + escape(boostID)}
}

// emojiPrefix leads both reactor indexes, because a query's limit applies before its filter.
func emojiPrefix(emoji string) string { return escape(emoji) + "#" }

func versionPosition(emoji string, version uint64) string { return emojiPrefix(emoji) + pad(version) }

func boostPosition(emoji string, total, version uint64) string {
	return emojiPrefix(emoji) + pad(total) + "#" + pad(version)
}
