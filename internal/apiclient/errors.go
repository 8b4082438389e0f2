package apiclient

import (
	"encoding/json"
	"fmt"
	"net/http"
)

// A Problem is what is wrong, and what to do about it.
type Problem struct {
	Message string `json:"message"`
	Remedy  string `json:"remedy"`
}

// An Error is a call that did not succeed.
type Error struct {
	Problem
	// Refused means that the service understood the request, and did nothing.
	Refused bool

	status    int
	body      []byte
	temporary bool
}

func (e *Error) Error() string { return e.Message }

// errorOf turns an unsuccessful reply into an Error. The reply may come from Cloud Run or a proxy instead of the service.
func errorOf(address Address, response *http.Response, body []byte) *Error {
	status := response.StatusCode
	e := &Error{status: status, body: body,
		temporary: status >= http.StatusInternalServerError || status == http.StatusTooManyRequests || status == http.StatusRequestTimeout}
	var reply struct{ Error Problem }
	if json.Unmarshal(body, &reply) == nil && reply.Error.Message != "" {
		e.Problem, e.Refused = reply.Error, !e.temporary && status != http.StatusUnauthorized
		return e
	}
	e.Message = fmt.Sprintf("%s answered %d %s", address, status, http.StatusText(status))
	switch {
	case e.temporary:
		e.Remedy = "Try again. If it keeps failing, read the service's logs."
	case status == http.StatusUnauthorized || status == http.StatusForbidden:
		e.Remedy = "Check that the address is the API's, and that the operator account has the role run.invoker on it."
	case status < http.StatusBadRequest:
		e.Remedy = "Redirects are not followed. " + checkAddress
	default:
		e.Remedy = checkAddress
	}
	return e
}

const checkAddress = "Check that the address is the one that `make deploy` or the sandbox printed for the API, and not the admin page's."
