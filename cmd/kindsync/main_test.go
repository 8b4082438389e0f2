package main

import (
	"archive/zip"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/kindsync/kindsync/internal/sandbox/sandboxtest"
)

const module, release = "github.com/kindsync/kindsync", "v1.2.3"

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func goCommand(t *testing.T, folder string, env []string, args ...string) string {
	t.Helper()
	command := exec.CommandContext(t.Context(), "go", args...)
	var stderr strings.Builder
	command.Dir, command.Env, command.Stderr = folder, append(os.Environ(), env...), &stderr
	output, err := command.Output()
	if err != nil {
		t.Fatalf("go %s: %v\n%s", args[0], err, &stderr)
	}
	return strings.TrimSpace(string(output))
}

// publish returns a folder that serves the checkout's code as a release, in the way of a module proxy.
func publish(t *testing.T) string {
	proxy, checkout := t.TempDir(), os.DirFS("../..")
	versions := filepath.Join(proxy, module, "@v")
	must(t, os.MkdirAll(versions, 0o700))
	goMod, err := fs.ReadFile(checkout, "go.mod")
	must(t, err)
	for name, content := range map[string]string{"list": release, release + ".info": `{"Version":"` + release + `"}`, release + ".mod": string(goMod)} {
		must(t, os.WriteFile(filepath.Join(versions, name), []byte(content), 0o600))
	}
	file, err := os.Create(filepath.Join(versions, release+".zip"))
	must(t, err)
	archive := zip.NewWriter(file)
	for _, root := range []string{"go.mod", "go.sum", "cmd", "internal"} {
		must(t, fs.WalkDir(checkout, root, func(path string, entry fs.DirEntry, err error) error {
			if err != nil || entry.IsDir() {
				return err
			}
			content, err := fs.ReadFile(checkout, path)
			must(t, err)
			w, err := archive.Create(module + "@" + release + "/" + path)
			must(t, err)
			_, err = w.Write(content)
			return err
		}))
	}
	must(t, archive.Close())
	must(t, file.Close())
	return proxy
}

func TestInstalledOutsideTheCheckout(t *testing.T) {
	t.Parallel()
	home := t.TempDir()
	// A module cache of its own keeps the made-up release out of the real one, which serves the dependencies.
	proxies := "file://" + publish(t) + ",file://" + goCommand(t, home, nil, "env", "GOMODCACHE") + "/cache/download," + goCommand(t, home, nil, "env", "GOPROXY")
	goCommand(t, home, []string{"GOPROXY=" + proxies, "GOMODCACHE=" + t.TempDir(), "GOSUMDB=off", "GONOPROXY=none", "GOBIN=" + home, "CGO_ENABLED=0", "GOFLAGS=-modcacherw -trimpath"},
		"install", module+"/cmd/kindsync@"+release)

	e := sandboxtest.Start(t, sandboxtest.Options{})
	e.Set(1, sandboxtest.Properties{"n": 1})
	must(t, os.WriteFile(filepath.Join(home, "kindsync.yaml"), []byte("project: sandbox\ndataset: d\nallKinds: true\n"), 0o600))
	for _, step := range []struct {
		line, want string
		code       int
	}{
		{"version", "kindsync " + release, 0},
		{"status", "no table is synced", 5},
		{"apply --sync", "1 inserted", 0},
		{"verify K --deep", "no differences", 0},
		{"status", "sandbox:d.K", 0},
	} {
		command := exec.CommandContext(t.Context(), filepath.Join(home, "kindsync"), strings.Fields(step.line)...)
		command.Dir, command.Env = home, []string{"KINDSYNC_URL=" + e.URL}
		output, err := command.CombinedOutput()
		if command.ProcessState.ExitCode() != step.code || !strings.Contains(string(output), step.want) {
			t.Errorf("%s: %v, want exit code %d and %q:\n%s", step.line, err, step.code, step.want, output)
		}
	}
	e.WantEqual(sandboxtest.Snapshot{})
}

func TestTheClientImportsNothingOfTheService(t *testing.T) {
	t.Parallel()
	for path := range strings.FieldsSeq(goCommand(t, ".", nil, "list", "-deps", ".")) {
		if name, ours := strings.CutPrefix(path, module+"/internal/"); ours && !slices.Contains([]string{"apiclient", "cli", "cli/report", "plural", "spelling"}, name) {
			t.Errorf("it imports %s", path)
		}
	}
}
