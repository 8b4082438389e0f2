package entityproto

import (
	"bytes"
	"encoding/base64"
	"unicode/utf8"

	"cloud.google.com/go/datastore/apiv1/datastorepb"
)

// readEntityKey reads an entity's own key. It returns nil if the key is damaged or empty.
func readEntityKey(msg []byte) (*datastorepb.Key, faults) {
	partition, path, found := readKey(msg, &entityKeyLayout)
	if found.spoilValue() || partition == nil && path == nil {
		return nil, found
	}
	return &datastorepb.Key{PartitionId: partition, Path: path}, found
}

func setKey(value *datastorepb.Value, group []byte) faults {
	partition, path, found := readKey(group, &keyValueLayout)
	value.ValueType = &datastorepb.Value_KeyValue{KeyValue: &datastorepb.Key{PartitionId: partition, Path: path}}
	return found
}

// keyElements gathers the path of a key.
type keyElements []*datastorepb.Key_PathElement

// readKey reads either form of key.
func readKey(msg []byte, form *layout) (partition *datastorepb.PartitionId, path keyElements, found faults) {
	var project, namespace, database []byte
	c := cursor{rest: msg, layout: form}
	for c.next() {
		switch c.number {
		case keyApp:
			project = c.content[bytes.LastIndexByte(c.content, '~')+1:] // A prefix such as s~ names a location.
		case keyNamespace:
			namespace = c.content
		case keyDatabase:
			database = c.content
		case keyPath:
			if form == &keyValueLayout {
				found |= path.readElement(c.content, &keyValueElementLayout)
			} else {
				found |= path.readPath(c.content)
			}
		}
	}
	found |= c.found
	if !utf8.Valid(project) || !utf8.Valid(namespace) || !utf8.Valid(database) {
		found |= badName
	}
	if !found.spoilValue() && len(project)+len(namespace)+len(database) > 0 {
		partition = &datastorepb.PartitionId{ProjectId: string(project), NamespaceId: string(namespace), DatabaseId: string(database)}
	}
	return partition, path, found
}

func (path *keyElements) readPath(msg []byte) (found faults) {
	c := cursor{rest: msg, layout: &pathLayout}
	for c.next() {
		found |= path.readElement(c.content, &pathElementLayout)
	}
	return found | c.found
}

// checkPath returns the faults of a Path whose elements are not wanted.
func checkPath(msg []byte) (found faults) {
	c := cursor{rest: msg, layout: &pathLayout}
	for c.next() {
		found |= check(c.content, &pathElementLayout)
	}
	return found | c.found
}

func (path *keyElements) readElement(group []byte, form *layout) faults {
	var kind, name []byte
	var id int64
	c := cursor{rest: group, layout: form}
	for c.next() {
		switch c.number {
		case pathKind, keyValueKind:
			kind = c.content
		case pathID, keyValueID:
			id = int64(c.scalar)
		case pathName, keyValueName:
			name = c.content
		}
	}
	// Legacy writers mark an incomplete key with an ID of zero, and v1 with no ID.
	element := &datastorepb.Key_PathElement{Kind: keyText(kind)}
	switch {
	case id != 0 && len(name) > 0:
		c.found |= ambiguous
	case id != 0:
		element.IdType = &datastorepb.Key_PathElement_Id{Id: id}
	case len(name) > 0:
		element.IdType = &datastorepb.Key_PathElement_Name{Name: keyText(name)}
	}
	*path = append(*path, element)
	return c.found
}

// keyText shows a kind or a name as the v1 API does.
func keyText(raw []byte) string {
	if utf8.Valid(raw) {
		return string(raw)
	}
	return "__bytes" + base64.StdEncoding.EncodeToString(raw) + "__"
}
