package workload

import (
	"crypto/hmac"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"maps"
	"net/url"
	"slices"
	"strings"

	pb "cloud.google.com/go/datastore/apiv1/datastorepb"
)

// HashKey is the HASH_KEY that the checksums expect.
const HashKey = "a key that is only for the benchmark"

// rules name the properties that a sync must drop, hash or parse. The service matches any name that
// contains a word, while the checksum takes it whole, so no word may be part of another name in its shape.
type rules struct{ exclude, hash, json []string }

func (s Shape) with(r rules) Shape { s.rules = r; return s }

// Settings returns the parameters that a sync needs for its table to pass the check.
func (s Shape) Settings() url.Values {
	settings := url.Values{}
	for name, words := range map[string][]string{"exclude": s.rules.exclude, "hash": s.rules.hash, "json": s.rules.json} {
		if len(words) > 0 {
			settings.Set(name, strings.Join(words, ","))
		}
	}
	return settings
}

// kept returns the fields that have a column.
func (s Shape) kept() []field {
	if len(s.rules.exclude) == 0 {
		return s.fields
	}
	return slices.DeleteFunc(slices.Clone(s.fields), func(f field) bool { return slices.Contains(s.rules.exclude, f.name) })
}

// published returns the values with each hash and each JSON column as the text that the table must give for it.
func (s Shape) published(values properties) properties {
	if len(s.rules.hash)+len(s.rules.json) == 0 {
		return values
	}
	values = maps.Clone(values)
	for _, name := range s.rules.hash {
		values[name] = &pb.Value{ValueType: &pb.Value_StringValue{StringValue: hashOf(values[name].GetStringValue())}}
	}
	for _, name := range s.rules.json {
		values[name] = &pb.Value{ValueType: &pb.Value_StringValue{StringValue: normalJSON(values[name].GetBlobValue(), s.rules.exclude)}}
	}
	return values
}

// normalJSON returns a document without the excluded names, as TO_JSON_STRING shows it: compact and sorted.
// A double holds every number in the documents exactly.
func normalJSON(text []byte, excluded []string) string {
	var document any
	var normal strings.Builder
	encoder := json.NewEncoder(&normal)
	encoder.SetEscapeHTML(false)
	err := json.Unmarshal(text, &document)
	if err == nil {
		err = encoder.Encode(without(document, excluded))
	}
	if err != nil {
		panic(err) // the text is this package's own
	}
	return strings.TrimSuffix(normal.String(), "\n")
}

func without(value any, excluded []string) any {
	switch v := value.(type) {
	case map[string]any:
		for _, name := range excluded {
			delete(v, name)
		}
		for _, member := range v {
			without(member, excluded)
		}
	case []any:
		for _, element := range v {
			without(element, excluded)
		}
	}
	return value
}

func hashOf(text string) string {
	mac := hmac.New(sha256.New, []byte(HashKey))
	mac.Write([]byte(text))
	return hex.EncodeToString(mac.Sum(nil))
}
