package erase

import (
	"fmt"
	"slices"

	"github.com/kindsync/kindsync/internal/bqsync/keypath"
	"github.com/kindsync/kindsync/internal/bqsync/plan"
	"github.com/kindsync/kindsync/internal/bqsync/table"
	"github.com/kindsync/kindsync/internal/spelling"
)

const (
	// maxWarnings limits the warnings of one sort in a run's record.
	maxWarnings = 50
)

// A choice is the tables that could hold a request's keys.
type choice struct {
	tables []*table.Table
	// tableless lists the keys whose own kind has no table. The parent looks those up, since no child does.
	tableless []string
	warnings  []string
}

// kindOf returns "" for text that is no key, which somebody may have written into a table.
func kindOf(key string) string {
	parsed, _ := keypath.ParseText(key, "")
	return keypath.Kind(parsed)
}

func databaseOf(request plan.Request) string {
	if request.Database == table.DefaultName {
		return ""
	}
	return request.Database
}

// choose returns the tables to erase from, including forgotten ones. It ignores a table's namespace setting,
// because its archives or a restored copy may hold other namespaces.
func choose(request plan.Request, all []*table.Table) (c choice) {
	var kinds, synced []string
	for _, key := range request.Erase.Keys {
		kinds = append(kinds, kindOf(key))
	}
	for _, t := range all {
		named := slices.Contains(kinds, t.Source.Kind)
		switch {
		case t.Source.System == "" && t.Source.Database == databaseOf(request):
			if synced = append(synced, t.Source.Kind); named || request.Erase.Descendants {
				c.tables = append(c.tables, t)
			}
		case named && t.Source.System != "":
			c.warn(fmt.Sprintf("Table %s was not searched, because it mirrors %s. Erasing is only for Datastore.", t.Ref, t.Source))
		case named && request.Database == "":
			c.warn(fmt.Sprintf("Table %s was not searched, because it mirrors %s. To erase there, pass database=%s.", t.Ref, t.Source, t.Source.Database))
		}
	}
	slices.Sort(synced)
	synced = slices.Compact(synced)
	for i, kind := range kinds {
		if slices.Contains(synced, kind) {
			continue
		}
		c.tableless = append(c.tableless, request.Erase.Keys[i])
		c.warn(fmt.Sprintf("No table mirrors kind %.200q of this database%s.", kind, spelling.Hint(kind, synced, "kind")))
	}
	return c
}

func (c *choice) warn(warning string) {
	if len(c.warnings) < maxWarnings && !slices.Contains(c.warnings, warning) {
		c.warnings = append(c.warnings, warning)
	}
}
