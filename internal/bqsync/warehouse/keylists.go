package warehouse

import (
	"fmt"
	"strings"
	"time"

	"cloud.google.com/go/bigquery"

	"github.com/kindsync/kindsync/internal/bqsync/bqname"
	"github.com/kindsync/kindsync/internal/bqsync/rowenc"
	"github.com/kindsync/kindsync/internal/bqsync/schema"
	"github.com/kindsync/kindsync/internal/bqsync/sqltext"
)

// Why a key is listed.
const (
	Missing    = "missing"   // in the source, not in the table
	Extra      = "extra"     // in the table, not in the source
	Stale      = "stale"     // in both, and different
	Unstamped  = "unstamped" // has no stamp to compare
	Changed    = "changed"   // named by an event
	Reshaped   = "aside"     // needs columns other than those it was staged with
	WouldRound = "rounds"    // holds an integer that FLOAT would change
)

// A ListedKey is a row of a query that chooses keys to read.
type ListedKey struct {
	Namespace string `bigquery:"__namespace__"`
	Key       string `bigquery:"__key__"`
	Reason    string `bigquery:"reason"`
	// Surplus means that the table has a surplus row for the key. Key is empty if that row has no key.
	Surplus bool `bigquery:"surplus"`
}

// KeyListSchema is the schema of ListedKey, with the policies that a table has on its keys.
func KeyListSchema(table *schema.Schema) bigquery.Schema {
	list := bigquery.Schema{
		{Name: schema.ColNamespace, Type: bigquery.StringFieldType},
		{Name: schema.ColKey, Type: bigquery.StringFieldType},
		{Name: "reason", Type: bigquery.StringFieldType},
		{Name: "surplus", Type: bigquery.BooleanFieldType},
	}
	for _, f := range list {
		schema.Protect(f, table.Top().System[f.Name])
	}
	return list
}

// ChangedKeys lists, once each, the keys of a listing and the unmerged keys that the logs had in scope at readTime.
func ChangedKeys(listing Staged, logs Logs, scope Scope, readTime time.Time) (job Job) {
	keys := append([]string{"SELECT __namespace__, __key__, CAST(NULL AS BYTES) FROM " + sqltext.Table(listing.Ref)}, logs.unmerged(scope, readTime)...)
	if len(logs.Tables) > 0 {
		job.Parameters = scope.parameters()
	}
	job.SQL = fmt.Sprintf("SELECT DISTINCT _s.__namespace__, _s.__key__, '%s' AS reason, FALSE AS surplus FROM (%s) AS _s\nUNION ALL %s",
		Changed, strings.Join(keys, "\nUNION ALL "), listing.guard(4))
	return job
}

// A Reread chooses the entities that have to be read again to fit new columns.
type Reread struct {
	Staged  Staged
	Target  Table // the zero Table if none of its rows stay
	Columns bigquery.Schema

	Markers    bool     // some entities needed new columns, and were staged as markers
	Retyped    []string // dotted paths of staged columns that SQL cannot convert
	Overflowed bool     // values in overflow may fit one of the new columns
}

// Job lists their keys. It returns false if there can be none.
func (r Reread) Job() (Job, bool) {
	var parts []string
	keysOf := func(table Table, alias, reason, condition string) {
		if condition != "" {
			parts = append(parts, fmt.Sprintf("SELECT %[1]s.__namespace__, %[1]s.__key__, '%s' AS reason FROM %s AS %[1]s WHERE %[4]s",
				alias, reason, sqltext.Table(table.Ref), condition))
		}
	}
	if r.Markers {
		keysOf(r.Staged.Table, "_s", Reshaped, fmt.Sprintf("_s.__op__ = %d", rowenc.OpNeedsColumns))
	}
	if r.Overflowed {
		keysOf(r.Staged.Table, "_s", Reshaped, "_s.__overflow__ IS NOT NULL")
	}
	keysOf(r.Staged.Table, "_s", Reshaped, anyValue("_s", r.Staged.Columns, r.Retyped, 0, isPresent))
	keysOf(r.Staged.Table, "_s", WouldRound, wouldRound("_s", r.Staged.Columns, r.Columns))
	if rounds := wouldRound("_t", r.Target.Columns, r.Columns); rounds != "" {
		keysOf(r.Target, "_t", WouldRound, "("+rounds+") AND "+notStaged(r.Staged.Ref))
	}
	return Job{SQL: fmt.Sprintf("SELECT _r.__namespace__, _r.__key__, MAX(_r.reason) AS reason, FALSE AS surplus FROM (%s) AS _r GROUP BY 1, 2",
		strings.Join(append(parts, r.Staged.guard(3)), "\nUNION ALL "))}, len(parts) > 0
}

// notStaged is the condition that _t has no staged row. Its subquery selects only the key, because a property named _t would shadow the
// table's alias.
func notStaged(staging bqname.Ref) string {
	return fmt.Sprintf("NOT EXISTS(SELECT 1 FROM (SELECT __namespace__, __key__ FROM %s WHERE __op__ = %d) AS _s WHERE %s)",
		sqltext.Table(staging), rowenc.OpRow, sameKey)
}

// A Namespace is a row of Namespaces.
type Namespace struct {
	Name string `bigquery:"__namespace__"`
}

// Namespaces lists the namespaces that have rows in a table.
func Namespaces(table bqname.Ref) Job {
	return Job{SQL: fmt.Sprintf("SELECT DISTINCT _t.__namespace__ FROM %s AS _t WHERE _t.__namespace__ IS NOT NULL", sqltext.Table(table))}
}
