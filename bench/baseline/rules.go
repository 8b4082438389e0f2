package baseline

import (
	"bytes"
	"crypto/hmac"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"errors"
	"fmt"
	"hash"
	"net/http"
	"slices"
	"strconv"
	"strings"

	"cloud.google.com/go/datastore"
)

// rules are the service's exclude, hash and json settings, as plain words.
type rules struct{ exclude, hash, json []string }

func rulesOf(r *http.Request) rules {
	words := func(setting string) []string {
		return strings.FieldsFunc(strings.ToLower(r.FormValue(setting)), func(c rune) bool { return c == ',' })
	}
	return rules{exclude: words("exclude"), hash: words("hash"), json: words("json")}
}

// An action is what the rules do with a name.
type action uint8

const (
	keep action = iota
	drop
	hashValue
	parseJSON
)

// An editor applies rules to top-level properties, and exclude inside those that json names. That is less
// than the service does, which looks into every string and blob. An editor is for one goroutine.
type editor struct {
	rules   rules
	actions map[string]action
	mac     hash.Hash
	input   []byte
	digest  [sha256.Size]byte
	output  bytes.Buffer
	encoder *json.Encoder // writes to output
}

// newEditor returns nil if there are no rules.
func newEditor(r rules, hashKey []byte) *editor {
	if len(r.exclude)+len(r.hash)+len(r.json) == 0 {
		return nil
	}
	e := &editor{rules: r, actions: map[string]action{}, mac: hmac.New(sha256.New, hashKey)}
	e.encoder = json.NewEncoder(&e.output)
	e.encoder.SetEscapeHTML(false)
	return e
}

func (e *editor) actionFor(name string) action {
	a, known := e.actions[name]
	if known {
		return a
	}
	inName := func(word string) bool { return strings.Contains(strings.ToLower(name), word) }
	switch {
	case slices.ContainsFunc(e.rules.exclude, inName):
		a = drop
	case slices.ContainsFunc(e.rules.hash, inName):
		a = hashValue
	case slices.ContainsFunc(e.rules.json, inName):
		a = parseJSON
	}
	e.actions[name] = a
	return a
}

// edit changes the properties in place, and returns those that stay. A nil editor changes nothing.
func (e *editor) edit(properties []datastore.Property) ([]datastore.Property, error) {
	if e == nil {
		return properties, nil
	}
	kept := properties[:0]
	for _, p := range properties {
		var err error
		switch e.actionFor(p.Name) {
		case drop:
			continue
		case hashValue:
			p.Value, err = e.hash(p.Value)
		case parseJSON:
			p.Value, err = e.jsonText(p.Value)
		}
		if err != nil {
			return nil, fmt.Errorf("property %q: %w", p.Name, err)
		}
		kept = append(kept, p)
	}
	return kept, nil
}

func (e *editor) hash(value any) (string, error) {
	switch v := value.(type) {
	case string:
		e.input = append(e.input[:0], v...)
	case int64:
		e.input = strconv.AppendInt(e.input[:0], v, 10)
	default:
		return "", fmt.Errorf("cannot hash a %T", value)
	}
	e.mac.Reset()
	e.mac.Write(e.input)
	var text [2 * sha256.Size]byte
	hex.Encode(text[:], e.mac.Sum(e.digest[:0]))
	return string(text[:]), nil
}

var errNotJSON = errors.New("not a blob with one JSON value")

// jsonText returns a blob's text for a JSON column. It decodes the text only if there is something to exclude.
func (e *editor) jsonText(value any) (string, error) {
	text, _ := value.([]byte)
	if len(e.rules.exclude) == 0 {
		if !json.Valid(text) {
			return "", errNotJSON
		}
		return string(text), nil
	}
	var document any
	decoder := json.NewDecoder(bytes.NewReader(text))
	decoder.UseNumber()
	if decoder.Decode(&document) != nil || len(bytes.TrimSpace(text[decoder.InputOffset():])) > 0 {
		return "", errNotJSON
	}
	e.prune(document)
	e.output.Reset()
	err := e.encoder.Encode(document)
	return e.output.String(), err
}

func (e *editor) prune(value any) {
	switch v := value.(type) {
	case map[string]any:
		for name, member := range v {
			if e.actionFor(name) == drop {
				delete(v, name)
			} else {
				e.prune(member)
			}
		}
	case []any:
		for _, element := range v {
			e.prune(element)
		}
	}
}
