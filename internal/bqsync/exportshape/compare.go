package exportshape

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"cloud.google.com/go/bigquery"

	"github.com/kindsync/kindsync/internal/bqsync/schema"
	"github.com/kindsync/kindsync/internal/bqsync/sqltext"
	"github.com/kindsync/kindsync/internal/bqsync/warehouse"
)

// A Cause explains a difference. If a row has several, it is counted under the one with the highest value.
type Cause int

// The causes.
const (
	Cut Cause = iota + 1
	Excluded
	Hashed
	Changed
	Undetermined
	Unfollowed
	Unexplained
)

func (c Cause) String() string {
	return [...]string{"", "cutAt64KB", "excluded", "hashed", "changedSinceExport", "undetermined", "namespaceNotFollowed", "unexplained"}[c]
}

// cutBytes is a little under the 64 KB at which bq load truncates a value, whether that means 64,000 or 65,536 bytes.
const cutBytes = 63_990

// A Comparison compares a synced table, called ours, with one that was loaded from an export, called theirs.
type Comparison struct {
	Ours   Source
	Theirs warehouse.Table
	// Namespaces are the ones to compare, and Followed are all that ours holds. Rows of theirs outside Followed
	// are also counted, under their own cause.
	Namespaces, Followed warehouse.Scope
	Rules                *schema.Rules
	AsOf                 time.Time
	Samples              int // keys for each count
}

// A Count is a row of a comparison's result.
type Count struct {
	Difference string `bigquery:"difference"` // warehouse.Missing, Extra or Stale
	// Place is 0 if the count is of whole rows. Otherwise it is a position in Columns, starting at 1.
	Place   int      `bigquery:"place"`
	Cause   int      `bigquery:"cause"`
	Rows    int64    `bigquery:"n"`
	Samples []Sample `bigquery:"samples"`
}

// A Sample is a key in __key__ form or, if only theirs has it, its path in square brackets.
type Sample struct {
	Namespace string `bigquery:"namespace"`
	Key       string `bigquery:"key"`
}

// Columns returns the columns of the loaded table that are compared.
func (c Comparison) Columns() bigquery.Schema {
	return slices.DeleteFunc(slices.Clone(c.Theirs.Columns), func(f *bigquery.FieldSchema) bool { return f.Name == colKey || f.Name == colError })
}

// Uncompared lists the properties that only ours has a column for.
func (c Comparison) Uncompared() []string {
	added, _ := warehouse.Differences(c.Theirs.Columns, Shape(c.Ours.Columns, c.Theirs.Columns))
	return slices.DeleteFunc(added, isSystem)
}

