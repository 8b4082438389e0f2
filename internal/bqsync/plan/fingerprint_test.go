package plan

import (
	"testing"
	"time"

	"github.com/kindsync/kindsync/internal/bqsync/table"
)

func TestIsUnchanged(t *testing.T) {
	type situation struct {
		plan   Plan
		table  table.Table
		target Target
		read   table.Fingerprint
	}
	listed := func(s *situation) { s.plan.Choice, s.plan.Stamp, s.read.Rows = ByStamps, "meta.at", "" }
	overflowing := func(property string) func(*situation) {
		return func(s *situation) {
			listed(s)
			s.table.Contents.Overflow = []table.Tally{{Met: table.Met{Property: property}}}
		}
	}
	for _, tc := range []struct {
		name  string
		alter func(*situation)
		want  bool
	}{
		{"the same rows", func(*situation) {}, true},
		{"the same stamps", listed, true},
		{"other rows with the same stamps", func(s *situation) { s.read.Rows = "other" }, false},
		{"no usable stamps, then or now", func(s *situation) { listed(s); s.read.Stamps, s.table.Published.Fingerprint.Stamps = "", "" }, false},
		{"a stamp in overflow", overflowing("meta"), false},
		{"another property in overflow", overflowing("metal"), true},
		{"other settings", func(s *situation) { s.read.Plan = "other" }, false},
		{"a rewrite", func(s *situation) { s.plan.Rewrites = true }, false},
		{"an edit that a later run has seen", func(s *situation) {
			s.target.Modified = s.target.Modified.Add(time.Second)
			s.table.Published.Modified = s.target.Modified
		}, false},
		{"an edit from before the fingerprint", func(s *situation) { s.table.Published.Edited = true }, false},
		{"another number of rows", func(s *situation) { s.target.Rows++ }, false},
		{"streamed rows", func(s *situation) { s.target.IsStreamedTo = true }, false},
		{"a failed run", func(s *situation) { s.table.Faults = []table.Fault{{}} }, false},
		{"a change log that is still to be dropped", func(s *situation) { s.table.Views.Logs = []table.Log{{}} }, false},
	} {
		t.Run(tc.name, func(t *testing.T) {
			stored := table.Stored{Modified: time.Unix(1e9, 0), Rows: 5}
			s := situation{plan: Plan{Choice: Scan}, target: Target{Stored: stored}, read: table.Fingerprint{Rows: "rows", Stamps: "stamps", Plan: "plan"}}
			s.table.Published = table.Published{Stored: stored, Fingerprint: s.read}
			s.table.Published.Fingerprint.Modified = stored.Modified
			tc.alter(&s)
			if got := s.plan.IsUnchanged(s.table, s.target, s.read); got != tc.want {
				t.Errorf("got %v, want %v", got, tc.want)
			}
		})
	}
}
