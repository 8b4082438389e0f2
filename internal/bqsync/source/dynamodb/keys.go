package dynamodb

import (
	"encoding/base64"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"
	"unicode/utf8"

	"cloud.google.com/go/datastore/apiv1/datastorepb"
	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/dynamodb/types"
	"google.golang.org/protobuf/encoding/protowire"

	"github.com/kindsync/kindsync/internal/bqsync/keypath"
	"github.com/kindsync/kindsync/internal/bqsync/source/dynamodb/itemjson"
	"github.com/kindsync/kindsync/internal/bqsync/wire"
)

// A keySchema converts between a table's keys and Datastore key paths, [table, pk] or [table, pk, table, sk].
// In a path, a string is unchanged, a number is in plain decimal and binary is in base64. The path does not
// record the type, because the table's schema fixes it.
type keySchema struct {
	table  string
	parts  []keyPart // the partition key, then any sort key
	layout layout
}

type keyPart struct {
	attribute string
	kind      types.ScalarAttributeType
	maxBytes  int
}

func newKeySchema(table string, description *types.TableDescription) keySchema {
	kinds := map[string]types.ScalarAttributeType{}
	for _, definition := range description.AttributeDefinitions {
		kinds[aws.ToString(definition.AttributeName)] = definition.AttributeType
	}
	schema := keySchema{table: table, parts: make([]keyPart, len(description.KeySchema))}
	for _, element := range description.KeySchema {
		name := aws.ToString(element.AttributeName)
		if element.KeyType == types.KeyTypeHash {
			schema.parts[0] = keyPart{name, kinds[name], 2048}
		} else {
			schema.parts[1] = keyPart{name, kinds[name], 1024}
		}
	}
	return schema
}

// conversion returns what turns the table's items into entities.
func (s keySchema) conversion() itemjson.Table {
	t := itemjson.Table{AppendKey: s.appendKey, Rules: s.layout.rules()}
	for _, part := range s.parts {
		t.Key = append(t.Key, itemjson.KeyAttribute{Name: part.attribute, Type: string(part.kind)})
	}
	return t
}

// appendKey appends the Key message of the item whose path has those names.
func (s keySchema) appendKey(dst []byte, names [][]byte) []byte {
	const path, kind, name = 2<<3 | uint64(protowire.BytesType), 1<<3 | uint64(protowire.BytesType), 3<<3 | uint64(protowire.BytesType)
	for _, text := range splitLong(names) {
		var element int
		dst, element = wire.Begin(dst, path)
		dst = wire.End(wire.AppendBytes(wire.AppendBytes(dst, kind, []byte(s.table)), name, text), element)
	}
	return dst
}

// projection returns the expression, and its names, that reads only an item's key.
func (s keySchema) projection() (expression *string, names map[string]string) {
	names = map[string]string{}
	for i, part := range s.parts {
		names[fmt.Sprint("#key", i)] = part.attribute
	}
	return new(strings.Join(slices.Sorted(maps.Keys(names)), ", ")), names
}

// names returns the names in an item's path.
func (s keySchema) names(it item) []string {
	names := make([]string, len(s.parts))
	for i, part := range s.parts {
		switch v := it[part.attribute].(type) {
		case *types.AttributeValueMemberS:
			names[i] = v.Value
		case *types.AttributeValueMemberN:
			plain, _ := itemjson.PlainDecimal([]byte(v.Value)) // DynamoDB has validated it
			names[i] = string(plain)
		case *types.AttributeValueMemberB:
			names[i] = base64.StdEncoding.EncodeToString(v.Value)
		}
	}
	return names
}

// identity is names in a form that can key a map.
func (s keySchema) identity(it item) (id [2]string) {
	copy(id[:], s.names(it))
	return id
}

// pathNames returns the names in key, or nil if it is not a key of this table.
func (s keySchema) pathNames(key *datastorepb.Key) []string {
	var names []string
	for _, element := range key.GetPath() {
		if element.GetKind() != s.table || key.GetPartitionId().GetNamespaceId() != "" {
			return nil
		}
		names = append(names, element.GetName())
	}
	joined := names
	if len(names) > len(s.parts) {
		joined = append([]string{names[0] + names[1]}, names[2:]...)
	}
	if len(names) == 0 || !slices.Equal(splitLong(joined), names) {
		return nil
	}
	return joined
}

// splitLong gives a partition key two elements if it is too long for a name in
// a Datastore key. A sort key never is.
func splitLong[Text string | []byte](names []Text) []Text {
	partition, cut := names[0], keypath.MaxNameBytes
	if len(partition) <= cut {
		return names
	}
	for cut > 0 && !utf8.RuneStart(partition[cut]) {
		cut--
	}
	return append([]Text{partition[:cut], partition[cut:]}, names[1:]...)
}

// itemKey reverses names. It returns nil if no item could have them.
func (s keySchema) itemKey(names []string) item {
	if len(names) != len(s.parts) {
		return nil
	}
	key := item{}
	for i, part := range s.parts {
		value := part.parse(names[i])
		if value == nil {
			return nil
		}
		key[part.attribute] = value
	}
	return key
}

// storableDecimal matches itemjson.PlainDecimal's form within DynamoDB's range, 1e-130 to under 1e126.
var storableDecimal = regexp.MustCompile(`^(0|-?[1-9]\d{0,125}(\.\d*[1-9])?|-?0\.0{0,129}[1-9](\d*[1-9])?)$`)

const maxSignificantDigits = 38

func (p keyPart) parse(name string) types.AttributeValue {
	switch p.kind {
	case types.ScalarAttributeTypeN:
		digits := strings.Trim(strings.Replace(name, ".", "", 1), "-0")
		if len(digits) <= maxSignificantDigits && storableDecimal.MatchString(name) {
			return &types.AttributeValueMemberN{Value: name}
		}
	case types.ScalarAttributeTypeB:
		raw, err := base64.StdEncoding.DecodeString(name)
		if err == nil && len(raw) > 0 && len(raw) <= p.maxBytes && base64.StdEncoding.EncodeToString(raw) == name {
			return &types.AttributeValueMemberB{Value: raw}
		}
	default:
		if name != "" && len(name) <= p.maxBytes {
			return &types.AttributeValueMemberS{Value: name}
		}
	}
	return nil
}
