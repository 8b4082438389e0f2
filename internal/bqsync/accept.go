package bqsync

import (
	"cmp"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"log/slog"
	"time"

	"github.com/kindsync/kindsync/internal/bqsync/runstate"
	"github.com/kindsync/kindsync/internal/kv"
	"github.com/kindsync/kindsync/internal/problem"
)

// idempotencyWindow outlasts Cloud Scheduler's retries.
const idempotencyWindow = 48 * time.Hour

// Submit starts a run, or returns the one that already stands for the request.
// A bad request is a problem, and starts nothing. Requests that are identical
// and share a non-empty idempotencyKey get one run.
func (s *Service) Submit(ctx context.Context, request runstate.Request, idempotencyKey string) (*runstate.Run, error) {
	if idempotencyKey == "" {
		return s.submit(ctx, request, runstate.NewRunID())
	}
	key := fmt.Sprintf("request/%x", sha256.Sum256([]byte(request.ID()+idempotencyKey)))
	var id string
	err := s.backends.Records.Modify(ctx, key, func(entry *kv.KV, exists bool) error {
		if !exists {
			entry.Value, entry.Ttl = []byte(runstate.NewRunID()), idempotencyWindow
		}
		id = string(entry.Value)
		return nil
	})
	if err != nil {
		return nil, fmt.Errorf("record the request: %w", err)
	}
	run, err := s.submit(ctx, request, id)
	if err == nil && run.ID != id {
		err = s.backends.Records.Put(ctx, &kv.KV{Key: key, Value: []byte(run.ID), Ttl: idempotencyWindow})
	}
	return run, err
}

func (s *Service) submit(ctx context.Context, request runstate.Request, id string) (*runstate.Run, error) {
	if request.Kind == runstate.AllKinds {
		return s.submitEveryKind(ctx, request, id)
	}
	c, err := s.check(ctx, request)
	if err != nil {
		return nil, err
	}
	return s.accept(ctx, runstate.Run{
		ID:       id,
		Request:  c.request,
		Source:   c.source,
		Queue:    s.queueOf(c.settings),
		Mode:     requestedMode(c.request, c.settings),
		Warnings: c.request.Warnings,
	}, c.bind)
}

func (s *Service) accept(ctx context.Context, proposed runstate.Run, bind runstate.Binding) (*runstate.Run, error) {
	// A caller that hangs up must not leave a run stored but never enqueued.
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), time.Minute)
	defer cancel()
	run, err := s.backends.State.Accept(ctx, proposed, bind)
	if err != nil {
		return nil, err
	}
	if run.Phase != runstate.Plan {
		return run, nil
	}
	if err := s.wake(ctx, run, ""); err != nil {
		slog.WarnContext(ctx, "a run is stored but not enqueued; the sweep will start it", "run", run.ID, "error", err)
		return nil, err
	}
	return run, nil
}

func (s *Service) queueOf(settings runstate.Settings) string {
	return cmp.Or(settings.Queue, s.config.TasksQueue)
}

func requestedMode(request runstate.Request, settings runstate.Settings) runstate.Mode {
	switch {
	case request.Repair:
		return runstate.Repair
	case request.Verify:
		return runstate.Verify
	case request.Live:
		return runstate.Live
	case request.Keys != nil && request.Keys.Start == request.Keys.End:
		return runstate.OneEntity
	case request.Keys != nil:
		return runstate.KeysInRange
	case settings.Incremental && !request.ForceFull:
		return runstate.Incremental
	}
	return runstate.Full
}

// Cancel ends a run that has not begun to publish, and returns it.
func (s *Service) Cancel(ctx context.Context, id string) (*runstate.Run, error) {
	errAlreadyCancelled := errors.New("already cancelled")
	run, err := s.backends.State.Modify(ctx, id, func(run *runstate.Run) error {
		switch {
		case run.Outcome == runstate.Cancelled:
			return errAlreadyCancelled
		case run.Outcome != "":
			return problem.New(problem.Conflict, fmt.Sprintf("the run has already ended as %s", run.Outcome), "There is nothing to cancel.")
		case run.Phase == runstate.Publish:
			return problem.New(problem.Conflict, "the run is publishing, which cannot be cancelled", "Wait for it to end.")
		}
		run.Step++
		conclude(run, runstate.Cancelled, nil)
		return nil
	})
	if err != nil && !errors.Is(err, errAlreadyCancelled) {
		return nil, err
	}
	if err := s.advance(ctx, run); err != nil {
		return nil, errors.Join(err, s.wake(ctx, run, ""))
	}
	return s.backends.State.Run(ctx, id)
}
