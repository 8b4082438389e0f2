package entityproto_test

import (
	"encoding/base64"
	"slices"
	"strings"
	"time"
	"unicode/utf8"

	"cloud.google.com/go/datastore/apiv1/datastorepb"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protoreflect"
	"google.golang.org/protobuf/types/dynamicpb"
)

// A legacy is a message that the protobuf library has parsed.
type legacy struct{ message protoreflect.Message }

func parse(b []byte, descriptor protoreflect.MessageDescriptor) (m legacy, ok bool) {
	message := dynamicpb.NewMessage(descriptor)
	return legacy{message}, proto.Unmarshal(b, message) == nil
}

func (m legacy) field(name string) protoreflect.FieldDescriptor {
	return m.message.Descriptor().Fields().ByName(protoreflect.Name(name))
}

func (m legacy) has(name string) bool               { return m.message.Has(m.field(name)) }
func (m legacy) get(name string) protoreflect.Value { return m.message.Get(m.field(name)) }
func (m legacy) text(name string) string            { return string(m.get(name).Bytes()) }
func (m legacy) child(name string) legacy           { return legacy{m.get(name).Message()} }

func (m legacy) children(name string) (all []legacy) {
	list := m.get(name).List()
	for i := range list.Len() {
		all = append(all, legacy{list.Get(i).Message()})
	}
	return all
}

// conforms reports whether a message that was parsed with the counting
// descriptor has only declared fields, and no more of each than are allowed.
func (m legacy) conforms(fields []declaration) bool {
	for _, d := range fields {
		if !d.repeated && m.get(d.name).List().Len() > 1 {
			return false
		}
		if d.fields != nil && slices.ContainsFunc(m.children(d.name), func(child legacy) bool { return !child.conforms(d.fields) }) {
			return false
		}
	}
	return len(m.message.GetUnknown()) == 0
}

// An oracle converts one entity plainly, without regard to cost.
type oracle struct {
	depth            int
	refused, tooDeep bool
}

// entity returns nil if Decode must fail for any reason other than depth.
func (o *oracle) entity(b []byte) *datastorepb.Entity {
	m, ok := parse(b, entityDescriptor)
	if !ok {
		return nil
	}
	// Comparing sizes reveals even the unknown fields that the counting
	// descriptor would take for packed numbers.
	known := dynamicpb.NewMessage(entityDescriptor)
	if (proto.UnmarshalOptions{DiscardUnknown: true}).Unmarshal(b, known) != nil || proto.Size(known) != proto.Size(m.message.Interface()) {
		return nil
	}
	if counted, ok := parse(b, countingDescriptor); !ok || !counted.conforms(entityDeclarations()) {
		return nil
	}

	entity := &datastorepb.Entity{Properties: members{}}
	if k := o.key(m.child("key"), m.child("key").child("path").children("element")); proto.Size(k) > 0 {
		entity.Key = k
	}
	values, isArray := map[string][]*datastorepb.Value{}, map[string]bool{}
	for _, list := range []string{"property", "raw_property"} {
		for _, p := range m.children(list) {
			name := p.text("name")
			o.refused = o.refused || !p.has("name") || !utf8.ValidString(name)
			value := o.value(p, list == "raw_property")
			if value != nil {
				values[name] = append(values[name], value)
			}
			isArray[name] = isArray[name] || value == nil || p.get("multiple").Bool() || len(values[name]) > 1
		}
	}
	for name := range isArray {
		if isArray[name] {
			entity.Properties[name] = array(values[name]...)
		} else {
			entity.Properties[name] = values[name][0]
		}
	}
	if o.refused {
		return nil
	}
	return entity
}

// value returns nil for an empty list.
func (o *oracle) value(p legacy, raw bool) *datastorepb.Value {
	v, given := p.child("value"), int32(p.get("meaning").Int())
	types := 0
	for range v.message.Range {
		types++
	}
	o.refused = o.refused || types > 1

	var value *datastorepb.Value
	kept := []int32{18}
	switch {
	case v.has("integer"):
		n := v.get("integer").Int()
		if at := time.UnixMicro(n).UTC(); given == 7 && at.Year() >= 1 && at.Year() <= 9999 {
			value = timestamp(at)
		} else {
			value, kept = integer(n), []int32{7, 13, 18}
		}
	case v.has("boolean"):
		value = boolean(v.get("boolean").Bool())
	case v.has("double"):
		value = double(v.get("double").Float())
	case v.has("point"):
		value, kept = point(v.child("point").get("x").Float(), v.child("point").get("y").Float()), nil
		if given != 9 {
			value.Meaning = 23
		}
	case v.has("user"):
		value, kept = oracleUser(v.child("user")), nil
	case v.has("reference"):
		value = keyValue(o.key(v.child("reference"), v.child("reference").children("element")))
	case v.has("string"):
		s := v.text("string")
		switch {
		case given == 22 || p.text("meaning_uri") == "ZLIB":
			value, kept = meaning(22, blob(s)), nil
		case given == 19:
			value = o.embedded(s)
		case given == 16 && raw:
			value = meaning(16, blob(s))
		case given == 14 || given == 16 || !utf8.ValidString(s):
			value = blob(s)
		default:
			value, kept = text(s), []int32{1, 2, 3, 4, 5, 6, 8, 10, 11, 12, 15, 17, 18}
		}
	case given == 24:
		return nil
	default:
		value = null()
	}
	if slices.Contains(kept, given) {
		value.Meaning = given
	}
	value.ExcludeFromIndexes = raw
	return value
}

func (o *oracle) embedded(s string) *datastorepb.Value {
	if o.depth == 50 {
		o.tooDeep = true
		return meaning(19, blob(s))
	}
	inner := oracle{depth: o.depth + 1}
	entity := inner.entity([]byte(s))
	if entity == nil {
		return meaning(19, blob(s))
	}
	o.tooDeep = o.tooDeep || inner.tooDeep
	return &datastorepb.Value{ValueType: &datastorepb.Value_EntityValue{EntityValue: entity}}
}

func oracleUser(u legacy) *datastorepb.Value {
	properties := members{}
	for _, name := range []string{"email", "auth_domain", "nickname", "user_id", "federated_identity", "federated_provider"} {
		switch s := u.text(name); {
		case !utf8.ValidString(s):
			properties[name] = blob(s)
		case u.has(name) || name == "email" || name == "auth_domain":
			properties[name] = text(s)
		}
	}
	if id := u.get("internal_id").Int(); id != 0 {
		properties["internal_id"] = integer(id)
	}
	return user(properties)
}

func (o *oracle) key(reference legacy, elements []legacy) *datastorepb.Key {
	k := &datastorepb.Key{}
	app := strings.Split(reference.text("app"), "~")
	partition := &datastorepb.PartitionId{ProjectId: app[len(app)-1], NamespaceId: reference.text("namespace"), DatabaseId: reference.text("database")}
	if b, err := proto.Marshal(partition); err != nil {
		o.refused = true
	} else if len(b) > 0 {
		k.PartitionId = partition
	}
	shown := func(s string) string {
		if utf8.ValidString(s) {
			return s
		}
		return "__bytes" + base64.StdEncoding.EncodeToString([]byte(s)) + "__"
	}
	for _, e := range elements {
		kind, id, name := shown(e.text("kind")), e.get("id").Int(), shown(e.text("name"))
		o.refused = o.refused || id != 0 && name != ""
		switch {
		case name != "":
			k.Path = append(k.Path, named(kind, name))
		case id != 0:
			k.Path = append(k.Path, numbered(kind, id))
		default:
			k.Path = append(k.Path, incomplete(kind))
		}
	}
	return k
}
