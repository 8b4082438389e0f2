package admin

import (
	"context"
	"errors"
	"net/http"
	"time"

	"github.com/kindsync/kindsync/internal/httpapi/web"
	"github.com/kindsync/kindsync/internal/parallel"
)

// Google's clients retry for minutes while a backend is down, and a plain timeout would also end work that is only slow.
// So a request that has lasted pingAfter pings its backends, and ends if one of them does not answer within pingTimeout.
const pingAfter, pingTimeout = time.Second, 3500 * time.Millisecond

// A backend is a service that a page needs.
type backend struct {
	name    string
	answers func(context.Context) bool
}

func notAnswering(name string) *web.Refusal {
	return web.Refuse(http.StatusServiceUnavailable, name+" is not answering",
		"Try again in a moment. If you were changing something, look first at whether that took effect.")
}

// watched returns the request with a context that ends once one of the backends is found to be down.
func watched(r *http.Request, backends []backend) (_ *http.Request, stop func()) {
	ctx, cancel := context.WithCancelCause(r.Context())
	timer := time.AfterFunc(pingAfter, func() {
		for ctx.Err() == nil {
			if down := ping(ctx, backends); down != nil {
				cancel(down)
			}
			select {
			case <-ctx.Done():
			case <-time.After(pingAfter):
			}
		}
	})
	return r.WithContext(ctx), func() { timer.Stop(); cancel(nil) }
}

func ping(ctx context.Context, backends []backend) error {
	ctx, cancel := context.WithTimeout(ctx, pingTimeout)
	defer cancel()
	return parallel.Each(ctx, backends, func(ctx context.Context, _ int, b backend) error {
		if !b.answers(ctx) {
			return notAnswering(b.name)
		}
		return nil
	})
}

// outageOf returns why watched has ended the request, or nil.
func outageOf(r *http.Request) *web.Refusal {
	outage, _ := errors.AsType[*web.Refusal](context.Cause(r.Context()))
	return outage
}
