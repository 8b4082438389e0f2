package plan

import (
	"fmt"

	"github.com/kindsync/kindsync/internal/problem"
)

// checkScanOnly refuses the parameters that need queries, which a source that can only be scanned does not have.
func checkScanOnly(r Request) error {
	for _, p := range []struct {
		given               bool
		name, cause, remedy string
	}{
		{r.Settings.Incremental, "mode", "can only be synced in full", "Leave mode out."},
		{r.Keys != nil, "source", "can only be synced in full", "Use /bq/sync/kind."},
		{r.Database != "", "database", "has no Datastore database", "Leave database out."},
		{!r.Settings.Namespaces.IsEmpty(), "namespace", "has no namespaces", "Leave namespace out."},
		{r.MaxReads != nil, "maxReads", "makes no Datastore reads", "Leave maxReads out."},
		{r.Deep, "deep", "has no versions to compare", "Leave deep out to compare keys. A sync compares whole rows, and repairs those that differ."},
	} {
		if p.given {
			return problem.BadParameter(p.name, fmt.Sprintf("a table of source=%s %s", r.System, p.cause), p.remedy)
		}
	}
	return nil
}
