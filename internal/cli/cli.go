// Package cli is the kindsync command. It turns a command line into calls of the
// HTTP API, and their replies into text and an exit code. The service does the rest.
package cli

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"slices"

	"github.com/spf13/cobra"

	"github.com/kindsync/kindsync/internal/apiclient"
	"github.com/kindsync/kindsync/internal/cli/report"
)

// A Process holds everything that a command needs from the operating system, so that tests can replace it.
type Process struct {
	Stdin          io.Reader
	Stdout, Stderr io.Writer
	Getenv         func(string) string
	Version        string
	SignIn         apiclient.SignIn  // not used for a loopback address
	Transport      http.RoundTripper // nil for the default
}

// A session is one command's flags and output.
type session struct {
	Process
	target   target
	json     bool
	out      report.Printer
	progress *report.Progress
	code     ExitCode
}

// Run carries out a command line. When ctx ends, Run stops waiting, but any runs that it has started continue.
func Run(ctx context.Context, p Process, args []string) ExitCode {
	stdout := &checkedWriter{w: p.Stdout}
	s := &session{Process: p, out: report.Printer{W: stdout}}
	s.progress = &report.Progress{W: p.Stderr, Width: func() int { return s.terminalWidth(p.Stderr) }}
	root := s.rootCommand()
	root.SetArgs(append([]string{}, args...)) // cobra would replace a nil slice with os.Args
	root.SetOut(p.Stdout)
	root.SetErr(p.Stderr)
	refuseUnknownTopics(root)
	command, err := checkLine(root, args)
	if err == nil {
		command, err = root.ExecuteContextC(ctx)
	}
	if err != nil {
		s.json = s.json || slices.Contains(args, "--json") // parsing may have failed before it reached --json
		s.fail(asFailure(err, command.CommandPath()))
	}
	if stdout.err != nil {
		s.json = false
		s.fail(failf(Failed, "", "the output is incomplete: %v", stdout.err))
	}
	return s.code
}

func (s *session) rootCommand() *cobra.Command {
	root := &cobra.Command{
		Use:   "kindsync",
		Short: "Keep BigQuery tables equal to Datastore kinds",
		Long: "kindsync calls a Kindsync service, which keeps BigQuery tables equal to Datastore kinds.\n" +
			"It takes the project and the dataset from ./" + defaultFile + ", and the address from " + urlVariable + ".\n\n" + exitCodeHelp,
		Example: `  export KINDSYNC_URL=https://kindsync-123456789012.europe-west1.run.app
  kindsync plan
  kindsync apply --sync
  kindsync sync Order && dbt build`,
		Version:       s.Version,
		SilenceErrors: true,
		SilenceUsage:  true,
	}
	root.SetFlagErrorFunc(explainFlagError)
	root.SetVersionTemplate("kindsync {{.Version}}\n")
	root.CompletionOptions.SetDefaultShellCompDirective(cobra.ShellCompDirectiveNoFileComp)
	s.target.addFlags(root)
	root.PersistentFlags().BoolVar(&s.json, "json", false, "print only JSON on the standard output, one line for each result")
	group := func(title string, commands ...*cobra.Command) {
		root.AddGroup(&cobra.Group{ID: title, Title: title})
		for _, command := range commands {
			command.GroupID = title
			root.AddCommand(command)
		}
	}
	group("Settings:", s.planCommand(), s.applyCommand(), s.pullCommand(), s.releaseCommand())
	group("Tables:", s.syncCommand(), s.statusCommand(), s.verifyCommand(), s.compareCommand(), s.eraseCommand())
	group("Runs:", s.waitCommand(), s.cancelCommand())
	root.AddCommand(s.versionCommand())
	return root
}

func (s *session) versionCommand() *cobra.Command {
	return &cobra.Command{
		Use: "version", Short: "Print this client's version", Example: "  kindsync version", Args: cobra.NoArgs,
		RunE: func(*cobra.Command, []string) error {
			return s.show(marshal(map[string]string{"version": s.Version}), func() { s.out.Line("kindsync %s", s.Version) })
		},
	}
}

// show writes a result as JSON or as text, whichever was asked for.
func (s *session) show(document []byte, text func()) error {
	s.progress.Clear()
	if s.json {
		return s.out.JSON(document)
	}
	text()
	return nil
}

// fail reports a failure without stopping the command. The first failure sets the exit code, unless an interrupt follows.
func (s *session) fail(f *failure) {
	s.progress.Clear()
	report.Printer{W: s.Stderr}.Problem("kindsync", &f.Problem)
	if s.json && !f.shown {
		_ = s.out.JSON(marshal(map[string]apiclient.Problem{"error": f.Problem})) // marshal returns valid JSON
	}
	if s.code == OK || f.code == Interrupted {
		s.code = f.code
	}
}

// asFailure gives any error an exit code. An error that comes neither from the API nor from a result is a usage error.
func asFailure(err error, command string) *failure {
	if f, ok := errors.AsType[*failure](err); ok {
		return f
	}
	if call, ok := errors.AsType[*apiclient.Error](err); ok {
		if call.Refused {
			return &failure{code: Refused, Problem: call.Problem}
		}
		return &failure{code: Unreachable, Problem: call.Problem}
	}
	if errors.Is(err, context.Canceled) {
		return failf(Interrupted, "A request that was already sent may still take effect.", "interrupted")
	}
	return failf(Refused, fmt.Sprintf("`%s --help` shows how to use it.", command), "%s", oneLine(err.Error()))
}

func marshal[T string | apiclient.Problem | []json.RawMessage](fields map[string]T) []byte {
	document, _ := json.Marshal(fields) // none of these types can fail
	return document
}

// A checkedWriter remembers a failed write, so that a full disk does not pass for success.
type checkedWriter struct {
	w   io.Writer
	err error
}

func (c *checkedWriter) Write(p []byte) (int, error) {
	n, err := c.w.Write(p)
	if err != nil {
		c.err = err
	}
	return n, err
}
