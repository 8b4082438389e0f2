package warehouse

import (
	"fmt"
	"strings"

	"cloud.google.com/go/bigquery"

	"github.com/kindsync/kindsync/internal/bqsync/sqltext"
)

// A Comparison compares a listing of the source with the table. Keys are always compared.
type Comparison struct {
	Target      Table
	Listing     Staged
	Scope       Scope
	KeepDeleted bool

	Versions    bool     // compare versions and update times
	Stamps      bool     // compare the listed stamp with a column
	StampColumn []string // that column's path; if it is empty, every stamp differs
}

// Job lists the keys that differ, each once.
func (c Comparison) Job() Job {
	return Job{Parameters: c.Scope.parameters(), SQL: fmt.Sprintf(
		"SELECT _d.__namespace__, _d.__key__, MAX(_d.reason) AS reason, LOGICAL_OR(_d.surplus) AS surplus FROM (%s) AS _d GROUP BY 1, 2", c.differences())}
}

// differences has a row for each key that differs, and one for each surplus row.
func (c Comparison) differences() string {
	listed, stored, usable := c.stamps()
	deleted, first, compared := "FALSE", "_t.__key__", "TRUE"
	if c.Target.keepsDeleted() {
		deleted, first = isKept, "_t.__deleted__"
	}
	if c.KeepDeleted {
		compared = "_t.surplus OR NOT _t.deleted"
	}
	stale, versions := []string{"_t.deleted"}, ""
	if c.Versions {
		versions = "_t.__version__, _t.__updated__, "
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
	return fmt.Sprintf(`SELECT * FROM (
  SELECT IF(_t.keyless, '', COALESCE(_s.__namespace__, _t.__namespace__)) AS __namespace__, IF(_t.keyless, '', COALESCE(_s.__key__, _t.__key__)) AS __key__,
    CASE WHEN _s.__key__ IS NULL OR _t.surplus THEN '%s' WHEN %s THEN '%s' WHEN _t.__key__ IS NULL THEN '%s' WHEN %s THEN '%s' END AS reason,
    IFNULL(_t.surplus, FALSE) AS surplus
  FROM (
    SELECT _l.__namespace__, _l.__key__, MAX(_l.__version__) AS version, MAX(_l.__updated__) AS updated,
      COUNTIF(_l.stamped) > 0 AS stamped, MIN(%s) AS low, MAX(%[7]s) AS high
    FROM %s AS _l GROUP BY 1, 2) AS _s
  FULL JOIN (SELECT * FROM (
    SELECT _t.__namespace__, _t.__key__, %s%s AS stamp, %s AS deleted, %s AS keyless, %s AS surplus
    FROM %s AS _t WHERE %s) AS _t WHERE %s) AS _t
  ON %s) AS _r
WHERE _r.reason IS NOT NULL
UNION ALL %s`,
		Extra, unstamped, Unstamped, Missing, strings.Join(stale, " OR "), Stale, listed, sqltext.Table(c.Listing.Ref),
		versions, stored, deleted, isKeyless, isSurplus(first), sqltext.Table(c.Target.Ref), c.Scope.orNoNamespace(), compared, sameKey, c.Listing.guard(4))
}

// HasStampColumn reports whether the table has a column that stamps can be compared with.
func (c Comparison) HasStampColumn() bool {
	_, _, usable := c.stamps()
	return usable
}

// stamps returns the listing's stamp and the table's as expressions of one type.
func (c Comparison) stamps() (listed, stored string, usable bool) {
	stored = "_t"
	for _, name := range c.StampColumn {
		stored = sqltext.Field(stored, name)
	}
	switch typeAt(c.Target, c.StampColumn) {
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

// typeAt returns the type of the column at a path, or "" unless that has one value for each row.
func typeAt(t Table, path []string) bigquery.FieldType {
	column := &bigquery.FieldSchema{Schema: t.Columns}
	for _, name := range path {
		if column = Column(column.Schema, name); column == nil || column.Repeated {
			return ""
		}
	}
	return column.Type
}

// A Difference is a row of Summary: one key, and how many share its reason.
type Difference struct {
	ListedKey
	Total int64 `bigquery:"total"`
}

// Summary lists up to samples keys for each reason. It samples surplus rows separately.
func (c Comparison) Summary(samples int) Job {
	return Job{Parameters: c.Scope.parameters(), SQL: fmt.Sprintf(`SELECT _k.__namespace__, _k.__key__, _g.reason, _g.surplus, _g.total FROM (
SELECT _d.reason, _d.surplus, COUNT(*) AS total, ARRAY_AGG(STRUCT(_d.__namespace__, _d.__key__) ORDER BY _d.__namespace__, _d.__key__ LIMIT %d) AS sample
FROM (%s) AS _d GROUP BY 1, 2) AS _g, UNNEST(_g.sample) AS _k ORDER BY 1, 2, 4`, samples, c.differences())}
}
