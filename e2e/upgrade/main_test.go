//go:build upgrade

// Package upgrade tests that state which the released server wrote opens under this one.
// It builds that server from the repository's history, and runs both against the same stand-ins.
package upgrade

import (
	"archive/zip"
	"bytes"
	"errors"
	"flag"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strconv"
	"sync"
	"testing"

	"github.com/kindsync/kindsync/internal/sandbox/sandboxtest"
)

const (
	// releasedCommit is the last that stored format 1.
	releasedCommit = "7d646f9b47cd3d30fe7cf1c4a2c48f2db1c710c1"
	repository     = "../.."
)

var errNoHistory = errors.New("these tests build commit " + releasedCommit[:7] + ", so they need git and a clone with the whole history")

// scratch is a folder that lasts as long as the tests.
var scratch string

func TestMain(m *testing.M) {
	// A test spends much of its time waiting for one server or the other. -parallel still overrides this.
	err := flag.Set("test.parallel", strconv.Itoa(2*runtime.GOMAXPROCS(0)))
	if err != nil {
		panic(err)
	}
	if scratch, err = os.MkdirTemp("", "kindsync-upgrade"); err != nil {
		panic(err)
	}
	code := m.Run()
	_ = os.RemoveAll(scratch)
	os.Exit(code)
}

type binaries struct{ released, current string }

var build = sync.OnceValues(func() (binaries, error) {
	b := binaries{released: filepath.Join(scratch, "released"), current: filepath.Join(scratch, "current")}
	source := filepath.Join(scratch, "source")
	if err := extractRelease(source); err != nil {
		return b, err
	}
	return b, errors.Join(sandboxtest.BuildServer(source, b.released), sandboxtest.BuildServer(repository, b.current))
})

func extractRelease(into string) error {
	if exec.Command("git", "-C", repository, "cat-file", "-e", releasedCommit+"^{commit}").Run() != nil {
		return errNoHistory
	}
	archive, err := exec.Command("git", "-C", repository, "archive", "--format=zip", releasedCommit).Output()
	if err != nil {
		return fmt.Errorf("git archive: %w", err)
	}
	files, err := zip.NewReader(bytes.NewReader(archive), int64(len(archive)))
	if err != nil {
		return err
	}
	return os.CopyFS(into, files)
}
