package e2e

import (
	"bytes"
	"crypto/sha256"
	"encoding/binary"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	pb "cloud.google.com/go/datastore/apiv1/datastorepb"
	"google.golang.org/protobuf/proto"
	"pgregory.net/rapid"

	"github.com/kindsync/kindsync/internal/entityproto/entityprototest"
	"github.com/kindsync/kindsync/internal/rowcheck"
)

// This file makes entities that have unique values at random places and in random encodings.

// A shape is a property without its values. Names are few, so shapes disagree about types, and values overflow.
type shape struct {
	Name, Form string
	Packing    []string // the compressions of a blob, innermost first
	Members    []shape  // nil for a leaf
}

var (
	holderNames = []string{"a", "b"}
	leafNames   = []string{"ssn", "email", "note", "SSN", "old_ssn", "emails"}

	// JSON has no blobs or keys, so it can hold only the first of each pair.
	jsonLeaves  = []string{"string", "number", "array", "record", "map key", "dotted map key", "text"}
	otherLeaves = []string{"blob", "zlib blob", "key", "pickle", "Java"}

	jsonHolders  = []string{"embedded", "dotted", "array", "array with null", "parallel", "map", "JSON", "escaped JSON", "JSON twice", "JSON array"}
	blobHolders  = []string{"JSON blob", "escaped JSON blob", "v1", "legacy", "repeated v1"}
	packings     = [][]string{nil, {"zlib"}, {"meaning 22"}, {"gzip"}}
	deepPackings = append(slices.Clone(packings), []string{"gzip", "meaning 22"}, []string{"zlib", "gzip"})
)

// maxHolders keeps a value within the 8 layers of encoding that the service opens.
const maxHolders = 3

func drawShapes(t *rapid.T, depth int, inJSON bool) (shapes []shape) {
	leaves, holders := jsonLeaves, jsonHolders
	if !inJSON {
		leaves, holders = slices.Concat(leaves, otherLeaves), slices.Concat(blobHolders, holders)
	}
	for _, name := range rapid.SliceOfNDistinct(evenly(leafNames), 1, 3, rapid.ID).Draw(t, "leaves") {
		shapes = append(shapes, shape{Name: name, Form: evenly(leaves).Draw(t, "leaf")})
	}
	least, most := [maxHolders + 1]int{1, 0, 0, 0}[depth], [maxHolders + 1]int{2, 2, 1, 0}[depth]
	for _, name := range holderNames[:rapid.IntRange(least, most).Draw(t, "holders")] {
		s := shape{Name: name, Form: evenly(holders).Draw(t, "holder")}
		if isBlob := slices.Contains(blobHolders, s.Form); isBlob && depth == 0 {
			s.Packing = evenly(deepPackings).Draw(t, "packing")
		} else if isBlob {
			s.Packing = evenly(packings).Draw(t, "packing")
		}
		s.Members = drawShapes(t, depth+1, inJSON || strings.Contains(s.Form, "JSON"))
		shapes = append(shapes, s)
	}
	return shapes
}

// evenly is rapid.SampledFrom without its strong taste for the first choices, which a short run cannot afford.
func evenly[T any](choices []T) *rapid.Generator[T] {
	return rapid.Custom(func(t *rapid.T) T {
		n := 0
		for _, bit := range rapid.SliceOfN(rapid.Bool(), 7, 7).Draw(t, "bits") {
			if n *= 2; bit {
				n++
			}
		}
		return choices[n%len(choices)]
	})
}

// A plant is a value that occurs once in a test.
type plant struct {
	path     string
	via      string   // the forms on the way, for messages
	traces   []string // the bytes by which it shows
	hashed   string   // the text whose hash takes its place
	isOpaque bool
}

func (p *plant) String() string { return fmt.Sprintf("%s at %s (%s)", p.traces[0], p.path, p.via) }

func (p *plant) isIn(uncovered []byte) bool {
	return slices.ContainsFunc(p.traces, func(trace string) bool { return bytes.Contains(uncovered, []byte(trace)) })
}

// A planter fills shapes with values.
type planter struct{ plants []*plant }

// members takes the path of the holder with its final dot, and the forms on the way to it.
func (p *planter) members(shapes []shape, path, via string) props {
	all := props{}
	for _, s := range shapes {
		path, via := path+s.Name, via+"/"+strings.Join(append([]string{s.Form}, s.Packing...), " in ")
		inside := func() props { return p.members(s.Members, path+".", via) }
		switch {
		case s.Form == "dotted map key":
			for name, value := range p.leaf(s.Form, path, via).(props) {
				all[s.Name+"."+name] = value
			}
		case s.Members == nil:
			all[s.Name] = p.leaf(s.Form, path, via)
		case s.Form == "dotted":
			for name, value := range inside() {
				all[s.Name+"."+name] = value
			}
		case s.Form == "parallel":
			for range 2 {
				for name, value := range inside() {
					earlier, _ := all[s.Name+"."+name].(list)
					all[s.Name+"."+name] = slices.Concat(earlier, elementsOf(value))
				}
			}
		case s.Form == "map":
			const address, uuid = "ann@example.com", "123e4567-e89b-12d3-a456-426614174000"
			all[s.Name] = props{address: p.members(s.Members, path+"."+address+".", via), uuid: p.members(s.Members, path+"."+uuid+".", via)}
		default:
			all[s.Name] = holderOf(s, inside)
		}
	}
	return all
}

