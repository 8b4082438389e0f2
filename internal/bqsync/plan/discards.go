package plan

import (
	"fmt"
	"strings"

	"github.com/kindsync/kindsync/internal/plural"
	"github.com/kindsync/kindsync/internal/problem"
)

// Harm counts the rows that a run would remove or clear values in, and that cannot be read again from the source.
type Harm struct {
	Kept     int64 // rows that deletes=keep holds
	Versions int64 // past versions that history holds
}

// Total returns the number that discardKept has to allow.
func (h Harm) Total() int64 { return h.Kept + h.Versions }

// CheckDiscards returns a problem unless the run is allowed to do that much harm. tables names the affected tables, for the message.
func (p Plan) CheckDiscards(h Harm, tables string) error {
	if h.Total() == 0 || p.MayDiscard || p.Caps.DiscardKept != nil && h.Total() <= *p.Caps.DiscardKept {
		return nil
	}
	var harms []string
	remedy := "Nothing has changed."
	if h.Kept > 0 {
		harms = append(harms, fmt.Sprintf("%s %d of the rows that deletes=keep holds", p.harmToKeptRows(), h.Kept))
		if p.Choice != ByKinds && !p.Settings.KeepsDeleted() {
			remedy += " To keep the rows, sync with deletes=keep."
		}
	}
	if h.Versions > 0 {
		harms = append(harms, fmt.Sprintf("%s %d of the past versions that history holds", p.harmToVersions(), h.Versions))
	}
	message := fmt.Sprintf("this would %s in %.500s, and those cannot be read again", strings.Join(harms, ", and "), tables)
	if p.Rewrites && len(p.Guarded) > 0 {
		message += fmt.Sprintf("; that includes clearing __overflow__ where it holds %s, because __overflow__ cannot have the same policy tag or masking rule", plural.Names(p.Guarded))
	}
	return problem.New(problem.Conflict, message,
		fmt.Sprintf("%s To go ahead, copy the rows elsewhere if you need them, then send the request with discardKept=%d.", remedy, h.Total()))
}

const (
	removes         = "remove"
	clears          = "clear values in"
	removesOrClears = "remove, or clear values in,"
)

func (p Plan) harmToKeptRows() string {
	switch {
	case p.Choice == ByKinds:
	case !p.Settings.KeepsDeleted() || !p.Kept.Marks:
		return removes
	case !p.Narrows && p.RewriteOwed == "":
		return clears
	}
	return removesOrClears
}

func (p Plan) harmToVersions() string {
	switch {
	case p.Choice == ByKinds:
	case p.Settings.History == 0 || !p.Rewrites:
		return removes
	case !p.Narrows && !p.Past.Shortens:
		return clears
	}
	return removesOrClears
}
