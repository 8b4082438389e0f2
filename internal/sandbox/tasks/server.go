// Package tasks is a local, in-memory stand-in for Cloud Tasks.
//
// It serves the v2 gRPC API on a loopback port and delivers HTTP tasks to
// loopback addresses only. It refuses what the service refuses, and answers
// Unimplemented for what it lacks, such as App Engine targets and IAM policies.
package tasks

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"math/rand/v2"
	"net"
	"net/http"
	"path"
	"slices"
	"sync"
	"time"

	pb "cloud.google.com/go/cloudtasks/apiv2/cloudtaskspb"
	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/proto"

	"github.com/kindsync/kindsync/internal/sandbox/tasks/loopback"
)

const maxCallDeadline = 30 * time.Second

// Options configure a Server. The limits apply to queues that set none of their own.
type Options struct {
	// Seed fixes generated task names and the sequence of injected faults.
	Seed int64
	// MaxAttempts defaults to 100; -1 is unlimited.
	MaxAttempts int
	// MinBackoff and MaxBackoff default to 20 ms and 5 s, far below the service's, so that local runs are quick.
	MinBackoff, MaxBackoff time.Duration
	// MaxConcurrent is how many of a queue's tasks run at once. The default is 1,000.
	MaxConcurrent int
	// SignToken makes the ID token for tasks that ask for one. Without it they carry none.
	SignToken func(email, audience string) string
}

// Faults are things the service may do and seldom does. Each float64 is a
// probability from 0 to 1. The zero value injects nothing.
type Faults struct {
	// Duplicates delivers a task once more after it was acknowledged.
	Duplicates float64
	// Overlaps sends a second copy alongside an attempt.
	Overlaps float64
	// Dropped deletes a task undelivered, as if every retry had failed.
	Dropped float64
	// Unavailable fails any call before it has an effect.
	Unavailable float64
	// LostReplies creates a task and then reports UNAVAILABLE.
	LostReplies float64
	// MaxDelay holds each attempt back for a random time up to this, which reorders them.
	MaxDelay time.Duration
	// DispatchDeadline shortens every task's deadline, which the API keeps above 15 s.
	DispatchDeadline time.Duration
	// Latency delays every call.
	Latency time.Duration
}

// Stats count what a Server has done since it started.
type Stats struct {
	// Created counts accepted tasks, and Dropped those given up on.
	Created, Dropped int64
	// Dispatched counts HTTP requests, retries and duplicates included.
	Dispatched int64
	// ByTarget splits Dispatched by origin, such as "http://127.0.0.1:8080".
	ByTarget map[string]int64
}

// An Interceptor sees each call, by its short name such as "CreateTask", before
// it runs. It may block; an error fails the call.
type Interceptor = func(ctx context.Context, method string, req proto.Message) error

// A Server is a running stand-in. Its methods are safe for concurrent use.
type Server struct {
	opts     Options
	listener net.Listener
	grpc     *grpc.Server
	client   *http.Client
	ctx      context.Context // ends with Close
	cancel   context.CancelFunc
	workers  sync.WaitGroup

	mu          sync.Mutex
	queues      map[string]*queue
	deleted     map[string]bool // names of deleted queues, which cannot be used again
	rand        *rand.Rand
	faults      Faults
	interceptor Interceptor
	targets     []string
	stats       Stats
	pending     int
	idle        chan struct{} // closed while pending is zero
}

// Start serves Cloud Tasks, with no queues, on a free loopback port.
func Start(opts Options) (*Server, error) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return nil, fmt.Errorf("start Cloud Tasks stand-in: %w", err)
	}
	opts.MaxAttempts = cmp.Or(opts.MaxAttempts, 100)
	opts.MinBackoff = cmp.Or(opts.MinBackoff, 20*time.Millisecond)
	opts.MaxBackoff = cmp.Or(opts.MaxBackoff, max(opts.MinBackoff, 5*time.Second))
	opts.MaxConcurrent = cmp.Or(opts.MaxConcurrent, 1000)
	s := &Server{
		opts:     opts,
		listener: listener,
		client:   loopback.NewClient(),
		queues:   map[string]*queue{},
		deleted:  map[string]bool{},
		rand:     rand.New(rand.NewPCG(uint64(opts.Seed), 0)),
		stats:    Stats{ByTarget: map[string]int64{}},
		idle:     make(chan struct{}),
	}
	close(s.idle)
	s.ctx, s.cancel = context.WithCancel(context.Background())
	s.grpc = grpc.NewServer(grpc.UnaryInterceptor(s.serve))
	pb.RegisterCloudTasksServer(s.grpc, api{Server: s})
	s.workers.Go(func() { _ = s.grpc.Serve(listener) }) // returns when Close stops it
	return s, nil
}

