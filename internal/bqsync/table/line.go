package table

import (
	"fmt"
	"slices"
	"strings"

	"github.com/kindsync/kindsync/internal/problem"
)

// MaxWaiting is how many runs may wait for one table.
const MaxWaiting = 1000

// A Place is a run's entry in a table's line: the runs of the table, which go one at a time in order of arrival.
type Place struct {
	Run     string `json:"run"`
	Request string `json:"request"` // equal for identical requests
	// Change is a digest of the run's change to the settings. It is empty if the run changes none, or only namespaces.
	Change string `json:"change,omitempty"`
	// Generation is the generation of the table's settings just after the run was accepted.
	Generation int64 `json:"generation,omitempty"`
	Whole      bool  `json:"whole,omitempty"` // as in Change
	// Stopped means that the table was forgotten after the run was accepted.
	Stopped bool `json:"stopped,omitempty"`
	// Reads holds the namespaces of a run that has started. Their events are stored from then on, in case it succeeds.
	Reads  Namespaces `json:"reads,omitzero"`
	Timing Timing     `json:"timing,omitzero"` // set when the run starts
	// Retunes means that the run has started, and changes which events the table needs or how they are handled.
	Retunes bool `json:"retunes,omitempty"`
	// PausesLogs means that the run has counted the past versions that it will remove. A row logged now could close another.
	PausesLogs bool `json:"pausesLogs,omitempty"`
}

func (t *Table) line() (places []*Place) {
	if t.Current != nil {
		places = append(places, t.Current)
	}
	for i := range t.Waiting {
		places = append(places, &t.Waiting[i])
	}
	return places
}

// Twin returns the latest run in the line that an identical request can join, or "". The request cannot join a
// run that has a different change behind it, because the two changes would then apply in the wrong order.
func (t *Table) Twin(request string, c Change) string {
	change := c.id()
	for _, place := range slices.Backward(t.line()) {
		switch {
		case place.Stopped, place.Change != "" && place.Change != change:
			return ""
		case place.Request != request:
		case len(c.Reset) > 0 && place.Generation != t.Settings.Generation:
			return "" // that run's reset would not remove what has been added since
		default:
			return place.Run
		}
	}
	return ""
}

func (c Change) id() string {
	var parts []string
	for _, s := range Registry {
		if s.Name != namespaceName {
			parts = append(parts, strings.Join(s.get(c.Values), "\n"))
		}
	}
	if parts = append(parts, c.Reset...); strings.Join(parts, "") == "" {
		return ""
	}
	return Digest(parts...)
}

// Join puts a run at the end of the line, and reports whether that makes it the current one.
func (t *Table) Join(run, request string, c Change) (current bool, err error) {
	place := Place{Run: run, Request: request, Change: c.id(), Generation: t.Settings.Generation, Whole: c.Whole}
	switch {
	case t.Current == nil:
		t.Current = &place
		return true, nil
	case len(t.Waiting) >= MaxWaiting:
		return false, problem.New(problem.OverLimit, fmt.Sprintf("%d runs are already waiting for %s", MaxWaiting, t.Ref),
			"Wait, or cancel some. To follow many single changes, use live events.")
	}
	t.Waiting = append(t.Waiting, place)
	return false, nil
}

// Leave takes a run out of the line. It returns the run that becomes the current one as a result, or "".
func (t *Table) Leave(run string) (next string) {
	t.Waiting = slices.DeleteFunc(t.Waiting, func(p Place) bool { return p.Run == run })
	if t.Current == nil || t.Current.Run != run {
		return ""
	}
	if t.Current = nil; len(t.Waiting) == 0 {
		return ""
	}
	t.Current, t.Waiting = &t.Waiting[0], t.Waiting[1:]
	return t.Current.Run
}

// Stops reports whether a run must not go on, because the table was forgotten after it was accepted.
func (t *Table) Stops(run string) bool {
	return slices.ContainsFunc(t.line(), func(p *Place) bool { return p.Run == run && p.Stopped })
}

// Start notes that the current run is about to fix its read time, under the given settings.
func (t *Table) Start(settings Values) {
	if t.Current != nil {
		t.Current.Reads, t.Current.Timing, t.Current.PausesLogs = settings.Namespaces, timingOf(settings), false
		// RewriteOwed also covers a table that was forgotten, and so has been ignoring events.
		t.Current.Retunes = !t.IsPublished() || t.RewriteOwed != "" || !t.Settings.Namespaces.Covers(settings.Namespaces) || t.Flushing.Timing != timingOf(settings)
	}
	if !t.IsPublished() {
		t.Flushing.Timing = timingOf(settings)
	}
}
