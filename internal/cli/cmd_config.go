package cli

import (
	"cmp"
	"errors"
	"io/fs"
	"strings"

	"github.com/spf13/cobra"

	"github.com/kindsync/kindsync/internal/apiclient"
)

func (s *session) planCommand() *cobra.Command {
	var explain bool
	command := &cobra.Command{
		Use:   "plan",
		Short: "Show what applying the file would change and cost",
		Long:  "Show what applying the file would change, which tables it would rewrite, and what that costs.\nNothing is stored.",
		Example: `  kindsync plan
  kindsync plan -f staging.yaml --explain`,
		Args: noFileArgument,
		RunE: func(command *cobra.Command, _ []string) error {
			client, file, err := s.connectWithFile()
			if err != nil {
				return err
			}
			plan, err := client.Plan(command.Context(), file)
			if err != nil {
				return err
			}
			return s.show(plan.JSON, func() { s.out.Plan(plan, explain) })
		},
	}
	addExplainFlag(command.Flags(), &explain)
	return command
}

func (s *session) applyCommand() *cobra.Command {
	var explain, force, sync bool
	command := &cobra.Command{
		Use:   "apply",
		Short: "Store the file's settings",
		Long:  "Store all of the file's settings, or none of them, and show the plan.\nA change that publishes more data or destroys rows needs --force.",
		Example: `  kindsync apply
  kindsync apply --sync
  kindsync apply -f staging.yaml --force`,
		Args: noFileArgument,
		RunE: func(command *cobra.Command, _ []string) error {
			client, file, err := s.connectWithFile()
			if err != nil {
				return err
			}
			plan, err := client.Apply(command.Context(), file, force)
			if err != nil {
				return err
			}
			if err := s.show(plan.JSON, func() { s.out.Plan(plan, explain); s.out.Applied(plan) }); err != nil {
				return err
			}
			if plan.Error != nil {
				return verdictf(NeedsForce, "If that is what you want, run it again with --force.", "nothing was applied, because the file publishes more or destroys rows")
			}
			if !sync {
				return nil
			}
			return s.syncDataset(command.Context(), client, plan.Destination())
		},
	}
	addExplainFlag(command.Flags(), &explain)
	command.Flags().BoolVar(&force, "force", false, "allow changes that publish more or destroy rows")
	command.Flags().BoolVar(&sync, "sync", false, "also sync the file's tables, and wait until that has ended")
	return command
}

func noFileArgument(_ *cobra.Command, args []string) error {
	if len(args) > 0 {
		return failf(Refused, "A file goes after -f.", "unexpected argument %q", args[0])
	}
	return nil
}

// connectWithFile connects and reads the settings file. Only the file says which dataset it applies to, so a --project
// or --dataset that disagrees with it is refused.
func (s *session) connectWithFile() (*apiclient.Client, []byte, error) {
	t := &s.target
	file, err := s.readFile()
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil, failf(Refused, "Name a file with -f. `kindsync pull` prints one for a dataset that is already synced.", "%s does not exist", t.fileName())
	} else if err != nil {
		return nil, nil, err
	}
	if written, err := datasetIn(file); err == nil {
		if asked := (apiclient.Dataset{Project: cmp.Or(t.project, written.Project), ID: cmp.Or(t.dataset, written.ID)}); asked != written {
			return nil, nil, failf(Refused, "Leave out --project and --dataset. The file is sent as it is.", "%s is for %s, and not for %s", t.fileName(), written, asked)
		}
	}
	client, err := s.connect()
	return client, file, err
}

func (s *session) pullCommand() *cobra.Command {
	return &cobra.Command{
		Use:     "pull",
		Short:   "Print a dataset's settings as a file",
		Long:    "Print the settings that the service holds for a dataset, in the form of a settings file.\nApplying that file changes nothing.",
		Example: "  kindsync pull --project shop --dataset datastore > kindsync.yaml",
		Args:    cobra.NoArgs,
		RunE: func(command *cobra.Command, _ []string) error {
			client, dataset, err := s.connectTo()
			if err != nil {
				return err
			}
			file, err := client.Pull(command.Context(), dataset, s.json)
			if err != nil {
				return err
			}
			return s.show(file, func() {
				if !writesToTerminal(s.Stdout) {
					_, _ = s.out.W.Write(file) // Run reports a failure
					return
				}
				for line := range strings.Lines(string(file)) {
					s.out.Line("%s", strings.TrimRight(line, "\r\n"))
				}
			})
		},
	}
}

func (s *session) releaseCommand() *cobra.Command {
	return &cobra.Command{
		Use:     "release",
		Short:   "Let requests change a dataset's settings again",
		Long:    "Detach a dataset from its settings file. Its settings and schedules stay as they are,\nand requests may change them again.",
		Example: "  kindsync release",
		Args:    cobra.NoArgs,
		RunE: func(command *cobra.Command, _ []string) error {
			client, dataset, err := s.connectTo()
			if err != nil {
				return err
			}
			reply, err := client.Release(command.Context(), dataset)
			if err != nil {
				return err
			}
			return s.show(reply.JSON, func() { s.out.Line("Released %s. Requests may change its settings again.", dataset) })
		},
	}
}
