// Shop plays the part of your application in the guides. It writes customers and orders to the
// sandbox's Datastore with Google's own client, and refuses to write anywhere else.
package main

import (
	"context"
	"errors"
	"fmt"
	"net"
	"os"
	"strconv"
	"strings"
	"time"

	"cloud.google.com/go/datastore"
)

const usage = `usage:
  shop fill                           write the example customers, orders and sessions
  shop set KIND ID NAME=VALUE...      change properties, and set "updated" to the current time
  shop migrate KIND ID NAME=VALUE...  change properties, but leave "updated" as it is
  shop delete KIND ID                 delete an entity; a customer's orders are deleted too`

func main() {
	if err := run(os.Getenv("DATASTORE_EMULATOR_HOST"), os.Args[1:]); err != nil {
		fmt.Fprintln(os.Stderr, "shop:", err)
		os.Exit(1)
	}
}

func run(emulator string, args []string) error {
	if host, _, _ := net.SplitHostPort(emulator); !net.ParseIP(host).IsLoopback() {
		return errors.New("DATASTORE_EMULATOR_HOST is not a sandbox's address; run shop in the shell that docs/guides/sandbox.sh opens")
	}
	ctx, cancel := context.WithTimeout(context.Background(), time.Minute)
	defer cancel()
	client, err := datastore.NewClient(ctx, "sandbox")
	if err != nil {
		return err
	}
	defer client.Close()

	if len(args) == 1 && args[0] == "fill" {
		return fill(ctx, client)
	}
	if len(args) < 3 {
		return errors.New(usage)
	}
	id, err := strconv.Atoi(args[2])
	if err != nil || id < 1 {
		return fmt.Errorf("the ID %q is not a whole number from 1", args[2])
	}
	command, key, assignments := args[0], keyOf(args[1], id), args[3:]
	var entity datastore.PropertyList
	if err := client.Get(ctx, key, &entity); err != nil {
		return fmt.Errorf("%s %d: %w", key.Kind, id, err)
	}
	switch {
	case command == "delete" && len(assignments) == 0:
		return remove(ctx, client, key)
	case command == "set" && len(assignments) > 0:
		return change(ctx, client, key, with(entity, "updated", time.Now()), assignments)
	case command == "migrate" && len(assignments) > 0:
		return change(ctx, client, key, entity, assignments)
	}
	return errors.New(usage)
}

// change stores a value that looks like an integer as one, and any other as a string.
func change(ctx context.Context, client *datastore.Client, key *datastore.Key, entity datastore.PropertyList, assignments []string) error {
	for _, assignment := range assignments {
		name, text, ok := strings.Cut(assignment, "=")
		if !ok {
			return fmt.Errorf("%q is not NAME=VALUE", assignment)
		}
		if number, err := strconv.ParseInt(text, 10, 64); err == nil {
			entity = with(entity, name, number)
		} else {
			entity = with(entity, name, text)
		}
	}
	_, err := client.Put(ctx, key, &entity)
	return err
}

func with[T string | int64 | time.Time](entity datastore.PropertyList, name string, value T) datastore.PropertyList {
	for i := range entity {
		if entity[i].Name == name {
			entity[i].Value = value
			return entity
		}
	}
	return append(entity, datastore.Property{Name: name, Value: value})
}

func remove(ctx context.Context, client *datastore.Client, key *datastore.Key) error {
	keys, err := client.GetAll(ctx, datastore.NewQuery("").Ancestor(key).KeysOnly(), nil)
	if err != nil {
		return err
	}
	return client.DeleteMulti(ctx, keys)
}
