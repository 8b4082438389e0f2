package cli

import (
	"github.com/spf13/cobra"

	"github.com/kindsync/kindsync/internal/apiclient"
)

func (s *session) waitCommand() *cobra.Command {
	var options runOptions
	command := &cobra.Command{
		Use:   "wait RUN...",
		Short: "Wait for runs that have already started",
		Long:  "Wait until the runs have ended. The exit code is the one that the command which started them would have given.",
		Example: `  run=$(kindsync sync Order --no-wait)
  kindsync wait "$run" && dbt build`,
		Args: atLeastOne("run's ID"),
		RunE: func(command *cobra.Command, ids []string) error {
			client, err := s.connect()
			if err != nil {
				return err
			}
			runs := make([]apiclient.Started, len(ids))
			for i, id := range ids {
				if runs[i].Run, err = client.Run(command.Context(), id); err != nil {
					return err
				}
			}
			return s.await(command.Context(), client, runs, options)
		},
	}
	options.addAllowExpectedFlag(command.Flags())
	return command
}

func (s *session) cancelCommand() *cobra.Command {
	return &cobra.Command{
		Use:     "cancel RUN...",
		Short:   "Cancel runs",
		Long:    "Cancel runs that are not yet publishing. Their tables' rows stay as they were.\nIn a run over several tables, those that are done keep their new rows, and those that are publishing finish.",
		Example: `  kindsync cancel "$run"`,
		Args:    atLeastOne("run's ID"),
		RunE: func(command *cobra.Command, ids []string) error {
			client, err := s.connect()
			if err != nil {
				return err
			}
			for _, id := range ids {
				run, err := client.Cancel(command.Context(), id)
				if err == nil {
					err = s.show(run.JSON, func() { s.out.Cancelled(run) })
				}
				if err == nil {
					continue
				}
				// Go on to cancel the other runs if one is refused, for example because it has just ended.
				f := asFailure(err, command.CommandPath())
				if f.code != Refused {
					return f
				}
				s.fail(f)
			}
			return nil
		},
	}
}
