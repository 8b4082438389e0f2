package config

import (
	"fmt"
	"io"
	"log/slog"
)

// A Secret holds a value that only Bytes reveals. The zero Secret is unset.
type Secret struct {
	// fmt calls no methods on an unexported field and prints what it finds there.
	// A pointer to a string is printed as an address with every verb.
	value *string
}

// NewSecret keeps text exactly as it is. Empty text gives an unset Secret.
func NewSecret(text string) Secret {
	if text == "" {
		return Secret{}
	}
	return Secret{&text}
}

// Bytes returns a copy of the value, or nil if it is unset.
func (s Secret) Bytes() []byte {
	if s.value == nil {
		return nil
	}
	return []byte(*s.value)
}

// String says only whether the value is set.
func (s Secret) String() string {
	if s.value == nil {
		return "[unset]"
	}
	return "[redacted]"
}

// Format prints String, whatever the verb.
func (s Secret) Format(f fmt.State, _ rune) {
	_, _ = io.WriteString(f, s.String()) // A formatter has no way to report an error.
}

// LogValue logs String.
func (s Secret) LogValue() slog.Value { return slog.StringValue(s.String()) }

// MarshalText gives String to encoding/json and other encoders.
func (s Secret) MarshalText() ([]byte, error) { return []byte(s.String()), nil }
