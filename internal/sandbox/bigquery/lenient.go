package bigquery

import (
	"encoding/json"
	"fmt"
	"reflect"
	"strings"
)

// Google's APIs take a number or a boolean with or without quotes, and clients in other languages
// rely on that. The generated Go types take each in one form only.

// respell adds or removes the quotes around the scalars in decoded JSON, to suit the Go type that will receive them.
func respell(value any, typ reflect.Type, quoted bool) any {
	for typ.Kind() == reflect.Pointer {
		typ = typ.Elem()
	}
	switch v := value.(type) {
	case map[string]any:
		respellMembers(v, typ)
	case []any:
		for i := 0; i < len(v) && typ.Kind() == reflect.Slice; i++ {
			v[i] = respell(v[i], typ.Elem(), false)
		}
	case json.Number, bool:
		if quoted || typ.Kind() == reflect.String {
			return fmt.Sprint(v)
		}
	case string:
		if kind := typ.Kind(); !quoted && (kind == reflect.Bool || kind == reflect.Int64 || kind == reflect.Float64) && json.Valid([]byte(v)) {
			return json.RawMessage(v)
		}
	}
	return value
}

func respellMembers(members map[string]any, typ reflect.Type) {
	if typ.Kind() == reflect.Map {
		for name, member := range members {
			members[name] = respell(member, typ.Elem(), false)
		}
	}
	if typ.Kind() != reflect.Struct {
		return
	}
	for field := range typ.Fields() {
		name, options, _ := strings.Cut(field.Tag.Get("json"), ",")
		if member, ok := members[name]; ok {
			members[name] = respell(member, field.Type, strings.HasSuffix(options, "string"))
		}
	}
}
