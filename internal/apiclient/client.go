// Package apiclient calls Kindsync's HTTP API. It signs in, retries calls that fail temporarily, and waits for runs. It
// imports none of the service's packages.
package apiclient

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/httptrace"
	"net/url"
	"strings"
	"sync/atomic"
	"time"

	"cloud.google.com/go/auth"
	"github.com/googleapis/gax-go/v2"
)

const (
	// callTimeout is just over Cloud Run's own limit on a request.
	callTimeout = 11 * time.Minute
	// callRetryLimit is how long a call that keeps failing is retried.
	callRetryLimit = time.Minute
)

// Options say how to reach a service. A loopback address needs none of them.
type Options struct {
	Operator  string // the account to call as
	SignIn    SignIn
	Transport http.RoundTripper
	// Retrying, if it is set, is called with the first failure of each call that is going to be retried.
	Retrying func(error)
}

// A Client calls one service. Its methods return either an *Error or the context's error.
type Client struct {
	address  Address
	operator string
	tokens   auth.TokenProvider // nil on loopback
	http     *http.Client
	retrying func(error)
	reached  atomic.Bool // whether any connection has been made
}

// New returns a client. For a loopback address it looks for no credentials.
func New(address Address, o Options) (*Client, error) {
	c := &Client{address: address, operator: o.Operator, retrying: o.Retrying, http: &http.Client{
		Transport:     o.Transport,
		CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
	}}
	if address.IsLoopback() {
		return c, nil
	}
	var err error
	if c.tokens, err = o.SignIn(o.Operator, address.String()); err != nil {
		return nil, c.signInError(err, false)
	}
	return c, nil
}

// A call is a request that is safe to repeat.
type call struct {
	method, path        string
	query               url.Values
	body                []byte
	contentType         string
	idempotencyKey      string
	timeout, retryLimit time.Duration // zero for the defaults
}

func form(path string, parameters url.Values) call {
	return call{method: http.MethodPost, path: path, body: []byte(encode(parameters)), contentType: "application/x-www-form-urlencoded"}
}

// encode writes a space as %20, since the service refuses a + that could be part of a pattern.
func encode(values url.Values) string { return strings.ReplaceAll(values.Encode(), "+", "%20") }

// A Reply keeps the service's JSON as it was sent, including fields that this client does not know.
type Reply struct {
	JSON json.RawMessage `json:"-"`
}

func (r *Reply) keep(body []byte) { r.JSON = body }

type reply[T any] interface {
	*T
	keep(body []byte)
}

// fetch makes a call and decodes its reply.
func fetch[T any, P reply[T]](ctx context.Context, c *Client, request call) (*T, error) {
	body, err := c.do(ctx, request)
	if err != nil {
		return nil, err
	}
	return decode[T, P](c, body)
}

func decode[T any, P reply[T]](c *Client, body []byte) (*T, error) {
	value := new(T)
	if err := json.Unmarshal(body, value); err != nil {
		return nil, c.unexpectedReply(err.Error())
	}
	P(value).keep(body)
	return value, nil
}

func (c *Client) unexpectedReply(why string) *Error {
	return &Error{Problem: Problem{Message: fmt.Sprintf("the reply from %s is not a Kindsync reply: %s", c.address, why), Remedy: checkAddress}}
}

// do makes a call, and retries it while it fails temporarily.
func (c *Client) do(ctx context.Context, request call) (body []byte, err error) {
	giveUp, retried := time.Now().Add(cmp.Or(request.retryLimit, callRetryLimit)), false
	shouldRetry := func(err error) bool {
		failure, _ := errors.AsType[*Error](err)
		if failure == nil || !failure.temporary || time.Now().After(giveUp) {
			return false
		}
		if !retried && c.retrying != nil {
			c.retrying(err)
		}
		retried = true
		return true
	}
	err = gax.Invoke(ctx, func(ctx context.Context, _ gax.CallSettings) (err error) {
		if body, err = c.once(ctx, request); err != nil && ctx.Err() != nil {
			return ctx.Err()
		}
		return err
	}, gax.WithRetry(func() gax.Retryer {
		return gax.OnErrorFunc(gax.Backoff{Initial: 200 * time.Millisecond, Max: 15 * time.Second, Multiplier: 1.5}, shouldRetry)
	}))
	return body, err
}

func (c *Client) once(ctx context.Context, request call) ([]byte, error) {
	ctx, cancel := context.WithTimeout(ctx, cmp.Or(request.timeout, callTimeout))
	defer cancel()
	target := c.address.String() + request.path
	if len(request.query) > 0 {
		target += "?" + encode(request.query)
	}
	traced := httptrace.WithClientTrace(ctx, &httptrace.ClientTrace{GotConn: func(httptrace.GotConnInfo) { c.reached.Store(true) }})
	r, err := http.NewRequestWithContext(traced, request.method, target, bytes.NewReader(request.body))
	if err != nil {
		return nil, c.networkError(err)
	}
	for name, value := range map[string]string{"Content-Type": request.contentType, "Idempotency-Key": request.idempotencyKey} {
		if value != "" {
			r.Header.Set(name, value)
		}
	}
	if err := c.authorize(ctx, r); err != nil {
		return nil, err
	}
	response, err := c.http.Do(r)
	if err != nil {
		return nil, c.networkError(err)
	}
	defer response.Body.Close()
	body, err := io.ReadAll(response.Body)
	switch {
	case err != nil:
		return nil, c.networkError(err)
	case response.StatusCode >= http.StatusMultipleChoices:
		return nil, errorOf(c.address, response, body)
	}
	return body, nil
}

// networkError describes a failed connection. It is retried only if the address has answered before, because an address
// that never has is probably wrong.
func (c *Client) networkError(cause error) *Error {
	if wrapper, ok := errors.AsType[*url.Error](cause); ok {
		cause = wrapper.Err
	}
	return &Error{temporary: c.reached.Load(), Problem: Problem{
		Message: fmt.Sprintf("no answer from %s: %v", c.address, cause),
		Remedy:  "Check the address and the network, and that the service is running.",
	}}
}
