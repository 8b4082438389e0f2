package erase

import (
	"context"
	"fmt"
	"time"

	"github.com/kindsync/kindsync/internal/bqsync/admit"
	"github.com/kindsync/kindsync/internal/bqsync/plan"
	"github.com/kindsync/kindsync/internal/bqsync/runstate"
	"github.com/kindsync/kindsync/internal/bqsync/table"
	"github.com/kindsync/kindsync/internal/parallel"
	"github.com/kindsync/kindsync/internal/problem"
)

// A Preview is the answer to a dry run. Its costs are those of the search, which the real erase repeats.
type Preview struct {
	DryRun        bool      `json:"dryRun"`
	Mode          plan.Mode `json:"mode"`
	Erasure       *Report   `json:"erasure"`
	BilledReads   int64     `json:"billedReads"`
	BigQueryBytes int64     `json:"bigQueryBytes"`
	Warnings      []string  `json:"warnings"`
}

// Preview lists what an erase would remove now. It does not wait for the tables' runs, and stores nothing.
func (e *Eraser) Preview(ctx context.Context, request plan.Request) (*Preview, error) {
	if err := admit.CheckErase(request); err != nil {
		return nil, err
	}
	l, err := e.list(ctx, request)
	if err != nil {
		return nil, err
	}
	decisions, used := make([]decision, len(l.tables)), make([]runstate.Counts, len(l.tables))
	rows := childrenOf(l.tables, "")
	err = parallel.Each(ctx, l.tables, func(ctx context.Context, i int, t *table.Table) (err error) {
		decisions[i], err = e.survey(ctx, *request.Erase, *t, &used[i])
		if rows[i].Error = decisions[i].work.Refusal; problem.From(err) != nil {
			rows[i].Error, err = problem.From(err), nil
		}
		return err
	})
	if err != nil {
		return nil, err
	}
	var failing []runstate.ChildRun
	for i, d := range decisions {
		l.found = l.found.With(d.found).With(&runstate.Erased{Removed: map[string]runstate.Removed{rows[i].Table: d.expected}})
		l.warnings = append(l.warnings, d.warnings...)
		if l.used.Add(used[i]); rows[i].Error != nil {
			failing = append(failing, rows[i])
		}
	}
	if len(failing) > 0 {
		l.warnings = append(l.warnings, fmt.Sprintf("The erase would fail for %s. Each table's error is listed under erasure.", namesOf(failing)))
	}
	report := newReport(*request.Erase, rows, l.found, len(failing) == 0, time.Now())
	return &Preview{
		DryRun: true, Mode: plan.ForErase(request).Mode, Erasure: report, BilledReads: l.used.BilledReads, BigQueryBytes: l.used.BigQueryBytes,
		Warnings: append(append([]string{}, l.warnings...), report.warnings(*request.Erase)...),
	}, nil
}
