package rowenc

import (
	"strconv"
	"strings"

	"cloud.google.com/go/bigquery"
	"cloud.google.com/go/bigquery/storage/apiv1/storagepb"
	"google.golang.org/protobuf/encoding/protowire"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protoreflect"
	"google.golang.org/protobuf/types/descriptorpb"
)

var protoTypes = map[bigquery.FieldType]struct {
	field descriptorpb.FieldDescriptorProto_Type
	wire  protowire.Type
}{
	bigquery.StringFieldType:    {descriptorpb.FieldDescriptorProto_TYPE_STRING, protowire.BytesType},
	bigquery.JSONFieldType:      {descriptorpb.FieldDescriptorProto_TYPE_STRING, protowire.BytesType},
	bigquery.NumericFieldType:   {descriptorpb.FieldDescriptorProto_TYPE_STRING, protowire.BytesType},
	bigquery.BytesFieldType:     {descriptorpb.FieldDescriptorProto_TYPE_BYTES, protowire.BytesType},
	bigquery.IntegerFieldType:   {descriptorpb.FieldDescriptorProto_TYPE_INT64, protowire.VarintType},
	bigquery.TimestampFieldType: {descriptorpb.FieldDescriptorProto_TYPE_INT64, protowire.VarintType},
	bigquery.BooleanFieldType:   {descriptorpb.FieldDescriptorProto_TYPE_BOOL, protowire.VarintType},
	bigquery.FloatFieldType:     {descriptorpb.FieldDescriptorProto_TYPE_DOUBLE, protowire.Fixed64Type},
	bigquery.RecordFieldType:    {descriptorpb.FieldDescriptorProto_TYPE_MESSAGE, protowire.BytesType},
}

// describe returns a self-contained proto2 message for the rows of a table. The client's adapt package is not used, because it
// makes invalid field names for some columns, and because the encoder depends on how the fields are numbered.
func describe(table bigquery.Schema) *descriptorpb.DescriptorProto {
	d := describer{root: new(descriptorpb.DescriptorProto), taken: make(map[string]bool)}
	d.reserve(table)
	d.fill(d.root, "Row", table)
	return d.root
}

type describer struct {
	root     *descriptorpb.DescriptorProto
	taken    map[string]bool
	invented int
}

func (d *describer) reserve(fields bigquery.Schema) {
	for _, f := range fields {
		d.taken[strings.ToLower(f.Name)] = true
		d.reserve(f.Schema)
	}
}

// invent returns an identifier that no column has, at any depth.
func (d *describer) invent(prefix string) string {
	for {
		d.invented++
		if name := prefix + strconv.Itoa(d.invented); !d.taken[strings.ToLower(name)] {
			return name
		}
	}
}

func (d *describer) fill(message *descriptorpb.DescriptorProto, name string, fields bigquery.Schema) {
	message.Name = new(d.invent(name))
	for i, f := range fields {
		field := &descriptorpb.FieldDescriptorProto{
			Name:   new(f.Name),
			Number: new(int32(i + 1)),
			Type:   protoTypes[f.Type].field.Enum(),
			Label:  descriptorpb.FieldDescriptorProto_LABEL_OPTIONAL.Enum(),
		}
		if f.Repeated {
			field.Label = descriptorpb.FieldDescriptorProto_LABEL_REPEATED.Enum()
		}
		if !protoreflect.Name(f.Name).IsValid() {
			field.Name, field.Options = new(d.invent("column")), new(descriptorpb.FieldOptions)
			proto.SetExtension(field.Options, storagepb.E_ColumnName, f.Name)
		}
		if f.Type == bigquery.RecordFieldType {
			record := new(descriptorpb.DescriptorProto)
			d.root.NestedType = append(d.root.NestedType, record)
			d.fill(record, "Record", f.Schema)
			field.TypeName = record.Name
		}
		message.Field = append(message.Field, field)
	}
}
