// Package problem describes failures that a person has to fix, so that retrying them cannot help. The service treats any
// other error as transient.
package problem

import (
	"errors"
	"fmt"
)

// A Kind says what sort of thing went wrong.
type Kind int

// The kinds.
const (
	Permanent   Kind = iota // a backend refuses the work, or cannot do it
	Invalid                 // the request is wrong, whatever the state
	Forbidden               // the service's configuration or permissions forbid the request
	NotFound                // something that the request names does not exist
	Conflict                // the request conflicts with the stored state
	OverLimit               // a quota or a cap is used up
	Unavailable             // the service cannot do this until an operator acts
	Corrupt                 // stored data is not in the form that the service wrote
)

// An Error is safe to show to a caller: it never holds a property's value.
type Error struct {
	Kind    Kind   `json:"-"`
	Message string `json:"message"`
	Remedy  string `json:"remedy"`
}

func (e *Error) Error() string { return e.Message }

// New returns a problem. The remedy tells the user what to do next.
func New(kind Kind, message, remedy string) *Error {
	return &Error{Kind: kind, Message: message, Remedy: remedy}
}

// BadParameter returns an Invalid problem that names the parameter at fault.
func BadParameter(name, cause, remedy string) *Error {
	return New(Invalid, fmt.Sprintf("parameter %s: %s", name, cause), remedy)
}

// From returns the problem that err wraps, or nil.
func From(err error) *Error {
	p, _ := errors.AsType[*Error](err)
	return p
}

// Is reports whether err wraps a problem of that kind.
func Is(err error, kind Kind) bool {
	p := From(err)
	return p != nil && p.Kind == kind
}
