package table

import (
	"fmt"
	"math"
	"strings"
	"time"

	"github.com/kindsync/kindsync/internal/duration"
)

const (
	day     = 24 * time.Hour
	endless = math.MaxInt64
)

// spans parses and formats a setting that is either a duration of at least a second, or a word such as "forever".
type spans[T ~int64] struct {
	endless  string // the word for the endless duration
	longest  time.Duration
	examples string
}

func (s spans[T]) format(span T) string {
	switch span {
	case 0:
		return ""
	case endless:
		return s.endless
	}
	return duration.Format(time.Duration(span))
}

func (s spans[T]) parse(text string) (_ T, ok bool) {
	if text = strings.TrimSpace(text); strings.EqualFold(text, s.endless) {
		return endless, true
	}
	d, err := duration.Parse(text)
	if err != nil || d < time.Second || d > s.longest {
		return 0, false
	}
	return T(d), true
}

func (s spans[T]) field(at func(*Values) *T) field {
	want := fmt.Sprintf("the word %s or a duration such as %s, from 1s to %s", s.endless, s.examples, duration.Format(s.longest))
	return single(
		func(v Values) string { return s.format(*at(&v)) },
		func(v *Values, value string) { *at(v), _ = s.parse(value) },
		func(parameter, given string) (string, error) {
			span, ok := s.parse(given)
			return s.format(span), require(ok, parameter, given, want)
		})
}
