package cli

import (
	"context"
	"fmt"
	"net/url"
	"strings"
	"time"

	"github.com/spf13/pflag"

	"github.com/kindsync/kindsync/internal/apiclient"
)

// runOptions say how to start runs, and which results count as success.
type runOptions struct{ dryRun, noWait, explain, allowExpected bool }

func (o *runOptions) addStartFlags(flags *pflag.FlagSet, dryRunUsage string) {
	flags.BoolVar(&o.dryRun, "dry-run", false, dryRunUsage)
	flags.BoolVar(&o.noWait, "no-wait", false, "print the run's ID and exit, without waiting for it")
}

func addExplainFlag(flags *pflag.FlagSet, into *bool) {
	flags.BoolVar(into, "explain", false, "list what the estimated costs assume")
}

func (o *runOptions) addAllowExpectedFlag(flags *pflag.FlagSet) {
	flags.BoolVar(&o.allowExpected, "allow-expected", false, "exit with 0 if each difference has a harmless cause, such as a later write")
}

// submit starts a run for each request, and then waits for them all. If one request is refused, the others still go ahead.
func (s *session) submit(ctx context.Context, client *apiclient.Client, route apiclient.Route, requests []url.Values, o runOptions) error {
	var runs []apiclient.Started
	for _, request := range requests {
		var err error
		if o.dryRun {
			err = s.estimate(ctx, client, route, request, o.explain)
		} else {
			var run apiclient.Started
			if run, err = client.Start(ctx, route, request); err == nil {
				runs = append(runs, run)
				err = s.announce(run.Run, o.noWait)
			}
		}
		if err == nil {
			continue
		}
		f := asFailure(err, "kindsync")
		if f.code != Refused {
			return leftRunning(f, runs)
		}
		s.fail(f)
	}
	if o.noWait {
		return nil
	}
	return s.await(ctx, client, runs, o)
}

func (s *session) estimate(ctx context.Context, client *apiclient.Client, route apiclient.Route, request url.Values, explain bool) error {
	estimate, err := client.Estimate(ctx, route, request)
	if err != nil {
		return err
	}
	return s.show(estimate.JSON, func() { s.out.Estimate(estimate, explain) })
}

func (s *session) announce(run *apiclient.Run, asResult bool) error {
	s.progress.Note("Started run %s.", run.ID)
	if asResult {
		return s.show(run.JSON, func() { s.out.Line("%s", run.ID) })
	}
	return nil
}

// await shows each run's progress and result in turn.
func (s *session) await(ctx context.Context, client *apiclient.Client, runs []apiclient.Started, o runOptions) error {
	for i, started := range runs {
		run, err := client.Wait(ctx, started, func(run *apiclient.Run) { s.progress.Show(run, time.Now()) })
		var children []*apiclient.Run
		if err == nil && (!s.json || run.Differences() > 0) {
			children, err = client.Children(ctx, run)
		}
		if err == nil {
			err = s.show(run.JSON, func() { s.out.Run(run, children) })
		}
		if err != nil {
			return leftRunning(asFailure(err, "kindsync"), runs[i:])
		}
		if f := judgeRun(run, children, o.allowExpected); f != nil {
			s.fail(f)
		}
	}
	return nil
}

// leftRunning adds to a failure's remedy the commands that wait for, or cancel, the runs that are still going.
func leftRunning(f *failure, runs []apiclient.Started) *failure {
	if len(runs) == 0 {
		return f
	}
	ids := make([]string, len(runs))
	for i, run := range runs {
		ids[i] = run.ID
	}
	if f.code == Interrupted {
		f.Remedy = ""
	}
	goesOn := "The run goes on."
	if len(runs) > 1 {
		goesOn = "The runs go on."
	}
	f.Remedy = strings.TrimSpace(fmt.Sprintf("%s %s Use `kindsync wait %s` to follow, or `kindsync cancel %[3]s` to stop.", f.Remedy, goesOn, strings.Join(ids, " ")))
	return f
}
