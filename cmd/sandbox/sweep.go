package main

import (
	"context"
	"log/slog"
	"net/http"
	"time"
)

// sweepInterval is far shorter than a deployment's, so that a user soon sees scheduled runs start.
const sweepInterval = 2 * time.Second

// keepSweeping calls /sweep, as Cloud Scheduler would, until ctx ends. The service logs a sweep that fails.
func keepSweeping(ctx context.Context, serviceURL string) error {
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, serviceURL+"/sweep", nil)
	if err != nil {
		return err
	}
	for {
		select {
		case <-ctx.Done():
			return nil
		case <-time.After(sweepInterval):
		}
		if reply, err := http.DefaultClient.Do(request); err != nil {
			slog.Warn("the sweep could not be called", "error", err)
		} else {
			_ = reply.Body.Close()
		}
	}
}
