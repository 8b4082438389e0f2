// Package dialect translates GoogleSQL into DuckDB's SQL.
//
// It parses a statement, resolves its names and checks its types as BigQuery
// does, and leaves the evaluation to DuckDB. No name chosen by a user reaches
// DuckDB: columns are c0, c1, … and STRUCT fields are f0, f1, …, which is what
// makes STRUCTs meet by position. JSON is stored as normalized text.
package dialect

import (
	"fmt"
	"regexp"
	"strconv"
)

// MaxQueryBytes is BigQuery's limit on the text of a query.
const MaxQueryBytes = 1 << 20

// A Table is what a table's name resolves to.
type Table struct {
	Relation string // its name in DuckDB
	Fields   []Field
	// View is set for a view, which has no relation. Translate sets its Fields.
	View *View
	// PartitionedBy names the column that the table is partitioned by, if any.
	PartitionedBy string
	// Translate marks the fields that the statement reads, and lists the places that read the table.
	Read  []bool
	Scans []*Scan
}

// A Catalog resolves a table's name, split at the dots. Translate returns its errors unchanged.
type Catalog func(path []string) (*Table, error)

// A Statement is a translated statement.
type Statement struct {
	// Type is BigQuery's statementType, such as SELECT or ALTER_TABLE.
	Type string
	// SQL is a DuckDB query. For SELECT it yields the result. For DML it yields
	// the changes: rid, the rowid to remove; verb, one of I, U and D; and the
	// row to add.
	SQL string
	// Ambiguous, if set, is a query that yields a row when several source rows
	// match one target row.
	Ambiguous string
	// Mutates reports whether DML has an UPDATE or DELETE part.
	Mutates bool
	// TargetScan is how a MERGE, UPDATE or DELETE reads its target.
	TargetScan *Scan
	// Fields are the result of a query, or the columns that DDL creates.
	Fields []Field
	// Target names the table that DML or DDL changes.
	Target []string
	// Lenient records IF EXISTS or IF NOT EXISTS; Replace records OR REPLACE.
	Lenient, Replace bool
	// Alterations are the actions of ALTER TABLE.
	Alterations []Alteration
	// ViewSQL is the query of CREATE VIEW, not yet checked.
	ViewSQL string

	labels map[string]string
}

// An Alteration is one action of ALTER TABLE.
type Alteration struct {
	Action  string // ADD, DROP or RETYPE
	Field   Field
	Lenient bool
}

// An Error says why a statement is refused.
type Error struct {
	Message string
	// Unimplemented marks GoogleSQL that may be valid but is not translated.
	Unimplemented bool
}

func (e *Error) Error() string { return e.Message }

// refusal unwinds the parser and the translator, as in go/parser.
type refusal struct{ err error }

func invalid(format string, args ...any) refusal {
	return refusal{&Error{Message: fmt.Sprintf(format, args...)}}
}

func unimplemented(what string) refusal {
	return refusal{&Error{Message: "The BigQuery stand-in does not implement " + what, Unimplemented: true}}
}

// Translate translates one statement.
func Translate(sql string, params []Param, catalog Catalog) (*Statement, error) {
	return translating(&translator{catalog: catalog, params: params}, func(t *translator) *Statement { return parse(sql).translate(t) })
}

// IsSelect reports whether a statement is a query, which changes nothing.
func IsSelect(sql string) bool {
	var is bool
	_, err := translating(&translator{}, func(*translator) *Statement {
		_, is = parse(sql).(*selectStatement)
		return &Statement{}
	})
	return is && err == nil
}

// translating runs translate, and returns its refusal as an error.
func translating(t *translator, translate func(*translator) *Statement) (stmt *Statement, err error) {
	defer func() {
		switch r := recover().(type) {
		case nil:
		case refusal:
			stmt, err = nil, r.err
		default:
			stmt, err = nil, fmt.Errorf("translate GoogleSQL: %v", r) // one statement must not end the process
		}
	}()
	t.apart(func() { stmt = translate(t) }).bill()
	stmt.labels = t.labels
	return stmt, nil
}

func parse(sql string) statement {
	if len(sql) > MaxQueryBytes {
		panic(invalid("The query is too large. The maximum standard SQL query length is 1024.00K characters, including comments and white space characters."))
	}
	p := &parser{src: sql, tokens: tokenize(sql)}
	return p.statement()
}

type translator struct {
	catalog Catalog
	params  []Param
	names   int
	// relational counts the subqueries, aggregates and window calls emitted so
	// far. DuckDB allows none of them inside a lambda.
	relational          int
	windows, aggregates int
	// labels maps each generated name to the user's name for it, for error messages.
	labels map[string]string
	// views counts the views being expanded, one inside another.
	views int
	// clause names the MERGE clause being translated, if any.
	clause string
	// needs lists what the expression or query being translated has read so far.
	needs []*need
}

var freshName = regexp.MustCompile(`\bn\d+\b`)

// fresh returns a name used nowhere else, so that no reference needs qualifying.
func (t *translator) fresh() string {
	t.names++
	return "n" + strconv.Itoa(t.names)
}

func (t *translator) table(path []string) *Table {
	table, err := t.catalog(path)
	if err != nil {
		panic(refusal{err})
	}
	return table
}

func mapped[A, B any](in []A, f func(A) B) []B {
	out := make([]B, len(in))
	for i, a := range in {
		out[i] = f(a)
	}
	return out
}
