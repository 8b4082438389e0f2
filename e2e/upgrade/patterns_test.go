//go:build upgrade

package upgrade

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/kindsync/kindsync/internal/bqsync/plan"
	"github.com/kindsync/kindsync/internal/bqsync/table"
)

func TestAStoredExcludeKeepsItsReach(t *testing.T) {
	for name, c := range map[string]struct {
		exclude []string
		// Properties that both servers leave out, that only the new one does, and that neither does.
		always, newly, never []string
	}{
		"a word":                  {exclude: []string{"secret"}, always: []string{"secret", "my_secret"}, newly: []string{"SecretKey"}, never: []string{"secre"}},
		"a word with anchors":     {exclude: []string{"^ssn$"}, always: []string{"ssn"}, newly: []string{"SSN"}, never: []string{"ssn2"}},
		"words with a comma":      {exclude: []string{"pin, token"}, always: []string{"pin, token"}, newly: []string{"pin", "token"}, never: []string{"pi"}},
		"words with a space":      {exclude: []string{"first name"}, always: []string{"first name"}, newly: []string{"First Name"}, never: []string{"first", "name"}},
		"a word and expressions":  {exclude: []string{"^a.*|^b.*|foo"}, always: []string{"a1", "b1", "xfoo"}, newly: []string{"xFOO2"}, never: []string{"Also"}},
		"a word after a flag":     {exclude: []string{"(?i)pin|token"}, always: []string{"PIN", "Token"}, never: []string{"other"}},
		"expressions":             {exclude: []string{"^a.*|^b.*", `\d$`}, always: []string{"ab", "ba", "c1"}, never: []string{"Also", "cab"}},
		"a flag":                  {exclude: []string{"(?i)^pass.*"}, always: []string{"Password"}, never: []string{"bypass"}},
		"a flag over expressions": {exclude: []string{"(?i)^a.*|^b.*"}, always: []string{"Ab", "Ba"}, never: []string{"cab"}},
		"a group":                 {exclude: []string{"^(pin|token)$"}, always: []string{"pin", "token"}, never: []string{"Pin2"}},
		"a group and an expression": {
			exclude: []string{"^(pin|token)$|^tmp_.*"}, always: []string{"pin", "tmp_a"}, never: []string{"pins"},
		},
		"a comma in a count":       {exclude: []string{"^x{2,3}$"}, always: []string{"xx", "xxx"}, never: []string{"x", "xxxx"}},
		"a comma in a class":       {exclude: []string{"[,;]"}, always: []string{"a,b", "a;b"}, never: []string{"ab"}},
		"a comma in a group":       {exclude: []string{"^(a,b)$"}, always: []string{"a,b"}, never: []string{"ab"}},
		"a comma in an expression": {exclude: []string{".*,.*"}, always: []string{"a,b"}, never: []string{"ab"}},
		"a space in an expression": {exclude: []string{`^\w+ \w+$`}, always: []string{"a b"}, never: []string{"ab"}},
		"a space at the end":       {exclude: []string{`^[a-c]+ `}, always: []string{"a b"}, never: []string{"ab"}},
		"any space":                {exclude: []string{`\s`}, always: []string{"a b"}, never: []string{"ab"}},
	} {
		t.Run(name, func(t *testing.T) {
			s := released(t)
			// Each value names its property, so a row says which were let through, whatever their columns are called.
			entity := func(rev int) props {
				p := props{"rev": rev}
				for _, name := range slices.Concat(c.always, c.newly, c.never) {
					p[name] = "of " + name
				}
				return p
			}
			wantOnly := func(when string, properties []string) {
				t.Helper()
				for _, row := range s.Rows() {
					var got []string
					for _, value := range row {
						text, _ := value.(string)
						if name, ok := strings.CutPrefix(text, "of "); ok {
							got = append(got, name)
						}
					}
					if slices.Sort(got); !slices.Equal(got, slices.Sorted(slices.Values(properties))) {
						t.Fatalf("%s, row %s has %q, want %q", when, row["__key__"], got, properties)
					}
				}
			}
			s.Fill(1, 3, func(int) props { return entity(1) })
			parameters := incrementalWith()
			for _, pattern := range c.exclude {
				parameters = append(parameters, "exclude="+pattern)
			}
			s.Sync(parameters...)
			wantOnly("before the upgrade", slices.Concat(c.newly, c.never))

			s.upgrade()
			s.Set(1, entity(2))
			s.wantState(table.Incomplete)
			wantRead(t, s.Sync(), plan.Full, 3)
			wantOnly("after a sync", c.never)
			s.wantState(table.OK)

			s.Set(4, entity(1))
			run := s.Sync()
			wantRead(t, run, plan.Incremental, 1)
			want(t, "warnings", strings.Join(run.Warnings, " "), "")
			wantOnly("after another", c.never)
			s.WantQuery("SELECT COUNT(*) FROM $T", "[[4]]")
		})
	}
}

