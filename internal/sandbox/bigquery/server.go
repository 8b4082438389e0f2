// Package bigquery is a local stand-in for BigQuery's REST API and Storage
// Write API, on loopback. It runs SQL on an embedded DuckDB, refuses what
// BigQuery refuses, and answers 501 or Unimplemented for what it lacks.
//
// The official clients connect without credentials:
//
//	bigquery.NewClient(ctx, project, option.WithoutAuthentication(),
//		option.WithEndpoint("http://"+s.RESTAddr()))
//	managedwriter.NewClient(ctx, project, option.WithoutAuthentication(),
//		option.WithEndpoint(s.StorageAddr()),
//		option.WithGRPCDialOption(grpc.WithTransportCredentials(insecure.NewCredentials())))
//
// Any project exists. Access lists and policies are kept but not enforced.
// DML statements on one table run one at a time, and billing ignores clustering.
package bigquery

import (
	"context"
	"errors"
	"math/rand/v2"
	"net"
	"net/http"
	"strconv"
	"sync"
	"sync/atomic"
	"time"

	"cloud.google.com/go/bigquery/storage/apiv1/storagepb"
	"google.golang.org/grpc"
)

// Options configure a Server.
type Options struct {
	// Seed fixes which calls meet the faults that have a rate.
	Seed int64
	// Faults are in force from the start.
	Faults Faults
}

// A Server is a running stand-in. Its methods are safe for concurrent use.
type Server struct {
	rest                  *http.Server
	storage               *grpc.Server
	restAddr, storageAddr string

	ctx      context.Context // ends with Close
	stop     context.CancelFunc
	workers  sync.WaitGroup
	close    func() error
	serial   atomic.Int64
	chores   chan struct{}
	database *database
	serving  sync.RWMutex // read-locked by REST handlers, which may be using the database

	mu          sync.Mutex
	datasets    map[datasetID]*dataset
	locks       map[string]*tableLocks
	batches     int64 // accepted so far
	jobs        map[jobID]*job
	jobOrder    []*job
	results     []*table // of recent queries, oldest first
	discarded   []*table // still to be dropped from DuckDB
	faults      Faults
	outageBegan time.Time
	random      *rand.Rand
	intercept   func(context.Context, Call) error
	stats       Stats
	statements  []Statement
}

// Start serves an empty BigQuery on two free loopback ports.
func Start(options Options) (*Server, error) {
	database, err := openDatabase()
	if err != nil {
		return nil, err
	}
	restListener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return nil, errors.Join(err, database.close())
	}
	storageListener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return nil, errors.Join(err, restListener.Close(), database.close())
	}
	s := &Server{
		restAddr:    restListener.Addr().String(),
		storageAddr: storageListener.Addr().String(),
		database:    database,
		chores:      make(chan struct{}, 1),
		datasets:    map[datasetID]*dataset{},
		locks:       map[string]*tableLocks{},
		jobs:        map[jobID]*job{},
		random:      rand.New(rand.NewPCG(uint64(options.Seed), 0)),
		stats:       Stats{Calls: map[string]int{}},
	}
	s.SetFaults(options.Faults)
	s.ctx, s.stop = context.WithCancel(context.Background())
	s.close = sync.OnceValue(s.shutDown)
	s.rest = &http.Server{Handler: s.routes(), ReadHeaderTimeout: time.Minute}
	// The transport admits more than the API does, so that the refusal is the API's own.
	s.storage = grpc.NewServer(grpc.MaxRecvMsgSize(10*maxRequestBytes),
		grpc.InitialWindowSize(maxRequestBytes), grpc.InitialConnWindowSize(4*maxRequestBytes))
	storagepb.RegisterBigQueryWriteServer(s.storage, &writeService{server: s})
	s.workers.Go(func() { _ = s.rest.Serve(restListener) })
	s.workers.Go(func() { _ = s.storage.Serve(storageListener) })
	s.workers.Go(s.doChores)
	return s, nil
}

// RESTAddr is the host:port of the REST API, which answers at / and at /bigquery/v2/.
func (s *Server) RESTAddr() string { return s.restAddr }

// StorageAddr is the host:port of the Storage Write API.
func (s *Server) StorageAddr() string { return s.storageAddr }

// Close stops all jobs and connections and discards the data.
func (s *Server) Close() error { return s.close() }

func (s *Server) shutDown() error {
	s.mu.Lock()
	s.stop() // under the lock, so that no job starts after the wait below has begun
	s.mu.Unlock()
	err := s.rest.Close()
	s.storage.Stop()
	s.workers.Wait()
	s.serving.Lock()
	defer s.serving.Unlock()
	return errors.Join(err, s.database.close())
}

// unique returns a new name on every call.
func (s *Server) unique(prefix string) string { return prefix + strconv.FormatInt(s.serial.Add(1), 10) }

func sleep(ctx context.Context, d time.Duration) error {
	if d > 0 {
		select {
		case <-time.After(d):
		case <-ctx.Done():
		}
	}
	return ctx.Err()
}
