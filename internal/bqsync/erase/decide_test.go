package erase

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"cloud.google.com/go/bigquery"

	"github.com/kindsync/kindsync/internal/bqsync/bqname"
	"github.com/kindsync/kindsync/internal/bqsync/plan"
	"github.com/kindsync/kindsync/internal/bqsync/runstate"
	"github.com/kindsync/kindsync/internal/bqsync/table"
	"github.com/kindsync/kindsync/internal/bqsync/warehouse"
)

const user = `["User",4]`

func TestChoose(t *testing.T) {
	of := func(name string, source table.Source) *table.Table {
		return &table.Table{Ref: bqname.Ref{Table: name}, Source: source}
	}
	all := []*table.Table{
		of("users", table.Source{Kind: "User"}), of("orders", table.Source{Kind: "Order"}),
		of("european", table.Source{Kind: "User", Database: "europe"}), of("items", table.Source{Kind: "Item", System: "dynamodb"}),
	}
	for name, c := range map[string]struct {
		key, database   string
		descendants     bool
		tables, warning string
	}{
		"a kind":               {user, table.DefaultName, false, "users", ""},
		"descendants":          {user, table.DefaultName, true, "users orders", ""},
		"a child's key":        {`["User",4,"Order",1]`, "", false, "orders", ""},
		"another database":     {user, "europe", true, "european", ""},
		"no database is named": {user, "", false, "users", "pass database=europe"},
		"a misspelt kind":      {`["user",4]`, "", false, "", `nearest kinds are "User"`},
		"another source":       {`["Item",4]`, "", false, "", "only for Datastore"},
	} {
		got := choose(plan.Request{Database: c.database, Erase: &plan.Erasure{Keys: []string{c.key}, Descendants: c.descendants}}, all)
		var tables []string
		for _, t := range got.tables {
			tables = append(tables, t.Ref.Table)
		}
		warnings := strings.Join(got.warnings, " ")
		if strings.Join(tables, " ") != c.tables || !strings.Contains(warnings, c.warning) || (warnings == "") != (c.warning == "") {
			t.Errorf("%s: chose %q with %q, want %q with %q", name, tables, warnings, c.tables, c.warning)
		}
	}
}

func TestDecide(t *testing.T) {
	newest, version := bigquery.NullTimestamp{Timestamp: time.Unix(1, 0), Valid: true}, bigquery.NullInt64{Int64: 7, Valid: true}
	everywhere := []warehouse.Held{{Key: user, Rows: 1, Versions: 2, Changes: 4, OlderChanges: 3, Newest: newest, Version: version}}
	const all, logsOnly = "[markErased eraseRows voidChanges eraseVersions eraseChanges]", "[voidChanges eraseChanges]"
	for name, c := range map[string]struct {
		held           []warehouse.Held
		versions       map[string]int64
		rowPolicies    bool
		removed, roles string
		behind         bool
	}{
		"gone":                      {held: everywhere, removed: "{1 0 4 2}", roles: all},
		"in no table yet":           {removed: "{0 0 0 0}", roles: logsOnly},
		"perhaps hidden by policy":  {rowPolicies: true, removed: "{0 0 0 0}", roles: "[markErased eraseRows voidChanges eraseChanges]"},
		"exists":                    {held: everywhere, versions: map[string]int64{user: 7}, removed: "{0 0 3 2}", roles: "[voidChanges eraseVersions eraseChanges]"},
		"exists, and has changed":   {held: everywhere, versions: map[string]int64{user: 8}, removed: "{0 0 3 2}", roles: "[voidChanges eraseVersions eraseChanges]", behind: true},
		"exists, and has no row":    {versions: map[string]int64{user: 8}, removed: "{0 0 0 0}", roles: "[]"},
		"exists beside its old row": {held: []warehouse.Held{{Key: user, KeptRows: 1, Newest: newest}}, versions: map[string]int64{user: 8}, removed: "{0 1 0 0}", roles: "[eraseRows voidChanges eraseChanges]"},
	} {
		f := findings{erasure: plan.Erasure{Keys: []string{user}}, ref: bqname.Ref{Table: "users"}, kind: "User", versions: c.versions}
		f.Held, f.HasRowPolicies, f.Logs, f.Archives = c.held, c.rowPolicies, make([]warehouse.Table, 1), make([]warehouse.Table, 1)
		d := decide(f)
		var roles []warehouse.Role
		for _, job := range d.work.Statements.Jobs() {
			roles = append(roles, job.Role)
		}
		if got, want := fmt.Sprintln(d.expected, roles, len(d.warnings) > 0), fmt.Sprintln(c.removed, c.roles, c.behind); got != want {
			t.Errorf("%s:\n got %swant %s", name, got, want)
		}
	}
}

func TestADescendantMatchesOnlyItsOwnAncestors(t *testing.T) {
	erasure := plan.Erasure{Keys: []string{user}, Descendants: true}
	for key, covered := range map[string]bool{user: true, `["User",4,"Order",1]`: true, `["User",42]`: false, `["User",42,"Order",1]`: false, `["User","4"]`: false} {
		if got := len(erasure.Covering(key)) > 0; got != covered {
			t.Errorf("%s is covered: %v, want %v", key, got, covered)
		}
	}
}

func TestRemaindersFollowEachDatasetsWindow(t *testing.T) {
	at := time.Unix(0, 0)
	var days []float64
	for _, r := range remainders(&runstate.Erased{TimeTravel: map[string]time.Duration{"p:a": 2 * day, "p:b": 7 * day}}, false, at)[:5] {
		days = append(days, r.Until.Sub(at).Hours()/24)
	}
	if want := []float64{2, 9, 7, 14, 30}; !slices.Equal(days, want) {
		t.Errorf("days = %v, want %v", days, want)
	}
}
