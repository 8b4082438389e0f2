package runstate

import (
	"context"
	"crypto/rand"
	"fmt"
	"regexp"
	"slices"
	"time"

	"cloud.google.com/go/datastore"

	"github.com/kindsync/kindsync/internal/bqsync/bqname"
	"github.com/kindsync/kindsync/internal/bqsync/table"
	"github.com/kindsync/kindsync/internal/parallel"
)

// Run IDs start with a countdown, so that key order, which needs no index, is newest first.
const (
	countdownFrom   = 1<<44 - 1 // milliseconds, to the year 2527
	countdownDigits = 11
)

// RunsKept is how long after a run is created its record may be collected.
const RunsKept = 30 * 24 * time.Hour

var validRunID = regexp.MustCompile(`^[0-9a-f]{20}$`)

func countdown(t time.Time) string {
	return fmt.Sprintf("%0*x", countdownDigits, countdownFrom-t.UnixMilli())
}

// NewRunID returns the ID of a run created now.
func NewRunID() string { return countdown(time.Now()) + table.Digest(rand.Text())[:9] }

// ChildID returns the ID of a parent's run of one kind into one table.
func ChildID(parent string, child ChildRun) string {
	parts := []string{parent, child.Kind}
	if child.Table != bqname.OfKind(child.Kind) {
		parts = append(parts, child.Table)
	}
	return parent[:countdownDigits] + table.Digest(parts...)[:9]
}

// IsRunID reports whether id has the form of one.
func IsRunID(id string) bool { return validRunID.MatchString(id) }

func runKey(id string) *datastore.Key { return datastore.NameKey(runKind, id, nil) }

func (r *Run) key() *datastore.Key { return runKey(r.ID) }

func (r *Run) indexed() []datastore.Property {
	properties := []datastore.Property{{Name: "Table", Value: tableID(r.Request.Table)}, {Name: "State", Value: string(r.State)}}
	if r.OwesNotice() {
		properties = append(properties, datastore.Property{Name: owedProperty, Value: true})
	}
	return properties
}

// Run returns a run, or a 404 problem.
func (s *Store) Run(ctx context.Context, id string) (*Run, error) {
	var run *Run
	if IsRunID(id) {
		if err := s.get(ctx, want(runKey(id), &run)); err != nil {
			return nil, err
		}
	}
	if run == nil {
		return nil, unknownRun(id)
	}
	return run, nil
}

// A Filter selects runs; its zero parts select all.
type Filter struct {
	Table bqname.Ref
	State State
	After string // the last run of the page before
	Limit int
}

// Runs returns runs, newest first.
func (s *Store) Runs(ctx context.Context, filter Filter) ([]*Run, error) {
	q := datastore.NewQuery(runKind).Order("__key__").Limit(filter.Limit)
	if filter.Table != (bqname.Ref{}) {
		q = q.FilterField("Table", "=", tableID(filter.Table))
	}
	if filter.State != "" {
		q = q.FilterField("State", "=", string(filter.State))
	}
	if filter.After != "" {
		q = q.FilterField("__key__", ">", runKey(filter.After))
	}
	return query[*Run](ctx, s, q)
}

// DeleteRuns removes some of the runs that were created before cutoff and have
// ended, with their ranges, and returns how many. It returns 0 when none is left.
func (s *Store) DeleteRuns(ctx context.Context, cutoff time.Time) (int, error) {
	const runsAtOnce = 200
	for after := countdown(cutoff); ; {
		runs, err := s.Runs(ctx, Filter{After: after, Limit: runsAtOnce})
		if err != nil || len(runs) == 0 {
			return 0, err
		}
		after = runs[len(runs)-1].ID
		if runs = slices.DeleteFunc(runs, func(r *Run) bool { return !r.State.Ended() }); len(runs) > 0 {
			return len(runs), s.deleteRuns(ctx, runs)
		}
	}
}

func (s *Store) deleteRuns(ctx context.Context, runs []*Run) error {
	return parallel.Each(ctx, runs, func(ctx context.Context, _ int, run *Run) error { return s.deleteRun(ctx, run.ID) })
}

func (s *Store) deleteRun(ctx context.Context, id string) error {
	for _, kind := range []string{rangeKind, profileKind} {
		keys, err := s.keysOf(ctx, named(kind, id))
		if err != nil {
			return err
		}
		if err := s.delete(ctx, keys); err != nil {
			return err
		}
	}
	return s.client.Delete(ctx, runKey(id))
}
