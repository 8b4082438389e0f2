package dialect

import (
	"encoding/json"
	"errors"
	"fmt"
	"iter"
	"math/big"
	"regexp"
	"slices"
	"strconv"
	"strings"
)

func jsonType(text string) string {
	switch text[0] {
	case '{':
		return "object"
	case '[':
		return "array"
	case '"':
		return "string"
	case 't', 'f':
		return "boolean"
	case 'n':
		return "null"
	}
	return "number"
}

// jsonItems yields the elements of a valid array, or the names and values of a valid object in turn.
// It decodes nothing, since a wide view looks into one document thousands of times.
func jsonItems(text string) iter.Seq[string] {
	return func(yield func(string) bool) {
		start, depth := 1, 0
		for i := 1; i < len(text); i++ {
			switch c := text[i]; {
			case c == '"':
				for i++; text[i] != '"'; i++ {
					if text[i] == '\\' {
						i++
					}
				}
			case c == '[' || c == '{':
				depth++
			case depth > 0 && (c == ']' || c == '}'):
				depth--
			case depth == 0 && (c == ',' || c == ':' || c == ']' || c == '}'):
				if item := strings.TrimSpace(text[start:i]); item == "" || !yield(item) {
					return
				}
				start = i + 1
			}
		}
	}
}

// jsonMembers yields the members of valid JSON, if it is an object.
func jsonMembers(text string) iter.Seq2[string, string] {
	return func(yield func(name, value string) bool) {
		if text[0] != '{' {
			return
		}
		quoted := ""
		for item := range jsonItems(text) {
			switch {
			case quoted == "":
				quoted = item
			case yield(unquoteJSON(quoted), item):
				quoted = ""
			default:
				return
			}
		}
	}
}

func unquoteJSON(quoted string) string {
	if !strings.Contains(quoted, `\`) {
		return quoted[1 : len(quoted)-1]
	}
	var text string
	_ = json.Unmarshal([]byte(quoted), &text) // it is valid
	return text
}

func jsonMember(text, name string) *string {
	for other, member := range jsonMembers(text) {
		if other == name {
			return new(member)
		}
	}
	return nil
}

func jsonElements(text string) ([]string, bool) {
	if text[0] != '[' {
		return nil, false
	}
	return slices.Collect(jsonItems(text)), true
}

var pathStep = regexp.MustCompile(`^(?:\."([^"]*)"|\.([^."\[\]]+)|\['([^']*)'\]|\[(\d+)\])`)

func jsonQuery(text, path string) (*string, error) {
	rest, ok := strings.CutPrefix(path, "$")
	if !ok {
		return nil, errors.New("JSONPath must start with '$'")
	}
	if !json.Valid([]byte(text)) {
		return nil, nil
	}
	found := new(strings.TrimSpace(text))
	for rest != "" && found != nil {
		step := pathStep.FindStringSubmatch(rest)
		if step == nil {
			return nil, fmt.Errorf("invalid token in JSONPath at: %s", rest)
		}
		rest = rest[len(step[0]):]
		if i, err := strconv.Atoi(step[4]); err != nil {
			found = jsonMember(*found, step[1]+step[2]+step[3])
		} else if elements, _ := jsonElements(*found); i < len(elements) {
			found = &elements[i]
		} else {
			found = nil
		}
	}
	return found, nil
}

func jsonValue(text, path string) (*string, error) {
	found, err := jsonQuery(text, path)
	if found == nil {
		return nil, err
	}
	return jsonScalar(*found), nil
}

func jsonScalar(text string) *string {
	switch jsonType(text) {
	case "string":
		return new(unquoteJSON(text))
	case "number", "boolean":
		return &text
	}
	return nil
}

// elementsAt returns the elements of the array at a path, and reports whether there is one.
func elementsAt(text, path string) ([]string, bool, error) {
	found, err := jsonQuery(text, path)
	if found == nil {
		return nil, false, err
	}
	elements, ok := jsonElements(*found)
	return elements, ok, nil
}

// jsonArray returns the text of each element of an array, as a JSON array of strings.
func jsonArray(text, path string) (*string, error) {
	elements, ok, err := elementsAt(text, path)
	if !ok {
		return nil, err
	}
	return listOf(elements)
}

// jsonValueArray is NULL unless it finds an array of scalars.
func jsonValueArray(text, path string) (*string, error) {
	elements, ok, err := elementsAt(text, path)
	if !ok || slices.ContainsFunc(elements, func(e string) bool { return e[0] == '[' || e[0] == '{' }) {
		return nil, err
	}
	return listOf(mapped(elements, jsonScalar))
}

var plainKey = regexp.MustCompile(`^[\pL\pN_]+$`)

// jsonKeys lists the paths of members outside arrays. An empty maxDepth sets no limit.
func jsonKeys(text, maxDepth string) (*string, error) {
	depth, err := strconv.Atoi(maxDepth)
	if err != nil {
		depth = maxJSONDepth
	} else if depth <= 0 {
		return nil, errors.New("max_depth must be positive")
	}
	return listOf(slices.Sorted(slices.Values(appendKeys(nil, text, "", depth))))
}

func appendKeys(keys []string, text, prefix string, depth int) []string {
	for name, member := range jsonMembers(text) {
		if !plainKey.MatchString(name) {
			name = `"` + strings.ReplaceAll(name, `"`, `\"`) + `"`
		}
		if keys = append(keys, prefix+name); depth > 1 {
			keys = appendKeys(keys, member, prefix+name+".", depth-1)
		}
	}
	return keys
}

func jsonStrict(text, want string) (*string, error) {
	got := jsonType(text)
	if want == "integer" && got == "number" {
		if r, ok := new(big.Rat).SetString(text); ok && r.IsInt() {
			return new(r.Num().String()), nil
		}
	}
	if got != want {
		return nil, fmt.Errorf("the provided JSON input is not of type %s", want)
	}
	return jsonValue(text, "$")
}
