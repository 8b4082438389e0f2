//go:build upgrade

package upgrade

import (
	"fmt"
	"net/http"
	"regexp"
	"strings"
	"testing"

	"github.com/kindsync/kindsync/internal/bqsync/plan"
	"github.com/kindsync/kindsync/internal/bqsync/runstate"
	"github.com/kindsync/kindsync/internal/bqsync/table"
	"github.com/kindsync/kindsync/internal/rowcheck"
)

// The released server's exclude and json did not look inside strings and blobs. This file tests what becomes of its rows.

const withSSN, withoutSSN = `{"a":1,"ssn":"x"}`, `{"a":1}`

func withJSONInside(id int) props {
	return props{"n": id, "rev": 1, "text": withSSN, "blob": []byte(withSSN), "packed": rowcheck.WithMeaning(22, rowcheck.Deflate([]byte(withSSN)))}
}

// lookingInside has each such setting, with a query and what that gives on the rows of either server.
// The exclude is an expression, since a plain word costs a rewrite anyway.
var lookingInside = map[string]struct{ setting, query, before, after string }{
	"exclude": {
		"exclude=^ssn.*", "SELECT DISTINCT text, CAST(blob AS STRING), CAST(packed AS STRING) FROM $T",
		fmt.Sprintf("[[%[1]s %[1]s %[1]s]]", withSSN), fmt.Sprintf("[[%[1]s %[1]s %[1]s]]", withoutSSN),
	},
	"json": {
		"json=^(text|blob|packed)$", "SELECT DISTINCT JSON_VALUE(blob), JSON_VALUE(text, '$.a'), JSON_VALUE(blob, '$.a'), JSON_VALUE(packed, '$.a') FROM $T",
		"[[eyJhIjoxLCJzc24iOiJ4In0= <nil> <nil> <nil>]]", "[[<nil> 1 1 1]]",
	},
}

func TestATableWithExcludeOrJSONIsRewrittenOnce(t *testing.T) {
	for name, c := range lookingInside {
		for first, act := range map[string]func(*service){
			"a sync":  func(s *service) { s.Sync() },
			"a flush": func(s *service) { s.announce(s.Key(1)); s.settle() },
		} {
			t.Run(name+"/"+first, func(t *testing.T) {
				s := released(t)
				s.Fill(1, 3, withJSONInside)
				s.Sync(incrementalWith(c.setting, live)...)
				s.of("Other").Fill(1, 3, withJSONInside)
				s.of("Other").Sync(incremental...)
				s.WantQuery(c.query, c.before)

				s.upgrade()
				s.wantState(table.Incomplete)
				act(s)
				s.WantQuery(c.query, c.after)
				s.wantState(table.OK)
				wantRead(t, s.Sync(c.setting), plan.Incremental, 0)

				s.of("Other").wantState(table.OK)
				wantRead(t, s.of("Other").Sync(), plan.Incremental, 0)
			})
		}
	}
}

func TestARunWithExcludeOrJSONStartsAgain(t *testing.T) {
	for name, c := range lookingInside {
		for phase, at := range map[string]point{"copy at its start": inPhase(runstate.Copy), "copy": midCopy, "extend": inPhase(runstate.Extend)} {
			t.Run(name+"/"+phase, func(t *testing.T) {
				s := released(t)
				s.Fill(1, entities, withJSONInside)
				id := s.beginUntil(at, syncKind, incrementalWith(c.setting)...)
				s.upgrade()
				run := s.WantDone(s.Await(id))
				wantWarning(t, run, "started again")
				wantChanges(t, run, entities, 0, 0)
				s.WantQuery(c.query, c.after)
				s.wantState(table.OK)
				wantRead(t, s.Sync(), plan.Incremental, 0)
				s.settle()
				want(t, "staging tables left", len(s.StagingTables()), 0)
			})
		}
	}
}

func TestAnIncrementalRunWithExcludeBecomesTheRewrite(t *testing.T) {
	c := lookingInside["exclude"]
	s := released(t)
	s.Fill(1, 3, withJSONInside)
	s.Sync(incrementalWith(c.setting)...)
	// The run finds nothing to copy, so it would end without coming to publish.
	id := s.beginUntil(inPhase(runstate.List), syncKind)
	s.upgrade()
	wantRead(t, s.WantDone(s.Await(id)), plan.Full, 3)
	s.WantQuery(c.query, c.after)
	s.wantState(table.OK)
}

func TestARunWithExcludeOrJSONThatIsPublishingLeavesTheRewriteToTheNext(t *testing.T) {
	for name, c := range lookingInside {
		t.Run(name, func(t *testing.T) {
			s := released(t)
			s.Fill(1, 3, withJSONInside)
			s.finish(s.beginUntil(inPhase(runstate.Publish), syncKind, incrementalWith(c.setting)...), 0)
			s.WantQuery(c.query, c.before)
			s.wantState(table.Incomplete)
			wantRead(t, s.Sync(), plan.Full, 3)
			s.WantQuery(c.query, c.after)
			s.wantState(table.OK)
			wantRead(t, s.Sync(), plan.Incremental, 0)
		})
	}
}

func TestKeptRowsWithExcludedValuesInsideAreReportedAndThenCleared(t *testing.T) {
	for name, json := range map[string][]string{"as they were stored": nil, "in JSON columns": {lookingInside["json"].setting}} {
		t.Run(name, func(t *testing.T) {
			const kept = "SELECT n, TO_JSON_STRING(text), TO_JSON_STRING(blob), TO_JSON_STRING(packed) FROM $T WHERE __deleted__ IS NOT NULL AND n "
			s := released(t)
			s.Fill(1, 3, withJSONInside)
			s.Set(4, props{"n": 4, "text": withoutSSN, "blob": []byte(withoutSSN)})
			s.Sync(append(json, "exclude=^ssn.*", "deletes=keep")...)
			s.Delete(s.Key(2), s.Key(3), s.Key(4))
			s.Sync()
			holding, harmless := s.Query(kept+"< 4 ORDER BY n"), s.Query(kept+"= 4")

			s.upgrade()
			warnings := strings.Join(s.Sync().Warnings, " ")
			offered := regexp.MustCompile(`discardKept=\d+`).FindString(warnings)
			want(t, "the request in "+warnings, offered, "discardKept=2")
			s.wantState(table.OK)
			s.Post(syncKind, "discardKept=1").WantError(http.StatusConflict, "2 of the rows")
			s.WantQuery(kept+"< 4 ORDER BY n", holding)

			s.Sync(offered)
			s.WantQuery(kept+"< 4 ORDER BY n", "[[2 null null null] [3 null null null]]")
			s.WantQuery(kept+"= 4", harmless)
			want(t, "a later rewrite reports kept rows", warns(s.Sync("exclude=unused"), "discardKept"), false)
		})
	}
}
