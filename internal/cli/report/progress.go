package report

import (
	"fmt"
	"io"
	"strings"
	"sync"
	"time"

	"github.com/kindsync/kindsync/internal/apiclient"
	"github.com/kindsync/kindsync/internal/plural"
)

const (
	barWidth = 20
	// quietLimit is the longest time between two lines of a log. Some CI systems kill a job that is silent for too long.
	quietLimit = 30 * time.Second
	clearLine  = "\r\x1b[K"
)

// Progress shows a run as it goes: as one redrawn line on a terminal, and elsewhere as a line for each phase.
type Progress struct {
	W io.Writer
	// Width returns the terminal's width in columns, or 0 if W is not a terminal.
	Width func() int

	mu              sync.Mutex
	drawn           bool
	stage, retrying string
	lastLine        time.Time
}

// Show displays the run's latest state.
func (p *Progress) Show(run *apiclient.Run, now time.Time) {
	if run.Retrying != p.retrying && run.Retrying != "" {
		p.Note("The service is retrying: %s", run.Retrying)
	}
	p.retrying = run.Retrying
	p.mu.Lock()
	defer p.mu.Unlock()
	if width := p.Width(); width > 0 {
		line := []rune(Escape(fmt.Sprintf("%s %s  %s", Bar(run.Progress, barWidth), doing(run), subject(run))))
		// Turn wrapping off while drawing. Wide characters could otherwise spill onto a second line, which clearLine would miss.
		fmt.Fprint(p.W, clearLine, "\x1b[?7l", string(line[:min(len(line), width-1)]), "\x1b[?7h")
		p.drawn = true
	} else if stage := run.ID + run.Phase; stage != p.stage || now.Sub(p.lastLine) >= quietLimit {
		Printer{p.W}.Line("%s: %.0f%% %s", subject(run), 100*run.Progress, doing(run))
		p.stage, p.lastLine = stage, now
	}
}

// Note writes a line that the progress bar does not overwrite. Any goroutine may call it.
func (p *Progress) Note(format string, args ...any) {
	p.Clear()
	p.mu.Lock()
	defer p.mu.Unlock()
	Printer{p.W}.Line(format, args...)
}

// Clear takes the bar away.
func (p *Progress) Clear() {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.drawn {
		fmt.Fprint(p.W, clearLine)
		p.drawn = false
	}
}

// Bar draws a share, from 0 to 1, with its percentage.
func Bar(share float64, width int) string {
	share = min(max(share, 0), 1)
	filled := int(share * float64(width))
	return fmt.Sprintf("%s%s %3.0f%%", strings.Repeat("█", filled), strings.Repeat("░", width-filled), 100*share)
}

func doing(run *apiclient.Run) string {
	ended := 0
	for _, kind := range run.Kinds {
		if kind.State.Ended() {
			ended++
		}
	}
	switch {
	case len(run.Kinds) > 0:
		return fmt.Sprintf("%d of %s", ended, plural.Of(len(run.Kinds), "kind"))
	case run.Phase == "waiting":
		return "waiting for its turn"
	case run.Phase == "list":
		return "list, " + plural.Of(run.KeysListed, "key")
	case run.Phase == "copy":
		return "copy, " + plural.Of(run.EntitiesRead, "entity")
	}
	return run.Phase
}
