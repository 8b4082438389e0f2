package app

import (
	"context"
	"errors"
	"io"
	"math"
	"time"

	"cloud.google.com/go/bigquery"
	storage "cloud.google.com/go/bigquery/storage/apiv1"
	cloudtasks "cloud.google.com/go/cloudtasks/apiv2"
	"cloud.google.com/go/datastore"
	bigqueryapi "google.golang.org/api/bigquery/v2"
	"google.golang.org/api/option"
	gtransport "google.golang.org/api/transport/grpc"
	"google.golang.org/grpc"
	"google.golang.org/grpc/credentials/insecure"
	"google.golang.org/grpc/experimental"
	"google.golang.org/grpc/keepalive"

	"github.com/kindsync/kindsync/internal/bqsync/buffers"
	"github.com/kindsync/kindsync/internal/bqsync/notify"
	"github.com/kindsync/kindsync/internal/bqsync/runstate"
	"github.com/kindsync/kindsync/internal/config"
	"github.com/kindsync/kindsync/internal/httpapi/web"
)

const (
	datastoreEndpoint = "datastore.googleapis.com:443"
	bulkBufferBytes   = 256 << 10
	bulkWindowBytes   = 4 << 20
	// maxReplyBytes replaces gRPC's limit of 4 MiB, which Datastore does not promise to stay under.
	maxReplyBytes = math.MaxInt32
)

// Clients holds the Google Cloud clients. Each calls its real service, or the emulator that the configuration names.
type Clients struct {
	Source       gtransport.ConnPool // raw gRPC connections to Datastore, which runs read through
	App          *datastore.Client   // the source database
	State, KV    *datastore.Client
	BigQuery     *bigquery.Client
	BigQueryREST *bigqueryapi.Service
	Storage      *storage.BigQueryWriteClient
	Tasks        *cloudtasks.Client
	Topics       *notify.Topics

	closers []io.Closer
}

// grpcOptions sends a client to emulator, if that is set, without looking for credentials.
func grpcOptions(emulator string, more ...option.ClientOption) []option.ClientOption {
	more = append(more, option.WithTelemetryDisabled())
	if emulator == "" {
		return more
	}
	return append(more, option.WithEndpoint("passthrough:///"+emulator), option.WithoutAuthentication(),
		option.WithGRPCDialOption(grpc.WithTransportCredentials(insecure.NewCredentials())))
}

// bulk adds the options for a connection that moves megabytes in each call. They save system calls and window updates.
func bulk(more ...option.ClientOption) []option.ClientOption {
	return append(more,
		option.WithGRPCDialOption(experimental.WithBufferPool(buffers.Pool)),
		option.WithGRPCDialOption(grpc.WithReadBufferSize(bulkBufferBytes)),
		option.WithGRPCDialOption(grpc.WithWriteBufferSize(bulkBufferBytes)),
		option.WithGRPCDialOption(grpc.WithStaticStreamWindowSize(bulkWindowBytes)),
		option.WithGRPCDialOption(grpc.WithStaticConnWindowSize(config.CopySlots*bulkWindowBytes)),
		option.WithGRPCDialOption(grpc.WithKeepaliveParams(keepalive.ClientParameters{Time: 5 * time.Minute})))
}

// Connect makes the clients. They dial when they are first used.
func Connect(ctx context.Context, c config.Config) (_ *Clients, err error) {
	all := new(Clients)
	asDatastore, asTasks := option.WithGRPCDialOption(web.NameBackend("Datastore")), option.WithGRPCDialOption(web.NameBackend("Cloud Tasks"))
	databases := map[string]*datastore.Client{}
	for _, database := range []string{c.SourceDatabase, c.StateDatabase, c.KVDatabase} {
		if databases[database] == nil {
			databases[database] = open(all, &err, func() (*datastore.Client, error) {
				return datastore.NewClientWithDatabase(ctx, c.Project, database,
					grpcOptions(c.DatastoreEmulator, asDatastore, option.WithGRPCDialOption(runstate.DialOption()),
						option.WithGRPCDialOption(grpc.WithDefaultCallOptions(grpc.MaxCallRecvMsgSize(maxReplyBytes))))...)
			})
		}
	}
	all.App, all.State, all.KV = databases[c.SourceDatabase], databases[c.StateDatabase], databases[c.KVDatabase]
	all.Source = open(all, &err, func() (gtransport.ConnPool, error) {
		return gtransport.DialPool(ctx, grpcOptions(c.DatastoreEmulator,
			bulk(asDatastore, option.WithEndpoint(datastoreEndpoint), option.WithScopes(datastore.ScopeDatastore))...)...)
	})
	all.Storage = open(all, &err, func() (*storage.BigQueryWriteClient, error) {
		return storage.NewBigQueryWriteClient(ctx, grpcOptions(c.BigQueryStorageEmulator, bulk()...)...)
	})
	all.Tasks = open(all, &err, func() (*cloudtasks.Client, error) {
		return cloudtasks.NewClient(ctx, grpcOptions(c.TasksEmulator, asTasks)...)
	})
	all.Topics = notify.NewTopics(c, grpcOptions(c.PubSubEmulator)...)
	all.closers = append(all.closers, all.Topics)

	rest := []option.ClientOption{option.WithTelemetryDisabled()}
	if c.BigQueryEmulator != "" {
		rest = append(rest, option.WithEndpoint("http://"+c.BigQueryEmulator+"/bigquery/v2/"), option.WithoutAuthentication())
	}
	all.BigQuery = open(all, &err, func() (*bigquery.Client, error) { return bigquery.NewClient(ctx, c.Project, rest...) })
	if err == nil {
		all.BigQueryREST, err = bigqueryapi.NewService(ctx, rest...)
	}
	if err != nil {
		return nil, errors.Join(err, all.Close())
	}
	return all, nil
}

// open makes one client, unless an earlier one has failed.
func open[C io.Closer](all *Clients, err *error, connect func() (C, error)) (client C) {
	if *err != nil {
		return client
	}
	if client, *err = connect(); *err == nil {
		all.closers = append(all.closers, client)
	}
	return client
}

// Close closes every client.
func (c *Clients) Close() error {
	var errs []error
	for _, closer := range c.closers {
		errs = append(errs, closer.Close())
	}
	return errors.Join(errs...)
}
