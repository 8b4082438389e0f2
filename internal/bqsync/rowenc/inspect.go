package rowenc

import (
	"encoding/json"

	"github.com/kindsync/kindsync/internal/bqsync/schema"
)

// This file reads back the JSON that an Encoder wrote, to find what newer rules would have left out.
// Text that does not parse is taken to hold such a value.

// ExcludedInJSON reports whether the value of a JSON column, at a dotted path of properties, has a member that r excludes.
func ExcludedInJSON(r *schema.Rules, path, text string) bool {
	var value any // JSON of any shape
	return json.Unmarshal([]byte(text), &value) != nil || excludedInPlain(r, path, value)
}

func excludedInPlain(r *schema.Rules, path string, value any) bool {
	switch v := value.(type) {
	case []any:
		for _, element := range v {
			if excludedInPlain(r, path, element) {
				return true
			}
		}
	case map[string]any:
		for name, member := range v {
			if r.ExcludesMember(path, name) || excludedInPlain(r, path+"."+name, member) {
				return true
			}
		}
	}
	return false
}

// A restValue has the parts of Datastore's REST form that hold names.
type restValue struct {
	Array struct {
		Values []restValue `json:"values"`
	} `json:"arrayValue"`
	Entity struct {
		Key        json.RawMessage      `json:"key"`
		Properties map[string]restValue `json:"properties"`
	} `json:"entityValue"`
}

// ExcludedInOverflow reports whether a value of the overflow column has a property that r excludes.
// One that is packed is not opened, and counts as having one.
func ExcludedInOverflow(r *schema.Rules, text string) bool {
	var all restValue
	if json.Unmarshal([]byte(text), &all.Entity.Properties) != nil {
		return true
	}
	_, packed := all.Entity.Properties["__packed__"]
	return packed || all.hasExcluded(r, "")
}

func (v restValue) hasExcluded(r *schema.Rules, path string) bool {
	for _, element := range v.Array.Values {
		if element.hasExcluded(r, path) {
			return true
		}
	}
	for name, member := range v.Entity.Properties {
		inside := name
		if path != "" {
			inside = path + "." + name
		}
		if r.ExcludesMember(path, name) || member.hasExcluded(r, inside) {
			return true
		}
	}
	return v.Entity.Key != nil && r.ExcludesMember(path, schema.ColKey)
}
