package content

import (
	"bytes"
	"regexp"
)

// An email address, a UUID, a long number, or a hash or an ID in hex.
var dataName = regexp.MustCompile(`(?i)^(?:[^@\s]+@[^@\s]+|\{?[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}\}?|[+-]?\d{6,}|[0-9a-f]{24,})$`)

// IsData reports whether a name is itself a value, as the keys of a map are.
func IsData(name []byte) bool {
	const shortestNumber = 6
	mayBe := bytes.IndexByte(name, '@') > 0 || len(name) >= shortestNumber && bytes.ContainsAny(name, "0123456789")
	return mayBe && dataName.Match(name)
}
