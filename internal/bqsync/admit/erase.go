package admit

import (
	"cmp"
	"context"
	"fmt"

	"github.com/kindsync/kindsync/internal/bqsync/bqname"
	"github.com/kindsync/kindsync/internal/bqsync/plan"
	"github.com/kindsync/kindsync/internal/bqsync/runstate"
	"github.com/kindsync/kindsync/internal/bqsync/table"
	"github.com/kindsync/kindsync/internal/problem"
)

// These limit the keys of one request to erase. With descendants the limit is lower, because each key adds a condition to every statement.
const (
	maxErasedKeys      = 1000
	maxErasedAncestors = 100
)

// CheckErase makes the checks on a request to erase that need no I/O.
func CheckErase(request plan.Request) error {
	switch keys := len(request.Erase.Keys); {
	case keys > maxErasedKeys:
		return problem.BadParameter("key", fmt.Sprintf("there are %d keys, and a request takes at most %d", keys, maxErasedKeys), "Send them in several requests.")
	case keys > maxErasedAncestors && request.Erase.Descendants:
		return problem.BadParameter("key", fmt.Sprintf("there are %d keys, and a request with descendants takes at most %d", keys, maxErasedAncestors),
			"Send them in several requests.")
	}
	return checkDatabase(request.Database)
}

// SubmitErase starts the parent run of an erase.
func (g *Gate) SubmitErase(ctx context.Context, request plan.Request, id string) (*runstate.Run, error) {
	if err := cmp.Or(CheckErase(request), g.Queues.Check(ctx, g.Config.TasksQueue)); err != nil {
		return nil, err
	}
	return g.accept(ctx, func(ctx context.Context) (*runstate.Run, error) {
		return g.State.AcceptErase(ctx, g.propose(id, request, g.sourceOf(request, table.Table{}), plan.ForErase(request)))
	})
}

// SubmitTableErase starts an erase's child run for one table. A forgotten table stays forgotten.
func (g *Gate) SubmitTableErase(ctx context.Context, request plan.Request, id string) (*runstate.Run, error) {
	if err := g.CheckErasable(request.Table); err != nil {
		return nil, err
	}
	of := g.sourceOf(request, table.Table{})
	return g.accept(ctx, func(ctx context.Context) (*runstate.Run, error) {
		return g.State.Accept(ctx, g.propose(id, request, of, plan.ForErase(request)), func(t *table.Table) error {
			if t.Source.System != "" || t.Source.Database != of.Database || t.Source.Kind != of.Kind {
				return problem.New(problem.Conflict, fmt.Sprintf("table %s no longer mirrors %s", t.Ref, of), "Erase again.")
			}
			return nil
		})
	})
}

// CheckErasable returns a problem if ALLOWED_DESTINATIONS does not include the table's dataset.
func (g *Gate) CheckErasable(ref bqname.Ref) error {
	if g.Config.AllowsDestination(ref.Project, ref.Dataset) {
		return nil
	}
	return problem.New(problem.Forbidden, fmt.Sprintf("%s:%s is no longer an allowed destination", ref.Project, ref.Dataset),
		"Add it to the service's ALLOWED_DESTINATIONS, or delete the rows yourself.")
}
