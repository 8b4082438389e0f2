package admit

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"time"

	"github.com/kindsync/kindsync/internal/bqsync/plan"
	"github.com/kindsync/kindsync/internal/bqsync/runstate"
	"github.com/kindsync/kindsync/internal/kv"
	"github.com/kindsync/kindsync/internal/parallel"
	"github.com/kindsync/kindsync/internal/problem"
)

// idempotencyWindow outlasts Cloud Scheduler's retries.
const idempotencyWindow = 48 * time.Hour

func recordKey(requestID, idempotencyKey string) string {
	return fmt.Sprintf("request/%x", sha256.Sum256([]byte(requestID+idempotencyKey)))
}

// Once calls submit with a new run ID. If an identical request with the same non-empty key was accepted before, Once returns that request's
// run instead, without checking or storing anything.
func (g *Gate) Once(ctx context.Context, request plan.Request, idempotencyKey string, submit func(id string) (*runstate.Run, error)) (*runstate.Run, error) {
	if idempotencyKey == "" {
		return submit(runstate.NewRunID())
	}
	key := recordKey(request.ID(), idempotencyKey)
	var id string
	var seen bool
	var earlier []string
	err := parallel.Do(
		func() error {
			return g.Records.Modify(ctx, key, func(entry *kv.KV, exists bool) error {
				if seen = exists; !exists {
					entry.Value, entry.Ttl = []byte(runstate.NewRunID()), idempotencyWindow
				}
				id = string(entry.Value)
				return nil
			})
		},
		func() (err error) { earlier, err = g.runsOfFormat1(ctx, request, idempotencyKey); return err },
	)
	if err != nil {
		return nil, fmt.Errorf("record the request: %w", err)
	}
	if seen {
		earlier = append(earlier, id)
	}
	for _, id := range earlier {
		run, err := g.State.Run(ctx, id)
		if err == nil {
			return run, g.Runs.Launch(ctx, run)
		}
		if !problem.Is(err, problem.NotFound) { // NotFound means that the earlier request was refused or interrupted
			return nil, err
		}
	}
	run, err := submit(id)
	if run != nil && run.ID != id {
		err = errors.Join(err, g.Records.Put(context.WithoutCancel(ctx), &kv.KV{Key: key, Value: []byte(run.ID), Ttl: idempotencyWindow}))
	}
	return run, err
}

func (g *Gate) runsOfFormat1(ctx context.Context, request plan.Request, idempotencyKey string) (ids []string, err error) {
	for _, requestID := range request.Format1IDs() {
		entry, err := g.Records.Find(ctx, recordKey(requestID, idempotencyKey))
		if err == nil {
			ids = append(ids, string(entry.Value))
		} else if !errors.Is(err, kv.NotFound) {
			return nil, err
		}
	}
	return ids, nil
}
