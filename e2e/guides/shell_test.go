package guides

import (
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"
)

// A result is what a step printed, and the statuses of its commands that failed.
type result struct {
	stdout, stderr string
	failures       []int
}

// A shell is a bash that reads what the test types. If a command opens another bash, as
// sandbox.sh does, that one reads on from the same input, as it would on a terminal.
type shell struct {
	t              *testing.T
	keyboard       io.WriteCloser
	stdout, stderr *os.File
	pid            int
	busy           bool
}

const (
	endMark     = "\x1eend\n"
	watchStatus = `set -o pipefail; trap 'printf "\036status %d\n" $?' ERR` + "\n"
	printEnd    = `printf '\036end\n'` + "\n"
)

var statusMark = regexp.MustCompile("\x1estatus (\\d+)\n")

func (l laptop) openShell(t *testing.T) *shell {
	bash := exec.Command("bash", "--norc")
	bash.Dir, bash.Env, bash.SysProcAttr = l.checkout, l.environment, &syscall.SysProcAttr{Setpgid: true}
	s := &shell{t: t}
	bash.Stdout, s.stdout = outputFile(t)
	bash.Stderr, s.stderr = outputFile(t)
	var err error
	s.keyboard, err = bash.StdinPipe()
	check(t, err)
	check(t, bash.Start())
	s.pid = bash.Process.Pid
	t.Cleanup(func() {
		_ = s.keyboard.Close()
		if s.busy {
			_ = syscall.Kill(-s.pid, syscall.SIGTERM)
		}
		_ = bash.Wait() // its status is that of the page's last command
	})
	return s
}

func outputFile(t *testing.T) (writer, reader *os.File) {
	writer, err := os.Create(filepath.Join(t.TempDir(), "output"))
	check(t, err)
	reader, err = os.Open(writer.Name())
	check(t, err)
	t.Cleanup(func() { _, _ = writer.Close(), reader.Close() })
	return writer, reader
}

// run types the commands and waits for them to end.
func (s *shell) run(commands string) result {
	return s.runUntil(commands, func(string) bool { return false })
}

// serve types commands that keep running, and waits for them to print a text.
func (s *shell) serve(commands, text string) result {
	r := s.runUntil(commands, func(stdout string) bool { return strings.Contains(stdout, text) })
	if !s.busy {
		s.t.Fatalf("%s\nhas ended, but should print %q and keep running. It printed:\n%s%s", commands, text, r.stdout, r.stderr)
	}
	return r
}

// runUntil also returns, and leaves the commands running, once enough is true of their output.
func (s *shell) runUntil(commands string, enough func(stdout string) bool) (r result) {
	_, err := io.WriteString(s.keyboard, watchStatus+commands+printEnd)
	check(s.t, err)
	s.busy = true
	for deadline := time.Now().Add(patience); s.busy && !enough(r.stdout); time.Sleep(10 * time.Millisecond) {
		var ended bool
		r.stdout, ended = strings.CutSuffix(r.stdout+s.unread(s.stdout), endMark)
		r.stderr += s.unread(s.stderr)
		if s.busy = !ended; s.busy && time.Now().After(deadline) {
			s.t.Fatalf("%s\nhas not ended after %v. It printed:\n%s%s", commands, patience, r.stdout, r.stderr)
		}
	}
	for _, match := range statusMark.FindAllStringSubmatch(r.stdout, -1) {
		status, _ := strconv.Atoi(match[1]) // digits, by the pattern
		r.failures = append(r.failures, status)
	}
	r.stdout = statusMark.ReplaceAllString(r.stdout, "")
	return r
}

func (s *shell) unread(output *os.File) string {
	text, err := io.ReadAll(output)
	check(s.t, err)
	return string(text)
}

// sandboxURL returns the address of the sandbox that the page has started in this shell.
func (s *shell) sandboxURL() string {
	address := strings.TrimSpace(s.run(`echo "$KINDSYNC_URL"` + "\n").stdout)
	if !strings.HasPrefix(address, "http://127.0.0.1:") {
		s.t.Fatalf("the page has SQL before it has started a sandbox: KINDSYNC_URL is %q", address)
	}
	return address
}
