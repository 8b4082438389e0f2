package e2e

import (
	"fmt"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/kindsync/kindsync/internal/bqsync/admit"
	"github.com/kindsync/kindsync/internal/rowcheck"
	"github.com/kindsync/kindsync/internal/sandbox/sandboxtest"
)

// A writer writes entities as an app would that sets a creation time once, and calls stamp at every write.
type writer struct {
	*env
	stamp   func(p props, now time.Time)
	written map[int]props
}

func newWriter(e *env, stamp func(p props, now time.Time)) *writer {
	return &writer{env: e, stamp: stamp, written: map[int]props{}}
}

func setting(name string) func(props, time.Time) {
	return func(p props, now time.Time) { p[name] = now }
}

func stampingNothing(props, time.Time) {}

func (a *writer) write(first, last int) {
	a.TB.Helper()
	a.Fill(first, last, func(id int) props {
		p := a.written[id]
		if p == nil {
			p = props{"created": time.Now(), "expires": time.Now().Add(30 * day), "writes": 0}
			a.written[id] = p
		}
		p["writes"] = p["writes"].(int) + 1
		a.stamp(p, time.Now())
		return p
	})
}

// started returns a writer that has some entities, of which some were written twice.
func started(e *env, entities int, stamp func(props, time.Time)) *writer {
	a := newWriter(e, stamp)
	a.write(1, entities)
	a.write(1, max(1, entities/20))
	return a
}

func TestFortyKindsFromOneShortFile(t *testing.T) {
	e := local(t, options{})
	const large = 1500
	styles := []struct {
		field string // that auto has to find
		stamp func(props, time.Time)
	}{
		{"updated", setting("updated")},
		{"lastModified", setting("lastModified")},
		{"meta.at", func(p props, now time.Time) { p["meta"] = props{"at": now} }},
		{"audit.t", setting("audit.t")},
		{"", stampingNothing},
		{"", func(p props, now time.Time) { p["updated"] = rowcheck.WithMeaning(0, now) }}, // unindexed
	}
	var writers []*writer
	for i := range 40 {
		style, entities := styles[i%len(styles)], 100
		if i < len(styles) && style.field != "" {
			entities = large
		}
		writers = append(writers, started(ofKind(e, fmt.Sprint("Kind", i)), entities, style.stamp))
	}
	applyFile(e, "allKinds: true\ndefaults:\n  exclude: [password]\n  mode: incremental\n  updatedField: auto\n  every: 1d\n")
	want(t, "tables that were due", sweepAndWait(e), 40)
	e.Do(http.MethodGet, "/status", "").Want(http.StatusOK)

	for _, a := range writers {
		a.write(len(a.written)/2+1, len(a.written)/2+len(a.written)/100)
	}
	passTime(e, day)
	want(t, "tables that were due a day later", sweepAndWait(e), 40)
	e.Do(http.MethodGet, "/status", "").Want(http.StatusOK)

	var firstReads, secondReads int64
	runs := allRuns(e)
	for i, a := range writers {
		a.WantEqual(now)
		field, n := styles[i%len(styles)].field, 0
		for _, run := range runs {
			if run.Kind != a.Kind {
				continue
			}
			want(t, a.Kind+"'s updatedField", run.UpdatedField, field)
			isSecond := n == 0
			want(t, a.Kind+" was incremental", run.Mode == "incremental", isSecond && field != "")
			switch n++; {
			case field == "":
				wantWarning(t, run, "Syncs of this table read every entity, because updatedField=auto has found no property")
			case len(a.written) < large: // a run's few fixed reads are more than 1/40 of so small a kind
			case isSecond:
				secondReads += run.BilledReads
			default:
				firstReads += run.BilledReads
			}
		}
	}
	if t.Logf("billed %d reads, and then %d", firstReads, secondReads); secondReads == 0 || 40*secondReads > firstReads {
		t.Errorf("the second syncs billed more than 1/40 of the first's reads")
	}
}

