package cli

import (
	"context"
	"maps"
	"net/url"
	"slices"

	"github.com/spf13/cobra"

	"github.com/kindsync/kindsync/internal/apiclient"
)

const everyKind = "*"

func (s *session) syncCommand() *cobra.Command {
	command, parameters, _ := s.kindsCommand(apiclient.Sync, &cobra.Command{
		Use:   "sync [KIND...]",
		Short: "Make tables equal to their kinds",
		Long:  "Sync the named kinds, and wait until the runs have ended. With no kind, sync the whole dataset.",
		Example: `  kindsync sync
  kindsync sync Order Customer && dbt build
  kindsync sync Order --full --max-reads 2000000
  kindsync sync Order --dry-run
  kindsync sync Order --project shop --dataset scratch --set exclude=password`,
	})
	parameters.toggle("full", "mode", "full", "read every entity this once, even if the table is incremental")
	parameters.toggle("rebuild", "rebuild", "true", "choose the columns and their types afresh, which can break queries")
	parameters.caps()
	return command
}

func (s *session) verifyCommand() *cobra.Command {
	command, parameters, options := s.kindsCommand(apiclient.Verify, &cobra.Command{
		Use:   "verify [KIND...]",
		Short: "Check tables against Datastore",
		Long:  "Count the missing, extra and stale rows in the named kinds' tables. With no kind, check the whole dataset.\nThe exit code is 4 if rows differ and were not repaired.",
		Example: `  kindsync verify Order
  kindsync verify --deep --repair`,
	})
	parameters.toggle("deep", "deep", "true", "also find stale rows, which bills one read for each entity")
	parameters.toggle("repair", "repair", "true", "sync the keys that differ")
	parameters.caps()
	options.addAllowExpectedFlag(command.Flags())
	return command
}

func (s *session) compareCommand() *cobra.Command {
	command, parameters, options := s.kindsCommand(apiclient.Compare, &cobra.Command{
		Use:   "compare [KIND...]",
		Short: "Check tables against those loaded from an export",
		Long:  "Compare the named kinds' tables with tables that `bq load` has made from an export. With no kind, compare\nthe whole dataset. The exit code is 4 if any row differs.",
		Example: `  kindsync compare Order --with shop:backup.Order --as-of 2027-01-04T02:00:00Z
  kindsync compare --with backup --allow-expected`,
	})
	parameters.text("with", "with", "the loaded `TABLE` or its dataset (default: the setting exportLike)")
	parameters.text("as-of", "asOf", "the `TIME` at which the export began, or the name of its folder")
	options.addAllowExpectedFlag(command.Flags())
	return command
}

// kindsCommand adds the flags and the action of a command that starts one run for each kind in its arguments.
func (s *session) kindsCommand(route apiclient.Route, command *cobra.Command) (*cobra.Command, parameterFlags, *runOptions) {
	parameters, options := newParameterFlags(command.Flags()), new(runOptions)
	parameters.source()
	options.addStartFlags(command.Flags(), "check the request and estimate its cost, and start nothing")
	addExplainFlag(command.Flags(), &options.explain)
	command.ValidArgsFunction = s.completeKinds
	command.Args = func(_ *cobra.Command, kinds []string) error { return checkKinds(kinds, parameters.values.Get("table")) }
	command.RunE = func(command *cobra.Command, kinds []string) error {
		client, dataset, err := s.connectTo()
		if err != nil {
			return err
		}
		return s.submit(command.Context(), client, route, requestsFor(dataset, kinds, parameters.values), *options)
	}
	return command, parameters, options
}

func (s *session) syncDataset(ctx context.Context, client *apiclient.Client, dataset apiclient.Dataset) error {
	return s.submit(ctx, client, apiclient.Sync, requestsFor(dataset, nil, nil), runOptions{})
}

// requestsFor returns one request for each distinct kind, or one for every kind if none is named.
func requestsFor(dataset apiclient.Dataset, kinds []string, parameters url.Values) (requests []url.Values) {
	if len(kinds) == 0 {
		kinds = []string{everyKind}
	}
	for i, kind := range kinds {
		if slices.Contains(kinds[:i], kind) {
			continue
		}
		request := dataset.Parameters()
		request.Set("kind", kind)
		maps.Copy(request, parameters)
		requests = append(requests, request)
	}
	return requests
}
