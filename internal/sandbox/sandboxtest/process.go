package sandboxtest

import (
	"bufio"
	"fmt"
	"io"
	"net"
	"os"
	"os/exec"
	"strings"
)

// BuildServer builds cmd/server in the folder module, and writes the program to binary, which is an absolute path.
func BuildServer(module, binary string) error {
	build := exec.Command("go", "build", "-o", binary, "./cmd/server")
	build.Dir = module
	if output, err := build.CombinedOutput(); err != nil {
		return fmt.Errorf("%w: %s", err, output)
	}
	return nil
}

// A Process is a running cmd/server.
type Process struct {
	URL    string
	cmd    *exec.Cmd
	exited chan struct{}
}

// Launch runs a server against the stand-ins, and returns once it serves. The caller has to end it, and to point the queue at it.
func (e *Env) Launch(binary string, settings map[string]string, log io.Writer) (p *Process, err error) {
	// Retry, because another test may take the free port before the server binds it.
	for range 5 {
		if p, err = e.launch(binary, settings, log); err == nil {
			break
		}
	}
	return p, err
}

func (e *Env) launch(binary string, settings map[string]string, log io.Writer) (*Process, error) {
	free, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return nil, err
	}
	port := free.Addr().(*net.TCPAddr).Port
	_ = free.Close()
	p := &Process{URL: fmt.Sprint("http://127.0.0.1:", port), cmd: exec.Command(binary), exited: make(chan struct{})}
	for name, value := range e.Environment(settings, port) {
		p.cmd.Env = append(p.cmd.Env, name+"="+value)
	}
	pipe, err := p.cmd.StderrPipe()
	if err != nil {
		return nil, err
	}
	if err := p.cmd.Start(); err != nil {
		return nil, err
	}
	lines := bufio.NewReader(pipe)
	first, _ := lines.ReadString('\n')
	go func() {
		_, _ = io.Copy(log, lines)
		_ = p.cmd.Wait()
		close(p.exited)
	}()
	if !strings.Contains(first, `"serving"`) {
		p.Kill()
		return nil, fmt.Errorf("the server said %s", first)
	}
	return p, nil
}

// Signal sends a signal, unless the process has exited.
func (p *Process) Signal(signal os.Signal) { _ = p.cmd.Process.Signal(signal) }

// Wait returns the exit code, once the process has exited and its log has been written.
func (p *Process) Wait() int {
	<-p.exited
	return p.cmd.ProcessState.ExitCode()
}

// Kill ends the process at once, and waits for it.
func (p *Process) Kill() {
	p.Signal(os.Kill)
	p.Wait()
}
