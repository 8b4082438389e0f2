package datastore_test

import (
	"testing"

	"github.com/kindsync/kindsync/internal/bqsync/source/datastore"
	"github.com/kindsync/kindsync/internal/bqsync/source/sourcetest"
	"github.com/kindsync/kindsync/internal/sandbox/sandboxtest"
)

func TestContract(t *testing.T) {
	const entities = 4000 // enough for scatter keys to split them
	e := sandboxtest.Start(t, sandboxtest.Options{Instances: -1})
	e.Fill(1, entities, func(id int) sandboxtest.Properties { return sandboxtest.Properties{"n": id} })
	sourcetest.Run(t, sourcetest.Subject{
		System: &datastore.Client{Conn: e.Clients.Source, Project: e.Project}, Kind: e.Kind, Entities: entities,
		Delete: func(n int) { e.Delete(e.Key(n)) },
	})
}
