package bqsync

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"time"

	"github.com/kindsync/kindsync/internal/bqsync/bqname"
	"github.com/kindsync/kindsync/internal/bqsync/runstate"
	"github.com/kindsync/kindsync/internal/bqsync/table"
	"github.com/kindsync/kindsync/internal/parallel"
	"github.com/kindsync/kindsync/internal/problem"
)

const (
	// ProbeRemovalTime is how long to give RemoveProbe, which waits for a MERGE that is under way.
	ProbeRemovalTime = 25 * time.Second
	// runsPerProbeTable is more than any probe makes.
	runsPerProbeTable = 100
)

// ErrProbeLingers reports that a probe's entities and tables are gone, but that its records remain for the
// sweep to remove.
var ErrProbeLingers = errors.New("work on the probe was cut short")

// OpenProbe stores a probe: the temporary entities, tables and runs with which a deep preflight tests a real
// sync. Only requests that have Probe set use its tables. They take no settings from their dataset, and
// neither Tables nor kind=* sees them.
func (s *Service) OpenProbe(ctx context.Context, p *runstate.Probe) error {
	return s.state.PutProbe(ctx, p, table.Source{Project: s.gate.Config.Project, Database: s.gate.Config.StateDatabase})
}

// RemoveProbe stops a probe's runs and removes everything that it created. If one of the probe's calls was
// interrupted, or a run had to be stopped, something may still be created afterwards. The probe's records then
// remain, so that a sweep removes everything once more.
func (s *Service) RemoveProbe(ctx context.Context, p *runstate.Probe, interrupted bool) error {
	runs, stopped := make([][]*runstate.Run, len(p.Parts)), make([]bool, len(p.Parts))
	steps := []func() error{func() error { return s.gate.Warehouse.DropStaging(ctx, p.Dataset, p.ID, nil) }}
	for i, part := range p.Parts {
		steps = append(steps, func() (err error) {
			// A table that is dropped under a run would fail it.
			if runs[i], stopped[i], err = s.endRuns(ctx, p.Table(part)); err == nil {
				err = s.dropProbeTable(ctx, p.Table(part), runs[i])
			}
			return errors.Join(err, s.state.DeleteProbeEntities(ctx, p, part))
		})
	}
	err := parallel.Do(steps...)
	if err == nil && p.OwnsDataset() {
		err = s.gate.Warehouse.DropDatasets(ctx, p.Dataset)
	}
	switch {
	case err != nil:
		return err
	case interrupted || slices.Contains(stopped, true):
		return ErrProbeLingers
	}
	return s.state.DeleteProbe(ctx, p, slices.Concat(runs...))
}

// endRuns returns a table's runs once they have all ended, and whether it had to stop any.
func (s *Service) endRuns(ctx context.Context, ref bqname.Ref) (runs []*runstate.Run, stopped bool, err error) {
	if runs, err = s.state.Runs(ctx, runstate.Filter{Table: ref, Limit: runsPerProbeTable}); err != nil {
		return nil, false, err
	}
	for _, run := range runs {
		if run.State.Ended() {
			continue
		}
		stopped = true
		// A run that is publishing cannot be cancelled, and ends by itself.
		if _, err := s.Cancel(ctx, run.ID); err != nil && problem.From(err) == nil {
			return nil, stopped, err
		}
		if run = s.Wait(ctx, run); !run.State.Ended() {
			return nil, stopped, fmt.Errorf("run %s is still in phase %s", run.ID, run.Phase)
		}
	}
	return runs, stopped, nil
}

func (s *Service) dropProbeTable(ctx context.Context, ref bqname.Ref, runs []*runstate.Run) error {
	if len(runs) == 0 {
		return nil // only a run makes the table
	}
	return parallel.Do(
		func() error { return s.gate.Warehouse.Drop(ctx, ref) },
		func() error {
			return parallel.Each(ctx, runs, func(ctx context.Context, _ int, run *runstate.Run) error { return s.engine.Discard(ctx, run) })
		},
	)
}

// sweepProbes only warns of a probe that it cannot remove: the next sweep tries again, and no user's table depends on it.
func (s *Service) sweepProbes(ctx context.Context) error {
	probes, err := s.state.ExpiredProbes(ctx)
	ctx, cancel := context.WithTimeout(ctx, ProbeRemovalTime)
	defer cancel()
	return errors.Join(err, parallel.Each(ctx, probes, func(ctx context.Context, _ int, p *runstate.Probe) error {
		if err := s.RemoveProbe(ctx, p, false); err != nil {
			slog.WarnContext(ctx, "the test data of a deep preflight could not be removed; the next sweep will try again", "probe", p.ID, "error", err)
		}
		return nil
	}))
}
