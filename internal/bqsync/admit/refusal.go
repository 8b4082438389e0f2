package admit

import (
	"cmp"
	"context"
	"errors"
	"fmt"

	"github.com/kindsync/kindsync/internal/bqsync/bqname"
	"github.com/kindsync/kindsync/internal/bqsync/plan"
	"github.com/kindsync/kindsync/internal/bqsync/runstate"
	"github.com/kindsync/kindsync/internal/bqsync/table"
	"github.com/kindsync/kindsync/internal/problem"
)

var errNoFailure = errors.New("the refusal says nothing about the table")

// Unchecked wraps an error from checking a request. If a backend failure has kept the request's restrictions from being stored, the
// returned problem says so.
func Unchecked(request plan.Request, err error) error {
	if err == nil || problem.From(err) != nil || (table.Values{}).HasRestrictionsOf(request.StoredChange().Values) {
		return err
	}
	return problem.New(problem.Unavailable, fmt.Sprintf("the request could not be checked, so its restrictions are not stored: %.500v", err),
		"Send the request again. Until it is accepted, runs and flushes still publish the values that it restricts, so cancel any that are waiting.")
}

// noteRefusal records a refusal as a failure of the table if the request was a routine sync, because the table is then not being kept up to
// date.
func (g *Gate) noteRefusal(ctx context.Context, request plan.Request, refusal *problem.Error) error {
	if refusal == nil || !request.Child && refusal.Kind != problem.Conflict {
		return nil
	}
	request.Table.Table = cmp.Or(request.Table.Table, bqname.OfKind(request.Kind))
	err := g.State.ModifyTable(ctx, request.Table, func(stored *runstate.Records) error {
		in := plan.Input{Request: request, Dataset: stored.Dataset, Table: stored.Table, Traits: g.Sources[request.System].Traits()}
		if stored.Table.Source != g.sourceOf(request, stored.Table) || !plan.IsRoutine(in) {
			return errNoFailure
		}
		stored.Table.Fail(request.Parent, refusal, plan.Intend(in).Effects, false)
		return nil
	})
	if errors.Is(err, errNoFailure) {
		return nil
	}
	return err
}
