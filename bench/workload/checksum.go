package workload

import (
	"crypto/md5"
	"encoding/binary"
	"encoding/hex"
	"fmt"
	"math"
	"strconv"
	"strings"

	"cloud.google.com/go/bigquery"
	pb "cloud.google.com/go/datastore/apiv1/datastorepb"
)

// A row's digest is the start of the MD5 of its ID and all its values as text.
// The text is written twice, in Go from the entity and in SQL from the row.

// ChecksumSQL returns a query for a table's count of rows and the sum of their digests.
func (s Shape) ChecksumSQL(table string) string {
	text := recordSQL("t", s.kept())
	if len(s.rules.exclude) > 0 {
		// An excluded name has no column to ask for, so the whole row is searched, with its overflow.
		text += fmt.Sprintf(`, IF(REGEXP_CONTAINS(TO_JSON_STRING(t), '"(%s)":'), 'leaked', '')`, strings.Join(s.rules.exclude, "|"))
	}
	return fmt.Sprintf("SELECT COUNT(*), IFNULL(SUM(CAST(CONCAT('0x', SUBSTR(TO_HEX(MD5(CONCAT(CAST(t.%s AS STRING), %s))), 1, 8)) AS INT64)), 0) FROM `%s` AS t",
		s.idColumn(), text, table)
}

func (s Shape) digest(id int64, values properties) int64 {
	sum := md5.Sum(appendRecord(strconv.AppendInt(make([]byte, 0, 2048), id, 10), s.kept(), s.published(values)))
	return int64(binary.BigEndian.Uint32(sum[:]))
}

func recordSQL(record string, fields []field) string {
	parts := make([]string, len(fields))
	for i, f := range fields {
		column := record + ".`" + f.name + "`"
		switch {
		case f.elements == 0:
			parts[i] = f.valueSQL(column)
		case f.typ == bigquery.StringFieldType:
			parts[i] = fmt.Sprintf("ARRAY_TO_STRING(%s, ',')", column)
		default:
			parts[i] = fmt.Sprintf("(SELECT STRING_AGG(%s, ',' ORDER BY i) FROM UNNEST(%s) AS e WITH OFFSET i)", f.valueSQL("e"), column)
		}
		parts[i] = fmt.Sprintf("'|', IFNULL(%s, '')", parts[i])
	}
	return "CONCAT(" + strings.Join(parts, ", ") + ")"
}

func appendRecord(text []byte, fields []field, values properties) []byte {
	for i := range fields {
		f := &fields[i]
		text = append(text, '|')
		if f.elements == 0 {
			text = f.appendValue(text, values[f.name])
		}
		for i, element := range values[f.name].GetArrayValue().GetValues() {
			if i > 0 {
				text = append(text, ',')
			}
			text = f.appendValue(text, element)
		}
	}
	return text
}

func (f *field) valueSQL(column string) string {
	switch {
	case f.stray > 0:
		return fmt.Sprintf("IFNULL(CAST(%s AS STRING), JSON_VALUE(t.__overflow__, '$.%s.stringValue'))", column, f.name)
	case f.typ == bigquery.RecordFieldType:
		return recordSQL(column, f.members)
	case f.typ == bigquery.JSONFieldType:
		return fmt.Sprintf("TO_JSON_STRING(%s)", column)
	case f.typ == bigquery.BytesFieldType:
		return fmt.Sprintf("TO_HEX(MD5(%s))", column)
	case f.typ == bigquery.FloatFieldType:
		column = fmt.Sprintf("CAST(FLOOR(%s * %d) AS INT64)", column, doubleScale)
	case f.typ == bigquery.TimestampFieldType:
		column = fmt.Sprintf("UNIX_MICROS(%s)", column)
	}
	return fmt.Sprintf("CAST(%s AS STRING)", column)
}

// doubleScale makes a double an integer, which Go and SQL print alike.
const doubleScale = 1 << 50

func (f *field) appendValue(text []byte, value *pb.Value) []byte {
	if f.typ == bigquery.RecordFieldType {
		return appendRecord(text, f.members, value.GetEntityValue().GetProperties())
	}
	switch v := value.GetValueType().(type) {
	case *pb.Value_StringValue:
		return append(text, v.StringValue...)
	case *pb.Value_BlobValue:
		sum := md5.Sum(v.BlobValue)
		return hex.AppendEncode(text, sum[:])
	case *pb.Value_IntegerValue:
		return strconv.AppendInt(text, v.IntegerValue, 10)
	case *pb.Value_DoubleValue:
		return strconv.AppendInt(text, int64(math.Floor(v.DoubleValue*doubleScale)), 10)
	case *pb.Value_BooleanValue:
		return strconv.AppendBool(text, v.BooleanValue)
	case *pb.Value_TimestampValue:
		return strconv.AppendInt(text, v.TimestampValue.AsTime().UnixMicro(), 10)
	}
	return text
}
