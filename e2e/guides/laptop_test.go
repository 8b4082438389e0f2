package guides

import (
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/kindsync/kindsync/internal/sandbox/load/exporttest"
)

const root = "../.."

// packages are the programs that docs/guides/sandbox.sh builds.
var packages = []string{"./cmd/sandbox", "./cmd/kindsync", "./docs/guides/shop"}

// buildPrograms builds the programs once for all pages, and returns their folder.
func buildPrograms(t *testing.T) string {
	// The go command caches a test's result until a file that the test has looked at changes.
	for _, sources := range []string{"cmd", "internal", "deploy", "docs/guides"} {
		check(t, filepath.WalkDir(filepath.Join(root, sources), func(_ string, _ fs.DirEntry, err error) error { return err }))
	}
	programs := t.TempDir()
	build := exec.Command("go", append([]string{"build", "-buildvcs=false", "-ldflags=-s -w", "-o", programs}, packages...)...)
	build.Dir = root
	if output, err := build.CombinedOutput(); err != nil {
		t.Fatalf("%v: %s", err, output)
	}
	return programs
}

// A laptop is a reader's machine: a checkout that a page may write in, and an environment with no credentials.
type laptop struct {
	checkout    string
	environment []string
}

func newLaptop(t *testing.T, programs string) laptop {
	home, stubs := t.TempDir(), t.TempDir()
	checkout := filepath.Join(home, "kindsync")
	check(t, os.Mkdir(checkout, 0o700))
	check(t, os.Symlink(programs, filepath.Join(checkout, "bin")))
	for _, name := range []string{"Makefile", "service.yaml", "deploy", "docs"} {
		target, err := filepath.Abs(filepath.Join(root, name))
		check(t, err)
		check(t, os.Symlink(target, filepath.Join(checkout, name)))
	}

	stub := func(name, script string) {
		check(t, os.WriteFile(filepath.Join(stubs, name), []byte("#!/bin/sh\n"+script+"\n"), 0o700))
	}
	// The programs are built already, so go only confirms that a page asks for those and no others.
	stub("go", fmt.Sprintf(`case "$*" in "build -o bin/ %s" | "build -o bin/sandbox ./cmd/sandbox") ;; *) echo "unexpected: go $*" >&2; exit 1 ;; esac`,
		strings.Join(packages, " ")))
	for _, name := range []string{"gcloud", "gsutil", "bq", "dbt", "docker"} {
		stub(name, `echo "the test does not run $0" >&2; exit 127`)
	}

	// The guide on switching expects its reader to have an export.
	export := filepath.Join(home, "my-export/all_namespaces/kind_Order")
	exporttest.Write(t, filepath.Join(export, "all_namespaces_kind_Order.export_metadata"), exporttest.Metadata("Order", "output-0"))
	exporttest.Write(t, filepath.Join(export, "output-0"), exporttest.Shard(slices.Concat(
		exporttest.Numbered("", "Order", 1, 20), exporttest.Numbered("eu", "Order", 1, 5))...))

	return laptop{checkout, []string{"HOME=" + home, "TMPDIR=" + t.TempDir(), "PATH=" + stubs + ":" + os.Getenv("PATH"), "PORT=0"}}
}