// Job returns the query, whose rows are Counts. It gives keys and never values.
func (c Comparison) Job() warehouse.Job {
	deleted := "CAST(NULL AS TIMESTAMP)"
	if warehouse.Column(c.Ours.Table.Columns, schema.ColDeleted) != nil {
		deleted = row + ".__deleted__"
	}
	ours := c.Ours.query(append(c.Columns(), keyField(colKey)), fmt.Sprintf(", %s.__key__ AS __text__, %[1]s.__updated__, %s AS __deleted__", row, deleted), "")
	since := func(column string) string {
		return fmt.Sprintf("__a__.%s > TIMESTAMP_MICROS(%d)", column, c.AsOf.UnixMicro())
	}
	causes := sqltext.List(c.Columns(), func(f *bigquery.FieldSchema) string { return c.causeIn(f, since("__updated__")) })
	unfollowed := "NOT " + inScope(c.Followed, "IFNULL(__b__.__key__.namespace, '')")
	// If the loaded table repeats a key, only the first row gets an ID to join on. The others count as missing.
	theirs := fmt.Sprintf("SELECT *, IF(ROW_NUMBER() OVER (PARTITION BY %s) = 1, %[1]s, NULL) AS __id__ FROM %s", identity("__key__"), sqltext.Table(c.Theirs.Ref))
	extra := fmt.Sprintf("CASE WHEN __a__.__deleted__ IS NOT NULL THEN 0 WHEN %s THEN %d ELSE %d END", since("__updated__"), Changed, Unexplained)
	missing := fmt.Sprintf("CASE WHEN %s THEN %d WHEN __b__.__id__ IS NULL THEN %d WHEN %s THEN %d ELSE %d END",
		unfollowed, Unfollowed, Unexplained, since("__deleted__"), Changed, Undetermined)
	return warehouse.Job{SQL: fmt.Sprintf(`SELECT difference, place, cause, COUNT(*) AS n, ARRAY_AGG(STRUCT(namespace, key) ORDER BY namespace, key LIMIT %d) AS samples FROM (
  SELECT *, (SELECT MAX(cause) FROM UNNEST(causes) AS cause) AS worst FROM (
    SELECT IFNULL(__a__.__key__.namespace, IFNULL(__b__.__key__.namespace, '')) AS namespace, IFNULL(__a__.__text__, '[' || IFNULL(__b__.__key__.path, '') || ']') AS key,
      CASE WHEN __b__.__key__ IS NULL THEN '%s' WHEN __a__.__key__ IS NULL OR __a__.__deleted__ IS NOT NULL THEN '%s' ELSE '%s' END AS difference,
      CASE WHEN __b__.__key__ IS NULL THEN [%s] WHEN __a__.__key__ IS NULL OR __a__.__deleted__ IS NOT NULL THEN [%s] ELSE [%s] END AS causes
    FROM (%s) AS __a__ FULL JOIN (%s) AS __b__ ON %s = __b__.__id__)
  WHERE %s OR NOT %s) AS __r__, UNNEST(IF(difference = '%[4]s', ARRAY_CONCAT([worst], causes), [worst])) AS cause WITH OFFSET AS place
WHERE worst > 0 AND cause > 0 GROUP BY 1, 2, 3 ORDER BY 2, 1, 3`,
		c.Samples, warehouse.Extra, warehouse.Missing, warehouse.Stale, extra, missing, cmp.Or(causes, "0"),
		ours.SQL, theirs, identity("__a__.__key__"), inScope(c.Namespaces, "namespace"), inScope(c.Followed, "namespace"))}
}

func inScope(scope warehouse.Scope, namespace string) string {
	if scope.AllNamespaces {
		return "TRUE"
	}
	names := make([]string, len(scope.Namespaces))
	for i, name := range scope.Namespaces {
		names[i] = sqltext.Literal(name)
	}
	return fmt.Sprintf("%s IN UNNEST(ARRAY<STRING>[%s])", namespace, strings.Join(names, ", "))
}

// identity returns SQL for a form of a key that is equal in both tables. It ignores the app, to which an
// export may add a prefix, and the escaping of quotes in the path, which is not documented.
func identity(key string) string {
	return fmt.Sprintf(`TO_JSON_STRING(STRUCT(IFNULL(%s.namespace, ''), REGEXP_REPLACE(%[1]s.path, r'\\+"', '"'), %[1]s.name))`, key)
}

// causeIn gives the Cause of a difference in one column, or 0 if there is none.
func (c Comparison) causeIn(f *bigquery.FieldSchema, changed string) string {
	var sql strings.Builder
	last := ""
	when := func(r *reduction, cause Cause) {
		side := func(alias string) string { return r.text(sqltext.Field(alias, f.Name), f) }
		if same := side("__a__") + " = " + side("__b__"); same != last {
			fmt.Fprintf(&sql, " WHEN %s THEN %d", same, cmp.Or(r.leftOut, cause))
			last = same
		}
	}
	when(&reduction{}, 0)
	when(&reduction{cuts: true}, Cut)
	when(&reduction{cuts: true, rules: c.Rules}, Excluded)
	fmt.Fprintf(&sql, " WHEN %s THEN %d", changed, Changed)
	if opaque := warehouse.MayBeRewritten("__b__", f, c.Rules.Restricts() || c.Rules.HasJSON()); opaque != "" {
		fmt.Fprintf(&sql, " WHEN %s THEN %d", opaque, Undetermined)
	}
	return fmt.Sprintf("CASE%s ELSE %d END", sql.String(), Unexplained)
}

