//go:build upgrade

package upgrade

import (
	"fmt"
	"net/http"
	"slices"
	"strings"
	"testing"

	pb "cloud.google.com/go/datastore/apiv1/datastorepb"

	"github.com/kindsync/kindsync/internal/bqsync"
	"github.com/kindsync/kindsync/internal/bqsync/plan"
	"github.com/kindsync/kindsync/internal/bqsync/table"
	"github.com/kindsync/kindsync/internal/sandbox/sandboxtest"
)

type props = sandboxtest.Properties

// now is the default namespace as it is.
var now sandboxtest.Snapshot

func nowIn(namespaces ...string) sandboxtest.Snapshot {
	return sandboxtest.Snapshot{Namespaces: namespaces}
}

// revised returns entities whose rev can be an updatedField.
func revised(rev int) func(id int) props {
	return func(id int) props { return props{"n": id, "rev": rev} }
}

var incremental = []string{"mode=incremental", "updatedField=rev"}

func incrementalWith(parameters ...string) []string { return slices.Concat(incremental, parameters) }

// setIn writes entity 1 in each namespace, and returns the keys.
func (s *service) setIn(p props, namespaces ...string) (keys []*pb.Key) {
	s.TB.Helper()
	for _, namespace := range namespaces {
		key := sandboxtest.In(namespace, s.Key(1))
		s.Put(sandboxtest.Entity(key, p))
		keys = append(keys, key)
	}
	return keys
}

// path returns a key of the kind as a parameter takes it.
func (s *service) path(id int) string { return fmt.Sprintf("[%q,%d]", s.Kind, id) }

func (s *service) tableID() string { return s.Project + ":" + s.Dataset + "." + s.Table().TableID }

func want[T comparable](t testing.TB, what string, got, want T) {
	t.Helper()
	if got != want {
		t.Errorf("%s = %v, want %v", what, got, want)
	}
}

func wantWarning(t testing.TB, run *bqsync.RunView, text string) {
	t.Helper()
	if !warns(run, text) {
		t.Errorf("no warning has %q: %q", text, run.Warnings)
	}
}

func warns(run *bqsync.RunView, text string) bool {
	return slices.ContainsFunc(run.Warnings, func(w string) bool { return strings.Contains(w, text) })
}

func wantRead(t testing.TB, run *bqsync.RunView, mode plan.Mode, entities int64) {
	t.Helper()
	if run.Mode != mode || run.EntitiesRead != entities {
		t.Errorf("the run was %s and read %d entities, want %s and %d; its warnings are %q", run.Mode, run.EntitiesRead, mode, entities, run.Warnings)
	}
}

func (s *service) runs(query string) []*bqsync.RunView {
	s.TB.Helper()
	var page struct{ Runs []*bqsync.RunView }
	s.Do(http.MethodGet, "/runs?"+query, "").Want(http.StatusOK).Decode(&page)
	return page.Runs
}

// status returns what /status says of the table, on either server. It leaves out a sound table if another is at fault.
func (s *service) status() table.Status {
	s.TB.Helper()
	var reply struct{ Tables []table.Status }
	s.Do(http.MethodGet, "/status", "").Decode(&reply)
	return find(s, reply.Tables, func(t table.Status) string { return t.Table })
}

type listedTable struct {
	table.Status
	Settings []table.Origin
}

func (s *service) listed() listedTable {
	s.TB.Helper()
	var reply struct{ Tables []listedTable }
	s.Do(http.MethodGet, "/tables", "").Want(http.StatusOK).Decode(&reply)
	return find(s, reply.Tables, func(t listedTable) string { return t.Table })
}

func find[T any](s *service, tables []T, id func(T) string) T {
	s.TB.Helper()
	i := slices.IndexFunc(tables, func(t T) bool { return id(t) == s.tableID() })
	if i < 0 {
		s.TB.Fatalf("%s is not among %+v", s.tableID(), tables)
	}
	return tables[i]
}

func (s *service) wantState(state table.State) {
	s.TB.Helper()
	if got := s.listed(); got.State != state {
		s.TB.Errorf("%s is %s (%v), want %s", got.Table, got.State, got.Error, state)
	}
}

// wantSetting checks the values that are in force for the table.
func (s *service) wantSetting(name string, values ...string) {
	s.TB.Helper()
	var got []string
	for _, origin := range s.listed().Settings {
		if origin.Name == name {
			got = append(got, origin.Value)
		}
	}
	if !slices.Equal(got, values) {
		s.TB.Errorf("%s of %s = %q, want %q", name, s.tableID(), got, values)
	}
}

// wantFilled checks which of the table's own columns hold a value in some row.
func (s *service) wantFilled(columns ...string) {
	s.TB.Helper()
	var got []string
	for _, row := range s.Rows() {
		for name, value := range row {
			if value != nil && !strings.HasPrefix(name, "__") {
				got = append(got, name)
			}
		}
	}
	if got = slices.Compact(slices.Sorted(slices.Values(got))); !slices.Equal(got, slices.Sorted(slices.Values(columns))) {
		s.TB.Errorf("the columns of %s that have values are %q, want %q", s.tableID(), got, columns)
	}
}

// wantTypes checks the types of the table's own columns, given as "a INTEGER, b JSON".
func (s *service) wantTypes(described string) {
	s.TB.Helper()
	var got []string
	for _, f := range s.Metadata().Schema {
		if !strings.HasPrefix(f.Name, "__") {
			got = append(got, f.Name+" "+string(f.Type))
		}
	}
	slices.Sort(got)
	want(s.TB, "the columns of "+s.tableID(), strings.Join(got, ", "), described)
}
