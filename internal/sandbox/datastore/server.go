// Package datastore is a local, in-memory stand-in for Firestore in Datastore mode.
//
// It serves the v1 gRPC API on a loopback port, so any official client works
// with DATASTORE_EMULATOR_HOST set to [Server.Addr]. Every project, database
// and namespace exists. It has the built-in indexes and no composite ones,
// refuses what the service refuses, and answers Unimplemented for what it
// lacks: GQL, OR, DISTINCT ON, sums, averages, property masks and transforms.
package datastore

import (
	"cmp"
	"context"
	"fmt"
	"net"
	"sync"
	"sync/atomic"
	"time"

	pb "cloud.google.com/go/datastore/apiv1/datastorepb"
	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/keepalive"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/proto"
)

const (
	maxRequestBytes = 10 << 20
	// streamWorkers is no limit: a call that finds every worker busy gets a goroutine of its own.
	streamWorkers = 4
)

// Options configure a Server. The zero value behaves like the service.
type Options struct {
	// Seed fixes allocated IDs and the sequence of injected faults.
	Seed int64
	// TransactionIdle is how long an unused transaction keeps its locks. The default is 60 s.
	TransactionIdle time.Duration
}

// An Interceptor sees each call, by its short name such as "Commit", before it
// runs. It may block; an error fails the call.
type Interceptor = func(ctx context.Context, method string, req proto.Message) error

// A Server is a running stand-in. Its methods are safe for concurrent use.
type Server struct {
	listener     net.Listener
	grpc         *grpc.Server
	store        *store
	transactions *transactions
	ids          *idAllocator
	dice         *dice
	meter        meter
	watchers     watchers
	faults       atomic.Pointer[Faults]
	interceptor  atomic.Pointer[Interceptor]
	serving      sync.WaitGroup
}

// Start serves an empty Datastore on a free loopback port.
func Start(opts Options) (*Server, error) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return nil, fmt.Errorf("start Datastore stand-in: %w", err)
	}
	s := &Server{
		listener:     listener,
		store:        newStore(),
		transactions: newTransactions(cmp.Or(opts.TransactionIdle, time.Minute)),
		ids:          newIDAllocator(opts.Seed),
		dice:         newDice(opts.Seed),
		grpc: grpc.NewServer(
			grpc.ForceServerCodecV2(newCodec()),
			// Above the limit, so that a request just over it gets the service's answer.
			grpc.MaxRecvMsgSize(2*maxRequestBytes),
			// Fixed windows spare each call the pings with which gRPC sizes them, and workers spare it a new goroutine.
			grpc.StaticStreamWindowSize(2*maxRequestBytes), grpc.StaticConnWindowSize(4*maxRequestBytes), grpc.NumStreamWorkers(streamWorkers),
			// The official clients ping idle connections, which gRPC punishes by default.
			grpc.KeepaliveEnforcementPolicy(keepalive.EnforcementPolicy{MinTime: time.Second, PermitWithoutStream: true}),
		),
	}
	s.SetFaults(Faults{})
	s.Intercept(nil)
	s.grpc.RegisterService(&grpc.ServiceDesc{
		ServiceName: pb.Datastore_ServiceDesc.ServiceName,
		Methods: []grpc.MethodDesc{
			method(s, "Lookup", s.lookup),
			method(s, "RunQuery", s.runQuery),
			method(s, "RunAggregationQuery", s.runAggregationQuery),
			method(s, "BeginTransaction", s.beginTransaction),
			method(s, "Commit", s.commit),
			method(s, "Rollback", s.rollback),
			method(s, "AllocateIds", s.allocateIDs),
			method(s, "ReserveIds", s.reserveIDs),
		},
	}, nil)
	s.serving.Go(func() { _ = s.grpc.Serve(listener) }) // returns when Close stops it
	return s, nil
}

// Addr is the host:port to dial, without TLS or credentials.
func (s *Server) Addr() string { return s.listener.Addr().String() }

// Close stops the server and cancels calls in flight.
func (s *Server) Close() {
	s.grpc.Stop()
	s.serving.Wait()
	s.transactions.close()
}

// Intercept installs f in place of any earlier Interceptor; nil removes it.
func (s *Server) Intercept(f Interceptor) { s.interceptor.Store(&f) }

type request[T any] interface {
	*T
	proto.Message
	GetProjectId() string
	GetDatabaseId() string
}

// method builds the gRPC handler of one RPC. The generated handlers cannot return a reply that is already encoded.
func method[T any, Req request[T], Reply any](s *Server, name string, handle func(context.Context, database, Req) (Reply, error)) grpc.MethodDesc {
	return grpc.MethodDesc{
		MethodName: name,
		Handler: func(_ any, ctx context.Context, decode func(any) error, _ grpc.UnaryServerInterceptor) (any, error) {
			req := Req(new(T))
			if err := decode(req); err != nil {
				return nil, err
			}
			if err := s.admit(ctx, name, req); err != nil {
				return nil, err
			}
			db, err := newDatabase(req.GetProjectId(), req.GetDatabaseId())
			if err != nil {
				return nil, err
			}
			return handle(ctx, db, req)
		},
	}
}

// admit does what precedes every call: counting, interception, faults and the size limit.
func (s *Server) admit(ctx context.Context, method string, req proto.Message) error {
	s.meter.call(method)
	if intercept := *s.interceptor.Load(); intercept != nil {
		if err := intercept(ctx, method, req); err != nil {
			return err
		}
	}
	faults := s.faults.Load()
	switch err := pause(ctx, faults.Latency); {
	case err != nil:
		return err
	case s.dice.roll(faults.Unavailable):
		return errUnavailable
	case proto.Size(req) > maxRequestBytes:
		return invalid("the request is larger than %d bytes", maxRequestBytes)
	}
	return nil
}

var errUnavailable = status.Error(codes.Unavailable, "the service is temporarily unavailable")

func invalid(format string, args ...any) error {
	return status.Errorf(codes.InvalidArgument, format, args...)
}

func unimplemented(feature string) error {
	return status.Errorf(codes.Unimplemented, "the Datastore stand-in does not implement %s", feature)
}
