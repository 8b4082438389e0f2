package warehouse

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"cloud.google.com/go/bigquery"

	"github.com/kindsync/kindsync/internal/bqsync/bqname"
	"github.com/kindsync/kindsync/internal/bqsync/keypath"
	"github.com/kindsync/kindsync/internal/bqsync/schema"
	"github.com/kindsync/kindsync/internal/bqsync/sqltext"
)

// A Widened column is one that changes from INTEGER to FLOAT.
type Widened struct {
	Column, Property string // dotted paths
}

// WidenedIn lists the columns that are INTEGER in from and FLOAT in to.
func WidenedIn(from, to bigquery.Schema, columns *schema.Schema) (all []Widened) {
	_, paths := Differences(from, to)
	lost := Lost(from, to)
	for _, path := range paths {
		if !slices.ContainsFunc(lost, func(outer string) bool { return strings.HasPrefix(path+".", outer+".") }) {
			all = append(all, Widened{Column: path, Property: columns.PropertyAt(path)})
		}
	}
	return all
}

// Rescue returns a statement for the kept rows of a table that was refilled from old. Those rows cannot be read again, so the statement
// copies each integer that FLOAT would round into the row's overflow, in the form that the row encoder uses.
func Rescue(old Table, to bqname.Ref, widened []Widened, readTime time.Time) Job {
	job := Job{Role: Rescues, Parameters: Parameters{ReadTime: readTime}}
	var members, conditions []string
	for i, w := range widened {
		job.Parameters.Names = append(job.Parameters.Names, string(keypath.AppendQuoted(nil, []byte(w.Property))))
		rounds, member := w.member("_t", old.Columns, fmt.Sprintf("@names[OFFSET(%d)]", i))
		members, conditions = append(members, member), append(conditions, rounds)
	}
	newest := "_t.__key__"
	if Column(old.Columns, "__timestamp__") != nil {
		newest = "_t.__timestamp__ DESC" // the copy that Purge leaves
	}
	job.SQL = fmt.Sprintf(`MERGE %s AS _t
USING (SELECT _t.__namespace__, _t.__key__, ARRAY_TO_STRING([%s], ',') AS members FROM %s AS _t WHERE %s
  QUALIFY ROW_NUMBER() OVER (%s ORDER BY %s) = 1) AS _s
ON %s
WHEN MATCHED AND %s THEN UPDATE SET __timestamp__ = @read_time, __overflow__ = %s`,
		sqltext.Table(to), strings.Join(members, ", "), sqltext.Table(old.Ref), anyOf(conditions...), byKey, newest, sameKey, isKept, withOverflow("_t", "_s.members"))
	return job
}

// member returns the condition that the column has an integer to rescue, and the JSON member to add to overflow if so. name is an SQL
// expression for the member's quoted name.
func (w Widened) member(row string, columns bigquery.Schema, name string) (rounds, member string) {
	rounds = anyValue(row, columns, []string{w.Column}, 0, roundsAsFloat)
	return rounds, fmt.Sprintf("IF(%s, CONCAT(%s, ':', %s), NULL)", rounds, name, restForm(row, columns, w.Column, 0))
}

// withOverflow returns row's overflow with members appended. PARSE_JSON keeps the first of two members with one name, which is right: a
// property that is already in overflow is complete there.
func withOverflow(row, members string) string {
	return fmt.Sprintf(`PARSE_JSON(CONCAT(IF(%s.__overflow__ IS NULL, '{', REGEXP_REPLACE(TO_JSON_STRING(%[1]s.__overflow__), '}$', ',')), %s, '}'), wide_number_mode => 'round')`,
		row, members)
}

// restForm is the JSON text of the integers at a dotted path below row, as Datastore's REST API gives a value.
func restForm(row string, fields bigquery.Schema, path string, depth int) string {
	name, rest, nested := strings.Cut(path, ".")
	f := Column(fields, name)
	one := func(value string) string {
		if nested {
			return restForm(value, f.Schema, rest, depth+1)
		}
		return fmt.Sprintf(`IFNULL(CONCAT('{"integerValue":"', CAST(%s AS STRING), '"}'), '{"nullValue":null}')`, value)
	}
	if !f.Repeated {
		return one(sqltext.Field(row, f.Name))
	}
	return fmt.Sprintf(`CONCAT('{"arrayValue":{"values":[', IFNULL(ARRAY_TO_STRING(%s, ','), ''), ']}}')`, mapArray(sqltext.Field(row, f.Name), depth, one))
}
