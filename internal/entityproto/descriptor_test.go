package entityproto_test

import (
	"strings"

	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protodesc"
	"google.golang.org/protobuf/reflect/protoreflect"
	"google.golang.org/protobuf/types/descriptorpb"
)

const (
	int64Type   = descriptorpb.FieldDescriptorProto_TYPE_INT64
	int32Type   = descriptorpb.FieldDescriptorProto_TYPE_INT32
	boolType    = descriptorpb.FieldDescriptorProto_TYPE_BOOL
	doubleType  = descriptorpb.FieldDescriptorProto_TYPE_DOUBLE
	bytesType   = descriptorpb.FieldDescriptorProto_TYPE_BYTES
	messageType = descriptorpb.FieldDescriptorProto_TYPE_MESSAGE
	groupType   = descriptorpb.FieldDescriptorProto_TYPE_GROUP
)

// A declaration is one field of the legacy format. A message or a group is
// declared in place, with its own fields.
type declaration struct {
	name     string
	number   int32
	kind     descriptorpb.FieldDescriptorProto_Type
	repeated bool
	fields   []declaration
}

func one(name string, number int32, kind descriptorpb.FieldDescriptorProto_Type, fields ...declaration) declaration {
	return declaration{name, number, kind, false, fields}
}

func many(name string, number int32, kind descriptorpb.FieldDescriptorProto_Type, fields ...declaration) declaration {
	return declaration{name, number, kind, true, fields}
}

func entityDeclarations() []declaration {
	element := many("element", 1, groupType, one("kind", 2, bytesType), one("id", 3, int64Type), one("name", 4, bytesType))
	app, namespace, database := one("app", 13, bytesType), one("namespace", 20, bytesType), one("database", 23, bytesType)
	property := []declaration{
		one("meaning", 1, int32Type), one("meaning_uri", 2, bytesType), one("name", 3, bytesType), one("multiple", 4, boolType),
		one("stashed", 6, int32Type), one("computed", 7, boolType), one("tokenization", 8, int32Type), one("locale", 9, bytesType),
		one("value", 5, messageType,
			one("integer", 1, int64Type), one("boolean", 2, boolType), one("string", 3, bytesType), one("double", 4, doubleType),
			one("point", 5, groupType, one("x", 6, doubleType), one("y", 7, doubleType)),
			one("user", 8, groupType,
				one("email", 9, bytesType), one("auth_domain", 10, bytesType), one("nickname", 11, bytesType), one("internal_id", 18, int64Type),
				one("user_id", 19, bytesType), one("federated_identity", 21, bytesType), one("federated_provider", 22, bytesType)),
			one("reference", 12, groupType, app, namespace, database,
				many("element", 14, groupType, one("kind", 15, bytesType), one("id", 16, int64Type), one("name", 17, bytesType)))),
	}
	return []declaration{
		one("kind", 4, int32Type), one("kind_uri", 5, bytesType), one("rank", 18, int32Type),
		one("key", 13, messageType, app, namespace, database, one("path", 14, messageType, element)),
		many("property", 14, messageType, property...),
		many("raw_property", 15, messageType, property...),
		one("entity_group", 16, messageType, element),
		one("owner", 17, messageType,
			one("email", 1, bytesType), one("auth_domain", 2, bytesType), one("nickname", 3, bytesType), one("internal_id", 4, int64Type),
			one("user_id", 5, bytesType), one("federated_identity", 6, bytesType), one("federated_provider", 7, bytesType)),
	}
}

// The second descriptor makes every field repeated, which shows where the
// first lets a later field replace an earlier one.
var entityDescriptor, countingDescriptor = describeEntity(false), describeEntity(true)

func describeEntity(allRepeated bool) protoreflect.MessageDescriptor {
	file, err := protodesc.NewFile(&descriptorpb.FileDescriptorProto{
		Name:        proto.String("entity.proto"),
		Syntax:      proto.String("proto2"),
		MessageType: []*descriptorpb.DescriptorProto{describe("EntityProto", entityDeclarations(), allRepeated)},
	}, nil)
	if err != nil {
		panic(err)
	}
	return file.Messages().Get(0)
}

func describe(name string, fields []declaration, allRepeated bool) *descriptorpb.DescriptorProto {
	message := &descriptorpb.DescriptorProto{Name: &name}
	for _, d := range fields {
		label := descriptorpb.FieldDescriptorProto_LABEL_OPTIONAL
		if d.repeated || allRepeated {
			label = descriptorpb.FieldDescriptorProto_LABEL_REPEATED
		}
		field := &descriptorpb.FieldDescriptorProto{Name: &d.name, Number: &d.number, Type: &d.kind, Label: &label}
		if d.fields != nil {
			field.TypeName = proto.String(strings.ToUpper(d.name))
			message.NestedType = append(message.NestedType, describe(*field.TypeName, d.fields, allRepeated))
		}
		message.Field = append(message.Field, field)
	}
	return message
}
