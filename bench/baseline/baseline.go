// Package baseline holds the programs that the benchmark compares the service with, written on the vendors'
// clients as their documentation suggests. It takes the service's environment, and works only with stand-ins.
//
// Each sync copies a kind into an empty table that already has the right schema. None stages, merges,
// checkpoints or infers anything, so they do less than the service does.
package baseline

import (
	"context"
	"errors"
	"net/http"
	"os"
	"strconv"

	"cloud.google.com/go/bigquery"
	"cloud.google.com/go/bigquery/storage/managedwriter"
	cloudtasks "cloud.google.com/go/cloudtasks/apiv2"
	"cloud.google.com/go/datastore"
	"google.golang.org/api/option"
	"google.golang.org/grpc"
	"google.golang.org/grpc/credentials/insecure"

	"github.com/kindsync/kindsync/internal/config"
)

type baseline struct {
	config    config.Config
	datastore *datastore.Client
	bigQuery  *bigquery.Client
	writer    *managedwriter.Client
	tasks     *cloudtasks.Client

	chainEnded chan error
}

// A job is one kind to copy.
type job struct {
	Kind, Dataset, Table string
	rules                rules // only appendRanges applies them
}

func jobOf(r *http.Request) (_ job, workers int, err error) {
	workers, err = strconv.Atoi(r.FormValue("parallelism"))
	return job{Kind: r.FormValue("kind"), Dataset: r.FormValue("dataset"), Table: r.FormValue("table"), rules: rulesOf(r)}, workers, err
}

// Serve answers the benchmark's requests until the process is stopped.
func Serve() error {
	b, err := connect(context.Background())
	if err != nil {
		return err
	}
	handle("GET /health", func(*http.Request) error { return nil })
	handle("POST /sync/managedwriter", b.sync(b.appendRanges))
	handle("POST /sync/inserter", b.sync(b.insertRanges))
	handle("POST /sync/chain", b.sync(b.chainRanges))
	handle("POST /sync/dynamodb", b.appendSegments)
	handle("POST "+linkPath, b.link)
	handle("POST /kv/{method}", b.repeatKV)
	return http.ListenAndServe(b.config.ListenAddr(), nil)
}

func handle(pattern string, serve func(*http.Request) error) {
	http.HandleFunc(pattern, func(w http.ResponseWriter, r *http.Request) {
		if err := serve(r); err != nil {
			http.Error(w, err.Error(), http.StatusInternalServerError)
		}
	})
}

func connect(ctx context.Context) (*baseline, error) {
	c, err := config.Load(os.Getenv)
	if err != nil {
		return nil, err
	}
	if c.DatastoreEmulator == "" || c.BigQueryEmulator == "" || c.BigQueryStorageEmulator == "" || c.TasksEmulator == "" {
		return nil, errors.New("the baselines need a stand-in for every backend")
	}
	at := func(address string) []option.ClientOption {
		return []option.ClientOption{option.WithEndpoint("passthrough:///" + address), option.WithoutAuthentication(), option.WithTelemetryDisabled(),
			option.WithGRPCDialOption(grpc.WithTransportCredentials(insecure.NewCredentials()))}
	}
	b := &baseline{config: c, chainEnded: make(chan error, config.MaxParallelism)}
	var errs [4]error
	b.datastore, errs[0] = datastore.NewClient(ctx, c.Project, at(c.DatastoreEmulator)...)
	b.writer, errs[1] = managedwriter.NewClient(ctx, c.Project, at(c.BigQueryStorageEmulator)...)
	b.tasks, errs[2] = cloudtasks.NewClient(ctx, at(c.TasksEmulator)...)
	b.bigQuery, errs[3] = bigquery.NewClient(ctx, c.Project,
		option.WithEndpoint("http://"+c.BigQueryEmulator), option.WithoutAuthentication(), option.WithTelemetryDisabled())
	return b, errors.Join(errs[:]...)
}

// sync splits the request's kind into one range for each worker, and has method copy them all at once.
func (b *baseline) sync(method func(context.Context, job, []keyRange) error) func(*http.Request) error {
	return func(r *http.Request) error {
		j, workers, err := jobOf(r)
		if err != nil {
			return err
		}
		ranges, err := b.split(r.Context(), j.Kind, workers)
		if err != nil {
			return err
		}
		return method(r.Context(), j, ranges)
	}
}
