package main

import (
	"errors"
	"runtime"
)

// A trial takes one sample.
type trial func() (sample, error)

// untimed is a trial that only prepares for the others.
func untimed(work func() error) trial { return func() (sample, error) { return sample{}, work() } }

// distantly runs a trial with addedLatency.
func (r *rig) distantly(t trial) trial {
	return func() (sample, error) { return r.withLatency(addedLatency, t) }
}

// once runs trials in order for their effects.
func once(trials ...trial) error {
	for _, t := range trials {
		if _, err := t(); err != nil {
			return err
		}
	}
	return nil
}

// errEnough is returned by a trial that has already run as often as it should.
var errEnough = errors.New("enough runs")

// atMost limits a slow trial's runs.
func atMost(runs int, t trial) trial {
	return func() (sample, error) {
		if runs--; runs < 0 {
			return sample{}, errEnough
		}
		return t()
	}
}

// interleave runs the trials in turn, so that changes in the machine's speed affect them equally, and returns their medians.
func (r *rig) interleave(trials ...trial) ([]sample, error) {
	samples := make([][]sample, len(trials))
	for range r.runs {
		for i, t := range trials {
			runtime.GC() // one trial's garbage in the stand-ins is not the next one's cost
			switch s, err := t(); {
			case err == nil:
				samples[i] = append(samples[i], s)
			case !errors.Is(err, errEnough):
				return nil, err
			}
		}
	}
	medians := make([]sample, len(trials))
	for i := range medians {
		medians[i] = median(samples[i])
	}
	return medians, nil
}
