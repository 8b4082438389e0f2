package cli

import (
	"bufio"
	"context"
	"fmt"
	"net/url"
	"strings"

	"github.com/spf13/cobra"

	"github.com/kindsync/kindsync/internal/apiclient"
	"github.com/kindsync/kindsync/internal/cli/report"
)

func (s *session) eraseCommand() *cobra.Command {
	var yes bool
	var options runOptions
	command := &cobra.Command{
		Use:   "erase KEY...",
		Short: "Remove deleted entities from every table and view",
		Long: "Remove the entities from every dataset: their rows, any rows that deletes=keep has kept, and their entries\n" +
			"in the live and history views. Delete the entities in Datastore first.\n" +
			"On a terminal, the command shows what it would remove and asks you to confirm. Elsewhere it needs --yes.",
		Example: `  kindsync erase '["Customer",42]' --descendants
  kindsync erase '["User","kim"]' '["User","lee"]' --namespace eu --yes`,
		Args: atLeastOne("key"),
	}
	parameters := newParameterFlags(command.Flags())
	parameters.text("namespace", "namespace", "the `NAME` of the keys' namespace")
	parameters.text("database", "database", "the `ID` of the keys' database")
	parameters.toggle("descendants", "descendants", "true", "also erase every entity below the keys")
	options.addStartFlags(command.Flags(), "show what would be removed, and remove nothing")
	command.Flags().BoolVarP(&yes, "yes", "y", false, "do not ask for confirmation")
	command.RunE = func(command *cobra.Command, keys []string) error {
		asks := !yes && !options.dryRun
		if asks && !s.canAsk() {
			return failf(Refused, "Pass --yes, or --dry-run to see what would be removed.", "erasing cannot be undone, and there is no terminal to ask on")
		}
		if s.target.dataset != "" {
			return failf(Refused, "Leave out --dataset.", "an erase covers every dataset")
		}
		for _, key := range keys {
			if err := parameters.add("key", key); err != nil {
				return fmt.Errorf("a key is wrong: %w", err)
			}
		}
		client, err := s.connect()
		if err == nil && asks {
			err = s.confirmErase(command.Context(), client, parameters.values)
		}
		if err != nil {
			return err
		}
		return s.submit(command.Context(), client, apiclient.Erase, []url.Values{parameters.values}, options)
	}
	return command
}

func (s *session) confirmErase(ctx context.Context, client *apiclient.Client, request url.Values) error {
	preview, err := client.Estimate(ctx, apiclient.Erase, request)
	if err != nil {
		return err
	}
	report.Printer{W: s.Stderr}.Estimate(preview, false)
	fmt.Fprint(s.Stderr, "\nThis cannot be undone. Type yes to erase: ")
	answered := make(chan string, 1)
	go func() {
		answer, _ := bufio.NewReader(s.Stdin).ReadString('\n') // a failed read counts as no
		answered <- answer
	}()
	select {
	case <-ctx.Done():
		fmt.Fprintln(s.Stderr)
		return failf(Interrupted, "", "nothing was erased")
	case answer := <-answered:
		if !strings.EqualFold(strings.TrimSpace(answer), "yes") {
			return failf(Cancelled, "", "nothing was erased")
		}
		return nil
	}
}
