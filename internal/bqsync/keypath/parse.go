package keypath

import (
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"strconv"
	"strings"
	"unicode/utf8"

	"cloud.google.com/go/datastore/apiv1/datastorepb"
	"google.golang.org/protobuf/encoding/protowire"
	"google.golang.org/protobuf/proto"
)

// Datastore's limits on a key. No form of a key that is within them is longer than maxInput.
const (
	maxElements  = 100
	MaxNameBytes = 1500
	maxInput     = 64 << 10
)

var errUnknownForm = errors.New(`not a key: want a path such as ["Order",42], the Go client's Key.Encode form or App Engine's urlsafe form`)

// Parse reads a complete key as a user gives it: in the Text form, the Go
// client's Key.Encode form or App Engine's urlsafe form. The last two say
// which namespace they are in, even if it is the default one. The key's
// partition is never nil, and has the project and database if s names them.
func Parse(s string) (key *datastorepb.Key, carriesNamespace bool, err error) {
	if len(s) > maxInput {
		return nil, false, fmt.Errorf("the key is longer than %d bytes", maxInput)
	}
	s = strings.TrimSpace(s)
	if strings.HasPrefix(s, "[") {
		key, err = ParseText(s, "")
		return key, false, err
	}
	msg, err := base64.RawURLEncoding.DecodeString(strings.TrimRight(s, "="))
	if err != nil {
		return nil, false, errUnknownForm
	}
	key = new(datastorepb.Key)
	if proto.Unmarshal(msg, key) != nil || len(key.Path) == 0 {
		if key = parseReference(msg); len(key.GetPath()) == 0 {
			return nil, false, errUnknownForm
		}
	}
	if key.PartitionId == nil {
		key.PartitionId = new(datastorepb.PartitionId)
	}
	if !IsNamespace(key.PartitionId.NamespaceId) {
		return nil, false, errors.New("the key's namespace is not a valid namespace name")
	}
	if err := checkPath(key.Path); err != nil {
		return nil, false, err
	}
	return key, true, nil
}

// ParseText is the inverse of Text, for complete keys.
func ParseText(text, namespace string) (*datastorepb.Key, error) {
	var parts []json.RawMessage
	if !utf8.ValidString(text) || json.Unmarshal([]byte(text), &parts) != nil {
		return nil, errors.New(`the key is not a JSON array such as ["Order",42]`)
	}
	if len(parts)%2 != 0 {
		return nil, errors.New("the key is incomplete: each kind needs an ID or a name after it")
	}
	key := &datastorepb.Key{PartitionId: &datastorepb.PartitionId{NamespaceId: namespace}}
	for i := 0; i < len(parts); i += 2 {
		e := new(datastorepb.Key_PathElement)
		if json.Unmarshal(parts[i], &e.Kind) != nil {
			return nil, fmt.Errorf("item %d of the key must be a kind, in quotes", i+1)
		}
		var name string
		if id, err := strconv.ParseInt(string(parts[i+1]), 10, 64); err == nil {
			e.IdType = &datastorepb.Key_PathElement_Id{Id: id}
		} else if json.Unmarshal(parts[i+1], &name) == nil {
			e.IdType = &datastorepb.Key_PathElement_Name{Name: name}
		} else {
			return nil, fmt.Errorf("item %d of the key must be a 64-bit integer or a name in quotes", i+2)
		}
		key.Path = append(key.Path, e)
	}
	if err := checkPath(key.Path); err != nil {
		return nil, err
	}
	return key, nil
}

func checkPath(path []*datastorepb.Key_PathElement) error {
	if len(path) == 0 || len(path) > maxElements {
		return fmt.Errorf("the key has %d path elements; Datastore allows 1 to %d", len(path), maxElements)
	}
	for i, e := range path {
		switch {
		case e.GetKind() == "":
			return fmt.Errorf("path element %d of the key has no kind", i+1)
		case e.GetId() == 0 && e.GetName() == "":
			return fmt.Errorf("the key is incomplete: path element %d needs a name or an ID other than 0", i+1)
		case max(len(storedBytes([]byte(e.GetKind()))), len(storedBytes([]byte(e.GetName())))) > MaxNameBytes:
			return fmt.Errorf("path element %d of the key has a kind or name over %d bytes", i+1, MaxNameBytes)
		}
	}
	return nil
}

// parseReference reads App Engine's Reference message, or returns nil.
func parseReference(msg []byte) *datastorepb.Key {
	const app, path, namespace, database = 13, 14, 20, 23
	key := &datastorepb.Key{PartitionId: new(datastorepb.PartitionId)}
	fields, ok := splitFields(msg)
	for _, f := range fields {
		switch f.number {
		case app:
			text := shown(f.content)
			key.PartitionId.ProjectId = text[strings.IndexByte(text, '~')+1:]
		case namespace:
			key.PartitionId.NamespaceId = shown(f.content)
		case database:
			key.PartitionId.DatabaseId = shown(f.content)
		case path:
			key.Path = parseReferencePath(f.content)
		}
	}
	if !ok {
		return nil
	}
	return key
}

func parseReferencePath(msg []byte) (path []*datastorepb.Key_PathElement) {
	const kind, id, name = 2, 3, 4
	groups, ok := splitFields(msg)
	for _, group := range groups {
		fields, whole := splitFields(group.content)
		ok = ok && whole
		e := new(datastorepb.Key_PathElement)
		for _, f := range fields {
			switch {
			case f.number == kind:
				e.Kind = shown(f.content)
			case f.number == id && f.varint != 0:
				e.IdType = &datastorepb.Key_PathElement_Id{Id: int64(f.varint)}
			case f.number == name && len(f.content) > 0:
				e.IdType = &datastorepb.Key_PathElement_Name{Name: shown(f.content)}
			}
		}
		path = append(path, e)
	}
	if !ok {
		return nil
	}
	return path
}

type referenceField struct {
	number  protowire.Number
	varint  uint64
	content []byte
}

func splitFields(msg []byte) (fields []referenceField, ok bool) {
	for len(msg) > 0 {
		number, typ, size := protowire.ConsumeField(msg)
		if size < 0 {
			return nil, false
		}
		_, _, tagSize := protowire.ConsumeTag(msg)
		f := referenceField{number: number}
		switch rest := msg[tagSize:]; typ {
		case protowire.VarintType:
			f.varint, _ = protowire.ConsumeVarint(rest)
		case protowire.BytesType:
			f.content, _ = protowire.ConsumeBytes(rest)
		case protowire.StartGroupType:
			f.content, _ = protowire.ConsumeGroup(number, rest)
		}
		fields, msg = append(fields, f), msg[size:]
	}
	return fields, true
}

// shown returns stored bytes as Datastore's API shows them.
func shown(stored []byte) string {
	if utf8.Valid(stored) {
		return string(stored)
	}
	return rawPrefix + base64.StdEncoding.EncodeToString(stored) + rawSuffix
}
