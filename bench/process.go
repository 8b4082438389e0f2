package main

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"time"
)

const (
	startTimeout = 20 * time.Second
	logTailBytes = 2000
	mostSenders  = 256
)

// programs are the paths of the module and of what was built from it.
type programs struct{ module, service, baseline string }

// build builds the baselines and the service, statically; the service with a profiler around it if asked.
func build(ctx context.Context, dir, profileDir string) (programs, error) {
	goMod, err := exec.CommandContext(ctx, "go", "env", "GOMOD").Output()
	if err != nil {
		return programs{}, fmt.Errorf("find the module: %w", err)
	}
	service := "./cmd/server"
	if profileDir != "" {
		service = "./bench/cmd/profiled"
		if err := os.MkdirAll(profileDir, 0o755); err != nil {
			return programs{}, err
		}
	}
	cmd := exec.CommandContext(ctx, "go", "build", "-o", dir, service, "./bench/cmd/baseline")
	cmd.Dir, cmd.Env = filepath.Dir(strings.TrimSpace(string(goMod))), append(os.Environ(), "CGO_ENABLED=0")
	if output, err := cmd.CombinedOutput(); err != nil {
		return programs{}, fmt.Errorf("go build: %w\n%s", err, output)
	}
	return programs{cmd.Dir, filepath.Join(dir, filepath.Base(service)), filepath.Join(dir, "baseline")}, nil
}

// A process is a running service or baseline.
type process struct {
	url     string
	started time.Time
	startup time.Duration // until its first reply

	cmd    *exec.Cmd
	client *http.Client
	log    bytes.Buffer
	exited chan struct{}
}

// serve starts a program, hands it to work and stops it. It adds the CPU and memory of the process's whole life to work's sample.
func serve(ctx context.Context, cmd *exec.Cmd, environment map[string]string, work func(*process) (sample, error)) (sample, error) {
	p, err := start(cmd, environment)
	if err != nil {
		return sample{}, err
	}
	var s sample
	if err = p.awaitHealth(ctx); err == nil {
		s, err = work(p)
	}
	// A child's ru_maxrss starts from its parent's, which holds the stand-ins' data.
	s.peakBytes = procBytes(fmt.Sprintf("/proc/%d/status", cmd.Process.Pid), "VmHWM")
	p.stop(syscall.SIGTERM)
	s.cpuSeconds = (cmd.ProcessState.UserTime() + cmd.ProcessState.SystemTime()).Seconds()
	if err != nil {
		return s, fmt.Errorf("%w\nthe log of %s ends:\n%s", err, filepath.Base(cmd.Path), p.log.Bytes()[max(0, p.log.Len()-logTailBytes):])
	}
	return s, nil
}

func start(cmd *exec.Cmd, environment map[string]string) (*process, error) {
	free, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return nil, err
	}
	p := &process{url: "http://" + free.Addr().String(), cmd: cmd, exited: make(chan struct{}),
		client: &http.Client{Transport: &http.Transport{MaxIdleConnsPerHost: mostSenders}}}
	cmd.Stderr, cmd.Env = &p.log, []string{fmt.Sprint("PORT=", free.Addr().(*net.TCPAddr).Port), "SERVICE_URL=" + p.url}
	for name, value := range environment {
		cmd.Env = append(cmd.Env, name+"="+value)
	}
	if err := free.Close(); err != nil {
		return nil, err
	}
	p.started = time.Now()
	if err := cmd.Start(); err != nil {
		return nil, err
	}
	go func() {
		_ = cmd.Wait() // an early exit shows as a failed request
		close(p.exited)
	}()
	return p, nil
}

func (p *process) awaitHealth(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, startTimeout)
	defer cancel()
	for {
		_, err := p.call(ctx, http.MethodGet, "/health", "")
		if err == nil || ctx.Err() != nil {
			p.startup = time.Since(p.started)
			return err
		}
		select {
		case <-p.exited:
			return errors.New("the process ended before its first reply")
		case <-time.After(time.Millisecond):
		}
	}
}

func (p *process) stop(signal os.Signal) {
	p.client.CloseIdleConnections()
	_ = p.cmd.Process.Signal(signal) // it may have ended already
	<-p.exited
}

func (p *process) call(ctx context.Context, method, path, body string) ([]byte, error) {
	request, err := http.NewRequestWithContext(ctx, method, p.url+path, strings.NewReader(body))
	if err != nil {
		return nil, err
	}
	return p.send(request)
}

func (p *process) postForm(ctx context.Context, path string, form url.Values) error {
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, p.url+path, strings.NewReader(form.Encode()))
	if err != nil {
		return err
	}
	request.Header.Set("Content-Type", "application/x-www-form-urlencoded")
	_, err = p.send(request)
	return err
}

// send returns the body of a 2xx reply.
func (p *process) send(request *http.Request) ([]byte, error) {
	response, err := p.client.Do(request)
	if err != nil {
		return nil, err
	}
	defer response.Body.Close()
	body, err := io.ReadAll(response.Body)
	if err == nil && response.StatusCode/100 != 2 {
		err = fmt.Errorf("%s %s: %s: %s", request.Method, request.URL.Path, response.Status, body)
	}
	return body, err
}
