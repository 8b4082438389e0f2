package rowenc

import (
	"strings"
	"sync"
	"unicode/utf8"

	"cloud.google.com/go/bigquery"
	"google.golang.org/protobuf/encoding/protowire"
	"google.golang.org/protobuf/types/descriptorpb"

	"github.com/kindsync/kindsync/internal/bqsync/redact"
	"github.com/kindsync/kindsync/internal/bqsync/schema"
	"github.com/kindsync/kindsync/internal/bqsync/stamp"
	"github.com/kindsync/kindsync/internal/bqsync/wire"
)

// The columns that a listing has besides system ones.
const (
	ColStamped     = "stamped"
	ColStampInt    = "stamp_int" // an integer, or a timestamp in microseconds
	ColStampFloat  = "stamp_float"
	ColStampString = "stamp_string"
)

// ListingSchema is the schema of a listing: a table with just enough of each
// entity to tell whether its row is current.
func ListingSchema() bigquery.Schema {
	return bigquery.Schema{
		{Name: schema.ColNamespace, Type: bigquery.StringFieldType},
		{Name: schema.ColKey, Type: bigquery.StringFieldType},
		{Name: schema.ColVersion, Type: bigquery.IntegerFieldType},
		{Name: schema.ColUpdated, Type: bigquery.TimestampFieldType},
		{Name: ColStamped, Type: bigquery.BooleanFieldType},
		{Name: ColStampInt, Type: bigquery.IntegerFieldType},
		{Name: ColStampFloat, Type: bigquery.FloatFieldType},
		{Name: ColStampString, Type: bigquery.StringFieldType},
	}
}

// ProtectedListingSchema is ListingSchema with the policies that a table has on its system columns and on a stamp's column.
func ProtectedListingSchema(table *schema.Schema, stampProperty string) bigquery.Schema {
	listing := ListingSchema()
	for _, f := range listing {
		if strings.HasPrefix(f.Name, "stamp_") {
			schema.Protect(f, table.PoliciesAt(stampProperty))
		} else {
			schema.Protect(f, table.Top().System[f.Name])
		}
	}
	return listing
}

// ListingDescriptor describes a listing's rows to the Storage Write API.
func ListingDescriptor() *descriptorpb.DescriptorProto { return describe(ListingSchema()) }

var (
	listedNamespace = tagOf(ListingSchema(), schema.ColNamespace)
	listedKey       = tagOf(ListingSchema(), schema.ColKey)
	listedVersion   = tagOf(ListingSchema(), schema.ColVersion)
	listedUpdated   = tagOf(ListingSchema(), schema.ColUpdated)
	listedStamped   = tagOf(ListingSchema(), ColStamped)
	listedInt       = tagOf(ListingSchema(), ColStampInt)
	listedFloat     = tagOf(ListingSchema(), ColStampFloat)
	listedString    = tagOf(ListingSchema(), ColStampString)

	listingReaders = sync.Pool{New: func() any { return new(wire.Reader) }}
)

// A Lister writes the rows of a listing. Any of its fields may be zero.
type Lister struct {
	Stamp   string         // the property whose value is listed
	Filter  *redact.Filter // gives a stamp the value that its column has
	Watcher *stamp.Watcher
}

// Append appends the listing row of a keys-only, projected or full
// EntityResult to dst. ColStamped says whether a Stamp was given. Its
// value goes in the stamp column of its type, if it has one of those types.
func (l Lister) Append(dst, entityResult []byte) ([]byte, error) {
	r := listingReaders.Get().(*wire.Reader)
	defer listingReaders.Put(r)
	entityResult, err := l.Filter.Apply(entityResult)
	if err != nil {
		return dst, err
	}
	if err := r.Read(entityResult); err != nil {
		return dst, err
	}
	l.Watcher.See(r)
	dst = appendVersion(appendListedKey(dst, r), listedVersion, listedUpdated, r)
	dst = appendVarint(dst, listedStamped, protowire.EncodeBool(l.Stamp != ""))
	return appendStamp(dst, r, l.Stamp), nil
}

// KeyAndStamp returns those two parts of an EntityResult's listing row. The stamp is empty if the property has no value that can be compared.
func KeyAndStamp(entityResult []byte, property string) (key, stamp []byte, err error) {
	r := listingReaders.Get().(*wire.Reader)
	defer listingReaders.Put(r)
	if err := r.Read(entityResult); err != nil {
		return nil, nil, err
	}
	return appendListedKey(nil, r), appendStamp(nil, r, property), nil
}

func appendListedKey(dst []byte, r *wire.Reader) []byte {
	return appendKeyText(wire.AppendBytes(dst, listedNamespace, r.Key.Namespace), listedKey, r.Key.Path)
}

func appendStamp(dst []byte, r *wire.Reader, property string) []byte {
	switch v := findPath(&r.Root, property); {
	case v == nil:
	case v.Kind == wire.Integer || v.Kind == wire.Time:
		dst = appendVarint(dst, listedInt, v.Num)
	case v.Kind == wire.Double:
		dst = appendFixed64(dst, listedFloat, v.Num)
	case v.Kind == wire.String || v.Kind == wire.Blob && utf8.Valid(v.Bytes): // an index may give a string as bytes
		dst = wire.AppendBytes(dst, listedString, v.Bytes)
	}
	return dst
}

// findPath returns the value at a dotted path. As in a row, an embedded entity
// comes before a dotted name.
func findPath(entity *wire.Value, path string) (found *wire.Value) {
	shortest := len(path) + 1
	for i := range entity.Items {
		v := &entity.Items[i]
		size := len(v.Name.Text)
		if size >= shortest || size > len(path) || path[:size] != string(v.Name.Text) {
			continue
		}
		if rest, nested := strings.CutPrefix(path[size:], "."); nested && v.Kind == wire.Entity {
			v = findPath(v, rest)
		} else if size < len(path) {
			continue
		}
		if v != nil {
			found, shortest = v, size
		}
	}
	return found
}
