//go:build upgrade

package upgrade

import (
	"net/http"
	"testing"

	"github.com/kindsync/kindsync/internal/bqsync/plan"
	"github.com/kindsync/kindsync/internal/bqsync/runstate"
	"github.com/kindsync/kindsync/internal/bqsync/table"
)

const (
	secrets = "SELECT n, secret, __deleted__ IS NOT NULL FROM $T ORDER BY n"

	// What that query gives, in the order in which a table comes to them.
	nothingExcluded = "[[1 x false] [2 x true]]"
	keptRowSpared   = "[[1 <nil> false] [2 x true]]"
	keptRowCleared  = "[[1 <nil> false] [2 <nil> true]]"
)

// withKeptRow returns a released server whose table has a row for entity 1, and a kept row for entity 2.
func withKeptRow(t *testing.T) *service {
	t.Helper()
	s := released(t)
	s.Fill(1, 2, func(id int) props { return props{"n": id, "secret": "x", "note": "y"} })
	s.Sync("deletes=keep", "freshness=100ms")
	s.Delete(s.Key(2))
	s.Sync()
	s.WantQuery(secrets, nothingExcluded)
	return s
}

func TestKeptRowsStay(t *testing.T) {
	s := withKeptRow(t)
	s.upgrade()
	s.wantState(table.OK)
	s.Post(syncKind, "reset=deletes").WantError(http.StatusConflict, "1 of the rows")
	s.Post(syncKind, "exclude=secret").WantError(http.StatusConflict, "1 of the rows")
	s.Delete(s.Key(1))
	want(t, "deleted", s.Sync().Deleted, 1)
	s.WantQuery(secrets, "[[1 x true] [2 x true]]")
}

func TestAValueExcludedEarlierStaysInKeptRowsUntilDiscardKept(t *testing.T) {
	for name, parameters := range map[string][]string{
		"a word":        {"exclude=secret"},
		"an expression": {"exclude=^sec.*"},
		"the dataset's": {"exclude=secret", "kind=*"},
	} {
		t.Run(name, func(t *testing.T) {
			s := withKeptRow(t)
			s.Sync(parameters...)
			s.WantQuery(secrets, keptRowSpared)

			s.upgrade()
			for what, act := range map[string]func(){
				"a flush":             func() { s.announce(s.Key(1), s.Key(2)); s.settle() },
				"a sync":              func() { s.Sync() },
				"the same request":    func() { s.Sync(parameters...) },
				"a sync of all":       func() { s.Sync("kind=*") },
				"a deep repair":       func() { s.Verify("deep=true", "repair=true") },
				"a sync of its key":   func() { s.SyncKeys("startKey="+s.path(2), "endKey="+s.path(2)) },
				"another's exclusion": func() { s.Sync("exclude=unused") },
			} {
				if act(); s.Query(secrets) != keptRowSpared {
					t.Fatalf("after %s the table has %s", what, s.Query(secrets))
				}
			}
			s.wantState(table.OK)
			s.Post(syncKind, "discardKept=0").WantError(http.StatusConflict, "1 of the rows")
			s.Sync("discardKept=1")
			s.WantQuery(secrets, keptRowCleared)
			s.WantQuery("SELECT note FROM $T", "[[y] [y]]")
		})
	}
}

func TestTheRewriteAfterAnUpgradeSaysWhatKeptRowsStillHold(t *testing.T) {
	s := withKeptRow(t)
	// Only the new server takes this to cover the property.
	s.Sync("exclude=SECRET")
	s.upgrade()
	wantWarning(t, s.Sync(), "discardKept=1")
	s.WantQuery(secrets, keptRowSpared)
}

func TestAnExcludeWhoseRunFailedSparesKeptRowsToo(t *testing.T) {
	s := withKeptRow(t)
	s.fail(syncKind, "exclude=secret")
	s.upgrade()
	s.Sync()
	s.WantQuery(secrets, keptRowSpared)
}

func TestAForgottenTableKeepsItsKeptRows(t *testing.T) {
	s := withKeptRow(t)
	s.Sync("exclude=secret")
	s.forget()
	s.upgrade()
	// The released server forgot the settings too, so these two would harm the row.
	s.Post(syncKind).WantError(http.StatusConflict, "1 of the rows")
	s.Post(syncKind, "deletes=keep", "exclude=secret").WantError(http.StatusConflict, "1 of the rows")
	want(t, "the state of kind=*", s.Try(syncKind, "kind=*").State, runstate.Failed)
	s.WantQuery(secrets, keptRowSpared)

	s.Sync("deletes=keep")
	s.WantQuery(secrets, nothingExcluded)
	s.wantState(table.OK)
}

func TestAForgottenTableThatWasAskedForAgainSparesItsKeptRows(t *testing.T) {
	s := withKeptRow(t)
	s.forget()
	s.fail(syncKind, "deletes=keep", "exclude=secret")
	s.upgrade()
	s.Sync()
	s.WantQuery(secrets, keptRowSpared)
}

func TestKeptRowsOutliveAResetThatNeverRan(t *testing.T) {
	s := withKeptRow(t)
	s.fail(syncKind, "reset=deletes")
	s.upgrade()
	s.Post(syncKind).WantError(http.StatusConflict, "1 of the rows")
	s.WantQuery(secrets, nothingExcluded)
	s.Sync("discardKept=1")
	s.WantQuery("SELECT n FROM $T", "[[1]]")
}

func TestKeepingThatHasNotMergedYetCostsOneRewrite(t *testing.T) {
	s := released(t)
	s.Fill(1, 3, revised(1))
	s.Sync(incremental...)
	// Nothing differs, so the table does not get its __deleted__ column.
	wantRead(t, s.Sync("deletes=keep"), plan.Incremental, 0)
	s.upgrade()
	wantRead(t, s.Sync(), plan.Full, 3) // format 1 does not say whether the column was dropped
	wantRead(t, s.Sync(), plan.Incremental, 0)
	s.Delete(s.Key(3))
	s.Sync()
	s.WantQuery("SELECT n FROM $T WHERE __deleted__ IS NOT NULL", "[[3]]")
}
