package plan

import (
	"slices"
	"time"

	"github.com/kindsync/kindsync/internal/bqsync/schema"
	"github.com/kindsync/kindsync/internal/bqsync/table"
)

// A Target is what BigQuery says of a run's table.
type Target struct {
	Exists bool
	table.Stored

	Columns          *schema.Schema // nil if there is no table
	HasKeyColumn     bool
	HasDeletedColumn bool
	LacksColumns     bool // some that the last run left are gone
	IsStreamedTo     bool // something has streamed rows into it, which its size and modification time may not show yet
	// Guarded lists the protected properties that have to stay out of overflow.
	Guarded []string

	// These take a query, so they are filled only if Questions asks for them.
	Namespaces      table.Namespaces // that have rows, of those asked about
	HoldsRestricted bool             // a restricted value, or a row of a namespace that is not followed
	Newest          time.Time        // the latest __timestamp__
}

// HasRows reports whether the table is one that could hold entities' rows.
func (t Target) HasRows() bool { return t.Exists && t.HasKeyColumn }

// isStranger reports whether the table has the source's label and rows, but no run is known to have written them.
func (t Target) isStranger(stored table.Table) bool { return !stored.IsPublished() && t.Rows > 0 }

// Questions says what else has to be found out about a table before Decide can be trusted.
type Questions struct {
	// Namespaces are those that the table may have rows of without being known to.
	Namespaces table.Namespaces
	// Restored means that it has changed since the last run, and an older copy of it would not fit its settings.
	Restored bool
}

// Questions returns those for a table whose contents were last known to be right when it had been modified at checked.
func (t Target) Questions(stored table.Table, checked time.Time) (q Questions) {
	if !t.HasRows() || t.Rows == 0 {
		return q
	}
	if q.Namespaces = stored.Unconfirmed; t.isStranger(stored) {
		q.Namespaces = table.Namespaces{All: true}
	}
	was := stored.Published
	differed := was.Restricts() || was.HadOthers || !was.Rewritten.IsZero()
	q.Restored = differed && !t.Modified.Equal(checked) && t.rewriteReason(stored) == "" && stored.RewriteOwed == "" && was.Outdated == ""
	return q
}

// rewriteReason says what has happened to the table that only writing every row again can mend, or returns "".
func (t Target) rewriteReason(stored table.Table) string {
	switch was := stored.Published; {
	case t.isStranger(stored):
		return "nothing is stored about how its rows were written"
	case !stored.IsPublished():
		return ""
	case !t.Exists || !t.Created.Equal(was.Created):
		return "the table was dropped"
	case t.LacksColumns || was.Keeps && !t.HasDeletedColumn:
		return "a column was dropped"
	case !slices.Equal(t.Guarded, was.Guarded):
		return "a policy tag or a masking rule has changed what may go to __overflow__"
	case t.HoldsRestricted:
		return "the table holds restricted values, or rows of namespaces that it does not follow"
	case !t.Newest.IsZero() && t.Newest.Before(was.Rewritten):
		return "the table seems to have been restored from an older copy"
	}
	return ""
}
