package warehouse

import (
	"fmt"

	"github.com/kindsync/kindsync/internal/bqsync/rowenc"
	"github.com/kindsync/kindsync/internal/bqsync/sqltext"
)

// A surplus row is one that no entity accounts for, whatever the source holds: a second row for a key, or a row without a key.

const (
	isKeyless = "(_t.__namespace__ IS NULL OR _t.__key__ IS NULL)"
	byKey     = "PARTITION BY _t.__namespace__, _t.__key__"
)

// isSurplus is a condition on _t. Of the rows of one key, it spares the first in the given order.
func isSurplus(order string) string {
	return fmt.Sprintf("(%s OR ROW_NUMBER() OVER (%s ORDER BY %s) > 1)", isKeyless, byKey, order)
}

// orNoNamespace widens the scope to the rows that are in no namespace, which no run would otherwise cover.
func (s Scope) orNoNamespace() string { return "(_t.__namespace__ IS NULL OR " + s.condition() + ")" }

// Surplus is the one row of CountSurplus or CountOrphans.
type Surplus struct {
	Rows    int64 `bigquery:"n"`
	Keyless int64 `bigquery:"keyless"`
}

// CountSurplus returns a query for the surplus rows of a scope.
func CountSurplus(table Table, scope Scope) Job {
	return Job{Parameters: scope.parameters(), SQL: fmt.Sprintf(
		"SELECT COUNTIF(_r.surplus) AS n, COUNTIF(_r.keyless) AS keyless FROM (SELECT %s AS surplus, %s AS keyless FROM %s AS _t WHERE %s) AS _r",
		isSurplus("_t.__key__"), isKeyless, sqltext.Table(table.Ref), scope.orNoNamespace())}
}

// CountOrphans returns a query that counts the keyless rows that are the only trace of a deleted entity: no row with a key, and no staged
// row, has the same __order__. It counts only kept rows, unless unmarked is set.
func CountOrphans(table Table, staged Staged, scope Scope, unmarked bool) Job {
	kept := fmt.Sprint(unmarked)
	if !unmarked && table.keepsDeleted() {
		kept = isKept
	}
	return Job{Parameters: scope.parameters(), SQL: fmt.Sprintf(`SELECT COUNT(*) AS n FROM (
  SELECT _r.__order__ FROM (
    SELECT _t.__order__, %s AS keyless, %s AS kept FROM %s AS _t WHERE _t.__order__ IS NOT NULL AND %s
    UNION ALL SELECT __order__, FALSE, FALSE FROM %s WHERE __op__ != %d) AS _r
  GROUP BY 1 HAVING LOGICAL_AND(_r.keyless) AND LOGICAL_OR(_r.kept))`,
		isKeyless, kept, sqltext.Table(table.Ref), scope.orNoNamespace(), sqltext.Table(staged.Ref), rowenc.OpDelete)}
}

// Purge returns a statement that removes the surplus rows of a scope. SQL cannot tell equal rows apart, so it deletes all the rows of a
// duplicated key, and inserts the newest again.
//
// The flag for the deleting row is called __op__ because no column can have that name. QUALIFY avoids the alias _t, which a column could
// shadow there.
func Purge(table Table, scope Scope) Job {
	return Job{Role: Purges, Parameters: scope.parameters(), SQL: fmt.Sprintf(`MERGE %s AS _t
USING (SELECT _d.*, __op__ FROM (SELECT * FROM %[1]s AS _t WHERE NOT %s AND %s
  QUALIFY ROW_NUMBER() OVER (%s ORDER BY __timestamp__ DESC) = 1 AND COUNT(*) OVER (%[4]s) > 1) AS _d, UNNEST([TRUE, FALSE]) AS __op__) AS _s
ON %s AND _s.__op__
WHEN MATCHED THEN DELETE
WHEN NOT MATCHED AND NOT _s.__op__ THEN INSERT (%s) VALUES (%s)
WHEN NOT MATCHED BY SOURCE AND %[2]s AND %[8]s THEN DELETE`,
		sqltext.Table(table.Ref), isKeyless, scope.condition(), "PARTITION BY __namespace__, __key__", sameKey,
		nameList(table.Columns),
		fieldList("_s", table.Columns), scope.orNoNamespace())}
}
