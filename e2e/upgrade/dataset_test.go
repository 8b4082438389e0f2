//go:build upgrade

package upgrade

import (
	"net/http"
	"strings"
	"testing"

	"github.com/kindsync/kindsync/internal/bqsync"
	"github.com/kindsync/kindsync/internal/bqsync/plan"
	"github.com/kindsync/kindsync/internal/bqsync/table"
)

func syncedKinds(run *bqsync.RunView) string {
	var kinds []string
	for _, child := range run.Kinds {
		kinds = append(kinds, child.Kind)
	}
	return strings.Join(kinds, " ")
}

func TestStoredExcludeKindsMatchExactlyWhatTheyDid(t *testing.T) {
	for pattern, synced := range map[string]string{
		"Session":          "K Log LogLine session",
		"^Session$":        "K Log LogLine SessionStats UserSession session",
		"Session, Log":     "K LogLine SessionStats UserSession session",
		"Stats|^Log":       "K Session UserSession session",
		"(?i)^session$|ne": "K Log SessionStats UserSession",
	} {
		t.Run(pattern, func(t *testing.T) {
			s := released(t)
			for _, kind := range []string{"K", "Log", "LogLine", "Session", "SessionStats", "UserSession", "session"} {
				s.of(kind).Set(1, props{"n": 1})
			}
			want(t, "kinds before the upgrade", syncedKinds(s.Sync("kind=*", "excludeKinds="+pattern)), synced)
			s.upgrade()
			want(t, "kinds after it", syncedKinds(s.Sync("kind=*")), synced)
			// The first run stored the dataset's record, and a schedule goes on sending the pattern.
			want(t, "kinds when it is sent again", syncedKinds(s.Sync("kind=*", "excludeKinds="+pattern)), synced)
		})
	}
}

func TestADatasetsExclusionsCoverKindsYetToCome(t *testing.T) {
	s := released(t)
	entity := props{"n": 1, "secret": "x", "tmp_a": "y"}
	s.Set(1, entity)
	s.Sync("kind=*", "exclude=secret", "exclude=^tmp_.*", "excludeKinds=Session")
	s.upgrade()
	for _, kind := range []string{"ByName", "Later", "UserSession"} {
		s.of(kind).Set(1, entity)
	}
	s.of("ByName").Sync()
	want(t, "kinds", syncedKinds(s.Sync("kind=*")), "ByName K Later")
	for _, kind := range []string{"ByName", "K", "Later"} {
		s.of(kind).wantFilled("n")
	}
	s.Do(http.MethodGet, "/status", "").Want(http.StatusOK)

	// The old entry is still there, and must not bring back what is reset.
	s.Sync("kind=*", "reset=exclude,excludeKinds")
	want(t, "kinds after a reset", syncedKinds(s.Sync("kind=*")), "ByName K Later UserSession")
	s.of("Later").WantEqual(now)
	s.wantFilled("n")
	s.Sync("reset=exclude")
	s.WantEqual(now)
}

func TestADatasetsExclusionsStayOutOfOtherDatasets(t *testing.T) {
	s := released(t)
	s.Set(1, props{"n": 1, "secret": "x"})
	s.Sync("kind=*", "dataset=other", "exclude=secret", "excludeKinds=K2")
	s.upgrade()
	s.of("K2").Set(1, props{"n": 1})
	want(t, "kinds", syncedKinds(s.Sync("kind=*")), "K K2")
	s.WantEqual(now)
}

func TestTheTablesOfEveryKindStayIncremental(t *testing.T) {
	s := released(t)
	s.Fill(1, 3, revised(1))
	s.Sync(incrementalWith("kind=*", "excludeKinds=Session")...)
	s.upgrade()
	s.wantState(table.OK)
	s.Set(1, revised(2)(1))
	wantRead(t, s.GetRun(s.Sync("kind=*").Kinds[0].Run), plan.Incremental, 1)
	s.WantEqual(now)
}

func TestADatasetsExcludeCostsItsTablesOneRewrite(t *testing.T) {
	s := released(t)
	s.Fill(1, 3, func(id int) props { return props{"n": id, "rev": 1, "tmp_a": "x"} })
	s.Sync(incrementalWith("kind=*", "exclude=^tmp_.*")...)
	s.upgrade()
	s.wantState(table.Incomplete)
	wantRead(t, s.GetRun(s.Sync("kind=*").Kinds[0].Run), plan.Full, 3)
	s.wantState(table.OK)
	s.Set(1, props{"n": 1, "rev": 2, "tmp_a": "x"})
	wantRead(t, s.GetRun(s.Sync("kind=*").Kinds[0].Run), plan.Incremental, 1)
	s.wantFilled("n", "rev")
}
