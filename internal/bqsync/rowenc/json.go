package rowenc

import (
	"bytes"
	"encoding/base64"
	"slices"
	"strconv"

	"github.com/kindsync/kindsync/internal/bqsync/keypath"
	"github.com/kindsync/kindsync/internal/bqsync/wire"
)

func (e *Encoder) appendJSONColumn(dst []byte, c *column, v *wire.Value) []byte {
	// A value with no column type overflows, so that its row is the same whether or not the column exists yet.
	if v.Kinds()&wire.Typed == 0 {
		e.spill(v, untyped(v))
		return dst
	}
	e.opener.column = v.Name
	out, start := wire.Begin(dst, c.tag)
	if out = e.appendJSON(out, v); v.Kind != wire.Time && string(out[start:]) == "null" {
		return out[:len(dst)]
	}
	return wire.End(out, start)
}

// appendJSON appends v as plain JSON, which is easy to query. A value that plain JSON cannot hold exactly also overflows.
func (e *Encoder) appendJSON(dst []byte, v *wire.Value) []byte {
	switch v.Kind {
	case wire.String, wire.Blob:
		e.checkZlib(v)
		if e.opens(v.Name) {
			return e.appendOpened(dst, v)
		}
		return appendUnopened(dst, v)
	case wire.Integer, wire.Bool, wire.Point:
		return v.AppendText(dst)
	case wire.Double:
		return wire.AppendJSONDouble(dst, v.Num)
	case wire.Time:
		if v.InRange() {
			return appendQuotedText(dst, v)
		}
		e.spill(v, reasonDate)
	case wire.KeyValue:
		e.text = keypath.AppendText(e.text[:0], e.localPath(v))
		return keypath.AppendQuoted(dst, e.text)
	case wire.Array:
		return e.appendArray(dst, v, (*Encoder).appendJSON)
	case wire.Entity:
		return e.appendObject(dst, v, 0, (*Encoder).appendJSON)
	case wire.Odd:
		e.spill(v, untyped(v))
	}
	return append(dst, "null"...)
}

// appendREST appends v as Datastore's REST API would give it, which loses nothing.
func (e *Encoder) appendREST(dst []byte, v *wire.Value) []byte {
	switch v.Stored {
	case wire.Null:
		dst = append(dst, `{"nullValue":null`...)
	case wire.String:
		dst = keypath.AppendQuoted(append(dst, `{"stringValue":`...), v.Bytes)
	case wire.Integer:
		dst = appendQuotedInt(append(dst, `{"integerValue":`...), int64(v.Num))
	case wire.Double:
		dst = appendRESTDouble(append(dst, `{"doubleValue":`...), v.Num)
	case wire.Bool:
		dst = strconv.AppendBool(append(dst, `{"booleanValue":`...), v.Num != 0)
	case wire.Time:
		dst = appendQuotedText(append(dst, `{"timestampValue":`...), v)
	case wire.Blob:
		stored := v.Bytes
		if v.Is(wire.Inflated) {
			stored = v.Items[0].Bytes
		}
		dst = appendBase64(append(dst, `{"blobValue":`...), stored)
	case wire.KeyValue:
		dst = appendRESTKey(append(dst, `{"keyValue":`...), e.readKey(v))
	case wire.Point:
		dst = appendRESTDouble(append(dst, `{"geoPointValue":{"latitude":`...), v.Num)
		dst = append(appendRESTDouble(append(dst, `,"longitude":`...), v.Long), '}')
	case wire.Array:
		dst = append(e.appendArray(append(dst, `{"arrayValue":{"values":`...), v, (*Encoder).appendREST), '}')
	case wire.Entity:
		dst = append(dst, `{"entityValue":{`...)
		if v.Bytes != nil {
			dst = append(appendRESTKey(append(dst, `"key":`...), e.readKey(v)), ',')
		}
		dst = append(e.appendObject(append(dst, `"properties":`...), v, wire.OwnKey, (*Encoder).appendREST), '}')
	case wire.Odd:
		dst = strconv.AppendUint(append(dst, `{"unknownValue":{"field":`...), v.Num, 10)
		dst = append(appendBase64(append(dst, `,"data":`...), v.Bytes), '}')
	}
	if v.Meaning != 0 {
		dst = strconv.AppendInt(append(dst, `,"meaning":`...), int64(v.Meaning), 10)
	}
	if v.Is(wire.Unindexed) {
		dst = append(dst, `,"excludeFromIndexes":true`...)
	}
	return append(dst, '}')
}

