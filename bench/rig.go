package main

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"os/exec"
	"path/filepath"
	"runtime/debug"
	"strings"
	"time"

	"cloud.google.com/go/bigquery"
	"cloud.google.com/go/datastore/apiv1/datastorepb"
	"cloud.google.com/go/pubsub/v2/apiv1/pubsubpb"
	"golang.org/x/sync/errgroup"
	"google.golang.org/api/option"
	"google.golang.org/grpc"
	"google.golang.org/grpc/credentials/insecure"

	"github.com/kindsync/kindsync/bench/itemserver"
	"github.com/kindsync/kindsync/bench/workload"
	"github.com/kindsync/kindsync/internal/messaging/dynamotest"
	"github.com/kindsync/kindsync/internal/sandbox"
	bigquerystandin "github.com/kindsync/kindsync/internal/sandbox/bigquery"
	datastorestandin "github.com/kindsync/kindsync/internal/sandbox/datastore"
	"github.com/kindsync/kindsync/internal/sandbox/tasks"
)

const dataset = "bench"

// A rig is one scenario's stand-ins, and the means to run programs against them.
type rig struct {
	options
	scenario string
	programs programs
	instance instance

	backends  *sandbox.Backends
	conn      *grpc.ClientConn
	datastore datastorepb.DatastoreClient
	bigQuery  *bigquery.Client
	dynamoDB  *itemserver.Server
	serial    int
}

func newRig(ctx context.Context, scenario string, o options, built programs) (*rig, error) {
	limits, err := readInstance(filepath.Join(built.module, "service.yaml"))
	if err != nil {
		return nil, err
	}
	backends, err := sandbox.Start(sandbox.Options{Tasks: tasks.Options{MaxConcurrent: limits.concurrency}})
	if err != nil {
		return nil, err
	}
	r := &rig{options: o, scenario: scenario, programs: built, instance: limits, backends: backends}
	r.conn, err = grpc.NewClient("passthrough:///"+backends.Datastore.Addr(), grpc.WithTransportCredentials(insecure.NewCredentials()))
	if err != nil {
		return nil, errors.Join(err, backends.Close())
	}
	r.datastore, r.dynamoDB = datastorepb.NewDatastoreClient(r.conn), itemserver.Start()
	r.bigQuery, err = bigquery.NewClient(ctx, sandbox.Project, option.WithoutAuthentication(), option.WithEndpoint("http://"+backends.BigQuery.RESTAddr()))
	if err == nil {
		err = r.bigQuery.Dataset(dataset).Create(ctx, &bigquery.DatasetMetadata{Location: backends.Environment()["BIGQUERY_LOCATION"]})
	}
	if err != nil {
		return nil, errors.Join(err, r.close())
	}
	return r, nil
}

func (r *rig) close() error {
	defer debug.FreeOSMemory()
	r.dynamoDB.Close()
	return errors.Join(r.conn.Close(), r.backends.Close())
}

// unique returns a name for a table, kind or file that this rig has not used.
func (r *rig) unique(prefix string) string {
	r.serial++
	return fmt.Sprint(prefix, "_", r.serial)
}

// withLatency delays every backend call while work runs.
func (r *rig) withLatency(d time.Duration, work func() (sample, error)) (sample, error) {
	set := func(d time.Duration) {
		r.backends.Datastore.SetFaults(datastorestandin.Faults{Latency: d})
		r.backends.BigQuery.SetFaults(bigquerystandin.Faults{Latency: d})
		r.backends.Tasks.SetFaults(tasks.Faults{Latency: d})
		r.backends.PubSub.SetHook(func(context.Context, *pubsubpb.PublishRequest) error { time.Sleep(d); return nil })
		r.dynamoDB.SetLatency(d)
	}
	set(d)
	defer set(0)
	return work()
}

func (r *rig) environment() map[string]string {
	environment := r.backends.Environment()
	environment["HASH_KEY"] = workload.HashKey
	if tables := r.dynamoDB.Tables(); len(tables) > 0 {
		maps.Copy(environment, dynamotest.EnvFor(r.dynamoDB.URL))
		environment["MESSAGING_TABLE_PREFIX"], environment["DYNAMODB_SOURCE_TABLES"] = "chat_", strings.Join(tables, ",")
	}
	return environment
}

// withService runs work on a fresh instance of the service. label goes into the name of its profile.
func (r *rig) withService(ctx context.Context, label string, work func(*process) (sample, error)) (sample, error) {
	cmd := exec.Command(r.programs.service)
	if r.profileDir != "" {
		cmd.Args = append(cmd.Args, filepath.Join(r.profileDir, r.unique(r.scenario+"_"+label)+".prof"))
	}
	return serve(ctx, cmd, r.environment(), work)
}

// onService is withService for work that keeps its own figures.
func (r *rig) onService(ctx context.Context, label string, work func(*process) error) error {
	_, err := r.withService(ctx, label, func(p *process) (sample, error) { return sample{}, work(p) })
	return err
}

func (r *rig) withBaseline(ctx context.Context, work func(*process) (sample, error)) (sample, error) {
	return serve(ctx, exec.Command(r.programs.baseline), r.environment(), work)
}

// timed measures how long work takes, and what it asks of the backends.
func (r *rig) timed(work func() error) (sample, error) {
	before, bigQueryBefore, started := r.backends.Datastore.Stats(), r.backends.BigQuery.Stats(), time.Now()
	err := work()
	s := sample{seconds: time.Since(started).Seconds()}
	after, bigQueryAfter := r.backends.Datastore.Stats(), r.backends.BigQuery.Stats()
	s.tablesCreated = float64(bigQueryAfter.Calls["tables.insert"] - bigQueryBefore.Calls["tables.insert"])
	s.billedBytes, s.jobs = float64(bigQueryAfter.BytesBilled-bigQueryBefore.BytesBilled), float64(len(bigQueryAfter.Jobs)-len(bigQueryBefore.Jobs))
	s.billedReads = float64(after.BilledReads - before.BilledReads)
	for method, calls := range after.Calls {
		s.calls += float64(calls - before.Calls[method])
	}
	return s, err
}

// concurrently does n pieces of work, shared among workers.
func concurrently(ctx context.Context, n, workers int, work func(i int) error) error {
	group, ctx := errgroup.WithContext(ctx)
	for worker := range workers {
		group.Go(func() error {
			for i := worker; i < n && ctx.Err() == nil; i += workers {
				if err := work(i); err != nil {
					return err
				}
			}
			return ctx.Err()
		})
	}
	return group.Wait()
}
