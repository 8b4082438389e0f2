package admin

import (
	"cmp"
	"fmt"
	"html/template"
	"strings"
	"time"
	"unicode"
	"unicode/utf8"

	"github.com/dustin/go-humanize"

	"github.com/kindsync/kindsync/internal/bqsync"
	"github.com/kindsync/kindsync/internal/bqsync/plan"
	"github.com/kindsync/kindsync/internal/bqsync/table"
	"github.com/kindsync/kindsync/internal/plural"
)

const day = 24 * time.Hour

var functions = template.FuncMap{
	"ago":         ago,
	"bytes":       func(n int64) string { return humanize.IBytes(uint64(max(0, n))) },
	"count":       humanize.Comma,
	"dollars":     dollars,
	"duration":    duration,
	"exact":       func(t time.Time) string { return t.UTC().Format(time.DateTime) + " UTC" },
	"until":       until,
	"inLabels":    inLabels,
	"cause":       causeName,
	"label":       labelOf,
	"datasetLink": datasetLink,
	"runName":     runName,
	"field":       newField,
	"hasPrefix":   strings.HasPrefix,
	"join":        strings.Join,
	"link":        link,
	"mode":        modeName,
	"summaryName": summaryName,
	"namespace":   table.NamespaceLabel,
	"plural":      plural.Of[int],
	"runLink":     runLink,
	"seconds":     func(s float64) string { return duration(time.Duration(s * float64(time.Second))) },
	"sentence":    sentence,
	"tableLink":   tableLink,
	"utc":         func(t time.Time) string { return t.UTC().Format(time.RFC3339) },
}

// ago rounds to the nearest unit, and takes a larger one only once there are two of it.
func ago(t time.Time) string {
	d, direction := time.Since(t), " ago"
	if d < 0 {
		d, direction = -d, " from now"
	}
	if d < 5*time.Second {
		return "just now"
	}
	unit, name := time.Second, "second"
	switch {
	case d >= 2*day:
		unit, name = day, "day"
	case d >= 2*time.Hour:
		unit, name = time.Hour, "hour"
	case d >= 2*time.Minute:
		unit, name = time.Minute, "minute"
	}
	return plural.Of(int(d.Round(unit)/unit), name) + direction
}

// until returns the time left before t. It rounds, so that an expiry which was just set to 2h shows as 2 h.
func until(t time.Time) string {
	left := time.Until(t)
	if left > 10*time.Minute {
		left = left.Round(time.Minute)
	}
	return duration(max(0, left))
}

func dollars(amount float64) string {
	switch {
	case amount == 0:
		return "$0"
	case amount < 0.0001:
		return "<$0.0001"
	case amount < 0.1:
		return fmt.Sprintf("$%.4f", amount)
	}
	return "$" + humanize.FormatFloat("#,###.##", amount)
}

func duration(d time.Duration) string {
	switch seconds := int(d.Round(time.Second).Seconds()); {
	case d < time.Second:
		return fmt.Sprintf("%d ms", d.Milliseconds())
	case seconds < 10:
		return fmt.Sprintf("%.1f s", d.Seconds())
	case seconds < 60:
		return fmt.Sprintf("%d s", seconds)
	case seconds < 3600:
		return strings.TrimSuffix(fmt.Sprintf("%d min %d s", seconds/60, seconds%60), " 0 s")
	case d > 2*day:
		hours := int(d.Round(time.Hour).Hours())
		return strings.TrimSuffix(fmt.Sprintf("%d days %d h", hours/24, hours%24), " 0 h")
	default:
		return strings.TrimSuffix(fmt.Sprintf("%d h %d min", seconds/3600, seconds%3600/60), " 0 min")
	}
}

// sentence starts an error's message with a capital.
func sentence(message string) string {
	if first, size := utf8.DecodeRuneInString(message); size > 0 {
		return string(unicode.ToUpper(first)) + message[size:]
	}
	return ""
}

var modeNames = map[plan.Mode]string{
	plan.Full:        "Full sync",
	plan.KeysInRange: "Key range",
	plan.OneEntity:   "One entity",
	plan.Incremental: "Incremental sync",
	plan.Live:        "Live changes",
	plan.Verify:      "Verification",
	plan.Repair:      "Repair",
	plan.EveryKind:   "Every kind",
	plan.Comparing:   "Comparison with an export",
	plan.Rebuilding:  "Rebuild",
	plan.Erasing:     "Erase",
}

func modeName(mode plan.Mode) string { return cmp.Or(modeNames[mode], string(mode)) }

func summaryName(run table.Summary) string {
	return modeName(plan.Request{Rebuild: run.Rebuild}.Purpose(plan.Mode(run.Mode)))
}

// runName says what a run does, where its mode alone would not.
func runName(run *bqsync.RunView) string {
	name := modeName(run.Request.Purpose(run.Mode))
	if run.Request.ComparesVersions() && run.Mode != plan.Full { // a repair can become a rewrite
		name = "Deep " + strings.ToLower(name)
	}
	if run.Scheduled {
		name = "Scheduled " + strings.ToLower(name)
	}
	return name
}
