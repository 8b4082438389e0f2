package bigquery

import (
	"cmp"
	"context"
	"net/http"
	"time"

	bq "google.golang.org/api/bigquery/v2"

	"github.com/kindsync/kindsync/internal/sandbox/bigquery/dialect"
)

const defaultWaitMillis = 10000

func (s *Server) query(r request) (any, error) {
	var body bq.QueryRequest
	if err := decode(r.body, &body); err != nil {
		return nil, err
	}
	markEmptyParams(r.body, body.QueryParameters)
	id := jobID{project: r.PathValue("project")}
	if body.RequestId != "" {
		id.job = "job_" + body.RequestId // so that a repeated request finds its job
	}
	j, err := s.submit(r.Context(), id, body.Location, &bq.JobConfiguration{
		DryRun: body.DryRun, Labels: body.Labels, JobTimeoutMs: body.JobTimeoutMs,
		Query: &bq.JobConfigurationQuery{
			Query: body.Query, UseLegacySql: body.UseLegacySql, DefaultDataset: body.DefaultDataset, CreateSession: body.CreateSession,
			ParameterMode: body.ParameterMode, QueryParameters: body.QueryParameters, MaximumBytesBilled: body.MaximumBytesBilled,
		},
	})
	s.mu.Lock()
	if err != nil && asAPIError(err).Code == http.StatusConflict {
		if j, err = s.jobs[id], nil; j == nil {
			err = errBackend() // it has just been abandoned
		}
	}
	if err == nil {
		j.callers++
	}
	s.mu.Unlock()
	if err != nil {
		return nil, err
	}
	defer func() {
		if r.Context().Err() != nil {
			s.abandon(j)
		}
	}()
	want := pageRequest{limit: cmp.Or(max(body.MaxResults, 0), maxPageRows), format: *cmp.Or(body.FormatOptions, &bq.DataFormatOptions{})}
	return s.awaitResults(r.Context(), j, "bigquery#queryResponse", cmp.Or(body.TimeoutMs, defaultWaitMillis), want)
}

// abandon stops a SELECT whose callers have all left without learning its ID. BigQuery would finish
// it, but no caller could see the result, and here it would slow other jobs. A repeated request starts it again.
func (s *Server) abandon(j *job) {
	readOnly := dialect.IsSelect(j.sql())
	s.mu.Lock()
	defer s.mu.Unlock()
	if j.callers--; j.callers == 0 && j.ended.IsZero() && readOnly {
		delete(s.jobs, j.id)
		j.cancel()
	}
}

func (s *Server) getQueryResults(r request) (any, error) {
	j, jobErr := s.findJob(r)
	want, pageErr := r.pageRequest()
	wait, waitErr := r.number("timeoutMs", defaultWaitMillis)
	if err := cmp.Or(jobErr, pageErr, waitErr); err != nil {
		return nil, err
	}
	if j.config.Query == nil {
		return nil, errInvalid("Job %s is not a query", j.id)
	}
	return s.awaitResults(r.Context(), j, "bigquery#getQueryResultsResponse", wait, want)
}

func (s *Server) awaitResults(ctx context.Context, j *job, kind string, waitMillis int64, want pageRequest) (any, error) {
	select {
	case <-j.done:
	case <-time.After(time.Duration(waitMillis) * time.Millisecond):
	case <-ctx.Done():
	}
	response := &bq.QueryResponse{Kind: kind, JobReference: j.reference(), Location: j.location, ForceSendFields: []string{"JobComplete"}}
	select {
	case <-j.done:
	default:
		return response, nil
	}
	if j.failure != nil {
		return nil, j.failure
	}
	stats := j.outcome.query
	response.JobComplete, response.Schema = true, stats.Schema
	response.TotalBytesProcessed, response.TotalBytesBilled = stats.TotalBytesProcessed, stats.TotalBytesBilled
	if stats.DmlStats != nil {
		response.DmlStats, response.NumDmlAffectedRows = stats.DmlStats, stats.NumDmlAffectedRows
		response.ForceSendFields = append(response.ForceSendFields, "NumDmlAffectedRows")
	}
	if j.outcome.result == nil {
		return response, nil
	}
	p, err := s.readPage(ctx, *j.outcome.result, want)
	if err != nil {
		return nil, err
	}
	return p.within(response)
}
