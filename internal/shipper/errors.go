package shipper

import (
	"errors"
	"time"
)

// ErrClosed is Send's error once Close has been called, and a Receipt's when
// Close gave up before the batch was exported.
var ErrClosed = errors.New("shipper is closed")

type permanentError struct{ error }

func (e permanentError) Unwrap() error { return e.error }

// Permanent marks an export error that a retry cannot fix. It returns nil for nil.
func Permanent(err error) error {
	if err == nil {
		return nil
	}
	return permanentError{err}
}

// IsPermanent reports whether err, or an error it wraps, came from Permanent.
func IsPermanent(err error) bool {
	_, ok := errors.AsType[permanentError](err)
	return ok
}

type retryAfterError struct {
	error
	delay time.Duration
}

func (e retryAfterError) Unwrap() error { return e.error }

// RetryAfter marks an export error whose next try should come after d, in
// place of the usual pause. Nil stays nil.
func RetryAfter(err error, d time.Duration) error {
	if err == nil {
		return nil
	}
	return retryAfterError{err, d}
}
