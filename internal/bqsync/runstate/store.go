// Package runstate stores tables, runs and ranges in Datastore, so that any
// instance can take any task. Every change is a transaction that first checks
// that the state is still as its worker saw it, which makes tasks safe to repeat.
package runstate

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"

	"cloud.google.com/go/datastore"

	"github.com/kindsync/kindsync/internal/kv"
	"github.com/kindsync/kindsync/internal/parallel"
	"github.com/kindsync/kindsync/internal/problem"
)

// FormatVersion is the version of the records that are written. Those of format 1 are converted as they are read.
const FormatVersion = 2

// KindPrefix starts the name of every kind that holds the service's own state.
const KindPrefix = "kindsync_"

const (
	tableKind       = KindPrefix + "table"
	schemaKind      = KindPrefix + "schema"
	runKind         = KindPrefix + "run"
	rangeKind       = KindPrefix + "range"
	profileKind     = KindPrefix + "profile"
	datasetKind     = KindPrefix + "dataset"
	changedKeysKind = KindPrefix + "marks"
)

const (
	compressAbove    = 64 << 10
	keysPerLookup    = 1000
	recordsPerCommit = 32 // of up to 300 KB each, in a commit of up to 10 MB
)

// IsStateKind reports whether a kind holds the service's own state.
func IsStateKind(kind string) bool { return strings.HasPrefix(kind, KindPrefix) }

// ErrOvertaken reports that another worker has already moved the state on.
var ErrOvertaken = errors.New("another worker has moved the run on")

// A Store holds the state in the client's database.
type Store struct{ client *datastore.Client }

// New returns a store on a client that was made with DialOption, and stays the caller's to close.
func New(client *datastore.Client) *Store { return &Store{client: client} }

// A record is stored as JSON, beside the few properties that it is queried by.
type record interface {
	key() *datastore.Key
	indexed() []datastore.Property
}

// entity adapts a record to the Datastore client.
type entity[R record] struct {
	record R
	loaded bool
}

func (e *entity[R]) Save() ([]datastore.Property, error) {
	body, err := json.Marshal(e.record)
	if err != nil {
		return nil, err
	}
	name := "JSON"
	if len(body) > compressAbove {
		compressed := kv.KV{Value: body}
		if err := compressed.Compress(); err != nil {
			return nil, err
		}
		name, body = "GzipJSON", compressed.Value
	}
	return append(e.record.indexed(),
		datastore.Property{Name: "Version", Value: int64(FormatVersion), NoIndex: true},
		datastore.Property{Name: name, Value: body, NoIndex: true}), nil
}

func (e *entity[R]) Load(properties []datastore.Property) error {
	var body []byte
	var isFormat1 bool
	e.loaded = true
	for _, p := range properties {
		switch p.Name {
		case "Version":
			if isFormat1 = p.Value == int64(1); !isFormat1 && p.Value != int64(FormatVersion) {
				return fmt.Errorf("state has format %v; this release reads up to format %d", p.Value, FormatVersion)
			}
		case "JSON":
			body, _ = p.Value.([]byte)
		case "GzipJSON":
			var stored kv.KV
			stored.Value, _ = p.Value.([]byte)
			if err := stored.Decompress(); err != nil {
				return err
			}
			body = stored.Value
		}
	}
	if err := json.Unmarshal(body, &e.record); err != nil {
		return err
	}
	if changed, ok := record(e.record).(changedSinceFormat1); ok && isFormat1 {
		return changed.convertFormat1(body)
	}
	return nil
}

// A wanted record is one to fetch. The records of one call are delivered in the order given.
type wanted struct {
	key     *datastore.Key
	entity  datastore.PropertyLoadSaver
	deliver func()
}

// want fetches a record into a variable, which becomes nil if there is no such record.
func want[R record](key *datastore.Key, into *R) wanted {
	e := new(entity[R])
	return wanted{key: key, entity: e, deliver: func() { *into = e.record }}
}

// wantThen calls found with the record, if there is one.
func wantThen[R record](key *datastore.Key, found func(R)) wanted {
	e := new(entity[R])
	return wanted{key: key, entity: e, deliver: func() {
		if e.loaded {
			found(e.record)
		}
	}}
}

func fetch(getMulti func([]*datastore.Key, []datastore.PropertyLoadSaver) error, all []wanted) error {
	keys, entities := make([]*datastore.Key, len(all)), make([]datastore.PropertyLoadSaver, len(all))
	for i, w := range all {
		keys[i], entities[i] = w.key, w.entity
	}
	err := getMulti(keys, entities)
	if each, ok := errors.AsType[datastore.MultiError](err); ok {
		err = errors.Join(slices.DeleteFunc(each, func(err error) bool { return errors.Is(err, datastore.ErrNoSuchEntity) })...)
	}
	if err != nil {
		return err
	}
	for _, w := range all {
		w.deliver()
	}
	return nil
}

func (s *Store) get(ctx context.Context, all ...wanted) error {
	for some := range slices.Chunk(all, keysPerLookup) {
		err := fetch(func(keys []*datastore.Key, into []datastore.PropertyLoadSaver) error {
			return s.client.GetMulti(ctx, keys, into)
		}, some)
		if err != nil {
			return fmt.Errorf("read state: %w", err)
		}
	}
	return nil
}

func query[R record](ctx context.Context, s *Store, q *datastore.Query) ([]R, error) {
	var entities []entity[R]
	if _, err := s.client.GetAll(ctx, q, &entities); err != nil {
		return nil, fmt.Errorf("query state: %w", err)
	}
	records := make([]R, len(entities))
	for i, e := range entities {
		records[i] = e.record
	}
	return records, nil
}

func (s *Store) keysOf(ctx context.Context, q *datastore.Query) ([]*datastore.Key, error) {
	keys, err := s.client.GetAll(ctx, q.KeysOnly(), nil)
	if err != nil {
		return nil, fmt.Errorf("query state: %w", err)
	}
	return keys, nil
}

// named selects the records of a kind whose names start with prefix, which needs no index.
func named(kind, prefix string) *datastore.Query {
	return datastore.NewQuery(kind).
		FilterField("__key__", ">=", datastore.NameKey(kind, prefix, nil)).
		FilterField("__key__", "<", datastore.NameKey(kind, prefix+"~", nil))
}

func mutations[R record](records []R) []*datastore.Mutation {
	all := make([]*datastore.Mutation, len(records))
	for i, r := range records {
		all[i] = datastore.NewUpsert(r.key(), &entity[R]{record: r})
	}
	return all
}

// put writes records that nobody else writes, in no particular order.
func put[R record](ctx context.Context, s *Store, records []R, perCommit int) error {
	return inChunks(ctx, records, perCommit, func(ctx context.Context, some []R) error {
		_, err := s.client.Mutate(ctx, mutations(some)...)
		return err
	})
}

func (s *Store) delete(ctx context.Context, keys []*datastore.Key) error {
	return inChunks(ctx, keys, 500, s.client.DeleteMulti)
}

// inChunks writes the items in chunks of the given size, several chunks at once.
func inChunks[T any](ctx context.Context, items []T, size int, write func(context.Context, []T) error) error {
	err := parallel.Each(ctx, slices.Collect(slices.Chunk(items, size)), func(ctx context.Context, _ int, some []T) error { return write(ctx, some) })
	if err != nil {
		return fmt.Errorf("write state: %w", err)
	}
	return nil
}

func unknownRun(id string) error {
	return problem.New(problem.NotFound, fmt.Sprintf("there is no run %.100q", id), "Check the ID. GET /runs lists the runs that are kept.")
}