func TestAStoredExcludeStillReachesNestedProperties(t *testing.T) {
	s := released(t)
	entity := func(n int) props { return props{"n": n, "card": props{"number": "4111", "kind": "visa"}, "number": 7} }
	s.Set(1, entity(1))
	s.Sync(`exclude=^card\.number$`)
	s.upgrade()
	s.Set(2, entity(2))
	run := s.Sync()
	want(t, "excluded", strings.Join(run.Excluded, " "), "card.number")
	s.WantQuery("SELECT n, card, number FROM $T ORDER BY n", "[[1 [visa] 7] [2 [visa] 7]]")
}

func TestAStoredExcludeIsAddedToAndReset(t *testing.T) {
	s := released(t)
	s.Set(1, props{"n": 1, "secret": "x", "token": "y"})
	s.Sync("exclude=secret")
	s.upgrade()
	s.Sync("exclude=token")
	s.wantFilled("n")
	s.Sync("reset=exclude")
	s.WantEqual(now)
}

func TestALongStoredExcludeCanStillBeAddedTo(t *testing.T) {
	s := released(t)
	s.Set(1, props{"n": 1, "secret": "x"})
	// That is about 5 of the 8 KiB that are allowed.
	alternatives := make([]string, 400)
	for i := range alternatives {
		alternatives[i] = fmt.Sprintf("^name_%04d.*", i)
	}
	s.Sync("exclude=(?i)" + strings.Join(alternatives, "|"))
	s.upgrade()
	s.Sync("exclude=secret")
	s.wantFilled("n")
}

func TestAStoredJSONMatchesExactlyWhatItDid(t *testing.T) {
	s := released(t)
	entity := func(rev int) props {
		return props{"rev": rev, "meta": props{"a": 1}, "MetaData": props{"a": 1}, "x,y": props{"a": 1}, "x": props{"a": 1}}
	}
	s.Fill(1, 3, func(int) props { return entity(1) })
	s.Sync(incrementalWith("json=meta", "json=x,y")...)
	const types = "MetaData RECORD, meta JSON, rev INTEGER, x RECORD, x_y JSON"
	s.wantTypes(types)

	s.upgrade()
	s.wantState(table.Incomplete)
	wantRead(t, s.Sync(), plan.Full, 3)
	s.wantTypes(types)
	s.Set(1, entity(2))
	wantRead(t, s.Sync(), plan.Incremental, 1)
	s.wantTypes(types)
	s.Sync("rebuild=true")
	s.wantTypes(types)
	s.WantEqual(now)
}

func TestAWordThatNowCoversTheUpdatedFieldDoesNotStopTheTable(t *testing.T) {
	s := released(t)
	s.Fill(1, 3, revised(1))
	s.Sync(incrementalWith("exclude=REV")...)
	s.upgrade()
	s.Sync()
	s.Set(1, props{"n": -1, "rev": 2})
	wantWarning(t, s.Sync(), "reads every entity")
	s.WantQuery("SELECT n, rev FROM $T ORDER BY n", "[[-1 <nil>] [2 <nil>] [3 <nil>]]")
}