func TestWritesThatStopTouchingTheFieldAreReportedAndMendedByTheNextDeepRepair(t *testing.T) {
	e := local(t, options{})
	a := started(e, 100, func(p props, now time.Time) { p["updated"], p["seen"] = now, now })
	applyFile(e, "kinds:\n  K: {updatedField: auto, every: 1d}")
	sweepAndWait(e)
	want(t, "chosen", lastRun(e).UpdatedField, "updated")

	a.stamp = stampingNothing
	a.write(1, 3)
	passTime(e, day)
	sweepAndWait(e)
	wantChanges(t, lastRun(e), 0, 0, 0)

	passTime(e, 30*day)
	sweepAndWait(e)
	repair := lastRun(e)
	wantChanges(t, repair, 0, 3, 0)
	wantWarning(t, repair, "Syncs of this table read every entity", `3 entities were written without a change to "updated"`, `sample key for "updated" is ["K",1]`)
	want(t, "mode and updatedField", fmt.Sprint(repair.Mode, " ", repair.UpdatedField), "repair ")
	e.WantEqual(now)
	want(t, "tables", tableStates(e), "K ok")

	// The entities that showed it are gone, but the code that wrote them may not be.
	e.Delete(e.Key(1), e.Key(2), e.Key(3))
	for range 2 {
		run := e.Sync()
		want(t, "mode", run.Mode, "full")
		wantWarning(t, run, "has given up its property until")
	}
	var listed struct{ Tables []struct{ WhyFull string } }
	e.Do(http.MethodGet, "/tables", "").Decode(&listed)
	want(t, "/tables keeps a key", strings.Contains(listed.Tables[0].WhyFull, `["K"`), false)
	want(t, "/tables says why", strings.Contains(listed.Tables[0].WhyFull, "3 entities were written without a change"), true)
	passTime(e, 90*day)
	want(t, "chosen once the distrust has lapsed", e.Sync().UpdatedField, "updated")
	want(t, "mode", e.Sync().Mode, "incremental")
}

func TestEveryLaterReadChecksTheChosenField(t *testing.T) {
	shared := local(t, options{})
	// The stamp changes, so an incremental run reads the entity, but it is not the time of the write.
	backdated := func(p props, now time.Time) { p["updated"] = now.Add(-time.Hour) }
	begin := func(kind string) *writer {
		a := started(shared.For(t, kind), 40, setting("updated"))
		want(t, "chosen", a.Sync("updatedField=auto").UpdatedField, "updated")
		a.stamp = stampingNothing
		a.write(1, 1)
		return a
	}

	a := begin("Incremental")
	a.stamp = backdated
	a.write(2, 2)
	run := a.Sync()
	want(t, "mode of the run that found it", run.Mode, "full")
	wantWarning(t, run, "The run started again", "updatedField misses writes")
	a.WantEqual(now)

	a = begin("Full")
	wantWarning(t, a.Sync("mode=full"), `1 entity was written without a change to "updated"`)
	want(t, "mode", a.Sync().Mode, "full")
	want(t, "chosen after a reset", a.Sync("reset=updatedField", "updatedField=auto").UpdatedField, "updated")

	a = begin("Verify")
	wantWarning(t, a.Verify("deep=true"), "written without a change")
	want(t, "mode", a.Sync().Mode, "full")
	a.WantEqual(now)

	a = begin("Entity")
	a.stamp = backdated
	a.write(2, 2)
	wantWarning(t, a.SyncKeys("startKey="+key(a.Key(2)), "endKey="+key(a.Key(2))), "is not the time of the last write in 1 of the 1 entities")
	want(t, "tables", tableStates(shared), "KEntity damaged, KFull ok, KIncremental ok, KVerify ok")
	a.Sync()
	a.WantEqual(now)
	shared.Do(http.MethodGet, "/status", "").Want(http.StatusOK)
}

func TestAutoSaysWhyItChoseNothing(t *testing.T) {
	shared := local(t, options{})
	once := newWriter(shared.For(t, "Once"), setting("updated"))
	once.write(1, 20)
	wantWarning(t, once.Sync("updatedField=auto"), "no entity has been written again since its creation")
	once.write(1, 1)
	want(t, "chosen once there is evidence", once.Sync().UpdatedField, "updated")

	// A restriction takes the chosen property away, and must not be refused for that.
	hidden := once.Sync("exclude=updated")
	want(t, "mode and updatedField", fmt.Sprint(hidden.Mode, " ", hidden.UpdatedField), "full ")
	wantWarning(t, hidden, `"created" is not the time of the last write in 1 of the 1 entities`)

	// One namespace is no evidence for the others.
	a := started(shared.For(t, "Tenants"), 20, setting("updated"))
	for n := range 2 {
		a.Put(sandboxtest.Entity(sandboxtest.In("old", a.Key(1)), props{"n": n, "updated": epoch}))
	}
	want(t, "chosen for both", a.Sync("updatedField=auto", "namespace=*").UpdatedField, "")
	want(t, "chosen after a read of one", a.Sync("namespace=(default)").UpdatedField, "")
}

