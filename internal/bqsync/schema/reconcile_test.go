package schema_test

import (
	"reflect"
	"slices"
	"strings"
	"testing"

	"cloud.google.com/go/bigquery"
	"google.golang.org/genproto/googleapis/type/latlng"

	"github.com/kindsync/kindsync/internal/bqsync/schema"
	"github.com/kindsync/kindsync/internal/problem"
)

// outline lists the columns but for system ones, with # on those with policy tags.
func outline(fields bigquery.Schema) string {
	var parts []string
	for _, f := range fields {
		part := f.Name + " " + string(f.Type)
		if f.Type == bigquery.RecordFieldType {
			part = f.Name + "{" + outline(f.Schema) + "}"
		}
		if f.Repeated {
			part += "[]"
		}
		if f.PolicyTags != nil {
			part += "#"
		}
		if !strings.HasPrefix(f.Name, "__") {
			parts = append(parts, part)
		}
	}
	return strings.Join(parts, ", ")
}

func field(fields bigquery.Schema, name string) *bigquery.FieldSchema {
	return fields[slices.IndexFunc(fields, func(f *bigquery.FieldSchema) bool { return f.Name == name })]
}

func wantOutline(t *testing.T, fields bigquery.Schema, want string) {
	t.Helper()
	if got := outline(fields); got != want {
		t.Errorf("columns\n%s, want\n%s", got, want)
	}
}

// editedTable returns a published schema and its table after a user's edits.
func editedTable() (*schema.Schema, bigquery.Schema) {
	s := extend(nil, props{"dropped": 1, "n": 1, "r": props{"a": 1, "b": "x"}, "text": "x"}).Published()
	table := slices.DeleteFunc(s.Table(), func(f *bigquery.FieldSchema) bool { return f.Name == "dropped" || f.Name == schema.ColParent })
	tags := &bigquery.PolicyTagList{Names: []string{"private"}}
	field(table, "n").Description, field(table, "n").PolicyTags = "Units sold", tags
	field(table, "text").Description += ", as typed"
	r := field(table, "r")
	r.Schema[1].PolicyTags = tags
	r.Schema = bigquery.Schema{r.Schema[1], {Name: "mine", Type: bigquery.DateFieldType}, r.Schema[0]}
	return s, append(table, &bigquery.FieldSchema{Name: "Note", Type: bigquery.StringFieldType})
}

func TestUsersEditsSurvive(t *testing.T) {
	stored, table := editedTable()
	s := must(schema.Reconcile(stored, table))
	wantOutline(t, s.Table(), "n INTEGER#, r{b STRING#, a INTEGER}, text STRING")

	next := extend(s, props{"n": 1.5, "note": 1, "r": props{"a": 1.5, "MINE": 1}}).Onto(table)
	wantOutline(t, next, "n FLOAT#, r{b STRING#, mine DATE, a FLOAT, MINE_e55580 INTEGER}, text STRING, Note STRING, note_edb465 INTEGER")
	if field(next, "n").Description != "Units sold" || field(next, schema.ColParent).Type != bigquery.StringFieldType {
		t.Error("a description was lost, or a system column not restored")
	}
	if _, untouched := editedTable(); !reflect.DeepEqual(table, untouched) {
		t.Error("Onto changed its argument")
	}
}

func TestLostStateIsRecoveredFromDescriptions(t *testing.T) {
	rules := must(schema.Spec{JSON: []string{"^j$"}}.Compile())
	entity := props{"a b": list{props{`"q"`: someKey}}, "at": new(latlng.LatLng), "j": 1}
	s := schema.Extend(nil, profile(rules, entity), rules).Published()
	if got := must(schema.Reconcile(nil, s.Table())); !reflect.DeepEqual(got, s) {
		t.Errorf("recovered %s from %s", outline(got.Table()), outline(s.Table()))
	}

	_, table := editedTable()
	copied := *field(table, "text")
	copied.Name = "copy"
	got := must(schema.Reconcile(nil, append(table, &copied)))
	wantOutline(t, got.Table(), "r{b STRING#, a INTEGER}, text STRING")
	if !slices.Equal(got.Foreign, []string{"n", "Note", "copy"}) {
		t.Errorf("foreign columns %q", got.Foreign)
	}
}

func TestColumnOfATypeThatRowsCannotFillIsForeign(t *testing.T) {
	stored, table := editedTable()
	field(table, "n").Type = bigquery.NumericFieldType
	if got := must(schema.Reconcile(stored, table)); !slices.Contains(got.Foreign, "n") {
		t.Errorf("foreign columns %q", got.Foreign)
	}
}

func TestWrongSystemColumnIsAProblem(t *testing.T) {
	for _, f := range []*bigquery.FieldSchema{
		{Name: "__KEY__", Type: bigquery.RecordFieldType},
		{Name: schema.ColID, Type: bigquery.IntegerFieldType, Repeated: true},
		{Name: schema.ColName, Type: bigquery.StringFieldType, Required: true},
	} {
		if _, err := schema.Reconcile(nil, bigquery.Schema{f}); problem.From(err) == nil || !strings.Contains(err.Error(), f.Name) {
			t.Errorf("%s: error %v", f.Name, err)
		}
	}
}

func TestRebuild(t *testing.T) {
	stored, table := editedTable()
	base := must(schema.Reconcile(stored, table)).Forget()
	for want, entity := range map[string]props{
		"n{x STRING#}, r{b INTEGER[]#, mine DATE, c BOOLEAN}, Note STRING": {"n": props{"x": "y"}, "r": props{"b": list{1}, "c": true}},
		// A twin must not inherit the name, and with it the tags, of a column that is gone.
		"r{mine DATE}, Note STRING, N_8ce86a STRING": {"N": "x"},
	} {
		wantOutline(t, extend(base, entity).Published().Onto(table), want)
	}
}

func TestJSONRuleComesAndGoes(t *testing.T) {
	stored, table := editedTable()
	before := must(schema.Reconcile(stored, table))
	ruled := schema.Extend(before, nil, must(schema.Spec{JSON: []string{`^text$|^r\.b$`}}.Compile()))
	table = ruled.Onto(table)
	wantOutline(t, table, "n INTEGER#, r{b JSON#, mine DATE, a INTEGER}, text JSON, Note STRING")
	if got := schema.Compare(before, ruled); got.Convertible || !slices.Equal(got.Retyped, []string{"r.b", "text"}) {
		t.Errorf("changes %+v", got)
	}
	if got := field(table, "text").Description; got != `Datastore property "text" (by json rule), as typed` {
		t.Errorf("description %q", got)
	}

	after := extend(must(schema.Reconcile(ruled.Published(), table)), props{"r": props{"b": list{1}}})
	wantOutline(t, after.Onto(table), "n INTEGER#, r{b INTEGER[]#, mine DATE, a INTEGER}, Note STRING")
}
