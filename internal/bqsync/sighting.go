package bqsync

import (
	"context"
	"maps"
	"slices"
	"time"

	"github.com/kindsync/kindsync/internal/bqsync/bqname"
	"github.com/kindsync/kindsync/internal/bqsync/runstate"
	"github.com/kindsync/kindsync/internal/bqsync/table"
	"github.com/kindsync/kindsync/internal/parallel"
)

// sightingTime keeps trouble in BigQuery from holding up a list of tables.
const sightingTime = 5 * time.Second

// sight asks BigQuery whether the tables are still there, with one listing for each dataset.
func (s *Service) sight(ctx context.Context, tables []Followed) {
	ctx, cancel := context.WithTimeout(ctx, sightingTime)
	defer cancel()
	byDataset := map[bqname.Ref][]*Followed{}
	for i, t := range tables {
		byDataset[t.Ref.WholeDataset()] = append(byDataset[t.Ref.WholeDataset()], &tables[i])
	}
	_ = parallel.Each(ctx, slices.Collect(maps.Keys(byDataset)), func(ctx context.Context, _ int, dataset bqname.Ref) error {
		census, err := s.gate.Warehouse.Census(ctx, dataset)
		for _, t := range byDataset[dataset] {
			t.Seen = table.Sighting{Asked: true, Err: err, Created: census.Of(t.Ref.Table)}
		}
		return nil
	})
}

// Sighted returns one table as Tables would, after asking BigQuery whether it still exists.
func (s *Service) Sighted(ctx context.Context, stored runstate.Records) Followed {
	one := []Followed{{Table: stored.Table, Dataset: stored.Dataset}}
	s.sight(ctx, one)
	return one[0]
}
