package plan

import (
	"slices"
	"time"

	"github.com/kindsync/kindsync/internal/bqsync/schema"
	"github.com/kindsync/kindsync/internal/bqsync/table"
)

// A Target describes a run's table as it is in BigQuery.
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

	// The fields below need a query, so they are filled in only if Questions calls for them.
	Namespaces      table.Namespaces // those of Questions.Namespaces that have rows
	HoldsRestricted bool             // a restricted value, or a row of a namespace that is not followed
	Newest          time.Time        // the latest __timestamp__
}

// HasRows reports whether the table exists and has a __key__ column. The table may still be empty.
func (t Target) HasRows() bool { return t.Exists && t.HasKeyColumn }

// hasUnknownRows reports whether the table has rows although no run is known to have written any.
func (t Target) hasUnknownRows(stored table.Table) bool { return !stored.IsPublished() && t.Rows > 0 }

// Questions says which queries have to be run on a table before Decide can be called.
type Questions struct {
	// Namespaces are those that may have rows in the table although its record does not list them.
	Namespaces table.Namespaces
	// Restored asks whether the table was restored from an older copy. It is set if the table has changed since the last run, and such a
	// copy would not match its settings.
	Restored bool
}

// Questions returns the questions about the table. checked is its modification time when its contents were last known to be right.
func (t Target) Questions(stored table.Table, checked time.Time) (q Questions) {
	if !t.HasRows() || t.Rows == 0 {
		return q
	}
	if q.Namespaces = stored.Unconfirmed; t.hasUnknownRows(stored) {
		q.Namespaces = table.Namespaces{All: true}
	}
	was := stored.Published
	differed := was.Restricts() || was.HadOthers || !was.Rewritten.IsZero()
	q.Restored = differed && !t.Modified.Equal(checked) && t.rewriteReason(stored) == "" && stored.RewriteOwed == "" && was.Outdated == ""
	return q
}

// rewriteReason says what has happened to the table that only a rewrite can repair, or returns "".
func (t Target) rewriteReason(stored table.Table) string {
	switch was := stored.Published; {
	case t.hasUnknownRows(stored):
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
