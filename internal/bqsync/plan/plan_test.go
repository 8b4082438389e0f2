package plan_test

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/kindsync/kindsync/internal/bqsync/plan"
	"github.com/kindsync/kindsync/internal/bqsync/source"
	"github.com/kindsync/kindsync/internal/bqsync/table"
	"github.com/kindsync/kindsync/internal/problem"
)

var made = time.Date(2026, 1, 1, 0, 0, 0, 0, time.UTC)

// A situation starts as a plain sync of a sound, incremental table that follows a and b and excludes ssn.
type situation struct {
	plan.Input
	target plan.Target
}

func sound() situation {
	stored := table.Stored{Created: made, Modified: made, Rows: 10}
	settings := table.Values{Namespaces: table.Named("a", "b"), Exclude: []string{"ssn"}, Incremental: true, UpdatedField: "u"}
	return situation{
		Input: plan.Input{
			Request: plan.Request{Kind: "K", Generation: 1}, Traits: source.Traits{Queries: true},
			Table: table.Table{Settings: table.Settings{Values: settings}, Published: table.Published{Stored: stored, Spec: settings.Spec(), NoKeptRows: true}},
		},
		target: plan.Target{Exists: true, Stored: stored, HasKeyColumn: true},
	}
}

func (s *situation) keeps() {
	s.Table.Settings.Deletes, s.Table.Published.Keeps, s.Table.Published.NoKeptRows, s.target.HasDeletedColumn = table.Keep, true, false, true
}

func (s *situation) hashes() {
	s.Table.Settings.Hash, s.Table.Published.Hash, s.Table.Published.HashKey = []string{"h"}, []string{"h"}, "1"
}

func (s *situation) lagsWithoutEvents() {
	s.Table.Settings.Lag, s.Table.Settings.Live = time.Minute, new(false)
}

func (s *situation) onlyIn(namespace string) { s.Request.Settings.Namespaces = table.Named(namespace) }

func (s *situation) oneKey(namespace string) {
	s.Request.Keys = &plan.KeyRange{Namespace: namespace, Start: `["K",1]`, End: `["K",1]`}
}

func (s *situation) isNew() { s.Table, s.target = table.Table{}, plan.Target{} }

func summary(p plan.Plan, err error) string {
	if err != nil {
		return "refused: " + err.Error()
	}
	text := fmt.Sprint(p.Mode, " ", p.Choice, " ", p.Scope().Labels())
	for _, flag := range []struct {
		name string
		set  bool
	}{
		{"read-only", !p.Publishes}, {"rewrites", p.Rewrites}, {"owed", p.RewriteOwed != ""}, {"marks", p.Kept.Marks},
		{"clears", p.Kept.Clears.Restricts()}, {"spares", len(p.Kept.Spares) > 0}, {"warns", len(p.Warnings) > 0},
	} {
		if flag.set {
			text += " " + flag.name
		}
	}
	return text
}

