//go:build upgrade

package upgrade

import (
	"encoding/json"
	"flag"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"cloud.google.com/go/datastore"

	"github.com/kindsync/kindsync/internal/bqsync/runstate"
)

var update = flag.Bool("update", false, "write the fixture of package runstate again")

var fixtureFile = filepath.Join(repository, "internal", "bqsync", "runstate", "testdata", "format1", "entities.json")

// A fixtureEntity is one of the service's own. Its blobs all hold JSON, and appear as that.
type fixtureEntity struct {
	Kind       string                     `json:"kind"`
	Name       string                     `json:"name"`
	Indexed    []string                   `json:"indexed,omitempty"`
	Properties map[string]json.RawMessage `json:"properties"`
}

// TestTheFixtureIsWhatTheReleasedServerWrites can compare only outlines, since IDs and times differ each time.
func TestTheFixtureIsWhatTheReleasedServerWrites(t *testing.T) {
	s := released(t)
	s.makeTables()
	s.makeRunsInFlight()
	written := s.dump()
	if *update {
		text, err := json.MarshalIndent(written, "", "\t")
		s.Must(err)
		s.Must(os.WriteFile(fixtureFile, append(text, '\n'), 0o644))
	}
	text, err := os.ReadFile(fixtureFile)
	s.Must(err)
	var stored []fixtureEntity
	s.Must(json.Unmarshal(text, &stored))
	if got, want := s.outline(stored), s.outline(written); !slices.Equal(got, want) {
		t.Errorf("the fixture has\n%q\nand the server wrote\n%q\nRun this test with -update.", got, want)
	}
}

func (s *service) makeTables() {
	s.Backends.AddQueue("slow")
	order := s.of("Order")
	order.setIn(props{"rev": 1, "made": time.Unix(0, 0), "meta": props{"a": 1}}, "", "a")
	order.Sync(incrementalWith("exclude=^tmp_.*", "json=meta", "queue=slow", "freshness=5m", "partitionBy=made:day", "clusterBy=rev")...)
	order.Sync("namespace=a")

	user := s.of("User")
	user.Set(1, props{"secret": "x"})
	user.Sync("deletes=keep", "exclude=secret")
	user.fail(syncKind, "namespace=*")

	partial := s.of("Partial")
	partial.setIn(props{"n": 1}, "a")
	partial.SyncKeys("namespace=a", "startKey="+partial.path(1))
	partial.Post(newTable, "namespace=a", "exclude=^tmp_.*").Want(http.StatusOK)
}

func (s *service) makeRunsInFlight() {
	// Namespace app keeps the other kinds out of the run over all.
	s.of("A").setIn(props{"n": 1}, "app")
	s.of("B").setIn(props{"n": 1}, "app")
	s.beginUntil(inPhase(runstate.Publish).of("A"), syncKind, "kind=*", "dataset=app", "namespace=app", "exclude=token", "excludeKinds=Session", "json=meta")

	copied := s.of("Copied")
	copied.Fill(1, entities, revised(1))
	s.beginUntil(midCopy, syncKind, "kind=Copied", "maxDeletes=5")
	copied.Begin(syncEntity, "namespace=a", "startKey="+copied.path(1), "endKey="+copied.path(1), "freshness=1h")

	listed := s.of("Listed")
	listed.Fill(1, entities, revised(1))
	listed.Sync(incremental...)
	s.beginUntil(afterLeg("stamps", 1), syncKind, "kind=Listed")

	flushed := s.of("Flushed")
	flushed.Set(1, props{"n": 1})
	flushed.Sync(live)
	s.holdAt(inPhase(runstate.List).of("Flushed"), func() { flushed.announce(flushed.Key(2)) })
}

// dump returns the state. To keep it small, it leaves out runs that succeeded, their ranges, and staging schemas.
func (s *service) dump() (all []fixtureEntity) {
	succeeded := map[string]bool{}
	for _, run := range s.runs("state=done") {
		succeeded[run.ID] = true
	}
	for kind := range strings.FieldsSeq("table schema kvs marks run range") {
		var entities []datastore.PropertyList
		keys, err := s.Clients.State.GetAll(s.TB.Context(), datastore.NewQuery(runstate.KindPrefix+kind), &entities)
		s.Must(err)
		for i, key := range keys {
			if first, _, _ := strings.Cut(key.Name, "/"); !succeeded[first] && first != "schema" {
				all = append(all, s.fixtureOf(key, entities[i]))
			}
		}
	}
	return all
}

func (s *service) fixtureOf(key *datastore.Key, properties datastore.PropertyList) fixtureEntity {
	e := fixtureEntity{Kind: key.Kind, Name: key.Name, Properties: map[string]json.RawMessage{}}
	for _, p := range properties {
		value, isBlob := p.Value.([]byte)
		if !isBlob {
			var err error
			value, err = json.Marshal(p.Value)
			s.Must(err)
		}
		if e.Properties[p.Name] = value; !p.NoIndex {
			e.Indexed = append(e.Indexed, p.Name)
		}
	}
	slices.Sort(e.Indexed)
	return e
}

func (s *service) outline(entities []fixtureEntity) (lines []string) {
	for _, e := range entities {
		var r record
		if body := e.Properties["JSON"]; body != nil {
			s.Must(json.Unmarshal(body, &r))
		}
		lines = append(lines, strings.Join([]string{e.Kind, string(e.Properties["Version"]), r.Source.Kind, string(r.Phase), r.Feed}, " "))
	}
	return slices.Sorted(slices.Values(lines))
}
