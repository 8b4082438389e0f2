package plan_test

import (
	"strings"
	"testing"

	"github.com/kindsync/kindsync/internal/bqsync/plan"
	"github.com/kindsync/kindsync/internal/bqsync/table"
	"github.com/kindsync/kindsync/internal/problem"
)

func TestDiscardKeptHasToCoverKeptRowsAndVersionsTogether(t *testing.T) {
	for _, c := range []struct {
		harm    plan.Harm
		allowed *int64
		refused bool
	}{
		{plan.Harm{}, nil, false},
		{plan.Harm{Versions: 1}, nil, true},
		{plan.Harm{Kept: 1}, new(int64(0)), true},
		{plan.Harm{Kept: 2, Versions: 2}, new(int64(3)), true},
		{plan.Harm{Kept: 2, Versions: 2}, new(int64(4)), false},
	} {
		err := plan.Plan{Caps: plan.Caps{DiscardKept: c.allowed}}.CheckDiscards(c.harm, "t")
		if problem.Is(err, problem.Conflict) != c.refused || !c.refused && err != nil {
			t.Errorf("%+v: got %v", c, err)
		}
	}
}

func TestARefusalSaysWhatWouldBeLost(t *testing.T) {
	kept, versions := plan.Harm{Kept: 2}, plan.Harm{Versions: 3}
	for _, c := range []struct {
		harm            plan.Harm
		alter           func(*plan.Plan)
		message, remedy string
	}{
		{kept, func(*plan.Plan) {}, "would clear values in 2 of the rows", "discardKept=2"},
		{kept, func(p *plan.Plan) { p.Settings.Deletes = table.Remove }, "would remove 2 of the rows", "sync with deletes=keep"},
		{kept, func(p *plan.Plan) { p.Kept.Marks = false }, "would remove 2 of the rows", "changed. To go ahead"},
		{kept, func(p *plan.Plan) { p.Narrows = true }, "would remove, or clear values in, 2", ""},
		{kept, func(p *plan.Plan) { p.RewriteOwed = "a column was dropped" }, "would remove, or clear values in, 2", ""},
		{kept, func(p *plan.Plan) { p.Guarded = []string{"ssn"} }, `clearing __overflow__ where it holds "ssn"`, ""},
		{versions, func(*plan.Plan) {}, "would clear values in 3 of the past versions", "discardKept=3"},
		{versions, func(p *plan.Plan) { p.Settings.History = 0 }, "would remove 3 of the past", ""},
		{versions, func(p *plan.Plan) { p.Rewrites, p.Past.Shortens = false, true }, "would remove 3 of the past", ""},
		{versions, func(p *plan.Plan) { p.Past.Shortens = true }, "would remove, or clear values in, 3", ""},
		{versions, func(p *plan.Plan) { p.Narrows = true }, "would remove, or clear values in, 3", ""},
		{
			plan.Harm{Kept: 2, Versions: 3}, func(p *plan.Plan) { p.Choice, p.Settings.Deletes = plan.ByKinds, table.Remove },
			"keep holds, and remove, or clear values in, 3 of the past versions that history holds in d.t,", "changed. To go ahead, copy the rows elsewhere if you need them, then send the request with discardKept=5",
		},
	} {
		p := plan.Plan{Choice: plan.Scan, Kept: plan.Kept{Marks: true}}
		p.Rewrites, p.Settings = true, table.Values{Deletes: table.Keep, History: table.Forever}
		c.alter(&p)
		if got := problem.From(p.CheckDiscards(c.harm, "d.t")); got == nil || !strings.Contains(got.Message, c.message) || !strings.Contains(got.Remedy, c.remedy) {
			t.Errorf("got %+v, want %q and %q", got, c.message, c.remedy)
		}
	}
}
