package cli

import (
	"fmt"
	"strings"

	"github.com/kindsync/kindsync/internal/apiclient"
)

// An ExitCode tells a script how a command ended. Scripts depend on the numbers.
type ExitCode int

// The exit codes, as exitCodeHelp explains them.
const (
	OK          ExitCode = 0
	Failed      ExitCode = 1
	Refused     ExitCode = 2
	Cancelled   ExitCode = 3
	Differences ExitCode = 4
	NotCurrent  ExitCode = 5
	NeedsForce  ExitCode = 6
	Unreachable ExitCode = 7
	NotErased   ExitCode = 8
	Interrupted ExitCode = 130
)

const exitCodeHelp = `Exit codes:
    0  Success
    1  A run failed, or the output could not be written
    2  The command line, the file or the request was refused
    3  A run was cancelled, or an erase was not confirmed
    4  Rows differ, and were not repaired
    5  A table is not current
    6  The file was not applied, because it needs --force
    7  Signing in failed, or the service gave no usable answer
    8  An erased key is still in Datastore, so its row stays
  130  Interrupted; runs that have started go on`

// A failure is an error with its exit code.
type failure struct {
	apiclient.Problem
	code  ExitCode
	shown bool // the JSON on the standard output already shows it
}

func (f *failure) Error() string { return f.Message }

func failf(code ExitCode, remedy, format string, args ...any) *failure {
	return &failure{code: code, Problem: apiclient.Problem{Message: fmt.Sprintf(format, args...), Remedy: remedy}}
}

// verdictf is failf for a failure that the printed result already shows.
func verdictf(code ExitCode, remedy, format string, args ...any) *failure {
	f := failf(code, remedy, format, args...)
	f.shown = true
	return f
}

func oneLine(text string) string { return strings.Join(strings.Fields(text), " ") }
