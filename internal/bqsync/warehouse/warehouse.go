// Package warehouse is everything that the service does in BigQuery: tables,
// appended rows, jobs, and the SQL that they run.
package warehouse

import (
	"errors"
	"fmt"
	"net/http"
	"regexp"
	"slices"
	"time"

	"cloud.google.com/go/bigquery"
	storage "cloud.google.com/go/bigquery/storage/apiv1"
	bigqueryapi "google.golang.org/api/bigquery/v2"
	"google.golang.org/api/googleapi"

	"github.com/kindsync/kindsync/internal/bqsync/bqname"
	"github.com/kindsync/kindsync/internal/problem"
)

// callTime limits a call, because the client library retries for ever. A run can then report what it is waiting for.
const callTime = 30 * time.Second

// A Warehouse runs its jobs in the client's project, wherever the tables are.
type Warehouse struct {
	client *bigquery.Client
	rest   *bigqueryapi.Service // for row access policies and masking rules, which the client lacks
	writer *storage.BigQueryWriteClient
	idle   idleConnections
}

// New returns a warehouse that uses the given clients. The caller still has to close them.
func New(client *bigquery.Client, rest *bigqueryapi.Service, writer *storage.BigQueryWriteClient) *Warehouse {
	return &Warehouse{client: client, rest: rest, writer: writer}
}

func (w *Warehouse) dataset(r bqname.Ref) *bigquery.Dataset {
	return w.client.DatasetInProject(r.Project, r.Dataset)
}

func (w *Warehouse) table(r bqname.Ref) *bigquery.Table { return w.dataset(r).Table(r.Table) }

func hasStatus(err error, code int) bool {
	api, ok := errors.AsType[*googleapi.Error](err)
	return ok && api.Code == code
}

// explain turns a failed call into a problem if retrying it cannot help.
func explain(doing string, err error) error {
	if err == nil {
		return nil
	}
	if api, ok := errors.AsType[*googleapi.Error](err); ok {
		var reason string
		if len(api.Errors) > 0 {
			reason = api.Errors[0].Reason
		}
		if p := problemOf(doing, reason, api.Message); p != nil {
			return p
		}
		if refused := api.Code == http.StatusBadRequest || api.Code == http.StatusForbidden; refused && !slices.Contains(transientReasons, reason) {
			kind := problem.Invalid
			if api.Code == http.StatusForbidden {
				kind = problem.Forbidden
			}
			return problem.New(kind, fmt.Sprintf("BigQuery refused to %s (%s): %.1000s", doing, reason, api.Message),
				"Fix the cause that BigQuery gives, check /preflight, and run again.")
		}
	}
	return fmt.Errorf("%s: %w", doing, err)
}

// transientReasons come with a 400 or a 403, yet go away by themselves.
var transientReasons = []string{"rateLimitExceeded", "jobRateLimitExceeded", "backendError", "jobBackendError",
	"internalError", "jobInternalError", "tableUnavailable", "resourceInUse", "quotaExceeded"}

// lastingQuota matches the limits that BigQuery reports as quotas, and that no wait restores.
var lastingQuota = regexp.MustCompile(`(?i)too many partitions|free storage`)

// problemOf returns a problem if the reason is a permanent one, and otherwise nil.
func problemOf(doing, reason, message string) *problem.Error {
	message = fmt.Sprintf("BigQuery could not %s: %.1000s", doing, message)
	if reason == "quotaExceeded" && lastingQuota.MatchString(message) {
		reason = "resourcesExceeded"
	}
	switch reason {
	case "accessDenied", "forbidden", "billingNotEnabled", "accessNotConfigured", "blocked":
		return problem.New(problem.Forbidden, message,
			"Call /preflight with this project and dataset for the command that grants what is missing.")
	case "notFound":
		return problem.New(problem.NotFound, message,
			"Check the project and dataset. If a table was dropped during the run, run again: it is rebuilt.")
	case "resourcesExceeded", "responseTooLarge", "billingTierLimitExceeded", "bytesBilledLimitExceeded":
		return problem.New(problem.OverLimit, message,
			"Raise the limit that BigQuery names, or sync the kind in key ranges, and run again.")
	case "invalid", "invalidQuery", "notImplemented":
		return problem.New(problem.Invalid, message,
			"Undo any change to the table's own columns, or run with rebuild=true.")
	}
	return nil
}
