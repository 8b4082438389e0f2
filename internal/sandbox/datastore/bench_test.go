package datastore_test

import (
	"flag"
	"fmt"
	"runtime"
	"strings"
	"testing"

	pb "cloud.google.com/go/datastore/apiv1/datastorepb"
	"google.golang.org/grpc"
	"google.golang.org/protobuf/types/known/emptypb"
	"google.golang.org/protobuf/types/known/wrapperspb"

	"github.com/kindsync/kindsync/internal/rowcheck"
	"github.com/kindsync/kindsync/internal/sandbox/datastore/datastoretest"
)

var benchEntities = flag.Int("entities", 100_000, "entities of about 1 KB that BenchmarkQueries loads")

func BenchmarkQueries(b *testing.B) {
	f, e := setup(b), entity(nil)
	for i := range 19 {
		e.Properties[fmt.Sprint("property", i)] = rowcheck.Value(strings.Repeat("x", 33))
	}
	for id := range *benchEntities {
		e.Key, e.Properties["n"] = key("K", id+1), rowcheck.Value(id*7919%*benchEntities)
		f.must(f.Put(project, "", e))
	}
	var memory runtime.MemStats
	runtime.GC()
	runtime.ReadMemStats(&memory)
	perEntity := func(b *testing.B) {
		b.ReportMetric(float64(b.Elapsed().Nanoseconds())/float64(b.N**benchEntities), "ns/entity")
	}

	b.Run("scan", func(b *testing.B) {
		conn := datastoretest.Conn(b, f.Server)
		for b.Loop() {
			for id := 1; id <= *benchEntities; id += 300 {
				f.must(undecodedPage(b, conn, query("K", where("__key__", ">=", key("K", id)))))
			}
		}
		perEntity(b)
		b.ReportMetric(float64(memory.HeapAlloc)/float64(*benchEntities), "heap-B/entity")
	})
	b.Run("projection", func(b *testing.B) {
		for b.Loop() {
			f.all(nil, query("K", only("n")))
		}
		perEntity(b)
	})
	b.Run("newest20", func(b *testing.B) {
		q := query("K", by("-n"), only("__key__"))
		q.Limit = wrapperspb.Int32(20)
		_, err := f.page(nil, q) // builds the index
		for f.must(err); b.Loop(); f.must(err) {
			_, err = f.page(nil, q)
		}
	})
}

// undecodedPage leaves the reply as bytes, so that the stand-in's own cost shows.
func undecodedPage(b *testing.B, conn *grpc.ClientConn, q *pb.Query) error {
	req := &pb.RunQueryRequest{ProjectId: project, QueryType: &pb.RunQueryRequest_Query{Query: q}}
	return conn.Invoke(b.Context(), pb.Datastore_RunQuery_FullMethodName, req, new(emptypb.Empty))
}