func TestDecide(t *testing.T) {
	const rewrite, skipped = "full scan [a b] rewrites", "live  [] read-only"
	for _, tc := range []struct {
		name  string
		setup func(*situation)
		want  string
	}{
		{"a verification makes no rewrite owed for settings that differ", func(s *situation) {
			s.Request.Verify, s.Table.Published.Exclude = true, nil
		}, "verify keys [a b] read-only warns"},
		{"as stored", func(*situation) {}, "incremental stamps [a b]"},
		{"full once, in one namespace", func(s *situation) { s.Request.ForceFull = true; s.onlyIn("a") }, "full scan [a]"},
		{"a first run", func(s *situation) { s.Request.Settings = s.Table.Settings.Values; s.isNew() }, "full scan [a b]"},
		{"a new table in its dataset's namespaces", func(s *situation) { s.isNew(); s.Dataset.Settings.Namespaces.All = true }, "full scan [*]"},
		{"a source that is only read whole", func(s *situation) { s.Dataset.Settings = s.Table.Settings; s.isNew(); s.Traits.Queries = false }, "full scan [(default)]"},
		{"updatedField excluded by the dataset", func(s *situation) { s.Table.Settings.UpdatedField = "ssn" }, "full scan [a b] warns"},

		{"one key", func(s *situation) { s.oneKey("a") }, "entity key [a]"},
		{"a key elsewhere", func(s *situation) { s.oneKey("c") }, "refused: the key is in namespace c"},
		{"a key elsewhere, named", func(s *situation) { s.oneKey("c"); s.onlyIn("c") }, "entity key [c]"},
		{"a key into a new table", func(s *situation) { s.isNew(); s.oneKey("c") }, "entity key [c]"},

		{"a verification ignores settings", func(s *situation) { s.Request.Verify, s.Request.Reset = true, []string{"exclude"} }, "verify keys [a b] read-only warns"},
		{"and reports a rewrite that is owed", func(s *situation) { s.Request.Verify, s.target.LacksColumns = true, true }, "verify keys [a b] read-only owed warns"},
		{"a deep repair", func(s *situation) { s.Request.Verify, s.Request.Repair, s.Request.Deep = true, true, true }, "repair versions [a b]"},

		{"a new restriction", func(s *situation) { s.Dataset.Settings.Exclude = []string{"x"}; s.oneKey("a") }, rewrite + " owed warns"},
		{"its own reset is not owed", func(s *situation) { s.Request.Reset = []string{"exclude"}; s.onlyIn("a") }, rewrite + " warns"},
		{"nor its own json", func(s *situation) { s.Request.Settings.JSON = []string{"j"} }, rewrite + " warns"},
		{"a reset of what was never applied", func(s *situation) {
			s.Table.Published.Exclude, s.Request.Reset = nil, []string{"exclude"}
		}, "incremental stamps [a b]"},
		{"fewer namespaces", func(s *situation) { s.Request.Reset = []string{"namespace"}; s.onlyIn("a") }, "full scan [a] rewrites warns"},
		{"a dropped table", func(s *situation) { s.target = plan.Target{} }, rewrite + " owed warns"},
		{"a replaced table", func(s *situation) { s.target.Created = made.Add(1) }, rewrite + " owed warns"},
		{"excluded values", func(s *situation) { s.target.HoldsRestricted = true }, rewrite + " owed warns"},
		{"an older copy", func(s *situation) { s.Table.Published.Rewritten, s.target.Newest = made.Add(1), made }, rewrite + " owed warns"},
		{"rows that nobody remembers", func(s *situation) { s.Table, s.target.Namespaces = table.Table{}, table.Named("x") }, "full scan [x] rewrites owed warns"},

		{"protection that overflow cannot have", func(s *situation) { s.target.Guarded = []string{"pin"} }, rewrite + " owed warns"},
		{"rows that format 1 wrote", func(s *situation) { s.Table.Published.Outdated = "why" }, rewrite + " owed warns"},
		{"a first hash", func(s *situation) { s.Request.Settings.Hash, s.HashKey = []string{"h"}, "1" }, rewrite + " warns"},
		{"without a key", func(s *situation) { s.Request.Settings.Hash = []string{"h"} }, "refused: the request or the stored settings have hash"},
		{"with another key", func(s *situation) { s.hashes(); s.HashKey = "2" }, "refused: HASH_KEY is not"},
		{"until a rebuild", func(s *situation) { s.hashes(); s.HashKey, s.Request.Rebuild = "2", true }, rewrite},
		{"a verification needs no key", func(s *situation) { s.hashes(); s.Request.Verify = true }, "verify keys [a b] read-only"},

		{"a flush", func(s *situation) { s.Request.Live = true }, "live events [a b]"},
		{"a flush tries a rewrite", func(s *situation) { s.Request.Live, s.target = true, plan.Target{} }, rewrite + " owed warns"},
		{"only once", func(s *situation) { s.Request.Live = true; s.Table.OweRewrite("why", true) }, skipped},
		{"whatever a verification found", func(s *situation) { s.Request.Live = true; s.Table.OweRewrite("why", false) }, rewrite + " owed warns"},
		{"and not ahead of another run", func(s *situation) {
			s.Request.Live, s.target, s.Table.Waiting = true, plan.Target{}, make([]table.Place, 1)
		}, skipped + " warns"},

		{"keep", func(s *situation) { s.keeps() }, "incremental stamps [a b] marks"},
		{"keep that only the last run had", func(s *situation) { s.keeps(); s.Table.Settings.Deletes = "" }, "incremental stamps [a b] marks"},
		{"lifting keep covers every namespace", func(s *situation) { s.keeps(); s.onlyIn("a"); s.Request.Reset = []string{"deletes"} }, "incremental stamps [a b]"},
		{"a key cannot lift it", func(s *situation) { s.keeps(); s.oneKey("a"); s.Request.Settings.Deletes = table.Remove }, "refused: a request for one entity"},
		{"a lost __deleted__", func(s *situation) { s.keeps(); s.target.HasDeletedColumn = false }, rewrite + " owed marks clears warns"},
		{"a rebuild carries no kept row", func(s *situation) { s.keeps(); s.Request.Rebuild = true }, rewrite},
		{"patterns of format 1 spare kept rows", func(s *situation) {
			s.keeps()
			s.Table.KeptBeforeFormat2, s.Table.Settings.Spared, s.Table.RewriteOwed = true, []string{"ssn"}, "why"
		}, rewrite + " owed marks spares warns"},
		{"until discardKept", func(s *situation) {
			s.keeps()
			s.Table.KeptBeforeFormat2, s.Table.Settings.Spared, s.Request.DiscardKept = true, []string{"ssn"}, new(int64(1))
		}, rewrite + " marks clears"},

		{"a child of an excluded kind", func(s *situation) { s.Request.Child, s.Dataset.Settings.ExcludeKinds = true, []string{"K"} }, "incremental  [] read-only warns"},
		{"that kind by name", func(s *situation) { s.Dataset.Settings.ExcludeKinds = []string{"K"} }, "incremental stamps [a b]"},
		{"a child outside its own namespaces", func(s *situation) { s.Request.Child, s.Table.OwnNamespaces = true, true; s.onlyIn("c") }, "incremental  [] read-only warns"},
	} {
		s := sound()
		tc.setup(&s)
		got := summary(plan.Decide(s.Input, s.target))
		if got != tc.want && (!strings.HasPrefix(tc.want, "refused") || !strings.HasPrefix(got, tc.want)) {
			t.Errorf("%s:\n got %s\nwant %s", tc.name, got, tc.want)
		}
	}
}

