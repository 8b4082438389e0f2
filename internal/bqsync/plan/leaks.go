package plan

import (
	"fmt"
	"slices"
	"strings"

	"github.com/kindsync/kindsync/internal/bqsync/schema"
	"github.com/kindsync/kindsync/internal/bqsync/table"
	"github.com/kindsync/kindsync/internal/problem"
)

// CheckLeaks returns a problem if a new restriction covers a value that a copy, such as the key, would still publish. If the table was
// already synced under that restriction, BigQuery has the copies anyway, so it returns only a warning.
func CheckLeaks(in Input, copies []schema.Copy) (warnings []string, err error) {
	leaks, err := leaksUnder(in.settingsFor(in.Request.Change()), copies)
	if err != nil || len(leaks) == 0 {
		return nil, err
	}
	var standing []schema.Copy
	if in.Table.IsPublished() {
		if standing, err = leaksUnder(in.settingsFor(table.Change{}), copies); err != nil {
			return nil, err
		}
	}
	if fresh := slices.DeleteFunc(slices.Clone(leaks), func(c schema.Copy) bool { return slices.Contains(standing, c) }); len(fresh) > 0 {
		return nil, problem.New(problem.Invalid, "exclude, include and hash cannot keep these values out of BigQuery: "+describeLeaks(fresh), leakRemedy(fresh))
	}
	return []string{LeakWarning("BigQuery", leaks)}, nil
}

// LeakWarning returns the warning that restricted values are published in place.
func LeakWarning(place string, leaks []schema.Copy) string {
	return fmt.Sprintf("These values are restricted, but are still in %s: %s. %s", place, describeLeaks(leaks), leakRemedy(leaks))
}

func leaksUnder(settings table.Values, copies []schema.Copy) ([]schema.Copy, error) {
	rules, err := settings.Rules()
	if err != nil {
		return nil, err
	}
	return rules.Leaks(copies), nil
}

func describeLeaks(leaks []schema.Copy) string {
	texts := make([]string, len(leaks))
	for i, c := range leaks {
		if texts[i] = c.Property + " is also in " + c.In; c.In == schema.ColKey {
			texts[i] = c.Property + " is part of the key"
		}
	}
	return strings.Join(texts, "; ")
}

func leakRemedy(leaks []schema.Copy) string {
	if !slices.ContainsFunc(leaks, func(c schema.Copy) bool { return c.In == schema.ColKey }) {
		return "Restrict the attribute that holds the copy as well."
	}
	return "Keys are always published. Narrow the table's or the dataset's pattern, or add __key__ to include. " +
		"To protect these values, put a policy tag on the columns that hold them, or do not mirror this table."
}
