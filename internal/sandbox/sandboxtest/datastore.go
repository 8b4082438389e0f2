package sandboxtest

import (
	"context"
	"fmt"
	"slices"
	"time"

	pb "cloud.google.com/go/datastore/apiv1/datastorepb"
	"google.golang.org/grpc"
	"google.golang.org/grpc/metadata"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/kindsync/kindsync/internal/rowcheck"
)

// Properties are Go values, as rowcheck.Value takes them.
type Properties = map[string]any

// Key returns a key of the Env's kind. The path is an ID or a name, after any kinds and IDs of its ancestors.
func (e *Env) Key(path ...any) *pb.Key {
	path = slices.Insert(slices.Clone(path), len(path)-1, any(e.Kind))
	key := &pb.Key{PartitionId: &pb.PartitionId{ProjectId: e.Project}}
	for pair := range slices.Chunk(path, 2) {
		element := &pb.Key_PathElement{Kind: pair[0].(string)}
		switch id := pair[1].(type) {
		case int:
			element.IdType = &pb.Key_PathElement_Id{Id: int64(id)}
		case string:
			element.IdType = &pb.Key_PathElement_Name{Name: id}
		default:
			panic(fmt.Sprintf("an ID is an int or a string, not %T", id))
		}
		key.Path = append(key.Path, element)
	}
	return key
}

// In returns the key in another namespace.
func In(namespace string, key *pb.Key) *pb.Key {
	key = proto.CloneOf(key)
	key.PartitionId.NamespaceId = namespace
	return key
}

// Entity returns an entity.
func Entity(key *pb.Key, properties Properties) *pb.Entity {
	return &pb.Entity{Key: key, Properties: rowcheck.Value(properties).GetEntityValue().GetProperties()}
}

// Set writes one entity of the Env's kind.
func (e *Env) Set(id any, properties Properties) {
	e.TB.Helper()
	e.Put(Entity(e.Key(id), properties))
}

// Fill writes the entities with IDs from first to last.
func (e *Env) Fill(first, last int, properties func(id int) Properties) {
	e.TB.Helper()
	var entities []*pb.Entity
	for id := first; id <= last; id++ {
		entities = append(entities, Entity(e.Key(id), properties(id)))
	}
	e.Put(entities...)
}

// Put writes entities, all of one database.
func (e *Env) Put(entities ...*pb.Entity) {
	e.TB.Helper()
	if e.Backends != nil && len(entities) > 0 {
		// Writing to the stand-in directly bypasses its injected faults.
		e.Must(e.Backends.Datastore.Put(e.Project, entities[0].GetKey().GetPartitionId().GetDatabaseId(), entities...))
		return
	}
	var batch []*pb.Mutation
	for i, size := 0, 0; i < len(entities); i++ {
		batch, size = append(batch, &pb.Mutation{Operation: &pb.Mutation_Upsert{Upsert: entities[i]}}), size+proto.Size(entities[i])
		if len(batch) == 500 || size > 2<<20 || i == len(entities)-1 {
			e.commit(entities[i].GetKey(), batch)
			batch, size = nil, 0
		}
	}
}

// Delete deletes entities, all of one database.
func (e *Env) Delete(keys ...*pb.Key) {
	e.TB.Helper()
	for some := range slices.Chunk(keys, 500) {
		mutations := make([]*pb.Mutation, len(some))
		for i, key := range some {
			mutations[i] = &pb.Mutation{Operation: &pb.Mutation_Delete{Delete: key}}
		}
		e.commit(some[0], mutations)
	}
}

func (e *Env) routed(database string) context.Context {
	return metadata.AppendToOutgoingContext(context.Background(), "x-goog-request-params", "project_id="+e.Project+"&database_id="+database)
}

func (e *Env) commit(one *pb.Key, mutations []*pb.Mutation) {
	e.TB.Helper()
	database := one.GetPartitionId().GetDatabaseId()
	_, err := e.Datastore.Commit(e.routed(database), &pb.CommitRequest{
		ProjectId: e.Project, DatabaseId: database, Mode: pb.CommitRequest_NON_TRANSACTIONAL, Mutations: mutations,
	})
	e.Must(err)
}

// A Snapshot chooses entities. The zero value is the default namespace of the default database, now.
type Snapshot struct {
	Database   string
	Namespaces []string
	At         *time.Time
}

// Entities reads the Env's kind.
func (e *Env) Entities(s Snapshot) (entities []*pb.Entity) {
	e.TB.Helper()
	for _, result := range e.results(s) {
		entities = append(entities, result.GetEntity())
	}
	return entities
}

func (e *Env) results(s Snapshot) (results []*pb.EntityResult) {
	e.TB.Helper()
	if s.Namespaces == nil {
		s.Namespaces = []string{""}
	}
	for _, namespace := range s.Namespaces {
		results = append(results, e.query(s, namespace, &pb.Query{Kind: []*pb.KindExpression{{Name: e.Kind}}})...)
	}
	return results
}

func (e *Env) query(s Snapshot, namespace string, query *pb.Query) (results []*pb.EntityResult) {
	e.TB.Helper()
	request := &pb.RunQueryRequest{
		ProjectId: e.Project, DatabaseId: s.Database, QueryType: &pb.RunQueryRequest_Query{Query: query},
		PartitionId: &pb.PartitionId{ProjectId: e.Project, DatabaseId: s.Database, NamespaceId: namespace},
	}
	if s.At != nil {
		request.ReadOptions = &pb.ReadOptions{ConsistencyType: &pb.ReadOptions_ReadTime{ReadTime: timestamppb.New(*s.At)}}
	}
	for {
		response, err := e.Datastore.RunQuery(e.routed(s.Database), request, grpc.MaxCallRecvMsgSize(64<<20))
		e.Must(err)
		results, query.StartCursor = append(results, response.GetBatch().GetEntityResults()...), response.GetBatch().GetEndCursor()
		if response.GetBatch().GetMoreResults() != pb.QueryResultBatch_NOT_FINISHED {
			return results
		}
	}
}

func (e *Env) names(namespace, metadataKind string) (names []string) {
	for _, result := range e.query(Snapshot{}, namespace, &pb.Query{Kind: []*pb.KindExpression{{Name: metadataKind}}}) {
		names = append(names, result.GetEntity().GetKey().GetPath()[0].GetName())
	}
	return names
}
