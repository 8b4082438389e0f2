// Package rowcheck lets tests prove that a row holds its entity whole. It
// reads rows as docs/rows.md describes them and shares no code with the
// encoder, so the two cannot be wrong in the same way.
package rowcheck

import (
	"crypto/sha256"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"cloud.google.com/go/bigquery"
	pb "cloud.google.com/go/datastore/apiv1/datastorepb"
	"google.golang.org/genproto/googleapis/type/latlng"
	"google.golang.org/protobuf/encoding/protojson"
)

// fromJSON is the meaning that marks the content of a JSON column.
const fromJSON = -1

type properties = map[string]*pb.Value

// A Rebuilt is an entity that has been reconstructed from its row.
type Rebuilt struct {
	Key *pb.Key
	// Columns has the properties that columns hold, by their original names. An
	// embedded entity's key is its property "__key__".
	Columns map[string]*pb.Value
	// Overflow has the other properties, exactly as they were stored.
	Overflow map[string]*pb.Value
}

// Check returns an error unless row holds all of want and nothing else.
func Check(table bigquery.Schema, row map[string]bigquery.Value, want *pb.Entity) error {
	got, err := Rebuild(table, row)
	if err != nil {
		return err
	}
	return got.Matches(want)
}

// Rebuild decodes a row as the BigQuery client returns it. It finds the
// properties' columns by their descriptions and ignores all others.
func Rebuild(table bigquery.Schema, row map[string]bigquery.Value) (*Rebuilt, error) {
	namespace, ok := row["__namespace__"].(string)
	if !ok {
		return nil, errors.New("the row has no __namespace__")
	}
	text, _ := row["__key__"].(string)
	key, err := parseKey(text, namespace)
	if err != nil {
		return nil, err
	}
	got := &Rebuilt{Key: key, Overflow: properties{}}
	if err := checkKeyColumns(key, row); err != nil {
		return nil, err
	}
	if got.Columns, err = readRecord(table, row, namespace); err != nil {
		return nil, err
	}
	if overflow, ok := row["__overflow__"].(string); ok {
		if got.Overflow, err = readOverflow(overflow); err != nil {
			return nil, fmt.Errorf("__overflow__: %w", err)
		}
	}
	for name := range got.Overflow {
		remove(got.Columns, segments(name))
	}
	return got, nil
}

func readOverflow(text string) (properties, error) {
	var entity pb.Entity
	if err := protojson.Unmarshal([]byte(`{"properties":`+text+`}`), &entity); err != nil {
		return nil, err
	}
	if packed := entity.Properties["__packed__"]; packed.GetMeaning() == meaningZlib && len(entity.Properties) == 1 {
		return readOverflow(string(interpret(packed).GetBlobValue()))
	}
	return entity.Properties, nil
}

func checkKeyColumns(key *pb.Key, row map[string]bigquery.Value) error {
	if len(key.Path) == 0 {
		return errors.New("__key__ has no path")
	}
	ancestors, last := key.Path[:len(key.Path)-1], key.Path[len(key.Path)-1]
	id, hasID := row["__id__"].(int64)
	name, hasName := row["__name__"].(string)
	if hasID == hasName || id != last.GetId() || name != last.GetName() {
		return fmt.Errorf("__id__ %v and __name__ %v do not match __key__", row["__id__"], row["__name__"])
	}
	text, hasParent := row["__parent__"].(string)
	parent, _ := parseKey(text, "")
	if hasParent != (len(ancestors) > 0) || !samePath(parent.GetPath(), ancestors) {
		return fmt.Errorf("__parent__ %v does not match __key__", row["__parent__"])
	}
	return nil
}

var description = regexp.MustCompile(`^Datastore property ("(?:[^"\\]|\\.)*")(?: \((key|geo point)\))?`)

