package datastore_test

import (
	"fmt"
	"testing"

	pb "cloud.google.com/go/datastore/apiv1/datastorepb"
	"github.com/google/go-cmp/cmp"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/testing/protocmp"
	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/kindsync/kindsync/internal/rowcheck"
	"github.com/kindsync/kindsync/internal/sandbox/datastore"
	"github.com/kindsync/kindsync/internal/sandbox/datastore/datastoretest"
)

const project = "p"

// A fixture is a stand-in and short ways to call it over gRPC.
type fixture struct {
	*datastore.Server
	tb   testing.TB
	stub pb.DatastoreClient
}

func setup(tb testing.TB) fixture { return connect(tb, datastoretest.Start(tb)) }

func connect(tb testing.TB, srv *datastore.Server) fixture {
	return fixture{srv, tb, datastoretest.Stub(tb, srv)}
}

func (f fixture) must(err error) {
	f.tb.Helper()
	if err != nil {
		f.tb.Fatal(err)
	}
}

func (f fixture) wantCode(what string, err error, want codes.Code) {
	f.tb.Helper()
	if status.Code(err) != want {
		f.tb.Errorf("%s: got %.200v, want %v", what, err, want)
	}
}

func equal[T any](tb testing.TB, what string, got, want T) {
	tb.Helper()
	if diff := cmp.Diff(want, got, protocmp.Transform()); diff != "" {
		tb.Errorf("%s (-want +got):\n%s", what, diff)
	}
}

// fill stores n entities of kind K, each with its ID as property n.
func (f fixture) fill(n int) {
	entities := make([]*pb.Entity, n)
	for i := range entities {
		entities[i] = entity(key("K", i+1), "n", i+1)
	}
	f.must(f.Put(project, "", entities...))
}

// commit is transactional if tx is not nil.
func (f fixture) commit(tx []byte, mutations ...*pb.Mutation) (*pb.CommitResponse, error) {
	req := &pb.CommitRequest{ProjectId: project, Mode: pb.CommitRequest_NON_TRANSACTIONAL, Mutations: mutations}
	if tx != nil {
		req.Mode, req.TransactionSelector = pb.CommitRequest_TRANSACTIONAL, &pb.CommitRequest_Transaction{Transaction: tx}
	}
	return f.stub.Commit(f.tb.Context(), req)
}

func (f fixture) try(tx []byte, mutations ...*pb.Mutation) error {
	_, err := f.commit(tx, mutations...)
	return err
}

func (f fixture) write(m *pb.Mutation) *pb.MutationResult {
	f.tb.Helper()
	reply, err := f.commit(nil, m)
	f.must(err)
	return reply.MutationResults[0]
}

func (f fixture) begin() []byte {
	reply, err := f.stub.BeginTransaction(f.tb.Context(), &pb.BeginTransactionRequest{ProjectId: project})
	f.must(err)
	return reply.Transaction
}

func (f fixture) lookup(opts *pb.ReadOptions, keys ...*pb.Key) (*pb.LookupResponse, error) {
	return f.stub.Lookup(f.tb.Context(), &pb.LookupRequest{ProjectId: project, ReadOptions: opts, Keys: keys})
}

func (f fixture) get(opts *pb.ReadOptions, keys ...*pb.Key) *pb.LookupResponse {
	f.tb.Helper()
	reply, err := f.lookup(opts, keys...)
	f.must(err)
	return reply
}

func (f fixture) page(opts *pb.ReadOptions, q *pb.Query) (*pb.QueryResultBatch, error) {
	reply, err := f.stub.RunQuery(f.tb.Context(), &pb.RunQueryRequest{ProjectId: project, ReadOptions: opts, QueryType: &pb.RunQueryRequest_Query{Query: q}})
	return reply.GetBatch(), err
}

// all pages through a query without limit or offset, moving its start cursor.
func (f fixture) all(opts *pb.ReadOptions, q *pb.Query) []*pb.EntityResult {
	f.tb.Helper()
	var results []*pb.EntityResult
	for {
		batch, err := f.page(opts, q)
		f.must(err)
		results, q.StartCursor = append(results, batch.EntityResults...), batch.EndCursor
		if batch.MoreResults != pb.QueryResultBatch_NOT_FINISHED {
			return results
		}
	}
}

// paths shows the results' keys, such as "Parent:1/K:a".
func paths(results []*pb.EntityResult) (shown []string) {
	for _, r := range results {
		s := ""
		for _, e := range r.Entity.Key.Path {
			if e.GetName() != "" {
				s += fmt.Sprintf("/%s:%s", e.Kind, e.GetName())
			} else {
				s += fmt.Sprintf("/%s:%d", e.Kind, e.GetId())
			}
		}
		shown = append(shown, s[1:])
	}
	return shown
}

