package admit

import (
	"context"
	"fmt"
	"slices"

	"github.com/kindsync/kindsync/internal/bqsync/plan"
	"github.com/kindsync/kindsync/internal/bqsync/sample"
	"github.com/kindsync/kindsync/internal/bqsync/schema"
	"github.com/kindsync/kindsync/internal/bqsync/source"
)

// checkLeaks looks for restricted values that the source also stores elsewhere, such as in the key, from where they would still be
// published. It refuses the request or adds a warning to it, as plan.CheckLeaks decides.
func (c *checked) checkLeaks(ctx context.Context, intended plan.Plan) error {
	declarer, declares := c.reader.(source.Declarer)
	if !declares || !intended.Publishes || !intended.Settings.Spec().Restricts() {
		return nil
	}
	copies, err := declarer.Copies(ctx)
	if err != nil {
		return err
	}
	warnings, err := plan.CheckLeaks(c.in, copies)
	c.in.Request.Warnings = slices.Concat(c.in.Request.Warnings, warnings)
	return err
}

// WarnOfLeaks returns a warning for each table that would still publish a value that a kind=* request restricts. The request is not
// refused, because its restrictions still protect the dataset's other tables.
func (g *Gate) WarnOfLeaks(ctx context.Context, d *Dataset) (warnings []string) {
	if !d.Plan.Publishes || !d.Request.Change().Values.Spec().Restricts() {
		return nil
	}
	return sample.Optional(ctx, "checking the keys of other sources", func(ctx context.Context) ([]string, error) {
		rules, err := d.Plan.Settings.Rules()
		if err != nil {
			return nil, err
		}
		for _, t := range d.Tables {
			if t.Source.System == d.Source.System || !t.IsPublished() {
				continue
			}
			reader, err := g.Sources[t.Source.System].Open(t.Source.Database, t.Source.Kind)
			var leaks []schema.Copy
			if err == nil {
				leaks, err = source.Leaks(ctx, reader, rules)
			}
			if len(leaks) > 0 {
				warnings = append(warnings, plan.LeakWarning("table "+t.Ref.String(), leaks))
			} else if err != nil {
				warnings = append(warnings, fmt.Sprintf("The source of table %s could not be read, so its key may still publish restricted values. The table's next sync will warn if it does.", t.Ref))
			}
		}
		return warnings, nil
	})
}
