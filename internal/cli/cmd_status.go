package cli

import (
	"encoding/json"
	"slices"
	"time"

	"github.com/spf13/cobra"

	"github.com/kindsync/kindsync/internal/apiclient"
)

func (s *session) statusCommand() *cobra.Command {
	var maxAge string
	var all bool
	command := &cobra.Command{
		Use:   "status [KIND...]",
		Short: "Show whether tables are current",
		Long: "Show the state of the named kinds' tables. With no kind, show every table of the dataset. With no dataset\n" +
			"either, show every table. The exit code is 5 if a table is not current, or if there is no table.",
		Example: `  kindsync status
  kindsync status Order --max-age 2h && dbt build`,
		ValidArgsFunction: s.completeKinds,
		RunE: func(command *cobra.Command, kinds []string) error {
			dataset, err := s.statusScope(all)
			if err != nil {
				return err
			}
			client, err := s.connect()
			if err != nil {
				return err
			}
			tables, err := client.Tables(command.Context(), dataset, maxAge)
			if err != nil {
				return err
			}
			if slices.Contains(kinds, everyKind) {
				kinds = nil
			}
			tables = slices.DeleteFunc(tables, func(t *apiclient.Table) bool { return len(kinds) > 0 && !slices.Contains(kinds, t.Kind) })
			entries := make([]json.RawMessage, len(tables))
			for i, t := range tables {
				entries[i] = t.JSON
			}
			if err := s.show(marshal(map[string][]json.RawMessage{"tables": entries}), func() { s.out.Status(tables, time.Now()) }); err != nil {
				return err
			}
			if f := judgeTables(tables, kinds); f != nil {
				return f
			}
			return nil
		},
	}
	textFlag(command.Flags(), &maxAge, "max-age", "", "count a table as stale if its last whole sync is older than `DURATION`, such as 26h")
	command.Flags().BoolVar(&all, "all", false, "show the tables of every dataset")
	return command
}

// statusScope returns the dataset to show, or the zero Dataset if every table is to be shown.
func (s *session) statusScope(all bool) (apiclient.Dataset, error) {
	if all {
		return apiclient.Dataset{}, nil
	}
	if named, err := s.namedDataset(); err != nil || named == (apiclient.Dataset{}) && s.target.file == nil {
		return named, err
	}
	return s.dataset()
}