func TestOnlyANewerRestrictionOvertakesAPlan(t *testing.T) {
	for _, tc := range []struct {
		name  string
		later func(*situation)
		want  bool
	}{
		{"nothing", func(*situation) {}, false},
		{"the table's exclude", func(s *situation) {
			s.Table.Settings.Accept(table.Change{Values: table.Values{Exclude: []string{"x"}}})
		}, true},
		{"the dataset's keep", func(s *situation) { s.Dataset.Settings.Deletes = table.Keep }, true},
		{"an exclude that is lifted", func(s *situation) { s.Table.Settings.Exclude = nil }, false},
		{"json", func(s *situation) { s.Dataset.Settings.JSON = []string{"j"} }, false},
		{"excludeKinds of another kind", func(s *situation) { s.Dataset.Settings.ExcludeKinds = []string{"Other"} }, false},
		{"excludeKinds of its kind", func(s *situation) { s.Dataset.Settings.ExcludeKinds = []string{"K"} }, true},
	} {
		s := sound()
		s.Request.Child = true
		p := plan.Intend(s.Input)
		if tc.later(&s); p.Overtaken(s.Input) != tc.want {
			t.Errorf("%s: overtaken is %v", tc.name, !tc.want)
		}
	}
}

func TestAFlushGetsWhatIsLeftOfTheLimitOnDeletes(t *testing.T) {
	s := sound()
	s.Request, s.Table.Flushing = plan.Flush(s.Table), table.Flushing{MaxDeletes: new(int64(5)), Deleted: 3}
	if p := plan.Intend(s.Input); p.CheckDeletes(2) != nil || !problem.Is(p.CheckDeletes(3), problem.OverLimit) {
		t.Errorf("under maxDeletes=5, after 3: %v, %v", p.CheckDeletes(2), p.CheckDeletes(3))
	}
	s.Dataset.Settings.MaxLiveDeletes = new(int64(10))
	if p := plan.Intend(s.Input); p.CheckDeletes(7) != nil || p.CheckDeletes(8) == nil {
		t.Errorf("under maxLiveDeletes=10, after 3: %v, %v", p.CheckDeletes(7), p.CheckDeletes(8))
	}
}

