// Package duration reads lengths of time as people type them.
package duration

import (
	"regexp"
	"time"

	"github.com/xhit/go-str2duration/v2"
)

// spacedUnit leaves a space between two numbers alone, so that "1 5m" is refused and not read as 15m.
var spacedUnit = regexp.MustCompile(`\s*(\pL+)\s*`)

// Parse is time.ParseDuration with days (d) and weeks (w), and with spaces allowed around a unit.
func Parse(text string) (time.Duration, error) {
	return str2duration.ParseDuration(spacedUnit.ReplaceAllString(text, "$1"))
}
