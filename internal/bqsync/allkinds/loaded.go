package allkinds

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/kindsync/kindsync/internal/bqsync/admit"
	"github.com/kindsync/kindsync/internal/bqsync/bqname"
	"github.com/kindsync/kindsync/internal/bqsync/runstate"
	"github.com/kindsync/kindsync/internal/bqsync/table"
	"github.com/kindsync/kindsync/internal/plural"
)

// listLoaded is List for a comparison, in which the loaded tables say which kinds there are.
func (c *Coordinator) listLoaded(ctx context.Context, d *admit.Dataset) (Listing, error) {
	loaded, err := c.Gate.LoadedTables(ctx, d)
	if err != nil {
		return Listing{}, err
	}
	others := slices.DeleteFunc(slices.Clone(loaded), func(name string) bool {
		return slices.ContainsFunc(d.Tables, func(t *table.Table) bool { return !t.Forgotten && bqname.OfKind(t.Source.Kind) == name })
	})
	l, err := Choose(d, others, d.Source.Database == c.Config.KVDatabase)
	var skipped []string
	l.Children = slices.DeleteFunc(l.Children, func(child runstate.ChildRun) bool {
		isSkipped := !slices.Contains(loaded, bqname.OfKind(child.Kind))
		if isSkipped {
			skipped = append(skipped, child.Kind)
		}
		return isSkipped
	})
	if len(skipped) > 0 {
		l.Warnings = append(l.Warnings, fmt.Sprintf("The comparison left out %s for which there is no loaded table of the same name: %.2000s.", plural.Of(len(skipped), "kind"), strings.Join(skipped, ", ")))
	}
	return l, err
}
