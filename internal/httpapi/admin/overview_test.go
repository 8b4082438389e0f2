package admin_test

import (
	"context"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"testing"
	"time"

	pb "cloud.google.com/go/datastore/apiv1/datastorepb"
	"golang.org/x/sync/errgroup"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/proto"

	"github.com/kindsync/kindsync/internal/bqsync/bqname"
	"github.com/kindsync/kindsync/internal/bqsync/plan"
	"github.com/kindsync/kindsync/internal/bqsync/runstate"
	"github.com/kindsync/kindsync/internal/bqsync/table"
	"github.com/kindsync/kindsync/internal/sandbox/sandboxtest"
)

// storeHistory makes kinds, each with a table and the records of past runs, without doing the runs.
func storeHistory(e *sandboxtest.Env, kinds, runsEach int) {
	ctx, store := context.Background(), runstate.New(e.Clients.State)
	var group errgroup.Group
	group.SetLimit(4)
	for i := range kinds {
		of := e.For(e.TB, fmt.Sprint(i))
		of.Set(1, person(1))
		request := plan.Request{Kind: of.Kind, Table: bqname.Ref{Project: e.Project, Dataset: e.Dataset, Table: of.Kind}}
		bind := func(t *table.Table) error {
			t.Source, t.Settings.Namespaces.All = table.Source{Project: e.Project, Kind: of.Kind}, true
			return nil
		}
		group.Go(func() error {
			for n := range runsEach {
				run, err := store.Accept(ctx, runstate.Run{ID: runstate.NewRunID(), Request: request, Plan: plan.Plan{Mode: plan.Full}}, bind)
				if err != nil {
					return err
				}
				run.Outcome, run.Ended = runstate.Done, time.Now()
				err = store.Finish(ctx, run, nil, func(t *table.Table) {
					t.Published.SyncedAll = run.Ended
					t.Remember(table.Summary{ID: run.ID, Mode: "full", State: "done", Ended: run.Ended, Duration: time.Duration(n) * time.Second})
				})
				if err != nil {
					return err
				}
			}
			return nil
		})
	}
	e.Must(group.Wait())
}

func TestOverviewReadsDoNotGrowWithRuns(t *testing.T) {
	e := start(t)
	const tables, readsOfTheirDataset = 3, 2
	for _, more := range []int{1, 30} {
		storeHistory(e, tables, more)
		settled(e, "")
		before := e.Backends.Datastore.Stats().BilledReads
		visit(e, "/admin").wantIn("counts", "Current 3")
		if reads := e.Backends.Datastore.Stats().BilledReads - before; reads != tables+readsOfTheirDataset {
			t.Errorf("after %d more runs of each table, the overview made %d reads, want %d", more, reads, tables+readsOfTheirDataset)
		}
	}
	older := visit(e, "/admin/runs?table=sandbox:d.K0").follow("Older runs")
	if rows := len(elements(older.root, "tbody")); rows != 1 {
		t.Errorf("the second page of 31 runs has %d", rows)
	}
}

func TestOverviewFoldsAndFiltersLongLists(t *testing.T) {
	e := start(t)
	storeHistory(e, 52, 1)
	e.Put(sandboxtest.Entity(sandboxtest.In("eu", e.Key(1)), person(1)))
	e.Backends.Datastore.ComputeStatistics()
	overview := settled(e, "").wantIn("unsynced", "Namespace eu", "1 entity")
	for want, p := range map[int]page{50: overview, 52: overview.follow("Show 2 more"), 1: overview.press("Filter", "name=k51")} {
		if rows := len(elements(p.root, "tbody")); rows != want {
			t.Errorf("%d tables are shown, want %d", rows, want)
		}
	}
}

