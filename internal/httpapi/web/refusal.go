package web

import (
	"errors"
	"fmt"
	"log/slog"
	"net/http"
	"os"
	"time"

	"github.com/kindsync/kindsync/internal/problem"
)

// ReadTimeout is how long a caller may take to send a request, its body included.
const ReadTimeout = 10 * time.Second

var statuses = map[problem.Kind]int{
	problem.Permanent:   http.StatusBadGateway,
	problem.Invalid:     http.StatusBadRequest,
	problem.Forbidden:   http.StatusForbidden,
	problem.NotFound:    http.StatusNotFound,
	problem.Conflict:    http.StatusConflict,
	problem.OverLimit:   http.StatusTooManyRequests,
	problem.Unavailable: http.StatusServiceUnavailable,
	problem.Corrupt:     http.StatusInternalServerError,
}

// A Refusal is the status, message and remedy that a caller gets when a request fails.
type Refusal struct {
	Status  int    `json:"-"`
	Message string `json:"message"`
	Remedy  string `json:"remedy"`
}

func (r *Refusal) Error() string { return r.Message }

// Refuse returns an error that is answered with the given status.
func Refuse(status int, message, remedy string) *Refusal {
	return &Refusal{Status: status, Message: message, Remedy: remedy}
}

// RefusalOf returns the refusal or the problem that err wraps, or nil if it is unexpected.
func RefusalOf(err error) *Refusal {
	if refusal, ok := errors.AsType[*Refusal](err); ok {
		return refusal
	}
	if p := problem.From(err); p != nil {
		return Refuse(statuses[p.Kind], p.Message, p.Remedy)
	}
	return nil
}

// Explain returns the refusal to send for err. The text of an unexpected error can quote data, so it goes only to the log.
func Explain(r *http.Request, err error) *Refusal {
	if refusal := RefusalOf(err); refusal != nil {
		return refusal
	}
	if r.Context().Err() == nil {
		slog.ErrorContext(r.Context(), "request failed", "path", r.URL.Path, "error", err)
	}
	if transient, ok := errors.AsType[*problem.Transient](err); ok {
		return Refuse(http.StatusServiceUnavailable, transient.Message, transient.Remedy+" The service's log and /preflight give the cause.")
	}
	return Refuse(http.StatusServiceUnavailable, describeFailure(err),
		"Try again. If it keeps failing, call /preflight and read the service's log.")
}

// ExplainBody returns why a request's body could not be read.
func ExplainBody(err error) *Refusal {
	if tooLarge, ok := errors.AsType[*http.MaxBytesError](err); ok {
		return Refuse(http.StatusRequestEntityTooLarge, fmt.Sprintf("the request body is larger than %d bytes", tooLarge.Limit), "Send a smaller body.")
	}
	if errors.Is(err, os.ErrDeadlineExceeded) {
		return Refuse(http.StatusRequestTimeout, fmt.Sprintf("the request body did not arrive within %v", ReadTimeout),
			"Check that Content-Length is right, and send the request again.")
	}
	return Refuse(http.StatusBadRequest, "the request body could not be read: "+err.Error(), "Check what was sent, and send it again.")
}
