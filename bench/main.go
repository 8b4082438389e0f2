// Bench times the service beside baselines, against the local stand-ins, and prints Markdown tables.
//
// The stand-ins run in this process. The service and each baseline run in a fresh child process for every
// measurement, so that CPU and memory are theirs alone. No figure counts until the table has been checked.
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"io"
	"os"
	"os/signal"
	"regexp"
	"strings"
	"syscall"
	"time"
)

// A scenario makes one table of figures.
type scenario struct {
	name, title string
	measure     func(context.Context, *rig) (*table, error)
}

var scenarios = []scenario{
	{"full", "Full sync", fullSync},
	{"shapes", "CPU per row on other shapes", otherShapes},
	{"rules", "CPU per row with exclude, hash and json", underRules},
	{"latency", "Distant backends", distantBackends},
	{"growth", "Ten times the entities", growth},
	{"small", "Small requests", smallRequests},
	{"kinds", "Many small kinds", smallKinds},
	{"kv", "The key-value store", keyValue},
	{"start", "Start to first reply", firstReply},
	{"changes", "One entity in a hundred changed", fewChanges},
	{"events", "Storing events", storingEvents},
	{"view", "A live view under a stream of changes", liveView},
	{"lone", "The Datastore bill of lone events", loneEvents},
	{"export", "Export views and comparing", exportViews},
	{"file", "A file of settings, and its schedule", settingsFile},
	{"history", "History", pastVersions},
	{"erase", "Erasing", erasing},
	{"upkeep", "Kept rows, rewrites and repairs", upkeep},
	{"notify", "Learning that a run has ended", notifications},
	{"reports", "Preflight and the reports", reports},
	{"dynamodb", "Mirroring DynamoDB", mirroredItems},
	{"large", "The largest entities", largestEntities},
}

type options struct {
	only       *regexp.Regexp
	runs       int
	scale      float64
	profileDir string
}

// scaled returns a scenario's size at this scale.
func (o options) scaled(n int) int { return max(1, int(float64(n)*o.scale)) }

func main() {
	var names []string
	for _, s := range scenarios {
		names = append(names, s.name)
	}
	o := options{only: new(regexp.Regexp)}
	flag.TextVar(o.only, "only", regexp.MustCompile("."), "run the scenarios that match this `regexp`: "+strings.Join(names, ", "))
	flag.IntVar(&o.runs, "runs", 5, "report medians of this many runs")
	flag.Float64Var(&o.scale, "scale", 1, "multiply every size by this; the targets are for 1")
	flag.StringVar(&o.profileDir, "profile", "", "write a CPU profile of each of the service's processes to this `directory`")
	flag.Parse()
	if flag.NArg() > 0 || o.runs < 1 || !(o.scale > 0) {
		fmt.Fprintln(os.Stderr, "bench: -runs and -scale must be positive, and there are no other arguments")
		os.Exit(2)
	}
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	err := run(ctx, o, os.Stdout)
	stop()
	if err != nil {
		fmt.Fprintln(os.Stderr, "bench:", err)
		os.Exit(1)
	}
}

// run fails if a scenario cannot be measured. A missed target is only reported.
func run(ctx context.Context, o options, out io.Writer) error {
	var chosen []scenario
	for _, s := range scenarios {
		if o.only.MatchString(s.name) {
			chosen = append(chosen, s)
		}
	}
	if len(chosen) == 0 {
		return fmt.Errorf("no scenario matches %q; -help lists them", o.only)
	}
	dir, err := os.MkdirTemp("", "kindsync-bench")
	if err != nil {
		return err
	}
	defer os.RemoveAll(dir)
	built, err := build(ctx, dir, o.profileDir)
	if err != nil {
		return err
	}
	printHeader(out, o)
	var failures []error
	for _, s := range chosen {
		started := time.Now()
		t, err := s.run(ctx, o, built)
		if ctx.Err() != nil {
			return ctx.Err()
		}
		if err != nil {
			failures = append(failures, fmt.Errorf("%s: %w", s.name, err))
			t = &table{about: "Failed: " + err.Error()}
		}
		fmt.Fprintf(out, "\n## %s (`%s`)\n\n", s.title, s.name)
		t.print(out)
		fmt.Fprintf(os.Stderr, "bench: %s took %v\n", s.name, time.Since(started).Round(time.Second))
	}
	return errors.Join(failures...)
}

func (s scenario) run(ctx context.Context, o options, built programs) (*table, error) {
	r, err := newRig(ctx, s.name, o, built)
	if err != nil {
		return nil, err
	}
	t, err := s.measure(ctx, r)
	return t, errors.Join(err, r.close())
}
