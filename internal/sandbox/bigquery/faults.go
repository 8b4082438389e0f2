package bigquery

import (
	"cmp"
	"net/http"
	"slices"
	"time"
)

// Faults are the failures and delays of BigQuery that a Server can inject. The zero value has
// none. A rate is a probability from 0 to 1.
type Faults struct {
	// Latency delays every call. Pipelined appends wait side by side.
	Latency time.Duration
	// TransientRate fails calls before they act: with 503 or 403
	// rateLimitExceeded over REST, and UNAVAILABLE over gRPC.
	TransientRate float64

	// NewTableNotFound is how long Storage Write answers NOT_FOUND for a new table.
	NewTableNotFound time.Duration
	// SchemaDelay is how long appends go on seeing a table's earlier schema.
	SchemaDelay time.Duration
	// RejectAppendRate answers appends with INTERNAL, storing nothing and keeping the connection.
	RejectAppendRate float64
	// RejectRowsContaining makes each row that holds these bytes a row error, which rejects its batch.
	RejectRowsContaining string
	// FirstRowErrorOnly reports only one bad row of a rejected batch.
	FirstRowErrorOnly bool
	// LostAppendReplyRate stores an append and then breaks the connection with UNAVAILABLE.
	LostAppendReplyRate float64
	// HiddenRowRate acknowledges an append and keeps one of its rows from every reader.
	// HideRowsContaining does that to each row that holds these bytes.
	HiddenRowRate      float64
	HideRowsContaining string
	// HiddenFor is how long such a row stays unseen. Zero means forever, unless RevealRows is called.
	HiddenFor time.Duration
	// StreamingBuffer is how long after insertAll a table's rows cannot be updated or deleted.
	StreamingBuffer time.Duration

	// LimitMetadataUpdates refuses a table's sixth metadata update (51st if it
	// is partitioned) within MetadataWindow, which defaults to 10 seconds.
	LimitMetadataUpdates bool
	MetadataWindow       time.Duration
	// StaleETagRate changes a table's etag just before a conditional update.
	StaleETagRate float64

	// LostJobReplyRate starts a job and then answers 503.
	LostJobReplyRate float64
	// JobFailureRate ends jobs with jobBackendError, having changed nothing.
	JobFailureRate float64
	// Outage fails every new job, changing nothing. It begins when the faults are
	// set or, with an OutageRate, at each job that the rate strikes.
	Outage     Outage
	OutageRate float64
	// OutageFor is how long an outage lasts. Zero is until the faults are replaced.
	OutageFor time.Duration
	// JobDelay keeps a job RUNNING for this long before it takes effect.
	JobDelay time.Duration
	// ConcurrentInserts makes DML read its tables before JobDelay. If it then only
	// inserts, it conflicts with nothing, so two MERGEs can both insert one key.
	ConcurrentInserts bool
}

// An Outage is the reason that jobs fail with while it lasts.
type Outage string

// The outages. Each accepts a job and then fails it.
const (
	BackendError    Outage = "backendError"
	JobBackendError Outage = "jobBackendError"
	QuotaExceeded   Outage = "quotaExceeded"
)

func (o Outage) failure() error {
	switch o {
	case BackendError:
		return errBackend()
	case QuotaExceeded:
		return apiError(http.StatusForbidden, string(o), "Quota exceeded: Your project exceeded its quota for jobs.")
	}
	return apiError(http.StatusBadRequest, string(o), "The job encountered an error during execution. Retrying the job may solve the problem.")
}

// SetFaults replaces the faults in force, which ends an outage. Hidden rows stay hidden.
func (s *Server) SetFaults(faults Faults) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.faults, s.outageBegan = faults, time.Time{}
	if faults.OutageRate == 0 {
		s.outageBegan = time.Now()
	}
}

// drawFailure returns the injected error with which a job submitted now will fail, or nil.
func (s *Server) drawFailure(faults Faults) error {
	begins, fails := s.strikes(faults.OutageRate), s.strikes(faults.JobFailureRate)
	s.mu.Lock()
	defer s.mu.Unlock()
	lasts := !s.outageBegan.IsZero() && (faults.OutageFor == 0 || time.Since(s.outageBegan) < faults.OutageFor)
	if begins && !lasts {
		s.outageBegan, lasts = time.Now(), true
	}
	switch {
	case lasts && faults.Outage != "":
		return faults.Outage.failure()
	case fails:
		return JobBackendError.failure()
	}
	return nil
}

func (s *Server) currentFaults() Faults {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.faults
}

// strikes draws whether a fault with this rate happens now.
func (s *Server) strikes(rate float64) bool {
	if rate <= 0 {
		return false
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.random.Float64() < rate
}

func (s *Server) transientError() error {
	if s.strikes(0.5) {
		return errBackend()
	}
	return apiError(http.StatusForbidden, "rateLimitExceeded", "Exceeded rate limits: too many api requests per user per method")
}

// spendUpdate counts a metadata update, or refuses it. The caller holds s.mu.
func (s *Server) spendUpdate(t *table) error {
	limit := 5
	if t.meta.TimePartitioning != nil {
		limit = 50
	}
	window := cmp.Or(s.faults.MetadataWindow, 10*time.Second)
	t.updates = slices.DeleteFunc(t.updates, func(at time.Time) bool { return time.Since(at) >= window })
	if s.faults.LimitMetadataUpdates && len(t.updates) >= limit {
		return apiError(http.StatusForbidden, "rateLimitExceeded", "Exceeded rate limits: too many table update operations for this table")
	}
	t.updates = append(t.updates, time.Now())
	return nil
}