func TestDynamoDBTableOffersOnlyWhatItsSourceCanDo(t *testing.T) {
	e := start(t)
	e.Set(1, person(1))
	e.Must(runstate.New(e.Clients.State).ModifyTable(t.Context(), bqname.Ref{Project: e.Project, Dataset: e.Dataset, Table: "K"}, func(stored *runstate.Records) error {
		stored.Table.Source = table.Source{Project: e.Project, System: "dynamodb", Kind: "K"}
		stored.Table.Published.Created = time.Now()
		return nil
	}))
	page := settled(e, "").wantIn("tables", "from DynamoDB").wantIn("unsynced", "1 kind").follow("K")
	if slices.ContainsFunc(page.texts("label"), func(label string) bool { return strings.Contains(label, "Deep") }) {
		t.Error("the page offers to compare versions")
	}
	page.press("Verify").want(http.StatusForbidden, `DynamoDB table "K" is not an allowed source`)
	// This service has no DynamoDB, so the refusal shows that the request named the right source.
	page.press("Sync now").want(http.StatusForbidden, `DynamoDB table "K" is not an allowed source`)
}

func TestOverviewOutlivesABackend(t *testing.T) {
	e := sandboxtest.Start(t, sandboxtest.Options{})
	storeHistory(e, 1, 1)
	e.Set(1, person(1))
	intercept := func(act func() error, kinds ...string) {
		e.Backends.Datastore.Intercept(func(_ context.Context, _ string, request proto.Message) error {
			if query, ok := request.(*pb.RunQueryRequest); ok && slices.ContainsFunc(query.GetQuery().GetKind(), func(k *pb.KindExpression) bool {
				return slices.ContainsFunc(kinds, func(prefix string) bool { return strings.HasPrefix(k.GetName(), prefix) })
			}) {
				return act()
			}
			return nil
		})
	}
	refuse := func() error { return status.Error(codes.PermissionDenied, "refused") }

	hung := make(chan struct{})
	intercept(func() error { <-hung; return refuse() }, "__kind__", "__namespace__", "kindsync_preflight")
	visit(e, "/admin").want(http.StatusOK, "Every table is current", "Listing the kinds")
	close(hung)
	overview := settled(e, "").wantIn("tables", "sandbox:d.K0").wantIn("failed-checks", "gcloud")
	if alerts := elements(overview.byID("unsynced"), "strong"); len(alerts) != 1 || strings.Contains(textOf(overview.byID("unsynced")), "Sync") {
		t.Errorf("the catalog's failure is not shown: %s", textOf(overview.byID("unsynced")))
	}

	intercept(refuse, runstate.KindPrefix+"table")
	overview.press("Check again")
	settled(e, "").want(http.StatusOK, "The tables could not be read", "Which of the 2 kinds").wantIn("failed-checks", "Hash key")
}

// BenchmarkPages times pages over HTTP, stand-in included, with synced kinds that have 20 past runs each.
func BenchmarkPages(b *testing.B) {
	for _, tables := range []int{40, 500} {
		b.Run(fmt.Sprint(tables), func(b *testing.B) {
			e := start(b)
			storeHistory(e, tables, 20)
			settled(e, "")
			for _, page := range [][2]string{{"overview", "/admin"}, {"unfolded", "/admin?all=true"}, {"table", "/admin/table?id=sandbox:d.K0"}} {
				b.Run(page[0], func(b *testing.B) {
					for e := e.For(b, ""); b.Loop(); {
						e.Do(http.MethodGet, page[1], "").Want(http.StatusOK)
					}
				})
			}
		})
	}
}

func TestPagesNameABackendThatRefuses(t *testing.T) {
	e := sandboxtest.Start(t, sandboxtest.Options{})
	e.Backends.Datastore.Intercept(func(context.Context, string, proto.Message) error {
		return status.Error(codes.PermissionDenied, "no access to hunter2")
	})
	for _, path := range []string{"/admin/runs", tablePath(e)} {
		shown := visit(e, path).want(http.StatusServiceUnavailable, "A call to Datastore failed (PermissionDenied)", "press “Check again” on the overview")
		if strings.Contains(textOf(shown.root), "hunter2") {
			t.Errorf("%s shows the backend's own message, which can quote data", path)
		}
	}
	visit(e, "/admin").wantIn("tables", "A call to Datastore failed (PermissionDenied)")
}
