//go:build upgrade

package upgrade

import (
	"net/http"
	"testing"

	"github.com/kindsync/kindsync/internal/bqsync/runstate"
	"github.com/kindsync/kindsync/internal/bqsync/table"
	"github.com/kindsync/kindsync/internal/sandbox/sandboxtest"
)

// withTenants returns a released server whose kind has an entity in the default namespace, a and b.
func withTenants(t *testing.T) *service {
	t.Helper()
	s := released(t)
	s.setIn(props{"n": 1}, "", "a", "b")
	return s
}

// wantFollowed changes an entity in every namespace, and checks that a flush and then a sync bring exactly those given.
func (s *service) wantFollowed(namespaces ...string) {
	s.TB.Helper()
	s.announce(s.setIn(props{"n": 2}, "", "a", "b", "later")...)
	s.settle()
	s.WantEqual(nowIn(namespaces...))
	s.setIn(props{"n": 3}, "", "a", "b", "later")
	s.Sync()
	s.WantEqual(nowIn(namespaces...))
}

const live = "freshness=100ms"

func TestNamedNamespacesAreStillFollowed(t *testing.T) {
	s := withTenants(t)
	s.Sync("namespace=a", live)
	s.Sync("namespace=b")
	s.upgrade()
	s.wantState(table.OK)
	s.wantSetting("namespace", "a", "b")
	s.wantFollowed("a", "b")
}

func TestEveryNamespaceIsStillFollowed(t *testing.T) {
	s := withTenants(t)
	s.Sync("namespace=*", live)
	s.Sync("namespace=a")
	s.upgrade()
	s.wantState(table.OK)
	s.wantSetting("namespace", "*")
	s.wantFollowed("", "a", "b", "later")
}

func TestANamespaceWhoseRunFailedIsNotFollowed(t *testing.T) {
	for name, namespace := range map[string]string{"all": "*", "named": "b"} {
		t.Run(name, func(t *testing.T) {
			s := withTenants(t)
			s.Sync("namespace=a", live)
			s.fail(syncKind, "namespace="+namespace)
			s.settle()
			s.upgrade()
			s.wantSetting("namespace", "a")
			s.wantState(table.Failed)
			s.wantFollowed("a")

			// A rewrite covered every namespace that was ever asked for.
			s.Sync("exclude=unused")
			s.WantEqual(nowIn("a"))
			s.wantSetting("namespace", "a")
			s.Sync("reset=namespace", "namespace=a")
			s.wantState(table.OK)
		})
	}
}

func TestAFirstRunThatFailedLeavesNoNamespace(t *testing.T) {
	s := withTenants(t)
	s.fail(syncKind, "namespace=*")
	s.upgrade()
	s.Sync()
	s.WantEqual(now)
	s.wantState(table.OK)
}

func TestANamespaceThatOnlyAKeyRangeFilledIsFollowed(t *testing.T) {
	for name, whole := range map[string][]string{"alone": nil, "beside another": {"b"}} {
		t.Run(name, func(t *testing.T) {
			s := withTenants(t)
			for _, namespace := range whole {
				s.Sync("namespace=" + namespace)
			}
			s.SyncKeys("namespace=a", "startKey="+s.path(1), live)
			s.upgrade()
			s.wantState(table.Incomplete)
			s.wantFollowed(append([]string{"a"}, whole...)...)
			s.wantState(table.OK)
		})
	}
}

func TestARewriteReachesANamespaceThatOnlyAKeyRangeFilled(t *testing.T) {
	s := released(t)
	s.setIn(props{"n": 1, "Secret": "x"}, "", "a")
	s.Sync("exclude=secret")
	s.SyncKeys("namespace=a", "startKey="+s.path(1))
	s.upgrade()
	s.Sync("namespace=(default)")
	s.WantQuery("SELECT __namespace__, n, Secret FROM $T ORDER BY 1", "[[ 1 <nil>] [a 1 <nil>]]")
}

func TestAKeyOutsideTheOldNamespacesIsRefused(t *testing.T) {
	s := withTenants(t)
	s.Sync("namespace=a")
	s.fail(syncKind, "namespace=(default)")
	s.upgrade()
	s.Post(syncEntity, "startKey="+s.path(1), "endKey="+s.path(1)).WantError(http.StatusConflict, "follows only a")
}

func TestEveryKindDoesNotWidenATableThatWasMadeForOneNamespace(t *testing.T) {
	for name, parameters := range map[string][]string{"by default": {"kind=*"}, "to all": {"kind=*", "namespace=*"}} {
		t.Run(name, func(t *testing.T) {
			s := withTenants(t)
			const namespaces = "SELECT __namespace__ FROM $T ORDER BY 1"
			s.Sync("table=TenantA", "namespace=a")
			s.Sync(parameters...)
			s.of("TenantA").WantQuery(namespaces, "[[a]]")
			s.upgrade()
			s.Sync(parameters...)
			s.of("TenantA").WantQuery(namespaces, "[[a]]")
		})
	}
}

func TestEveryKindStillWidensItsOwnTables(t *testing.T) {
	s := withTenants(t)
	s.Sync("kind=*", "namespace=a")
	s.upgrade()
	s.Sync("kind=*", "namespace=b")
	s.WantEqual(nowIn("a", "b"))
}

func TestARunInFlightAddsItsNamespace(t *testing.T) {
	s := withTenants(t)
	s.Sync(live)
	id := s.beginUntil(inPhase(runstate.Publish), syncKind, "namespace=a")
	resume := s.pauseQueue()
	s.upgrade()
	// The run has read its entities already, so only this event can bring the change.
	s.Put(sandboxtest.Entity(sandboxtest.In("a", s.Key(2)), props{"n": 2}))
	s.announce(sandboxtest.In("a", s.Key(2)))
	resume()
	s.WantDone(s.Await(id))
	s.settle()
	s.wantSetting("namespace", "(default)", "a")
	s.WantEqual(nowIn("", "a"))
}

func TestATableIsCurrentOnceARunInFlightHasAddedANamespace(t *testing.T) {
	s := withTenants(t)
	s.Sync()
	id := s.beginUntil(inPhase(runstate.Publish), syncKind, "namespace=a")
	s.upgrade()
	s.WantDone(s.Await(id))
	s.WantEqual(nowIn("", "a"))
	s.wantState(table.OK)
}
