//go:build upgrade

package upgrade

import (
	"cmp"
	"fmt"
	"html"
	"net/http"
	"net/url"
	"regexp"
	"strings"
	"testing"

	"github.com/kindsync/kindsync/internal/bqsync/runstate"
)

// withHistory returns a released server that has ended runs of every mode and outcome.
func withHistory(t *testing.T) *service {
	t.Helper()
	s := released(t)
	s.Fill(1, 3*batchSize, func(id int) props { return props{"n": id, "rev": 1, "secret": "x"} })
	s.setIn(revised(1)(1), "a")
	s.of("Other").Set(1, props{"n": 1})
	s.of("Session").Set(1, props{"n": 1})
	s.Sync(incrementalWith("exclude=secret", live)...)
	s.Set(1, props{"n": 1.5, "fresh": true})
	s.Sync()
	s.SyncKeys("startKey="+s.path(1), "endKey="+s.path(1), "namespace=a")
	s.SyncKeys("startKey="+s.path(1), "endKey="+s.path(5))
	s.Delete(s.Key(2))
	s.Verify()
	s.Verify("deep=true", "repair=true")
	s.Sync("kind=*", "excludeKinds=Session")
	s.announce(s.Key(3))
	s.settle()
	s.fail(syncKind, "kind=*")
	s.fail(syncKind, "mode=full")
	s.settle()
	resume := s.pauseQueue()
	s.Do(http.MethodPost, "/runs/"+s.Begin(syncKind).ID+"/cancel", "").Want(http.StatusOK)
	resume()
	s.settle()
	return s
}

// reworded holds the warnings that are written from a run's stored counts whenever it is read, and whose wording has changed.
var reworded = map[string]string{
	`1 entities lack "rev" or hold it unindexed, so every incremental run reads them.`: `Property "rev" is missing or unindexed in 1 entity, which every incremental run therefore reads.`,
}

func inPresentWords(text string) string { return cmp.Or(reworded[text], text) }

// lost lists the places at which a decoded JSON value no longer has what it had. New fields may have come.
func lost(at string, before, after any) (places []string) {
	switch before := before.(type) {
	case map[string]any:
		fields, _ := after.(map[string]any)
		for name, value := range before {
			places = append(places, lost(at+"."+name, value, fields[name])...)
		}
	case []any:
		items, _ := after.([]any)
		if len(items) != len(before) {
			return []string{fmt.Sprintf("%s was %v and is %v", at, before, after)}
		}
		for i, item := range before {
			places = append(places, lost(fmt.Sprintf("%s[%d]", at, i), item, items[i])...)
		}
	case string:
		if inPresentWords(before) != after {
			return []string{fmt.Sprintf("%s was %q and is %v", at, before, after)}
		}
	default:
		if before != after {
			return []string{fmt.Sprintf("%s was %v and is %v", at, before, after)}
		}
	}
	return places
}

func TestPastRunsReadAsTheyDid(t *testing.T) {
	s := withHistory(t)
	runs := s.runs("")
	paths := []string{"/runs", "/runs?state=failed", "/runs?table=" + s.tableID(), "/runs?limit=3&after=" + runs[1].ID}
	sorts := map[string]bool{}
	for _, run := range runs {
		paths = append(paths, "/runs/"+run.ID)
		sorts[string(run.Mode)], sorts[string(run.State)] = true, true
	}
	for sort := range strings.FieldsSeq("full incremental entity range verify repair kinds live done failed cancelled") {
		want(t, "the history has a run that is "+sort, sorts[sort], true)
	}
	read := func(path string) (reply any) {
		s.Do(http.MethodGet, path, "").Want(http.StatusOK).Decode(&reply)
		return reply
	}
	before := map[string]any{}
	for _, path := range paths {
		before[path] = read(path)
	}

	s.upgrade()
	s.Do(http.MethodPost, "/kv/gc", "").Want(http.StatusOK)
	s.Do(http.MethodPost, "/sweep", "").Want(http.StatusOK)
	for _, path := range paths {
		for _, place := range lost(path, before[path], read(path)) {
			t.Error(place)
		}
	}
}

// parameterInMessage matches the API's words, which the pages replace with their own.
var parameterInMessage = regexp.MustCompile(`(Pass )?\b(namespace|maxReads)=|listed under kinds`)

func (s *service) wantPage(path string, texts ...string) {
	s.TB.Helper()
	// The pages start a message with a capital.
	page := strings.ToLower(html.UnescapeString(string(s.Do(http.MethodGet, path, "").Want(http.StatusOK).Body)))
	for _, text := range append(texts, "</html>") {
		for _, part := range parameterInMessage.Split(inPresentWords(text), -1) {
			if !strings.Contains(page, strings.ToLower(part)) {
				s.TB.Errorf("%s lacks %q", path, part)
			}
		}
	}
}

func TestTheAdminPagesShowPastRuns(t *testing.T) {
	s := withHistory(t)
	runs, failure := s.runs(""), s.status()
	s.upgrade()
	s.wantPage("/admin", s.Kind, "Other", failure.Error.Message)
	s.wantPage("/admin/table?id="+url.QueryEscape(s.tableID()), "secret", "fresh", failure.Run)
	for _, run := range runs {
		texts := append([]string{run.ID}, run.Warnings...)
		if run.Error != nil {
			texts = append(texts, run.Error.Message)
		}
		for _, child := range run.Kinds {
			texts = append(texts, child.Kind, child.Run)
		}
		s.wantPage("/admin/runs/"+run.ID, texts...)
		if run.Parent == "" {
			s.wantPage("/admin/runs", run.ID)
		}
	}
}

// runAgain presses the button on a run's page, and waits until the new run has succeeded.
func (s *service) runAgain(id string) {
	s.TB.Helper()
	s.Do(http.MethodPost, "/admin/runs/"+id, "action=again", "Content-Type", "application/x-www-form-urlencoded").Want(http.StatusOK)
	again := s.runs("limit=1")[0].ID
	if again == id {
		s.TB.Fatal("no run was started")
	}
	s.WantDone(s.Await(again))
}

func TestAPastRunCanBeRunAgain(t *testing.T) {
	s := withTenants(t)
	past := s.SyncKeys("startKey="+s.path(1), "endKey="+s.path(1), "namespace=a")
	s.Sync("namespace=a")
	s.upgrade()
	s.setIn(props{"n": 2}, "", "a")
	s.runAgain(past.ID)
	s.WantEqual(nowIn("a"))
}

func TestRunningAPastRunAgainKeepsTheMeaningOfItsJSON(t *testing.T) {
	s := released(t)
	s.Set(1, props{"meta": props{"a": 1}, "MetaData": props{"a": 1}})
	s.Sync("json=meta")
	resume := s.pauseQueue()
	past := s.Do(http.MethodPost, "/runs/"+s.Begin(syncKind, "json=meta").ID+"/cancel", "").Want(http.StatusOK).Run()
	want(t, "state", past.State, runstate.Cancelled)
	resume()
	s.upgrade()
	s.runAgain(past.ID)
	s.wantTypes("MetaData RECORD, meta JSON")
}
