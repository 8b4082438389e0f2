package cli

import (
	"context"
	"io"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/kindsync/kindsync/internal/apiclient"
	"github.com/kindsync/kindsync/internal/cli/report"
)

// completionTimeout allows for signing in and a cold start, without hanging the shell.
const completionTimeout = 4 * time.Second

// completeKinds offers the kinds of the dataset's tables, or nothing if the service cannot be asked.
func (s *session) completeKinds(command *cobra.Command, given []string, prefix string) ([]cobra.Completion, cobra.ShellCompDirective) {
	ctx, cancel := context.WithTimeout(command.Context(), completionTimeout)
	defer cancel()
	s.Stdin, s.progress.W = strings.NewReader(""), io.Discard
	var tables []*apiclient.Table
	if client, dataset, err := s.connectTo(); err == nil {
		tables, _ = client.Tables(ctx, dataset, "")
	}
	return kindsToOffer(tables, given, prefix), cobra.ShellCompDirectiveNoFileComp
}

// kindsToOffer returns the kinds that start with prefix. It leaves out names that hold control characters, or characters
// that a completion script would expand.
func kindsToOffer(tables []*apiclient.Table, given []string, prefix string) (kinds []string) {
	for _, t := range tables {
		plain := report.Escape(t.Kind) == t.Kind && !strings.ContainsAny(t.Kind, "$`")
		if plain && strings.HasPrefix(t.Kind, prefix) && !slices.Contains(given, t.Kind) {
			kinds = append(kinds, t.Kind)
		}
	}
	slices.Sort(kinds)
	return slices.Compact(kinds)
}
