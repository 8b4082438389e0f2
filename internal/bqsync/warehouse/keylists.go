package warehouse

import (
	"fmt"
	"strings"

	"cloud.google.com/go/bigquery"

	"github.com/kindsync/kindsync/internal/bqsync/bqname"
	"github.com/kindsync/kindsync/internal/bqsync/rowenc"
)

// Why a key is listed.
const (
	Missing    = "missing"   // in the source, not in the table
	Extra      = "extra"     // in the table, not in the source
	Stale      = "stale"     // in both, and different
	Unstamped  = "unstamped" // nothing to compare it by
	Changed    = "changed"   // named by an event
	Reshaped   = "aside"     // needs columns other than those it was staged with
	WouldRound = "rounds"    // holds an integer that FLOAT would change
)

// A ListedKey is a row of a query that chooses keys to read.
type ListedKey struct {
	Namespace string `bigquery:"__namespace__"`
	Key       string `bigquery:"__key__"`
	Reason    string `bigquery:"reason"`
}

// ChangedKeys lists each key of a listing once.
func ChangedKeys(listing bqname.Ref) Job {
	return Job{SQL: fmt.Sprintf("SELECT DISTINCT _s.__namespace__, _s.__key__, '%s' AS reason FROM %s AS _s", Changed, tableSQL(listing))}
}

// A Reread chooses the entities that have to be read again to fit new columns.
type Reread struct {
	Staged, Target Table // Target is the zero Table if none of its rows stay
	Columns        bigquery.Schema

	Markers    bool     // some entities needed new columns, and were staged as markers
	Retyped    []string // dotted paths of staged columns that SQL cannot convert
	Overflowed bool     // what overflowed may now have a column
}

// Job lists their keys. It returns false if there can be none.
func (r Reread) Job() (Job, bool) {
	var parts []string
	keysOf := func(table Table, alias, reason, condition string) {
		if condition != "" {
			parts = append(parts, fmt.Sprintf("SELECT %[1]s.__namespace__, %[1]s.__key__, '%s' AS reason FROM %s AS %[1]s WHERE %[4]s",
				alias, reason, tableSQL(table.Ref), condition))
		}
	}
	if r.Markers {
		keysOf(r.Staged, "_s", Reshaped, fmt.Sprintf("_s.__op__ = %d", rowenc.OpNeedsColumns))
	}
	if r.Overflowed {
		keysOf(r.Staged, "_s", Reshaped, "_s.__overflow__ IS NOT NULL")
	}
	keysOf(r.Staged, "_s", Reshaped, anyValue("_s", r.Staged.Columns, r.Retyped, 0, isPresent))
	keysOf(r.Staged, "_s", WouldRound, wouldRound("_s", r.Staged.Columns, r.Columns))
	if rounds := wouldRound("_t", r.Target.Columns, r.Columns); rounds != "" {
		keysOf(r.Target, "_t", WouldRound, "("+rounds+") AND "+notStaged(r.Staged.Ref))
	}
	return Job{SQL: fmt.Sprintf("SELECT _r.__namespace__, _r.__key__, MAX(_r.reason) AS reason FROM (%s) AS _r GROUP BY 1, 2",
		strings.Join(parts, "\nUNION ALL "))}, len(parts) > 0
}

// notStaged is a condition on _t. Its subquery shows only the key, because a property named _t would hide the table.
func notStaged(staging bqname.Ref) string {
	return fmt.Sprintf("NOT EXISTS(SELECT 1 FROM (SELECT __namespace__, __key__ FROM %s WHERE __op__ = %d) AS _s WHERE %s)",
		tableSQL(staging), rowenc.OpRow, sameKey)
}

// A Namespace is a row of Namespaces.
type Namespace struct {
	Name string `bigquery:"__namespace__"`
}

// Namespaces lists those that have rows in a table.
func Namespaces(table bqname.Ref) Job {
	return Job{SQL: fmt.Sprintf("SELECT DISTINCT _t.__namespace__ FROM %s AS _t WHERE _t.__namespace__ IS NOT NULL", tableSQL(table))}
}

// A Comparison sets a listing of the source beside the table. Keys are always compared.
type Comparison struct {
	Target      Table
	Listing     bqname.Ref
	Scope       Scope
	KeepDeleted bool

	Versions    bool     // compare versions and update times
	Stamps      bool     // compare the listed stamp with a column
	StampColumn []string // its path; with none, every stamp differs
}

