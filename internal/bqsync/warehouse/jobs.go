package warehouse

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"strings"
	"time"

	"cloud.google.com/go/bigquery"
	"github.com/googleapis/gax-go/v2"

	"github.com/kindsync/kindsync/internal/bqsync/bqname"
	"github.com/kindsync/kindsync/internal/problem"
)

const (
	// A job that fails for a transient reason is retried once, after jobPause. Longer waits are up to the caller.
	jobAttempts = 2
	jobPause    = time.Second

	longestPoll = 2 * time.Second
)

// A Role says what a publishing job does. It is empty for the MERGE and for the steps of a swap.
type Role string

// The roles.
const (
	Purges  Role = "purge"
	Rescues Role = "rescue"
	// Prepares is for a job that changes only a change log or an archive.
	Prepares Role = "prepare"
)

// A Job is a statement or a table copy, in a form that can be stored and submitted again.
type Job struct {
	SQL        string     `json:"sql,omitempty"`
	Parameters Parameters `json:"parameters,omitzero"`

	// In a copy job, From atomically replaces the contents and schema of To.
	From bqname.Ref `json:"from,omitzero"`
	To   bqname.Ref `json:"to,omitzero"`

	// Into is an empty table for a query's result, which would otherwise last only a day.
	Into bqname.Ref `json:"into,omitzero"`
	Role Role       `json:"role,omitempty"`
	// Attempts overrides jobAttempts, for a job that format 1 may have submitted more often.
	Attempts int `json:"attempts,omitempty"`
	// Key encrypts a query's result, or the table that a copy replaces.
	Key KMSKey `json:"kmsKey,omitempty"`
}

// A JobID names a job.
type JobID struct {
	ID       string `json:"id"`
	Location string `json:"location"`
}

func (id JobID) ofAttempt(n int) JobID {
	return JobID{ID: fmt.Sprintf("%s_%d", id.ID, n), Location: id.Location}
}

// A Result describes what a successful job did.
type Result struct {
	JobID
	Inserted, Updated, Deleted int64
	BytesBilled                int64
	Ended                      time.Time
}

// An OutageError reports that every attempt at a job has failed for a transient reason. None of those attempts can still take effect.
type OutageError struct {
	Message string
	// UnseenRows means that the job could not see all the rows that were staged for it.
	UnseenRows bool
}

func (e *OutageError) Error() string { return e.Message }

// Run runs a job exactly once, however many workers call it, and waits for it. Every worker tries the same job IDs in the same order, and
// moves to the next only after it has seen the previous one fail.
func (w *Warehouse) Run(ctx context.Context, id JobID, job Job) (Result, error) {
	for attempt := 1; ; attempt++ {
		attemptID := id.ofAttempt(attempt)
		status, err := w.submitAndWait(ctx, attemptID, job)
		if err != nil {
			return Result{}, err
		}
		failure, failed := errors.AsType[*bigquery.Error](status.Err())
		if !failed {
			return resultOf(attemptID, status), nil
		}
		if err := explainJob(attemptID, failure); problem.From(err) != nil || attempt == cmp.Or(job.Attempts, jobAttempts) {
			return Result{}, err
		}
		if err := gax.Sleep(ctx, jobPause); err != nil {
			return Result{}, err
		}
	}
}

// Await waits until every job that Run has submitted under id has ended, and reports whether there was any. It ignores the jobs' own
// errors.
func (w *Warehouse) Await(ctx context.Context, id JobID) (found bool, err error) {
	for attempt := 1; attempt <= jobAttempts; attempt++ {
		running, err := w.findJob(ctx, id.ofAttempt(attempt))
		if hasStatus(err, http.StatusNotFound) {
			break
		}
		if err != nil {
			return found, explain("read a job", err)
		}
		if _, err := waitFor(ctx, running, time.Now()); err != nil {
			return true, err
		}
		found = true
	}
	return found, nil
}

