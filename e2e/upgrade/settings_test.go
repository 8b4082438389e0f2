//go:build upgrade

package upgrade

import (
	"fmt"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/kindsync/kindsync/internal/bqsync/plan"
	"github.com/kindsync/kindsync/internal/bqsync/table"
	"github.com/kindsync/kindsync/internal/sandbox/sandboxtest"
)

func TestATableKeepsItsSettings(t *testing.T) {
	s := released(t)
	s.Backends.AddQueue("slow")
	entity := func(rev int) func(int) props {
		return func(id int) props {
			return props{"n": id, "rev": rev, "made": time.Date(2024, 1, id, 0, 0, 0, 0, time.UTC)}
		}
	}
	s.Fill(1, 5, entity(1))
	first := s.Sync(incrementalWith("queue=slow", "freshness=200ms", "partitionBy=made:day", "clusterBy=n,rev")...)
	created := s.Metadata().CreationTime

	s.upgrade()
	s.Do(http.MethodGet, "/status?maxAge=1d", "").Want(http.StatusOK)
	want(t, "syncedAt is the run's read time", s.listed().SyncedAt.Equal(*first.ReadTime), true)
	wantSettings := func() {
		t.Helper()
		s.wantSetting("namespace", "(default)")
		s.wantSetting("mode", "incremental")
		s.wantSetting("updatedField", "rev")
		s.wantSetting("queue", "slow")
		s.wantSetting("freshness", "200ms")
		s.wantSetting("partitionBy", "made:day")
		s.wantSetting("clusterBy", "n", "rev")
		s.wantSetting("deletes")
	}
	wantSettings()

	// The flush comes first, so that it has only the old record to go by.
	s.Fill(1, 1, entity(2))
	s.announce(s.Key(1))
	s.settle()
	flush := s.runs("limit=1")[0]
	wantRead(t, flush, plan.Live, 1)
	want(t, "the flush's queue", flush.Queue, "slow")

	s.Fill(2, 3, entity(2))
	s.Delete(s.Key(5))
	run := s.Sync()
	wantRead(t, run, plan.Incremental, 2)
	want(t, "the run's queue", run.Queue, "slow")
	want(t, "warnings", strings.Join(run.Warnings, " "), "")
	want(t, "it is the same table", s.Metadata().CreationTime.Equal(created), true)
	s.WantEqual(now)
	wantSettings()

	s.Must(s.Table().Delete(t.Context()))
	s.Sync()
	made := s.Metadata()
	want(t, "the layout of a table made again", fmt.Sprintln(made.TimePartitioning.Field, made.TimePartitioning.Type, made.Clustering.Fields), "made DAY [n rev]\n")
}

func TestPropertiesKeepTheirColumns(t *testing.T) {
	s := released(t)
	// The first to come takes the name, which inferring afresh would give to the other.
	s.Set(1, props{"e-mail": "dash"})
	s.Sync()
	s.Set(1, props{"e-mail": "dash", "e_mail": "underscore"})
	s.Sync()
	s.upgrade()
	s.Set(2, props{"e-mail": "dash", "e_mail": "underscore"})
	want(t, "columns added", strings.Join(s.Sync().AddedColumns, " "), "__created__")
	s.WantQuery("SELECT e_mail FROM $T", "[[dash] [dash]]")
	s.WantEqual(now)
}

func TestATableStaysBoundToItsSource(t *testing.T) {
	s := released(t)
	key := s.Key(1)
	key.PartitionId.DatabaseId = "other"
	s.Put(sandboxtest.Entity(key, props{"n": 1}))
	s.Set(1, props{"n": "of the default database"})
	s.Sync("database=other")
	s.upgrade()
	s.Post(syncKind, "database=(default)").WantError(http.StatusConflict, "mirrors another source")
	s.Put(sandboxtest.Entity(key, props{"n": 2}))
	s.Sync()
	s.WantEqual(sandboxtest.Snapshot{Database: "other"})
}

func TestATableThatWasMadeButNeverSyncedKeepsItsSettings(t *testing.T) {
	s := released(t)
	s.Set(1, props{"rev": 1, "secret": "x", "meta": props{"a": 1}})
	s.Post(newTable, incrementalWith("exclude=secret", "json=meta")...).Want(http.StatusOK)
	s.upgrade()
	wantRead(t, s.Sync(), plan.Full, 1)
	s.wantTypes("meta JSON, rev INTEGER")
	wantRead(t, s.Sync(), plan.Incremental, 0)
	s.wantState(table.OK)
}

func TestDeletesRemoveStaysOff(t *testing.T) {
	s := released(t)
	s.Fill(1, 2, revised(1))
	s.Sync("deletes=remove")
	s.upgrade()
	s.wantSetting("deletes")
	s.Delete(s.Key(2))
	s.Sync()
	s.WantQuery("SELECT n FROM $T", "[[1]]")
}
