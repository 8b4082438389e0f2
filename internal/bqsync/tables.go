package bqsync

import (
	"context"
	"fmt"
	"time"

	"cloud.google.com/go/bigquery"

	"github.com/kindsync/kindsync/internal/bqsync/runstate"
	"github.com/kindsync/kindsync/internal/bqsync/schema"
	"github.com/kindsync/kindsync/internal/bqsync/warehouse"
	"github.com/kindsync/kindsync/internal/problem"
)

// Schema returns the table that a first sync would create, as far as a sample can tell.
func (s *Service) Schema(ctx context.Context, request runstate.Request) (*schema.Schema, error) {
	if err := checkOneKind(request); err != nil {
		return nil, err
	}
	rules, err := rulesOf(request.Settings)
	if err != nil {
		return nil, err
	}
	c := &checked{request: request, source: s.sourceOf(request, nil)}
	if err := s.checkSourceExists(ctx, c); err != nil {
		return nil, err
	}
	return s.infer(ctx, c.source, request.Namespaces, nil, rules)
}

func checkOneKind(request runstate.Request) error {
	if request.Kind == runstate.AllKinds {
		return problem.BadParameter("kind", "this route takes one kind, not *", "Name the kind.")
	}
	return checkSourceNames(request)
}

// CreateTable stores the request's settings and makes its table, empty, unless that is there.
func (s *Service) CreateTable(ctx context.Context, request runstate.Request) (warehouse.Ref, error) {
	if err := checkOneKind(request); err != nil {
		return warehouse.Ref{}, err
	}
	c, err := s.check(ctx, request)
	if err != nil {
		return warehouse.Ref{}, err
	}
	ref := c.request.Table
	var target *bigquery.TableMetadata
	if c.target == nil {
		columns, err := s.infer(ctx, c.source, request.Namespaces, nil, c.rules)
		if err != nil {
			return ref, err
		}
		if target, err = newTarget(c.source, c.settings, columns); err != nil {
			return ref, err
		}
	}
	if err := s.backends.State.Bind(ctx, ref, c.bind); err != nil || target == nil {
		return ref, err
	}
	if _, err := s.backends.Warehouse.EnsureDatasets(ctx, ref, s.config.BigQueryLocation); err != nil {
		return ref, err
	}
	_, err = s.backends.Warehouse.Create(ctx, ref, target)
	return ref, err
}

// Tables returns every table that has been asked for.
func (s *Service) Tables(ctx context.Context) ([]*runstate.Table, error) {
	return s.backends.State.Tables(ctx)
}

// Table returns one table and its published schema, which is nil before its first run.
func (s *Service) Table(ctx context.Context, ref warehouse.Ref) (*runstate.Table, *schema.Schema, error) {
	table, published, err := s.backends.State.Table(ctx, ref)
	if err == nil && table == nil {
		err = problem.New(problem.NotFound, fmt.Sprintf("table %.1100s is not synced", ref), "GET /status lists those that are.")
	}
	return table, published, err
}

// Forget stops following a table: its settings go, and its rows stay in BigQuery.
func (s *Service) Forget(ctx context.Context, ref warehouse.Ref) error {
	if _, _, err := s.Table(ctx, ref); err != nil {
		return err
	}
	return s.backends.State.Forget(ctx, ref, func(table *runstate.Table) error {
		if table.Current != nil {
			return problem.New(problem.Conflict, fmt.Sprintf("run %s is working on %s", table.Current.Run, ref), "Cancel it, or wait.")
		}
		return nil
	})
}

// A TableStatus says whether a table can be relied on.
type TableStatus struct {
	Table    string         `json:"table"`
	State    string         `json:"state"`
	DataTime time.Time      `json:"dataTime,omitzero"`
	Run      string         `json:"run,omitempty"` // the one that failed
	Error    *problem.Error `json:"error,omitempty"`
}

// The states of a table.
const (
	TableOK     = "ok"
	TableFailed = "failed"
	TableStale  = "stale"
)

// StatusOf judges a table. A maxAge of zero allows data of any age.
func StatusOf(table *runstate.Table, maxAge time.Duration) TableStatus {
	status := TableStatus{Table: table.Ref.String(), State: TableOK, DataTime: table.Published.DataTime()}
	switch {
	case table.Failure != nil:
		status.State, status.Run, status.Error = TableFailed, table.Failure.ID, table.Failure.Error
	case maxAge > 0 && time.Since(status.DataTime) > maxAge:
		status.State = TableStale
	}
	return status
}
