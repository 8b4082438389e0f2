//go:build upgrade

package upgrade

import (
	"bytes"
	"errors"
	"fmt"
	"net/http"
	"testing"
	"time"

	"cloud.google.com/go/cloudtasks/apiv2/cloudtaskspb"
	pb "cloud.google.com/go/datastore/apiv1/datastorepb"

	"github.com/kindsync/kindsync/internal/bqsync"
	"github.com/kindsync/kindsync/internal/bqsync/runstate"
	"github.com/kindsync/kindsync/internal/sandbox"
	"github.com/kindsync/kindsync/internal/sandbox/datastore"
	"github.com/kindsync/kindsync/internal/sandbox/eventarc"
	"github.com/kindsync/kindsync/internal/sandbox/sandboxtest"
	"github.com/kindsync/kindsync/internal/sandbox/tasks"
)

const (
	syncKind   = "/bq/sync/kind"
	syncEntity = "/bq/sync/entity"
	verify     = "/bq/verify"
	newTable   = "/bq/table/new"
)

// batchSize is small, so that a few hundred entities make several checkpoints.
const batchSize = 100

// A service is a deployment that starts on the released server.
type service struct {
	*sandboxtest.Env
	binaries binaries
	process  *sandboxtest.Process
	log      *bytes.Buffer
	holds    []*hold
}

func released(t *testing.T) *service {
	t.Helper()
	t.Parallel()
	built, err := build()
	if errors.Is(err, errNoHistory) {
		t.Skip(err)
	}
	if err != nil {
		t.Fatal(err)
	}
	s := &service{binaries: built, log: new(bytes.Buffer), Env: sandboxtest.Start(t, sandboxtest.Options{Instances: -1, Backends: sandbox.Options{
		// A killed server's locks and tasks must not keep the next one waiting.
		Datastore: datastore.Options{TransactionIdle: time.Second},
		Tasks:     tasks.Options{MaxBackoff: 100 * time.Millisecond, MaxAttempts: -1},
	}})}
	s.launch(built.released)
	t.Cleanup(func() {
		if s.kill(); t.Failed() {
			t.Logf("The end of the servers' log:\n%s", s.log.Bytes()[max(0, s.log.Len()-2000):])
		}
	})
	return s
}

func (s *service) launch(binary string) {
	s.TB.Helper()
	process, err := s.Launch(binary, map[string]string{"BATCH_SIZE": fmt.Sprint(batchSize), "PARALLELISM": "1"}, s.log)
	s.Must(err)
	s.process, s.URL = process, process.URL
	s.Backends.Tasks.SetTargets(process.URL)
}

func (s *service) kill() {
	s.process.Kill()
	for _, h := range s.holds {
		h.release()
	}
}

// upgrade kills the released server where it stands, and starts this one.
func (s *service) upgrade() {
	s.TB.Helper()
	s.kill()
	s.launch(s.binaries.current)
}

// of returns the service for another kind's table. It is for the server that is running now.
func (s *service) of(kind string) *service {
	other, env := *s, *s.Env
	env.Kind, other.Env = kind, &env
	return &other
}

// fail makes a run that is accepted and then fails, since it may not read enough.
func (s *service) fail(path string, parameters ...string) *bqsync.RunView {
	s.TB.Helper()
	run := s.Await(s.Begin(path, append(parameters, "maxReads=0")...).ID)
	if run.State != runstate.Failed {
		s.TB.Fatalf("the run is %s, and the test needs it to fail", run.State)
	}
	return run
}

func (s *service) forget() {
	s.TB.Helper()
	s.Do(http.MethodPost, "/bq/table/forget?table="+s.tableID(), "").Want(http.StatusOK)
}

// announce delivers an event for each key. Only an event's key matters to the service.
func (s *service) announce(keys ...*pb.Key) {
	s.TB.Helper()
	for _, key := range keys {
		request, err := eventarc.NewRequest(s.URL+"/events/datastore", eventarc.Change{New: &pb.EntityResult{Entity: &pb.Entity{Key: key}}})
		s.Must(err)
		s.Send(request).Want(http.StatusNoContent)
	}
}

// settle waits until no task is left, flushes that are not yet due included.
func (s *service) settle() {
	s.TB.Helper()
	s.Eventually("the queue is empty", func() bool { return s.Backends.Tasks.Pending() == 0 })
}

const defaultQueue = "projects/" + sandbox.Project + "/locations/" + sandbox.Location + "/queues/" + sandbox.Queue

// pauseQueue keeps new tasks from being delivered until the function that it returns is called.
func (s *service) pauseQueue() (resume func()) {
	s.TB.Helper()
	_, err := s.Clients.Tasks.PauseQueue(s.TB.Context(), &cloudtaskspb.PauseQueueRequest{Name: defaultQueue})
	s.Must(err)
	return func() {
		_, err := s.Clients.Tasks.ResumeQueue(s.TB.Context(), &cloudtaskspb.ResumeQueueRequest{Name: defaultQueue})
		s.Must(err)
	}
}
