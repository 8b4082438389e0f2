package main

import (
	"cmp"
	"fmt"
	"io"
	"math"
	"os"
	"regexp"
	"runtime"
	"slices"
	"strings"

	"github.com/dustin/go-humanize"

	"github.com/kindsync/kindsync/internal/plural"
)

// A table is a scenario's result. Its first row is the heading.
type table struct {
	about string
	rows  [][]string
}

func newTable(about string, heading ...string) *table {
	return &table{about, [][]string{heading, slices.Repeat([]string{"---"}, len(heading))}}
}

func (t *table) add(cells ...string) { t.rows = append(t.rows, cells) }

func (t *table) print(out io.Writer) {
	fmt.Fprintf(out, "%s\n\n", t.about)
	for _, row := range t.rows {
		fmt.Fprintf(out, "| %s |\n", strings.Join(row, " | "))
	}
}

func printHeader(out io.Writer, o options) {
	fmt.Fprintf(out, "# Kindsync benchmark\n\n%s, %d cores, %s; %s %s/%s. Runs for each median: %d. Scale: %g.\n",
		cmp.Or(procField("/proc/cpuinfo", "model name"), "Unnamed processor"), runtime.NumCPU(), mebibytes(procBytes("/proc/meminfo", "MemTotal")),
		runtime.Version(), runtime.GOOS, runtime.GOARCH, o.runs, o.scale)
	fmt.Fprintln(out, "The backends are local stand-ins that share these cores, so wall times include their work. CPU and memory do not.")
	if o.profileDir != "" {
		fmt.Fprintln(out, "The service ran under the profiler, which costs it some of both.")
	}
}

// procField returns a "name: value" line's value, or "" on a system without that file.
func procField(path, name string) string {
	text, _ := os.ReadFile(path)
	if match := regexp.MustCompile(`(?m)^` + name + `\s*:\s*(.*)$`).FindSubmatch(text); match != nil {
		return string(match[1])
	}
	return ""
}

// procBytes returns a size, or NaN.
func procBytes(path, name string) float64 {
	var kibibytes float64
	if _, err := fmt.Sscanf(procField(path, name), "%f kB", &kibibytes); err != nil {
		return math.NaN()
	}
	return kibibytes * 1024
}

// A sample is what one measurement found. Each scenario fills in what it reports.
type sample struct {
	seconds, cpuSeconds, peakBytes float64
	publishSeconds                 float64 // the part of a run's seconds that BigQuery's jobs took
	billedReads, calls             float64 // in Datastore
	tablesCreated                  float64
	billedBytes, jobs              float64 // in BigQuery
}

func medianOf[T any](items []T, figure func(T) float64) float64 {
	values := make([]float64, len(items))
	for i, item := range items {
		values[i] = figure(item)
	}
	slices.Sort(values)
	return (values[len(values)/2] + values[(len(values)-1)/2]) / 2
}

// median takes the median of each figure.
func median(samples []sample) sample {
	of := func(figure func(sample) float64) float64 { return medianOf(samples, figure) }
	return sample{
		seconds:        of(func(s sample) float64 { return s.seconds }),
		cpuSeconds:     of(func(s sample) float64 { return s.cpuSeconds }),
		peakBytes:      of(func(s sample) float64 { return s.peakBytes }),
		publishSeconds: of(func(s sample) float64 { return s.publishSeconds }),
		tablesCreated:  of(func(s sample) float64 { return s.tablesCreated }),
		billedBytes:    of(func(s sample) float64 { return s.billedBytes }),
		jobs:           of(func(s sample) float64 { return s.jobs }),
		billedReads:    of(func(s sample) float64 { return s.billedReads }),
		calls:          of(func(s sample) float64 { return s.calls }),
	}
}

func duration(seconds float64) string {
	if seconds < 1 {
		return fmt.Sprintf("%.0f ms", seconds*1e3)
	}
	return fmt.Sprintf("%.2f s", seconds)
}

func (s sample) wall() string { return duration(s.seconds) }

// billed adds what the work cost in BigQuery to its wall time.
func (s sample) billed() string {
	return fmt.Sprintf("%s, %s in %s", s.wall(), mebibytes(s.billedBytes), plural.Of(int(s.jobs), "job"))
}

// followedBy returns the figures that billed shows, for two pieces of work in a row.
func (s sample) followedBy(next sample) sample {
	return sample{seconds: s.seconds + next.seconds, billedBytes: s.billedBytes + next.billedBytes, jobs: s.jobs + next.jobs}
}

func (s sample) cpuPer(rows int) string {
	return fmt.Sprintf("%.1f µs", s.cpuSeconds*1e6/float64(rows))
}

func (s sample) peak() string      { return mebibytes(s.peakBytes) }
func (s sample) rate(n int) string { return count(float64(n) / s.seconds) }

func mebibytes(bytes float64) string {
	if math.IsNaN(bytes) {
		return "memory unknown"
	}
	return count(bytes/(1<<20)) + " MiB"
}

func count[N int | float64](n N) string { return humanize.Comma(int64(math.Round(float64(n)))) }
func times(ratio float64) string        { return fmt.Sprintf("%.2fx", ratio) }
func fraction(part, of float64) string  { return fmt.Sprintf("1/%.1f", of/part) }

func target(text string, met bool) string {
	if met {
		return text + ": met"
	}
	return text + ": **missed**"
}

func memoryTarget(s sample, limit float64) string {
	if math.IsNaN(s.peakBytes) {
		return "memory is measured only on Linux"
	}
	return target("under "+mebibytes(limit), s.peakBytes < limit)
}
