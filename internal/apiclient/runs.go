package apiclient

import (
	"context"
	"crypto/rand"
	"net/http"
	"net/url"
	"time"

	"golang.org/x/sync/errgroup"
)

// A Route starts runs.
type Route string

// The routes that start a run.
const (
	Sync    Route = "/bq/sync/kind"
	Verify  Route = "/bq/verify"
	Compare Route = "/bq/compare"
	Erase   Route = "/bq/erase"
)

const (
	pollTimeout = time.Minute
	// pollRetryLimit is how long Wait goes on when the service does not answer.
	pollRetryLimit = time.Hour
	// longPollWindow is how long after Start the request may be sent again with wait=true. It keeps a request from being
	// repeated long after its settings were checked.
	longPollWindow = 10 * time.Minute
	// childrenAtOnce bounds the calls that fetch the kinds' runs.
	childrenAtOnce = 8
)

// A Started is a run and the request that started it. Wait repeats the request to learn at once when the run ends.
type Started struct {
	*Run
	request call
	at      time.Time
}

// Start starts a run. An idempotency key keeps retries from starting a second one.
func (c *Client) Start(ctx context.Context, route Route, parameters url.Values) (Started, error) {
	request := form(string(route), parameters)
	request.idempotencyKey = rand.Text()
	run, err := c.fetchRun(ctx, request)
	return Started{Run: run, request: request, at: time.Now()}, err
}

// Estimate makes a dry run.
func (c *Client) Estimate(ctx context.Context, route Route, parameters url.Values) (*Estimate, error) {
	request := form(string(route), parameters)
	request.query = url.Values{"dryRun": {"true"}}
	return fetch[Estimate](ctx, c, request)
}

// Run returns a run as it stands.
func (c *Client) Run(ctx context.Context, id string) (*Run, error) {
	return c.fetchRun(ctx, runCall(id))
}

func runCall(id string) call {
	return call{method: http.MethodGet, path: "/runs/" + url.PathEscape(id), timeout: pollTimeout}
}

// Cancel cancels a run that is not yet publishing.
func (c *Client) Cancel(ctx context.Context, id string) (*Run, error) {
	return c.fetchRun(ctx, form(runCall(id).path+"/cancel", nil))
}

func (c *Client) fetchRun(ctx context.Context, request call) (*Run, error) {
	run, err := fetch[Run](ctx, c, request)
	if err == nil && (run.ID == "" || run.State == "") {
		return nil, c.unexpectedReply("it is not a run")
	}
	return run, err
}

// Children returns the run of each of parent.Kinds, in order. It has nil for each kind whose run has not succeeded.
func (c *Client) Children(ctx context.Context, parent *Run) ([]*Run, error) {
	runs := make([]*Run, len(parent.Kinds))
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(childrenAtOnce)
	for i, child := range parent.Kinds {
		if child.Run != "" && child.State == Done {
			group.Go(func() (err error) { runs[i], err = c.Run(ctx, child.Run); return err })
		}
	}
	return runs, group.Wait()
}

// Wait returns the run once it has ended. Until then it passes each state that it sees to watch.
func (c *Client) Wait(ctx context.Context, started Started, watch func(*Run)) (*Run, error) {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	ended := c.longPoll(ctx, started)
	poll := runCall(started.ID)
	poll.retryLimit = pollRetryLimit
	run, phaseBegan := started.Run, time.Now()
	for !run.State.Ended() {
		watch(run)
		select {
		case <-ctx.Done():
			return nil, ctx.Err()
		case <-ended:
		case <-time.After(pollPause(time.Since(phaseBegan))):
		}
		latest, err := c.fetchRun(ctx, poll)
		if err != nil {
			return nil, err
		}
		if latest.Phase != run.Phase {
			phaseBegan = time.Now()
		}
		run = latest
	}
	return run, nil
}

// longPoll sends the run's request again with wait=true. The idempotency key selects the same run, and the service
// answers when that run ends. The answer only brings the next poll forward, so a failure does no harm.
func (c *Client) longPoll(ctx context.Context, started Started) <-chan struct{} {
	answered := make(chan struct{}, 1)
	if started.State.Ended() || time.Since(started.at) > longPollWindow {
		return answered
	}
	started.request.query = url.Values{"wait": {"true"}}
	go func() {
		_, _ = c.once(ctx, started.request)
		answered <- struct{}{}
	}()
	return answered
}

// pollPause grows as a phase goes on, since each poll bills a Datastore read for each of the run's ranges.
func pollPause(inPhase time.Duration) time.Duration {
	return min(200*time.Millisecond+inPhase/10, 5*time.Second)
}
