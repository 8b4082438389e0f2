// Package sandboxtest gives a test the service, over real HTTP, and the official clients of its backends.
package sandboxtest

import (
	"context"
	"maps"
	"net"
	"net/http"
	"strconv"
	"testing"

	"cloud.google.com/go/bigquery"
	"cloud.google.com/go/datastore/apiv1/datastorepb"

	"github.com/kindsync/kindsync/internal/app"
	"github.com/kindsync/kindsync/internal/config"
	"github.com/kindsync/kindsync/internal/sandbox"
)

// Options adjust an Env. The zero value is one instance with default settings.
type Options struct {
	Settings  map[string]string // environment variables of the service
	Instances int               // how many instances share the queue; -1 starts none, for a test that launches its own
	Backends  sandbox.Options
	App       app.Options
}

// An Env is a service and its backends. Its methods fail the test on any error.
type Env struct {
	TB testing.TB
	// Backends is nil when the test runs against Google Cloud.
	Backends *sandbox.Backends
	URL      string
	URLs     []string // of every instance
	Apps     []*app.App
	HTTP     *http.Client

	// Project holds both source and destination. Kind and Dataset are the test's own.
	Project, Dataset, Kind string

	Clients   *app.Clients
	BigQuery  *bigquery.Client
	Datastore datastorepb.DatastoreClient
}

// Start starts the stand-ins and the service, and stops them when the test ends.
func Start(tb testing.TB, options Options) *Env {
	tb.Helper()
	backends, err := sandbox.Start(options.Backends)
	if err != nil {
		tb.Fatal(err)
	}
	e := &Env{TB: tb, Backends: backends, Project: sandbox.Project, Dataset: "d", Kind: "K", HTTP: &http.Client{Transport: &http.Transport{MaxIdleConnsPerHost: 64}}}
	tb.Cleanup(func() { e.Must(backends.Close()) })
	e.connect(e.Config(options.Settings, 1))

	for range max(options.Instances, 1) {
		if options.Instances >= 0 {
			e.serve(options)
		}
	}
	if len(e.URLs) > 0 {
		e.URL = e.URLs[0]
		backends.Tasks.SetTargets(e.URLs...)
	}
	return e
}

// Environment returns the settings of a service that uses the stand-ins.
func (e *Env) Environment(settings map[string]string, port int) map[string]string {
	environment := e.Backends.Environment()
	environment["PORT"], environment["SERVICE_URL"] = strconv.Itoa(port), "http://127.0.0.1:"+strconv.Itoa(port)
	maps.Copy(environment, settings)
	return environment
}

// Config returns the configuration that the service would load from Environment.
func (e *Env) Config(settings map[string]string, port int) config.Config {
	e.TB.Helper()
	environment := e.Environment(settings, port)
	c, err := config.Load(func(name string) string { return environment[name] })
	e.Must(err)
	return c
}

func (e *Env) connect(c config.Config) {
	clients, err := app.Connect(context.Background(), c)
	e.Must(err)
	e.TB.Cleanup(func() { e.Must(clients.Close()) })
	e.Clients, e.BigQuery, e.Datastore = clients, clients.BigQuery, datastorepb.NewDatastoreClient(clients.Source)
}

func (e *Env) serve(options Options) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	e.Must(err)
	ctx, stop := context.WithCancel(context.Background())
	service, err := app.New(ctx, e.Config(options.Settings, listener.Addr().(*net.TCPAddr).Port), options.App)
	e.Must(err)
	stopped := make(chan error)
	go func() { stopped <- service.Serve(ctx, listener) }()
	e.TB.Cleanup(func() {
		// Shutting down waits for connections that were opened but never used.
		e.HTTP.CloseIdleConnections()
		e.Backends.Tasks.Close()
		stop()
		e.Must(<-stopped)
	})
	e.URLs, e.Apps = append(e.URLs, "http://"+listener.Addr().String()), append(e.Apps, service)
}

// Redeploy starts an instance with other options, and sends every later request and task to it.
func (e *Env) Redeploy(options Options) {
	e.serve(options)
	e.URL = e.URLs[len(e.URLs)-1]
	e.Backends.Tasks.SetTargets(e.URL)
}

// Must fails the test if err is not nil.
func (e *Env) Must(err error) {
	e.TB.Helper()
	if err != nil {
		e.TB.Fatal(err)
	}
}

// For returns the same service for a subtest, with a kind and so a table of its own.
func (e *Env) For(tb testing.TB, kind string) *Env {
	sub := *e
	sub.TB, sub.Kind = tb, e.Kind+kind
	return &sub
}
