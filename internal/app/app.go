// Package app wires the service together and serves it, for cmd/server and cmd/sandbox alike.
package app

import (
	"context"
	"errors"
	"log/slog"
	"net"
	"net/http"
	"runtime/debug"

	"github.com/go-chi/chi/v5"
	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/collectors"
	"github.com/prometheus/client_golang/prometheus/promhttp"

	"github.com/kindsync/kindsync/internal/bqsync"
	"github.com/kindsync/kindsync/internal/bqsync/queue"
	"github.com/kindsync/kindsync/internal/bqsync/runstate"
	"github.com/kindsync/kindsync/internal/bqsync/source"
	"github.com/kindsync/kindsync/internal/bqsync/source/datastore"
	dynamosource "github.com/kindsync/kindsync/internal/bqsync/source/dynamodb"
	"github.com/kindsync/kindsync/internal/bqsync/warehouse"
	"github.com/kindsync/kindsync/internal/config"
	"github.com/kindsync/kindsync/internal/httpapi"
	"github.com/kindsync/kindsync/internal/httpapi/auth"
	"github.com/kindsync/kindsync/internal/httpapi/web"
	"github.com/kindsync/kindsync/internal/kv"
	"github.com/kindsync/kindsync/internal/preflight"
	"github.com/kindsync/kindsync/internal/preflight/deep"
)

// Version is set by the linker in release builds.
var Version string

// Release returns Version, or else the version of the module that was built.
func Release() string {
	if info, ok := debug.ReadBuildInfo(); ok && Version == "" {
		return info.Main.Version
	}
	return Version
}

// An App is one instance of the service.
type App struct {
	Router  chi.Router
	clients *Clients
	sync    *bqsync.Service
}

// Options are set only by the sandbox and by tests.
type Options struct {
	// SQLBox lets the admin pages run any query, which only a local warehouse should allow.
	SQLBox bool
	// GoogleKeysURL replaces the address of Google's signing keys.
	GoogleKeysURL string
	// DeepPreflight replaces how long a deep preflight and its probe may last.
	DeepPreflight deep.Times
}

// New wires the service without touching the network. Serve closes the clients when it returns.
func New(ctx context.Context, c config.Config, options Options) (*App, error) {
	signIn := auth.OptionsFrom(c)
	signIn.GoogleKeysURL = options.GoogleKeysURL
	guard, err := auth.New(signIn)
	if err != nil {
		return nil, err
	}
	// The clients must outlive ctx: work goes on for some seconds after a signal.
	clients, err := Connect(context.WithoutCancel(ctx), c)
	if err != nil {
		return nil, err
	}
	backends := bqsync.Backends{
		Datastore: &datastore.Client{Conn: clients.Source, Project: c.Project},
		State:     runstate.New(clients.State),
		Records:   kv.New(clients.State).Private(),
		Warehouse: warehouse.New(clients.BigQuery, clients.BigQueryREST, clients.Storage),
		Queues: &queue.Queues{Client: clients.Tasks, Project: c.Project, Location: c.TasksLocation,
			ServiceURL: c.ServiceURL, ServiceAccount: c.TasksServiceAccount, Deadline: config.TaskDeadline},
		Topics: clients.Topics,
	}
	chats, mirrored, err := connectDynamoDB(ctx, c)
	if err != nil {
		return nil, errors.Join(err, clients.Close())
	}
	backends.Others = source.Systems{dynamosource.Name: mirrored}
	registry := prometheus.NewRegistry()
	registry.MustRegister(collectors.NewGoCollector(), collectors.NewProcessCollector(collectors.ProcessCollectorOpts{}))
	service := bqsync.New(c, backends, registry)
	plain := preflight.Checker{Config: c, Source: clients.App, State: clients.State, BigQuery: clients.BigQuery, Tasks: clients.Tasks,
		Topics: clients.Topics, HashingTables: service.HashingTables, NotifiedTopics: service.NotifiedTopics}
	plain.DynamoDB = dynamoDBChecks(chats, mirrored, service)
	if clients.KV != clients.State {
		plain.KV = clients.KV
	}
	checker := deep.Checker{Plain: plain, Sync: service, Datastore: backends.Datastore, Warehouse: backends.Warehouse, Times: options.DeepPreflight}
	server := &httpapi.Server{
		Guard:     guard,
		Sync:      service,
		KV:        kv.New(clients.KV),
		Preflight: checker.Run,
		Metrics:   promhttp.HandlerFor(registry, promhttp.HandlerOpts{}),
		Chats:     chats,
	}
	server.Admin = newAdmin(c, options, server, clients)
	return &App{Router: server.Router(), clients: clients, sync: server.Sync}, nil
}

// Serve answers requests until ctx ends. Running tasks then have config.ShutdownGrace in which to checkpoint.
func (a *App) Serve(ctx context.Context, listener net.Listener) error {
	server := &http.Server{
		Handler:        a.Router,
		ReadTimeout:    web.ReadTimeout,
		IdleTimeout:    -1, // Cloud Run's proxy closes idle connections; closing one first could fail its next request
		MaxHeaderBytes: 2 * web.MaxParameterBytes,
		ErrorLog:       slog.NewLogLogger(slog.Default().Handler(), slog.LevelError),
	}
	failed := make(chan error, 1)
	go func() { failed <- server.Serve(listener) }()
	var err error
	select {
	case err = <-failed:
	case <-ctx.Done():
	}
	a.sync.Drain()
	grace, cancel := context.WithTimeout(context.WithoutCancel(ctx), config.ShutdownGrace)
	defer cancel()
	if server.Shutdown(grace) != nil {
		slog.Warn("requests were cut off at shutdown; their tasks will be delivered again")
		_ = server.Close() // it can only report the listener, which Shutdown has closed
	}
	_ = a.sync.Close(grace) // an event that was not stored was not acknowledged, so it is delivered again
	return errors.Join(err, a.clients.Close())
}
