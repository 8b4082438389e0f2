package workload

import (
	"fmt"
	"math"
	"strconv"
	"strings"
	"unicode/utf16"
)

// appendPython appends JSON as ndb has Python's json.dumps write it, which is compact and all ASCII.
func appendPython(text []byte, value any) []byte {
	switch v := value.(type) {
	case object:
		text = append(text, '{')
		for i, m := range v {
			if i > 0 {
				text = append(text, ',')
			}
			text = appendPython(append(appendPythonString(text, m.name), ':'), m.value)
		}
		return append(text, '}')
	case []any:
		text = append(text, '[')
		for i, element := range v {
			if i > 0 {
				text = append(text, ',')
			}
			text = appendPython(text, element)
		}
		return append(text, ']')
	case string:
		return appendPythonString(text, v)
	case float64:
		return append(text, pythonFloat(v)...)
	case int64:
		return strconv.AppendInt(text, v, 10)
	case bool:
		return strconv.AppendBool(text, v)
	case nil:
		return append(text, "null"...)
	}
	panic(fmt.Sprintf("a document cannot hold a %T", value))
}

func appendPythonString(text []byte, s string) []byte {
	text = append(text, '"')
	for _, unit := range utf16.Encode([]rune(s)) {
		switch {
		case unit == '"' || unit == '\\':
			text = append(text, '\\', byte(unit))
		case unit == '\n':
			text = append(text, `\n`...)
		case unit < ' ' || unit > '~':
			text = fmt.Appendf(text, `\u%04x`, unit)
		default:
			text = append(text, byte(unit))
		}
	}
	return append(text, '"')
}

func pythonFloat(f float64) string {
	if size := math.Abs(f); size != 0 && size < 1e-4 || size >= 1e16 {
		return strconv.FormatFloat(f, 'e', -1, 64)
	}
	text := strconv.FormatFloat(f, 'f', -1, 64)
	if !strings.Contains(text, ".") {
		text += ".0"
	}
	return text
}