func TestANamedFieldIsCheckedToo(t *testing.T) {
	shared := local(t, options{})
	a := started(shared.For(t, "Created"), 100, setting("updated"))
	run := a.Sync("mode=incremental", "updatedField=created")
	wantWarning(t, run, `"created" is not the time of the last write in 5 of the 5 entities`, `sample key for "created" is ["KCreated",`)
	want(t, "mode", a.Sync().Mode, "incremental")

	a = started(shared.For(t, "Counter"), 100, func(p props, _ time.Time) { p["revision"] = p["writes"] })
	want(t, "warnings", len(a.Sync("mode=incremental", "updatedField=revision").Warnings), 0)
	a.stamp = stampingNothing
	a.write(7, 8)
	wantWarning(t, a.Verify("deep=true", "repair=true"), `2 entities were written without a change to "revision"`)
	want(t, "mode", a.Sync().Mode, "incremental")
}

func TestAListOfFieldsUsesTheFirstThatTheKindHas(t *testing.T) {
	e := local(t, options{})
	started(ofKind(e, "First"), 20, func(p props, now time.Time) { p["updated"], p["modified"] = now, now })
	started(ofKind(e, "Second"), 20, setting("modified"))
	started(ofKind(e, "Unindexed"), 20, func(p props, now time.Time) { p["updated"], p["modified"] = rowcheck.WithMeaning(0, now), now })
	started(ofKind(e, "Zero"), 20, stampingNothing)
	for _, mode := range []string{"full", "incremental"} {
		var got []string
		for _, child := range e.Sync("kind=*", "mode=incremental", "updatedField=updated, modified").Kinds {
			run := e.GetRun(child.Run)
			if got = append(got, fmt.Sprint(run.Mode, " ", run.UpdatedField)); child.Kind == "Zero" {
				wantWarning(t, run, "the kind has no indexed timestamp, number or string that updatedField names")
			}
		}
		want(t, "modes and fields", strings.Join(got, ", "), fmt.Sprintf("%[1]s updated, %[1]s modified, %[1]s modified, full ", mode))
	}
}

func TestAFullRunSaysWhatAutoWouldSaveAndADryRunGivesAMonthsBill(t *testing.T) {
	e := local(t, options{})
	a := started(e, 2800, setting("updated"))
	e.Fill(2801, 3000, numbered) // every incremental run reads these
	estimate := func(parameters ...string) (estimate admit.Estimate) {
		e.Post(syncKind, append(parameters, "dryRun=true")...).Want(http.StatusOK).Decode(&estimate)
		return estimate
	}
	full, auto := estimate(), estimate("updatedField=auto")
	want(t, "export and load, once and for a month", [2]float64{full.ExportDollars, full.ExportMonthlyDollars}, [2]float64{0.0009, 0.027})
	want(t, "the field that a sample suggests", auto.UpdatedField, "updated")
	if auto.MonthlyDollars >= full.ExportMonthlyDollars/2 || full.MonthlyDollars <= full.ExportMonthlyDollars {
		t.Errorf("a month costs %v in full and %v with auto, against %v", full.MonthlyDollars, auto.MonthlyDollars, full.ExportMonthlyDollars)
	}

	run := e.Sync()
	wantWarning(t, run, `Property "updated" has followed every write`, "updatedField=auto")
	a.write(101, 130)
	used := e.Sync("updatedField=auto")
	want(t, "mode of the first run with auto", used.Mode, "incremental")
	if promised := run.Incremental.BilledReads; used.BilledReads > promised || 3*used.BilledReads < 2*promised {
		t.Errorf("the advice promised %d reads, and the run billed %d", promised, used.BilledReads)
	}
}