func in(tx []byte) *pb.ReadOptions {
	return &pb.ReadOptions{ConsistencyType: &pb.ReadOptions_Transaction{Transaction: tx}}
}

func at(t *timestamppb.Timestamp) *pb.ReadOptions {
	return &pb.ReadOptions{ConsistencyType: &pb.ReadOptions_ReadTime{ReadTime: t}}
}

// key takes kinds, each followed by an int ID, a string name or nil.
func key(path ...any) *pb.Key {
	k := new(pb.Key)
	for i := 0; i < len(path); i += 2 {
		element := &pb.Key_PathElement{Kind: path[i].(string)}
		switch id := path[i+1].(type) {
		case int:
			element.IdType = &pb.Key_PathElement_Id{Id: int64(id)}
		case string:
			element.IdType = &pb.Key_PathElement_Name{Name: id}
		}
		k.Path = append(k.Path, element)
	}
	return k
}

func inNamespace(namespace string, k *pb.Key) *pb.Key {
	return &pb.Key{PartitionId: &pb.PartitionId{ProjectId: project, NamespaceId: namespace}, Path: k.Path}
}

// entity takes property names, each followed by its value.
func entity(k *pb.Key, properties ...any) *pb.Entity {
	e := &pb.Entity{Key: k, Properties: map[string]*pb.Value{}}
	for i := 0; i < len(properties); i += 2 {
		e.Properties[properties[i].(string)] = rowcheck.Value(properties[i+1])
	}
	return e
}

func unindexed(v any) *pb.Value {
	return &pb.Value{ValueType: rowcheck.Value(v).ValueType, ExcludeFromIndexes: true}
}

func upsert(e *pb.Entity) *pb.Mutation {
	return &pb.Mutation{Operation: &pb.Mutation_Upsert{Upsert: e}}
}
func insert(e *pb.Entity) *pb.Mutation {
	return &pb.Mutation{Operation: &pb.Mutation_Insert{Insert: e}}
}
func update(e *pb.Entity) *pb.Mutation {
	return &pb.Mutation{Operation: &pb.Mutation_Update{Update: e}}
}
func remove(k *pb.Key) *pb.Mutation { return &pb.Mutation{Operation: &pb.Mutation_Delete{Delete: k}} }

type clause func(*pb.Query)

func query(kind string, clauses ...clause) *pb.Query {
	q := new(pb.Query)
	if kind != "" {
		q.Kind = []*pb.KindExpression{{Name: kind}}
	}
	for _, c := range clauses {
		c(q)
	}
	return q
}

var operators = map[string]pb.PropertyFilter_Operator{
	"=": pb.PropertyFilter_EQUAL, "!=": pb.PropertyFilter_NOT_EQUAL, "in": pb.PropertyFilter_IN, "under": pb.PropertyFilter_HAS_ANCESTOR,
	"<": pb.PropertyFilter_LESS_THAN, "<=": pb.PropertyFilter_LESS_THAN_OR_EQUAL,
	">": pb.PropertyFilter_GREATER_THAN, ">=": pb.PropertyFilter_GREATER_THAN_OR_EQUAL,
}

func where(name, op string, v any) clause {
	return func(q *pb.Query) {
		filter := &pb.Filter{FilterType: &pb.Filter_PropertyFilter{PropertyFilter: &pb.PropertyFilter{
			Property: &pb.PropertyReference{Name: name}, Op: operators[op], Value: rowcheck.Value(v),
		}}}
		if q.Filter != nil {
			filter = &pb.Filter{FilterType: &pb.Filter_CompositeFilter{CompositeFilter: &pb.CompositeFilter{
				Op: pb.CompositeFilter_AND, Filters: []*pb.Filter{q.Filter, filter},
			}}}
		}
		q.Filter = filter
	}
}

// by sorts on a property, descending if its name starts with "-".
func by(name string) clause {
	order := &pb.PropertyOrder{Property: &pb.PropertyReference{Name: name}}
	if name[0] == '-' {
		order.Property.Name, order.Direction = name[1:], pb.PropertyOrder_DESCENDING
	}
	return func(q *pb.Query) { q.Order = append(q.Order, order) }
}

func only(name string) clause {
	return func(q *pb.Query) {
		q.Projection = append(q.Projection, &pb.Projection{Property: &pb.PropertyReference{Name: name}})
	}
}
