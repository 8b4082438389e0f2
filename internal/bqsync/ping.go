package bqsync

import (
	"context"
	"time"

	"github.com/kindsync/kindsync/internal/bqsync/bqname"
)

// pingDataset names a dataset that need not exist, because "not found" also shows that the backend answers.
func (s *Service) pingDataset() bqname.Ref {
	return bqname.Ref{Project: s.gate.Config.Project, Dataset: "kindsync_ping"}.WholeDataset()
}

// DatastoreAnswers reports whether the state database gives any answer, even a refusal, before ctx ends.
func (s *Service) DatastoreAnswers(ctx context.Context) bool {
	_, err := s.state.Table(ctx, s.pingDataset())
	return answered(ctx, err)
}

// BigQueryAnswers is DatastoreAnswers for BigQuery.
func (s *Service) BigQueryAnswers(ctx context.Context) bool {
	_, err := s.gate.Warehouse.Census(ctx, s.pingDataset())
	return answered(ctx, err)
}

// answered reports whether a call ended for any reason but its deadline. It checks the deadline itself,
// because a call can time out a moment before ctx reports that.
func answered(ctx context.Context, err error) bool {
	deadline, limited := ctx.Deadline()
	return err == nil || !limited || time.Until(deadline) > 100*time.Millisecond
}
