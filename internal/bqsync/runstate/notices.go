package runstate

import (
	"context"
	"fmt"
	"time"

	"cloud.google.com/go/datastore"

	"github.com/kindsync/kindsync/internal/problem"
)

// owedProperty marks a run whose message is still to be sent. It is stored together with the run's end, so a crash cannot lose it.
const owedProperty = "OwesNotice"

// A Notice tells a Pub/Sub topic that a run has ended.
type Notice struct {
	Topic string `json:"topic,omitempty"` // empty if nobody has asked
	// OnlyIfChanged means that a run which succeeds without changing the table sends nothing.
	OnlyIfChanged bool `json:"onlyIfChanged,omitempty"`

	Delivered bool `json:"delivered,omitempty"`
	GivenUp   bool `json:"givenUp,omitempty"`

	// Failures counts the attempts that have failed, and Refusals those of them that a person has to mend.
	Failures int            `json:"failures,omitempty"`
	Refusals int            `json:"refusals,omitempty"`
	Failed   time.Time      `json:"failed,omitzero"` // when the last one did
	Error    *problem.Error `json:"error,omitempty"` // and why
	// Retry is when a task makes the next attempt. It is zero if that is left to the sweep.
	Retry time.Time `json:"retry,omitzero"`
}

// Warnings say that the notice has not been delivered, once an attempt has failed.
func (n Notice) Warnings() []string {
	if n.Error == nil {
		return nil
	}
	fate := "has not been delivered yet, and will be tried again"
	if n.GivenUp {
		fate = fmt.Sprintf("was not delivered, and was given up after %d attempts", n.Failures)
	}
	return []string{fmt.Sprintf("The message for notify=%s %s: %s. Remedy: %s", n.Topic, fate, n.Error.Message, n.Error.Remedy)}
}

// OwesNotice reports whether the run has ended, and its notice is still to be published.
func (r *Run) OwesNotice() bool {
	n, c := r.Notice, r.Changes
	if n.Topic == "" || n.Delivered || n.GivenUp || !r.State.Ended() {
		return false
	}
	changed := r.Plan.Rewrites || c.Inserted+c.Updated+c.Deleted+c.Discarded > 0 || len(c.AddedColumns)+len(c.WidenedColumns) > 0
	return changed || r.State != Done || !n.OnlyIfChanged
}

// RunsOwingNotices returns a page of such runs, newest first. after is the last run of the page before, or "".
func (s *Store) RunsOwingNotices(ctx context.Context, after string, limit int) ([]*Run, error) {
	q := datastore.NewQuery(runKind).FilterField(owedProperty, "=", true).Order("__key__").Limit(limit)
	if after != "" {
		q = q.FilterField("__key__", ">", runKey(after))
	}
	return query[*Run](ctx, s, q)
}
