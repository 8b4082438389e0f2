package e2e

import (
	"fmt"
	"net"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"

	"github.com/kindsync/kindsync/internal/sandbox/eventarc"
	"github.com/kindsync/kindsync/internal/sandbox/sandboxtest"
)

var binaryDir string

var serverBinary = sync.OnceValues(func() (path string, err error) {
	if binaryDir, err = os.MkdirTemp("", "kindsync-e2e"); err != nil {
		return "", err
	}
	path = filepath.Join(binaryDir, "server")
	return path, sandboxtest.BuildServer("..", path)
})

func removeServerBinary() {
	if binaryDir != "" {
		_ = os.RemoveAll(binaryDir)
	}
}

// A fleet is the processes behind one queue. Like Cloud Run, it replaces those that die.
type fleet struct {
	e        *env
	settings settings

	mu        sync.Mutex
	processes []*sandboxtest.Process
	closed    bool
}

func startFleet(e *env, size int, s settings) *fleet {
	e.TB.Helper()
	f := &fleet{e: e, settings: s, processes: make([]*sandboxtest.Process, size)}
	e.TB.Cleanup(f.close)
	for i := range size {
		e.Must(f.start(i))
	}
	e.URL = f.url()
	return f
}

func (f *fleet) start(i int) error {
	binary, err := serverBinary()
	if err != nil {
		return err
	}
	if f.processes[i], err = f.e.Launch(binary, f.settings, &logs); err != nil {
		return err
	}
	var urls []string
	for _, p := range f.processes {
		if p != nil {
			urls = append(urls, p.URL)
		}
	}
	f.e.Backends.Tasks.SetTargets(urls...)
	return nil
}

func (f *fleet) url() string {
	f.mu.Lock()
	defer f.mu.Unlock()
	return f.processes[0].URL
}

// replace signals every process, and starts others once they have gone. It returns their exit codes.
func (f *fleet) replace(signal syscall.Signal, signalled func()) (codes []int) {
	f.mu.Lock()
	defer f.mu.Unlock()
	if !f.closed {
		for _, p := range f.processes {
			p.Signal(signal)
		}
	}
	signalled()
	for i, p := range f.processes {
		codes = append(codes, p.Wait())
		if !f.closed {
			if err := f.start(i); err != nil {
				panic(err)
			}
		}
	}
	return codes
}

func (f *fleet) close() {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.closed = true
	for _, p := range f.processes {
		if p != nil {
			p.Kill()
		}
	}
}

func TestAKilledWorkerIsResumedNearWhereItDied(t *testing.T) {
	e := local(t, options{Instances: -1})
	f := startFleet(e, 1, settings{"BATCH_SIZE": "100"})
	e.Set(1, numbered(0))
	before := e.Sync()
	e.Fill(1, 1000, numbered)
	gate, pages := holdPage(e, 7)
	run := e.Begin(syncKind, "parallelism=1")
	gate.reached()
	want(t, "entities read so far", e.GetRun(run.ID).EntitiesRead, 600)
	e.WantQuery("SELECT n FROM $T", "[[0]]")

	f.replace(syscall.SIGKILL, gate.open)
	e.URL = f.url()
	want(t, "entitiesRead", e.WantDone(e.Await(run.ID)).EntitiesRead, 1000)
	if pages.Load() > 12 {
		t.Errorf("read %d pages of 100", pages.Load())
	}
	want(t, "the table is still the old one", e.Difference(at(before)) == nil, false)
	e.WantEqual(now)
}

func TestSIGTERMCheckpoints(t *testing.T) {
	e := local(t, options{Instances: -1})
	f := startFleet(e, 1, nil)
	e.Fill(1, 6000, numbered)
	gate, pages := holdPage(e, 10)
	run := e.Begin(syncKind, "parallelism=1")
	gate.reached()
	codes := f.replace(syscall.SIGTERM, func() {
		e.Eventually("the server stops listening", func() bool {
			conn, err := net.Dial("tcp", strings.TrimPrefix(e.URL, "http://"))
			return err != nil || conn.Close() != nil
		})
		gate.open()
	})
	want(t, "exit code", codes[0], 0)
	e.URL = f.url()
	run = e.WantDone(e.Await(run.ID))
	want(t, "tasks of the one range", run.Ranges[0].Tasks, 2)
	if pages.Load() > 21 {
		t.Errorf("read %d pages of 300, so some were read twice", pages.Load())
	}
	e.WantQuery("SELECT COUNT(*), SUM(n) FROM $T", "[[6000 18003000]]")
}

func TestNoAcknowledgedEventIsLostToSIGKILL(t *testing.T) {
	e := local(t, options{Instances: -1, Backends: forgetfulLocks})
	f := startFleet(e, 1, nil)
	e.Set(1, numbered(1))
	e.Sync("freshness=1s")
	const events, senders = 3000, 32
	changes := changesOf(e, func() { e.Fill(2, events+1, numbered) })

	var acknowledged sync.Map
	var count atomic.Int64
	var group sync.WaitGroup
	for sender := range senders {
		group.Go(func() {
			for i := sender; i < events; i += senders {
				request, _ := eventarc.NewRequest(e.URL+eventsPath, changes[i])
				response, err := e.HTTP.Do(request)
				if err != nil {
					return
				}
				if _ = response.Body.Close(); response.StatusCode == http.StatusNoContent {
					acknowledged.Store(key(changes[i].Key()), true)
					if count.Add(1) == events/3 {
						f.replace(syscall.SIGKILL, func() {})
					}
				}
			}
		})
	}
	group.Wait()
	settle(e)
	for _, row := range e.Rows() {
		acknowledged.Delete(row["__key__"])
	}
	for lost := range acknowledged.Range {
		t.Fatalf("%v was acknowledged and is not in the table", lost)
	}
	want(t, "the kill came midway", count.Load() >= events/3 && count.Load() < events, true)
}

func TestStartingWithoutSettingsListsWhatIsMissing(t *testing.T) {
	t.Parallel()
	binary, err := serverBinary()
	if err != nil {
		t.Fatal(err)
	}
	run := func(arguments ...string) (string, int) {
		cmd := exec.Command(binary, arguments...)
		cmd.Env = []string{}
		output, _ := cmd.CombinedOutput()
		return string(output), cmd.ProcessState.ExitCode()
	}
	output, code := run()
	want(t, "exit code", code, 2)
	for _, name := range []string{"SERVICE_URL", "GOOGLE_CLOUD_PROJECT", "ALLOWED_CALLERS"} {
		want(t, "the message names "+name, strings.Contains(output, name), true)
	}
	output, code = run("-version")
	want(t, "-version", fmt.Sprint(strings.HasPrefix(output, "kindsync "), code), "true 0")

	imports, err := exec.Command("go", "list", "-deps", "../cmd/server").Output()
	if err != nil || strings.Contains(string(imports), "sandbox") || strings.Contains(string(imports), "duckdb") {
		t.Errorf("the server imports the sandbox, or could not be listed: %v", err)
	}
}
