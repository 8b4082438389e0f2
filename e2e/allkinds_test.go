package e2e

import (
	"context"
	"fmt"
	"net/http"
	"strings"
	"testing"
	"time"

	pb "cloud.google.com/go/datastore/apiv1/datastorepb"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/proto"

	"github.com/kindsync/kindsync/internal/sandbox/sandboxtest"
	"github.com/kindsync/kindsync/internal/sandbox/tasks"
)

func TestVerifyingEveryKindNamesThoseWithoutATable(t *testing.T) {
	e := local(t, options{})
	for _, kind := range []string{"K", "Forgotten", "Skipped"} {
		ofKind(e, kind).Fill(1, 2, numbered)
	}
	e.Sync("kind=*", "excludeKinds=Skipped")
	e.Verify("kind=*")
	e.Do(http.MethodPost, "/bq/table/forget?table=sandbox:d.Forgotten", "").Want(http.StatusOK)
	added := ofKind(e, "New")
	added.Fill(1, 2, numbered)
	e.Delete(e.Key(1))

	for _, repair := range []string{"repair=false", "repair=true"} {
		run := e.Verify("kind=*", repair)
		wantWarning(t, run, "no synced table", "Forgotten, New")
		want(t, "missing rows of those, and extra ones in the kind that has a table", fmt.Sprint(run.Missing, run.Extra), "4 1")
	}
	want(t, "a table was made", added.Metadata() != nil, false)
	want(t, "status", states(e, ""), "K ok")
	want(t, "a dry run names them", strings.Contains(string(e.Post(verify, "kind=*", "dryRun=true").Want(http.StatusOK).Body), "New"), true)
	want(t, "missing once they are left out", e.Verify("kind=*", "excludeKinds=New,Forgotten").Missing, 0)
}

func TestTheWarningOfOtherNamespacesIsCheapAndOptional(t *testing.T) {
	e := local(t, options{})
	e.Set(1, numbered(1))
	var entities []*pb.Entity
	for i := range 400 {
		entities = append(entities, sandboxtest.Entity(sandboxtest.In(fmt.Sprint("tenant", i), e.Key(1)), numbered(i)))
	}
	e.Put(entities...)
	onListing := func(answer func(*pb.Query) error) {
		e.Backends.Datastore.Intercept(func(_ context.Context, _ string, request proto.Message) error {
			if r, ok := request.(*pb.RunQueryRequest); ok && len(r.GetQuery().GetKind()) == 1 && r.GetQuery().GetKind()[0].GetName() == "__namespace__" {
				return answer(r.GetQuery())
			}
			return nil
		})
	}
	onListing(func(q *pb.Query) error {
		if limit := q.GetLimit().GetValue(); limit == 0 || limit > 100 {
			t.Errorf("namespaces are listed with limit %d", limit)
		}
		return nil
	})
	wantWarning(t, e.Sync("kind=*"), "at least", "others")
	onListing(func(*pb.Query) error { return status.Error(codes.PermissionDenied, "not this one") })
	e.Set(2, numbered(2))
	wantChanges(t, e.Sync("kind=*"), 1, 0, 0)
}

func TestARestrictionOfEveryKindNamesTheTablesThatItLeavesOut(t *testing.T) {
	e := local(t, options{})
	e.For(t, "a").Set(1, props{"ssn": 1})
	e.For(t, "b").Set(1, props{"ssn": 1})
	e.Sync("kind=*")
	wantWarning(t, e.Sync("kind=*", "excludeKinds=Ka", "exclude=ssn"), "has not reached 1 table that this request does not sync: Ka.")
	wantWarning(t, e.Sync("kind=*", "exclude=ssn"), "has not reached 1 table that this request does not sync: Ka.")
	e.For(t, "a").Sync()
	want(t, "warnings once the table has the restriction", fmt.Sprint(e.Sync("kind=*", "exclude=ssn").Warnings), "[]")
}

// No sweep runs here, so a child's end that the parent never hears of would leave it waiting.
func TestAParentHearsOfEveryChildThoughTheyShareTasks(t *testing.T) {
	e := local(t, options{})
	const kinds = 20
	for i := range kinds {
		e.For(t, fmt.Sprint("Kind", i)).Fill(1, 3, numbered)
	}
	e.Sync("kind=*")
	for _, faults := range []tasks.Faults{{}, {Duplicates: 0.2, Overlaps: 0.2, LostReplies: 0.1, MaxDelay: 10 * time.Millisecond}} {
		e.Backends.Tasks.SetFaults(faults)
		run := e.Begin(syncKind, "kind=*")
		e.Backends.Datastore.SetFaults(datastoreFaults{Latency: 2 * time.Millisecond, Aborted: 0.05, LostCommitReplies: 0.02})
		e.Must(e.Backends.Tasks.WaitIdle(t.Context()))
		e.Backends.Datastore.SetFaults(datastoreFaults{})
		want(t, "entitiesRead, which counts each child once", e.WantDone(e.GetRun(run.ID)).EntitiesRead, 3*kinds)
	}
}

func TestKindsAfterMaxReadsIsUsedUpReadNothing(t *testing.T) {
	e := local(t, options{})
	for i := range 20 {
		e.For(t, fmt.Sprint("Kind", i)).Fill(1, 3, numbered)
	}
	run := e.Try(syncKind, "kind=*", "maxReads=10")
	wantFailed(t, run, "kinds were not synced")
	want(t, fmt.Sprint(run.BilledReads, " reads are within a run's fixed reads of the cap"), run.BilledReads <= 12, true)
	want(t, "the last kind's error", run.Kinds[19].Error.Message, "the kind was not read, because the kinds before it have used up maxReads=10")
}

func TestManyKindsThatEndTogetherAreAnnouncedOnce(t *testing.T) {
	e := local(t, options{})
	for i := range 20 {
		e.For(t, fmt.Sprint("Kind", i)).Fill(1, 1, numbered)
	}
	e.Sync("kind=*", "notify="+e.AddTopic("runs"))
	for range 3 {
		run := e.Sync("kind=*")
		e.Must(e.Backends.Tasks.WaitIdle(t.Context()))
		want(t, "messages for the whole request", len(e.Messages(run.ID)), 1)
	}
}