func appendRESTKey(dst []byte, k *wire.Key) []byte {
	dst = append(dst, `{"partitionId":{`...)
	dst = appendUnlessEmpty(dst, `"projectId":`, k.Project)
	dst = appendUnlessEmpty(dst, `"databaseId":`, k.Database)
	dst = appendUnlessEmpty(dst, `"namespaceId":`, k.Namespace)
	dst = append(closeList(dst, '}'), `,"path":[`...)
	for _, element := range k.Path {
		dst = appendUnlessEmpty(append(dst, '{'), `"kind":`, element.Kind)
		dst = appendUnlessEmpty(dst, `"name":`, element.Name)
		if element.ID != 0 {
			dst = appendQuotedInt(append(dst, `"id":`...), element.ID)
		}
		dst = append(closeList(dst, '}'), ',')
	}
	return append(closeList(dst, ']'), '}')
}

func appendUnlessEmpty(dst []byte, member string, text []byte) []byte {
	if len(text) == 0 {
		return dst
	}
	return append(keypath.AppendQuoted(append(dst, member...), text), ',')
}

type jsonForm func(e *Encoder, dst []byte, v *wire.Value) []byte

func (e *Encoder) appendArray(dst []byte, v *wire.Value, form jsonForm) []byte {
	dst = append(dst, '[')
	for i := range v.Items {
		dst = append(form(e, dst, &v.Items[i]), ',')
	}
	return closeList(dst, ']')
}

// appendObject appends an entity's members, sorted by name. It leaves out those that have a flag in skip.
func (e *Encoder) appendObject(dst []byte, v *wire.Value, skip wire.Flags, form jsonForm) []byte {
	base := len(e.sorted)
	for i := range v.Items {
		if !v.Items[i].Is(skip) {
			e.sorted = append(e.sorted, &v.Items[i])
		}
	}
	members := e.sorted[base:]
	sortByName(members)
	dst = append(dst, '{')
	for _, member := range members {
		dst = append(form(e, append(keypath.AppendQuoted(dst, member.Name.Text), ':'), member), ',')
	}
	e.sorted = e.sorted[:base]
	return closeList(dst, '}')
}

func sortByName(members []*wire.Value) {
	slices.SortFunc(members, compareNames)
}

func compareNames(a, b *wire.Value) int { return bytes.Compare(a.Name.Text, b.Name.Text) }

// closeList ends an array or an object. The bracket replaces the comma after the last item.
func closeList(dst []byte, bracket byte) []byte {
	if dst[len(dst)-1] == ',' {
		dst = dst[:len(dst)-1]
	}
	return append(dst, bracket)
}

// appendRESTDouble quotes -0, as the REST form allows, so that no JSON parser
// on the way can drop its sign.
func appendRESTDouble(dst []byte, bits uint64) []byte {
	if bits == negativeZero {
		return append(dst, `"-0"`...)
	}
	return wire.AppendJSONDouble(dst, bits)
}

func appendQuotedInt(dst []byte, n int64) []byte {
	return append(strconv.AppendInt(append(dst, '"'), n, 10), '"')
}

func appendQuotedText(dst []byte, v *wire.Value) []byte {
	return append(v.AppendText(append(dst, '"')), '"')
}

func appendBase64(dst, b []byte) []byte {
	return append(base64.StdEncoding.AppendEncode(append(dst, '"'), b), '"')
}
