package warehouse

import (
	"fmt"

	"github.com/kindsync/kindsync/internal/bqsync/sqltext"
)

// Misses returns a query whose row is a stamp.Missed. It counts the entities that were written again after they were synced, without a
// change of stamp. read is a listing with stamps and update times, or a table of staged rows. It returns false if the stamps cannot be
// compared.
func Misses(target Table, read Staged, stampColumn []string) (Job, bool) {
	listed, stored, usable := Comparison{Target: target, StampColumn: stampColumn}.stamps()
	alias, current := "_l", "TRUE"
	if !read.IsListing {
		_, listed, _ = Comparison{Target: read.Table, StampColumn: stampColumn}.stamps()
		alias, usable = "_t", usable && typeAt(target, stampColumn) == typeAt(read.Table, stampColumn)
	}
	if target.keepsDeleted() {
		current = "_t.__deleted__ IS NULL"
	}
	return Job{SQL: fmt.Sprintf(`SELECT COUNT(*) AS entities, IFNULL(MIN(_m.__key__), '') AS sample_key FROM (SELECT DISTINCT _s.__namespace__, _s.__key__
FROM (SELECT %[1]s.__namespace__, %[1]s.__key__, %[1]s.__updated__, %[2]s AS stamp FROM %[3]s AS %[1]s) AS _s
JOIN (SELECT _t.__namespace__, _t.__key__, _t.__updated__, %[4]s AS stamp FROM %[5]s AS _t WHERE %[6]s) AS _t
ON %[7]s WHERE _s.__updated__ > _t.__updated__ AND _s.stamp = _t.stamp) AS _m`,
		alias, listed, sqltext.Table(read.Ref), stored, sqltext.Table(target.Ref), current, sameKey)}, usable
}
