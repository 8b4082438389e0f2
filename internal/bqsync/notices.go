package bqsync

import (
	"context"
	"encoding/json"
	"slices"

	"github.com/kindsync/kindsync/internal/bqsync/runstate"
	"github.com/kindsync/kindsync/internal/bqsync/table"
)

// render returns the bytes that /runs/ID answers with.
func (s *Service) render(ctx context.Context, run *runstate.Run) ([]byte, error) {
	view, err := s.viewWithRanges(ctx, run)
	if err != nil {
		return nil, err
	}
	body, err := json.Marshal(view)
	return append(body, '\n'), err
}

// NotifiedTopics returns the distinct notify settings of all synced tables and their datasets, sorted.
func (s *Service) NotifiedTopics(ctx context.Context) ([]string, error) {
	followed, err := s.followed(ctx)
	var topics []string
	for _, f := range followed {
		topics = append(topics, table.Apply(f.Dataset, f.Table, table.Change{}).Notify, f.Dataset.Values().Notify)
	}
	slices.Sort(topics)
	return slices.DeleteFunc(slices.Compact(topics), func(topic string) bool { return topic == "" }), err
}
