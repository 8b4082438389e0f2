package bigquery

import (
	"context"
	"maps"
	"slices"

	bq "google.golang.org/api/bigquery/v2"
)

// A Call is a request that is about to be served.
type Call struct {
	// Method is a REST method such as "tables.patch" or "jobs.insert", or
	// "GetWriteStream", or "AppendRows" for each request on a stream. It is
	// "jobs.run" when an accepted job is about to take effect.
	Method string
	// Project, Dataset and Table name the resource, as far as the call has one.
	// For a job they name its destination table, if it has one.
	Project, Dataset, Table string
	JobID                   string
	SQL                     string
	// Rows is the size of an append.
	Rows int
}

// Intercept has f see every call first; nil removes it. f may block. An error
// from f fails the call: a *googleapi.Error over REST, a gRPC status on a
// stream, which it ends. For "jobs.run" the error becomes the job's errorResult.
func (s *Server) Intercept(f func(ctx context.Context, call Call) error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.intercept = f
}

func (s *Server) consult(ctx context.Context, call Call) error {
	s.mu.Lock()
	intercept := s.intercept
	s.mu.Unlock()
	if intercept == nil {
		return nil
	}
	return intercept(ctx, call)
}

// admit counts a call. It returns an error if the interceptor or the TransientRate fault fails the call.
func (s *Server) admit(ctx context.Context, call Call) error {
	s.count(func(stats *Stats) { stats.Calls[call.Method]++ })
	if err := s.consult(ctx, call); err != nil {
		return err
	}
	if s.strikes(s.currentFaults().TransientRate) {
		return s.transientError()
	}
	return nil
}

// Stats is what a Server has been asked to do so far.
type Stats struct {
	// Calls counts requests by Call.Method, failed ones included.
	Calls map[string]int
	// Jobs lists the jobs in order of arrival, without dry runs.
	Jobs                        []Job
	BytesProcessed, BytesBilled int64
	// RowsAppended and BytesAppended count what Storage Write stored; RowsInserted, what insertAll did.
	RowsAppended, BytesAppended, RowsInserted int64
	// RowsHidden counts the appended rows that a fault has hidden, for a while or forever.
	RowsHidden int64
	// OpenConnections counts the AppendRows streams open now; Connections, all there have been.
	OpenConnections, Connections int
}

// A Job summarizes a query or copy job.
type Job struct {
	ID string
	// Type is COPY, or a query's statement type such as MERGE once that is known.
	Type  string
	SQL   string
	Key   string // the encryption key of its result or destination, if it names one
	Done  bool
	Error string // why it failed, if it did
	// BytesProcessed is what a query read, before billing rounds that up.
	BytesProcessed, BytesBilled int64
	Inserted, Updated, Deleted  int64
}

// Stats returns a snapshot.
func (s *Server) Stats() Stats {
	s.mu.Lock()
	defer s.mu.Unlock()
	stats := s.stats
	stats.Calls = maps.Clone(stats.Calls)
	for _, j := range s.jobOrder {
		summary := j.summary()
		stats.Jobs = append(stats.Jobs, summary)
		stats.BytesProcessed += summary.BytesProcessed
		stats.BytesBilled += summary.BytesBilled
	}
	return stats
}

func (s *Server) count(update func(*Stats)) {
	s.mu.Lock()
	defer s.mu.Unlock()
	update(&s.stats)
}

// A Statement is a SQL text that was executed, or accepted as a view's query. Its contents must not be changed.
type Statement struct {
	SQL        string
	Parameters []*bq.QueryParameter
	// Tables holds the schema that each table it names had then, by "project.dataset.table".
	// That includes views, with the columns that their queries gave then, and the tables behind them.
	Tables map[string]*bq.TableSchema
	// Views lists which of the Tables are views.
	Views []string
	// Defines names the view whose query this is, if it is one.
	Defines string
}

// record adds a statement, with the tables of its plan.
func (s *Server) record(p *plan, statement Statement) {
	statement.Tables = map[string]*bq.TableSchema{}
	if _, version, err := s.lookUp(p.target); err == nil {
		statement.Tables[p.target.path()] = version.schema
	}
	for id, use := range p.tables {
		statement.Tables[id.path()] = use.version.schema
	}
	for id, use := range p.views {
		statement.Tables[id.path()] = &bq.TableSchema{Fields: schemaOf(use.Fields...)}
		statement.Views = append(statement.Views, id.path())
	}
	slices.Sort(statement.Views)
	s.mu.Lock()
	defer s.mu.Unlock()
	s.statements = append(s.statements, statement)
}

// Statements returns the statements executed so far, in order.
func (s *Server) Statements() []Statement {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.Clone(s.statements)
}
