package bigquery

import (
	"cmp"
	"context"
	"errors"
	"net/http"
	"regexp"
	"strings"
	"time"

	bq "google.golang.org/api/bigquery/v2"
	"google.golang.org/api/googleapi"
)

var jobName = regexp.MustCompile(`^[\w-]+$`)

type jobID struct{ project, job string }

func (id jobID) String() string { return id.project + ":" + id.job }

type job struct {
	id       jobID
	location string
	config   *bq.JobConfiguration
	created  time.Time
	cancel   context.CancelFunc
	done     chan struct{}
	recorded bool // its SQL is in Server.statements, so a rerun must not add it again

	// Guarded by Server.mu.
	callers int // jobs.query requests that are waiting for the job, or have been told its ID

	// Guarded by Server.mu, and fixed once done is closed.
	ended   time.Time
	outcome outcome
	failure *googleapi.Error
}

// An outcome is what a job has done.
type outcome struct {
	query  *bq.JobStatistics2
	copied *bq.JobStatistics5
	result *tableID
}

func (j *job) reference() *bq.JobReference {
	return &bq.JobReference{ProjectId: j.id.project, JobId: j.id.job, Location: j.location}
}

func (j *job) sql() string {
	if j.config.Query == nil {
		return ""
	}
	return j.config.Query.Query
}

func (j *job) resource() *bq.Job {
	config := *j.config
	r := &bq.Job{
		Kind: "bigquery#job", Id: j.id.project + ":" + j.location + "." + j.id.job, JobReference: j.reference(),
		Configuration: &config, Status: &bq.JobStatus{State: "RUNNING"},
		Statistics: &bq.JobStatistics{
			CreationTime: j.created.UnixMilli(), StartTime: j.created.UnixMilli(), Query: j.outcome.query, Copy: j.outcome.copied,
		},
	}
	if !j.ended.IsZero() {
		r.Status.State, r.Statistics.EndTime = "DONE", j.ended.UnixMilli()
	}
	if j.outcome.query != nil {
		r.Statistics.TotalBytesProcessed = j.outcome.query.TotalBytesProcessed
	}
	if j.outcome.result != nil {
		query := *config.Query
		query.DestinationTable, config.Query = j.outcome.result.reference(), &query
	}
	if j.failure != nil {
		r.Status.ErrorResult = &bq.ErrorProto{Reason: j.failure.Errors[0].Reason, Message: cmp.Or(j.failure.Message, j.failure.Errors[0].Message)}
		r.Status.Errors = []*bq.ErrorProto{r.Status.ErrorResult}
	}
	return r
}

func (j *job) summary() Job {
	summary := Job{ID: j.id.job, SQL: j.sql(), Done: !j.ended.IsZero()}
	if j.failure != nil {
		summary.Error = j.failure.Errors[0].Reason + ": " + j.failure.Message
	}
	if j.config.Copy != nil {
		summary.Type, summary.Key = "COPY", keyName(j.config.Copy.DestinationEncryptionConfiguration)
	} else if q := j.outcome.query; q != nil {
		summary.Key = keyName(j.config.Query.DestinationEncryptionConfiguration)
		summary.Type, summary.BytesProcessed, summary.BytesBilled = q.StatementType, q.TotalBytesProcessed, q.TotalBytesBilled
		if dml := q.DmlStats; dml != nil {
			summary.Inserted, summary.Updated, summary.Deleted = dml.InsertedRowCount, dml.UpdatedRowCount, dml.DeletedRowCount
		}
	}
	return summary
}

func (s *Server) jobResource(j *job) *bq.Job {
	s.mu.Lock()
	defer s.mu.Unlock()
	return j.resource()
}

func (s *Server) insertJob(r request) (any, error) {
	var body bq.Job
	if err := decode(r.body, &body); err != nil {
		return nil, err
	}
	if config := body.Configuration; config != nil && config.Query != nil {
		markEmptyParams(r.body, config.Query.QueryParameters)
	}
	ref := cmp.Or(body.JobReference, &bq.JobReference{})
	j, err := s.submit(r.Context(), jobID{r.PathValue("project"), ref.JobId}, ref.Location, body.Configuration)
	if err != nil {
		return nil, err
	}
	return s.jobResource(j), nil
}

func checkJob(id jobID, config *bq.JobConfiguration) error {
	switch {
	case !jobName.MatchString(id.job) || len(id.job) > maxNameBytes:
		return errInvalid("Invalid job ID %q. Job IDs must be alphanumeric (plus underscores and dashes) and must be at most 1024 characters long.", id.job)
	case config != nil && (config.Load != nil || config.Extract != nil):
		return errUnimplemented("load and extract jobs")
	case config == nil || (config.Query == nil) == (config.Copy == nil):
		return errInvalid("A job must have exactly one job-specific configuration")
	case config.Copy != nil:
		config.JobType = "COPY"
		return cmp.Or(checkLabels(config.Labels), checkCopy(config))
	}
	config.JobType = "QUERY"
	return cmp.Or(checkLabels(config.Labels), checkQuery(config.Query))
}