// Addr is the host:port to dial, without TLS or credentials.
func (s *Server) Addr() string { return s.listener.Addr().String() }

// Close stops the server, cancels deliveries in flight and discards the tasks.
func (s *Server) Close() {
	s.grpc.Stop()
	s.mu.Lock()
	s.cancel()
	for _, q := range s.queues {
		s.purge(q)
	}
	s.mu.Unlock()
	s.workers.Wait()
	s.client.CloseIdleConnections()
}

// AddQueue creates projects/P/locations/L/queues/Q with the default limits, unless it exists.
func (s *Server) AddQueue(fullName string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.queues[fullName] == nil {
		s.queues[fullName] = s.newQueue(&pb.Queue{Name: fullName})
	}
}

// SetTargets sends deliveries to these origins in turn, in place of the one in
// the task's URL, as Cloud Run's front end does. With none, the URL decides.
func (s *Server) SetTargets(baseURLs ...string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.targets = slices.Clone(baseURLs)
}

// SetFaults replaces the faults injected from now on.
func (s *Server) SetFaults(f Faults) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.faults = f
}

// Intercept installs f in place of any earlier Interceptor; nil removes it.
func (s *Server) Intercept(f Interceptor) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.interceptor = f
}

// Stats returns a copy of the counters.
func (s *Server) Stats() Stats {
	s.mu.Lock()
	defer s.mu.Unlock()
	stats := s.stats
	stats.ByTarget = maps.Clone(stats.ByTarget)
	return stats
}

// Pending counts the tasks that are scheduled, waiting or running, and injected duplicates in flight.
func (s *Server) Pending() int {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.pending
}

// WaitIdle returns when nothing is pending, or with the context's error.
func (s *Server) WaitIdle(ctx context.Context) error {
	s.mu.Lock()
	idle := s.idle
	s.mu.Unlock()
	select {
	case <-idle:
		return nil
	case <-ctx.Done():
		return fmt.Errorf("%d tasks are still pending: %w", s.Pending(), ctx.Err())
	}
}

func (s *Server) addPending(delta int) {
	if s.pending == 0 {
		s.idle = make(chan struct{})
	}
	if s.pending += delta; s.pending == 0 {
		close(s.idle)
	}
}

func (s *Server) roll(probability float64) bool {
	return probability > 0 && s.rand.Float64() < probability
}

// api implements the RPCs. Server.serve holds Server.mu while it calls them.
type api struct {
	pb.UnimplementedCloudTasksServer
	*Server
}

func (s *Server) serve(ctx context.Context, req any, info *grpc.UnaryServerInfo, handle grpc.UnaryHandler) (any, error) {
	if deadline, ok := ctx.Deadline(); ok && time.Until(deadline) > maxCallDeadline {
		return nil, invalid("the deadline cannot be more than %v in the future", maxCallDeadline)
	}
	s.mu.Lock()
	intercept, latency := s.interceptor, s.faults.Latency
	s.mu.Unlock()
	if intercept != nil {
		if err := intercept(ctx, path.Base(info.FullMethod), req.(proto.Message)); err != nil {
			return nil, err
		}
	}
	select {
	case <-time.After(latency):
	case <-ctx.Done():
		return nil, status.FromContextError(ctx.Err()).Err()
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.ctx.Err() != nil || s.roll(s.faults.Unavailable) {
		return nil, errUnavailable
	}
	return handle(ctx, req)
}

var errUnavailable = status.Error(codes.Unavailable, "the service is temporarily unavailable")

func invalid(format string, args ...any) error {
	return status.Errorf(codes.InvalidArgument, format, args...)
}

func unimplemented(feature string) error {
	return status.Errorf(codes.Unimplemented, "the Cloud Tasks stand-in does not implement %s", feature)
}
