// Package sandbox runs local stand-ins for the Google services that Kindsync uses.
package sandbox

import (
	"errors"
	"fmt"

	"github.com/kindsync/kindsync/internal/sandbox/bigquery"
	"github.com/kindsync/kindsync/internal/sandbox/datastore"
	"github.com/kindsync/kindsync/internal/sandbox/pubsub"
	"github.com/kindsync/kindsync/internal/sandbox/tasks"
)

// The service's own project, and its default queue.
const (
	Project  = "sandbox"
	Location = "local"
	Queue    = "kindsync"
)

// Options configure each stand-in.
type Options struct {
	Datastore datastore.Options
	BigQuery  bigquery.Options
	Tasks     tasks.Options
}

// Backends holds the running stand-ins. Each listens on a free loopback port.
type Backends struct {
	Datastore *datastore.Server
	BigQuery  *bigquery.Server
	Tasks     *tasks.Server
	PubSub    *pubsub.Server
}

// Start starts the stand-ins and creates the default queue.
func Start(options Options) (*Backends, error) {
	b := new(Backends)
	var err error
	if b.Datastore, err = datastore.Start(options.Datastore); err != nil {
		return nil, err
	}
	if b.Tasks, err = tasks.Start(options.Tasks); err != nil {
		b.Datastore.Close()
		return nil, err
	}
	if b.BigQuery, err = bigquery.Start(options.BigQuery); err != nil {
		b.Tasks.Close()
		b.Datastore.Close()
		return nil, err
	}
	if b.PubSub, err = pubsub.Start(); err != nil {
		b.Tasks.Close()
		b.Datastore.Close()
		return nil, errors.Join(err, b.BigQuery.Close())
	}
	b.AddQueue(Queue)
	return b, nil
}

// AddQueue creates a queue in the service's project and location.
func (b *Backends) AddQueue(id string) {
	b.Tasks.AddQueue(fmt.Sprintf("projects/%s/locations/%s/queues/%s", Project, Location, id))
}

// Environment returns the variables that make the service use the stand-ins, without sign-in.
// The caller adds PORT and SERVICE_URL.
func (b *Backends) Environment() map[string]string {
	return map[string]string{
		"GOOGLE_CLOUD_PROJECT":           Project,
		"DATASTORE_EMULATOR_HOST":        b.Datastore.Addr(),
		"BIGQUERY_EMULATOR_HOST":         b.BigQuery.RESTAddr(),
		"BIGQUERY_STORAGE_EMULATOR_HOST": b.BigQuery.StorageAddr(),
		"CLOUD_TASKS_EMULATOR_HOST":      b.Tasks.Addr(),
		"PUBSUB_EMULATOR_HOST":           b.PubSub.Addr(),
		"TASKS_LOCATION":                 Location,
		"TASKS_QUEUE":                    Queue,
		"BIGQUERY_LOCATION":              "US",
		"ALLOWED_DESTINATIONS":           "*",
		"AUTH":                           "none",
	}
}

// Close stops the stand-ins and discards their data.
func (b *Backends) Close() error {
	b.Tasks.Close()
	b.PubSub.Close()
	b.Datastore.Close()
	return b.BigQuery.Close()
}