// Job lists the keys that differ.
func (c Comparison) Job() Job {
	listed, stored, usable := c.stamps()
	scope, deleted := c.Scope.condition(), "FALSE"
	if c.Target.keepsDeleted() {
		deleted = "_t.__deleted__ IS NOT NULL"
	}
	if c.KeepDeleted {
		scope += " AND NOT (" + deleted + ")"
	}
	stale := []string{"_t.deleted"}
	if c.Versions {
		stale = append(stale, "_t.__version__ IS DISTINCT FROM _s.version", "_t.__updated__ IS DISTINCT FROM _s.updated")
	}
	unstamped := "FALSE"
	if c.Stamps {
		unstamped = "NOT _s.stamped"
		if usable {
			stale = append(stale, "NOT IFNULL(_s.low = _t.stamp AND _s.high = _t.stamp, FALSE)")
		} else {
			stale = append(stale, "TRUE")
		}
	}
	return Job{Parameters: c.Scope.parameters(), SQL: fmt.Sprintf(`SELECT * FROM (
  SELECT COALESCE(_s.__namespace__, _t.__namespace__) AS __namespace__, COALESCE(_s.__key__, _t.__key__) AS __key__,
    CASE WHEN _s.__key__ IS NULL THEN '%s' WHEN %s THEN '%s' WHEN _t.__key__ IS NULL THEN '%s' WHEN %s THEN '%s' END AS reason
  FROM (
    SELECT _l.__namespace__, _l.__key__, MAX(_l.__version__) AS version, MAX(_l.__updated__) AS updated,
      COUNTIF(_l.stamped) > 0 AS stamped, MIN(%s) AS low, MAX(%[7]s) AS high
    FROM %s AS _l GROUP BY 1, 2) AS _s
  FULL JOIN (
    SELECT _t.__namespace__, _t.__key__, _t.__version__, _t.__updated__, %s AS stamp, %s AS deleted
    FROM %s AS _t WHERE _t.__key__ IS NOT NULL AND %s) AS _t
  ON %s) AS _r
WHERE _r.reason IS NOT NULL`,
		Extra, unstamped, Unstamped, Missing, strings.Join(stale, " OR "), Stale,
		listed, tableSQL(c.Listing), stored, deleted, tableSQL(c.Target.Ref), scope, sameKey)}
}

// HasStampColumn reports whether the table has a column that stamps can be compared with.
func (c Comparison) HasStampColumn() bool {
	_, _, usable := c.stamps()
	return usable
}

// stamps returns the listing's stamp and the table's as expressions of one type.
func (c Comparison) stamps() (listed, stored string, usable bool) {
	stored = "_t"
	column := &bigquery.FieldSchema{Schema: c.Target.Columns}
	for _, name := range c.StampColumn {
		if column = Column(column.Schema, name); column == nil || column.Repeated {
			return "_l.stamp_int", "0", false
		}
		stored = field(stored, name)
	}
	switch column.Type {
	case bigquery.TimestampFieldType:
		return "_l.stamp_int", "UNIX_MICROS(" + stored + ")", true
	case bigquery.IntegerFieldType:
		return "_l.stamp_int", stored, true
	case bigquery.StringFieldType:
		return "_l.stamp_string", stored, true
	case bigquery.FloatFieldType:
		// Past 2^53 two integers can share a FLOAT, and a change would go unseen.
		return "IF(_l.stamp_int BETWEEN -9007199254740992 AND 9007199254740992, CAST(_l.stamp_int AS FLOAT64), _l.stamp_float)", stored, true
	}
	return "_l.stamp_int", "0", false
}

// A Difference is a row of Summary: one key, and how many share its reason.
type Difference struct {
	ListedKey
	Total int64 `bigquery:"total"`
}

// Summary lists up to samples keys for each reason.
func (c Comparison) Summary(samples int) Job {
	job := c.Job()
	job.SQL = fmt.Sprintf(`SELECT _k.__namespace__, _k.__key__, _g.reason, _g.total FROM (
SELECT _d.reason, COUNT(*) AS total, ARRAY_AGG(STRUCT(_d.__namespace__, _d.__key__) ORDER BY _d.__namespace__, _d.__key__ LIMIT %d) AS sample
FROM (%s) AS _d GROUP BY 1) AS _g, UNNEST(_g.sample) AS _k ORDER BY 1, 2`, samples, job.SQL)
	return job
}
