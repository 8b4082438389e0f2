// Package model plays random sequences of requests, writes and mishaps against the service, and judges each step by a
// model of the documented behaviour. The model shares no code with the service, so the two cannot share a bug.
//
// The model does no I/O. It is in the files world, settings, request, model, admission, plan, rows, judge, outcome,
// allkinds, state, live and views. The generate files draw the steps, and driver, work, queue and the observe files play them.
//
// To add a setting, give it an entry in registry. If it changes what is published, teach that to settings.publishes.
package model

import (
	"flag"
	"fmt"
	"log/slog"
	"os"
	"sync"
	"testing"
)

const defaultSequences = 33

var (
	sequences = flag.Int("sequences", defaultSequences, "how many sequences to play")
	first     = flag.Uint64("first", 1, "the seed of the first sequence")
	shrinking = flag.Bool("shrink", false, "cut each failing sequence down to the steps and parameters that matter")
)

func TestMain(m *testing.M) {
	slog.SetDefault(slog.New(slog.DiscardHandler))
	os.Exit(m.Run())
}

func TestNoSequenceLeaksDestroysOrMisreports(t *testing.T) {
	if os.Getenv("KINDSYNC_TEST_PROJECT") != "" {
		t.Skip("needs the stand-ins")
	}
	var mu sync.Mutex
	total, played := tally{}, 0
	t.Cleanup(func() {
		t.Logf("%d sequences exercised:\n%s", played, total)
		if missed := total.missed(); len(missed) > 0 && *first == 1 && played >= defaultSequences {
			t.Errorf("no sequence reached %q", missed)
		}
	})
	for n := range uint64(*sequences) {
		seed := *first + n
		t.Run(fmt.Sprint("seed=", seed), func(t *testing.T) {
			t.Parallel()
			result := play(t, newGenerator(seed).steps)
			mu.Lock()
			total.merge(result.tally)
			played++
			mu.Unlock()
			if result.fault == nil {
				return
			}
			if *shrinking {
				result = shrink(t, result)
			}
			t.Errorf("%v\n%s\nTo play it again: go test ./e2e/model -first %d -sequences 1 -shrink", result.fault, result.transcript, seed)
		})
	}
}
