package admit

import (
	"slices"

	"github.com/kindsync/kindsync/internal/bqsync/plan"
	"github.com/kindsync/kindsync/internal/bqsync/source"
)

// warnOfReusedKeys adds a warning to the request if the source can reuse keys, so that new rows could replace kept rows, and history is
// off.
func (c *checked) warnOfReusedKeys(intended plan.Plan) {
	declarer, declares := c.reader.(source.Declarer)
	if !declares || !intended.Publishes || !intended.Settings.KeepsDeleted() || intended.Settings.History != 0 {
		return
	}
	if when := declarer.ReusedKeys(); when != "" {
		c.in.Request.Warnings = append(slices.Clone(c.in.Request.Warnings),
			"If "+when+", new rows replace the kept ones that have the same keys, and the kept rows are lost. Set history to preserve them.")
	}
}