// explainJob returns a problem or an OutageError.
func explainJob(id JobID, failure *bigquery.Error) error {
	doing := "run job " + id.ID
	outage := &OutageError{Message: fmt.Sprintf("BigQuery could not %s (%s): %.1000s", doing, failure.Reason, failure.Message)}
	switch p := problemOf(doing, failure.Reason, failure.Message); {
	case strings.Contains(failure.Message, unseenRows):
		return &OutageError{Message: unseenRows, UnseenRows: true}
	case failure.Reason == "stopped":
		return problem.New(problem.Permanent, outage.Message, "That job had no effect. Run again.")
	case p != nil && !strings.Contains(failure.Message, "concurrent update"): // BigQuery reports a conflict with another statement as an invalid query
		return p
	}
	return outage
}

// withCallTimeout makes a call, and cancels it after callTime.
func withCallTimeout[T any](ctx context.Context, call func(context.Context) (T, error)) (T, error) {
	ctx, cancel := context.WithTimeout(ctx, callTime)
	defer cancel()
	return call(ctx)
}

func (w *Warehouse) submitAndWait(ctx context.Context, id JobID, job Job) (*bigquery.JobStatus, error) {
	started := time.Now()
	running, err := withCallTimeout(ctx, func(ctx context.Context) (*bigquery.Job, error) { return w.submit(ctx, id, job) })
	if err != nil {
		// Whatever the error, the job may exist: a reply was lost, or another worker came first.
		var findErr error
		running, findErr = w.findJob(ctx, id)
		if hasStatus(findErr, http.StatusNotFound) && !hasStatus(err, http.StatusConflict) {
			return nil, explain("start a job", err)
		}
		if hasStatus(findErr, http.StatusForbidden) {
			return nil, explain("read a job", findErr)
		}
		if findErr != nil {
			return nil, fmt.Errorf("find job %s: %w", id.ID, findErr)
		}
	}
	return waitFor(ctx, running, started)
}

// waitFor polls a job until it ends. It avoids Job.Wait, which mistakes some failed jobs for failed calls and retries them for ever.
func waitFor(ctx context.Context, running *bigquery.Job, started time.Time) (status *bigquery.JobStatus, err error) {
	status = running.LastStatus()
	for status == nil || !status.Done() {
		if err := gax.Sleep(ctx, min(longestPoll, 5*time.Millisecond+time.Since(started)/8)); err != nil {
			return nil, err
		}
		if status, err = withCallTimeout(ctx, running.Status); err != nil {
			return nil, fmt.Errorf("wait for job %s: %w", running.ID(), err)
		}
	}
	return status, nil
}

func (w *Warehouse) findJob(ctx context.Context, id JobID) (*bigquery.Job, error) {
	return withCallTimeout(ctx, func(ctx context.Context) (*bigquery.Job, error) {
		return w.client.JobFromIDLocation(ctx, id.ID, id.Location)
	})
}

func (w *Warehouse) submit(ctx context.Context, id JobID, job Job) (*bigquery.Job, error) {
	config := bigquery.JobIDConfig{JobID: id.ID, Location: id.Location}
	labels := map[string]string{OwnerLabel: "run"}
	if job.SQL == "" {
		copier := w.table(job.To).CopierFrom(w.table(job.From))
		copier.JobIDConfig, copier.Labels, copier.DestinationEncryptionConfig = config, labels, job.Key.Config()
		copier.WriteDisposition, copier.CreateDisposition = bigquery.WriteTruncate, bigquery.CreateNever
		return copier.Run(ctx)
	}
	query := w.client.Query(job.SQL)
	query.JobIDConfig, query.Labels, query.Parameters = config, labels, job.Parameters.list()
	query.DestinationEncryptionConfig = job.Key.Config()
	if job.Into != (bqname.Ref{}) {
		query.Dst, query.WriteDisposition, query.CreateDisposition = w.table(job.Into), bigquery.WriteAppend, bigquery.CreateNever
	}
	return query.Run(ctx)
}

func resultOf(id JobID, status *bigquery.JobStatus) Result {
	result := Result{JobID: id}
	if status.Statistics == nil {
		return result
	}
	result.Ended = status.Statistics.EndTime
	if query, ok := status.Statistics.Details.(*bigquery.QueryStatistics); ok {
		result.BytesBilled = query.TotalBytesBilled
		if dml := query.DMLStats; dml != nil {
			result.Inserted, result.Updated, result.Deleted = dml.InsertedRowCount, dml.UpdatedRowCount, dml.DeletedRowCount
		}
	}
	return result
}
