package duration_test

import (
	"testing"
	"time"

	"github.com/kindsync/kindsync/internal/duration"
)

func TestParse(t *testing.T) {
	const day = 24 * time.Hour
	for text, want := range map[string]time.Duration{
		"90s": 90 * time.Second, "1.5h": 90 * time.Minute, "7d": 7 * day, "2w": 14 * day, "0s": 0,
		"1 h": time.Hour, "1d 12h": 36 * time.Hour, "1 w 1 d": 8 * day, "168h0m0s": 7 * day,
	} {
		if got, err := duration.Parse(text); got != want || err != nil {
			t.Errorf("Parse(%q) = %v, %v, want %v", text, got, err, want)
		}
	}
	for _, text := range []string{"", "5", "1 5m", "1y", "1M", "d", "1,5h", "99999999w"} {
		if got, err := duration.Parse(text); err == nil {
			t.Errorf("Parse(%q) = %v, want an error", text, got)
		}
	}
}
