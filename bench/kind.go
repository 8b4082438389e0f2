package main

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"net/url"
	"runtime"
	"slices"
	"sync"

	"cloud.google.com/go/bigquery"
	pb "cloud.google.com/go/datastore/apiv1/datastorepb"
	"google.golang.org/protobuf/proto"

	"github.com/kindsync/kindsync/bench/workload"
	"github.com/kindsync/kindsync/internal/sandbox"
)

const (
	entitiesPerWrite = 100
	entitiesPerKind  = 50 // of a small kind
)

// A kind is a set of entities in the Datastore stand-in, and what a table of them must add up to.
type kind struct {
	name     string
	shape    workload.Shape
	settings url.Values // for every program that syncs it

	mu           sync.Mutex
	digests      map[int64]int64 // by ID
	bytesWritten int
}

func scatteredIDs(n int) []int64 { return workload.RandomIDs(n, 1, workload.IDSpace) }

func (r *rig) load(ctx context.Context, shape workload.Shape, ids []int64) (*kind, error) {
	k := &kind{name: r.unique("Kind"), shape: shape, settings: shape.Settings(), digests: make(map[int64]int64, len(ids))}
	if err := r.write(ctx, k, ids, 0); err != nil {
		return nil, err
	}
	_, err := r.keysInOrderOf(ctx, k, "__scatter__")
	return k, err
}

// growTo adds small kinds until there are n.
func (r *rig) growTo(ctx context.Context, kinds []*kind, n int) ([]*kind, error) {
	for len(kinds) < n {
		k, err := r.load(ctx, workload.Flat, scatteredIDs(entitiesPerKind))
		if err != nil {
			return nil, err
		}
		kinds = append(kinds, k)
	}
	return kinds, nil
}

// clone returns the kind as it is now.
func (k *kind) clone() *kind {
	return &kind{name: k.name, shape: k.shape, digests: maps.Clone(k.digests)}
}

func (k *kind) rows() int { return len(k.digests) }

// note records that an entity of that many bytes has been written.
func (k *kind) note(id, digest int64, bytes int) {
	k.mu.Lock()
	defer k.mu.Unlock()
	k.digests[id], k.bytesWritten = digest, k.bytesWritten+bytes
}

// String describes a kind that has been written once.
func (k *kind) String() string {
	return fmt.Sprintf("%s entities (%s, %s bytes on average)", count(k.rows()), k.shape.Name, count(k.bytesWritten/k.rows()))
}

// write stores a revision of some entities, unbilled.
func (r *rig) write(ctx context.Context, k *kind, ids []int64, revision int) error {
	batches := slices.Collect(slices.Chunk(ids, entitiesPerWrite))
	return concurrently(ctx, len(batches), runtime.NumCPU(), func(i int) error {
		var entities []*pb.Entity
		for _, id := range batches[i] {
			entity, digest := k.shape.Entity(k.name, id, revision)
			entities = append(entities, entity)
			k.note(id, digest, proto.Size(entity))
		}
		return r.backends.Datastore.Put(sandbox.Project, "", entities...)
	})
}

func (r *rig) remove(ctx context.Context, k *kind, ids []int64) error {
	for batch := range slices.Chunk(ids, entitiesPerWrite) {
		commit := &pb.CommitRequest{ProjectId: sandbox.Project, Mode: pb.CommitRequest_NON_TRANSACTIONAL}
		for _, id := range batch {
			commit.Mutations = append(commit.Mutations, &pb.Mutation{Operation: &pb.Mutation_Delete{Delete: workload.Key(k.name, id)}})
			delete(k.digests, id)
		}
		if _, err := r.datastore.Commit(ctx, commit); err != nil {
			return err
		}
	}
	return nil
}

// keysInOrderOf lists the IDs in a property's index. The stand-in builds an index when it is first
// read, so this also keeps that work out of a timed run.
func (r *rig) keysInOrderOf(ctx context.Context, k *kind, property string) (ids []int64, err error) {
	query := &pb.Query{
		Kind:       []*pb.KindExpression{{Name: k.name}},
		Projection: []*pb.Projection{{Property: &pb.PropertyReference{Name: "__key__"}}},
		Order:      []*pb.PropertyOrder{{Property: &pb.PropertyReference{Name: property}}},
	}
	for {
		reply, err := r.datastore.RunQuery(ctx, &pb.RunQueryRequest{ProjectId: sandbox.Project, QueryType: &pb.RunQueryRequest_Query{Query: query}})
		if err != nil {
			return nil, err
		}
		for _, result := range reply.Batch.EntityResults {
			ids = append(ids, result.Entity.Key.Path[0].GetId())
		}
		if reply.Batch.MoreResults != pb.QueryResultBatch_NOT_FINISHED {
			return ids, nil
		}
		query.StartCursor = reply.Batch.EndCursor
	}
}

var errWrongRows = errors.New("wrong rows")

// check compares every value in a table with the kind.
func (r *rig) check(ctx context.Context, k *kind, table string) error {
	result, err := r.bigQuery.Query(k.shape.ChecksumSQL(dataset + "." + table)).Read(ctx)
	var got []bigquery.Value
	if err == nil {
		err = result.Next(&got)
	}
	if err != nil {
		return fmt.Errorf("check table %s: %w", table, err)
	}
	var sum int64
	for _, digest := range k.digests {
		sum += digest
	}
	if want := []bigquery.Value{int64(k.rows()), sum}; !slices.Equal(got, want) {
		return fmt.Errorf("%w: %s has the count and checksum %v, want %v", errWrongRows, table, got, want)
	}
	return nil
}

func (r *rig) checkAndDrop(ctx context.Context, k *kind, table string) error {
	if err := r.check(ctx, k, table); err != nil {
		return err
	}
	return r.bigQuery.Dataset(dataset).Table(table).Delete(ctx)
}