func elementsOf(value any) list {
	if elements, ok := value.(list); ok {
		return elements
	}
	return list{value}
}

func holderOf(s shape, inside func() props) any {
	switch s.Form {
	case "embedded":
		return inside()
	case "array":
		return list{inside(), inside()}
	case "array with null":
		return list{nil, inside()}
	case "JSON":
		return jsonText(inside(), false)
	case "escaped JSON":
		return jsonText(inside(), true)
	case "JSON twice":
		return jsonText(jsonText(inside(), false), false)
	case "JSON array":
		return "\n " + jsonText(list{1, list{inside()}}, false)
	case "JSON blob":
		return packed([]byte(jsonText(inside(), false)), s.Packing)
	case "escaped JSON blob":
		return packed([]byte(jsonText(inside(), true)), s.Packing)
	case "v1":
		return packed(v1Of(inside()), s.Packing)
	case "repeated v1":
		return list{packed(v1Of(inside()), s.Packing), packed(v1Of(inside()), s.Packing)}
	case "legacy":
		return packed(entityprototest.Marshal(rowcheck.Value(inside()).GetEntityValue()), s.Packing)
	}
	panic("no holder has the form " + s.Form)
}

func v1Of(members props) []byte {
	serialized, err := proto.MarshalOptions{Deterministic: true}.Marshal(rowcheck.Value(members).GetEntityValue())
	if err != nil {
		panic(err)
	}
	return serialized
}

func packed(b []byte, packing []string) any {
	for _, how := range packing {
		switch how {
		case "zlib":
			b = rowcheck.Deflate(b)
		case "gzip":
			b = gzipOf(b)
		default:
			return zlibOf(b)
		}
	}
	return b
}

func jsonText(value any, escapesNames bool) string {
	var parts []string
	switch value := value.(type) {
	case props:
		for _, name := range slices.Sorted(maps.Keys(value)) {
			member := jsonText(value[name], escapesNames)
			if escapesNames {
				name = allEscaped(name)
			}
			parts = append(parts, `"`+name+`": `+member)
		}
		return "{" + strings.Join(parts, ", ") + "}"
	case list:
		for _, element := range value {
			parts = append(parts, jsonText(element, escapesNames))
		}
		return "[" + strings.Join(parts, ",") + "]"
	}
	text, _ := json.Marshal(value) // it is a string, a number or nil
	return string(text)
}

func (p *planter) leaf(form, path, via string) any {
	// The search also inflates damaged copies of a stream, which could turn a value into one that is nearly the same.
	unique := sha256.Sum256([]byte(strconv.Itoa(len(p.plants))))
	text := fmt.Sprintf("Zq%x", unique[:5])
	planted := &plant{path: path, via: via, traces: []string{text}, hashed: text}
	p.plants = append(p.plants, planted)
	switch form {
	case "string":
		return text
	case "number":
		n := 1<<52 + int(binary.BigEndian.Uint64(unique[:])>>12)
		planted.hashed = strconv.Itoa(n)
		planted.traces = []string{planted.hashed, string(binary.AppendUvarint(nil, uint64(n)))}
		return n
	case "array":
		return list{"first", text}
	case "record":
		return props{"v": text}
	case "map key", "dotted map key":
		planted.hashed = text + "@example.com"
		return props{planted.hashed: 1}
	case "text":
		planted.hashed = `{"v": "` + text + `"}`
		return planted.hashed
	case "blob":
		return []byte(text)
	case "zlib blob":
		return zlibOf([]byte(text))
	case "key":
		planted.hashed = `["Other","` + text + `"]`
		return &pb.Key{
			PartitionId: &pb.PartitionId{ProjectId: "sandbox"},
			Path:        []*pb.Key_PathElement{{Kind: "Other", IdType: &pb.Key_PathElement_Name{Name: text}}},
		}
	case "pickle":
		planted.hashed, planted.isOpaque = "\x80\x02}q\x00U\x01vU\x0c"+text+"s.", true
		return []byte(planted.hashed)
	case "Java":
		planted.hashed, planted.isOpaque = "\xac\xed\x00\x05t\x00\x0c"+text, true
		return []byte(planted.hashed)
	}
	panic("no leaf has the form " + form)
}

// unindex lets strings and blobs be longer than the 1,500 bytes that Datastore indexes.
func unindex(values ...*pb.Value) {
	for _, v := range values {
		v.ExcludeFromIndexes = v.ExcludeFromIndexes || len(v.GetStringValue())+len(v.GetBlobValue()) > 1500
		unindex(v.GetArrayValue().GetValues()...)
		unindex(slices.Collect(maps.Values(v.GetEntityValue().GetProperties()))...)
	}
}
