package preflight

import (
	"cmp"
	"context"
	"errors"
	"fmt"

	"cloud.google.com/go/datastore"
	"github.com/googleapis/gax-go/v2"
)

const datastoreAPI = "datastore.googleapis.com"

// readSource makes a query and a lookup, which need separate permissions. It reads none of the app's entities.
func (c Checker) readSource(ctx context.Context) Check {
	_, err := c.Source.GetAll(ctx, datastore.NewQuery(probeName).Limit(1), new([]datastore.PropertyList))
	if err == nil {
		err = lookUp(ctx, c.Source, datastore.NameKey(probeName, newProbeName(), nil))
	}
	return judge("source database", err, remedies{
		api: datastoreAPI, project: c.Config.Project,
		denied:  c.grantOnDatabase(c.Config.SourceDatabase, "roles/datastore.viewer"),
		missing: "Name a database that this lists: " + command("gcloud", "firestore", "databases", "list", "--project="+c.Config.Project),
	})
}

func lookUp(ctx context.Context, client *datastore.Client, key *datastore.Key) error {
	if err := client.Get(ctx, key, new(datastore.PropertyList)); !errors.Is(err, datastore.ErrNoSuchEntity) {
		return err
	}
	return nil
}

// writeDatabase writes an entity in a transaction, reads it and deletes it.
func (c Checker) writeDatabase(ctx context.Context, name string, client *datastore.Client, database string) Check {
	key := datastore.NameKey(probeName, newProbeName(), nil)
	write := func() error {
		_, err := client.RunInTransaction(ctx, func(tx *datastore.Transaction) error {
			_, err := tx.Put(key, new(datastore.PropertyList))
			return err
		})
		return err
	}
	err := write()
	// The client gives up on an aborted transaction if its rollback fails.
	for errors.Is(err, datastore.ErrConcurrentTransaction) && gax.Sleep(ctx, pollInterval) == nil {
		err = write()
	}
	if err == nil {
		err = cmp.Or(lookUp(ctx, client, key), remove(ctx, func(ctx context.Context) error { return client.Delete(ctx, key) }))
	}
	return judge(name, err, remedies{
		api: datastoreAPI, project: c.Config.Project,
		denied: c.grantOnDatabase(database, "roles/datastore.user"),
		missing: command("gcloud", "firestore", "databases", "create", "--database="+databaseName(database),
			"--type=datastore-mode", "--location="+c.Config.TasksLocation, "--project="+c.Config.Project),
	})
}

func (c Checker) grantOnDatabase(database, role string) string {
	return c.grantOnProject(c.Config.Project, role,
		fmt.Sprintf(`expression=resource.name=="projects/%s/databases/%s",title=one-database`, c.Config.Project, databaseName(database)))
}

func databaseName(database string) string { return cmp.Or(database, "(default)") }
