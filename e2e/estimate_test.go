package e2e

import (
	"bytes"
	"context"
	"fmt"
	"net/http"
	"regexp"
	"sync/atomic"
	"testing"
	"time"

	pb "cloud.google.com/go/datastore/apiv1/datastorepb"
	"google.golang.org/protobuf/proto"

	"github.com/kindsync/kindsync/internal/bqsync/admit"
	"github.com/kindsync/kindsync/internal/rowcheck"
	"github.com/kindsync/kindsync/internal/sandbox/sandboxtest"
)

func estimateOf(e *env, path string, parameters ...string) (estimate admit.Estimate) {
	e.TB.Helper()
	e.Post(path, append(parameters, "dryRun=true")...).Want(http.StatusOK).Decode(&estimate)
	return estimate
}

func TestADryRunsReadsAreASafeCap(t *testing.T) {
	t.Parallel()
	for _, entities := range []int{1, 400, 901, 5000} {
		t.Run(fmt.Sprint(entities), func(t *testing.T) {
			e := local(t, options{Settings: settings{"BATCH_SIZE": "1000"}})
			e.Fill(1, entities, stamped)
			e.Fill(entities+1, entities+1+entities/4, func(id int) props { return props{"at": epoch, "late": id} })
			for tenant := range 20 {
				e.Put(sandboxtest.Entity(sandboxtest.In(fmt.Sprint("t", tenant), e.Key(1)), stamped(1)))
			}
			capped := func(path string, parameters ...string) {
				t.Helper()
				limit := estimateOf(e, path, parameters...).BilledReads
				run := e.WantDone(e.Try(path, append(parameters, fmt.Sprint("maxReads=", limit))...))
				if run.BilledReads > limit || limit > run.BilledReads*3/2+50 {
					t.Errorf("%s %v: estimated %d reads, and billed %d", path, parameters, limit, run.BilledReads)
				}
			}
			capped(syncKind)
			capped(syncKind, "namespace=*", "updatedField=at")
			capped(syncEntity, "startKey="+key(e.Key(1)), "endKey="+key(e.Key(1)))
			capped(syncEntity, "startKey="+key(e.Key(1)))
			capped(verify)
			capped(verify, "deep=true", "repair=true")
			e.Fill(1, entities/3+1, func(id int) props { return props{"at": time.Now(), "n": -id} })
			e.Fill(9001, 9020, numbered)
			e.Delete(e.Key(entities + 1))
			limit := estimateOf(e, syncKind, "mode=incremental").BilledReads
			e.Sync("mode=incremental", fmt.Sprint("maxReads=", limit))
			e.Query("DELETE FROM $T WHERE MOD(__id__, 2) = 0")
			e.Sync(fmt.Sprint("maxReads=", estimateOf(e, syncKind).BilledReads))
			want(t, "stale rows", e.Verify("deep=true").Stale, 0)
		})
	}
}

func TestARunPastMaxReadsGivesTheNumberThatItNeeds(t *testing.T) {
	e := local(t, options{})
	e.Fill(1, 3000, stamped)
	for _, parameters := range [][]string{{"updatedField=at"}, {"mode=incremental"}, {"mode=full"}} {
		e.Fill(1, 500, func(id int) props { return props{"at": time.Now(), "n": id} })
		run := e.Try(syncKind, append(parameters, "maxReads=100")...)
		wantFailed(t, run, "needs about")
		e.Sync(append(parameters, regexp.MustCompile(`maxReads=\d+`).FindString(run.Error.Remedy))...)
	}
	ofKind(e, "Later").Fill(1, 500, numbered)
	all := e.Try(syncKind, "kind=*", "mode=full", "maxReads=3300")
	want(t, "of a kind that has only the rest of the cap", regexp.MustCompile(`at least 3[5-9]\d\d .*maxReads=3300`).MatchString(all.Kinds[1].Error.Message), true)
}

func TestAnUpdatedFieldThatCannotBeListedIsRefused(t *testing.T) {
	e := local(t, options{})
	e.Fill(1, 400, func(id int) props {
		return props{"updated": epoch, "meta": props{"revision": id}, "modified": rowcheck.WithMeaning(0, epoch)}
	})
	for field, text := range map[string]string{"updatd": `are "updated"`, "meta.revison": `are "meta.revision"`, "modified": "is not indexed"} {
		for _, parameters := range [][]string{{"dryRun=true"}, {"mode=incremental"}, {"kind=*"}} {
			e.Post(syncKind, append(parameters, "updatedField="+field)...).WantError(http.StatusBadRequest, "updatedField", text)
		}
	}
	e.Sync("mode=incremental", "updatedField=meta.revision")

	// A field that has been lost since does not stop a schedule, and its estimate is true.
	e.Fill(1, 400, numbered)
	estimate := estimateOf(e, syncKind, "updatedField=meta.revision")
	e.Sync("updatedField=meta.revision", fmt.Sprint("maxReads=", estimate.BilledReads))
}

func TestAKeyedRunReadsFewOfTheTablesColumns(t *testing.T) {
	e := local(t, options{})
	e.Fill(1, 120, func(id int) props {
		return props{"at": id, "photo": rowcheck.WithMeaning(0, bytes.Repeat([]byte{0xff, byte(id)}, 50_000))}
	})
	e.Sync("updatedField=at")
	size := e.Metadata().NumBytes
	e.Set(1, props{"at": 0})
	for _, mode := range []string{"incremental", "full"} {
		estimate := estimateOf(e, syncKind, "mode="+mode)
		run := e.Sync("mode=" + mode)
		statements := e.Backends.BigQuery.Statements()
		merge := statements[len(statements)-1]
		if mode == "incremental" {
			want(t, "the MERGE filters by key", regexp.MustCompile(`_t.__key__ IN UNNEST\(@keys\)`).MatchString(merge.SQL), true)
		}
		// The estimate counts the table twice for a full run, and once for a keyed one.
		if run.BigQueryBytes < estimate.BigQueryBytes*9/10 || run.BigQueryBytes > estimate.BigQueryBytes*11/10 {
			t.Errorf("%s: estimated %d bytes, and billed %d, for a table of %d", mode, estimate.BigQueryBytes, run.BigQueryBytes, size)
		}
	}
}

func TestAPageThatIsTooLargeIsAskedForInParts(t *testing.T) {
	e := local(t, options{})
	write := func(revision int) {
		e.Fill(1, 12, func(int) props { return props{"at": revision, "photo": rowcheck.WithMeaning(0, make([]byte, 900_000))} })
	}
	e.Backends.Datastore.SetFaults(datastoreFaults{LargeReplies: true})
	var smallest atomic.Int64
	e.Backends.Datastore.Intercept(func(_ context.Context, _ string, request proto.Message) error {
		if isScan(request, e.Kind) {
			smallest.Store(int64(request.(*pb.RunQueryRequest).GetQuery().GetLimit().GetValue()))
		}
		return nil
	})
	write(1)
	e.Sync("mode=incremental", "updatedField=at")
	want(t, "pages were held to 8 MiB", smallest.Load() < 10, true)
	write(2)
	wantChanges(t, e.Sync(), 0, 12, 0)
}