func readRecord(fields bigquery.Schema, row map[string]bigquery.Value, namespace string) (properties, error) {
	found := properties{}
	for _, f := range fields {
		described := description.FindStringSubmatch(f.Description)
		if described == nil || row[f.Name] == nil {
			continue
		}
		name, err := strconv.Unquote(described[1])
		if err != nil {
			return nil, fmt.Errorf("column %s: description: %w", f.Name, err)
		}
		cells, repeated := row[f.Name].([]bigquery.Value)
		if !repeated {
			cells = []bigquery.Value{row[f.Name]}
		}
		values := make([]*pb.Value, len(cells))
		for i, cell := range cells {
			if values[i], err = readCell(f, described[2], cell, namespace); err != nil {
				return nil, fmt.Errorf("column %s: %w", f.Name, err)
			}
		}
		switch {
		case found[name] != nil:
			return nil, fmt.Errorf("two columns hold %q", name)
		case !repeated:
			found[name] = values[0]
		case len(values) > 0:
			found[name] = Value(values)
		}
	}
	return found, nil
}

func readCell(f *bigquery.FieldSchema, form string, cell bigquery.Value, namespace string) (*pb.Value, error) {
	switch cell := cell.(type) {
	case map[string]bigquery.Value:
		if form == "geo point" {
			lat, hasLat := cell["lat"].(float64)
			long, hasLong := cell["long"].(float64)
			if !hasLat || !hasLong {
				return nil, errors.New("half a geo point")
			}
			return Value(&latlng.LatLng{Latitude: lat, Longitude: long}), nil
		}
		members, err := readRecord(f.Schema, cell, namespace)
		return Value(members), err
	case string:
		if f.Type == bigquery.JSONFieldType {
			v, err := ParseJSON(cell)
			if err == nil {
				v.Meaning = fromJSON
			}
			return v, err
		}
		// A key column may show a plain string, which is then in overflow.
		if key, err := parseKey(cell, namespace); form == "key" && err == nil {
			return Value(key), nil
		}
	}
	return Value(cell), nil
}

// remove takes out of columns whatever came from a property that overflowed.
// It reports whether that leaves them empty.
func remove(columns properties, path []string) bool {
	name := label(path[0])
	if v := columns[name]; v != nil && (len(path) == 1 || removeInside(v, path[1:])) {
		delete(columns, name)
	}
	return len(columns) == 0
}

func removeInside(v *pb.Value, path []string) (empty bool) {
	if members := v.GetEntityValue().GetProperties(); v.GetEntityValue() != nil {
		if v.Meaning != fromJSON {
			return remove(members, path)
		}
		delete(members, strings.Join(path, "."))
		return len(members) == 0
	}
	empty = v.GetArrayValue() != nil
	for _, element := range v.GetArrayValue().GetValues() {
		empty = removeInside(element, path) && empty
	}
	return empty
}

// segments splits a dotted name, unless that would give an empty segment.
func segments(name string) []string {
	if path := strings.Split(name, "."); !slices.Contains(path, "") {
		return path
	}
	return []string{name}
}

// label shortens a name that is too long for a description.
func label(name string) string {
	if len(strconv.Quote(name)) <= 960 {
		return name
	}
	sum := sha256.Sum256([]byte(name))
	return fmt.Sprintf("%.64s…%x", name, sum[:16])
}

func parseKey(text, namespace string) (*pb.Key, error) {
	v, err := ParseJSON(text)
	parts := v.GetArrayValue().GetValues()
	if err != nil || v.GetArrayValue() == nil || len(parts)%2 != 0 {
		return nil, fmt.Errorf("%q is not a key", text)
	}
	key := &pb.Key{PartitionId: &pb.PartitionId{NamespaceId: namespace}}
	for pair := range slices.Chunk(parts, 2) {
		element := &pb.Key_PathElement{Kind: pair[0].GetStringValue()}
		switch id := pair[1].ValueType.(type) {
		case *pb.Value_IntegerValue:
			element.IdType = &pb.Key_PathElement_Id{Id: id.IntegerValue}
		case *pb.Value_StringValue:
			element.IdType = &pb.Key_PathElement_Name{Name: id.StringValue}
		}
		key.Path = append(key.Path, element)
	}
	return key, nil
}
