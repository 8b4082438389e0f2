package bigquery

import (
	"context"
	"errors"
	"fmt"
	"net/http"

	"github.com/duckdb/duckdb-go/v2"
	"google.golang.org/api/googleapi"

	"github.com/kindsync/kindsync/internal/sandbox/bigquery/dialect"
)

func apiError(code int, reason, format string, args ...any) *googleapi.Error {
	message := fmt.Sprintf(format, args...)
	return &googleapi.Error{Code: code, Message: message, Errors: []googleapi.ErrorItem{{Reason: reason, Message: message}}}
}

func errInvalid(format string, args ...any) error {
	return apiError(http.StatusBadRequest, "invalid", format, args...)
}

func errInvalidQuery(format string, args ...any) error {
	return apiError(http.StatusBadRequest, "invalidQuery", format, args...)
}

func errNotFound(kind string, id fmt.Stringer) error {
	return apiError(http.StatusNotFound, "notFound", "Not found: %s %s", kind, id)
}

func errDuplicate(kind string, id fmt.Stringer) error {
	return apiError(http.StatusConflict, "duplicate", "Already Exists: %s %s", kind, id)
}

func errUnimplemented(what string) error {
	return apiError(http.StatusNotImplemented, "notImplemented", "The BigQuery stand-in does not implement %s", what)
}

func errBackend() error {
	return apiError(http.StatusServiceUnavailable, "backendError", "The service is currently unavailable.")
}

func checkETag(ifMatch, etag string) error {
	if ifMatch != "" && ifMatch != etag {
		return apiError(http.StatusPreconditionFailed, "conditionNotMet", "Precondition check failed.")
	}
	return nil
}

// explain rewrites a DuckDB error so that it shows the user's names, and none of the translated SQL.
func (p *plan) explain(err error) error {
	if duck, ok := errors.AsType[*duckdb.Error](err); ok && asAPIError(err).Errors[0].Reason == "invalidQuery" {
		return errInvalidQuery("%s", p.Explain(duck.Msg))
	}
	return err
}

// asAPIError gives any error the form of the REST API, with at least one item.
func asAPIError(err error) *googleapi.Error {
	if api, ok := errors.AsType[*googleapi.Error](err); ok {
		if len(api.Errors) == 0 {
			return apiError(api.Code, "", "%s", api.Message)
		}
		return api
	}
	refused, isRefusal := errors.AsType[*dialect.Error](err)
	duck, isDuck := errors.AsType[*duckdb.Error](err)
	switch {
	case errors.Is(err, context.Canceled), isDuck && duck.Type == duckdb.ErrorTypeInterrupt:
		return apiError(http.StatusBadRequest, "stopped", "Job execution was cancelled: User requested cancellation")
	case isRefusal && refused.Unimplemented:
		return apiError(http.StatusNotImplemented, "notImplemented", "%v", err)
	case isRefusal, isDuck:
		return apiError(http.StatusBadRequest, "invalidQuery", "%v", err)
	}
	return apiError(http.StatusInternalServerError, "internalError", "%v", err)
}