// submit starts a job, or carries out a dry run.
func (s *Server) submit(ctx context.Context, id jobID, location string, config *bq.JobConfiguration) (*job, error) {
	id.job = cmp.Or(id.job, s.unique("job_"))
	if err := checkJob(id, config); err != nil {
		return nil, err
	}
	j := &job{id: id, location: location, config: config, created: time.Now(), done: make(chan struct{})}
	if location == "" {
		j.location = s.inferLocation(j)
	}
	if config.DryRun {
		var err error
		j.outcome, err = rerunning(ctx, func() (outcome, error) { return s.dryRun(ctx, j) })
		j.ended = time.Now()
		close(j.done)
		return j, err
	}
	faults := s.currentFaults()
	if err := s.launch(j, faults, s.drawFailure(faults)); err != nil {
		return nil, err
	}
	if s.strikes(faults.LostJobReplyRate) {
		return nil, errBackend()
	}
	return j, nil
}

func (s *Server) launch(j *job, faults Faults, injected error) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.ctx.Err() != nil {
		return errBackend()
	}
	if s.jobs[j.id] != nil {
		return errDuplicate("Job", j.id)
	}
	s.jobs[j.id], s.jobOrder = j, append(s.jobOrder, j)
	ctx, cancel := context.WithCancel(s.ctx)
	j.cancel = cancel
	s.workers.Go(func() {
		defer cancel()
		outcome, err := s.runInTime(ctx, j, faults, injected)
		s.mu.Lock()
		defer s.mu.Unlock()
		j.outcome, j.ended = outcome, time.Now()
		if err != nil {
			j.failure = asAPIError(err)
		}
		close(j.done)
	})
	return nil
}

// runInTime stops a job once its jobTimeoutMs has passed.
func (s *Server) runInTime(ctx context.Context, j *job, faults Faults, injected error) (outcome, error) {
	if j.config.JobTimeoutMs <= 0 {
		return s.run(ctx, j, faults, injected)
	}
	limit := time.Duration(j.config.JobTimeoutMs) * time.Millisecond
	ctx, cancel := context.WithTimeout(ctx, limit)
	defer cancel()
	out, err := s.run(ctx, j, faults, injected)
	if err != nil && errors.Is(ctx.Err(), context.DeadlineExceeded) {
		err = apiError(http.StatusBadRequest, "stopped", "Job execution was cancelled: Job timed out after %v", limit)
	}
	return out, err
}

func (s *Server) run(ctx context.Context, j *job, faults Faults, injected error) (outcome, error) {
	var early *changes
	if faults.ConcurrentInserts && j.config.Query != nil {
		early, _ = rerunning(ctx, func() (*changes, error) { return s.planEarly(ctx, j) }) // runQuery meets any error again, and reports it
	}
	err := sleep(ctx, faults.JobDelay)
	if err == nil {
		err = s.consult(ctx, Call{Method: "jobs.run", Project: j.id.project, JobID: j.id.job, SQL: j.sql()})
	}
	if early != nil {
		defer s.database.drop(early.relation)
	}
	if err := cmp.Or(err, ctx.Err(), injected); err != nil {
		return outcome{}, err
	}
	return rerunning(ctx, func() (outcome, error) {
		if j.config.Copy != nil {
			return s.runCopy(ctx, j)
		}
		return s.runQuery(ctx, j, early)
	})
}

// findJob finds a request's job. As in BigQuery, the request must name the job's location unless that is US or EU.
func (s *Server) findJob(r request) (*job, error) {
	id := jobID{r.PathValue("project"), r.PathValue("job")}
	s.mu.Lock()
	defer s.mu.Unlock()
	if j := s.jobs[id]; j != nil {
		asked, actual := strings.ToUpper(r.param("location")), strings.ToUpper(j.location)
		if asked == actual || asked == "" && (actual == "US" || actual == "EU") {
			return j, nil
		}
	}
	return nil, errNotFound("Job", id)
}

func (s *Server) getJob(r request) (any, error) {
	j, err := s.findJob(r)
	if err != nil {
		return nil, err
	}
	return s.jobResource(j), nil
}

func (s *Server) cancelJob(r request) (any, error) {
	j, err := s.findJob(r)
	if err != nil {
		return nil, err
	}
	j.cancel()
	return &bq.JobCancelResponse{Kind: "bigquery#jobCancelResponse", Job: s.jobResource(j)}, nil
}
