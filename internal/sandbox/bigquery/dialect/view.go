package dialect

import (
	"errors"
	"strings"
	"unicode/utf8"
)

const (
	maxViewCharacters = 256 << 10
	maxViewDepth      = 16
)

// A View is a query that is translated anew wherever it is named.
type View struct {
	Name, SQL string
	// Catalog resolves the names in SQL. A job's default dataset does not apply to them.
	Catalog Catalog
}

// TranslateView checks a view's definition, and translates it as a SELECT.
func TranslateView(view *View) (*Statement, error) {
	return translating(&translator{}, func(t *translator) *Statement { return t.result(t.view(view)) })
}

func (t *translator) view(view *View) relation {
	if utf8.RuneCountInString(view.SQL) > maxViewCharacters {
		panic(invalid("The view is too large. The maximum standard SQL view length is 256.000K characters, including comments and white space characters."))
	}
	if t.views == maxViewDepth {
		panic(invalid("Views may be nested at most %d levels deep", maxViewDepth))
	}
	stmt, ok := parse(view.SQL).(*selectStatement)
	if !ok {
		panic(invalid("Only SELECT statements are allowed in view queries"))
	}
	catalog, params := t.catalog, t.params
	t.catalog, t.params, t.views = view.Catalog, nil, t.views+1
	r := t.query(stmt.query, nil)
	t.catalog, t.params, t.views = catalog, params, t.views-1

	seen := map[string]bool{}
	for i, c := range r.flattened() {
		switch name := strings.ToLower(c.name); {
		case name == "":
			panic(invalid("The columns of a view must be named, but column %d has no name", i+1))
		case seen[name]:
			panic(invalid("Duplicate column names in the result are not supported. Found duplicate(s): %s", c.name))
		default:
			seen[name] = true
		}
	}
	if !r.valueTable {
		return r
	}
	list, columns := t.project(r.flattened())
	return relation{sql: "SELECT " + list + " FROM (" + r.sql + ")", columns: columns}
}

// expandView returns a view as a subquery, and notes in table the columns that it has now.
func (t *translator) expandView(table *Table) relation {
	defer func() {
		r := recover()
		if refused, ok := r.(refusal); ok {
			if e, ok := errors.AsType[*Error](refused.err); ok {
				e.Message += "; failed to parse view '" + table.View.Name + "'"
			}
		}
		if r != nil {
			panic(r)
		}
	}()
	r := t.view(table.View)
	r.sql, table.Fields = "("+r.sql+")", resultFields(r.columns)
	return r
}

// changed resolves the table that DML changes.
func (t *translator) changed(path []string) *Table {
	table := t.table(path)
	if table.View != nil {
		panic(invalid("DML over table %s is not supported, because it is a view", table.View.Name))
	}
	return table
}

// A viewStatement is CREATE VIEW. Its query is kept as text, to be checked like any view's.
type viewStatement struct{ Statement }

func (stmt *viewStatement) translate(*translator) *Statement { return &stmt.Statement }

func (p *parser) createView(replace bool) statement {
	stmt := &viewStatement{Statement{Type: "CREATE_VIEW", Replace: replace, Lenient: p.accept("IF", "NOT", "EXISTS"), Target: p.tablePath()}}
	if stmt.Replace && stmt.Lenient {
		panic(invalid("CREATE VIEW cannot have both OR REPLACE and IF NOT EXISTS"))
	}
	if p.at("(") {
		panic(unimplemented("a list of columns in CREATE VIEW"))
	}
	p.expect("AS")
	start := p.peek(0).pos
	p.query()
	stmt.ViewSQL = strings.TrimSpace(p.src[start:p.peek(0).pos])
	return stmt
}
