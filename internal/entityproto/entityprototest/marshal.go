// Package entityprototest writes App Engine's legacy EntityProto for tests. It
// shares no code with the decoder, so that each checks the other.
package entityprototest

import (
	"maps"
	"slices"

	"cloud.google.com/go/datastore/apiv1/datastorepb"
	"google.golang.org/protobuf/encoding/protowire"
)

// The meanings that Marshal reads or writes.
const (
	meaningDate          = 7
	meaningPoint         = 9
	meaningBlob          = 14
	meaningByteString    = 16
	meaningEntity        = 19
	meaningUser          = 20
	meaningZlib          = 22
	meaningUnmarkedPoint = 23
	meaningEmptyList     = 24
)

// Marshal writes an entity as App Engine would, with its properties in order
// of name. A blob with meaning 22 is marked as compressed, and one with meaning
// 19 as an embedded entity, whatever its bytes are. An entity with meaning 20
// becomes a user. Marshal panics at an array directly inside an array, which
// neither format allows.
func Marshal(e *datastorepb.Entity) []byte {
	var indexed, unindexed message
	add := func(name string, value *datastorepb.Value, multiple bool) {
		if value.GetExcludeFromIndexes() {
			unindexed = unindexed.bytes(15, property(name, value, multiple))
		} else {
			indexed = indexed.bytes(14, property(name, value, multiple))
		}
	}
	for _, name := range slices.Sorted(maps.Keys(e.GetProperties())) {
		value := e.Properties[name]
		elements := value.GetArrayValue().GetValues()
		if len(elements) == 0 {
			add(name, value, false)
		}
		for _, element := range elements {
			add(name, element, true)
		}
	}
	key := e.GetKey()
	if key == nil {
		return slices.Concat(indexed, unindexed)
	}
	entityGroup := path(key.Path[:min(1, len(key.Path))])
	return slices.Concat(message{}.bytes(13, entityKey(key)), indexed, unindexed, message{}.bytes(16, entityGroup))
}

func property(name string, value *datastorepb.Value, multiple bool) message {
	content, meaning := propertyValue(value)
	if multiple && meaning == meaningEmptyList {
		panic("entityprototest: an array directly holds an array in " + name)
	}
	var m message
	switch {
	case meaning == meaningZlib:
		m = m.varint(1, meaningBlob).text(2, "ZLIB")
	case meaning != 0:
		m = m.varint(1, int64(meaning))
	}
	return m.text(3, name).boolean(4, multiple).bytes(5, content)
}

func propertyValue(value *datastorepb.Value) (m message, meaning int32) {
	meaning = value.GetMeaning()
	switch v := value.GetValueType().(type) {
	case *datastorepb.Value_IntegerValue:
		return m.varint(1, v.IntegerValue), meaning
	case *datastorepb.Value_TimestampValue:
		return m.varint(1, v.TimestampValue.AsTime().UnixMicro()), meaningDate
	case *datastorepb.Value_BooleanValue:
		return m.boolean(2, v.BooleanValue), meaning
	case *datastorepb.Value_StringValue:
		return m.text(3, v.StringValue), meaning
	case *datastorepb.Value_BlobValue:
		return m.bytes(3, v.BlobValue), blobMeaning(value)
	case *datastorepb.Value_DoubleValue:
		return m.double(4, v.DoubleValue), meaning
	case *datastorepb.Value_GeoPointValue:
		m = m.group(5, message{}.double(6, v.GeoPointValue.GetLatitude()).double(7, v.GeoPointValue.GetLongitude()))
		if meaning == meaningUnmarkedPoint {
			return m, 0
		}
		return m, meaningPoint
	case *datastorepb.Value_KeyValue:
		return m.group(12, keyValue(v.KeyValue)), meaning
	case *datastorepb.Value_EntityValue:
		if meaning == meaningUser {
			return m.group(8, user(v.EntityValue.GetProperties())), 0
		}
		return m.bytes(3, Marshal(v.EntityValue)), meaningEntity
	case *datastorepb.Value_ArrayValue:
		return nil, meaningEmptyList
	}
	return nil, meaning
}

func blobMeaning(blob *datastorepb.Value) int32 {
	switch {
	case blob.Meaning != 0:
		return blob.Meaning
	case blob.ExcludeFromIndexes:
		return meaningBlob
	}
	return meaningByteString
}

func user(members map[string]*datastorepb.Value) message {
	text := func(name string) string { return members[name].GetStringValue() }
	return message{}.text(9, text("email")).text(10, text("auth_domain")).textIfSet(11, text("nickname")).
		varint(18, members["internal_id"].GetIntegerValue()).textIfSet(19, text("user_id")).
		textIfSet(21, text("federated_identity")).textIfSet(22, text("federated_provider"))
}

func entityKey(key *datastorepb.Key) message {
	return inPartition(key.GetPartitionId(), message{}.bytes(14, path(key.GetPath())))
}

func keyValue(key *datastorepb.Key) message {
	var elements message
	for _, element := range key.GetPath() {
		elements = elements.group(14, pathElement(element, 15, 16, 17))
	}
	return inPartition(key.GetPartitionId(), elements)
}

// inPartition puts the fields that both forms of key share around a path.
func inPartition(partition *datastorepb.PartitionId, pathFields message) message {
	app := partition.GetProjectId()
	if app != "" {
		app = "s~" + app
	}
	m := append(message{}.text(13, app), pathFields...)
	return m.textIfSet(20, partition.GetNamespaceId()).textIfSet(23, partition.GetDatabaseId())
}

func path(elements []*datastorepb.Key_PathElement) (m message) {
	for _, element := range elements {
		m = m.group(1, pathElement(element, 2, 3, 4))
	}
	return m
}

func pathElement(element *datastorepb.Key_PathElement, kind, id, name protowire.Number) message {
	m := message{}.text(kind, element.GetKind())
	if element.GetName() != "" {
		return m.text(name, element.GetName())
	}
	return m.varint(id, element.GetId())
}
