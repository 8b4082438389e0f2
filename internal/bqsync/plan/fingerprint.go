package plan

import (
	"encoding/json"

	"github.com/kindsync/kindsync/internal/bqsync/table"
)

// IsSmall reports whether a table's kind is expected to fit in the entities that a run reads while it plans.
func IsSmall(t table.Table) bool { return t.IsPublished() && t.Published.Rows < HeadEntities }

// TakesFingerprint reports whether a run that finds its kind small should fingerprint it.
// Change logs and archives are left out, because only a run that stages rows can trim and fill them.
func (p Plan) TakesFingerprint() bool {
	syncsWhole := p.Publishes && p.Keys == nil && (p.Choice == Scan || p.Choice == ByStamps)
	return syncsWhole && p.Settings.Lag == 0 && p.Settings.History == 0
}

// Digest stands for everything in the plan that decides what the table holds, given the entities.
func (p Plan) Digest() string {
	text, _ := json.Marshal(struct { // it holds only strings, numbers and booleans
		Settings table.Values
		Scope    table.Namespaces
		Written  table.Written
	}{p.Settings, p.Scope(), p.Written})
	return table.Digest(string(text))
}

// IsUnchanged reports whether a run that has read the given fingerprint has nothing to do.
// Anything unusual about the table sends the run through BigQuery, which can mend it.
func (p Plan) IsUnchanged(t table.Table, target Target, read table.Fingerprint) bool {
	last := t.Published
	untouched := target.Modified.Equal(last.Fingerprint.Modified) && !last.IsEdited(target.Modified) && target.Rows == last.Rows && !target.IsStreamedTo
	sound := len(t.Faults) == 0 && t.Views.Trouble == nil && len(t.Views.Logs)+len(t.Views.Archives) == 0
	// An incremental run reads an entity every time if its stamp does not fit the stamp's column.
	mustReread := p.Choice == ByStamps && t.Contents.MayOverflow(p.Stamp)
	return !p.Rewrites && untouched && sound && !mustReread && last.Fingerprint.Matches(read)
}
