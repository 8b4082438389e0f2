package parallel_test

import (
	"context"
	"errors"
	"sync/atomic"
	"testing"

	"github.com/kindsync/kindsync/internal/parallel"
)

func TestAllGoesOnAfterAFailureAndReportsEveryOne(t *testing.T) {
	first, last := errors.New("first"), errors.New("last")
	results := make([]error, 3*parallel.Limit)
	results[0], results[len(results)-1] = first, last
	var uncancelled atomic.Int64
	err := parallel.All(t.Context(), results, func(ctx context.Context, result error) error {
		if ctx.Err() == nil {
			uncancelled.Add(1)
		}
		return result
	})
	if !errors.Is(err, first) || !errors.Is(err, last) || uncancelled.Load() != int64(len(results)) {
		t.Errorf("got %v after %d visits, want both errors after %d", err, uncancelled.Load(), len(results))
	}
}
