package engine

import (
	"context"
	"slices"

	"github.com/kindsync/kindsync/internal/bqsync/source"
)

// noteLeaks records the restricted properties that reach the table in a copy, so that the run does not report them as excluded.
func (p *planner) noteLeaks(ctx context.Context) error {
	if p.run.Leaked = nil; !p.run.Plan.Settings.Spec().Restricts() {
		return nil
	}
	leaks, err := source.Leaks(ctx, p.reader, p.rules)
	for _, leak := range leaks {
		p.run.Leaked = append(p.run.Leaked, leak.Property)
	}
	slices.Sort(p.run.Leaked)
	return err
}