func TestOnlyAWholeSyncsMaxDeletesStands(t *testing.T) {
	for _, tc := range []struct {
		name  string
		setup func(*situation)
		want  bool
	}{
		{"an incremental run", func(*situation) {}, true},
		{"a child, which has only a share", func(s *situation) { s.Request.Child, s.Request.Share = true, s.Request.Less(0, 4, 0) }, true},
		{"a key, even if it rewrites", func(s *situation) { s.oneKey("a"); s.target.LacksColumns = true }, false},
		{"a repair of keys", func(s *situation) { s.Request.Verify, s.Request.Repair = true, true }, false},
	} {
		s := sound()
		s.Request.MaxDeletes = new(int64(5))
		tc.setup(&s)
		p, err := plan.Decide(s.Input, s.target)
		if stands := p.StandingMaxDeletes != nil && *p.StandingMaxDeletes == 5; err != nil || stands != tc.want {
			t.Errorf("%s: stands is %v, %v", tc.name, stands, err)
		}
	}
}

func TestARunWarnsOfALagThatHasNoEffect(t *testing.T) {
	for name, tc := range map[string]struct {
		setup func(*situation)
		warns bool
	}{
		"both are stored":     {func(*situation) {}, true},
		"the run brings lag":  {func(s *situation) { s.Table.Settings.Lag, s.Request.Settings.Lag = 0, time.Minute }, true},
		"lag is reset":        {func(s *situation) { s.Request.Reset = []string{"lag"} }, false},
		"events are taken":    {func(s *situation) { s.Request.Settings.Live = new(true) }, false},
		"the dataset has lag": {func(s *situation) { s.Table.Settings.Lag, s.Dataset.Settings.Lag = 0, time.Minute }, false},
	} {
		s := sound()
		s.lagsWithoutEvents()
		tc.setup(&s)
		p, err := plan.Decide(s.Input, s.target)
		if err != nil || strings.Contains(fmt.Sprint(p.Warnings), "no live view") != tc.warns {
			t.Errorf("%s: %v, %v", name, p.Warnings, err)
		}
	}
}

func TestCheck(t *testing.T) {
	for _, tc := range []struct {
		name    string
		setup   func(*situation)
		refused bool
	}{
		{"as stored", func(*situation) {}, false},
		{"excluding updatedField", func(s *situation) { s.Request.Settings.Exclude = []string{"^U$"} }, true},
		{"unless it is reset", func(s *situation) {
			s.Request.Settings.Exclude, s.Request.Reset = []string{"^U$"}, []string{"updatedField"}
		}, false},
		{"a clash that is stored already", func(s *situation) { s.Dataset.Settings.Exclude = []string{"^u$"} }, false},
		{"lag and live=false, stored by overlapping runs", (*situation).lagsWithoutEvents, false},
		{"and the lag is asked for again", func(s *situation) { s.lagsWithoutEvents(); s.Request.Settings.Lag = time.Minute }, true},
		{"live=false for a table with a lag", func(s *situation) { s.Table.Settings.Lag, s.Request.Settings.Live = time.Minute, new(false) }, true},
		{"incremental with no field", func(s *situation) { s.isNew(); s.Request.Settings.Incremental = true }, true},
		{"a namespace in a source that has none", func(s *situation) { s.Traits.Queries = false; s.onlyIn("a") }, true},
	} {
		s := sound()
		if tc.setup(&s); problem.Is(plan.Check(s.Input), problem.Invalid) != tc.refused {
			t.Errorf("%s: %v", tc.name, plan.Check(s.Input))
		}
	}
}
