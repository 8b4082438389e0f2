package cli_test

import (
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/kindsync/kindsync/internal/cli"
)

func TestABadCommandLineSendsNothing(t *testing.T) {
	t.Parallel()
	server := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) { t.Errorf("it called %s", r.URL) }))
	defer server.Close()
	folder := t.TempDir()
	for name, content := range map[string]string{"good": "project: p\ndataset: d", "broken": "project: p\n\tdataset: d", "half": "project: p"} {
		if err := os.WriteFile(filepath.Join(folder, name), []byte(content), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	for line, want := range map[string]string{
		"snyc":                 `unknown command "snyc"; did you mean "sync"?`,
		"--full sync Order":    "--full; it goes after the command sync",
		"--dataset sync Order": `unknown command "Order"`,
		"sync -f @absent --project p --dataset d": "no such file",
		"sync --dryrun":                         "did you mean --dry-run?",
		"sync --deep":                           "it goes after the command verify",
		"sync -f @good Order --table --dry-run": "--table needs a value, but --dry-run follows it",
		"sync Order -f --dry-run":               "-f needs a value",
		"sync -f @good Order -full":             "write --full",
		"apply -f @good --force false":          "--force takes no separate value",
		"help snyc":                             `did you mean "sync"?`,
		"snyc --help":                           `did you mean "sync"?`,
		"completion bsh":                        `did you mean "bash"?`,
		"sync --exclude ssn":                    "write --set NAME=VALUE",
		"sync -f @good Order --rebuild false":   `--rebuild takes no separate value, but "false" follows it`,
		"verify -f @good --repair No Order":     "--repair takes no separate value",
		"sync -f @good --dry-run=":              `--dry-run is true or false, and not ""`,
		"sync -f @good --full=maybe":            `--full is true or false, and not "maybe"`,
		"sync -f @good --table T":               "--table needs the name of a kind",
		"sync":                                  "no project is named",
		"sync -f @half":                         "no dataset is named",
		"status --project p":                    "no dataset is named",
		"status -f @absent":                     "no such file",
		"sync -f @broken":                       "broken: yaml: line 2",
		"sync -f @good --max-deletes=":          "it is empty",
		"sync -f @good --dataset=":              "it is empty",
		"sync -f @good --set exclude":           "want NAME=VALUE",
		"sync -f @good --set dryRun=true":       "use --dry-run",
		"sync -f @good --url http://a.example":  "must start with https://",
		"wait 1 --url https://a.example":        "operator account is not known",
		"apply":                                 "kindsync.yaml does not exist",
		"apply other.yaml":                      "unexpected argument",
		"apply -f @good --dataset e":            "is for p:d, and not for p:e",
		"erase":                                 "name at least one key",
		"sync -f @good --url localhost:1/admin": "has a path",
	} {
		args := append(strings.Fields(line), "--json")
		for i := range args {
			args[i] = strings.Replace(args[i], "@", folder+"/", 1)
		}
		r := run(t.Context(), t, process(t, server.URL), args...).want(cli.Refused)
		if all := documents[struct{ Error struct{ Message string } }](r); len(all) != 1 || !strings.Contains(all[0].Error.Message, want) || !strings.Contains(r.stderr, want) {
			t.Errorf("%s: got %s%s, want %q", line, r.stdout, r.stderr, want)
		}
	}
	run(t.Context(), t, process(t, server.URL), "sync", "Order", "").want(cli.Refused, "one of the kinds is empty")
	run(t.Context(), t, process(t, ""), "status").want(cli.Refused, "KINDSYNC_URL")
}

func TestAnythingButTheServiceIsNoSuccess(t *testing.T) {
	t.Parallel()
	for want, handler := range map[string]http.HandlerFunc{
		"is not a Kindsync reply": func(w http.ResponseWriter, _ *http.Request) { _, _ = w.Write([]byte("<html>Sign in</html>")) },
		"it is not a run":         func(w http.ResponseWriter, _ *http.Request) { _, _ = w.Write([]byte("{}")) },
		"run.invoker":             func(w http.ResponseWriter, _ *http.Request) { w.WriteHeader(http.StatusForbidden) },
		"404 Not Found":           http.NotFound,
		"no answer from":          nil,
	} {
		server := httptest.NewServer(handler)
		if handler == nil {
			server.Close()
		}
		run(t.Context(), t, process(t, server.URL), "sync", "--project", "p", "--dataset", "d").want(cli.Unreachable, want)
		server.Close()
	}
}

func TestLostOutputIsAFailure(t *testing.T) {
	t.Parallel()
	closed, err := os.Create(filepath.Join(t.TempDir(), "out"))
	if err != nil || closed.Close() != nil {
		t.Fatal(err)
	}
	var stderr strings.Builder
	p := process(t, "")
	p.Stdout, p.Stderr = closed, &stderr
	if code := cli.Run(t.Context(), p, []string{"version"}); code != cli.Failed || !strings.Contains(stderr.String(), "incomplete") {
		t.Errorf("exit code %d with %q", code, &stderr)
	}
}

func TestEachCommandHasHelpWithAnExample(t *testing.T) {
	t.Parallel()
	for command := range strings.FieldsSeq("plan apply pull release sync status verify compare erase wait cancel version") {
		run(t.Context(), t, process(t, ""), command, "--help").want(cli.OK, `Examples:\n(.*\n)*.*kindsync `+command)
	}
	run(t.Context(), t, process(t, ""), "--help", "sync", "Order").want(cli.OK, "Sync the named kinds")
	run(t.Context(), t, process(t, ""), "completion", "bash").want(cli.OK, "__start_kindsync")
	run(t.Context(), t, process(t, ""), "version", "--json").want(cli.OK, `^\{"version":"v1.2.3"\}\n$`)
}
