package bqsync

import (
	"cmp"
	"context"
	"slices"
	"strings"
	"time"

	"github.com/kindsync/kindsync/internal/bqsync/admit"
	"github.com/kindsync/kindsync/internal/bqsync/bqname"
	"github.com/kindsync/kindsync/internal/bqsync/plan"
	"github.com/kindsync/kindsync/internal/bqsync/runstate"
	"github.com/kindsync/kindsync/internal/bqsync/schema"
	"github.com/kindsync/kindsync/internal/bqsync/table"
)

// Schema returns the table that a first sync would create, as far as a sample can tell.
func (s *Service) Schema(ctx context.Context, request plan.Request) (*schema.Schema, error) {
	return s.gate.Schema(ctx, request)
}

// Survey returns what a sample of a kind holds before any rule is applied.
func (s *Service) Survey(ctx context.Context, request plan.Request) (*admit.Survey, error) {
	return s.gate.Survey(ctx, request)
}

// CreateTable makes a request's table, empty, unless that is there, and stores the request's settings.
func (s *Service) CreateTable(ctx context.Context, request plan.Request) (bqname.Ref, error) {
	return s.gate.CreateTable(ctx, request)
}

// A Followed is a table that the service keeps up to date, with its dataset. Its settings and its state depend
// on both.
type Followed struct {
	table.Table
	Dataset table.Dataset
	Seen    table.Sighting
}

// Status decides the table's state. It is stale if it is behind its own schedule, or older than a nonzero maxAge.
func (f Followed) Status(maxAge time.Duration) table.Status {
	return table.StatusOf(f.Dataset, f.Table, f.Seen, maxAge, time.Now())
}

// Tables returns the tables that the service keeps up to date, sorted by name. If in has a project or a
// dataset, it returns only the tables there.
func (s *Service) Tables(ctx context.Context, in bqname.Ref) ([]Followed, error) {
	followed, err := s.followed(ctx)
	followed = slices.DeleteFunc(followed, func(f Followed) bool {
		return f.Ref.Project != cmp.Or(in.Project, f.Ref.Project) || f.Ref.Dataset != cmp.Or(in.Dataset, f.Ref.Dataset)
	})
	s.sight(ctx, followed)
	return followed, err
}

// Left returns the tables of a dataset that were published, and have since been forgotten or left out of its
// file. They are sorted by name.
func (s *Service) Left(ctx context.Context, d table.Dataset) ([]*table.Table, error) {
	tables, err := s.state.Tables(ctx)
	tables = slices.DeleteFunc(tables, func(t *table.Table) bool { return t.Ref.WholeDataset() != d.Ref || !d.HasLeft(*t) })
	slices.SortFunc(tables, func(a, b *table.Table) int { return strings.Compare(a.Ref.Table, b.Ref.Table) })
	return tables, err
}

// HashingTables returns the tables that are followed and whose settings have hash, by name.
func (s *Service) HashingTables(ctx context.Context) (hashing []bqname.Ref, err error) {
	followed, err := s.followed(ctx)
	for _, f := range followed {
		if len(table.Apply(f.Dataset, f.Table, table.Change{}).Hash) > 0 {
			hashing = append(hashing, f.Ref)
		}
	}
	return hashing, err
}

// FollowedKinds lists the kinds of one system that have a table.
func (s *Service) FollowedKinds(ctx context.Context, system string) (kinds []string, err error) {
	followed, err := s.followed(ctx)
	for _, f := range followed {
		if f.Source.System == system {
			kinds = append(kinds, f.Source.Kind)
		}
	}
	return kinds, err
}

// followed returns every table that Tables could, without asking BigQuery.
func (s *Service) followed(ctx context.Context) ([]Followed, error) {
	datasets, err := s.state.DatasetsWithTables(ctx)
	var followed []Followed
	for _, d := range datasets {
		for _, t := range d.Followed(d.Tables) {
			followed = append(followed, Followed{Table: t, Dataset: d.Dataset})
		}
	}
	slices.SortFunc(followed, func(a, b Followed) int { return strings.Compare(a.Ref.String(), b.Ref.String()) })
	return followed, err
}

// Stored returns what is stored about a table and its dataset, whether or not the table is followed.
func (s *Service) Stored(ctx context.Context, ref bqname.Ref) (runstate.Records, error) {
	return s.state.Records(ctx, ref)
}

// Intend returns the plan that a request would have if it were accepted now, as far as the records can tell.
func (s *Service) Intend(request plan.Request, stored runstate.Records) plan.Plan {
	return s.gate.Intend(request, stored)
}

// Forget stops syncing a table, and cancels its runs. Its rows stay in BigQuery, and its restrictions stay in force.
func (s *Service) Forget(ctx context.Context, ref bqname.Ref) error { return s.gate.Forget(ctx, ref) }