// A reduction turns a value into text, so that values can be compared as text. It ignores the differences that
// a synced row does not preserve: between a null record and a record of nulls, 2 and 2.0, and a string and
// Text.
type reduction struct {
	cuts    bool          // only the start of a long value counts
	rules   *schema.Rules // values that the rules restrict are ignored
	leftOut Cause         // what the rules did to the value
}

func (r *reduction) text(value string, f *bigquery.FieldSchema) string {
	return "TO_JSON_STRING(" + tuple(r.leaves(value, f, propertyName(f.Name), 0)) + ")"
}

func tuple(leaves []string) string {
	if len(leaves) == 1 {
		return leaves[0]
	}
	return "STRUCT(" + cmp.Or(strings.Join(leaves, ", "), "0") + ")"
}

func (r *reduction) leaves(value string, f *bigquery.FieldSchema, path string, depth int) []string {
	if !f.Repeated {
		return r.leavesOfOne(value, f, path, depth)
	}
	element, offset := fmt.Sprintf("__v%d__", depth), fmt.Sprintf("__o%d__", depth)
	inside := r.leavesOfOne(element, f, path, depth+1)
	if len(inside) == 0 {
		return nil
	}
	return []string{fmt.Sprintf("ARRAY(SELECT TO_JSON_STRING(%s) FROM UNNEST(%s) AS %s WITH OFFSET AS %s ORDER BY %[4]s)", tuple(inside), value, element, offset)}
}

func (r *reduction) leavesOfOne(value string, f *bigquery.FieldSchema, path string, depth int) (leaves []string) {
	switch form := formOf(f); {
	case form == entityForm || form == dottedForm:
		for _, sub := range f.Schema {
			leaves = append(leaves, r.leaves(sqltext.Field(value, sub.Name), sub, path+"."+propertyName(sub.Name), depth)...)
		}
	case f.Name == colHasError && f.Type == bigquery.BooleanFieldType:
		return []string{value + " IS TRUE"}
	case form == mixedForm:
		return r.leavesOfMixed(value, f, path, depth)
	case r.rules != nil && r.rules.Alters(path):
		if r.leftOut = max(r.leftOut, Excluded); r.rules.Hashes(path) {
			r.leftOut = Hashed
		}
	case form == keyForm:
		return []string{identity(value), value + ".kind", value + ".id"}
	case r.cuts && (f.Type == bigquery.StringFieldType || f.Type == bigquery.BytesFieldType):
		return []string{fmt.Sprintf("SUBSTR(CAST(%s AS BYTES), 1, %d)", value, cutBytes)}
	case f.Type == bigquery.FloatFieldType:
		return []string{value + " + 0"} // the sum has no negative zero
	default:
		return []string{value}
	}
	return leaves
}

func (r *reduction) leavesOfMixed(value string, f *bigquery.FieldSchema, path string, depth int) (leaves []string) {
	var numbers, texts []string
	for _, sub := range f.Schema {
		field := sqltext.Field(value, sub.Name)
		switch {
		case sub.Name == provided:
		case sub.Type == bigquery.IntegerFieldType:
			numbers = append(numbers, "CAST("+field+" AS STRING)")
		case sub.Type == bigquery.FloatFieldType:
			numbers = append(numbers, "CAST("+wholeNumber(field)+" AS STRING)", "CAST("+field+" AS STRING)")
		case sub.Type == bigquery.StringFieldType:
			texts = append(texts, field)
		default:
			leaves = append(leaves, r.leavesOfOne(field, sub, path, depth)...)
		}
	}
	for _, alike := range [][]string{numbers, texts} {
		if len(alike) > 0 {
			leaves = append(leaves, r.leavesOfOne("COALESCE("+strings.Join(alike, ", ")+")", &bigquery.FieldSchema{Type: bigquery.StringFieldType}, path, depth)...)
		}
	}
	return leaves
}
